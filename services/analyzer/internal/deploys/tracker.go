// Package deploys follows each deploy in the state to its outcome, and yields the events to publish about it.
//
// The state knows which revisions were applied and what Argo CD says of their health. This package adds what findings
// say, and the passing of time. Like the rule engine that calls it, it does no I/O and reads no clock.
package deploys

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/retention"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

const (
	// healthyFor is how long a deploy must stay healthy to finish. A resource whose health check ignores its generation
	// is still Healthy just after a sync, until its controller has noticed the change.
	healthyFor = 10 * time.Second
	// degradedFor is how long an Application must stay Degraded for its deploy to fail without a finding.
	degradedFor = time.Minute
	// staleRetry is how often a decision is tried again while the Application may be changing unobserved.
	staleRetry = 30 * time.Second
	// imagesSettleFor is how long after a deploy has finished the pods that it replaced may take to go.
	imagesSettleFor = 2 * time.Minute
	// maxDeploys limits the deploys of an Application that never recovers. The oldest is forgotten.
	maxDeploys = 64
)

// Tracker follows the deploys of one Application. Its JSON names are part of the checkpoint's format.
type Tracker struct {
	// Deploys are those that may yet change, oldest first.
	Deploys []*deploy `json:"Deploys,omitempty"`
	// Findings are the open findings about the Application that can fail a deploy.
	Findings []*finding `json:"Findings,omitempty"`

	// out collects what the current call of Update returns.
	out []*v1.Deploy
	// next is the earliest time at which the passing of time alone could change something.
	next time.Time
}

type deploy struct {
	*v1.Deploy
	ImagesBefore []string `json:"ImagesBefore,omitempty"`
	// DegradedBefore is true while the Application has been Degraded since before the deploy began.
	DegradedBefore bool `json:"DegradedBefore,omitempty"`

	// withdrawn is true if the finding that failed it was retracted or superseded since the last Update.
	withdrawn bool
}

func (d *deploy) inProgress() bool { return d.GetFinishedAt() == nil }

func (d *deploy) awaitsRecovery() bool {
	return d.GetFailure() != nil && d.GetFailure().GetRecoveredAt() == nil && !d.GetApplicationDeleted()
}

// Needed reports whether an Application that has no Tracker needs one.
func Needed(app *state.Application) bool { return slices.ContainsFunc(app.Deploys.Recent, unannounced) }

func unannounced(d *state.Deploy) bool { return !d.Standing && !d.Announced }

// Empty reports whether the Tracker holds nothing, and can be dropped.
func (t *Tracker) Empty() bool { return len(t.Deploys) == 0 && len(t.Findings) == 0 }

// Update returns the changes to publish, in order, and when to call it again even if nothing happens. That time may be
// zero. The Application is nil once the state has forgotten it.
func (t *Tracker) Update(s *state.State, app *state.Application) (changes []*v1.Deploy, next time.Time) {
	t.out, t.next = nil, time.Time{}
	if app != nil {
		t.startNew(s, app)
	}
	t.endDeleted(s, app)
	if app != nil && app.Deletion == nil {
		t.followSync(app)
		t.applyFindings(s, app)
		t.followHealth(s, app)
	}
	t.forgetOld(s.Now)
	changes, t.out = t.out, nil
	return changes, t.next
}

// publish yields a copy of the deploy as it is now.
func (t *Tracker) publish(d *deploy, change v1.DeployChange) {
	d.Sequence++
	d.Change = change
	t.out = append(t.out, proto.CloneOf(d.Deploy))
}

// wakeAt asks for an Update at a time.
func (t *Tracker) wakeAt(at time.Time) {
	if t.next.IsZero() || at.Before(t.next) {
		t.next = at
	}
}

// find returns the deploy with an id, or nil.
func (t *Tracker) find(id string) *deploy {
	for _, d := range t.Deploys {
		if d.GetId() == id {
			return d
		}
	}
	return nil
}

