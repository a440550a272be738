package analyzer_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
)

// withoutDeduplication stands for an outage longer than JetStream's window.
func (r *rig) withoutDeduplication() {
	r.Helper()
	for _, name := range []string{event.FindingsStream, event.RunsStream} {
		cfg, _ := bus.StreamConfig(name)
		cfg.Duplicates = 100 * time.Millisecond
		_, err := r.bus.JS.CreateStream(r.Context(), cfg)
		require.NoError(r, err)
	}
}

func TestARestartRepeatsNothing(t *testing.T) {
	for name, end := range map[string]func(*rig, replica){
		"after a clean stop": func(_ *rig, a replica) { a.stop() },
		"after a crash":      func(_ *rig, a replica) { a.crash() },
		"with a damaged checkpoint": func(r *rig, a replica) {
			a.stop()
			_, err := r.checkpoints().PutString(r.Context(), r.record(r.partition).Checkpoint.Object, "noise")
			require.NoError(r, err)
		},
		"with the checkpoint gone": func(r *rig, a replica) {
			a.stop()
			require.NoError(r, r.checkpoints().Delete(r.Context(), r.record(r.partition).Checkpoint.Object))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.withoutDeduplication()
			first := r.start()
			r.fail("smoke")
			r.fail("smoke")
			r.expect("opened run-failed 1", "updated run-failed 2")
			end(r, first)
			time.Sleep(300 * time.Millisecond)

			second := r.start()
			r.fail("smoke")
			r.expect("opened run-failed 1", "updated run-failed 2", "updated run-failed 3")
			r.expectOpen(3)
			second.stop()
			seen := map[string]bool{}
			for _, e := range r.stored(event.RunsStream) {
				assert.False(t, seen[e.ID], "a run's result was repeated")
				seen[e.ID] = true
			}
		})
	}
}

func TestAFindingWhoseStateAndFactsAreLostIsResolved(t *testing.T) {
	r := newRig(t)
	first := r.start()
	r.fail("expired")
	kept := r.stream(event.ActivityStream).CachedInfo().State.LastSeq + 1
	r.fail("retained")
	r.expect("opened run-failed 1", "opened run-failed 1")
	first.stop()
	require.NoError(t, r.checkpoints().Delete(t.Context(), r.record(r.partition).Checkpoint.Object))
	require.NoError(t, r.stream(event.ActivityStream).Purge(t.Context(), jetstream.WithPurgeSequence(kept)))

	r.start()
	r.eventually(func(t *assert.CollectT) {
		var resolved []string
		for _, e := range r.stored(event.FindingsStream) {
			if e.Type == event.FindingResolved {
				resolved = append(resolved, e.Data.(*v1.Finding).GetSummary())
			}
		}
		require.Len(t, resolved, 1)
		assert.Contains(t, resolved[0], "expired")
	})
	r.fail("retained")
	r.expectOpen(2, 1) // The other is the gap.
}

func TestANewOwnerFinishesTheWritesToTheBucket(t *testing.T) {
	r := newRig(t)
	first := r.start()
	r.fail("smoke")
	r.expectOpen(1)
	first.crash()
	require.NoError(t, r.stream("KV_"+event.OpenFindingsBucket).Purge(t.Context()))

	r.start()
	r.expectOpen(1)
}

func TestCheckpointsKeepUpAndLeaveNothingBehind(t *testing.T) {
	r := newRig(t)
	a := r.start(func(o *analyzer.Options) { o.Intervals.Checkpoint = time.Millisecond })
	r.fail("smoke")
	last := r.stream(event.ActivityStream).CachedInfo().State.LastSeq
	r.eventually(func(t *assert.CollectT) { assert.GreaterOrEqual(t, r.record(r.partition).Checkpoint.Sequence, last) })
	assert.Len(t, r.stored(event.FindingsStream), 1, "output is stored before the checkpoint that covers it")
	a.stop()

	assert.EqualValues(t, 2, r.stream("OBJ_"+analyzer.CheckpointsBucket).CachedInfo().State.Msgs, "one chunk and its description")
}

