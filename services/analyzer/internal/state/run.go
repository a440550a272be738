package state

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/retention"
	"github.com/syncsleuth/syncsleuth/services/internal/engines"
	"github.com/syncsleuth/syncsleuth/services/internal/runs"
)

// finalStatusTimeout is how long a run whose object is gone waits for its final status before it counts as aborted.
// It is longer than a pod's default grace period of 30 s.
const finalStatusTimeout = 45 * time.Second

// Run is one run, merged from everything that reports it: watches, logs and webhooks.
type Run struct {
	*v1.Run
	// First and Ended are the events that first showed the run and its final result.
	First EventRef `json:"First"`
	Ended EventRef `json:"Ended"`
	// LogTail is the end of its log, if the watcher is configured to publish that.
	LogTail []string `json:"Tail,omitempty"`
	// Changed is the clock's Latest at its last change.
	Changed time.Time `json:"Changed"`
	// Closed is true once the run ended so long ago that no rule looks at it. Only its identity, start and status
	// remain, so that a later list does not publish it again.
	Closed bool `json:"Closed,omitempty"`
}

// Final reports whether the run has ended.
func (r *Run) Final() bool { return runs.Final(r.Run) }

// Retried reports whether the run is a further attempt of an object that had finished.
func (r *Run) Retried() bool {
	uid := r.GetObject().GetUid()
	return uid != "" && strings.HasPrefix(r.GetId(), uid+"-")
}

// WorkflowKey identifies the workflow that this is a run of, by its cluster, namespace and name.
func (r *Run) WorkflowKey() string {
	return r.GetObject().GetCluster() + "/" + r.GetObject().GetNamespace() + "/" + r.GetWorkflow()
}

// Begun is when the run was created. If a watch saw that happen, or it is not known, it is the time of the first
// event, which is more precise than a timestamp.
func (r *Run) Begun() time.Time {
	if queued := r.GetQueuedAt(); queued != nil && r.First.Time.Sub(queued.AsTime()) > clock.TimestampTolerance {
		return queued.AsTime()
	}
	return r.First.Time
}

// ObjectOf returns the run's own object. It is nil for a run that was only reported over HTTP.
func (s *State) ObjectOf(run *Run) *Object {
	if run.GetObject().GetUid() == "" {
		return nil
	}
	return s.Object(run.GetObject())
}

// Targets lists what a run works on, according to its annotation and the settings.
func (s *State) Targets(run *Run) []string {
	targets := run.GetTargets()
	for _, target := range s.Settings.Targets {
		matches, _ := path.Match(target.Workflow, run.GetWorkflow())
		if matches && (target.Namespace == "" || target.Namespace == run.GetObject().GetNamespace()) {
			targets = append(slices.Clip(targets), target.Targets...)
		}
	}
	return targets
}

func (s *State) applyRun(cluster string, observation *v1.RunObservation, source EventRef) {
	observed := observation.GetRun()
	if observed.GetId() == "" {
		return
	}
	if observed.Object == nil {
		observed.Object = &v1.ObjectRef{}
	}
	observed.Object.Cluster = cluster
	observed.Id = s.uniqueRunID(cluster, observed)
	if engines.ByName(observed.GetEngine()).AttemptStart != nil {
		isLatest := s.assignAttempt(observation)
		if !isLatest {
			return
		}
	}
	subject := KindRun.Subject(cluster, observed.GetId())
	object := s.applyObject(cluster, observation.GetObject(), source)
	if object != nil && object.Run != subject {
		object.Run = subject
		s.markAmended(HistoryOf(object.GetRef()))
	}
	s.backdateDeletion(object, observed.GetFailure())
	run := s.Runs[subject]
	if run == nil {
		run = &Run{First: source}
		s.Runs[subject] = run
	}
	if run.Closed {
		return
	}
	for _, result := range runs.Results(run.Run, observed) {
		s.recordRunResult(run, result, source)
	}
	if len(observation.GetLogTail()) > 0 {
		run.LogTail = observation.GetLogTail()
	}
	run.Changed = s.Latest

	finishedWhenFirstSeen := run.Ended.ID == run.First.ID && run.GetFinishedAt() != nil
	if finishedWhenFirstSeen && source.Time.Sub(run.GetFinishedAt().AsTime()) > retention.Period {
		s.closeRun(subject, run) // It is too old for any rule to look at.
		return
	}
	s.markChanged(subject)
}