// current returns the Application's current deploy, or nil if that is not one that the Tracker holds.
func (t *Tracker) current(app *state.Application) *deploy {
	if current := app.Deploys.Current(); current != nil {
		return t.find(current.ID)
	}
	return nil
}

// startNew ends each deploy that another has replaced, and starts those that are new.
func (t *Tracker) startNew(s *state.State, app *state.Application) {
	for i, record := range app.Deploys.Recent {
		var previous *state.Deploy
		if i > 0 && !record.Announced {
			previous = app.Deploys.Recent[i-1]
			t.endReplaced(app, previous, record)
		}
		if unannounced(record) {
			d := newDeploy(s, app, previous, record)
			t.Deploys = append(t.Deploys, d)
			t.publish(d, v1.DeployChange_DEPLOY_CHANGE_STARTED)
		}
		record.Announced = true
	}
}

func newDeploy(s *state.State, app *state.Application, previous, record *state.Deploy) *deploy {
	seen, started := record.Seen.Time, record.Began.Time
	if record.Sync.GetListed() && record.Sync.GetStartedAt() != nil {
		started = record.Sync.GetStartedAt().AsTime()
	}
	if started.Before(seen) {
		seen = started
	}
	return &deploy{
		ImagesBefore:   app.Deploys.ImagesBefore,
		DegradedBefore: app.Observed.GetHealth() == "Degraded",
		Deploy: &v1.Deploy{
			Id:           record.ID,
			Application:  s.Ref(app),
			Destination:  app.Observed.GetDestination(),
			Sources:      sourcesOf(app, record, revisionsBefore(previous, record)),
			Initiator:    record.Sync.GetInitiator(),
			Username:     record.Sync.GetUsername(),
			SyncId:       record.Sync.GetId(),
			SeenAt:       timestamppb.New(seen),
			StartedAt:    timestamppb.New(started),
			ObservedLate: record.Sync.GetListed(),
			Unchanged:    changedNothing(app.Sync, record),
		},
	}
}

// changedNothing reports whether a deploy is a manual sync without effect. Such a sync has no results, so it becomes a
// deploy only when it has ended. One that was found in a list may lack results for other reasons.
func changedNothing(sync *state.Sync, record *state.Deploy) bool {
	return sync != nil && sync.GetId() == record.Sync.GetId() && !sync.GetListed() && len(sync.GetResults()) == 0 &&
		sync.GetInitiator() == v1.Initiator_INITIATOR_MANUAL && sync.GetPhase() == "Succeeded"
}

// revisionsBefore returns the revisions that the Application was at when a deploy began, or nil.
func revisionsBefore(previous, record *state.Deploy) []string {
	switch {
	case previous == nil:
		return nil
	// After a gap, one version shows both the operation and its effect, which then passes for what was there before.
	case previous.Equivalent != nil && previous.EquivalentVersion < record.Version:
		return previous.Equivalent
	case previous.Sync == nil && previous.Version >= record.Version:
		return nil
	}
	return previous.Revisions
}

func sourcesOf(app *state.Application, record *state.Deploy, before []string) []*v1.DeploySource {
	inSpec, lastHealthy := app.Observed.GetSources(), record.LastHealthy.GetRevisions()
	if hydrator := app.Observed.GetHydrator(); hydrator != nil && len(inSpec) == 0 {
		inSpec = []*v1.Source{{RepoUrl: hydrator.GetDrySource().GetRepoUrl()}}
	}
	sources := make([]*v1.DeploySource, len(record.Revisions))
	for i, revision := range record.Revisions {
		source := &v1.DeploySource{Revision: revision}
		// Positions mean nothing once a source has been added or removed.
		if len(inSpec) == len(sources) {
			source.RepoUrl, source.Path, source.Chart = inSpec[i].GetRepoUrl(), inSpec[i].GetPath(), inSpec[i].GetChart()
		}
		if len(lastHealthy) == len(sources) {
			source.LastHealthyRevision = lastHealthy[i]
		}
		if len(before) == len(sources) {
			source.PreviousRevision = before[i]
		}
		sources[i] = source
	}
	return sources
}

