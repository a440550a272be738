package runfailed

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/world"
)

// causes words each way to fail. The verb follows the run's name.
var causes = map[v1.FailureCause]struct{ name, verb, advice string }{
	v1.FailureCause_FAILURE_CAUSE_STEP_FAILED: {
		"step-failed", "failed",
		"Read the step's log: the run ended by itself, and no sync touched it.",
	},
	v1.FailureCause_FAILURE_CAUSE_OUT_OF_MEMORY: {
		"out-of-memory", "ran out of memory",
		"Raise the container's resources.limits.memory, or have the step use less.",
	},
	v1.FailureCause_FAILURE_CAUSE_DEADLINE: {
		"deadline", "hit its deadline",
		"Raise the run's activeDeadlineSeconds or timeout, or find what made it slow. Time spent waiting for a node counts too.",
	},
	v1.FailureCause_FAILURE_CAUSE_EVICTED: {
		"evicted", "was evicted",
		"Run it again. To retry by itself, a Job needs a podFailurePolicy that ignores the condition DisruptionTarget.",
	},
	v1.FailureCause_FAILURE_CAUSE_DELETED: {
		"deleted", "was deleted",
		"Run it again: this run says nothing about what it tested.",
	},
	v1.FailureCause_FAILURE_CAUSE_CANNOT_START: {
		"cannot-start", "could not start",
		"Mend what the reason names, such as the image, a missing ConfigMap or Secret, a quota or the node selector.",
	},
}

func newClaim(w *world.World, run *world.Run, cause v1.FailureCause, blame world.Blame, at time.Time) rule.Claim {
	words, known := causes[cause]
	if !known {
		words = causes[v1.FailureCause_FAILURE_CAUSE_STEP_FAILED] // A later release's watcher knows more causes.
	}
	what := rule.RunName(run) + " " + words.verb
	confidence, steps := rule.Proven, []string{words.advice}
	switch step := rule.CurrentStep(run); {
	case cause == v1.FailureCause_FAILURE_CAUSE_CANNOT_START:
	case cause == v1.FailureCause_FAILURE_CAUSE_STEP_FAILED && step != nil:
		what += " in the step " + strconv.Quote(step.GetName())
	default:
		what += " " + rule.Progress(w, run)
	}
	summary, fact := what, run.Ended
	if blame.Audit != nil {
		summary += ", by " + rule.Actor(blame.Audit)
	}
	switch {
	case !run.Final():
		fact = run.First
	case cause == v1.FailureCause_FAILURE_CAUSE_DELETED && blame.Audit == nil:
		summary, confidence = summary+", and nothing shows that Argo CD did it", rule.Likely
		steps = append(steps, "To learn who deletes runs, send the API server's audit log to the watcher.")
	case cause != v1.FailureCause_FAILURE_CAUSE_STEP_FAILED:
		summary += "; Argo CD had no part in it"
	}
	evidence := []*v1.Evidence{rule.Started(run), rule.SawAt(at, fact, "%s%s", what, detail(run, cause))}
	if blame.Audit != nil {
		evidence = append(evidence, rule.Audited(blame.Audit, blame.Target))
	}
	return rule.Claim{
		Key: run.WorkflowKey() + "|" + words.name, Since: at, Settles: true,
		Cause: words.name, Severity: rule.Info, Confidence: confidence,
		Affected: []*v1.ObjectRef{run.GetObject()}, Scopes: []world.Subject{world.PlaceOf(run.GetObject())},
		Summary: summary, Evidence: rule.InSequence(rule.WithTail(evidence, run, at)), Fix: &v1.Fix{Steps: steps},
	}
}

// detail returns what Kubernetes or the engine said: ": Job was active longer than specified deadline (DeadlineExceeded)".
func detail(run *world.Run, cause v1.FailureCause) string {
	reason, message := run.GetFailure().GetReason(), run.GetFailure().GetMessage()
	switch {
	case cause == v1.FailureCause_FAILURE_CAUSE_DELETED || reason+message == "":
		return ""
	case reason == "" || message == "" || cause == v1.FailureCause_FAILURE_CAUSE_STEP_FAILED:
		return ": " + cmp.Or(message, reason)
	default:
		return fmt.Sprintf(": %s (%s)", message, reason)
	}
}
