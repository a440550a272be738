package notify

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
	"github.com/syncsleuth/syncsleuth/services/internal/lease"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// harness runs one pipeline under testing/synctest, with a store in memory. It is also the pipeline's channel or
// sender, and logs each request with its time. Package notifier tests the same code against NATS and slacktest.
type harness struct {
	t           *testing.T
	began       time.Time
	destination send.Destination
	pipeline    *Pipeline
	stop        func()
	stream      []delivery.Arrival
	findings    map[string]*v1.Finding
	// sources is given to the next pipeline that starts.
	sources delivery.Sources

	mu      sync.Mutex
	records map[string][]byte
	log     []string
	posted  []send.Message
	// fail may refuse a request. stepsLeft, if positive, counts down the steps until the process is treated as dead.
	fail      func(verb string) error
	stepsLeft int
	dead      bool
}

type (
	channel   struct{ *harness }
	editor    struct{ channel }
	sender    struct{ *harness }
	refresher struct{ sender }
)

func asEditor(h *harness) send.Destination    { return send.Destination{Channel: editor{channel{h}}} }
func asChannel(h *harness) send.Destination   { return send.Destination{Channel: channel{h}} }
func asSender(h *harness) send.Destination    { return send.Destination{Sender: sender{h}} }
func asRefresher(h *harness) send.Destination { return send.Destination{Sender: refresher{sender{h}}} }

func simulate(t *testing.T, as func(*harness) send.Destination, scenario func(*harness)) {
	synctest.Test(t, func(t *testing.T) {
		h := &harness{t: t, began: time.Now(), records: map[string][]byte{}, findings: map[string]*v1.Finding{}}
		h.destination = as(h)
		h.destination.Name, h.destination.Label = "test", "test"
		h.start()
		defer func() { h.stop() }()
		scenario(h)
	})
}

// start restores the queue and reads the whole stream again, as a notifier does that had stored no position.
func (h *harness) start() {
	h.pipeline = New(h.destination, &Shared{
		Store: h, Clock: clock.Real{}, AwaitLease: context.Context.Err, OnChange: func() {}, Scope: wholeFinding,
		Sources: h.sources,
	})
	for _, key := range slices.Sorted(maps.Keys(h.records)) {
		record := kvrecord.Record{Key: key, Value: h.records[key]}
		require.NoError(h.t, Restore(record, func(string) *Pipeline { return h.pipeline }))
	}
	for _, a := range h.stream {
		h.pipeline.Offer(a, true)
	}
	ctx, cancel := context.WithCancel(h.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := h.pipeline.Run(ctx); err != nil {
			assert.ErrorIs(h.t, err, lease.ErrLost)
		}
	}()
	h.stop = func() { cancel(); <-done }
}

func wholeFinding(_ string, f *v1.Finding, _ bool) match.Scope { return match.Whole(f) }

func (h *harness) deliveries() map[string]*delivery.Delivery {
	all := map[string]*delivery.Delivery{}
	h.pipeline.Queue.Update(func(tx delivery.Tx) {
		for d := range tx.All() {
			all[d.Key()] = new(*d)
		}
	})
	return all
}

func (h *harness) restart() {
	h.stop()
	h.dead = false
	h.start()
}

// at moves the clock to a time after the beginning.
func (h *harness) at(offset string) {
	d, err := time.ParseDuration(offset)
	require.NoError(h.t, err)
	time.Sleep(time.Until(h.began.Add(d)))
	synctest.Wait()
	_ = h.pipeline.Queue.Flush(h.t.Context(), h)
}

type change func(*v1.Finding)

func critical(f *v1.Finding) { f.Severity = v1.Severity_SEVERITY_CRITICAL }
func standing(f *v1.Finding) { f.Standing = true }
func fixed(f *v1.Finding) {
	f.Resolution, f.ResolvedAt = v1.Resolution_RESOLUTION_FIXED, timestamppb.Now()
}
func cause(name string) change   { return func(f *v1.Finding) { f.Cause = name } }
func like(id string) change      { return func(f *v1.Finding) { f.Fingerprint = id } }
func replacing(id string) change { return func(f *v1.Finding) { f.Supersedes = []string{id} } }
func replacedBy(id string) change {
	return func(f *v1.Finding) { f.Resolution, f.SupersededBy = v1.Resolution_RESOLUTION_SUPERSEDED, id }
}

// emit offers the next revision of a finding, and lets the queue act on it.
func (h *harness) emit(id string, changes ...change) {
	h.offer(id, changes...)
	synctest.Wait()
}

func (h *harness) offer(id string, changes ...change) {
	f := &v1.Finding{
		Id:          id,
		Fingerprint: id,
		Rule:        "rule",
		Severity:    v1.Severity_SEVERITY_WARNING,
		FirstTime:   timestamppb.Now(),
	}
	if previous := h.findings[id]; previous != nil {
		f = proto.CloneOf(previous)
	}
	f.Revision++
	for _, apply := range changes {
		apply(f)
	}
	h.findings[id] = f
	e := event.Event{ID: state(f), Type: event.FindingUpdated, Time: time.Now(), Partition: "p", Data: f}
	h.stream = append(h.stream, delivery.Arrival{Event: e, Sequence: uint64(len(h.stream) + 1)})
	h.pipeline.Offer(h.stream[len(h.stream)-1], true)
}

