package githost

import (
	"context"
	"log/slog"
	"path"
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/redact"
)

const maxSummary = 500

// follow applies a stream's events from the stored position on. Applying one twice changes nothing.
func (r *reporter) follow(ctx context.Context, stream string, caughtUp func() error) error {
	r.mu.Lock()
	at := r.progress.Streams[stream]
	r.mu.Unlock()
	from := bus.Position{Stream: stream, After: at.Sequence, Since: at.Time}
	return r.Bus.Scan(ctx, from, caughtUp, func(msg bus.Stored) error {
		e, err := bus.Decode(msg)
		isNew := msg.Time.After(at.OnSince)
		r.mu.Lock()
		defer r.mu.Unlock()
		switch {
		case err != nil:
			slog.DebugContext(ctx, "skipped an event", "subject", msg.Subject(), "error", err)
		case e.Deploy() != nil:
			r.applyDeploy(e.Deploy(), isNew && e.Type == event.DeployStarted)
		case e.Finding() != nil:
			r.applyFinding(e.Finding(), isNew && e.Type == event.FindingOpened)
		}
		at.Sequence, at.Time = msg.Sequence, msg.Time
		r.progress.Streams[stream], r.moved = at, true
		return nil
	})
}

// source is a deploy's sources in one listed repository at one commit.
type source struct {
	repository                      repository
	repoURL                         string
	revision, previous, lastHealthy string
	paths                           []string
	// moved is false if the Application was at this commit already.
	moved bool
}

func (all hosts) sourcesOf(d *v1.Deploy) (sources []*source) {
	for _, s := range d.GetSources() {
		repo, listed := all.find(s.GetRepoUrl())
		if !listed || !commits.IsCommit(s.GetRevision()) {
			continue
		}
		next := &source{
			repository: repo, repoURL: s.GetRepoUrl(), revision: commitID(s.GetRevision()), paths: pathsOf(s.GetPath()),
			previous: commitID(s.GetPreviousRevision()), lastHealthy: commitID(s.GetLastHealthyRevision()),
		}
		if s.GetPreviousRevision() == "" {
			next.previous = next.lastHealthy
		}
		next.moved = next.previous != next.revision
		i := slices.IndexFunc(sources, func(s *source) bool { return s.repository == repo && s.revision == next.revision })
		switch {
		case i < 0:
			sources = append(sources, next)
		case !sources[i].moved:
			sources[i] = next
		case next.moved && (next.paths == nil || sources[i].paths == nil):
			sources[i].paths = nil
		case next.moved:
			sources[i].paths = append(sources[i].paths, next.paths...)
		}
	}
	return sources
}

// commitID returns a revision in lower case if it is a commit's id, and else "".
func commitID(revision string) string {
	if !commits.IsCommit(revision) {
		return ""
	}
	return strings.ToLower(revision)
}

// pathsOf returns a source's directory. It is nil for the root, and for a source that only lends files to another.
func pathsOf(directory string) []string {
	if directory = strings.Trim(path.Clean("/"+directory), "/"); directory != "" {
		return []string{directory}
	}
	return nil
}

func applicationOf(ref *v1.ApplicationRef) application {
	return application{Cluster: ref.GetCluster(), Namespace: ref.GetNamespace(), Name: ref.GetName()}
}

func entryKey(repo repository, revision string, app application) string {
	return entryPrefix + event.Hash(repo.Host, repo.Path, revision, app.String())
}

// applyDeploy updates a deploy's entries. Only the beginning of a deploy makes one, so a deploy that began before its
// repository was listed is never reported.
func (r *reporter) applyDeploy(d *v1.Deploy, begins bool) {
	app := applicationOf(d.GetApplication())
	for _, s := range r.hosts.sourcesOf(d) {
		key := entryKey(s.repository, s.revision, app)
		e := r.entries[key]
		if begins {
			r.commitAt(s.repository, s.revision, s.repoURL)
		}
		reaches := begins && s.moved && !d.GetUnchanged()
		if e == nil && reaches {
			before := r.entries[entryKey(s.repository, s.previous, app)]
			// After a sync that failed, Argo CD tries again with every new commit, whatever that changes.
			failedBefore := before != nil && before.failing() || before == nil && s.previous != s.lastHealthy
			e = &entry{
				Key: key, Repository: s.repository, RepoURL: s.repoURL, Application: app, Revision: s.revision,
				Previous: s.previous, Paths: s.paths, Commit: s.revision, Unproven: failedBefore && s.previous != "",
			}
		}
		if e != nil && e.apply(d, s, reaches) {
			r.update(e)
		}
	}
}

// apply takes in an event of a deploy that has the entry's revision, and reports whether that changed anything.
func (e *entry) apply(d *v1.Deploy, s *source, reaches bool) bool {
	before := *e
	// A deploy that moved something else carries on with a commit that has not come up yet.
	carriesOn := e.Outcome == deploying || e.Outcome == overtaken ||
		e.Outcome != healthy && d.GetOutcome() == v1.DeployOutcome_DEPLOY_OUTCOME_HEALTHY
	later := !d.GetStartedAt().AsTime().Before(e.Started)
	if d.GetId() != e.DeployID && later && (reaches || carriesOn) {
		e.DeployID, e.Sequence, e.Started = d.GetId(), 0, d.GetStartedAt().AsTime()
	}
	switch {
	case d.GetId() == e.DeployID && d.GetSequence() > e.Sequence:
		e.Sequence, e.Outcome = d.GetSequence(), outcomeOf(d)
		e.Unproven = e.Unproven && e.Outcome != healthy
		e.applyFailure(d, s)
	case d.GetId() != e.DeployID && e.failing() && d.GetId() == e.Failure.DeployID:
		e.applyFailure(d, s)
	}
	return e.DeployID != before.DeployID || e.Outcome != before.Outcome || e.Failure != before.Failure
}

// applyFailure replaces Failure if it differs, and never changes it in place.
func (e *entry) applyFailure(d *v1.Deploy, s *source) {
	f := d.GetFailure()
	var next failure
	switch {
	case f != nil:
		next = failure{
			DeployID: d.GetId(), FindingID: f.GetFindingId(), Cause: f.GetCause(), LastHealthy: s.lastHealthy,
			Summary: redact.Line(f.GetSummary(), maxSummary),
		}
		if f.GetRecoveredAt() != nil {
			next.Ending = recovered
		} else if d.GetApplicationDeleted() {
			next.Ending = deleted
		}
	case e.failing() && e.Failure.DeployID == d.GetId() && d.GetChange() == v1.DeployChange_DEPLOY_CHANGE_CLEARED:
		next = *e.Failure
		next.Ending = withdrawn
	case e.failing() && e.Outcome == healthy:
		next = *e.Failure
		next.Ending = recovered
	default:
		return
	}
	if e.Failure == nil || *e.Failure != next {
		e.Failure = &next
	}
}

func outcomeOf(d *v1.Deploy) outcome {
	switch d.GetOutcome() {
	case v1.DeployOutcome_DEPLOY_OUTCOME_UNSPECIFIED:
		return deploying
	case v1.DeployOutcome_DEPLOY_OUTCOME_HEALTHY:
		return healthy
	case v1.DeployOutcome_DEPLOY_OUTCOME_OVERTAKEN:
		return overtaken
	case v1.DeployOutcome_DEPLOY_OUTCOME_FAILED:
		if d.GetFailure().GetRecoveredBy() == d.GetId() {
			return healthy
		}
		return failed
	}
	return unknown
}
