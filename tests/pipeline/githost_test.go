package pipeline

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/notifier/githosttest"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

func TestTheNotifierReportsToAGitHostWithItsOwnNATSUser(t *testing.T) {
	const repo, sha = "acme/shop", "9c1e4ab09c1e4ab09c1e4ab09c1e4ab09c1e4ab0"
	in, host := newInstallation(t), githosttest.NewGitLab(githosttest.Options{})
	t.Cleanup(host.Close)
	host.SetRepository(githosttest.Repository{Path: repo, Visibility: "private"})
	host.AddCommit(repo, githosttest.Commit{SHA: sha, Message: "Raise the limit", Author: "Ada"})
	config := in.Write("syncsleuth.yaml", fmt.Sprintf(
		"notifier: {git: {gitlab: [{url: %q, repositories: [%s, acme/gone], tokenFrom: {env: GITLAB_TOKEN}}]}}",
		host.URL(), repo))
	address, token := cluster.FreeAddress(), "GITLAB_TOKEN="+githosttest.Token
	command := in.service("notifier", token)
	command.Args = append(command.Args, "--config", config, "--http-listen", address)
	// No analyzer has created the streams.
	server, notifier := in.Start(in.nats), in.Start(command)
	expectInLog(t, notifier, "reporting deploys")

	operator, repoURL := in.connect("operator"), host.URL()+"/"+repo+".git"
	deploy := event.Event{
		ID: "started", Type: event.DeployStarted, Time: time.Now(), Partition: "default", Cluster: "hub",
		Data: &v1.Deploy{
			Id: "deploy", Sequence: 1, StartedAt: timestamppb.Now(),
			Application: &v1.ApplicationRef{Cluster: "hub", Namespace: "argocd", Name: "shop"},
			Sources:     []*v1.DeploySource{{RepoUrl: repoURL, Revision: sha}},
		},
	}
	publish(t, operator, deploy)
	opened := findingOf("shop", "1")
	f := opened.Finding()
	f.Revision, f.Summary, f.Sources = 1, "shop fails", []*v1.SourceRevision{{Repository: repoURL, Revision: sha}}
	publish(t, operator, opened)
	expectOneMessage(t, in.slack, "by Ada: Raise the limit")
	name := strings.TrimPrefix(host.URL(), "http://")
	cluster.Eventually(t, func() error {
		want := fmt.Sprintf(`syncsleuth_git_writes_total{action="status",host=%q} 1`, name)
		if metrics, _ := stack.Get(address, "/metrics"); !strings.Contains(metrics, want) {
			return fmt.Errorf("no metric %s", want)
		}
		return nil
	})
	if statuses := host.Statuses(repo, sha); assert.Len(t, statuses, 1) {
		assert.Equal(t, "syncsleuth/hub/argocd/shop pending", statuses[0].Name+" "+statuses[0].State)
	}

	// The host links the merge request late, and is asked again when the deploy fails.
	host.AddPullRequest(repo, githosttest.PullRequest{Number: 7, Commits: []string{sha}})
	d := deploy.Deploy()
	d.Sequence, d.Outcome, d.Failure = 2, v1.DeployOutcome_DEPLOY_OUTCOME_FAILED, &v1.DeployFailure{Summary: "It crashes"}
	deploy.ID, deploy.Type = "finished", event.DeployFinished
	publish(t, operator, deploy)
	expectOneMessage(t, in.slack, "!7")
	stopCleanly(t, notifier)
	assert.NotContains(t, server.Log(), "Violation")

	doctor := in.Run([]string{token}, "doctor", "--config", config, "--nats-url", in.url)
	assert.Contains(t, doctor.Stdout, "ok    "+name+": signed in as "+githosttest.User)
	assert.Contains(t, doctor.Stdout, "ok    "+name+"/acme/shop: private")
	assert.Contains(t, doctor.Stdout, "FAIL  "+name+"/acme/gone: ")
	assert.NotContains(t, doctor.Stdout+doctor.Stderr+notifier.Log(), githosttest.Token)
}
