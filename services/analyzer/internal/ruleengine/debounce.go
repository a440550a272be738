package ruleengine

import (
	"slices"
	"time"
)

// Updating a finding takes time in proportion to its reports, and checking a subject in proportion to the subjects that
// it watches. When thousands of those change one by one, doing either for each change would take quadratic time. So
// above a certain size, changes are debounced for a time that grows with the size.
const (
	maxWithoutDebounce = 50
	debouncePerItem    = 5 * time.Millisecond
	minDebounce        = time.Second
	maxDebounce        = 30 * time.Second
)

// debounceUntil returns until when changes to something of a size are debounced. It is zero if they are not.
func (e *Engine) debounceUntil(size int) time.Time {
	if size <= maxWithoutDebounce || e.flushing {
		return time.Time{}
	}
	return e.state.Now.Add(min(max(time.Duration(size)*debouncePerItem, minDebounce), maxDebounce))
}

// enqueueDependent has a subject checked, now or after a debounce, because one that it watches has changed.
func (e *Engine) enqueueDependent(s *ruleState) {
	switch due := e.debounceUntil(len(s.Watches)); {
	case due.IsZero():
		e.enqueue(s.Rule, s.Subject)
	case !s.CheckPending:
		if s.RecheckAt.IsZero() || due.Before(s.RecheckAt) {
			s.RecheckAt = due
		}
		s.CheckPending = true
		e.schedule(s)
	}
}

// debounceUpdates takes the large findings that were updated a moment ago off the dirty list. Their new reports still
// inhibit at once, so that no target opens a finding in the meantime.
func (e *Engine) debounceUpdates() {
	var debounced []*finding
	e.dirty = slices.DeleteFunc(e.dirty, func(f *finding) bool {
		if len(f.reports) <= maxWithoutDebounce || e.flushing || !f.NextUpdate.After(e.state.Now) {
			return false
		}
		f.dirty, f.UpdatePending = false, true
		debounced = append(debounced, f)
		return true
	})
	for _, f := range debounced {
		e.checkpoint.markUnsaved(f.subject())
		e.timers.set(&f.Timer, f, f.NextUpdate)
		for _, r := range f.reported {
			if r.Phase != active {
				continue
			}
			for _, matcher := range r.Inhibits {
				added := e.addSource(matcher, f)
				if added {
					f.Inhibits = append(f.Inhibits, matcher)
				}
			}
		}
		f.reported = nil
	}
}

// flushDebounced queues every check and update that is being debounced.
func (e *Engine) flushDebounced() {
	for _, subject := range sortedKeys(e.ruleStates) {
		for _, s := range e.ruleStates[subject] {
			if s.CheckPending {
				e.enqueue(s.Rule, subject)
			}
		}
	}
	for _, fingerprint := range sortedKeys(e.findings) {
		if f := e.findings[fingerprint]; f.UpdatePending {
			e.markDirty(f)
		}
	}
}
