package runner_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/runner"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
)

// withoutDeduplication stands for an outage longer than JetStream's window.
func (f *fixture) withoutDeduplication() {
	f.Helper()
	for _, name := range []string{event.FindingsStream, event.DeploysStream, event.RunsStream} {
		cfg, _ := bus.StreamConfig(name)
		cfg.Duplicates = 100 * time.Millisecond
		_, err := f.bus.JS.CreateStream(f.Context(), cfg)
		require.NoError(f, err)
	}
}

func TestARestartRepeatsNothing(t *testing.T) {
	for name, end := range map[string]func(*fixture, replica){
		"after a clean stop": func(_ *fixture, a replica) { a.stop() },
		"after a crash":      func(_ *fixture, a replica) { a.crash() },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.withoutDeduplication()
			first := f.start()
			f.failJob("smoke")
			f.failJob("smoke")
			f.expect("opened run-failed 1", "updated run-failed 2")
			end(f, first)
			time.Sleep(300 * time.Millisecond)

			second := f.start()
			f.failJob("smoke")
			f.expect("opened run-failed 1", "updated run-failed 2", "updated run-failed 3")
			f.expectOpen(3)
			second.stop()
			f.expectNoRepeatedResult()
		})
	}
}

func (f *fixture) expectNoRepeatedResult() {
	f.Helper()
	seen := map[string]bool{}
	for _, e := range f.stored(event.RunsStream) {
		assert.False(f, seen[e.ID], "a run's result was repeated")
		seen[e.ID] = true
	}
}

func TestAFindingWhoseStateAndEventsAreLostIsResolved(t *testing.T) {
	f := newFixture(t)
	first := f.start()
	f.failJob("expired")
	kept := f.stream(event.ActivityStream).CachedInfo().State.LastSeq + 1
	f.failJob("retained")
	f.expect("opened run-failed 1", "opened run-failed 1")
	first.stop()
	require.NoError(t, f.checkpoints().Delete(t.Context(), f.leaseRecord(f.partition).Checkpoint.Object))
	require.NoError(t, f.stream(event.ActivityStream).Purge(t.Context(), jetstream.WithPurgeSequence(kept)))

	f.start()
	f.eventually(func(t *assert.CollectT) {
		var resolved []string
		for _, e := range f.stored(event.FindingsStream) {
			if e.Type == event.FindingResolved {
				resolved = append(resolved, e.Finding().GetSummary())
			}
		}
		require.Len(t, resolved, 1)
		assert.Contains(t, resolved[0], "expired")
	})
	f.failJob("retained")
	f.expectOpen(2, 2) // The other has the two gaps.
}

func TestANewOwnerFinishesTheWritesToTheBucket(t *testing.T) {
	f := newFixture(t)
	first := f.start()
	f.failJob("smoke")
	f.expectOpen(1)
	first.crash()
	require.NoError(t, f.stream("KV_"+event.OpenFindingsBucket).Purge(t.Context()))

	f.start()
	f.expectOpen(1)
}

func TestCheckpointsKeepUpAndLeaveNothingBehind(t *testing.T) {
	f := newFixture(t)
	a := f.start(func(i *runner.Intervals) { i.Checkpoint = time.Millisecond })
	f.failJob("smoke")
	last := f.stream(event.ActivityStream).CachedInfo().State.LastSeq
	f.eventually(func(t *assert.CollectT) {
		assert.GreaterOrEqual(t, f.leaseRecord(f.partition).Checkpoint.Sequence, last)
	})
	assert.Len(t, f.stored(event.FindingsStream), 1, "output is stored before the checkpoint that covers it")
	a.stop()

	messages := f.stream("OBJ_" + runner.CheckpointsBucket).CachedInfo().State.Msgs
	assert.EqualValues(t, 2, messages, "one chunk and its metadata")
}

