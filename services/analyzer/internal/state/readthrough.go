package state

import (
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

// A hub's watcher polls Argo CD's API for the unhealthy workloads of a destination that no watcher covers. Their events
// come from the hub, and name the Application that they were read through.

// pollingEndedAfter is far longer than the pause between two reads of a workload that has problems.
const pollingEndedAfter = 5 * time.Minute

// Polled reports whether the workload was read through Argo CD's API. It is then known only as of its Last event.
func (w *Workload) Polled() bool { return w != nil && w.Observed.GetReadThrough() != nil }

// applyPolledWorkload files a workload under its Application's destination, unless a watcher there reports it.
func (s *State) applyPolledWorkload(hub string, observed *v1.Workload, source EventRef) {
	app, ref := s.findApplication(hub, observed.GetReadThrough()), observed.GetObject().GetRef()
	if app == nil || ref == nil {
		return
	}
	observed.ReadThrough.Cluster = hub
	if !s.watched(ref) {
		s.applyWorkload(app.Cluster, observed, source)
		return
	}
	subject := WorkloadOf(refIn(app.Cluster, ref))
	if polled := s.Workloads[subject]; polled.Polled() {
		s.unindexWorkload(polled)
		delete(s.Workloads, subject)
		s.markAmended(subject)
		s.markChanged(app.Subject)
	}
}

// watched reports whether a live watcher reports the workload with this UID. The destination may be its cluster under
// another name.
func (s *State) watched(ref *v1.ObjectRef) bool {
	for name, cluster := range s.Clusters {
		workload := s.Workloads[WorkloadOf(refIn(name, ref))]
		if workload != nil && !workload.Polled() && !cluster.Silent() && workload.Ref().GetUid() == ref.GetUid() {
			return true
		}
	}
	return false
}

// pollingEnded reports whether a polled workload has problems that nobody reads any more. A watcher that was down while
// an Application recovered does not read it again.
func (s *State) pollingEnded(workload *Workload) bool {
	if !workload.Polled() || !workload.Troubled() || s.Now.Sub(workload.Last.Time) < pollingEndedAfter {
		return false
	}
	through := workload.Observed.GetReadThrough()
	app := s.findApplication(through.GetCluster(), through)
	return app == nil || app.Gone() || app.Observed.GetHealth() == "Healthy"
}

// SeesInto reports whether more is known of an Application's objects than its own status says: a watcher reports one of
// its workloads, or one was polled since a time. For an Application without workloads, any watcher there will do.
func (s *State) SeesInto(app *Application, since time.Time) bool {
	hasWorkloads := false
	for ref := range app.DeclaredKinds(isWorkloadKind) {
		hasWorkloads = true
		if s.seesWorkload(app, ref, since) {
			return true
		}
	}
	return !hasWorkloads && s.Clusters[app.Cluster] != nil
}

func (s *State) seesWorkload(app *Application, ref *v1.ObjectRef, since time.Time) bool {
	if own := s.Workloads[WorkloadOf(ref)]; own != nil && (!own.Polled() || !own.Last.Time.Before(since)) {
		return true
	}
	if !s.unmapped(app) {
		return false
	}
	// The destination may be a watched cluster under another name.
	for name := range s.Clusters {
		workload := s.Workloads[WorkloadOf(refIn(name, ref))]
		if workload != nil && !workload.Polled() && s.manager(workload) == app {
			return true
		}
	}
	return false
}

// DeclaresKind reports whether Git declares an object of a kind for the Application.
func (a *Application) DeclaresKind(group, kind string) bool {
	for line := range a.Inventory.lines {
		if line.group == group && line.kind == kind {
			return true
		}
	}
	return false
}
