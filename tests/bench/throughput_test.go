//go:build bench

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/watcher"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

// lastMarker is the name and the event id of the run that ends the activity.
const lastMarker = "last"

// activity is what a watcher publishes of a fleet: its first snapshot, and then changes at 100 a second that end now.
// It begins and ends with a run in the namespace "marker", whose results show when the analyzer got there.
func activity(t *testing.T, s fleetSpec, changes int, partition string, end time.Time) (messages []*nats.Msg) {
	const interval = 10 * time.Millisecond
	f := newFleet(s, end.Add(-time.Duration(changes)*interval))
	marker := func(name string) {
		run := &v1.Run{
			Id:     name,
			Status: v1.RunStatus_RUN_STATUS_QUEUED,
			Object: &v1.ObjectRef{Namespace: "marker", Name: name},
		}
		messages = append(messages, message(t, event.Event{
			ID:        name,
			Type:      event.RunObserved,
			Time:      f.now,
			Partition: partition,
			Cluster:   "prod",
			Data:      &v1.RunObservation{Run: run},
		}))
	}
	marker("first")
	source := f.source(changes, interval, func(int) {})
	require.NoError(t, watcher.Translate(t.Context(), source, partition, "prod", func(e event.Event) error {
		messages = append(messages, message(t, e))
		return nil
	}))
	marker(lastMarker)
	return messages
}

func (r *testEnv) store(messages []*nats.Msg) {
	r.createStream(event.ActivityStream, "syncsleuth.activity.>")
	for batch := range slices.Chunk(messages, 1000) {
		for _, m := range batch {
			_, err := r.js.PublishMsgAsync(&nats.Msg{Subject: m.Subject, Header: m.Header, Data: m.Data})
			require.NoError(r.t, err)
		}
		<-r.js.PublishAsyncComplete()
	}
	require.Len(r.t, messages, int(r.streamState(event.ActivityStream).Msgs))
	awaitIdle(r.t, r.nats)
}

// analyze starts analyzers on the stored activity, and returns the time from their first result to their last.
func (r *testEnv) analyze(analyzers int, partitions ...string) (time.Duration, []*cluster.Process) {
	markers, err := r.js.Conn().SubscribeSync("syncsleuth.runs.*.*.marker.*")
	require.NoError(r.t, err)
	require.NoError(r.t, r.js.Conn().Flush())
	config := r.Write("syncsleuth.yaml", "analyzer: {partitions: ["+strings.Join(partitions, ", ")+"]}")
	var processes []*cluster.Process
	for i := range analyzers {
		name := fmt.Sprintf("analyzer-%d-of-%d", i+1, analyzers)
		processes = append(processes, r.service(name, "analyzer", "--config", config))
	}
	var began time.Time
	for ended := map[string]bool{}; len(ended) < len(partitions); {
		m, err := markers.NextMsg(cluster.WaitTimeout)
		require.NoError(r.t, err)
		if began.IsZero() {
			began = time.Now()
		}
		if strings.HasSuffix(m.Subject, "."+lastMarker) {
			ended[m.Subject] = true
		}
	}
	return time.Since(began), processes
}

func TestThroughput(t *testing.T) {
	messages := activity(t, realisticFleet(), scaled(60_000), "default", time.Now())
	type build struct {
		binary             string
		took, cpu, natsCPU []time.Duration
	}
	ours, released := &build{}, &build{binary: stack.Release(t)}
	var bytes size
	for range *rounds {
		for _, b := range []*build{released, ours} {
			r := newTestEnv(t)
			r.binary = b.binary
			r.store(messages)
			bytes = size(r.streamState(event.ActivityStream).Bytes)
			before := cpuTime(t, r.nats)
			took, analyzers := r.analyze(1, "default")
			b.natsCPU = append(b.natsCPU, cpuTime(t, r.nats)-before)
			b.took, b.cpu = append(b.took, took), append(b.cpu, cpuTime(t, analyzers...))
			assert.NotZero(t, r.streamState(event.FindingsStream).Msgs)
			r.stop(analyzers...)
		}
	}
	count := float64(len(messages))
	rate := func(b *build) float64 { return count / percentile(b.took, 50).Seconds() }
	cost := func(b *build) string {
		micros := func(all []time.Duration) float64 { return percentile(all, 50).Seconds() * 1e6 / count }
		return fmt.Sprintf("%.0f µs of CPU, and %.0f in NATS", micros(b.cpu), micros(b.natsCPU))
	}
	ratio := rate(ours) / rate(released)
	report(t, "events a second through the analyzer", fmt.Sprintf("%.0f, %.2f times", rate(ours), ratio),
		fmt.Sprintf("%.0f, release %s", rate(released), stack.LastRelease), "twice", ratio >= 2)
	note(t, fmt.Sprintf("  for each event of %.0f bytes", float64(bytes)/count), cost(ours), cost(released), "")
}
