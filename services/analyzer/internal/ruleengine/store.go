package ruleengine

import (
	"maps"
	"slices"
	"time"

	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// store implements rule.Store. It is a type of its own so that its methods stay out of the Engine's API.
type store struct{ engine *Engine }

func (s store) Enqueue(ruleName string, subject state.Subject) { s.engine.enqueue(ruleName, subject) }

func (s store) Inhibited(target rule.Matcher) bool { return len(s.engine.sources[target]) > 0 }

func (s store) HasReport(matcher rule.Matcher) bool { return len(s.engine.targets[matcher]) > 0 }

func (s store) Unresolved(ruleName, key string) bool {
	return len(s.engine.unresolved[resolveKey{ruleName, key}]) > 0
}

func (s store) Resolve(ruleName, key string, at time.Time, reason string) {
	e, indexKey := s.engine, resolveKey{ruleName, key}
	for _, f := range slices.SortedFunc(maps.Keys(e.unresolved[indexKey]), compareFindings) {
		if !at.After(f.Unresolved[key]) {
			continue
		}
		delete(f.Unresolved, key)
		e.checkpoint.markUnsaved(f.subject())
		removeFrom(e.unresolved, indexKey, f)
		if len(f.Unresolved) == 0 {
			e.endOccurrences(f, rule.Fixed(reason))
		}
	}
}

func (s store) Memory(ruleName string, subject state.Subject, create bool) *any {
	held := s.engine.ruleState(ruleName, subject, create)
	if held == nil {
		return nil
	}
	s.engine.checkpoint.markUnsaved(subject)
	return &held.Memory.value
}
