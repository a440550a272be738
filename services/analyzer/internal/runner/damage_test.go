package runner_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/lease"
)

// NATS drops the damaged messages that it finds at its start, which leaves a hole in the stream.
func TestAHoleInTheActivityIsAGapAndOpensNoWrongFinding(t *testing.T) {
	for name, finishes := range map[string]bool{"the sync's end was in it": true, "the sync is stuck": false} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.now = time.Now().Add(-2 * time.Hour)
			first := f.start()
			ref := &v1.ObjectRef{Cluster: "hub", Group: "argoproj.io", Kind: "Application", Namespace: "argocd", Name: "shop",
				Uid: "shop"}
			app := &v1.ApplicationRef{Cluster: "hub", Namespace: "argocd", Name: "shop"}
			sync := &v1.Sync{Id: "1", Application: app, Phase: "Running", StartedAt: timestamppb.New(f.now)}
			f.advance(0)
			f.publish(f.event(event.ApplicationObserved, &v1.Application{Object: &v1.Object{Ref: ref, ResourceVersion: 1}}),
				f.event(event.SyncStarted, sync))
			first.stop()
			f.advance(time.Second)
			activity := f.stream(event.ActivityStream)
			f.advance(40 * time.Minute)
			require.NoError(t, activity.DeleteMsg(t.Context(), activity.CachedInfo().State.LastSeq))

			f.start()
			f.expect("opened blind 1")
			assert.Contains(t, f.stored(event.FindingsStream)[0].Finding().GetEvidence()[0].GetText(), "is damaged")
			if finishes {
				// The watcher publishes the cluster again.
				sync = proto.CloneOf(sync)
				sync.Phase, sync.FinishedAt, sync.Listed = "Succeeded", sync.GetStartedAt(), true
				f.publish(f.event(event.SyncFinished, sync))
			}
			f.advance(2 * time.Minute)
			f.failJob("smoke")
			if finishes {
				f.expect("opened blind 1", "opened run-failed 1")
			} else {
				f.expect("opened blind 1", "opened sync-stuck 1", "opened run-failed 1")
			}
		})
	}
}

func TestALostCheckpointIsReportedAndRepeatsNothing(t *testing.T) {
	for name, lose := range map[string]func(*fixture){
		"it is damaged": func(f *fixture) {
			_, err := f.checkpoints().PutString(f.Context(), f.leaseRecord(f.partition).Checkpoint.Object, "noise")
			require.NoError(f, err)
		},
		"it is gone": func(f *fixture) {
			require.NoError(f, f.checkpoints().Delete(f.Context(), f.leaseRecord(f.partition).Checkpoint.Object))
		},
		"the lease's record is gone": func(f *fixture) {
			require.NoError(f, f.stream("KV_"+lease.PartitionsBucket).Purge(f.Context()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.withoutDeduplication()
			first := f.start()
			f.failJob("smoke")
			f.failJob("smoke")
			f.expect("opened run-failed 1", "updated run-failed 2")
			first.stop()
			lose(f)
			time.Sleep(300 * time.Millisecond)

			f.start()
			f.failJob("smoke")
			f.expect("opened run-failed 1", "updated run-failed 2", "opened blind 1", "updated run-failed 3")
			assert.Contains(t, f.stored(event.FindingsStream)[2].Finding().GetSummary(), "lost its checkpoint")
			f.expectOpen(3, 1)
			f.expectNoRepeatedResult()
		})
	}
}
