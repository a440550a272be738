package runs

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

// watched reports whether the run was read from the API server. A report over HTTP never has a UID.
func watched(run *v1.Run) bool { return run.GetObject().GetUid() != "" }

// reported tells whether the run holds a verdict of failure that waits for the watcher's last word.
func reported(run *v1.Run) bool {
	return !Final(run) && run.GetFailure().GetCause() == v1.FailureCause_FAILURE_CAUSE_STEP_FAILED
}

// reconcile lets each route have its say on how a run ended, whichever is first.
//
// An engine reports a pruned run as aborted, or even failed, a moment before the watcher can say that it was deleted.
// So such a report does not end a watched run. But only the engine may know that a test failed in a Job that is
// Complete, so its verdict is kept and overrules the watcher's pass.
func reconcile(current, seen *v1.Run) *v1.Run {
	if !watched(current) || !Final(seen) {
		return seen
	}
	status, cause := seen.GetStatus(), seen.GetFailure().GetCause()
	vague := cause == v1.FailureCause_FAILURE_CAUSE_UNSPECIFIED
	switch {
	case watched(seen):
		if vague && reported(current) {
			seen = proto.CloneOf(seen)
			seen.Status, seen.Failure, seen.Notes = v1.RunStatus_RUN_STATUS_FAILED, proto.CloneOf(current.GetFailure()), nil
			seen.Failure.Step = cmp.Or(seen.GetFailure().GetStep(), activeStep(current))
			walk(seen.GetSteps(), func(step *v1.Step) bool {
				if step.GetRef() == seen.GetFailure().GetStep() {
					step.Status = v1.StepStatus_STEP_STATUS_FAILED
				}
				return true
			})
		}
	case status == v1.RunStatus_RUN_STATUS_ABORTED && vague:
		return &v1.Run{Id: seen.GetId(), Workflow: seen.GetWorkflow()}
	case status == v1.RunStatus_RUN_STATUS_FAILED && (vague || cause == v1.FailureCause_FAILURE_CAUSE_STEP_FAILED):
		failure := &v1.Failure{}
		proto.Merge(failure, seen.GetFailure())
		failure.Cause = v1.FailureCause_FAILURE_CAUSE_STEP_FAILED
		return &v1.Run{Id: seen.GetId(), Workflow: seen.GetWorkflow(), PredictedStatus: status, Failure: failure}
	}
	return seen
}
