package podfailure

import (
	"path"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule/wording"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/internal/recovery"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// fixBuilder builds a fix, which has room for one snippet.
type fixBuilder struct{ *v1.Fix }

func (b fixBuilder) step(text string) { b.Steps = append(b.Steps, text) }

// command adds a step with a command: as the snippet if there is none yet, and else within the step.
func (b fixBuilder) command(text, command string) {
	if b.Snippet != "" {
		b.step(text + " `" + command + "`")
		return
	}
	b.step(text)
	b.Snippet, b.SnippetStep = command+"\n", uint32(len(b.Steps))
}

func (b fixBuilder) sideEffect(text string) {
	if text != "" {
		b.SideEffects = append(b.SideEffects, text)
	}
}

func (f *Failure) fix(app *state.Application) *v1.Fix {
	b, e := fixBuilder{&v1.Fix{}}, f.explain()
	queued := f.queued(app)
	terminate := wording.Command("argocd", "app", "terminate-op", wording.AppPath(app))
	switch {
	case len(queued) > 0:
		b.command("If "+wording.Revisions(queued)+" mends it, end the operation that it waits behind:", terminate)
		if !app.Observed.GetPolicy().GetAutomated() {
			b.command("Then sync:", wording.Command("argocd", "app", "sync", wording.AppPath(app)))
		}
		f.addPodDeletion(b)
		b.step("If it does not, " + lowerFirst(e.step))
	case !f.Kept.IsZero():
		f.addPodDeletion(b)
		b.step("If the present template does not mend it, " + lowerFirst(e.step))
	default:
		b.step(e.step)
		if f.Blame != nil && (!e.outsideGit || f.Blame.changesRegistry()) {
			f.Blame.addRollback(b, app)
		}
		if f.holdsOperation(app) {
			b.command("After a commit, end the operation, since no other can begin while it runs:", terminate)
		}
		if f.Blame != nil {
			f.addPodDeletion(b)
		}
	}
	if f.holdsOperation(app) {
		b.sideEffect("Terminating deletes the hooks that are running, and leaves what was applied in place.")
	}
	b.sideEffect(e.sideEffect)
	if cluster := f.Workload.GetCluster(); cluster != app.Subject.Cluster() {
		b.sideEffect("Point kubectl at the cluster " + cluster + " first, which is not Argo CD's own.")
	}
	return b.Fix
}

func lowerFirst(step string) string { return strings.ToLower(step[:1]) + step[1:] }

// addPodDeletion adds the step that a StatefulSet needs after any change to its template.
func (f *Failure) addPodDeletion(b fixBuilder) {
	names := f.Problem.GetPods()
	if f.Workload.GetKind() != "StatefulSet" || len(names) == 0 {
		return
	}
	text := "Once a new pod template is synced, delete the broken pod, which a StatefulSet does not replace:"
	if !f.Kept.IsZero() {
		text = "Delete the broken pod, so that it comes back with the present template:"
	}
	b.command(text, f.command(append([]string{"delete", "pod"}, names...)...))
	b.sideEffect("A deleted pod of a StatefulSet keeps its volume claims. What it has in an emptyDir is lost.")
}

// changesRegistry reports whether the deploy took an image from another registry than before.
func (b *Blame) changesRegistry() bool {
	return slices.ContainsFunc(b.Changes, func(change *v1.TemplateChange) bool {
		return change.GetName() == "image" && change.GetOldValue() != "" && change.GetNewValue() != "" &&
			registryOf(change.GetOldValue()) != registryOf(change.GetNewValue())
	})
}

// addRollback adds the steps that take each source back to its last healthy revision.
func (b *Blame) addRollback(fix fixBuilder, app *state.Application) {
	sources := app.Observed.GetSources()
	if len(b.LastHealthy) != len(b.Revisions) || len(sources) != len(b.Revisions) {
		return
	}
	if slices.Equal(b.LastHealthy, b.Revisions) {
		fix.step("Or undo the edit of the Application's spec, such as a Helm value or an image override. Git did not change.")
		return
	}
	lead := "Or go back to "
	for i, source := range sources {
		if b.LastHealthy[i] == b.Revisions[i] {
			continue
		}
		healthy, failed := wording.Revisions(b.LastHealthy[i:i+1]), wording.Revisions(b.Revisions[i:i+1])
		text := lead + healthy + ", which was healthy"
		lead = "And go back to "
		switch {
		case app.Observed.GetHydrator() != nil:
			fix.step(text + ", by reverting the commits of the dry source that " + failed + " was hydrated from.")
		case recovery.Pinned(source):
			repin(fix, app, i, text, b.LastHealthy[i])
		case source.GetPath() == "":
			// It only lends files to another source, and which files is not known.
			fix.step(text + ". In " + source.GetRepoUrl() + ", revert those of these commits that changed the " +
				"Application's values: `" + wording.Command("git", "log", "--stat", healthy+".."+failed) + "`")
		default:
			restore(fix, app, source, text, healthy, failed)
		}
	}
	if app.Observed.GetPolicy().GetPrune() {
		fix.sideEffect("Auto-sync then prunes what was added since, volume claims included.")
	} else {
		fix.sideEffect("Objects that were added since stay, and keep the Application OutOfSync, until a sync with --prune " +
			"deletes them.")
	}
	if !app.Observed.GetPolicy().GetAutomated() {
		fix.command("Then sync, since auto-sync is off:", wording.Command("argocd", "app", "sync", wording.AppPath(app)))
	}
}

// repin takes back a source that names a chart's version, a tag or a commit, which no revert can change.
func repin(fix fixBuilder, app *state.Application, index int, text, revision string) {
	sources := app.Observed.GetSources()
	text += ". Set the targetRevision of " + sourceName(sources[index]) + " to " + revision
	if owner := app.Observed.GetObject().GetOwner(); app.Owner() != "" {
		fix.step(text + " in ApplicationSet " + owner.GetName() + ", or in what its generators read.")
		return
	}
	command := []string{"argocd", "app", "set", wording.AppPath(app), "--revision", revision}
	if len(sources) > 1 {
		command = append(command, "--source-position", strconv.Itoa(index+1))
	}
	fix.command(text+" where the Application is declared or, if it is not in Git, with:", wording.Command(command...))
}

func sourceName(source *v1.Source) string {
	if source.GetChart() != "" {
		return "the chart " + source.GetChart()
	}
	return source.GetRepoUrl()
}

// restore takes a folder back. A revert does not do: Argo CD may have skipped commits, any of them may be a merge, and
// in a shared repository most are about other Applications.
func restore(fix fixBuilder, app *state.Application, source *v1.Source, text, healthy, failed string) {
	folder := path.Clean("/" + source.GetPath())[1:]
	pathspec, name := ":/"+folder, "the folder "+folder
	if folder == "" {
		name = "the repository"
	}
	fix.command(text+". In a checkout of "+source.GetRepoUrl()+", run this, read the commit and push it:",
		wording.Command("git", "restore", "--source="+healthy, "--staged", "--worktree", "--", pathspec)+" && "+
			wording.Command("git", "commit", "-m", "Take "+app.Name()+" back to "+healthy))
	effect := "Going back undoes every commit to " + name + " since " + healthy
	if folder != "" {
		effect += ", and nothing outside it, such as a Kustomize base"
	}
	fix.sideEffect(effect + ". To undo only one, `git revert` it: `" +
		wording.Command("git", "log", "--oneline", healthy+".."+failed) + "` lists those that were deployed.")
}
