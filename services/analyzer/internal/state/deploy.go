package state

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/retention"
)

// specComparedWithin is how long Argo CD may take to compare an edited spec. Until then, Synced is about the old one.
const specComparedWithin = time.Minute

// Deploys is an Application's record of what was deployed. The zero value is that of an Application without deploys.
type Deploys struct {
	// Recent holds the current deploy last, and before it those that were replaced within retention.Period.
	Recent []*Deploy `json:"Recent,omitempty"`
	// Target is what Argo CD last compared the Application with. It is nil until the record has begun.
	Target *Target `json:"Target,omitempty"`
	// FirstVersion is the resource version at which the record began. An operation that it showed is not news.
	FirstVersion uint64 `json:"FirstVersion,omitempty"`
	// HealthyBefore and ImagesBefore are from just before the latest operation or change of Target. A manual sync is
	// known to be a deploy only once it has applied something, and by then they have changed.
	HealthyBefore *HealthyRevisions `json:"HealthyBefore,omitempty"`
	ImagesBefore  []string          `json:"ImagesBefore,omitempty"`
}

// Target is the desired state of an Application: status.sync.revisions, and its spec.
type Target struct {
	Revisions []string `json:"Revisions,omitempty"`
	// Seen is the event that first showed it, and Version is the Application's resource version in that event.
	Seen    EventRef `json:"Seen"`
	Version uint64   `json:"Version"`
	// SpecEdited is true while an edit of the spec, such as a new Helm value, may be waiting for a sync.
	SpecEdited bool `json:"SpecEdited,omitempty"`
}

// Deploy is an Application reaching one revision of each source. A retry, a self-heal and a commit that changes nothing
// belong to the deploy before them. A rollback is a deploy, and so is a sync of an edited spec.
type Deploy struct {
	ID        string   `json:"ID"`
	Revisions []string `json:"Revisions"`
	// Equivalent are later revisions with which the Application was Synced without any operation, or nil.
	Equivalent []string `json:"Equivalent,omitempty"`
	// EquivalentVersion is the Application's resource version that first showed Equivalent.
	EquivalentVersion uint64 `json:"EquivalentVersion,omitempty"`
	// Standing is true if it was not seen to happen: it was there at first sight, or needed no operation.
	Standing bool `json:"Standing,omitempty"`
	// Seen is the event that first showed its revisions. Began is the one that first showed its operation.
	Seen  EventRef `json:"Seen,omitzero"`
	Began EventRef `json:"Began"`
	// Version is the Application's resource version when the deploy was recorded.
	Version uint64 `json:"Version"`
	// Sync is its first operation, without results. It is nil if none is known.
	Sync *v1.Sync `json:"Sync,omitempty"`
	// Applied is the event that showed an operation of it to have succeeded. It is zero until then.
	Applied EventRef `json:"Applied,omitzero"`
	// Replaced is when the next deploy began.
	Replaced time.Time `json:"Replaced,omitzero"`
	// LastHealthy is what was last deployed and healthy before it, or nil.
	LastHealthy *HealthyRevisions `json:"LastHealthy,omitempty"`
	// Announced is true once package deploys has dealt with its beginning.
	Announced bool `json:"Announced,omitempty"`

	DeployHealth
}

// Current returns the latest deploy, or nil.
func (d *Deploys) Current() *Deploy {
	if len(d.Recent) == 0 {
		return nil
	}
	return d.Recent[len(d.Recent)-1]
}

// At returns the deploy that was the current one at a time, or nil if that is not known.
func (d *Deploys) At(at time.Time) *Deploy {
	for _, deploy := range slices.Backward(d.Recent) {
		if !deploy.Began.Time.After(at) {
			return deploy
		}
	}
	return nil
}

// Find returns the recent deploy with an id, or nil.
func (d *Deploys) Find(id string) *Deploy {
	for _, deploy := range d.Recent {
		if deploy.ID == id {
			return deploy
		}
	}
	return nil
}

// Has reports whether the revisions are the deploy's own, or equivalent to them. It is false for nil.
func (d *Deploy) Has(revisions []string) bool {
	return d != nil && len(revisions) > 0 &&
		(slices.Equal(d.Revisions, revisions) || slices.Equal(d.Equivalent, revisions))
}

