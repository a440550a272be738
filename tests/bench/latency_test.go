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
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/watcher"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

const eventsPerSecond = 1000

func TestLatency(t *testing.T) {
	s, duration := realisticFleet(), time.Duration(max(scaled(30), 10))*time.Second
	s.kills = 0.06
	sample := activity(t, s, 5000, "default", time.Now())
	ours := pipelineDelays(t, s, duration)
	baseline := relayDelays(t, sample[len(sample)-2000:], duration, len(ours))
	ratio := float64(percentile(ours, 99)) / float64(percentile(baseline, 99))
	report(t, "last event to webhook, p99",
		fmt.Sprintf("%s, %.1f times", formatDelays(ours), ratio),
		formatDelays(baseline)+", two-hop relay",
		"5 times, and 50 ms", ratio <= 5 && percentile(ours, 99) <= 50*time.Millisecond)
}

// eventsPerChange measures the average, since the watcher publishes no event for some changes and several for others.
func eventsPerChange(t *testing.T, s fleetSpec) float64 {
	const changes = 10_000
	events, counting := 0, false
	source := newFleet(s, time.Now()).source(changes, time.Second/eventsPerSecond, func(int) { counting = true })
	require.NoError(t, watcher.Translate(t.Context(), source, "default", "prod", func(event.Event) error {
		if counting {
			events++
		}
		return nil
	}))
	return float64(events) / changes
}

// prepare encodes the changes beforehand, as the baseline's events are, so that the generator takes no CPU from either
// measurement. It returns when the first change is due.
func prepare(t *testing.T, f *fleet, rate float64, duration time.Duration) []change {
	start := time.Now().Add(duration / 3)
	changes := make([]change, int(rate*duration.Seconds()))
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
func pipelineDelays(t *testing.T, s fleetSpec, duration time.Duration) []time.Duration {
	rate := eventsPerSecond / eventsPerChange(t, s)
	r, f, hook := newTestEnv(t), newFleet(s, time.Now()), newReceiver(t, applicationOfFinding("run-killed"))
	watches := newFakeAPIServer(t, f)
	services := r.services(r.Write("kubeconfig", watches.kubeconfig()), hook.URL)
	defer r.stop(services...)
	changes := prepare(t, f, rate, duration)

	all := append(slices.Clone(services), r.nats)
	var cpu []time.Duration
	for _, p := range all {
		cpu = append(cpu, cpuTime(t, p))
	}
	stored, killed := r.streamState(event.ActivityStream).LastSeq, map[string]bool{}
	pace(rate, duration, func(n int) {
		c := changes[n]
		// A second kill by one Application would only update its finding.
		if c.provesKillBy != "" && !killed[c.provesKillBy] {
			killed[c.provesKillBy] = true
			hook.expect(c.provesKillBy, time.Now())
		}
		watches.watches[c.resource] <- c.raw
	})
	stored = r.streamState(event.ActivityStream).LastSeq - stored
	for i, name := range []string{"watcher", "analyzer", "notifier", "NATS"} {
		cores := (cpuTime(t, all[i]) - cpu[i]).Seconds() / duration.Seconds()
		usage := fmt.Sprintf("%.2f cores, %s (peak %s)", cores, memory(t, "VmRSS", all[i]), memory(t, "VmHWM", all[i]))
		note(t, fmt.Sprintf("%s at %.0f events a second", name, float64(stored)/duration.Seconds()), usage, "", "")
	}
	delays, repeats := hook.delays(t)
	assert.Zero(t, repeats)
	t.Logf("%d findings", len(delays))
	return delays
}

const (
	relayStream   = "RELAYED"
	relaySubject  = "relayed"
	forwardHeader = "Bench-Forward"
)

// relay forwards the messages of a stream that have forwardHeader, to a subject or a URL. It decodes nothing.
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
		switch id := m.Headers().Get(forwardHeader); {
		case id == "":
		case args[2] == relaySubject:
			_, err = js.PublishMsgAsync(&nats.Msg{Subject: relaySubject, Header: m.Headers(), Data: m.Data()})
		default:
			var reply *http.Response
			reply, err = http.Post(args[2], "text/plain", strings.NewReader(id))
			if err == nil {
				err = reply.Body.Close()
			}
		}
		if err != nil {
			return err
		}
	}
}

func consume(ctx context.Context, url, stream string) (jetstream.JetStream, jetstream.MessagesContext, error) {
	conn, err := nats.Connect(url)
	if err != nil {
		return nil, nil, err
	}
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, nil, err
	}
	consumer, err := js.OrderedConsumer(ctx, stream, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return nil, nil, err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(1024))
	return js, messages, err
}

// relayDelays sends events that are already encoded, at the same rate as pipelineDelays. The relays forward as many of
// them as there were findings.
func relayDelays(t *testing.T, sample []*nats.Msg, duration time.Duration, forwarded int) []time.Duration {
	r, hook := newTestEnv(t), newReceiver(t, wholeBody)
	r.createStream(event.ActivityStream, "syncsleuth.activity.>")
	r.createStream(relayStream, relaySubject)
	firstHop := r.Start(asRole(t, "first-hop", "relay", r.url, event.ActivityStream, relaySubject))
	secondHop := r.Start(asRole(t, "second-hop", "relay", r.url, relayStream, hook.URL))
	defer r.stop(firstHop, secondHop)
	cluster.Eventually(t, func() error {
		if r.streamState(event.ActivityStream).Consumers+r.streamState(relayStream).Consumers < 2 {
			return errors.New("the relays have not started")
		}
		return nil
	})
	every := int(eventsPerSecond*duration.Seconds()) / forwarded
	pace(eventsPerSecond, duration, func(n int) {
		m, id := sample[n%len(sample)], strconv.Itoa(n)
		header := nats.Header{"Content-Type": {event.ContentType}, nats.MsgIdHdr: {id}}
		if n%every == every-1 {
			header.Set(forwardHeader, id)
			hook.expect(id, time.Now())
		}
		_, err := r.js.PublishMsgAsync(&nats.Msg{Subject: m.Subject, Header: header, Data: m.Data})
		require.NoError(t, err)
	})
	delays, _ := hook.delays(t)
	return delays
}
