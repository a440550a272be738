package timeline

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/runs"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

// period has a zero end while it lasts.
type period struct{ start, end time.Time }

type run struct {
	state *v1.Run
	period
	steps map[string]period
}

func (t *Timeline) addRun(e event.Event, data *v1.Run) {
	l := t.lane(workflowLane, e.Cluster, data.GetObject().GetNamespace(), cmp.Or(data.GetWorkflow(), data.GetObject().GetName()))
	r := l.runs[data.GetId()]
	if r == nil {
		r = &run{steps: map[string]period{}}
		l.runs[data.GetId()] = r
	}
	r.start = cmp.Or(sharpen(r.start, cmp.Or(data.GetQueuedAt(), data.GetStartedAt()), e.Time), e.Time)
	r.end = sharpen(r.end, data.GetFinishedAt(), e.Time)
	for _, step := range leaves(data.GetSteps()) {
		p := r.steps[step.GetRef()]
		r.steps[step.GetRef()] = period{sharpen(p.start, step.GetStartedAt(), e.Time), sharpen(p.end, step.GetFinishedAt(), e.Time)}
	}
	if data.GetRevision() >= r.state.GetRevision() {
		r.state = proto.CloneOf(data)
	}
}

func leaves(steps []*v1.Step) (found []*v1.Step) {
	for _, step := range steps {
		if len(step.GetChildren()) > 0 {
			found = append(found, leaves(step.GetChildren())...)
		} else {
			found = append(found, step)
		}
	}
	return found
}

func (r *run) object() objectKey {
	o := r.state.GetObject()
	return objectKey{o.GetKind(), o.GetNamespace(), o.GetName()}
}

func (t *Timeline) runSpan(r *run) span {
	name := cmp.Or(r.object().kind, "run") + " " + cmp.Or(r.object().name, r.state.GetId())
	status := termtext.Word(r.state.GetStatus(), "RUN_STATUS_")
	sp := span{start: r.start, end: r.end, class: "run " + status, label: status + ": " + name, object: r.object()}
	// The final result comes after the deletion that ended the run, which was seen at once.
	for _, deleted := range t.deletions[r.object()] {
		if deleted.Truncate(time.Second).Equal(r.end.Truncate(time.Second)) && r.state.GetStatus() == v1.RunStatus_RUN_STATUS_ABORTED {
			sp.end = earliest(sp.end, deleted)
		}
	}
	sp.moments = []moment{{at: sp.start, text: name + " was created"}}
	for _, step := range leaves(r.state.GetSteps()) {
		p, stepName := r.steps[step.GetRef()], runs.StepName(r.state, step.GetRef())
		// A step that was never reached may still carry the time at which the run ended.
		if p.start.IsZero() || step.GetStatus() == v1.StepStatus_STEP_STATUS_SKIPPED {
			continue
		}
		p = period{latest(earliest(p.start, sp.end), sp.start), earliest(p.end, sp.end)}
		stepStatus := termtext.Word(step.GetStatus(), "STEP_STATUS_")
		sp.parts = append(sp.parts, span{start: p.start, end: p.end, class: "step " + stepStatus, label: stepName})
		sp.moments = append(sp.moments, moment{at: p.start, text: fmt.Sprintf("%s began the step %q", name, stepName)})
	}
	if !sp.end.IsZero() {
		sp.end = latest(sp.end, sp.start)
		end := moment{at: sp.end, text: fmt.Sprintf("%s %s after %s%s", name, status, duration(sp.end.Sub(sp.start)), failure(r.state))}
		if r.state.GetStatus() != v1.RunStatus_RUN_STATUS_PASSED {
			end.class = "ended"
		}
		sp.moments = append(sp.moments, end)
	}
	return sp
}

func failure(r *v1.Run) string {
	f := r.GetFailure()
	if f == nil {
		return ""
	}
	text := ": " + termtext.Word(f.GetCause(), "FAILURE_CAUSE_")
	if f.GetStep() != "" {
		text += fmt.Sprintf(" in the step %q", runs.StepName(r, f.GetStep()))
	}
	if detail := cmp.Or(f.GetMessage(), f.GetReason()); detail != "" {
		text += " (" + detail + ")"
	}
	return text
}
