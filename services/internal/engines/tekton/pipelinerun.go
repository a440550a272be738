package tekton

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/engines/engine"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
	"github.com/syncsleuth/syncsleuth/services/internal/pods"
)

type pipelineRun struct{ common }

func (r *pipelineRun) Update(in *observe.Input) error { return r.read(in, "tekton.dev/pipeline") }

func (*pipelineRun) StepOf(*engine.Pod, string) string { return engine.InitRef }

func (r *pipelineRun) State(rc engine.RunContext) engine.State {
	run := r.newRun()
	state := engine.State{Run: run, Outcome: r.outcome(rc.Deleting)}
	var first, obstacle *v1.Failure
	size := 0
	for _, task := range r.tasks(rc.Children) {
		children := slices.DeleteFunc(slices.Clone(rc.Children), func(tr *v1.Run) bool {
			return tr.GetWorkflow() != task.Name
		})
		step := r.step(task, children)
		size += 1 + len(step.GetChildren())
		if size > engine.MaxSteps {
			step.Children = nil
		}
		run.Steps = append(run.Steps, step)
		for _, tr := range children {
			run.EngineVersion = cmp.Or(run.GetEngineVersion(), tr.GetEngineVersion())
			failure := proto.CloneOf(tr.GetFailure())
			if failure != nil && (failure.GetStep() == "" || len(step.GetChildren()) == 0) {
				failure.Step = task.Name
			}
			if tr.GetFinishedAt() == nil {
				obstacle = cmp.Or(obstacle, failure)
				if state.Outcome != nil {
					state.EndDelay = engine.WatchLag
				}
				continue
			}
			earliest := first == nil || failure.GetTime().AsTime().Before(first.GetTime().AsTime())
			if failure != nil && !step.GetOptional() && earliest {
				first = failure
			}
		}
	}
	run.Failure = obstacle
	if first != nil {
		run.PredictedStatus = v1.RunStatus_RUN_STATUS_FAILED
	}
	if state.Outcome != nil && state.Outcome.Failure != nil {
		state.Outcome = r.explain(state.Outcome, first, len(rc.Children)+len(r.Status.Children) > 0)
	}
	if state.Outcome != nil && len(rc.Children) < len(r.Status.Children) {
		state.EndDelay = engine.WatchLag
	}
	return state
}

// explain finds the cause of a failed PipelineRun. first is the first failure of a task, or nil, and begun says whether
// any task has begun.
func (r *pipelineRun) explain(outcome *engine.Outcome, first *v1.Failure, begun bool) *engine.Outcome {
	failure := outcome.Failure
	cause := failure.GetCause()
	timedOut := func(task skipped) bool { return pods.Mentions(task.Reason, "timeout has been reached") }
	// Older Tekton releases call a PipelineRun cancelled when they cancel its tasks because of a timeout.
	cancelledByTimeout := cause == engine.Cancelled && r.Spec.Status == "" && first.GetCause() == engine.Deadline
	switch {
	case first != nil && (cause == engine.StepFailed || cause == engine.CannotStart || cancelledByTimeout):
		explained := engine.Ended(first)
		explained.At = outcome.At
		return explained
	case first != nil:
		failure.Step, failure.Pod = first.GetStep(), first.GetPod()
	case cause == engine.StepFailed && slices.ContainsFunc(r.Status.Skipped, timedOut):
		failure.Cause = engine.Deadline
	case !begun && specRejected(failure):
		failure.Cause = engine.CannotStart
	}
	return outcome
}

// tasks lists the pipeline's tasks, from its spec, its child references and its TaskRuns.
func (r *pipelineRun) tasks(children []*v1.Run) []named {
	resolved, inline := r.Status.PipelineSpec, r.Spec.PipelineSpec
	all := slices.Concat(resolved.Tasks, resolved.Finally, inline.Tasks, inline.Finally)
	for _, child := range r.Status.Children {
		all = append(all, named{Name: child.Task})
	}
	for _, tr := range children {
		all = append(all, named{Name: tr.GetWorkflow()})
	}
	seen := map[string]bool{"": true}
	all = slices.DeleteFunc(all, func(task named) bool {
		repeated := seen[task.Name]
		seen[task.Name] = true
		return repeated
	})
	return all[:min(len(all), engine.MaxSteps)]
}

// step sums up the TaskRuns of one task. A matrix has several.
func (r *pipelineRun) step(task named, children []*v1.Run) *v1.Step {
	step := &v1.Step{Ref: task.Name, Name: task.Name, Status: engine.Queued, Optional: task.OnError == "continue"}
	if slices.ContainsFunc(r.Status.Skipped, func(s skipped) bool { return s.Name == task.Name }) {
		step.Status = engine.Skipped
	}
	if len(children) == 0 {
		return step
	}
	step.QueuedAt = children[0].GetQueuedAt()
	worst, finished := v1.RunStatus_RUN_STATUS_PASSED, children[0].GetFinishedAt()
	for _, tr := range children {
		for _, child := range tr.GetSteps() {
			step.Children = append(step.Children, proto.CloneOf(child))
		}
		if tr.GetStartedAt() != nil {
			step.Status, step.StartedAt = engine.Running, cmp.Or(step.GetStartedAt(), tr.GetStartedAt())
		}
		worst = max(worst, tr.GetStatus())
		if finished != nil && (tr.GetFinishedAt() == nil || tr.GetFinishedAt().AsTime().After(finished.AsTime())) {
			finished = tr.GetFinishedAt()
		}
	}
	step.FinishedAt = finished
	if finished != nil {
		step.Status = taskStatus[worst]
	}
	timedOut := func(tr *v1.Run) bool { return tr.GetFailure().GetCause() == engine.Deadline }
	if step.GetStatus() == engine.Failed && slices.ContainsFunc(children, timedOut) {
		// A task gets this status too if its PipelineRun is seen to time out before its TaskRun is.
		step.Status = engine.TimedOut
	}
	return step
}

var taskStatus = map[v1.RunStatus]v1.StepStatus{
	v1.RunStatus_RUN_STATUS_PASSED:  engine.Success,
	v1.RunStatus_RUN_STATUS_FAILED:  engine.Failed,
	v1.RunStatus_RUN_STATUS_ABORTED: engine.Aborted,
}