// followSync brings the current deploy up to date with its operation and its images.
func (t *Tracker) followSync(app *state.Application) {
	d, record := t.current(app), app.Deploys.Current()
	if d == nil {
		return
	}
	own := record.Has(app.SyncRevisions())
	if own || !app.Sync.Running() {
		t.followImages(d, app)
	}
	if own && d.inProgress() && app.Sync.GetListed() {
		d.ObservedLate = true
	}
	switch {
	case d.GetSyncedAt() == nil && !record.Applied.Time.IsZero():
		synced := record.Applied.Time
		if app.Sync.GetListed() {
			synced = app.Sync.End()
		}
		d.SyncedAt = notBefore(synced, d.GetStartedAt())
		t.publish(d, v1.DeployChange_DEPLOY_CHANGE_SYNCED)
	case d.inProgress() && d.GetSyncedAt() == nil && own && hasFailed(app.Sync):
		failure := &v1.DeployFailure{
			FailedAt: notBefore(app.Sync.End(), d.GetStartedAt()),
			Summary:  "The sync failed: " + app.Sync.GetMessage(),
		}
		t.fail(app, d, failure, failure.GetFailedAt().AsTime())
	}
}

func hasFailed(sync *state.Sync) bool {
	return !sync.GetDryRun() && (sync.GetPhase() == "Failed" || sync.GetPhase() == "Error")
}

// followImages keeps the images of a deploy in progress up to date, to be published with its next change. A healthy
// deploy gets an update when the pods that it replaced have gone.
func (t *Tracker) followImages(d *deploy, app *state.Application) {
	images := app.Observed.GetImages()
	isNew := func(image string) bool { return !slices.Contains(d.GetImages(), image) }
	justHealthy := d.GetOutcome() == v1.DeployOutcome_DEPLOY_OUTCOME_HEALTHY &&
		app.Last.Time.Sub(d.GetFinishedAt().AsTime()) <= imagesSettleFor
	oldOnesGone := justHealthy && len(images) > 0 && len(images) < len(d.GetImages()) &&
		!slices.ContainsFunc(images, isNew)
	if !d.inProgress() && !d.awaitsRecovery() && !oldOnesGone {
		return
	}
	d.Images = images
	for _, image := range images {
		if !slices.Contains(d.ImagesBefore, image) && !slices.Contains(d.GetNewImages(), image) {
			d.NewImages = append(d.NewImages, image)
		}
	}
	if oldOnesGone {
		t.publish(d, v1.DeployChange_DEPLOY_CHANGE_IMAGES)
	}
}

// forgetOld drops the deploys that nothing can change any more.
func (t *Tracker) forgetOld(now time.Time) {
	t.Deploys = slices.DeleteFunc(t.Deploys, func(d *deploy) bool {
		if d.inProgress() || d.awaitsRecovery() {
			return false
		}
		ended := d.GetFinishedAt().AsTime()
		if recovered := d.GetFailure().GetRecoveredAt(); recovered != nil {
			ended = clock.Later(ended, recovered.AsTime())
		}
		expiry := ended.Add(retention.Period)
		if expiry.After(now) {
			t.wakeAt(expiry)
		}
		return !expiry.After(now)
	})
	t.Deploys = slices.Delete(t.Deploys, 0, max(0, len(t.Deploys)-maxDeploys))
}

// notBefore keeps a deploy's times in order. They come from several clocks, and Argo CD's are whole seconds.
func notBefore(at time.Time, earliest *timestamppb.Timestamp) *timestamppb.Timestamp {
	return timestamppb.New(clock.Later(at, earliest.AsTime()))
}