// beginDeploys starts the record from what is known of the Application, unless it has begun. A checkpoint of an earlier
// release has none.
func (a *Application) beginDeploys() {
	if a.Deploys.Target != nil {
		return
	}
	version := a.Observed.GetObject().GetResourceVersion()
	a.Deploys.FirstVersion = max(version, a.Sync.version())
	a.Deploys.Target = &Target{Revisions: a.Observed.GetRevisions(), Seen: a.Last, Version: version}
	if a.Sync != nil && !a.Sync.GetDryRun() {
		a.addStandingSync()
	}
	a.noteSyncedWithoutOperation(true)
	a.updateDeployHealth(a.Last)
}

// version returns the Application's resource version that last showed the operation. It is zero for nil.
func (s *Sync) version() uint64 {
	if s == nil {
		return 0
	}
	return s.GetResourceVersion()
}

// recordComparison updates the record of deploys with a new state of the Application, which is in Observed already.
func (a *Application) recordComparison(previous *v1.Application, source EventRef) {
	d := &a.Deploys
	revisions := a.Observed.GetRevisions()
	// After a failed comparison, the revisions may be the names of branches.
	compared := len(revisions) > 0 && a.Observed.GetSyncStatus() != "Unknown"
	moved := compared && !slices.Equal(revisions, d.Target.Revisions)
	edited := sourcesEdited(previous, a.Observed)
	wasSynced := previous.GetSyncStatus() == "Synced"
	stayedSynced := wasSynced && source.Time.Sub(d.Target.Seen.Time) > specComparedWithin
	if stayedSynced || !wasSynced && a.Observed.GetSyncStatus() == "Synced" {
		d.Target.SpecEdited = false // The edit changed no manifest, as when Argo CD itself normalizes the spec.
	}
	if moved || edited {
		if !a.Sync.Running() {
			d.HealthyBefore, d.ImagesBefore = d.LastHealthy(source.Time), previous.GetImages()
		}
		d.Target.Seen, d.Target.Version = source, a.Observed.GetObject().GetResourceVersion()
		d.Target.SpecEdited = d.Target.SpecEdited || edited
	}
	if moved {
		d.Target.Revisions = revisions
	}
	a.noteSyncedWithoutOperation(false)
	a.updateDeployHealth(source)
}

// sourcesEdited reports whether an edit of the spec can have changed the manifests. Events hold only a hash of Helm
// values and the like, so that is any edit that was not of the sync policy, the project or the ignored differences.
func sourcesEdited(before, after *v1.Application) bool {
	return before.GetSpecHash() != after.GetSpecHash() &&
		proto.Equal(before.GetPolicy(), after.GetPolicy()) &&
		before.GetProject() == after.GetProject() &&
		before.GetIgnoresDifferences() == after.GetIgnoresDifferences()
}

// noteSyncedWithoutOperation records revisions that changed nothing in the cluster. Unless this is the first sight of
// the Application, they must be newer than the current deploy: just after a rollback, Synced is out of date.
func (a *Application) noteSyncedWithoutOperation(firstSight bool) {
	d := &a.Deploys
	current, revisions := d.Current(), a.Observed.GetRevisions()
	if a.Observed.GetSyncStatus() != "Synced" || len(revisions) == 0 || a.Sync.Running() || current.Has(revisions) {
		return
	}
	if current != nil && !firstSight && d.Target.Version <= current.Version {
		return
	}
	version := a.Observed.GetObject().GetResourceVersion()
	if current != nil && !current.Applied.Time.IsZero() {
		current.Equivalent, current.EquivalentVersion = revisions, version
		return
	}
	// Either nothing is known to have been deployed, or Git has gone back to what ran before a sync that failed.
	d.add(&Deploy{
		ID:          event.Hash(a.uid(), a.Last.ID),
		Revisions:   revisions,
		Standing:    true,
		Began:       a.Last,
		Version:     version,
		Applied:     a.Last,
		LastHealthy: d.LastHealthy(a.Last.Time),
	})
}

// recordOperation updates the record of deploys with the state of the operation in Sync.
func (a *Application) recordOperation(firstSight bool) {
	d, sync := &a.Deploys, a.Sync
	manual := sync.GetInitiator() == v1.Initiator_INITIATOR_MANUAL
	if firstSight && sync.GetResourceVersion() > d.Target.Version {
		d.HealthyBefore, d.ImagesBefore = d.LastHealthy(sync.Began.Time), a.Observed.GetImages()
		if manual && a.Observed.GetSyncStatus() == "Synced" {
			d.Target.SpecEdited = false
		}
	}
	// Only its results tell whether a manual sync is a dry run, and which commit a branch stood for.
	undecided := manual && sync.Running() && len(sync.GetResults()) == 0
	if undecided || sync.GetDryRun() || len(a.SyncRevisions()) == 0 {
		return
	}
	selfHeal := sync.GetInitiator() == v1.Initiator_INITIATOR_SELF_HEAL
	atFirstSight := sync.GetResourceVersion() <= d.FirstVersion && (d.Current() == nil || d.Current().Standing)
	switch {
	case atFirstSight && (manual || selfHeal || !sync.Running()):
		d.Recent = nil
		a.addStandingSync()
		a.noteSyncedWithoutOperation(true)
	case selfHeal && d.Current() == nil:
		a.addStandingSync()
	case !selfHeal && a.syncBeginsDeploy():
		a.addDeploy()
	}
	current := d.Current()
	if sync.GetPhase() == "Succeeded" && current.Has(a.SyncRevisions()) && current.Applied.Time.IsZero() {
		current.Applied = sync.Last
	}
	a.updateDeployHealth(sync.Last)
}

