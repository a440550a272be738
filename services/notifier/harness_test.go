package notifier

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/bus/bustest"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/telemetry"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/receiver"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
	"github.com/syncsleuth/syncsleuth/services/notifier/slacktest"
)

const (
	timeout = 2 * time.Minute
	poll    = 20 * time.Millisecond
	fast    = 50
)

// What every notifier of this process logs and traces.
var (
	logs  lockedBuffer
	spans = tracetest.NewSpanRecorder()
)

func TestMain(m *testing.M) {
	if url := os.Getenv(childVariable); url != "" {
		os.Exit(runChild(url))
	}
	// A developer's own Slack must not get the tests' findings.
	for _, name := range []string{
		receiver.TokenVariable,
		receiver.AppTokenVariable,
		receiver.ChannelVariable,
		receiver.WebhookVariable,
		receiver.APIVariable,
	} {
		_ = os.Unsetenv(name)
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(&logs, nil)))
	telemetry.Install(sdktrace.WithSpanProcessor(spans))
	os.Exit(m.Run())
}

// fastClock shows the real time at its epoch, and runs faster by a factor from then on.
type fastClock struct {
	epoch  time.Time
	factor float64
	// ahead is added to the time.
	ahead time.Duration
}

func (c fastClock) Now() time.Time {
	return c.epoch.Add(c.ahead + time.Duration(float64(time.Since(c.epoch))*c.factor))
}

