package workloads

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
)

const (
	// maxWait is how long a pod may wait to become ready before that is published.
	maxWait = time.Minute
	// MaxPodNames limits the names in one problem.
	MaxPodNames = 10
	// lateFailure is the age from which a pod that begins to fail must have served before.
	lateFailure = 5 * time.Minute
)

// publish evaluates a workload, and emits an event if something that matters has changed.
func (t *Translator) publish(o *owner) {
	w := o.workload
	current := o.currentSet()
	state := &v1.Workload{
		Object:                  w.object,
		Version:                 o.version,
		WantedPods:              w.wanted,
		ProgressDeadlineSeconds: w.deadline,
		DeadlineExceeded:        w.deadlineExceeded,
		Paused:                  w.paused,
		Strategy:                w.strategy,
		Rollout:                 w.rollout,
	}
	delete(t.due, o)
	if next := t.addPods(o, current, state); !next.IsZero() {
		t.requeue(o, next)
	}
	if !w.evaluated {
		o.inferPast(current, state)
	}
	w.trackAvailability(state, t.now)
	state.Complete = w.complete

	summary := summarize(state)
	if summary == w.published && !w.object.GetListed() {
		return
	}
	w.published = summary
	state.TemplateChangedAt, state.CompletedAt = observe.Timestamp(w.changedAt), observe.Timestamp(w.completedAt)
	state.Template, state.Changes = o.describeTemplate(current)
	state.Object = proto.CloneOf(w.object)
	listed := strconv.FormatBool(w.object.GetListed())
	t.out.EmitKeyed(t.now, event.WorkloadObserved, state, o.uid, strconv.FormatUint(o.version, 10), summary, listed)
	w.object.Listed = false
}

// summarize hashes what makes an event worth publishing. It leaves out the times that come from the watcher's clock, so
// that two replicas agree.
func summarize(state *v1.Workload) string {
	s := proto.CloneOf(state)
	s.Version, s.Object.ResourceVersion, s.Object.Listed = 0, 0, false
	// An autoscaler takes over spec.replicas when it first scales.
	s.Object.FieldOwners = nil
	for _, problem := range s.GetProblems() {
		problem.Since = nil
	}
	if len(s.GetProblems()) == 0 {
		s.WantedPods, s.ReadyPods, s.OldPods, s.OldReadyPods = 0, 0, 0, 0
	}
	// Scaling makes a Rollout Progressing for a moment.
	if s.GetRollout().GetPhase() != "Degraded" && s.GetRollout().GetAbortedAt() == nil {
		s.Rollout = nil
	}
	unavailable := strconv.FormatBool(s.GetUnavailableSince() != nil)
	s.UnavailableSince = nil
	// Marshal fails only on a string that is not UTF-8, and then still returns all the bytes.
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(s)
	return event.Hash(string(encoded), unavailable)
}

// describeTemplate returns the template and its changes. Where the watcher has not seen a template itself, it takes
// those of the ReplicaSets.
func (o *owner) describeTemplate(current *replicaSet) ([]*v1.TemplateField, []*v1.TemplateChange) {
	w := o.workload
	if current == nil || len(w.baseline) > 0 {
		return w.template.describe(), w.template.changesSince(w.baseline)
	}
	shown := w.template
	if len(shown) == 0 {
		shown = current.template
	}
	if previous := o.previousSet(current); previous != nil {
		return shown.describe(), current.template.changesSince(previous.template)
	}
	return shown.describe(), nil
}

// oldPods returns a function that reports whether a pod has an earlier template than its workload.
func (o *owner) oldPods(current *replicaSet) func(*pod) bool {
	w := o.workload
	switch {
	case w.is(observe.StatefulSets):
		return func(p *pod) bool { return w.unobserved || w.revision != "" && p.revision.Value() != w.revision }
	case w.is(observe.DaemonSets):
		// After a rollback, pods of an earlier generation have the current template, and the controller keeps them.
		var hash string
		for _, p := range o.pods {
			if p.generation >= w.generation {
				hash = p.revision.Value()
			}
		}
		allCurrent := w.allUpdated && w.strategy != "OnDelete"
		return func(p *pod) bool { return !allCurrent && p.revision.Value() != hash }
	default:
		return func(p *pod) bool { return p.owner.replicaSet != current }
	}
}

// podProblem is the problem of one pod.
type podProblem struct {
	*v1.PodProblem

	detail *podDetail
}

