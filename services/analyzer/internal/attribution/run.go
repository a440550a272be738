package attribution

import (
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
	"github.com/syncsleuth/syncsleuth/services/internal/engines/job"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
)

const (
	// maxOwnerDepth is how far up a run's chain of owners the search goes.
	maxOwnerDepth = 4
	// propagationDelay is how long the garbage collector or the namespace controller may take to reach an object.
	propagationDelay = 5 * time.Minute
)

// WhoEnded explains a run that was cut off by the deletion of its object or its pod. It is false for any other run.
func WhoEnded(model *state.State, run *state.Run) (Blame, bool) {
	object := model.ObjectOf(run)
	if object == nil {
		return Blame{}, false
	}
	at, ok := cutOffAt(run, object)
	if !ok {
		return Blame{}, false
	}
	s := search{state: model}
	return s.finish(s.blameRun(run, object, at)), true
}

// cutOffAt returns when a deletion cut the run off. It is false if none did.
func cutOffAt(run *state.Run, object *state.Object) (time.Time, bool) {
	failure := run.GetFailure()
	if failure.GetCause() != v1.FailureCause_FAILURE_CAUSE_DELETED {
		// An engine's webhook calls a prune an abort, and may arrive before the watcher's event.
		abortedWithoutReason := run.GetStatus() == v1.RunStatus_RUN_STATUS_ABORTED && failure == nil
		if object.Deletion == nil || run.Final() && !abortedWithoutReason {
			return time.Time{}, false
		}
		return object.Deletion.At, true
	}
	at := run.Ended.Time
	if failure.GetTime() != nil {
		at = failure.GetTime().AsTime()
	}
	if object.Deletion != nil && object.Deletion.At.Before(at) {
		at = object.Deletion.At
	}
	return at, true
}

// blameRun looks at the run's pod or its object, then at its owners, and last at its namespace.
func (s *search) blameRun(run *state.Run, object *state.Object, at time.Time) Blame {
	ref := object.GetRef()
	var blame Blame
	if object.Deletion == nil || object.Deletion.At.After(at.Add(clock.TimestampTolerance)) {
		// The pod went first, so it does not matter what became of the run's object afterwards.
		blame = s.blamePod(run.GetFailure().GetPod(), object, at)
	} else {
		blame = s.blameObject(object)
	}
	if !blame.known() {
		blame = s.blameOwners(object, at)
	}
	if rollout := job.AnalysedRollout(object.Object); !blame.known() && rollout != "" {
		// The chain of owners ends at the AnalysisRun, which no watcher reads.
		blame = s.blameParent(&v1.ObjectRef{
			Cluster: ref.GetCluster(), Group: observe.Rollouts.Group, Kind: observe.Rollouts.Kind,
			Namespace: ref.GetNamespace(), Name: rollout,
		}, at)
	}
	if !blame.known() {
		blame = s.blameParent(state.NamespaceOf(ref), at)
	}
	return blame
}

func (s *search) blamePod(name string, runObject *state.Object, at time.Time) Blame {
	ref := runObject.GetRef()
	pod := &v1.ObjectRef{Cluster: ref.GetCluster(), Kind: "Pod", Namespace: ref.GetNamespace(), Name: name}
	blame := s.blameUnobserved(pod, at)
	if blame.known() {
		return blame
	}
	return s.blameUnmapped(pod, runObject, at)
}

func (s *search) blameOwners(runObject *state.Object, at time.Time) Blame {
	owner := runObject.GetOwner()
	for depth := 0; owner != nil && depth < maxOwnerDepth; depth++ {
		ref := &v1.ObjectRef{
			Cluster:   runObject.GetRef().GetCluster(),
			Group:     owner.GetGroup(),
			Kind:      owner.GetKind(),
			Namespace: runObject.GetRef().GetNamespace(),
			Name:      owner.GetName(),
			Uid:       owner.GetUid(),
		}
		blame := s.blameParent(ref, at)
		if blame.known() {
			return blame
		}
		parent := s.state.Object(ref)
		if parent == nil {
			return s.blameUnmapped(ref, runObject, at)
		}
		owner = parent.GetOwner()
	}
	return Blame{}
}

// blameParent looks at an owner or a namespace, whose deletion must have begun before its dependent's did.
func (s *search) blameParent(ref *v1.ObjectRef, at time.Time) Blame {
	if s.state.Object(ref) == nil {
		return s.blameUnobserved(ref, at)
	}
	subject := state.HistoryOf(ref)
	s.dependOn(subject)
	for _, parent := range slices.Backward(s.state.Histories[subject].Objects) {
		deletion := parent.Deletion
		if deletion == nil || ref.GetUid() != "" && ref.GetUid() != parent.GetRef().GetUid() {
			continue
		}
		beganFirst := deletion.TimeUnknown || !deletion.At.After(at.Add(clock.TimestampTolerance))
		stillPropagating := !parent.GetGone() || at.Before(parent.Last.Time.Add(propagationDelay))
		if beganFirst && stillPropagating {
			return s.blameObject(parent)
		}
	}
	return Blame{}
}
