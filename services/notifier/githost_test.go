package notifier

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/notifier/githosttest"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/githost"
)

func TestAGitHostThatHangsDelaysNoAlertAndTheStandbyTakesOver(t *testing.T) {
	t.Parallel()
	const repo, sha = "acme/shop", "9c1e4ab09c1e4ab09c1e4ab09c1e4ab09c1e4ab0"
	h, host := newHarness(t, fast), githosttest.NewGitHub(githosttest.Options{})
	t.Cleanup(host.Close)
	host.SetRepository(githosttest.Repository{Path: repo, Visibility: "private"})
	host.AddCommit(repo, githosttest.Commit{SHA: sha, Message: "Raise the limit"})
	host.AddPullRequest(repo, githosttest.PullRequest{Number: 7, Commits: []string{sha}})
	host.SetFaults(func(githosttest.Call) githosttest.Fault { return githosttest.Fault{Hang: true} })
	h.configure(toAlerts+", git: {github: [{url: %q, repositories: [%s], tokenFrom: {file: %q}}]}",
		host.URL(), repo, h.file(githosttest.Token))
	stopLeader := h.start()
	h.await(func(t *assert.CollectT) {
		bucket, err := h.bus.JS.KeyValue(h.ctx, githost.Bucket)
		require.NoError(t, err)
		_, err = bucket.Get(h.ctx, "progress")
		assert.NoError(t, err)
	})
	h.start()

	f := warning("shop")
	f.Sources = []*v1.SourceRevision{{Repository: host.URL() + "/" + repo, Revision: sha}}
	d := &v1.Deploy{
		Id: "deploy", Sequence: 1, Application: f.GetApplications()[0], StartedAt: timestamppb.Now(),
		Sources: []*v1.DeploySource{{RepoUrl: host.URL() + "/" + repo, Revision: sha}},
	}
	e := eventOf(f)
	e.ID, e.Type, e.Data = "started", event.DeployStarted, d
	require.NoError(t, h.bus.Publish(h.ctx, e))
	d.Sequence, d.Outcome = 2, v1.DeployOutcome_DEPLOY_OUTCOME_FAILED
	d.Failure = &v1.DeployFailure{Summary: f.GetSummary(), FindingId: f.GetId()}
	e.ID, e.Type = "finished", event.DeployFinished
	require.NoError(t, h.bus.Publish(h.ctx, e))
	h.await(func(t *assert.CollectT) { assert.NotEmpty(t, host.Calls()) })

	h.publish(f)
	h.awaitShown("alerts", f)
	assert.Len(t, host.Calls(), 1, "the leader's first request still hangs, and the standby makes none")

	host.SetFaults(nil)
	stopLeader()
	h.await(func(t *assert.CollectT) {
		statuses, comments := host.Statuses(repo, sha), host.Comments(repo, 7)
		require.Len(t, statuses, 1)
		require.Len(t, comments, 1)
		assert.Equal(t, "failure", statuses[0].State)
		assert.Contains(t, comments[0].Body, "Mend the manifest.")
	})
}
