package ruleengine

import (
	"slices"
	"strconv"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/deploys"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// deployStore holds a tracker for each Application whose deploys may yet change.
type deployStore struct {
	trackers map[state.Subject]*deployTracker
	// trackersByFinding holds, for each finding's id, the Applications whose trackers hold that finding.
	trackersByFinding map[string]map[state.Subject]struct{}
	// deploysDue lists the Applications whose trackers are to be updated. It may name one more than once.
	deploysDue []state.Subject
}

func newDeployStore() deployStore {
	return deployStore{
		trackers:          map[state.Subject]*deployTracker{},
		trackersByFinding: map[string]map[state.Subject]struct{}{},
	}
}

type deployTracker struct {
	deploys.Tracker
	Subject state.Subject `json:"Subject"`
	Timer   timer         `json:"Timer,omitzero"`
}

func (t *deployTracker) sortKey() string { return "deploys|" + string(t.Subject) }

func (t *deployTracker) fire(e *Engine) { e.deploysDue = append(e.deploysDue, t.Subject) }

// tracker returns an Application's tracker, and adds it if there is none.
func (s *deployStore) tracker(subject state.Subject) *deployTracker {
	if s.trackers[subject] == nil {
		s.trackers[subject] = &deployTracker{Subject: subject}
	}
	return s.trackers[subject]
}

// publishDeploys emits an event for each change to a deploy that the state's changes, the timers that have fired and
// the events just emitted bring about.
func (e *Engine) publishDeploys(changes state.Changes, emitted []event.Event) {
	for _, out := range emitted {
		if f := out.Finding(); deploys.CanFail(f) {
			e.giveToTrackers(f)
		}
	}
	for _, subjects := range [][]state.Subject{changes.Changed, changes.Forgotten} {
		for _, subject := range subjects {
			app := e.state.Applications[subject]
			if e.trackers[subject] != nil || app != nil && deploys.Needed(app) {
				e.deploysDue = append(e.deploysDue, subject)
			}
		}
	}
	slices.Sort(e.deploysDue)
	for _, subject := range slices.Compact(e.deploysDue) {
		e.checkpoint.markUnsaved(subject)
		e.recovering("deploys", subject, func() { e.updateTracker(e.tracker(subject)) })
	}
	e.deploysDue = nil
}

// giveToTrackers tells the trackers of a finding's Applications of its new state, and those of its former ones.
func (e *Engine) giveToTrackers(f *v1.Finding) {
	former := e.trackersByFinding[f.GetId()]
	delete(e.trackersByFinding, f.GetId())
	for _, ref := range event.Applications(f) {
		subject := state.ApplicationOf(ref)
		if event.IsOpen(f) && e.state.Applications[subject] != nil {
			e.tracker(subject).SetFinding(f)
			addTo(e.trackersByFinding, f.GetId(), subject)
			delete(former, subject)
			e.deploysDue = append(e.deploysDue, subject)
		}
	}
	for subject := range former {
		e.tracker(subject).RemoveFinding(f)
		e.deploysDue = append(e.deploysDue, subject)
	}
}

func (e *Engine) updateTracker(t *deployTracker) {
	changes, next := t.Update(e.state, e.state.Applications[t.Subject])
	for _, d := range changes {
		cluster := t.Subject.Cluster()
		id := event.Hash(e.partition, cluster, d.GetId(), strconv.Itoa(int(d.GetSequence())))
		e.emit(deployEventType(d), cluster, id, d)
	}
	e.timers.set(&t.Timer, t, next)
	if t.Empty() {
		delete(e.trackers, t.Subject)
	}
}

func deployEventType(d *v1.Deploy) event.Type {
	switch d.GetChange() {
	case v1.DeployChange_DEPLOY_CHANGE_STARTED:
		return event.DeployStarted
	case v1.DeployChange_DEPLOY_CHANGE_FINISHED:
		return event.DeployFinished
	default:
		return event.DeployUpdated
	}
}

func (e *Engine) restoreTracker(t *deployTracker) {
	e.trackers[t.Subject] = t
	e.timers.set(&t.Timer, t, t.Timer.At)
	for _, id := range t.FindingIDs() {
		addTo(e.trackersByFinding, id, t.Subject)
	}
}
