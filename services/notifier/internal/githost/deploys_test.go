package githost

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/notifier/githosttest"
)

func TestABadCommitAndItsRevert(t *testing.T) {
	onEachHost(t, func(w *world) {
		w.merge(1)
		bad := w.begin("shop", 0, 1)
		w.settle()
		assert.Equal(w, []string{"shop pending"}, w.states(1))
		assert.Equal(w, console+"/commits/"+sha(1), w.host.Statuses(repo, sha(1))[0].URL)
		assert.Empty(w, w.host.Comments(repo, 1))
		described, _, err := w.r.described.Get(w.Context(), repoURL, sha(1))
		require.NoError(w, err)
		want := commits.Commit{
			RepoURL: repoURL, Revision: sha(1), Title: "Change 1", Author: "Ada", AuthorEmail: "ada@example.com",
			URL: w.host.URL() + "/acme/shop/commit/" + sha(1), PullRequest: &commits.PullRequest{
				Number: 1, Reference: "#1", Title: "A change", Author: "ada", URL: w.host.URL() + "/acme/shop/pull/1",
			},
		}
		if w.kind == "gitlab" {
			want.URL = w.host.URL() + "/acme/shop/-/commit/" + sha(1)
			want.PullRequest.Reference, want.PullRequest.URL = "!1", w.host.URL()+"/acme/shop/-/merge_requests/1"
		}
		assert.Equal(w, want, described)

		w.host.AddPipeline(repo, sha(1))
		bad.fails("api has no image api:1.O").explain(&v1.Fix{
			Steps: []string{"Revert:"}, Snippet: "git revert a001a001\n", SnippetStep: 1, SideEffects: []string{"Pods restart."},
		})
		w.settle()
		assert.Equal(w, []string{"shop failure"}, w.states(1))
		status := w.host.Statuses(repo, sha(1))[0]
		assert.Equal(w, "Failed (bad-image): api has no image api:1.O", status.Description)
		assert.Equal(w, console+"/findings/f-deploy-1", status.URL)
		assert.Equal(w, "<!-- syncsleuth: deploy report -->\n### The deploy failed for 1 Application\n\n"+
			"- `prod/argocd/shop` fails at `a001a001` with `bad-image`: `api has no image api:1.O` "+
			"It was last healthy at `a000a000`. [Details](<"+console+"/findings/f-deploy-1>)\n\n"+
			"**To fix** `shop`\n\n1. `Revert:`\n\n       git revert a001a001\n\n\nSide effect: `Pods restart.`\n\n"+
			"[Every deploy of this commit](<"+console+"/commits/"+sha(1)+">)", w.comment(1))

		w.merge(2, "apps/shop/api.yaml")
		bad.recoversBy(w.begin("shop", 1, 2).comesUp())
		w.settle()
		assert.Equal(w, []string{"shop failure"}, w.states(1), "the commit was never healthy")
		assert.Equal(w, []string{"shop success"}, w.states(2))
		assert.Contains(w, w.comment(1), "### Resolved")
		assert.NotContains(w, w.comment(1), "git revert")
		assert.Empty(w, w.host.Comments(repo, 2))
		w.requireNoRefusal()

		written := len(w.writes())
		require.NoError(w, w.r.flush(w.life))
		w.restart()
		w.settle()
		assert.Len(w, w.writes(), written, "a restart writes nothing again")

		w.run(3 * time.Hour)
		w.r.forgetOld(w.clock.Now())
		require.NoError(w, w.r.flush(w.life))
		w.restart()
		assert.Zero(w, len(w.r.entries)+len(w.r.commits)+len(w.r.comments))
	})
}