// SyncRevisions returns the revisions of the operation in Sync. For one that named a branch or nothing, and failed
// before it resolved that, they are those of the last comparison.
func (a *Application) SyncRevisions() []string {
	if a.Sync == nil {
		return nil
	}
	revisions, sources := a.Sync.GetRevisions(), a.Observed.GetSources()
	asInSpec := func(revision string, source *v1.Source) bool { return revision == source.GetTargetRevision() }
	// A spec may name a commit or a chart's version too, and a sync that starts at once is then ahead of the comparison.
	unresolved := a.Sync.GetPhase() == "Error" && slices.EqualFunc(revisions, sources, asInSpec)
	if len(revisions) == 0 || unresolved {
		return a.Observed.GetRevisions()
	}
	return revisions
}

// syncBeginsDeploy reports whether the operation in Sync, which is no self-heal, brings something new.
func (a *Application) syncBeginsDeploy() bool {
	d, revisions := &a.Deploys, a.SyncRevisions()
	current, version := d.Current(), a.Sync.GetResourceVersion()
	switch {
	case !current.Has(revisions):
		return true
	case current.Sync == nil && current.Version >= version,
		current.EquivalentVersion >= version && slices.Equal(current.Equivalent, revisions):
		// After a gap, one version shows both the operation and its effect, which seemed to have needed none.
		return true
	default:
		editedBefore := d.Target.SpecEdited && !d.Target.Seen.Time.After(a.Sync.Began.Time)
		return editedBefore && !a.Sync.GetListed() && current.Sync.GetId() != a.Sync.GetId()
	}
}

func (a *Application) addDeploy() {
	d, deploy := &a.Deploys, a.deployOfSync()
	previous := d.Current()
	targetIsNew := previous == nil || previous.Standing || d.Target.Version > previous.Version
	if targetIsNew && slices.Equal(d.Target.Revisions, deploy.Revisions) && d.Target.Seen.Time.Before(deploy.Began.Time) {
		deploy.Seen = d.Target.Seen
	}
	deploy.LastHealthy = d.HealthyBefore
	if previous != nil && previous.Failing {
		deploy.LastHealthy = previous.LastHealthy
	}
	d.Target.SpecEdited = false
	d.add(deploy)
}

// addStandingSync records the operation in Sync as a deploy that was not seen to happen.
func (a *Application) addStandingSync() {
	deploy := a.deployOfSync()
	deploy.Standing = true
	// Argo CD heals only what it has synced before.
	if a.Sync.GetPhase() == "Succeeded" || a.Sync.GetInitiator() == v1.Initiator_INITIATOR_SELF_HEAL {
		deploy.Applied = a.Sync.Last
	}
	a.Deploys.add(deploy)
}

func (a *Application) deployOfSync() *Deploy {
	revisions := a.SyncRevisions()
	return &Deploy{
		ID:        event.Hash(append([]string{a.uid(), a.Sync.GetId()}, revisions...)...),
		Revisions: revisions,
		Seen:      a.Sync.Began,
		Began:     a.Sync.Began,
		Version:   a.Sync.GetResourceVersion(),
		Sync:      a.Sync.withoutResults(),
	}
}

func (d *Deploys) add(deploy *Deploy) {
	if previous := d.Current(); previous != nil {
		previous.Replaced = deploy.Began.Time
	}
	d.Recent = appendBounded(d.Recent, deploy, maxRecentDeploys)
}

// maxRecentDeploys is how many deploys of one Application are kept.
const maxRecentDeploys = 16

// sweep forgets the deploys that were replaced long ago.
func (d *Deploys) sweep(now time.Time) {
	d.Recent = slices.DeleteFunc(d.Recent, func(deploy *Deploy) bool { return retention.Expired(deploy.Replaced, now) })
}
