//go:build bench

package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/watcher"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

const eventsPerSecond = 1000

func TestLatency(t *testing.T) {
	s, lasts := realisticFleet(), time.Duration(max(scaled(30), 10))*time.Second
	s.kills = 0.06
	sample := activity(t, s, 5000, "default", time.Now())
	ours := pipelineDelays(t, s, lasts)
	baseline := relayDelays(t, sample[len(sample)-2000:], lasts, len(ours))
	ratio := float64(percentile(ours, 99)) / float64(percentile(baseline, 99))
	report(t, "last fact to webhook, p99", fmt.Sprintf("%s, %.1f times", spread(ours), ratio), spread(baseline)+", two-hop relay",
		"3 times, and 50 ms", ratio <= 3 && percentile(ours, 99) <= 50*time.Millisecond)
}

// eventsPerChange is needed since some changes state nothing, and some several things.
func eventsPerChange(t *testing.T, s shape) float64 {
	const changes = 10_000
	events, counting := 0, false
	source := newFleet(s, time.Now()).play(changes, time.Second/eventsPerSecond, func(int) { counting = true })
	require.NoError(t, watcher.Translate(t.Context(), source, "default", "prod", func(event.Event) error {
		if counting {
			events++
		}
		return nil
	}))
	return float64(events) / changes
}

// prepare writes the changes beforehand, as the baseline's are, so that the generator takes no more of the cores from
// one than from the other. It returns when the first is due.
func prepare(t *testing.T, f *fleet, rate float64, lasts time.Duration) []change {
	start := time.Now().Add(lasts / 3)
	changes := make([]change, int(rate*lasts.Seconds()))
	for n := range changes {
		changes[n] = f.next(due(start, rate, n))
		changes[n].raw = watchLine(changes[n])
	}
	runtime.GC()
	require.Positive(t, time.Until(start), "the machine is too busy to measure on")
	time.Sleep(time.Until(start))
	return changes
}

// pipelineDelays measures from just before a change is written to the watch, so it includes the watcher's parsing.
func pipelineDelays(t *testing.T, s shape, lasts time.Duration) []time.Duration {
	rate := eventsPerSecond / eventsPerChange(t, s)
	r, f, hook := newRig(t), newFleet(s, time.Now()), newReceiver(t, blamedBy("run-killed"))
	watches := newFeed(t, f)
	services := r.services(r.Write("kubeconfig", watches.kubeconfig()), hook.URL)
	defer r.stop(services...)
	changes := prepare(t, f, rate, lasts)

	all := append(slices.Clone(services), r.nats)
	var cpu []time.Duration
	for _, p := range all {
		cpu = append(cpu, cpuTime(t, p))
	}
	stored, killed := r.streamState(event.ActivityStream).LastSeq, map[string]bool{}
	pace(rate, lasts, func(n int) {
		c := changes[n]
		// A second kill by one Application would only update its finding.
		if c.proves != "" && !killed[c.proves] {
			killed[c.proves] = true
			hook.expect(c.proves, time.Now())
		}
		watches.watches[c.resource] <- c.raw
	})
	stored = r.streamState(event.ActivityStream).LastSeq - stored
	for i, name := range []string{"watcher", "analyzer", "notifier", "NATS"} {
		note(t, fmt.Sprintf("%s at %.0f events a second", name, float64(stored)/lasts.Seconds()), fmt.Sprintf("%.2f cores, %s (peak %s)",
			(cpuTime(t, all[i])-cpu[i]).Seconds()/lasts.Seconds(), memory(t, "VmRSS", all[i]), memory(t, "VmHWM", all[i])), "", "")
	}
	delays, repeats := hook.delays(t)
	assert.Zero(t, repeats)
	t.Logf("%d findings", len(delays))
	return delays
}

const (
	relayStream  = "RELAYED"
	relaySubject = "relayed"
	markHeader   = "Bench-Mark"
)

// relay passes on the marked messages of a stream, to a subject or a URL. It decodes nothing.
func relay(ctx context.Context, args []string) error {
	js, messages, err := consume(ctx, args[0], args[1])
	if err != nil {
		return err
	}
	for {
		m, err := messages.Next()
		if err != nil {
			return err
		}
		switch mark := m.Headers().Get(markHeader); {
		case mark == "":
		case args[2] == relaySubject:
			_, err = js.PublishMsgAsync(&nats.Msg{Subject: relaySubject, Header: m.Headers(), Data: m.Data()})
		default:
			var reply *http.Response
			if reply, err = http.Post(args[2], "text/plain", strings.NewReader(mark)); err == nil {
				err = reply.Body.Close()
			}
		}
		if err != nil {
			return err
		}
	}
}

// relayDelays sends events that are already encoded, at the same rate, and marks as many as there were findings.
func relayDelays(t *testing.T, sample []*nats.Msg, lasts time.Duration, marks int) []time.Duration {
	r, hook := newRig(t), newReceiver(t, wholeBody)
	r.createStream(event.ActivityStream, "syncsleuth.activity.>")
	r.createStream(relayStream, relaySubject)
	defer r.stop(r.Start(asRole(t, "first-hop", "relay", r.url, event.ActivityStream, relaySubject)), r.Start(asRole(t, "second-hop", "relay", r.url, relayStream, hook.URL)))
	cluster.Eventually(t, func() error {
		if r.streamState(event.ActivityStream).Consumers+r.streamState(relayStream).Consumers < 2 {
			return errors.New("the relays have not started")
		}
		return nil
	})
	every := int(eventsPerSecond*lasts.Seconds()) / marks
	pace(eventsPerSecond, lasts, func(n int) {
		m, id := sample[n%len(sample)], strconv.Itoa(n)
		header := nats.Header{"Content-Type": {event.ContentType}, nats.MsgIdHdr: {id}}
		if n%every == every-1 {
			header.Set(markHeader, id)
			hook.expect(id, time.Now())
		}
		_, err := r.js.PublishMsgAsync(&nats.Msg{Subject: m.Subject, Header: header, Data: m.Data})
		require.NoError(t, err)
	})
	delays, _ := hook.delays(t)
	return delays
}