func TestStories(t *testing.T) {
	t.Parallel()
	withChart := func(from, to string) func(*v1.Deploy) {
		return func(d *v1.Deploy) {
			d.Sources = append(d.Sources, &v1.DeploySource{
				RepoUrl: "https://charts.example.com", Chart: "shop", PreviousRevision: from, Revision: to,
			})
		}
	}
	renderError := func(w *world, kind event.Type, resolution v1.Resolution) {
		w.publish(kind, &v1.Finding{
			Id: "render", Rule: "sync-failed", Cause: "render-error", Reason: "template-error", Summary: "It does not render",
			Severity: v1.Severity_SEVERITY_WARNING, Resolution: resolution,
			Applications: []*v1.ApplicationRef{{Cluster: "prod", Namespace: "argocd", Name: "shop"}},
			Sources: []*v1.SourceRevision{
				{Repository: repoURL, Path: "apps/shop", TargetRevision: "main", LastHealthyRevision: sha(0)},
			},
		})
	}
	// The commits 1 and 3 change shop, 2 changes shop-db, and 4 a base that they share. want has each one's statuses, and
	// then what the pull request's comment must hold, if it is to have one.
	for name, tt := range map[string]struct {
		story func(*world)
		want  map[int][]string
	}{
		"an overtaken deploy does not stay pending": {func(w *world) {
			first := w.begin("shop", 0, 1)
			w.settle()
			first.isOvertaken()
			w.begin("shop", 2, 3)
		}, map[int][]string{1: {"shop error"}, 3: {"shop pending"}}},
		"nor does one whose end is never heard of": {func(w *world) {
			w.begin("shop", 0, 1)
			w.run(8 * 24 * time.Hour)
			w.r.forgetOld(w.clock.Now())
		}, map[int][]string{1: {"shop error"}}},
		"a retry makes the same commit a success": {func(w *world) {
			d := w.begin("shop", 0, 1).fails("The hook failed")
			w.settle()
			d.recoversBy(d)
		}, map[int][]string{1: {"shop success", "is healthy again"}}},
		"a later crash fails a healthy commit, until the blame is withdrawn": {func(w *world) {
			d := w.begin("shop", 0, 1).comesUp()
			w.run(time.Hour)
			w.r.forgetOld(w.clock.Now())
			d.fails("It crashes")
			w.settle()
			assert.Equal(w, []string{"shop failure"}, w.states(1))
			d.Outcome, d.Failure = v1.DeployOutcome_DEPLOY_OUTCOME_HEALTHY, nil
			d.publish(event.DeployUpdated, v1.DeployChange_DEPLOY_CHANGE_CLEARED)
		}, map[int][]string{1: {"shop success", "not failed by this commit"}}},
		"a failure that is over before it is reported gets no comment": {func(w *world) {
			d := w.begin("shop", 0, 1).fails("It crashes")
			d.recoversBy(d)
		}, map[int][]string{1: {"shop success"}}},
		"an edit of the spec, a new chart and an idle sync say nothing": {func(w *world) {
			w.begin("shop", 1, 1).fails("A Helm value is wrong")
			w.begin("web", 1, 1, withChart("1.0.0", "2.0.0")).fails("The chart is wrong")
			w.begin("api", 1, 2, func(d *v1.Deploy) { d.Unchanged = true }).comesUp()
		}, nil},
		"a commit goes on with the deploy of another source": {func(w *world) {
			first := w.begin("shop", 0, 1, withChart("1.0.0", "1.0.0"))
			w.settle()
			first.isOvertaken()
			w.begin("shop", 1, 1, withChart("1.0.0", "2.0.0")).comesUp()
		}, map[int][]string{1: {"shop success"}}},
		"a commit that is mended in another source is a success": {func(w *world) {
			first := w.begin("shop", 0, 1, withChart("1.0.0", "1.0.0")).fails("No such value")
			w.settle()
			first.recoversBy(w.begin("shop", 1, 1, withChart("1.0.0", "2.0.0")).comesUp())
		}, map[int][]string{1: {"shop success", "is healthy again"}}},
		"two sources at one commit are one Application": {func(w *world) {
			w.begin("shop", 0, 1, func(d *v1.Deploy) { d.Sources = append(d.Sources, sourceAt("values", 0, 1)) }).comesUp()
		}, map[int][]string{1: {"shop success"}}},
		"each of two commits that are deployed together answers for its own Application": {func(w *world) {
			w.begin("shop", 0, 2).fails("It crashes")
			w.begin("shop-db", 0, 2).comesUp()
		}, map[int][]string{1: {"shop failure", "commits up to `a002a002`"}, 2: {"shop-db success"}}},
		"a change to a shared base is reported where it was deployed": {func(w *world) {
			w.begin("shop", 3, 4).fails("It crashes")
		}, map[int][]string{4: {"shop failure", "It crashes"}}},
		"a failed sync that is tried again does not blame the next commit, unless that has a part in it": {func(w *world) {
			w.begin("shop", 0, 1).fails("First")
			w.begin("shop", 1, 2).fails("Second")
			w.begin("shop", 2, 3).fails("Third")
		}, map[int][]string{1: {"shop failure", "First"}, 3: {"shop failure", "Third"}}},
		"a fix in a shared base is a success": {func(w *world) {
			w.begin("shop", 3, 4, func(d *v1.Deploy) { d.Sources[0].LastHealthyRevision = sha(0) }).comesUp()
		}, map[int][]string{4: {"shop success"}}},
		"a rollback is reported on the commit that it returns to": {func(w *world) {
			w.begin("shop", 3, 1).comesUp()
		}, map[int][]string{1: {"shop success"}}},
		"a render error is put on the one commit that changed the Application": {func(w *world) {
			w.host.AddCommit(repo, githosttest.Commit{SHA: sha(3), Parent: sha(2), Files: []string{"README.md"}})
			renderError(w, event.FindingOpened, 0)
			w.settle()
			assert.Equal(w, []string{"shop failure"}, w.states(1))
			renderError(w, event.FindingResolved, v1.Resolution_RESOLUTION_FIXED)
		}, map[int][]string{1: {"shop error", "renders again"}}},
		"but not on either of two": {func(w *world) { renderError(w, event.FindingOpened, 0) }, nil},
		"nor on one that was deployed": {func(w *world) {
			w.begin("shop", 0, 1)
			renderError(w, event.FindingOpened, 0)
		}, map[int][]string{1: {"shop pending"}, 3: {"shop failure", "does not render"}}},
		"nor on one that changed something else": {func(w *world) {
			w.begin("shop", 2, 3)
			renderError(w, event.FindingOpened, 0)
		}, map[int][]string{3: {"shop pending"}}},
	} {
		for _, kind := range []string{"github", "gitlab"} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, kind, githosttest.Options{})
				w.restart()
				for i, file := range []string{"apps/shop/a.yaml", "apps/shop-db/a.yaml", "apps/shop/a.yaml", "base/a.yaml"} {
					w.merge(i+1, file)
				}
				tt.story(w)
				w.settle()
				for n := range 5 {
					want := tt.want[n]
					assert.ElementsMatch(t, want[:min(len(want), 1)], w.states(n), "the commit %d", n)
					if len(want) > 1 {
						assert.Contains(t, w.comment(n), want[1])
					} else {
						assert.Empty(t, w.host.Comments(repo, int64(n)), "the pull request %d", n)
					}
				}
				w.requireNoRefusal()
			})
		}
	}
}

