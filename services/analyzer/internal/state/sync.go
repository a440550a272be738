package state

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

// Sync is a sync operation of an Application.
type Sync struct {
	*v1.Sync
	// Began and Last are the events that showed its first and its present state.
	Began EventRef `json:"Began"`
	Last  EventRef `json:"Last"`
	// StartVersion is the resource version of the Application in which it was seen to begin, or zero.
	StartVersion uint64 `json:"StartVersion,omitempty"`
	// Arrived is the clock's Latest when its first event arrived.
	Arrived time.Time `json:"Arrived"`
	// PreviousFinishedAt is when the operation before it finished. It is zero if that was a self-heal.
	PreviousFinishedAt time.Time `json:"Follows,omitzero"`
	// Partial is true when the operation was limited to some objects, and so ran no hooks.
	Partial bool `json:"Partial,omitempty"`
	// OutOfSyncWorkloads lists the workloads that were OutOfSync when it began. It is cleared when it ends.
	OutOfSyncWorkloads []*v1.ResourceStatus `json:"Drifted,omitempty"`
}

// Running reports whether the operation has not ended. It is false for nil.
func (s *Sync) Running() bool {
	return s != nil && (s.GetPhase() == "Running" || s.GetPhase() == "Terminating")
}

// End is when the operation finished, by Argo CD's timestamp, or, while it runs, when it last reported.
func (s *Sync) End() time.Time {
	if finished := s.GetFinishedAt(); finished != nil {
		return finished.AsTime()
	}
	return s.Last.Time
}

// Prunes lists the objects that the operation really pruned, or found to be terminating.
func (s *Sync) Prunes() []*v1.ResourceResult {
	var prunes []*v1.ResourceResult
	for _, result := range s.GetResults() {
		if result.GetStatus() == "Pruned" && !result.GetDryRun() {
			prunes = append(prunes, result)
		}
	}
	return prunes
}

// supersedes reports whether an observed state of an operation adds nothing to this one. It is false for nil.
func (s *Sync) supersedes(observed *v1.Sync) bool {
	switch {
	case s == nil:
		return false
	case observed.GetResourceVersion() < s.GetResourceVersion():
		return true
	case observed.GetResourceVersion() == s.GetResourceVersion():
		// An operation that was never seen running is published as started and as finished with the same version.
		return !s.Running() || observed.GetFinishedAt() == nil
	default:
		// Each list publishes the last operation again, however long ago that finished.
		return observed.GetListed() && !s.Running() && s.sameOutcome(observed)
	}
}

// sameOutcome reports whether an operation from a list is this finished one again. The ids cannot be compared: only a
// watcher that saw each of the operations that began in one second can number them. The results of a failed operation
// cannot either, because they may be those of the one before it.
func (s *Sync) sameOutcome(observed *v1.Sync) bool {
	sameTimes := proto.Equal(observed.GetStartedAt(), s.GetStartedAt()) &&
		proto.Equal(observed.GetFinishedAt(), s.GetFinishedAt())
	if !sameTimes || observed.GetPhase() != s.GetPhase() {
		return false
	}
	same := func(a, b *v1.ResourceResult) bool { return sameResource(a, b) }
	return s.GetPhase() != "Succeeded" || slices.EqualFunc(s.Prunes(), (&Sync{Sync: observed}).Prunes(), same)
}

// summary is the operation without its results, small enough to keep with each object that it acted on.
func (s *Sync) summary() *Sync {
	return &Sync{Began: s.Began, Last: s.Last, StartVersion: s.StartVersion, Arrived: s.Arrived, Sync: s.withoutResults()}
}

func (s *Sync) withoutResults() *v1.Sync {
	return &v1.Sync{
		Id:              s.GetId(),
		ResourceVersion: s.GetResourceVersion(),
		StartedAt:       s.GetStartedAt(),
		FinishedAt:      s.GetFinishedAt(),
		Revisions:       s.GetRevisions(),
		Initiator:       s.GetInitiator(),
		Username:        s.GetUsername(),
		Force:           s.GetForce(),
		Options:         s.GetOptions(),
		Listed:          s.GetListed(),
	}
}

// JustReportedSync returns the Application's operation if no later update of the Application has arrived, and else nil.
// It lets a rule look at each operation without remembering which it has seen, though it may return one several times.
func (a *Application) JustReportedSync() *Sync {
	if a.Sync == nil || a.Sync.GetResourceVersion() < a.Observed.GetObject().GetResourceVersion() {
		return nil
	}
	return a.Sync
}

