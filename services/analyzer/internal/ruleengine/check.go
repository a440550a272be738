package ruleengine

import (
	"maps"
	"slices"

	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

const (
	// runDeadline stands in for a rule's name in the rule state whose timer aborts a run after its object is gone.
	runDeadline = ""
	// maxChecks bounds the checks that one event can cause, in case a rule enqueues subjects in a circle.
	maxChecks = 10_000_000
)

func (e *Engine) enqueue(ruleName string, subject state.Subject) {
	e.queue.add(e.queue.ruleNumber(ruleName), e.queue.subjectNumber(subject))
}

// enqueueChanged queues the checks of a subject that changed, and of the subjects that watch it.
func (e *Engine) enqueueChanged(subject state.Subject) {
	if rules := e.rulesByKind[subject.Kind()]; len(rules) > 0 {
		number := e.queue.subjectNumber(subject)
		for _, r := range rules {
			e.queue.add(r, number)
		}
	}
	if dependents := e.dependents[subject]; len(dependents) > 0 {
		for _, s := range slices.SortedFunc(maps.Keys(dependents), compareRuleStates) {
			e.enqueueDependent(s)
		}
	}
}

// runQueue runs the queued checks, and those that they queue in turn.
func (e *Engine) runQueue() {
	for range maxChecks {
		t, found := e.queue.next()
		if !found {
			break
		}
		e.check(t)
	}
	e.queue.reset()
}

// check calls one rule for one subject, and applies the outcome.
func (e *Engine) check(t task) {
	if t.subject.Kind() == state.KindRun {
		if run := e.state.Runs[t.subject]; run != nil && run.Closed {
			return
		}
	}
	outcome, completed := e.evaluate(t)
	needsState := len(outcome.Reports) > 0 || len(outcome.Watches) > 0 || !outcome.RecheckAt.IsZero()
	s := e.ruleState(t.rule, t.subject, needsState)
	if s == nil {
		return
	}
	s.RecheckAt, s.CheckPending = outcome.RecheckAt, false
	// A check that panicked would withdraw reports that still hold, so those of the last complete check stand.
	if completed {
		e.setWatches(s, outcome.Watches)
		e.reconcileReports(s, outcome)
	}
	e.advanceReports(s, false)
	e.schedule(s)
}

// evaluate returns the outcome of a check. If the rule panics, the outcome is empty and completed is false.
func (e *Engine) evaluate(t task) (outcome rule.Outcome, completed bool) {
	if t.rule == runDeadline {
		return rule.Outcome{RecheckAt: e.state.AbortDeadline(t.subject)}, true
	}
	completed = e.recovering(t.rule, t.subject, func() {
		outcome = e.evaluator.Evaluate(e.rules[t.rule], t.subject, e.state, store{e})
	})
	return outcome, completed
}