func TestAPullRequestHasOneCommentForAllItsCommits(t *testing.T) {
	onEachHost(t, func(w *world) {
		for n := 1; n <= 2; n++ {
			w.host.AddCommit(repo, githosttest.Commit{SHA: sha(n), Parent: sha(n - 1)})
		}
		w.host.AddPullRequest(repo, githosttest.PullRequest{Number: 8, Commits: []string{sha(1), sha(2), sha(3)}, Open: true})
		first := w.begin("shop", 0, 1)
		w.settle()
		// The host links the pull request only after the first lookup.
		w.host.AddPullRequest(repo, githosttest.PullRequest{Number: 9, Commits: []string{sha(1), sha(2)}})
		first.fails("First")
		w.begin("web", 1, 2).fails("Second")
		w.settle()
		assert.Regexp(w, `(?s)2 Applications.*First.*Second`, w.comment(9))
		assert.Empty(w, w.host.Comments(repo, 8), "it only contains the commits")
	})
}

func TestACommitThatReaches300ApplicationsGivesOneSummary(t *testing.T) {
	t.Parallel()
	for name, between := range map[string]time.Duration{"at once": 0, "over ten minutes": 20 * time.Second} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "app", githosttest.Options{})
			w.restart()
			w.merge(1)
			var deploys []*deploy
			for i := range 300 {
				if deploys = append(deploys, w.begin(fmt.Sprint("app", i), 0, 1)); i%10 == 4 && between > 0 {
					w.run(between)
				}
			}
			w.settle()
			for i, d := range deploys {
				if i < 50 {
					d.comesUp()
				} else {
					d.fails("It crashes")
				}
				if i%10 == 0 && between > 0 {
					w.run(between)
				}
			}
			w.settle()
			want := []string{"syncsleuth failure"}
			for i := 0; i < 5 && between > 0; i++ {
				want = append(want, fmt.Sprint("app", i, " success"))
			}
			assert.ElementsMatch(t, want, w.states(1))
			statuses := w.host.Statuses(repo, sha(1))
			assert.Contains(t, statuses[len(statuses)-1].Description, "300 Applications: 250 failed, 50 healthy")
			assert.Regexp(t, `(?s)failed for 250 Applications.*and 230 more`, w.comment(1))
			w.requireNoRefusal()
			assert.Less(t, len(w.writes()), 70)
			t.Log(len(w.writes()), "writes of", len(w.host.Calls()), "requests")
		})
	}
}

func TestABusyRepositoryStaysInsideTheRateLimits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "github", githosttest.Options{})
	w.restart()
	const merges = 520
	for n := 1; n <= merges; n++ {
		w.merge(n)
		w.begin("shop", n-1, n)
	}
	w.run(20 * time.Minute)
	require.NoError(t, w.r.flush(w.life))
	w.restart()
	w.merge(merges + 1)
	w.begin("web", merges, merges+1).fails("It crashes")
	w.settle()
	assert.Equal(t, []string{"web failure"}, w.states(merges+1), "a failure does not wait for the backlog")
	assert.Contains(t, w.comment(merges+1), "It crashes")
	assert.Less(t, len(w.writes()), merges)

	w.run(time.Hour)
	for n := 1; n <= merges; n++ {
		require.Equal(t, []string{"shop pending"}, w.states(n))
	}
	w.requireNoRefusal()
}