// dropAppliedResults keeps only the prunes of a successful operation, once the rules have had their look at it. A
// server-side apply has a result for every object, which would take more memory than the rest of the Application.
func (a *Application) dropAppliedResults() {
	sync := a.Sync
	if sync == nil || sync.GetPhase() != "Succeeded" {
		return
	}
	// Of the operations that come from a list, the rules need only a self-heal, which may be part of a sync loop.
	ofInterest := !sync.GetListed() || sync.GetInitiator() == v1.Initiator_INITIATOR_SELF_HEAL
	if !ofInterest || a.JustReportedSync() == nil {
		sync.Results = sync.Prunes()
	}
}

func (s *State) applySync(cluster string, observed *v1.Sync, source EventRef) {
	app := s.findApplication(cluster, observed.GetApplication())
	if app == nil || app.Sync.supersedes(observed) {
		return
	}
	app.beginDeploys()
	isNew := app.Sync == nil || app.Sync.GetId() != observed.GetId() || observed.GetListed() && !app.Sync.Running()
	if isNew {
		app.Sync = s.newSync(app, observed, source)
	}
	sync := app.Sync
	sync.Partial = len(observed.GetSelected()) > 0
	// To save memory, drop what the Application has too, and what no rule reads.
	observed.Application, observed.Destination, observed.Images, observed.Selected = nil, nil, nil, nil
	sync.Sync, sync.Last = observed, source
	if len(observed.GetResults()) > 0 && sync.StartVersion == observed.GetResourceVersion() {
		sync.StartVersion = 0 // It has results already, so it began before this version.
	}
	for _, result := range observed.GetResults() {
		if !result.GetDryRun() {
			s.recordSyncResult(app, result)
		}
	}
	if !sync.Running() {
		sync.OutOfSyncWorkloads = nil
	}
	app.recordOperation(isNew)
	app.dropAppliedResults()
	s.markChanged(app.Subject)
}

func (s *State) newSync(app *Application, observed *v1.Sync, source EventRef) *Sync {
	sync := &Sync{Sync: observed, Began: source, Arrived: s.Latest}
	if sync.Running() && !observed.GetListed() {
		sync.StartVersion = observed.GetResourceVersion()
	}
	previous := app.Sync
	if previous != nil && previous.GetFinishedAt() != nil && previous.GetInitiator() != v1.Initiator_INITIATOR_SELF_HEAL {
		sync.PreviousFinishedAt = previous.GetFinishedAt().AsTime()
	}
	for _, status := range app.Observed.GetUnsettled() {
		if IsWorkload(status) {
			sync.OutOfSyncWorkloads = append(sync.OutOfSyncWorkloads, status)
		}
	}
	return sync
}

// recordSyncResult records what the Application's operation did to one object.
func (s *State) recordSyncResult(app *Application, result *v1.ResourceResult) {
	sync := app.Sync
	switch {
	case result.GetHookType() != "":
		if IsRun(result) {
			s.recordSyncAction(app, result, MechanismReplace)
		}
	case result.GetStatus() == "Pruned":
		s.recordSyncAction(app, result, MechanismPrune)
	case result.GetStatus() == "PruneSkipped" && strings.Contains(result.GetMessage(), "no prune"):
		extraneous := s.ensureExtraneous(app, app.locateResult(result), sync.GetListed(), sync.Last)
		extraneous.PruneSkipped = true
	case result.GetStatus() == "Synced":
		if app.Inventory != nil && !app.Declares(result) {
			// A rollback, or a sync to another revision, applies objects that the target revision never lists.
			extraneous := s.ensureExtraneous(app, app.locateResult(result), false, sync.Last)
			extraneous.Origin = OriginGit
			if app.Unsettled(result) == nil {
				extraneous.Disappeared = sync.Last.Time
			}
		}
		if IsRun(result) || result.GetKind() == "CronJob" || IsClaim(result) {
			s.recordSyncAction(app, result, MechanismReplace)
		} else if IsWorkload(result) {
			s.recordWorkloadRestart(app, result)
		}
	}
}

// locateResult is Locate for a sync's result, which may put a cluster-scoped object in the destination's namespace.
func (a *Application) locateResult(result *v1.ResourceResult) *v1.ObjectRef {
	ref := a.Locate(result)
	clusterScoped := &v1.ObjectRef{Cluster: ref.Cluster, Group: ref.Group, Kind: ref.Kind, Name: ref.Name}
	if a.Extraneous[HistoryOf(clusterScoped)] != nil {
		return clusterScoped
	}
	return ref
}