func TestTheChunksOfAnUploadThatWasCutOffAreRemovedOnceOld(t *testing.T) {
	r := newRig(t)
	r.start().stop()
	_, err := r.checkpoints().PutString(t.Context(), "another-partition/1", "whole")
	require.NoError(t, err)
	_, err = r.bus.JS.Publish(t.Context(), "$O."+analyzer.CheckpointsBucket+".C.cutoff", []byte("half"))
	require.NoError(t, err)
	messages := func() uint64 { return r.stream("OBJ_" + analyzer.CheckpointsBucket).CachedInfo().State.Msgs }

	r.start().stop()
	assert.EqualValues(t, 5, messages(), "it may still be under way")
	r.start(func(o *analyzer.Options) { o.Intervals.Abandoned = time.Nanosecond }).stop()
	assert.EqualValues(t, 4, messages(), "two whole objects, each a chunk and its description")
}

func TestActivityThatWasNeverReadIsAGap(t *testing.T) {
	for name, lose := range map[string]func(*rig){
		"it expired": func(r *rig) { require.NoError(r, r.stream(event.ActivityStream).Purge(r.Context())) },
		"the stream was deleted": func(r *rig) {
			require.NoError(r, r.bus.JS.DeleteStream(r.Context(), event.ActivityStream))
			// The new stream overtakes the old one's sequence.
			for range 10 {
				r.pass(time.Second)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			first := r.start()
			r.fail("smoke")
			r.expect("opened run-failed 1")
			first.stop()
			r.fail("unseen")
			lose(r)

			r.start()
			r.expect("opened run-failed 1", "opened blind 1")
			assert.Equal(t, "gap", r.stored(event.FindingsStream)[1].Data.(*v1.Finding).GetCause())
			r.fail("smoke")
			r.expect("opened run-failed 1", "opened blind 1", "updated run-failed 2")
		})
	}
}

func TestActivityThatWasReadOrIsAnothersIsNoGap(t *testing.T) {
	r := newRig(t)
	first := r.start()
	r.fail("smoke")
	r.expect("opened run-failed 1")
	first.stop()
	require.NoError(t, r.stream(event.ActivityStream).Purge(t.Context()))
	other := r.fact(event.SourceReported, &v1.Heartbeat{})
	other.Partition = "other"
	r.publish(other)

	r.start()
	r.fail("smoke")
	r.expect("opened run-failed 1", "updated run-failed 2")
	for _, e := range r.stored(event.ActivityStream) {
		assert.NotEqual(t, event.SourceInterrupted, e.Type)
	}
}

func TestStateFromALaterReleaseIsLeftAlone(t *testing.T) {
	r := newRig(t)
	r.start().stop()
	revision, err := r.records().PutString(t.Context(), r.partition, `{"format":2}`)
	require.NoError(t, err)

	require.ErrorContains(t, analyzer.Run(t.Context(), r.options(r.bus)), "upgrade syncsleuth")
	entry, err := r.records().Get(t.Context(), r.partition)
	require.NoError(t, err)
	assert.Equal(t, revision, entry.Revision())
}

func TestACheckpointOfTenThousandApplicationsSavesAndLoads(t *testing.T) {
	r := newRig(t)
	var facts []event.Event
	for range 10_000 {
		ref := &v1.ObjectRef{Cluster: "hub", Group: "argoproj.io", Kind: "Application", Namespace: "argocd", Name: rand.Text(), Uid: rand.Text()}
		facts = append(facts, r.fact(event.ApplicationObserved, &v1.Application{
			Object: &v1.Object{Ref: ref, ResourceVersion: 1}, Revisions: []string{rand.Text(), rand.Text(), rand.Text(), rand.Text()},
		}))
	}
	r.publish(facts...)
	opts, drain := r.options(r.bus), make(chan struct{})
	opts.Drain = drain
	close(drain)
	require.NoError(t, analyzer.Run(t.Context(), opts))
	info, err := r.checkpoints().GetInfo(t.Context(), r.record(r.partition).Checkpoint.Object)
	require.NoError(t, err)
	require.Greater(t, info.Size, uint64(r.bus.Conn.MaxPayload()), "it would not fit in one message")
	require.NoError(t, r.stream(event.ActivityStream).Purge(t.Context()))

	r.start()
	r.eventually(func(t *assert.CollectT) {
		assert.EqualValues(t, 10_000, metric(t, "entities", r.partition)["application"])
	})
}
