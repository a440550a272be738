package argoworkflows

import (
	"cmp"
	"slices"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/engines/engine"
	"github.com/syncsleuth/syncsleuth/services/internal/pods"
)

// failure returns the outcome of a Workflow that did not pass, and the State.EndDelay.
func (r *run) failure(runPods []*engine.Pod) (*engine.Outcome, time.Duration) {
	culprit := r.failedNode(runPods)
	message := cmp.Or(culprit.Message, r.Message)
	at := cmp.Or(culprit.Finished, r.Finished)
	failure := engine.Failure(causeOf(message), cmp.Or(culprit.Phase, r.Phase), message, at)
	pod := podOf(runPods, culprit.ID)
	var delay time.Duration
	switch {
	case r.shutdown != "":
		failure = engine.Failure(engine.Cancelled, r.shutdown, r.Message, r.Finished)
	case causeOf(r.Message) == engine.Deadline:
		failure = engine.Failure(engine.Deadline, "DeadlineExceeded", r.Message, r.Finished)
	case len(r.nodes) == 0 && r.note == "":
		failure.Cause = engine.CannotStart
	case failure.GetCause() == engine.Deadline:
	case pod == nil:
		if len(r.nodes) == 0 && slices.ContainsFunc(runPods, (*engine.Pod).Active) {
			delay = engine.WatchLag
		}
	case pod.Failure() != nil && pod.Failure().GetCause() != engine.StepFailed:
		failure = pod.Failure()
	case pod.Active() && pod.Failure() == nil:
		delay = engine.WatchLag
	}
	failure.Step = culprit.ID
	if pod != nil {
		failure.Pod = pod.Name
	}
	return engine.Ended(failure), delay
}

// failedNode returns the step that failed the Workflow. That is the one that the Workflow's message names, or else the
// last to fail, because earlier failures were retried or ignored. A hook counts only if nothing else failed.
func (r *run) failedNode(runPods []*engine.Pod) node {
	failed := slices.DeleteFunc(slices.Clone(r.nodes), func(n node) bool { return !n.failed() || !n.isWork() })
	if len(r.nodes) == 0 {
		failed = failedPods(runPods)
	}
	weight := func(n node) int {
		switch {
		case strings.Contains(r.Message, "child '"+n.ID+"' failed"):
			return 3
		case n.passedOnRetry:
			return 0
		case n.hook:
			return 1
		default:
			return 2
		}
	}
	var last node
	for i, n := range failed {
		if i == 0 || cmp.Or(weight(n)-weight(last), n.Finished.Compare(last.Finished)) >= 0 {
			last = n
		}
	}
	return last
}

// failedPods builds nodes from the failed pods, for a Workflow whose status does not have its nodes.
func failedPods(runPods []*engine.Pod) (nodes []node) {
	for _, pod := range runPods {
		if failure := pod.Failure(); failure != nil {
			n := node{ID: pod.Annotations[nodeAnnotation], hook: pod.Labels[exitHandlerLabel] == "true"}
			n.Message, n.Finished = failure.GetMessage(), failure.GetTime().AsTime()
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// obstacle returns the API server's refusal of a pod or a volume claim that the controller keeps trying to create, or
// nil. Waiting for a lock or a parallelism limit is normal, and is no obstacle.
func (r *run) obstacle(runPods []*engine.Pod) *v1.Failure {
	if r.Phase == "Pending" && pods.CreationRefused(r.Message) {
		return engine.Failure(engine.CannotStart, "FailedCreate", r.Message, r.Started)
	}
	for _, n := range r.nodes {
		if n.Phase == "Pending" && pods.CreationRefused(n.Message) && podOf(runPods, n.ID) == nil {
			failure := engine.Failure(engine.CannotStart, "FailedCreate", n.Message, n.Started)
			failure.Step = n.ID
			return failure
		}
	}
	return nil
}

// causeOf classifies a message of the workflow controller.
func causeOf(message string) v1.FailureCause {
	switch {
	case strings.EqualFold(message, "pod deleted"):
		return engine.Deleted
	// A step that is still pending at its template's timeout has that one word as its message.
	case message == "timeout", pods.Mentions(message, "its deadline", "workflow deadline", "max duration limit"):
		return engine.Deadline
	case pods.CreationRefused(message), pods.Mentions(message, "starterror", "invalidimagename"):
		return engine.CannotStart
	default:
		return engine.CauseOf(message)
	}
}

func podOf(runPods []*engine.Pod, node string) (found *engine.Pod) {
	for _, pod := range runPods {
		if pod.Annotations[nodeAnnotation] == node && node != "" {
			found = pod
		}
	}
	return found
}