func (c fastClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

func (c fastClock) After(d time.Duration) <-chan time.Time { return time.After(c.real(d)) }

func (c fastClock) AfterFunc(d time.Duration, f func()) *time.Timer {
	return time.AfterFunc(c.real(d), f)
}

func (c fastClock) real(d time.Duration) time.Duration { return time.Duration(float64(d) / c.factor) }

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// harness is a real NATS server and the Slack stand-in, with the bot in #alerts and #team.
type harness struct {
	t *testing.T
	// ctx bounds the test's own calls to NATS, which retry for as long as it lasts.
	ctx    context.Context
	bus    *bus.Bus
	slack  *slacktest.Server
	config *config.Live
	// appToken and consoleURL go into the next configuration.
	appToken, consoleURL string
	// tuning has the options that only tests set.
	tuning   Options
	terminal lockedBuffer
}

func newHarness(t *testing.T, speed float64) *harness {
	ctx, cancel := context.WithTimeout(t.Context(), 2*timeout)
	t.Cleanup(cancel)
	return &harness{
		t: t, ctx: ctx, bus: bustest.Start(t), config: config.Fixed(nil),
		tuning: Options{clock: fastClock{epoch: time.Now(), factor: speed}, requestTimeout: timeout},
		slack:  slacktest.Start(t, slacktest.Options{Speed: speed, Channels: []string{"alerts", "team"}}),
	}
}

// configure sets the notifier section, with the bot's account added.
func (h *harness) configure(format string, args ...any) {
	h.t.Helper()
	cfg, err := config.Parse("test", fmt.Appendf(nil, "notifier: {"+format+"}", args...))
	require.NoError(h.t, err)
	account := &cfg.Notifier.Slack
	account.APIURL, account.TokenFrom = h.slack.APIURL(), config.Secret{File: h.file(slacktest.Token)}
	if h.appToken != "" {
		account.AppTokenFrom = config.Secret{File: h.file(h.appToken)}
	}
	cfg.Console.URL = h.consoleURL
	h.config.Set(cfg)
}

const toAlerts = "destinations: [{name: main, slack: {channel: alerts}}]"

func (h *harness) file(text string) string {
	path := filepath.Join(h.t.TempDir(), "file")
	require.NoError(h.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (h *harness) options() Options {
	opts := h.tuning
	opts.Bus, opts.Config, opts.Terminal = h.bus, h.config, &h.terminal
	return opts
}

func (h *harness) start() (stop func()) {
	ctx, cancel := context.WithCancel(h.t.Context())
	// The first outcome is nil for Ready, and the last is that of Run.
	outcomes, running := make(chan error, 2), true
	opts := h.options()
	opts.Ready = func() { outcomes <- nil }
	go func() { outcomes <- Run(ctx, opts) }()
	stop = func() {
		if running {
			running = false
			cancel()
			assert.NoError(h.t, receive(h.t, "the notifier to stop", outcomes))
		}
	}
	require.NoError(h.t, receive(h.t, "the notifier to be ready", outcomes))
	h.t.Cleanup(stop)
	return stop
}

// receive fails the test if nothing comes, and shows where each goroutine stands.
func receive[T any](t testing.TB, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(timeout):
		_ = pprof.Lookup("goroutine").WriteTo(t.Output(), 1)
		t.Fatalf("waited %s for %s", timeout, what)
	}
	return value
}

// drain runs a notifier until it has delivered what is in the stream.
func (h *harness) drain() error {
	closed, done := make(chan struct{}), make(chan error, 1)
	close(closed)
	opts := h.options()
	opts.Drain = closed
	go func() { done <- Run(h.t.Context(), opts) }()
	return receive(h.t, "the notifier to drain", done)
}

func warning(name string) *v1.Finding {
	return &v1.Finding{
		Id:           event.Hash("id", name),
		Fingerprint:  event.Hash(name),
		Revision:     1,
		Rule:         "sync-failed",
		Cause:        "apply-rejected",
		Count:        1,
		Severity:     v1.Severity_SEVERITY_WARNING,
		Confidence:   v1.Confidence_CONFIDENCE_PROVEN,
		Cluster:      "prod",
		FirstTime:    timestamppb.Now(),
		Summary:      name + " failed once",
		Applications: []*v1.ApplicationRef{{Namespace: "argocd", Name: name, Project: "default"}},
		Evidence:     []*v1.Evidence{{Time: timestamppb.Now(), Text: "The API server rejected a Deployment"}},
		Fix:          &v1.Fix{Steps: []string{"Mend the manifest."}},
	}
}

func repeated(f *v1.Finding) *v1.Finding {
	f = proto.CloneOf(f)
	f.Revision, f.Count = f.GetRevision()+1, f.GetCount()+1
	f.Summary = fmt.Sprintf("%s failed %d times", f.GetApplications()[0].GetName(), f.GetCount())
	return f
}

func escalated(f *v1.Finding) *v1.Finding {
	f = repeated(f)
	f.Severity = v1.Severity_SEVERITY_CRITICAL
	return f
}

func resolved(f *v1.Finding) *v1.Finding {
	f = proto.CloneOf(f)
	f.Revision++
	f.Resolution, f.ResolutionReason = v1.Resolution_RESOLUTION_FIXED, "A sync succeeded."
	f.ResolvedAt = timestamppb.Now()
	return f
}

func eventOf(f *v1.Finding) event.Event {
	e := event.Event{
		ID:        fmt.Sprint(f.GetId(), "-", f.GetRevision()),
		Type:      event.FindingUpdated,
		Time:      time.Now(),
		Partition: "default",
		Cluster:   "prod",
		Data:      f,
	}
	if send.Resolved(f) {
		e.Type = event.FindingResolved
	} else if f.GetRevision() == 1 {
		e.Type = event.FindingOpened
	}
	return e
}

func (h *harness) publish(findings ...*v1.Finding) {
	events := make([]event.Event, len(findings))
	for i, f := range findings {
		events[i] = eventOf(f)
	}
	require.NoError(h.t, h.bus.PublishAll(h.ctx, events))
}

// shows checks that a channel has each finding in exactly one place, in its last state.
func (h *harness) shows(t assert.TestingT, channel string, findings ...*v1.Finding) {
	entries := h.slack.Entries(channel)
	for _, f := range findings {
		if places := entries[f.GetId()]; assert.Len(t, places, 1, f.GetSummary()) {
			assert.Contains(t, places[0].Text, f.GetSummary())
			assert.Equal(t, send.Resolved(f), places[0].Resolved, f.GetSummary())
		}
	}
}

func (h *harness) await(check func(t *assert.CollectT)) {
	h.t.Helper()
	require.EventuallyWithT(h.t, check, timeout, poll)
}

func (h *harness) awaitShown(channel string, findings ...*v1.Finding) {
	h.t.Helper()
	h.await(func(t *assert.CollectT) { h.shows(t, channel, findings...) })
}

func (h *harness) awaitLog(text string) {
	h.t.Helper()
	h.await(func(t *assert.CollectT) { assert.True(t, strings.Contains(logs.String(), text), text) })
}

// awaitState waits for the one delivery of a finding to be stored in a state.
func (h *harness) awaitState(f *v1.Finding, state delivery.State) (found Delivery) {
	h.t.Helper()
	h.await(func(t *assert.CollectT) {
		list, err := Deliveries(h.ctx, h.bus, Selection{Findings: []string{f.GetId()}})
		if assert.NoError(t, err) && assert.Len(t, list, 1) && assert.Equal(t, state, list[0].State) {
			found = list[0]
		}
	})
	return found
}

func (h *harness) resend(selection Selection) error {
	return deliverylog.RequestResend(h.ctx, h.bus, deliverylog.Resend{Selection: selection})
}

// hookServer is a webhook that keeps the ids of the events that it got.
type hookServer struct {
	*httptest.Server
	mu  sync.Mutex
	ids []string
}

func newHookServer(t *testing.T) *hookServer {
	r := &hookServer{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		e, _ := event.Unmarshal(body)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.ids = append(r.ids, e.ID)
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *hookServer) got() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.ids)
}

func ids(findings ...*v1.Finding) (list []string) {
	for _, f := range findings {
		list = append(list, eventOf(f).ID)
	}
	return list
}
