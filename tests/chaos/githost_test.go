//go:build chaos

package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/notifier/githosttest"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

const (
	gitRepository = "acme/deploy"
	gitConfig     = `
notifier:
  git:
    github: [{url: %q, repositories: [acme/deploy], app: {id: %d, privateKeyFrom: {file: %q}}}]
    gitlab: [{url: %q, repositories: [acme/deploy], tokenFrom: {file: %q}}]
`
	// longerThanTheLease makes the standby take over.
	longerThanTheLease = 7 * time.Second
)

// A fault at a random moment would seldom fall between a request and its record. So each one here is set off by a
// request that the host leaves unanswered.
func TestAPullRequestHasOneCommentAcrossKills(t *testing.T) {
	pulls := 18
	if testing.Short() {
		pulls = 3
	}
	hosts := []*githosttest.Server{
		githosttest.NewGitHub(githosttest.Options{}), githosttest.NewGitLab(githosttest.Options{}),
	}
	for _, host := range hosts {
		t.Cleanup(host.Close)
		host.SetRepository(githosttest.Repository{Path: gitRepository, Visibility: "private"})
	}
	s := startGitReporters(t, hosts[0], hosts[1])

	var deploys []*v1.Deploy
	for n := range pulls {
		d := &v1.Deploy{
			Id: fmt.Sprint("deploy-", n), StartedAt: timestamppb.Now(),
			Application: &v1.ApplicationRef{Cluster: "prod", Namespace: "argocd", Name: fmt.Sprint("shop-", n)},
		}
		for _, host := range hosts {
			host.AddCommit(gitRepository, githosttest.Commit{SHA: commitOf(n), Message: "Release"})
			host.AddPullRequest(gitRepository, githosttest.PullRequest{Number: pullOf(n), Commits: []string{commitOf(n)}})
			d.Sources = append(d.Sources, &v1.DeploySource{RepoUrl: host.URL() + "/" + gitRepository, Revision: commitOf(n)})
		}
		s.publishDeploy(event.DeployStarted, d)
		d.Outcome, d.Failure = v1.DeployOutcome_DEPLOY_OUTCOME_FAILED, &v1.DeployFailure{Summary: "It crashes"}
		s.strikeDuringWrite(hosts[n%2], fmt.Sprintf(`/%d/(comments|notes)$`, pullOf(n)), n, func() {
			s.publishDeploy(event.DeployFinished, d)
		})
		deploys = append(deploys, d)
	}
	awaitReports(t, hosts, pulls, "fail", "### The deploy failed")

	for n, d := range deploys {
		d.Failure.RecoveredAt, d.Failure.RecoveredBy = timestamppb.Now(), d.GetId()
		recovers := func() { s.publishDeploy(event.DeployUpdated, d) }
		if n%3 == 0 {
			s.strikeDuringWrite(hosts[n%2], []string{`/(comments|notes)/\d+$`, "/statuses/"}[n/6%2], n/3, recovers)
		} else {
			recovers()
		}
	}
	awaitReports(t, hosts, pulls, "success", "### Resolved")

	for _, host := range hosts {
		assert.False(t, slices.ContainsFunc(host.Calls(), func(call githosttest.Call) bool { return call.RateLimited }))
	}
	t.Logf("each of %d pull requests has one comment, after %d faults during a write", 2*pulls, pulls+pulls/3)
}

func commitOf(n int) string { return fmt.Sprintf("%040x", n+1) }
func pullOf(n int) int64    { return int64(n + 1) }

