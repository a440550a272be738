package job

import (
	"cmp"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/watcher/engines/engine"
)

// tally is how a Job's pods have fared.
type tally struct {
	passed, live int
	finished     time.Time
	// own holds the failures that were not deletions, and deleted the rest.
	own, deleted []*v1.Failure
	// feigned is the failure of a pod that was cut off and yet exited with 0.
	feigned *v1.Failure
}

func (r *Run) tally(pods []*engine.Pod) tally {
	var t tally
	for _, pod := range pods {
		if pod.Passed() {
			t.passed, t.finished = t.passed+1, engine.Latest(t.finished, pod.Finished())
			continue
		}
		if pod.Live() {
			t.live++
		}
		failure := r.crashLoop(pod)
		if failure == nil {
			failure = pod.Failure()
		}
		if failure == nil {
			continue
		}
		failure.Step = r.StepOf(pod, failure.GetStep())
		if pod.Started().IsZero() {
			failure.Step = engine.InitRef
		}
		if pod.SeemsPassed() {
			t.feigned = failure
		}
		if failure.GetCause() == engine.Deleted {
			t.deleted = append(t.deleted, failure)
		} else {
			t.own = append(t.own, failure)
		}
	}
	return t
}

// crashLoop returns the last crash of a pod that has used up the Job's retries by restarting. The Job controller
// deletes such a pod, which must not read as a kill.
func (r *Run) crashLoop(pod *engine.Pod) *v1.Failure {
	var failure *v1.Failure
	restarts := 0
	for _, c := range pod.Containers {
		restarts += c.Restarts
		if c.Previous != nil && c.Previous.Code != 0 && !c.Sidecar {
			failure = c.Failure(c.Previous)
			failure.Pod = pod.Name
		}
	}
	if restarts < max(r.backoffLimit, 1) {
		return nil
	}
	return failure
}

func (r *Run) outcome(scene engine.Scene) (*engine.Outcome, time.Duration) {
	t := r.tally(scene.Pods)
	var patience time.Duration
	if t.live > 0 || len(scene.Pods) == 0 && r.status.Active+r.status.Succeeded+r.status.Failed > 0 {
		patience = engine.WatchLag
	}
	complete := r.status.Conditions.Find("True", "SuccessCriteriaMet", "Complete")
	failed := r.status.Conditions.Find("True", "FailureTarget", "Failed")
	switch {
	case complete != nil && t.feigned != nil && t.passed < r.completions && complete.Reason != "SuccessPolicy":
		return engine.Ended(t.feigned), 0
	case complete != nil:
		return engine.Passed(cmp.Or(t.finished, complete.Since)), patience
	case failed != nil:
		return r.explain(failed, t, patience)
	case !scene.Deleting:
		return nil, patience
	// A Job can be deleted between the end of its last pod and its controller's verdict.
	case t.passed >= max(r.completions, 1) && t.live == 0:
		return engine.Passed(t.finished), 0
	case len(t.own) > r.backoffLimit:
		return engine.Ended(last(t.own)), 0
	case len(t.own)+len(t.deleted) > r.backoffLimit && t.live == 0:
		return engine.Ended(last(t.deleted)), 0
	default:
		return nil, patience
	}
}

// explain finds in the pods why the Job failed.
func (r *Run) explain(failed *engine.Condition, t tally, patience time.Duration) (*engine.Outcome, time.Duration) {
	if failed.Reason == "DeadlineExceeded" {
		failure := engine.Failure(engine.Deadline, failed.Reason, failed.Message, failed.Since)
		if cut := last(t.deleted); cut != nil {
			failure.Pod, failure.Step = cut.GetPod(), cut.GetStep()
		}
		return engine.Ended(failure), patience
	}
	// The controller deletes the pods that are left when it gives up, so deletions count only if the other failures
	// were too few.
	enough := len(t.own) > r.backoffLimit || failed.Reason != "BackoffLimitExceeded" && len(t.own) > 0
	if enough {
		return engine.Ended(last(t.own)), 0
	}
	if failure := last(slices.Concat(t.deleted, t.own)); failure != nil {
		return engine.Ended(failure), patience
	}
	outcome := engine.Ended(engine.Failure(engine.StepFailed, failed.Reason, failed.Message, failed.Since))
	outcome.Note = "No pod was seen to fail, so the cause is only what the Job says."
	return outcome, engine.WatchLag
}

// last returns the latest failure, or nil.
func last(failures []*v1.Failure) (latest *v1.Failure) {
	for _, failure := range failures {
		if latest == nil || !failure.GetTime().AsTime().Before(latest.GetTime().AsTime()) {
			latest = failure
		}
	}
	return latest
}
