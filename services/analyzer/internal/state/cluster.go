package state

import (
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/clock"
)

// Cluster is one watched cluster.
type Cluster struct {
	Name string `json:"Name"`
	clock.Source

	Gaps []*Gap `json:"Gaps"`
	// LastList is when a list last finished.
	LastList time.Time `json:"Listed,omitzero"`
	// LastMissedChange is when a list last showed a change that no watch had delivered.
	LastMissedChange time.Time `json:"Differed,omitzero"`
	// Lists holds those that are under way, by listKey.
	Lists  map[string]List `json:"Lists,omitempty"`
	Resets []Reset         `json:"Resets,omitempty"`
	// HighestVersion is the highest resource version so far, including the offset of any Reset.
	HighestVersion uint64 `json:"Highest,omitempty"`
	// Pending holds the events that wait for their Application.
	Pending []PendingEvent `json:"Early,omitempty"`

	// DuplicateKinds lists the kinds that its /openapi/v2 defines twice. Schema is the event that first showed them.
	DuplicateKinds []*v1.DuplicateKind `json:"Duplicates"`
	Schema         EventRef            `json:"Schema"`
}

// ClusterNames lists the watched clusters, sorted.
func (s *State) ClusterNames() []string { return sortedKeys(s.Clusters) }

// cluster returns the cluster of a name, and adds it if it is new.
func (s *State) cluster(name string) *Cluster {
	c := s.Clusters[name]
	if c == nil {
		c = &Cluster{Name: name, Source: clock.NewSource()}
		s.Clusters[name] = c
	}
	return c
}

// sources yields the clock's part of each cluster, in no order.
func (s *State) sources(yield func(*clock.Source) bool) {
	for _, c := range s.Clusters {
		if !yield(&c.Source) {
			return
		}
	}
}

// AdvanceCluster records that a cluster has sent an event with the given time, and returns the new watermark.
func (s *State) AdvanceCluster(name string, at time.Time) time.Time {
	c := s.cluster(name)
	if c.Silent() {
		s.markChanged(KindCluster.Subject(name))
	}
	return s.RecordEvent(&c.Source, at, s.sources)
}

// Tick records that clock.TickInterval has passed, and returns the new watermark.
func (s *State) Tick(at time.Time) time.Time {
	watermark := s.RecordTick(at, s.sources)
	for _, name := range s.ClusterNames() {
		c := s.Clusters[name]
		if c.BecameSilent() {
			s.markChanged(KindCluster.Subject(name))
		}
		if c.expired() {
			s.Swept = time.Time{} // Sweep at once: sweeps go by Now, which stands still if every cluster is silent.
		}
	}
	return watermark
}

// Stale reports whether a cluster's objects of a kind may have changed unseen: see clock.Source.StaleAt.
func (s *State) Stale(cluster, kind, namespace string) bool {
	c := s.Clusters[cluster]
	return c != nil && (s.awaitsResync() || c.StaleAt(s.Now, kind, namespace))
}

// MarkSynced marks every cluster's initial lists as done and its watches as caught up, as at the end of a recording.
func (s *State) MarkSynced() {
	s.InputResumed = time.Time{}
	for _, name := range s.ClusterNames() {
		c := s.Clusters[name]
		c.MarkCaughtUp()
		s.markStarted(c)
	}
}

func (s *State) markStarted(c *Cluster) {
	if c.Starting {
		s.markAllChanged()
	}
	c.Starting, c.Started = false, true
}

func (s *State) applyHeartbeat(name string, heartbeat *v1.Heartbeat, source EventRef) {
	c := s.cluster(name)
	watchesChanged := c.RecordHeartbeat(heartbeat, source)
	if watchesChanged {
		s.markChanged(KindCluster.Subject(name))
	}
	if heartbeat.GetSynced() {
		s.markStarted(c)
	}
}

func (s *State) applySchema(name string, schema *v1.Schema, source EventRef) {
	c := s.cluster(name)
	if c.Schema.ID == "" || !equalLists(c.DuplicateKinds, schema.GetDuplicates()) {
		c.DuplicateKinds, c.Schema = schema.GetDuplicates(), source
		s.markChanged(KindCluster.Subject(name))
	}
}