// startGitReporters starts three NATS nodes and two notifiers. The test acts as the analyzer.
func startGitReporters(t *testing.T, github, gitlab *githosttest.Server) *system {
	t.Helper()
	s := &system{Stack: stack.New(t), t: t, groups: map[string][]*replica{}}
	s.Binary()
	config := s.Write("syncsleuth.yaml", fmt.Sprintf(gitConfig, github.URL(), githosttest.AppID,
		s.Write("app.pem", githosttest.AppKey()), gitlab.URL(), s.Write("token", githosttest.Token)))
	nodes := s.startNATS()
	for i := range 2 {
		m := &replica{proxy: newProxy(t, nodes), health: cluster.FreeAddress()}
		m.command = cluster.Command{Name: fmt.Sprint("notifier-", i), Args: []string{
			"notifier", "--config", config, "--nats-url", strings.Join(m.proxy.urls, ","), "--nats-replicas", "3",
			"--http-listen", m.health,
		}}
		m.process = s.Start(m.command)
		s.groups["notifier"] = append(s.groups["notifier"], m)
	}
	cluster.Eventually(t, func() error {
		reports := func(m *replica) bool { return strings.Contains(m.process.Log(), "reporting deploys") }
		if !slices.ContainsFunc(s.groups["notifier"], reports) {
			return errors.New("no notifier reports to the Git hosts")
		}
		return nil
	})
	return s
}

func (s *system) publishDeploy(kind event.Type, d *v1.Deploy) {
	s.t.Helper()
	d.Sequence++
	e := event.Event{
		ID: fmt.Sprint(d.GetId(), "-", d.GetSequence()), Type: kind, Time: time.Now(), Partition: "default",
		Cluster: "prod", Data: d,
	}
	data, err := event.Marshal(e)
	require.NoError(s.t, err)
	cluster.Eventually(s.t, func() error {
		ctx, cancel := context.WithTimeout(s.t.Context(), 3*time.Second)
		defer cancel()
		_, err := s.js.Publish(ctx, e.Subject(), data, jetstream.WithMsgID(e.ID))
		return err
	})
}

// strikeDuringWrite runs cause, waits for a write whose path matches, and disrupts the notifier that made it. The turn
// decides how, whether the host has acted on the write, and whether a NATS node dies too.
func (s *system) strikeDuringWrite(host *githosttest.Server, pathPattern string, turn int, cause func()) {
	s.t.Helper()
	path, writing := regexp.MustCompile(pathPattern), make(chan struct{}, 1)
	host.SetFaults(func(call githosttest.Call) githosttest.Fault {
		if call.Method == http.MethodGet || !path.MatchString(call.Path) {
			return githosttest.Fault{}
		}
		host.SetFaults(nil)
		writing <- struct{}{}
		return githosttest.Fault{Hang: true, Applied: turn%5 != 2}
	})
	cause()
	select {
	case <-writing:
	case <-time.After(cluster.WaitTimeout):
		require.FailNow(s.t, "no write to "+pathPattern)
	}

	var restores []func()
	for _, m := range s.groups["notifier"] {
		if metrics, _ := stack.Get(m.health, "/metrics"); strings.Contains(metrics, "\nsyncsleuth_notifier_active 1") {
			restores = append(restores, s.disrupt(m, []string{"SIGKILL", "SIGSTOP", "cut"}[turn%3]))
		}
	}
	if node := s.leader("KV_SYNCSLEUTH_GIT"); turn%4 == 1 && node >= 0 {
		restores = append(restores, s.disrupt(s.groups["nats"][node], "SIGKILL"))
	}
	time.Sleep(longerThanTheLease)
	for _, restore := range restores {
		restore()
	}
}

// awaitReports waits until each commit's status begins with a state, and each comment has a heading. A second status or
// comment fails the test.
func awaitReports(t *testing.T, hosts []*githosttest.Server, pulls int, state, heading string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		var missing []error
		for _, host := range hosts {
			for n := range pulls {
				statuses, comments := host.Statuses(gitRepository, commitOf(n)), host.Comments(gitRepository, pullOf(n))
				require.LessOrEqual(t, len(statuses), 1, "%+v", statuses)
				require.LessOrEqual(t, len(comments), 1, "%+v", comments)
				if len(statuses) == 0 || !strings.HasPrefix(statuses[0].State, state) ||
					len(comments) == 0 || !strings.Contains(comments[0].Body, heading) {
					missing = append(missing, fmt.Errorf("pull request %d has %+v and %+v", pullOf(n), statuses, comments))
				}
			}
		}
		return errors.Join(missing...)
	})
}