// addPods counts the workload's pods and adds their problems. It returns when time alone next changes them, or zero.
func (t *Translator) addPods(o *owner, current *replicaSet, state *v1.Workload) (next time.Time) {
	w, isOld := o.workload, o.oldPods(current)
	holdBack := maxWait
	if w.deadline > 0 {
		holdBack = min(maxWait, time.Duration(w.deadline)*time.Second/2)
	}
	var count int32
	var problems []podProblem
	for p := range o.eachPod {
		count++
		next = earliest(next, t.settle(p))
		old, ready := isOld(p), p.ready(t.now)
		if ready {
			state.ReadyPods++
		}
		if old {
			state.OldPods++
		}
		if old && ready {
			state.OldReadyPods++
		}
		if p.detail == nil {
			continue
		}
		d, found := t.diagnose(p.detail)
		if !found {
			continue
		}
		if due := d.GetSince().AsTime().Add(holdBack); d.wait && due.After(t.now) {
			next = earliest(next, due)
			continue
		}
		d.Old, d.Revision = old, p.revision.Value()
		problems = append(problems, podProblem{d.PodProblem, p.detail})
	}
	for _, rejection := range t.rejections(o, current, count) {
		problems = append(problems, podProblem{PodProblem: rejection})
	}
	if w.object.GetDeletingSince() == nil && !w.object.GetGone() {
		state.Problems = t.group(problems)
	}
	return next
}

// group merges the problems that have the same cause in the same container, and are all old or all new. The details are
// those of the pod that has ended most often, or else has had the problem longest.
func (t *Translator) group(problems []podProblem) []*v1.PodProblem {
	compareGroups := func(a, b *v1.PodProblem) int {
		return cmp.Or(
			cmp.Compare(a.GetCause(), b.GetCause()),
			cmp.Compare(strconv.FormatBool(a.GetOld()), strconv.FormatBool(b.GetOld())),
			cmp.Compare(a.GetContainer(), b.GetContainer()),
		)
	}
	slices.SortFunc(problems, func(a, b podProblem) int {
		return cmp.Or(
			compareGroups(a.PodProblem, b.PodProblem),
			cmp.Compare(b.GetEnds(), a.GetEnds()),
			a.GetSince().AsTime().Compare(b.GetSince().AsTime()),
			slices.Compare(a.GetPods(), b.GetPods()),
			cmp.Compare(a.GetRevision(), b.GetRevision()),
		)
	})
	var groups []*v1.PodProblem
	for _, p := range problems {
		if len(groups) == 0 || compareGroups(groups[len(groups)-1], p.PodProblem) != 0 {
			cleanMessage(p.PodProblem)
			t.attachLog(p.PodProblem, p.detail)
			groups = append(groups, p.PodProblem)
			continue
		}
		g := groups[len(groups)-1]
		g.PodCount += p.GetPodCount()
		g.Since = observe.Timestamp(earliest(g.GetSince().AsTime(), p.GetSince().AsTime()))
		if len(g.GetPods()) < MaxPodNames {
			g.Pods = append(g.Pods, p.GetPods()...)
		}
		if len(g.GetLogLines()) == 0 && p.GetEnds() > 0 {
			g.LogLines = slices.Clone(p.detail.logTail(p.GetContainer()).lines)
		}
	}
	return groups
}

// inferPast works out what the watcher would know had it seen the workload from the start.
func (o *owner) inferPast(current *replicaSet, state *v1.Workload) {
	w := o.workload
	w.evaluated = true
	previous := o.previousSet(current)
	// A rollback reuses a ReplicaSet, whose age then says nothing.
	if current != nil && (previous == nil || previous.created.Before(current.created)) {
		w.changedAt = cmp.Or(w.changedAt, current.created)
	}
	var failingSince time.Time
	for _, problem := range state.GetProblems() {
		failingSince = earliest(failingSince, problem.GetSince().AsTime())
	}
	var newestPod time.Time
	for _, holder := range append([]*owner{o}, o.children...) {
		newestPod = latest(newestPod, holder.lastPodCreated)
	}
	failedLate := !newestPod.IsZero() && failingSince.Sub(newestPod) > lateFailure
	// Only a Deployment's status tells whether a rollout was once complete.
	if w.allUpdated && failedLate {
		w.complete = true
	}
	if failedLate || w.complete && previous != nil {
		w.served, w.unavailableSince = true, failingSince
	}
}

// trackAvailability notes since when no pod has been steadily ready, and adds that to a state that has problems.
func (w *workload) trackAvailability(state *v1.Workload, now time.Time) {
	w.served = w.served && w.wanted > 0
	switch {
	case state.GetReadyPods() > 0 || !w.served:
		w.unavailableSince = time.Time{}
	case w.unavailableSince.IsZero():
		w.unavailableSince = now.Truncate(time.Second)
	}
	if len(state.GetProblems()) > 0 {
		state.UnavailableSince = observe.Timestamp(w.unavailableSince)
	}
}
