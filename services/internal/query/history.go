package query

import (
	"slices"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
)

// History is what happened around a finding, a run, an Application or a commit.
type History struct {
	Title string
	// Events holds activity, the results of runs, and deploys and the last event of each finding, in order of time. For an
	// Application it also holds the older events that still show its state.
	Events   []event.Event
	Timeline *Timeline
	// States is set for an Application. It has one entry, unless several clusters hold an Application of that name.
	States []State
	// Commit is set for a commit.
	Commit *Commit
	// Input is what the rest was worked out from.
	Input HistoryInput
}

// HistoryInput is the plain data from which NewHistory makes a History, so that one can be sent to another process.
type HistoryInput struct {
	Title string
	// Events are those of the period. Earlier holds the Argo CD instances and, for an Application, the last event of each
	// of its objects from before the period.
	Events, Earlier []event.Event
	// Namespace and Application are set for the history of an Application, and Commit for that of a commit.
	Namespace, Application, Commit string
	// LastHeard is the time of the last event from each cluster's watcher.
	LastHeard map[string]time.Time
}

// IsCurrent reports whether an event is one of those that show the Application's state now.
func (h *History) IsCurrent(e event.Event) bool {
	return slices.ContainsFunc(h.States, func(s State) bool {
		return slices.Contains(s.eventIDs, e.ID) || e.Finding() != nil && event.IsOpen(e.Finding())
	})
}

// Outcome returns how the commit fared in an Application, if the event is the one that shows this.
func (h *History) Outcome(e event.Event) Outcome {
	if h.Commit == nil {
		return ""
	}
	return h.Commit.outcomes[e.ID]
}

// NewHistory works out a history from its input.
func NewHistory(in HistoryInput) *History {
	t := NewTimeline()
	t.commit = in.Commit
	h := &History{Title: in.Title, Events: slices.Clone(in.Events), Timeline: t, Input: in}
	for _, e := range h.Events {
		t.Add(e)
	}
	// Earlier events give the state from which the period starts, and are not a part of it.
	first := t.first
	for _, e := range in.Earlier {
		t.Add(e)
	}
	t.first = first
	if first.IsZero() {
		t.first = time.Now()
	}
	if in.Commit != "" {
		h.Commit = t.commitResults()
		h.Events = slices.DeleteFunc(h.Events, func(e event.Event) bool { return e.Finding() == nil && !h.Commit.covers(e) })
	}
	if in.Application != "" {
		h.States = t.states(namespacedName{in.Namespace, in.Application})
	}
	for i, s := range h.States {
		h.States[i].LastHeard = in.LastHeard[s.Cluster]
	}
	for _, e := range in.Earlier {
		if h.IsCurrent(e) && !slices.ContainsFunc(in.Events, func(other event.Event) bool { return other.ID == e.ID }) {
			h.Events = append(h.Events, e)
		}
	}
	slices.SortStableFunc(h.Events, func(a, b event.Event) int { return a.Time.Compare(b.Time) })
	return h
}
