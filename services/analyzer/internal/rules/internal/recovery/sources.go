package recovery

import (
	"regexp"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// Sources pairs an Application's sources with the revisions that failed and those that were last healthy. Revisions
// that do not match the sources in number are from before the spec was edited, and are left out.
func Sources(app *state.Application, revisions, lastHealthy []string) []*v1.SourceRevision {
	specs := app.Observed.GetSources()
	if len(revisions) != len(specs) {
		return nil
	}
	var sources []*v1.SourceRevision
	for i, spec := range specs {
		source := &v1.SourceRevision{Repository: spec.GetRepoUrl(), Chart: spec.GetChart(), Path: spec.GetPath()}
		// Where Argo CD fails before it has resolved a branch, it gives the branch's name.
		if revisions[i] != spec.GetTargetRevision() || Pinned(spec) {
			source.Revision = revisions[i]
		}
		if source.GetRevision() == "" {
			source.TargetRevision = spec.GetTargetRevision()
		}
		if len(lastHealthy) == len(specs) {
			source.LastHealthyRevision = lastHealthy[i]
		}
		sources = append(sources, source)
	}
	return sources
}

// SourcesNow is Sources for revisions that are failing to sync now.
func SourcesNow(c *rule.Context, app *state.Application, revisions []string) []*v1.SourceRevision {
	return Sources(app, revisions, app.Deploys.LastHealthy(c.State.Latest).GetRevisions())
}

var commitOrVersion = regexp.MustCompile(`^([0-9a-f]{7,64}|[<>=~^ ]*v?\d+\.[\dx*].*)$`)

// Pinned reports whether a source follows no branch, so that a new commit does not change what is deployed. A tag that
// does not look like a version cannot be told from a branch.
func Pinned(source *v1.Source) bool {
	target := source.GetTargetRevision()
	return source.GetChart() != "" || strings.HasPrefix(source.GetRepoUrl(), "oci://") ||
		strings.HasPrefix(target, "refs/tags/") || commitOrVersion.MatchString(target)
}
