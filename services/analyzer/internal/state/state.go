// Package state is the analyzer's model of the clusters of one partition: Argo CD instances, Applications, their sync
// operations, runs, and the recent history of objects. It is built from the watchers' events alone, never reads the
// wall clock, and does not decide what is a problem: the rules do.
//
// Package clock keeps its time, package retention holds its limits, and package attribution reads from it who deleted
// what.
//
// A checkpoint holds the exported fields, under JSON names that must never change. Rules read them and never write.
package state

import (
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/retention"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

// State is the model.
type State struct {
	clock.Clock
	retention.Schedule

	// InputDamaged is true from a damaged part of the activity stream to the gap that reports it, which follows all the
	// activity that was stored meanwhile. InputResumed is the time of the analyzer's last gap.
	InputDamaged bool      `json:"InputDamaged,omitempty"`
	InputResumed time.Time `json:"InputResumed,omitzero"`

	Settings        config.Analyzer             `json:"Settings"`
	Clusters        map[string]*Cluster         `json:"Clusters"`
	Instances       map[Subject]*Instance       `json:"Instances"`
	Applications    map[Subject]*Application    `json:"Applications"`
	ApplicationSets map[Subject]*ApplicationSet `json:"ApplicationSets"`
	Runs            map[Subject]*Run            `json:"Runs"`
	Histories       map[Subject]*ObjectHistory  `json:"Places"`
	Workloads       map[Subject]*Workload       `json:"Workloads"`
	// WorkloadRestarts holds the recent ones of each namespace.
	WorkloadRestarts map[Subject][]*WorkloadRestart `json:"Rollouts"`

	// These are indexes of the Applications, which Reindex rebuilds.
	byName   map[string][]*Application
	byOwner  map[Subject][]*Application
	declared declarationIndex
	// troubled holds the workloads that are Troubled, by name and cluster. Reindex rebuilds it too.
	troubled map[workloadName]map[string]*Workload

	changes Changes
}

// EventRef points to the event that showed something.
type EventRef = clock.EventRef

// Changes is what has happened to the state since the last call of Drain.
type Changes struct {
	// Changed lists the subjects to check again. It may name one more than once.
	Changed []Subject
	// Amended lists the subjects whose change calls for no check, but belongs in a checkpoint.
	Amended []Subject
	// Forgotten lists the subjects that will not change again, and are not to be checked any more.
	Forgotten []Subject
	// Results are the new states of runs, in order.
	Results []*v1.Run
}

// New returns an empty state.
func New() *State {
	s := &State{
		Clusters:         map[string]*Cluster{},
		Instances:        map[Subject]*Instance{},
		Applications:     map[Subject]*Application{},
		ApplicationSets:  map[Subject]*ApplicationSet{},
		Runs:             map[Subject]*Run{},
		Histories:        map[Subject]*ObjectHistory{},
		Workloads:        map[Subject]*Workload{},
		WorkloadRestarts: map[Subject][]*WorkloadRestart{},
	}
	s.Reindex()
	return s
}

// Apply updates the state with one event. A repeated or outdated event changes nothing.
func (s *State) Apply(e event.Event) {
	source := EventRef{ID: e.ID, Time: e.Time, Trace: e.TraceParent}
	if workload, ok := e.Data.(*v1.Workload); ok && workload.GetReadThrough() != nil {
		// Its versions are another cluster's, and say nothing of the one that sent the event.
		s.applyPolledWorkload(e.Cluster, workload, source)
		return
	}
	s.adjustVersion(e)
	s.detectMissedChange(e)
	s.holdIfPending(e, source)
	switch data := e.Data.(type) {
	case *v1.Application:
		s.applyApplication(e.Cluster, data, source)
		s.applyPending(e.Cluster, data)
	case *v1.Inventory:
		s.applyInventory(e.Cluster, data)
	case *v1.Sync:
		s.applySync(e.Cluster, data, source)
	case *v1.Diff:
		s.applyDiff(e.Cluster, data, source)
	case *v1.RunObservation:
		s.applyRun(e.Cluster, data, source)
	case *v1.Object:
		s.applyObject(e.Cluster, data, source)
	case *v1.ClaimEvent:
		s.applyClaimEvent(e.Cluster, data, source)
	case *v1.Workload:
		s.applyWorkload(e.Cluster, data, source)
	case *v1.ApplicationSet:
		s.applyApplicationSet(e.Cluster, data, source)
	case *v1.Instance:
		s.applyInstance(e.Cluster, data, source)
	case *v1.Deletion:
		s.applyAudit(e.Cluster, data, source)
	case *v1.Snapshot:
		s.applySnapshot(e.Cluster, e.Type, data, source)
	case *v1.Heartbeat:
		s.applyHeartbeat(e.Cluster, data, source)
	case *v1.Gap:
		s.applyGap(e.Cluster, data, source)
	case *v1.Schema:
		s.applySchema(e.Cluster, data, source)
	}
}

// Configure replaces the settings, which can move Applications to other clusters, and marks everything as changed.
func (s *State) Configure(settings config.Analyzer) {
	s.Settings = settings
	for _, app := range s.Applications {
		app.Cluster = s.destinationCluster(app)
	}
	s.Reindex()
	s.markAllChanged()
}

// Drain returns the changes since the last call.
func (s *State) Drain() Changes {
	changes := s.changes
	s.changes = Changes{}
	return changes
}

func (s *State) markChanged(subjects ...Subject) {
	s.changes.Changed = append(s.changes.Changed, subjects...)
}

func (s *State) markAmended(subject Subject) { s.changes.Amended = append(s.changes.Amended, subject) }

func (s *State) markForgotten(subject Subject) {
	s.changes.Forgotten = append(s.changes.Forgotten, subject)
}

func (s *State) markAllChanged() {
	for _, name := range s.ClusterNames() {
		s.markChanged(KindCluster.Subject(name))
	}
	s.markChanged(sortedKeys(s.Instances)...)
	s.markChanged(sortedKeys(s.ApplicationSets)...)
	s.markChanged(sortedKeys(s.Applications)...)
	for _, subject := range sortedKeys(s.Runs) {
		if !s.Runs[subject].Closed {
			s.markChanged(subject)
		}
	}
	s.markChanged(sortedKeys(s.Histories)...)
}