func TestTheChunksOfAnUploadThatWasCutOffAreRemovedOnceOld(t *testing.T) {
	f := newFixture(t)
	f.start().stop()
	_, err := f.checkpoints().PutString(t.Context(), "another-partition/1", "whole")
	require.NoError(t, err)
	_, err = f.bus.JS.Publish(t.Context(), "$O."+runner.CheckpointsBucket+".C.cutoff", []byte("half"))
	require.NoError(t, err)
	messages := func() uint64 { return f.stream("OBJ_" + runner.CheckpointsBucket).CachedInfo().State.Msgs }

	f.start().stop()
	assert.EqualValues(t, 5, messages(), "it may still be under way")
	f.start(func(i *runner.Intervals) { i.AbandonedUpload = time.Nanosecond }).stop()
	assert.EqualValues(t, 4, messages(), "two whole objects, each a chunk and its metadata")
}

func TestActivityThatWasNeverReadIsAGap(t *testing.T) {
	for name, lose := range map[string]func(*fixture){
		"it expired": func(f *fixture) { require.NoError(f, f.stream(event.ActivityStream).Purge(f.Context())) },
		"the stream was deleted": func(f *fixture) {
			require.NoError(f, f.bus.JS.DeleteStream(f.Context(), event.ActivityStream))
			// The new stream overtakes the old one's sequence.
			for range 10 {
				f.advance(time.Second)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			first := f.start()
			f.failJob("smoke")
			f.expect("opened run-failed 1")
			first.stop()
			f.failJob("unseen")
			lose(f)

			f.start()
			f.expect("opened run-failed 1", "opened blind 1")
			assert.Equal(t, "gap", f.stored(event.FindingsStream)[1].Finding().GetCause())
			f.failJob("smoke")
			f.expect("opened run-failed 1", "opened blind 1", "updated run-failed 2")
		})
	}
}

func TestActivityThatWasReadOrIsAnothersIsNoGap(t *testing.T) {
	f := newFixture(t)
	first := f.start()
	f.failJob("smoke")
	f.expect("opened run-failed 1")
	first.stop()
	require.NoError(t, f.stream(event.ActivityStream).Purge(t.Context()))
	other := f.event(event.SourceReported, &v1.Heartbeat{})
	other.Partition = "other"
	f.publish(other)

	f.start()
	f.failJob("smoke")
	f.expect("opened run-failed 1", "updated run-failed 2")
	for _, e := range f.stored(event.ActivityStream) {
		assert.NotEqual(t, event.SourceInterrupted, e.Type)
	}
}

func TestStateFromALaterReleaseIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	f.start().stop()
	revision, err := f.leases().PutString(t.Context(), f.partition, `{"format":2}`)
	require.NoError(t, err)

	err = runner.Run(t.Context(), f.options(f.bus), testIntervals)
	require.ErrorContains(t, err, "upgrade syncsleuth")
	entry, err := f.leases().Get(t.Context(), f.partition)
	require.NoError(t, err)
	assert.Equal(t, revision, entry.Revision())
}

func TestACheckpointOfTenThousandApplicationsSavesAndLoads(t *testing.T) {
	f := newFixture(t)
	var events []event.Event
	for range 10_000 {
		ref := &v1.ObjectRef{
			Cluster:   "hub",
			Group:     "argoproj.io",
			Kind:      "Application",
			Namespace: "argocd",
			Name:      rand.Text(),
			Uid:       rand.Text(),
		}
		events = append(events, f.event(event.ApplicationObserved, &v1.Application{
			Object:    &v1.Object{Ref: ref, ResourceVersion: 1},
			Revisions: []string{rand.Text(), rand.Text(), rand.Text(), rand.Text()},
		}))
	}
	f.publish(events...)
	f.drain()
	info, err := f.checkpoints().GetInfo(t.Context(), f.leaseRecord(f.partition).Checkpoint.Object)
	require.NoError(t, err)
	require.Greater(t, info.Size, uint64(f.bus.Conn.MaxPayload()), "it would not fit in one message")
	require.NoError(t, f.stream(event.ActivityStream).Purge(t.Context()))

	f.start()
	f.eventually(func(t *assert.CollectT) {
		assert.EqualValues(t, 10_000, metric(t, "entities", f.partition)["application"])
	})
}
