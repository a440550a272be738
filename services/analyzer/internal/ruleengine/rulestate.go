package ruleengine

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// retryHeldBack is how often a report is looked at again that is due, but waits for a cluster's watcher.
const retryHeldBack = 30 * time.Second

// ruleState is what the rule engine keeps for one rule and one subject.
type ruleState struct {
	Rule    string        `json:"Rule"`
	Subject state.Subject `json:"Subject"`
	Reports []*report     `json:"Claims,omitempty"`
	// Watches are the other subjects whose changes call for a check.
	Watches []state.Subject `json:"Follows,omitempty"`
	// RecheckAt is when the rule asked to be called again, or zero.
	RecheckAt time.Time `json:"Wake,omitzero"`
	Memory    memory    `json:"Memory,omitzero"`
	// Timer is set to RecheckAt, or to when a report is next due if that is sooner.
	Timer timer `json:"Timer,omitzero"`
	// CheckPending is true while a change to one of many Watches is debounced until RecheckAt.
	CheckPending bool `json:"Stale,omitempty"`
}

func compareRuleStates(a, b *ruleState) int {
	return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Rule, b.Rule))
}

func (s *ruleState) sortKey() string { return string(s.Subject) + "|" + s.Rule }

// fire queues a check. If the timer was a run's deadline, it first aborts the run.
func (s *ruleState) fire(e *Engine) {
	e.checkpoint.markUnsaved(s.Subject)
	if s.Rule == runDeadline {
		if deadline := e.state.AbortDeadline(s.Subject); !deadline.IsZero() && !deadline.After(e.state.Now) {
			e.state.AbortRun(s.Subject)
		}
	}
	e.enqueue(s.Rule, s.Subject)
}

// ruleState finds a rule's state for a subject. If there is none, it creates one or returns nil.
func (e *Engine) ruleState(ruleName string, subject state.Subject, create bool) *ruleState {
	for _, s := range e.ruleStates[subject] {
		if s.Rule == ruleName {
			return s
		}
	}
	if !create {
		return nil
	}
	s := &ruleState{Rule: ruleName, Subject: subject}
	e.ruleStates[subject] = append(e.ruleStates[subject], s)
	return s
}

func (e *Engine) setWatches(s *ruleState, subjects []state.Subject) {
	if slices.Equal(s.Watches, subjects) {
		return
	}
	for _, subject := range s.Watches {
		removeFrom(e.dependents, subject, s)
	}
	s.Watches = subjects
	for _, subject := range subjects {
		addTo(e.dependents, subject, s)
	}
}

// schedule sets a rule state's timer to the next thing that it waits for, and deletes a rule state that is empty.
func (e *Engine) schedule(s *ruleState) {
	e.checkpoint.markUnsaved(s.Subject)
	next := s.RecheckAt
	for _, r := range s.Reports {
		if due := e.dueAt(r); !due.IsZero() && (next.IsZero() || due.Before(next)) {
			next = due
		}
	}
	overdue := !next.IsZero() && !next.After(e.state.Now)
	if overdue && s.Rule != runDeadline {
		next = e.state.Now.Add(retryHeldBack)
	}
	e.timers.set(&s.Timer, s, next)

	empty := next.IsZero() && len(s.Reports) == 0 && len(s.Watches) == 0 && s.Memory.IsZero()
	if !empty {
		return
	}
	e.ruleStates[s.Subject] = slices.DeleteFunc(e.ruleStates[s.Subject], func(other *ruleState) bool { return other == s })
	if len(e.ruleStates[s.Subject]) == 0 {
		delete(e.ruleStates, s.Subject)
	}
}

// forget deletes every rule's state for a subject that the state has forgotten. The subject's occurrences stay counted
// in their findings, and its conditions end.
func (e *Engine) forget(subject state.Subject) {
	for _, s := range e.ruleStates[subject] {
		for _, r := range s.Reports {
			if r.isOccurrence() && r.Phase == active {
				e.archive(r)
			}
			r.Ending = rule.Quiet("What it was about is no longer watched.")
			e.deactivate(r)
		}
		e.setWatches(s, nil)
		e.timers.set(&s.Timer, s, time.Time{})
	}
	delete(e.ruleStates, subject)
}

// memory is what a rule remembers of a subject. Only the rule knows its type, so after Load it stays raw JSON until
// rule.Recall asks for it.
type memory struct{ value any }

// IsZero keeps an empty memory out of checkpoints.
func (m memory) IsZero() bool { return m.value == nil }

// MarshalJSON implements json.Marshaler.
func (m memory) MarshalJSON() ([]byte, error) { return json.Marshal(m.value) }

// UnmarshalJSON implements json.Unmarshaler.
func (m *memory) UnmarshalJSON(text []byte) error {
	m.value = json.RawMessage(slices.Clone(text))
	return nil
}
