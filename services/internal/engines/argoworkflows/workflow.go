// Package argoworkflows reads the Workflows of Argo Workflows. A Workflow's status has the steps and the result. Its
// pods add only why a step failed.
package argoworkflows

import (
	"cmp"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/engines/engine"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
)

// Argo marks each pod with the id of its node, and with whether that node belongs to an exit handler.
const (
	nodeAnnotation   = "workflows.argoproj.io/node-id"
	exitHandlerLabel = "workflows.argoproj.io/on-exit"
)

// Engine matches every Workflow.
var Engine = engine.Engine{
	Name:  "argo-workflows",
	Kinds: []observe.Kind{{Group: "argoproj.io", Version: "v1alpha1", Kind: "Workflow", Resource: "workflows"}},
	Reads: engine.Reads{
		Fields: `spec shutdown suspend workflowTemplateRef name podMetadata status phase message startedAt finishedAt
			offloadNodeStatusVersion id displayName type boundaryID outputs exitCode`,
		PodLabels:      []string{exitHandlerLabel},
		PodAnnotations: []string{nodeAnnotation},
	},
	NewReader:    func(*observe.Meta) engine.Reader { return &run{} },
	AttemptStart: attemptStart,
	Fix: engine.Fix{
		Protect: func(_, _ string) engine.Protection {
			return engine.Protection{
				Where: "to the WorkflowTemplate, or to whatever else submits the Workflow with that label",
				Path:  "spec.workflowMetadata.annotations",
			}
		},
		RetryEviction: "To retry by itself, the step needs a retryStrategy with a limit and retryPolicy: Always.",
		TTLField:      "ttlStrategy",
		WorksAsHook:   true,
	},
}

// attemptStart reads status.startedAt. `argo retry` keeps the object and resets that field.
func attemptStart(in *observe.Input) time.Time {
	var o struct {
		Status summary `json:"status"`
	}
	if in.Decode(&o) != nil {
		return time.Time{}
	}
	return o.Status.Started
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

// summary holds the status fields that a Workflow and its nodes have in common.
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
	earlier := r.nodes
	*r = run{
		summary:   o.Status.summary,
		name:      in.Meta.Name,
		shutdown:  o.Spec.Shutdown,
		suspended: o.Spec.Suspend,
		workflow: cmp.Or(label("cron-workflow"), label("workflow-template"), label("cluster-workflow-template"),
			o.Spec.Template.Name, engine.Stem(in.Meta.Name, o.Metadata.GenerateName)),
		targets: observe.Split(o.Spec.Pods.Annotations[engine.TargetsAnnotation], ","),
	}
	r.Message = engine.WithoutOutput(r.Message)
	r.nodes, r.note = o.Status.read()
	keepWhyStopped(r.nodes, earlier)
	return nil
}

func (*run) StepOf(pod *engine.Pod, _ string) string { return pod.Annotations[nodeAnnotation] }

func (r *run) State(rc engine.RunContext) engine.State {
	var started time.Time
	if r.Phase != "" && r.Phase != "Pending" {
		started = r.Started
	}
	run := engine.NewRun(r.workflow, started)
	run.Targets, run.Steps = r.targets, r.steps(rc.Pods)
	if r.note != "" {
		run.Notes = []string{r.note}
	}
	if len(rc.Pods) > 0 {
		run.EngineVersion = engine.ImageVersion(rc.Pods[0].Images(), "argoexec")
	}
	if !started.IsZero() && (r.suspended || onlyPaused(run)) {
		run.Status = v1.RunStatus_RUN_STATUS_PAUSED
	}

	state := engine.State{Run: run}
	switch {
	case r.Phase == "Succeeded":
		state.Outcome = engine.Passed(r.Finished)
	case r.failed() || rc.Deleting && r.shutdown != "":
		state.Outcome, state.EndDelay = r.failure(rc.Pods)
		state.Outcome.At = r.Finished
	default:
		run.Failure = r.obstacle(rc.Pods)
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
