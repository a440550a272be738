package state

import (
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/retention"
)

// Resource versions order a cluster's events, until the cluster is rebuilt or its etcd is restored. They then start
// lower, and some are used a second time. This file detects such a reset and adds an offset to every later version, so
// that the rest of the package can go on comparing them.
//
// A lagging replica of the watcher sends low versions too. What proves a reset is a list of the current objects that
// was requested after the known state was observed, and yet is older than that state.

// Reset is a rebuild of a cluster, or a restore of its etcd.
type Reset struct {
	// Offset is added to the versions of the events that were observed at Since or later.
	Since  time.Time `json:"Since"`
	Offset uint64    `json:"Offset"`
}

// offsetAt returns what is added to a version that was observed at a time.
func (c *Cluster) offsetAt(at time.Time) uint64 {
	for _, reset := range slices.Backward(c.Resets) {
		if !at.Before(reset.Since) {
			return reset.Offset
		}
	}
	return 0
}

// adjustVersion detects a reset, and adds the offset to the resource version in the event's data.
func (s *State) adjustVersion(e event.Event) {
	version := versionField(e.Data)
	if version == nil || *version == 0 {
		return
	}
	c := s.cluster(e.Cluster)
	if list, ok := e.Data.(*v1.Snapshot); ok && e.Type == event.SnapshotStarted {
		c.startList(list, e.Time)
	}
	if since, found := s.findReset(c, e); found {
		s.addReset(c, since)
	}
	*version += c.offsetAt(e.Time)
	c.HighestVersion = max(c.HighestVersion, *version)
	if len(c.Resets) > 0 {
		s.forgetUndoneDeletion(c, e)
	}
}

// versionField points to the resource version in an event's data. It is nil for data that has none.
func versionField(data any) *uint64 {
	switch data := data.(type) {
	case *v1.Sync:
		return &data.ResourceVersion
	case *v1.Inventory:
		return &data.ResourceVersion
	case *v1.Snapshot:
		return &data.ResourceVersion
	}
	if object := metadataOf(data); object != nil {
		return &object.ResourceVersion
	}
	return nil
}

// findReset reports whether an event shows a reset that is not known yet, and from what time on it applies.
func (s *State) findReset(c *Cluster, e event.Event) (since time.Time, found bool) {
	offset := c.offsetAt(e.Time)
	if len(c.Resets) > 0 && offset != c.Resets[len(c.Resets)-1].Offset {
		return time.Time{}, false // A lagging replica is still sending events from before the last reset.
	}
	if list, ok := e.Data.(*v1.Snapshot); ok && e.Type == event.SnapshotStarted {
		requested := requestedAt(list, e.Time)
		return requested, !requested.IsZero() && s.newerThanList(c, list, list.GetResourceVersion()+offset, requested)
	}
	if object := metadataOf(e.Data); object != nil {
		return c.objectShowsReset(e, object, s.lastKnownFor(e))
	}
	return time.Time{}, false
}

// newerThanList reports whether the state had an object of a list's kind with a higher version than the list's before
// the list was requested. It allows for two replicas' clocks to differ, unless a watcher has just reported a reset.
func (s *State) newerThanList(c *Cluster, list *v1.Snapshot, version uint64, requested time.Time) bool {
	justReported := slices.ContainsFunc(c.Gaps, func(gap *Gap) bool {
		return gap.GetCause() == v1.GapCause_GAP_CAUSE_CLUSTER_RESET && requested.Sub(gap.Event.Time) < clock.MaxWatcherLag
	})
	if !justReported {
		requested = requested.Add(-clock.MaxWatcherLag)
	}
	for known := range s.allLastKnown(c.Name) {
		if inScope(list, known.object.GetRef()) && known.version > version && known.at.Before(requested) {
			return true
		}
	}
	return false
}

// objectShowsReset reports whether only a reset explains an object's new state, given the known one.
func (c *Cluster) objectShowsReset(e event.Event, object *v1.Object, known lastKnown) (since time.Time, found bool) {
	offset := c.offsetAt(e.Time)
	if known.object == nil || known.version < offset {
		return time.Time{}, false
	}
	version := object.GetResourceVersion() + offset
	older := version < known.version
	sameUID := object.GetRef().GetUid() == known.object.GetRef().GetUid()

	list := c.openList(object.GetRef())
	listIsNewer := known.at.Before(list.Requested) && known.version <= list.Version+offset
	if object.GetListed() && listIsNewer {
		undeleted := sameUID && known.object.GetGone() && !object.GetGone()
		versionReused := sameUID && version == known.version && known.differs(e.Data)
		return list.Requested, older || undeleted || versionReused
	}

	// A recording may have no lists. Without a reset, an object that was created later has the higher version.
	createdLater := known.object.GetCreatedAt() != nil &&
		object.GetCreatedAt().AsTime().After(known.object.GetCreatedAt().AsTime())
	return e.Time, !sameUID && older && createdLater && !e.Time.Before(known.at)
}

// addReset puts all later versions above the known ones. It puts them so far above that ComparableVersions is false
// for one from before and one from after, and their times decide.
func (s *State) addReset(c *Cluster, since time.Time) {
	for known := range s.allLastKnown(c.Name) {
		c.HighestVersion = max(c.HighestVersion, known.version) // An old checkpoint may lack HighestVersion.
	}
	reset := Reset{Since: since, Offset: c.HighestVersion + 2*maxVersionDistance}
	c.Resets = appendBounded(c.Resets, reset, retention.MaxResetsPerCluster)
}

// forgetUndoneDeletion forgets an object whose deletion a restore has undone, so that the event adds it as a new one.
func (s *State) forgetUndoneDeletion(c *Cluster, e event.Event) {
	object, known := metadataOf(e.Data), s.lastKnownFor(e)
	undone := known.object.GetGone() && !object.GetGone() ||
		known.object.GetDeletingSince() != nil && object.GetDeletingSince() == nil
	deletedBeforeReset := known.version < c.offsetAt(e.Time)
	if !undone || !deletedBeforeReset || known.object.GetRef().GetUid() != object.GetRef().GetUid() {
		return
	}
	s.markAmended(known.subject)
	switch e.Data.(type) {
	case *v1.Application:
		s.removeFromIndexes(s.Applications[known.subject])
		delete(s.Applications, known.subject)
	case *v1.ApplicationSet:
		delete(s.ApplicationSets, known.subject)
	default:
		history := s.Histories[known.subject]
		s.dropObject(history, history.Find(object.GetRef().GetUid()))
	}
}
