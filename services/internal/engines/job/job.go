// Package job reads plain Jobs, including those of CronJobs. Engines that are built on Jobs embed its Reader.
//
// The steps are the containers of the pod template. Retries and parallel pods add no steps: a step runs from its
// first start in any pod until enough pods have passed it, or the Job has given up.
package job

import (
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/engines/engine"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
	"github.com/syncsleuth/syncsleuth/services/internal/pods"
)

// Engine matches every Job, so it is listed after the engines that are built on Jobs.
var Engine = engine.Engine{
	Name:  "job",
	Kinds: []observe.Kind{observe.Jobs},
	Reads: engine.Reads{
		Fields: `spec completions backoffLimit template initContainers containers name image restartPolicy
			podFailurePolicy rules action onExitCodes containerName operator onPodConditions
			status startTime active succeeded failed conditions type reason message lastTransitionTime`,
	},
	NewReader:          func(*observe.Meta) engine.Reader { return &Reader{} },
	Noun:               "a run of",
	StepsAreContainers: true,
	Fix: engine.Fix{
		RetryEviction: "To retry by itself, a Job needs restartPolicy: Never and a podFailurePolicy that ignores the " +
			"condition DisruptionTarget.",
		TTLField:    "ttlSecondsAfterFinished",
		WorksAsHook: true,
	},
}

// Object is the part of a Job that engines read.
type Object struct {
	Metadata struct {
		GenerateName string `json:"generateName"`
	} `json:"metadata"`
	Spec struct {
		Completions  *int          `json:"completions"`
		BackoffLimit *int          `json:"backoffLimit"`
		Policy       failurePolicy `json:"podFailurePolicy"`
		Template     struct {
			Metadata struct {
				Annotations map[string]string `json:"annotations"`
			} `json:"metadata"`
			Spec struct {
				Inits   []Container `json:"initContainers"`
				Mains   []Container `json:"containers"`
				Restart string      `json:"restartPolicy"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
	Status status `json:"status"`
}

// Container is a container of the pod template.
type Container struct {
	Name  string `json:"name"`
	Image string `json:"image"`
}

type status struct {
	Conditions pods.Conditions `json:"conditions"`
	Start      time.Time       `json:"startTime"`
	Active     int             `json:"active"`
	Succeeded  int             `json:"succeeded"`
	Failed     int             `json:"failed"`
}

// Containers lists the template's init containers, then the others.
func (o *Object) Containers() []Container {
	return slices.Concat(o.Spec.Template.Spec.Inits, o.Spec.Template.Spec.Mains)
}

// Images lists the template's images.
func (o *Object) Images() []string {
	var images []string
	for _, c := range o.Containers() {
		images = append(images, c.Image)
	}
	return images
}

// Reader reads one Job.
type Reader struct {
	workflow                  string
	targets                   []string
	steps                     []string
	completions, backoffLimit int
	policy                    failurePolicy
	// workQueue is set for a Job without spec.completions. It is done when one pod has passed and all have ended.
	workQueue bool
	// restarts is set for restartPolicy OnFailure, under which a failed container is restarted in its pod.
	restarts bool
	status   status
}

// Update reads the next version of the Job.
func (r *Reader) Update(in *observe.Input) error {
	_, err := r.Read(in)
	return err
}

// Read is Update for an engine that needs more of the Job. Do not keep the result: its annotations can hold secrets.
func (r *Reader) Read(in *observe.Input) (*Object, error) {
	const defaultBackoffLimit = 6
	var object Object
	if err := in.Decode(&object); err != nil {
		return nil, err
	}
	spec := object.Spec
	*r = Reader{
		workflow:     engine.Stem(in.Meta.Name, object.Metadata.GenerateName),
		targets:      observe.Split(spec.Template.Metadata.Annotations[engine.TargetsAnnotation], ","),
		completions:  1,
		backoffLimit: defaultBackoffLimit,
		policy:       spec.Policy,
		workQueue:    spec.Completions == nil,
		restarts:     spec.Template.Spec.Restart == "OnFailure",
		status:       object.Status,
	}
	if owner := in.Meta.Owner(); owner != nil {
		switch owner.Kind {
		case "CronJob", "ScaledJob":
			r.workflow = owner.Name
		case analysisRunKind:
			r.workflow = analysisWorkflow(owner.Name, in.Meta.Name)
		}
	}
	if spec.Completions != nil {
		r.completions = *spec.Completions
	}
	if spec.BackoffLimit != nil {
		r.backoffLimit = *spec.BackoffLimit
	}
	for _, c := range spec.Template.Spec.Mains {
		r.steps = append(r.steps, c.Name)
	}
	return &object, nil
}

// StepOf returns the container's step. Every init container belongs to the initialization.
func (r *Reader) StepOf(pod *engine.Pod, container string) string {
	switch c := pod.Container(container); {
	case c == nil || c.Init:
		return engine.InitRef
	case slices.Contains(r.steps, container) || len(r.steps) == 0:
		return container
	default:
		// The container is not in the template, so an admission webhook added it.
		return r.steps[0]
	}
}

// State returns the Job's current state.
func (r *Reader) State(rc engine.RunContext) engine.State {
	var started time.Time
	for _, pod := range rc.Pods {
		started = engine.Earliest(started, pod.Started())
	}
	state := engine.State{}
	state.Outcome, state.EndDelay = r.outcome(rc)
	if len(rc.Pods) == 0 && state.Outcome != nil {
		started = r.status.Start
	}
	run := engine.NewRun(r.workflow, started)
	if !started.IsZero() && r.status.Conditions.Find("True", "Suspended") != nil {
		run.Status = v1.RunStatus_RUN_STATUS_PAUSED
	}
	run.Targets = r.targets
	run.Initialization = initialization(rc.Pods)
	for _, name := range r.steps {
		run.Steps = append(run.Steps, r.step(name, rc.Pods))
	}
	if state.Outcome != nil {
		r.closeSteps(run, state.Outcome, rc.Pods)
	}
	state.Run = run
	return state
}
