package githost

import (
	"context"
	"time"

	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
)

const (
	gcInterval = 5 * time.Minute
	// keepEnded outlasts the hour in which the analyzer may still blame a failure on a deploy.
	keepEnded = 2 * time.Hour
	// maxPending is how long a deploy may go without news before its status stops being pending.
	maxPending = 7 * 24 * time.Hour
	// keepOpen is how long a failure, or a deploy without an outcome, is followed.
	keepOpen = 30 * 24 * time.Hour
)

func (r *reporter) collectGarbage(ctx context.Context) error {
	for clock.Sleep(ctx, r.Clock, gcInterval) {
		r.forgetOld(r.Clock.Now())
	}
	return nil
}

func (r *reporter) forgetOld(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.entries {
		if e.Outcome == deploying && now.Sub(e.Changed) > maxPending {
			e.Outcome = unknown
			r.update(e)
		}
	}
	queued := map[*commit]bool{}
	for _, h := range r.hosts {
		for t := range h.queue {
			queued[t.commit] = true
		}
	}
	commented := map[string]bool{}
	for key, c := range r.commits {
		if queued[c] || c.needed(now) {
			commented[c.commentKey()] = true
			continue
		}
		for key := range c.entries {
			forget(r, r.entries, key)
		}
		forget(r, r.commits, key)
	}
	for key := range r.comments {
		if !commented[key] {
			forget(r, r.comments, key)
		}
	}
	for key, f := range r.fixes {
		if now.Sub(f.Changed) > keepOpen {
			forget(r, r.fixes, key)
		}
	}
}

func forget[T any](r *reporter, records map[string]T, key string) {
	delete(records, key)
	r.dirty[key] = nil
}

// needed reports whether any of a commit's entries may yet change. They are kept together, since a summary counts all.
func (c *commit) needed(now time.Time) bool {
	for _, e := range c.entries {
		open := e.failing() || e.Outcome == deploying || e.Outcome == unknown && e.DeployID != ""
		if age := now.Sub(e.Changed); age < keepEnded || open && age < keepOpen {
			return true
		}
	}
	return now.Sub(c.Changed) < keepEnded
}
