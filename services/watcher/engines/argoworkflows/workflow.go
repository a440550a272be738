// Package argoworkflows reads the Workflows of Argo Workflows. Their status has the steps and the verdict, and their
// pods add only why a step died.
package argoworkflows

import (
	"cmp"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/watcher/engines/engine"
	"github.com/syncsleuth/syncsleuth/services/watcher/observe"
)

// Workflows is the kind of a run.
var Workflows = observe.Kind{Group: "argoproj.io", Version: "v1alpha1", Kind: "Workflow", Resource: "workflows"}

// Engine claims every Workflow.
var Engine = engine.Engine{
	Name:  "argo-workflows",
	Kinds: []observe.Kind{Workflows},
	Claim: func(*observe.Meta) engine.Run { return &run{} },
}

type object struct {
	Metadata struct {
		GenerateName string `json:"generateName"`
	} `json:"metadata"`
	Spec struct {
		Shutdown string `json:"shutdown"`
		Suspend  bool   `json:"suspend"`
		Template struct {
			Name string `json:"name"`
		} `json:"workflowTemplateRef"`
		Pods struct {
			Annotations map[string]string `json:"annotations"`
		} `json:"podMetadata"`
	} `json:"spec"`
	Status struct {
		summary
		nodeStatus
	} `json:"status"`
}

// summary is what a Workflow and each of its nodes say of themselves.
type summary struct {
	Phase    string    `json:"phase"`
	Message  string    `json:"message"`
	Started  time.Time `json:"startedAt"`
	Finished time.Time `json:"finishedAt"`
}

func (s summary) failed() bool { return s.Phase == "Failed" || s.Phase == "Error" }

type run struct {
	summary

	name, workflow, shutdown string
	suspended                bool
	targets                  []string
	nodes                    []node
	note                     string
}

func (r *run) Update(in *observe.Input) error {
	var o object
	if err := in.Decode(&o); err != nil {
		return err
	}
	label := func(name string) string { return in.Meta.Labels["workflows.argoproj.io/"+name] }
	*r = run{
		summary: o.Status.summary, name: in.Meta.Name, shutdown: o.Spec.Shutdown, suspended: o.Spec.Suspend,
		workflow: cmp.Or(label("cron-workflow"), label("workflow-template"), label("cluster-workflow-template"),
			o.Spec.Template.Name, engine.Stem(in.Meta.Name, o.Metadata.GenerateName)),
		targets: observe.Split(o.Spec.Pods.Annotations[engine.TargetsAnnotation], ","),
	}
	r.nodes, r.note = o.Status.read()
	return nil
}

func (*run) StepOf(pod *engine.Pod, _ string) string { return pod.Node }

func (r *run) State(scene engine.Scene) engine.State {
	var started time.Time
	if r.Phase != "" && r.Phase != "Pending" {
		started = r.Started
	}
	run := engine.NewRun(r.workflow, started)
	run.Targets, run.Steps = r.targets, r.steps(scene.Pods)
	if r.note != "" {
		run.Notes = []string{r.note}
	}
	if len(scene.Pods) > 0 {
		run.EngineVersion = engine.ImageVersion(scene.Pods[0].Images(), "argoexec")
	}
	if !started.IsZero() && (r.suspended || onlyPaused(run)) {
		run.Status = v1.RunStatus_RUN_STATUS_PAUSED
	}

	state := engine.State{Run: run}
	switch {
	case r.Phase == "Succeeded":
		state.Outcome = engine.Passed(r.Finished)
	case r.failed() || scene.Deleting && r.shutdown != "":
		state.Outcome, state.Patience = r.failure(scene.Pods)
		state.Outcome.At = r.Finished
	}
	return state
}

func onlyPaused(run *v1.Run) (paused bool) {
	for step := range engine.Leaves(run) {
		if step.GetStatus() == engine.Running {
			return false
		}
		paused = paused || step.GetStatus() == engine.Paused
	}
	return paused
}

func (r *run) failure(pods []*engine.Pod) (*engine.Outcome, time.Duration) {
	// Earlier failures were retried or let pass.
	var last node
	for _, n := range r.nodes {
		if n.failed() && n.works() && !n.Finished.Before(last.Finished) {
			last = n
		}
	}
	message := cmp.Or(last.Message, r.Message)
	failure := engine.Failure(causeOf(message), cmp.Or(last.Phase, r.Phase), message, cmp.Or(last.Finished, r.Finished))
	pod := podOf(pods, last.ID)
	var patience time.Duration
	switch {
	case r.shutdown != "":
		failure = engine.Failure(engine.Cancelled, r.shutdown, r.Message, r.Finished)
	case causeOf(r.Message) == engine.Deadline:
		failure = engine.Failure(engine.Deadline, "DeadlineExceeded", r.Message, r.Finished)
	case len(r.nodes) == 0 && r.note == "":
		failure.Cause = engine.CannotStart
	case pod == nil || failure.GetCause() == engine.Deadline:
	case pod.Failure() != nil && pod.Failure().GetCause() != engine.StepFailed:
		failure = pod.Failure()
	case pod.Live() && pod.Failure() == nil:
		patience = engine.WatchLag
	}
	if failure.Step = last.ID; pod != nil {
		failure.Pod = pod.Name
	}
	return engine.Ended(failure), patience
}

// causeOf reads the controller's message, which is all that is left once a pod has been collected.
func causeOf(message string) v1.FailureCause {
	switch lower := strings.ToLower(message); {
	case lower == "pod deleted":
		return engine.Deleted
	case strings.Contains(message, "OOMKilled"):
		return engine.OutOfMemory
	case strings.Contains(lower, "its deadline"), strings.Contains(lower, "specified deadline"), strings.Contains(lower, "max duration limit"):
		return engine.Deadline
	case strings.Contains(lower, "the node was low on"), strings.Contains(lower, "node shutdown"):
		return engine.Evicted
	default:
		return engine.StepFailed
	}
}

func podOf(pods []*engine.Pod, node string) (found *engine.Pod) {
	for _, pod := range pods {
		if pod.Node == node && node != "" {
			found = pod
		}
	}
	return found
}