// uniqueRunID keeps ids unique in a cluster. An engine may use an id again for another object: in another namespace, or
// for a Job with a fixed name that is recreated. That is another run, and its id is the object's UID.
func (s *State) uniqueRunID(cluster string, observed *v1.Run) string {
	id, uid := observed.GetId(), observed.GetObject().GetUid()
	if uid == "" || uid == id {
		return id
	}
	holder := s.Runs[KindRun.Subject(cluster, id)]
	taken := holder != nil && holder.GetObject().GetUid() != "" && holder.GetObject().GetUid() != uid
	if taken || s.Runs[KindRun.Subject(cluster, uid)] != nil {
		return uid
	}
	return id
}

// assignAttempt gives an observation the id of the attempt that it belongs to, and reports whether that is the latest.
// argo retry starts a finished Workflow again under the same UID, which only a watcher that saw it finish can tell.
func (s *State) assignAttempt(observation *v1.RunObservation) (isLatest bool) {
	run := observation.GetRun()
	uid, object := run.GetObject().GetUid(), s.Object(run.GetObject())
	if uid == "" || object == nil || s.Runs[object.Run] == nil {
		return true
	}
	latest, version := s.Runs[object.Run], observation.GetObject().GetResourceVersion()
	restarted := run.GetStartedAt().AsTime().After(latest.GetStartedAt().AsTime()) &&
		(latest.GetStartedAt() != nil || !runs.Final(run))
	switch {
	case restarted && latest.Final() && object.Deletion == nil && version > object.GetResourceVersion():
		run.Id = uid + "-" + strconv.FormatInt(run.GetStartedAt().GetSeconds(), 10)
		run.QueuedAt = run.GetStartedAt()
	case latest.Retried() && version < object.GetResourceVersion():
		return false
	default:
		run.Id = cmp.Or(latest.GetId(), uid)
	}
	return true
}

func (s *State) recordRunResult(run *Run, result *v1.Run, source EventRef) {
	run.Run = result
	if run.Final() {
		run.Ended = source
	}
	s.changes.Results = append(s.changes.Results, result)
}

// AbortDeadline is when an unfinished run whose object is gone counts as aborted. It is zero for any other subject.
func (s *State) AbortDeadline(subject Subject) time.Time {
	run := s.Runs[subject]
	if run == nil || run.Final() {
		return time.Time{}
	}
	if object := s.ObjectOf(run); object != nil && object.GetGone() {
		return run.Changed.Add(finalStatusTimeout)
	}
	return time.Time{}
}

// AbortRun ends a run whose AbortDeadline has come.
func (s *State) AbortRun(subject Subject) {
	run := s.Runs[subject]
	deletion := s.ObjectOf(run).Deletion
	failure := &v1.Failure{
		Cause:  v1.FailureCause_FAILURE_CAUSE_DELETED,
		Reason: "Deleted",
		Time:   timestamppb.New(deletion.At),
	}
	s.recordRunResult(run, runs.Abort(run.Run, failure), deletion.Event)
	s.markChanged(subject)
}

func (s *State) closeRun(subject Subject, run *Run) {
	kept := &v1.Run{Id: run.GetId(), Object: run.GetObject(), Status: run.GetStatus(), StartedAt: run.GetStartedAt()}
	*run = Run{Run: kept, Changed: run.Changed, Closed: true}
	s.markForgotten(subject)
}
