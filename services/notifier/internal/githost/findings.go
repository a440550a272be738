package githost

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/redact"
)

// maxFix is the size of the largest fix that a comment shows. Half a fix could do harm, so a larger one is left out.
const maxFix = 6000

var (
	// renderReasons are the reasons of sync-failed that lie in a commit's files, and keep any sync from beginning.
	renderReasons = []string{"template-error", "path-missing", "would-delete-everything"}
	// refName is a branch or tag that is safe in the path of a request.
	refName = regexp.MustCompile(`^[\w-]+([./][\w-]+)*$`)
)

// applyFinding takes from a finding what deploys do not tell: the fix, and commits that never got as far as a sync.
func (r *reporter) applyFinding(f *v1.Finding, opens bool) {
	listed := false
	for _, s := range f.GetSources() {
		repo, ok := r.hosts.find(s.GetRepository())
		if !ok {
			continue
		}
		listed = true
		if revision := commitID(s.GetRevision()); revision != "" && opens {
			r.commitAt(repo, revision, s.GetRepository())
		}
		if opens {
			r.addRenderError(f, s, repo)
		}
	}
	if f.GetRule() != "sync-failed" && f.GetRule() != "deploy-failed" {
		return
	}
	fixChanged := r.keepFix(f, listed)
	if !fixChanged && event.IsOpen(f) {
		return
	}
	for _, e := range r.entries {
		switch {
		case !e.failing() || e.Failure.FindingID != f.GetId():
		case e.DeployID == "" && !event.IsOpen(f):
			over := *e.Failure
			over.Ending = cleared
			if f.GetResolution() == v1.Resolution_RESOLUTION_RETRACTED ||
				f.GetResolution() == v1.Resolution_RESOLUTION_SUPERSEDED {
				over.Ending = withdrawn
			}
			e.Outcome, e.Failure = unknown, &over
			r.update(e)
		default:
			r.place(e)
		}
	}
}

// addRenderError makes an entry for manifests that do not render. Argo CD seldom says at which commit, so the entry
// waits under the last healthy one until the history shows which commit changed the Application since.
func (r *reporter) addRenderError(f *v1.Finding, s *v1.SourceRevision, repo repository) {
	ref, lastHealthy := cmp.Or(s.GetRevision(), s.GetTargetRevision(), "HEAD"), commitID(s.GetLastHealthyRevision())
	if f.GetRule() != "sync-failed" || !slices.Contains(renderReasons, f.GetReason()) || f.GetStanding() ||
		len(f.GetApplications()) != 1 || lastHealthy == "" || !refName.MatchString(ref) {
		return
	}
	// Any commit at all would pass for a change to a source without a directory, though another source is at fault.
	if pathsOf(s.GetPath()) == nil && len(f.GetSources()) > 1 {
		return
	}
	app := applicationOf(f.GetApplications()[0])
	key := entryKey(repo, f.GetId()+" "+s.GetPath(), app)
	if r.entries[key] != nil {
		return
	}
	r.update(&entry{
		Key: key, Repository: repo, RepoURL: s.GetRepository(), Application: app, Revision: ref, Previous: lastHealthy,
		Paths: pathsOf(s.GetPath()), Commit: lastHealthy, Unproven: true, Started: f.GetFirstTime().AsTime(),
		Outcome: failed, Failure: &failure{
			FindingID: f.GetId(), Cause: f.GetCause(), Summary: redact.Line(f.GetSummary(), maxSummary),
			LastHealthy: lastHealthy,
		},
	})
}

// keepFix keeps the fix of a finding while that is open, and reports whether it has changed.
func (r *reporter) keepFix(f *v1.Finding, listed bool) bool {
	key, given := fixKey(f.GetId()), f.GetFix()
	known := r.fixes[key]
	size := len(given.GetSnippet())
	for _, text := range slices.Concat(given.GetSteps(), given.GetSideEffects()) {
		size += len(text)
	}
	if !listed || !event.IsOpen(f) || len(given.GetSteps()) == 0 || size > maxFix {
		if known != nil {
			forget(r, r.fixes, key)
		}
		return known != nil
	}
	next := &fix{
		Steps: given.GetSteps(), Snippet: given.GetSnippet(), SnippetStep: int(given.GetSnippetStep()),
		SideEffects: given.GetSideEffects(),
	}
	if known != nil {
		next.Changed = known.Changed
	}
	if reflect.DeepEqual(known, next) {
		return false
	}
	next.Changed = r.Clock.Now()
	r.fixes[key], r.dirty[key] = next, next
	return true
}
