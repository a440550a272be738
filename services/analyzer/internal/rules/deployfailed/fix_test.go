package deployfailed_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules"
	. "github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruletest"
)

// fixOf returns the fix of a deploy that takes some sources from healthy to failing revisions.
func fixOf(t *testing.T, sources []*v1.Source, healthy, failing []string) *v1.Fix {
	s := New(t, rules.All())
	x := created(s, "shop", Hub, "Deployment", healthy, func(app *v1.Application) { app.Sources = sources }).recovers()
	s.At("10m")
	sync := x.begins(failing...)
	x.api.Changes(newTag()).Fails(noSuchTag())
	x.ends(sync)
	s.RunUntil("1h")
	return s.Expect(pullOpens)[0].GetFix()
}

func TestTheSnippetTakesOnlyTheApplicationsFolderBack(t *testing.T) {
	const folder = "apps/it's $(shop)"
	repo := t.TempDir()
	run := func(dir, script string) string {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
		cmd.Dir = filepath.Join(repo, dir)
		cmd.Env = append(os.Environ(), "FOLDER="+folder, "GIT_CONFIG_GLOBAL="+os.DevNull)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return strings.TrimSpace(string(out))
	}
	healthy := run("", `git init -qb main && git config user.name test && git config user.email test@example.com &&
		mkdir -p "$FOLDER" other && echo 2.6 >"$FOLDER/tag" && echo 1 >other/tag &&
		git add -A && git commit -qm healthy && git rev-parse HEAD`)
	failing := run("", `git switch -qc topic && echo 2.7 >"$FOLDER/tag" && touch "$FOLDER/new" &&
		git add -A && git commit -qm bad && git switch -q main && echo 2 >other/tag && git commit -qam other &&
		git merge -q --no-edit topic >/dev/null && git rev-parse HEAD`)

	sources := []*v1.Source{{RepoUrl: "https://git.example.com/mono.git", Path: "./" + folder + "/"}}
	run("other", fixOf(t, sources, []string{healthy}, []string{failing}).GetSnippet())

	assert.Equal(t, "other/tag", run("", "git diff --name-only "+healthy+" HEAD"))
}

func TestSourcesThatNoRevertCanTakeBack(t *testing.T) {
	chart := &v1.Source{RepoUrl: "https://charts.example.com", Chart: "api", TargetRevision: "1.5.0"}
	values := &v1.Source{RepoUrl: "https://git.example.com/values.git", TargetRevision: "main"}
	tag := &v1.Source{RepoUrl: "https://git.example.com/shop.git", Path: "app", TargetRevision: "v2.0.0"}

	fix := fixOf(t, []*v1.Source{chart}, []string{"1.4.2"}, []string{"1.5.0"})
	assert.Equal(t, "argocd app set argocd/shop --revision 1.4.2\n", fix.GetSnippet())

	fix = fixOf(t, []*v1.Source{values, chart}, []string{good, "1.4.2"}, []string{good, "1.5.0"})
	assert.Equal(t, "argocd app set argocd/shop --revision 1.4.2 --source-position 2\n", fix.GetSnippet())

	fix = fixOf(t, []*v1.Source{tag}, []string{good}, []string{bad})
	assert.Equal(t, "argocd app set argocd/shop --revision "+good+"\n", fix.GetSnippet())

	fix = fixOf(t, []*v1.Source{values, chart}, []string{good, "1.5.0"}, []string{bad, "1.5.0"})
	assert.Empty(t, fix.GetSnippet(), "a repository of values may hold those of other Applications")
	assert.Contains(t, fix.GetSteps()[1], "`git log --stat aaaaaaa..bbbbbbb`")
}

func TestGoingBackSaysWhatBecomesOfAddedObjects(t *testing.T) {
	for prune, says := range map[bool]string{true: "Auto-sync then prunes", false: "until a sync with --prune"} {
		s := New(t, rules.All())
		policy := func(app *v1.Application) { app.Policy = &v1.SyncPolicy{Automated: true, Prune: prune} }
		x := created(s, "shop", Hub, "Deployment", []string{good}, policy).recovers()
		s.At("10m")
		x.deploys(bad, newTag()).api.Fails(noSuchTag())
		s.RunUntil("1h")

		assert.Contains(t, Text(s.Expect(pullOpens)[0]), says)
	}
}
