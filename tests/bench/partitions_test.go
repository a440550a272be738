//go:build bench

package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

func TestPartitions(t *testing.T) {
	partitions := []string{"p1", "p2", "p3", "p4"}
	quarter := realisticFleet()
	quarter.applications, quarter.runs = quarter.applications/4, quarter.runs/4
	var each [][]*nats.Msg
	for _, partition := range partitions {
		each = append(each, activity(t, quarter, scaled(15_000), partition, time.Now()))
	}
	var messages []*nats.Msg
	for i := range slices.MaxFunc(each, func(a, b []*nats.Msg) int { return len(a) - len(b) }) {
		for _, own := range each {
			messages = append(messages, own[min(i, len(own)):min(i+1, len(own))]...)
		}
	}
	var rates [3]float64
	var compared int
	for _, n := range []int{1, 2} {
		r := newTestEnv(t)
		r.store(messages)
		took, analyzers := r.analyze(n, partitions...)
		rates[n] = float64(len(messages)) / took.Seconds()
		// The marker's result is seen as soon as it is sent, while NATS may still be storing the findings before it. They are
		// sure to be stored only once the analyzer has stopped.
		early := r.streamState(event.FindingsStream).Msgs
		for _, p := range analyzers {
			assert.Contains(t, p.Log(), "analyzing", "each analyzer takes a share")
			_, err := p.Terminate(t.Context())
			require.NoError(t, err)
		}
		compared = r.compareWithReplay(partitions)
		t.Logf("on %d analyzers, %d of %d finding events were stored when the last marker came", n, early, compared)
		r.stop()
	}
	report(t, "four partitions, events a second",
		fmt.Sprintf("%.0f on two analyzers", rates[2]),
		fmt.Sprintf("%.0f on one", rates[1]),
		fmt.Sprintf("the %d finding events of a replay", compared), !t.Failed())
}

// compareWithReplay checks that the stored findings are those that a rule engine without NATS makes of the stored
// activity, in the same order. It returns how many came before the last markers.
//
// After the last marker come the ticks that the analyzers published. They can move the clock on, and an analyzer has
// read any number of them when it stops, so what they cause may be missing.
func (r *testEnv) compareWithReplay(partitions []string) (compared int) {
	input, err := stack.Stored(r.t.Context(), r.js, event.ActivityStream)
	require.NoError(r.t, err)
	output, err := stack.Stored(r.t.Context(), r.js, event.FindingsStream)
	require.NoError(r.t, err)
	for _, partition := range partitions {
		rules := analyzer.NewOffline(analyzer.OfflineOptions{Partition: partition})
		var want []string
		var untilMarker int
		for _, e := range input {
			if e.Partition != partition {
				continue
			}
			want = append(want, describeFindings(partition, rules.Apply(e))...)
			if e.ID == lastMarker {
				untilMarker = len(want)
			}
		}
		got := describeFindings(partition, output)
		require.NotZero(r.t, untilMarker)
		assert.Equal(r.t, want[:min(max(len(got), untilMarker), len(want))], got, partition)
		compared += untilMarker
	}
	return compared
}

func describeFindings(partition string, events []event.Event) (list []string) {
	for _, e := range events {
		if f := e.Finding(); f != nil && e.Partition == partition {
			list = append(list, fmt.Sprintln(f.GetId(), f.GetRevision(), e.Type, f.GetSummary()))
		}
	}
	return list
}
