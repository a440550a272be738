//go:build bench

package bench

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer"
	"github.com/syncsleuth/syncsleuth/services/watcher"
)

// simulation runs the watcher's translators and the rule engine in this process, on the fleet's clock.
type simulation struct {
	ruleEngine *analyzer.Offline
	// spent is the CPU time of the translators and the rule engine, without the generator or the codec. A test may
	// reset spent and events to leave out the first list.
	spent            time.Duration
	events, findings int
	// heapBefore is the size of the heap before the simulation started.
	heapBefore size
}

// simulate calls check before each change, and after the last.
func simulate(t *testing.T, s fleetSpec, changes int, interval time.Duration, check func(done int, sim *simulation)) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	f := newFleet(s, time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC))
	sim := &simulation{heapBefore: liveHeap(), ruleEngine: analyzer.NewOffline(analyzer.OfflineOptions{})}
	source := f.source(changes, interval, func(done int) { check(done, sim) })
	timed := func(ctx context.Context, yield func(*watcher.Input) error) error {
		return source(ctx, func(in *watcher.Input) error {
			began := threadTime()
			defer func() { sim.spent += threadTime() - began }()
			return yield(in)
		})
	}
	require.NoError(t, watcher.Translate(t.Context(), timed, "default", "prod", func(e event.Event) error {
		// Without the codec, the rule engine would share strings with the translators and seem smaller than it is.
		began := threadTime()
		raw, err := event.Marshal(e)
		if err == nil {
			e, err = event.Unmarshal(raw)
		}
		sim.spent -= threadTime() - began
		sim.events++
		for _, out := range sim.ruleEngine.Apply(e) {
			if out.Type == event.FindingOpened {
				sim.findings++
			}
		}
		return err
	}))
	assert.Zero(t, sim.ruleEngine.Stats().Panics)
	assert.NotZero(t, sim.findings)
}

func (sim *simulation) heap() size { return liveHeap() - sim.heapBefore }

func (sim *simulation) checkpoint(t *testing.T) size {
	var state bytes.Buffer
	require.NoError(t, sim.ruleEngine.Save(&state))
	return size(state.Len())
}

// TestCheckpointPause writes a checkpoint as the analyzer does when it is busiest, with a change between any two steps.
func TestCheckpointPause(t *testing.T) {
	s := realisticFleet()
	s.applications = scaled(50_000)
	begin, changes := scaled(10_000), scaled(30_000)
	var checkpoint *analyzer.Checkpoint
	var saved []byte
	var pauses []time.Duration
	var atOnce time.Duration
	simulate(t, s, changes, time.Millisecond, func(done int, sim *simulation) {
		if done < begin || saved != nil {
			return
		}
		var err error
		began := time.Now()
		if checkpoint == nil {
			checkpoint = sim.ruleEngine.BeginCheckpoint()
		} else if more := checkpoint.Step(); !more {
			saved, err = checkpoint.Finish()
		}
		pauses = append(pauses, time.Since(began))
		require.NoError(t, err)
		if saved == nil {
			return
		}
		var want, got bytes.Buffer
		began = time.Now()
		require.NoError(t, sim.ruleEngine.Save(&want))
		atOnce = time.Since(began)
		loaded := analyzer.NewOffline(analyzer.OfflineOptions{})
		require.NoError(t, loaded.Load(bytes.NewReader(saved)))
		require.NoError(t, loaded.Save(&got))
		require.True(t, bytes.Equal(want.Bytes(), got.Bytes()), "the checkpoint differs from one that is written at once")
	})
	require.NotNil(t, saved, "the checkpoint did not end")
	longest := slices.Max(pauses)
	report(t, fmt.Sprintf("longest pause for a checkpoint of %d Applications", s.applications),
		fmt.Sprintf("%.1f ms of %d steps (median %.1f ms), %s",
			longest.Seconds()*1000, len(pauses), percentile(pauses, 50).Seconds()*1000, size(len(saved))),
		fmt.Sprintf("%.1f s, at once", atOnce.Seconds()),
		"50 ms, and 1/25", longest <= 50*time.Millisecond && 25*longest <= atOnce)
}

func TestTenTimes(t *testing.T) {
	type cost struct {
		perEvent time.Duration
		heap     size
	}
	measure := func(applications, runs, changes int) (c cost) {
		s := realisticFleet()
		s.applications, s.runs = applications, runs
		simulate(t, s, changes, 10*time.Millisecond, func(done int, sim *simulation) {
			switch done {
			case 0:
				sim.spent, sim.events = 0, 0
			case changes:
				c.perEvent, c.heap = sim.spent/time.Duration(sim.events), sim.heap()
			}
		})
		return c
	}
	describe := func(c cost) string {
		return fmt.Sprintf("%d µs an event, heap %s", c.perEvent.Microseconds(), c.heap)
	}
	applications, runs, changes := scaled(5000), scaled(2000), scaled(10_000)
	base := measure(applications, runs, changes)
	compare := func(what string, c cost) {
		met := 2*c.perEvent <= 3*base.perEvent && c.heap <= 10*base.heap
		report(t, "ten times the "+what, describe(c), describe(base), "1.5 times, 10 times", met)
	}
	compare(fmt.Sprintf("%d Applications", applications), measure(10*applications, runs, changes))
	compare(fmt.Sprintf("%d runs", runs), measure(applications, 10*runs, changes))
	compare(fmt.Sprintf("%d changes", changes), measure(applications, runs, 10*changes))
}

// TestWeek takes the third day as its baseline, since a finding stays open for a day without occurrences, and is
// kept for a while after that.
func TestWeek(t *testing.T) {
	perDay := scaled(15_000)
	var heap, checkpoint []size
	s := fleetSpec{applications: scaled(1000), runs: scaled(200), overlap: 4, kills: 0.002}
	simulate(t, s, 7*perDay, 24*time.Hour/time.Duration(perDay), func(done int, sim *simulation) {
		if done%perDay == 0 {
			bytes := sim.checkpoint(t)
			heap, checkpoint = append(heap, sim.heap()), append(checkpoint, bytes)
			t.Logf("day %d: heap %s, checkpoint %s, %d findings so far, %+v",
				done/perDay, heap[len(heap)-1], bytes, sim.findings, sim.ruleEngine.Stats())
		}
	})
	describe := func(day int) string {
		return fmt.Sprintf("day %d: heap %s, checkpoint %s", day, heap[day], checkpoint[day])
	}
	flat := heap[7] <= 1.1*heap[3] && checkpoint[7] <= 1.1*checkpoint[3]
	report(t, "a simulated week", describe(7), describe(3), "flat, within 10%", flat)
}