// burst emits findings named prefix0, prefix1 and so on, faster than the pipeline handles them.
func (h *harness) burst(prefix string, n int, changes ...change) {
	h.stop()
	for i := range n {
		h.offer(fmt.Sprint(prefix, i), changes...)
	}
	_ = h.pipeline.Queue.Flush(h.t.Context(), h)
	h.start()
	synctest.Wait()
}

func (h *harness) expect(lines ...string) {
	h.t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	assert.Equal(h.t, strings.Join(lines, "\n"), strings.Join(h.log, "\n"))
}

func (h *harness) failWith(fail func(verb string) error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fail = fail
}

// assertShownOnce checks that the channel shows each finding in one place, in its last state, and no symptom.
func (h *harness) assertShownOnce() {
	h.t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	var want, got []string
	for _, f := range h.findings {
		if f.GetSupersededBy() == "" {
			want = append(want, state(f))
		}
	}
	for _, m := range h.posted {
		for _, id := range m.Earlier {
			if h.findings[id].GetSupersededBy() == "" {
				got = append(got, state(h.findings[id]))
			}
		}
		if m.Finding != nil {
			got = append(got, state(m.Finding))
		} else if m.Digest != nil {
			for _, f := range m.Digest.Entries {
				got = append(got, state(f))
			}
		}
	}
	slices.Sort(want)
	slices.Sort(got)
	assert.Equal(h.t, want, got)
}

func state(f *v1.Finding) string { return fmt.Sprintf("%s@%d", f.GetId(), f.GetRevision()) }

func describe(m send.Message) string {
	text := ""
	switch {
	case m.Finding != nil:
		text = state(m.Finding)
	case m.Digest != nil && m.Digest.Standing:
		text = fmt.Sprintf("standing %d", len(m.Digest.Entries))
	case m.Digest != nil:
		text = fmt.Sprintf("digest %d/%d", len(m.Digest.Entries), len(m.Digest.All))
	case len(m.Changes) == 1:
		text = "reply " + state(m.Changes[0].Finding)
	default:
		text = fmt.Sprintf("reply of %d", len(m.Changes))
	}
	if m.Thread != nil {
		text += " under " + m.Thread["id"]
	}
	return text
}

// step performs one external call, unless the process has died or the call is made to fail.
func (h *harness) step(verb, what string, effect func()) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stepsLeft--
	if h.stepsLeft == 0 || h.dead {
		h.dead = true
		return lease.ErrLost
	}
	var err error
	if verb != "" && h.fail != nil {
		err = h.fail(verb)
	}
	if line := fmt.Sprintf("%s %s %s", time.Since(h.began), verb, what); verb != "" && err != nil {
		h.log = append(h.log, line+" failed")
	} else if verb != "" {
		h.log = append(h.log, line)
	}
	if err == nil || err == errAfterAccepting { //nolint:errorlint // It is never wrapped.
		effect()
	}
	return err
}

var errAfterAccepting = fmt.Errorf("%w after accepting", context.DeadlineExceeded)

func (h *harness) Put(_ context.Context, key string, value []byte) error {
	return h.step("", "", func() { h.records[key] = value })
}

func (h *harness) Delete(_ context.Context, key string) error {
	return h.step("", "", func() { delete(h.records, key) })
}

// Limits are those of Slack.
func (channel) Limits() send.Limits {
	edits := send.Rate{Interval: 1500 * time.Millisecond, Burst: 8}
	return send.Limits{PostInterval: time.Second, PageSize: 80, Edits: edits}
}

func (h channel) post(m send.Message) (ref send.Ref, err error) {
	err = h.step("post", describe(m), func() {
		m.Ref = send.Ref{"id": fmt.Sprint("m", len(h.posted)+1)}
		h.posted, ref = append(h.posted, m), m.Ref
	})
	return ref, err
}

func (h channel) Post(_ context.Context, m send.Message) (send.Ref, error) {
	_, err := h.post(m)
	return nil, err
}

func (h editor) Post(_ context.Context, m send.Message) (send.Ref, error) { return h.post(m) }

func (h editor) Edit(_ context.Context, m send.Message) error {
	return h.step("edit", m.Ref["id"]+" "+describe(m), func() {
		h.posted[slices.IndexFunc(h.posted, func(old send.Message) bool { return maps.Equal(old.Ref, m.Ref) })] = m
	})
}

func (h editor) Find(_ context.Context, m send.Message, _ time.Time) (ref send.Ref, err error) {
	err = h.step("find", describe(m), func() {
		if i := slices.IndexFunc(h.posted, func(old send.Message) bool { return old.ID == m.ID }); i >= 0 {
			ref = h.posted[i].Ref
		}
	})
	return ref, err
}

func (h sender) Send(_ context.Context, e event.Event, _ send.LastSent) error {
	return h.step("send", e.ID, func() {})
}

func (h refresher) Refresh(_ context.Context, alerts []send.Alert) error {
	what := alerts[0].Event.ID
	if alerts[0].SilencedBy != "" {
		what += " silenced"
	}
	return h.step("refresh", what, func() {})
}

// times fails the first n requests.
func times(n int, err error) func(string) error {
	return func(string) error {
		n--
		if n < 0 {
			return nil
		}
		return err
	}
}
