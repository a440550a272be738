package state

import (
	"maps"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/retention"
)

// relistWindow is for how long after a gap was reported a list counts as the relist that makes up for it.
const relistWindow = 5 * time.Minute

// resyncPeriod is how long the watchers get to notice a gap of the analyzer's, and to publish their clusters again.
const resyncPeriod = 45 * time.Second

// awaitsResync reports whether the state may lack changes that were lost on their way to the analyzer.
func (s *State) awaitsResync() bool {
	return s.InputDamaged || s.Now.Before(s.InputResumed.Add(resyncPeriod)) && !s.InputResumed.IsZero()
}

// Gap is a period in which a cluster's changes may have been lost.
type Gap struct {
	*v1.Gap
	Event EventRef `json:"Fact"`
	// Relisted is true once a list has finished after it.
	Relisted bool `json:"Relisted,omitempty"`
	// MissedChange is true once a list has shown a change that no watch delivered. It is also true if the cluster's
	// initial lists had not finished, so that there is nothing to compare a list with.
	MissedChange bool `json:"Changed,omitempty"`
}

// includesListAt reports whether a list at this time shows what happened during the gap.
func (g *Gap) includesListAt(at time.Time) bool {
	return at.After(g.GetFrom().AsTime()) && at.Sub(g.Event.Time) < relistWindow
}

func (s *State) applyGap(name string, observed *v1.Gap, source EventRef) {
	c := s.cluster(name)
	if name == "" {
		s.InputDamaged, s.InputResumed = false, s.Latest
	}
	if slices.ContainsFunc(c.Gaps, func(known *Gap) bool { return known.Event.ID == source.ID }) {
		return
	}
	// A list at an old version that the gap interrupted will never finish, and must not hide the next list.
	maps.DeleteFunc(c.Lists, func(_ string, list List) bool { return list.Requested.IsZero() })
	// A watcher reports a gap with its next heartbeat, by which time the lists may have arrived.
	from := observed.GetFrom().AsTime()
	gap := &Gap{
		Gap:          observed,
		Event:        source,
		Relisted:     c.LastList.After(from),
		MissedChange: c.LastMissedChange.After(from) || !c.Started,
	}
	c.Gaps = appendBounded(c.Gaps, gap, retention.MaxGapsPerCluster)
	s.markChanged(KindCluster.Subject(name))
}

// recordRelist records that a list has finished. The initial lists do not count.
func (s *State) recordRelist(c *Cluster, at time.Time) {
	if !c.Started {
		return
	}
	c.LastList = clock.Later(c.LastList, at)
	for _, gap := range c.Gaps {
		if !gap.Relisted && gap.includesListAt(at) {
			gap.Relisted = true
			s.markChanged(KindCluster.Subject(c.Name))
		}
	}
}

// recordMissedChange records that a list has shown a change that no watch delivered. The initial lists do not count,
// because there is nothing to compare them with.
func (s *State) recordMissedChange(c *Cluster, at time.Time) {
	if !c.Started {
		return
	}
	c.LastMissedChange = clock.Later(c.LastMissedChange, at)
	for _, gap := range c.Gaps {
		if !gap.MissedChange && gap.includesListAt(at) {
			gap.MissedChange = true
			s.markChanged(KindCluster.Subject(c.Name))
		}
	}
}

// detectMissedChange compares an event that comes from a list with the state. It must run before the event is applied.
func (s *State) detectMissedChange(e event.Event) {
	if c := s.Clusters[e.Cluster]; c != nil && c.Started && s.showsMissedChange(e) {
		s.recordMissedChange(c, e.Time)
	}
}

func (s *State) showsMissedChange(e event.Event) bool {
	if sync, ok := e.Data.(*v1.Sync); ok {
		app := s.findApplication(e.Cluster, sync.GetApplication())
		if !sync.GetListed() || app == nil || app.Sync.supersedes(sync) {
			return false
		}
		return !app.Sync.Running() || sync.GetFinishedAt() != nil
	}
	object := metadataOf(e.Data)
	_, onlyMetadata := e.Data.(*v1.Object)
	// A list shows all that matters of a workload, so a change that was missed leaves nothing unknown.
	_, isWorkload := e.Data.(*v1.Workload)
	if !object.GetListed() || isWorkload || onlyMetadata && !alwaysWatched(object.GetRef()) {
		return false
	}
	known := s.lastKnownFor(e)
	if object.GetResourceVersion() < known.object.GetResourceVersion() {
		return false
	}
	if known.differs(e.Data) {
		return true
	}
	observation, ok := e.Data.(*v1.RunObservation)
	if !ok {
		return false
	}
	run := s.Runs[s.Histories[known.subject].Find(object.GetRef().GetUid()).Run]
	return run != nil && !run.Final() && run.GetStatus() != observation.GetRun().GetStatus()
}
