// Package timeline prints a query.Timeline, with an Application's state or a commit's results if those were asked for,
// as text for the terminal or as a self-contained HTML page.
package timeline

import (
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/overview"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// Timeline is a query.Timeline with methods that print it.
type Timeline struct {
	*query.Timeline
	// overviews come before the findings.
	overviews []overview.Overview
}

// New returns an empty timeline.
func New() *Timeline { return &Timeline{Timeline: query.NewTimeline()} }

// Of returns the timeline of a history. Ages are counted up to now.
func Of(h *query.History, now time.Time) *Timeline {
	t := &Timeline{Timeline: h.Timeline}
	for _, state := range h.States {
		t.overviews = append(t.overviews, overview.OfState(state, now))
	}
	if h.Commit != nil {
		t.overviews = append(t.overviews, overview.OfCommit(h.Commit, now))
	}
	return t
}
