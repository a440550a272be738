package githost

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/bus/bustest"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/githosttest"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

const (
	repo    = "acme/shop"
	repoURL = "git://127.0.0.1:9418/acme/shop.git"
	console = "https://sleuth.example.com"
)

// testClock moves only when it is told to. Its waits are short, so whoever waits soon looks at it again.
type testClock struct {
	clock.Real
	nanos atomic.Int64
}

func (c *testClock) Now() time.Time                       { return time.Unix(1_800_000_000, c.nanos.Load()) }
func (c *testClock) Since(t time.Time) time.Duration      { return c.Now().Sub(t) }
func (c *testClock) After(time.Duration) <-chan time.Time { return time.After(2 * time.Millisecond) }
func (c *testClock) advance(d time.Duration)              { c.nanos.Add(int64(d)) }

// world is a real NATS server, one stand-in and a reporter, whose steps the test takes one by one.
type world struct {
	*testing.T
	kind      string
	bus       *bus.Bus
	clock     *testClock
	host      *githosttest.Server
	config    *config.Config
	tokenFile string

	r *reporter
	// life ends when the reporter is killed.
	life context.Context
	kill context.CancelFunc
	ids  int
}

// onEachHost runs a test on GitHub with a token, on GitHub as an App, and on GitLab.
func onEachHost(t *testing.T, test func(*world)) {
	t.Parallel()
	for _, kind := range []string{"github", "app", "gitlab"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, kind, githosttest.Options{})
			w.restart()
			test(w)
		})
	}
}

// newWorld has a private repository with the commit 0.
func newWorld(t *testing.T, kind string, opts githosttest.Options) *world {
	w := &world{T: t, kind: kind, bus: bustest.Start(t), clock: &testClock{}}
	opts.Now = w.clock.Now
	w.tokenFile = filepath.Join(t.TempDir(), "secret")
	section, credential, secret := "github", "tokenFrom: {file: %q}", githosttest.Token
	if kind == "app" {
		credential = fmt.Sprintf("app: {id: %d, privateKeyFrom: {file: %%q}}", githosttest.AppID)
		secret = githosttest.AppKey()
	}
	if kind == "gitlab" {
		section, w.host = kind, githosttest.NewGitLab(opts)
	} else {
		w.host = githosttest.NewGitHub(opts)
	}
	t.Cleanup(w.host.Close)
	require.NoError(t, os.WriteFile(w.tokenFile, []byte(secret+"\n"), 0o600))
	w.host.SetRepository(githosttest.Repository{Path: repo, Visibility: "private"})
	w.host.AddCommit(repo, githosttest.Commit{SHA: sha(0)})

	var err error
	w.config, err = config.Parse("test.yaml", fmt.Appendf(nil, `version: 1
notifier:
  git:
    %s:
      - url: %s
        aliases: [127.0.0.1]
        repositories: [Acme/Shop, acme/charts-*]
        %s
`, section, w.host.URL(), fmt.Sprintf(credential, w.tokenFile)))
	require.NoError(t, err)
	w.config.Console.URL = console
	return w
}

// restart drops the reporter, without a last flush, and loads another from the bucket.
func (w *world) restart() {
	w.life, w.kill = context.WithCancel(w.Context())
	client := send.NewClient(time.Minute, nil)
	w.Cleanup(client.Close)
	w.r = &reporter{
		Options: Options{Bus: w.bus, Clock: w.clock}, settings: settingsOf(config.Fixed(w.config)), state: newState(),
	}
	var err error
	w.r.hosts, err = newHosts(w.r.Git, client.Do, w.clock)
	require.NoError(w, err)
	require.NoError(w, w.r.load(w.life))
}

// run reads the streams and works for a time, in which a reporter that is killed is restarted.
func (w *world) run(d time.Duration) {
	for end := w.clock.Now().Add(d); ; w.restart() {
		for _, stream := range []string{event.DeploysStream, event.FindingsStream} {
			require.NoError(w, w.r.follow(w.life, stream, bus.StopWhenCaughtUp))
		}
		for w.life.Err() == nil {
			queued, wait := w.r.step(w.life, w.r.hosts[0])
			if left := end.Sub(w.clock.Now()); queued == 0 || wait > left {
				w.clock.advance(left)
				return
			}
			w.clock.advance(wait)
		}
	}
}

// settle gives the reporter time for all that it has to do.
func (w *world) settle() { w.run(5 * time.Minute) }

func sha(n int) string { return strings.Repeat(fmt.Sprintf("%04x", n+0xa000), 10) }

// merge adds the commit n after the commit n-1, by the pull request n.
func (w *world) merge(n int, files ...string) {
	w.host.AddCommit(repo, githosttest.Commit{
		SHA: sha(n), Parent: sha(n - 1), Message: fmt.Sprintf("Change %d\n\nWhy.", n), Author: "Ada",
		Email: "ada@example.com", Files: files,
	})
	w.host.AddPullRequest(repo, githosttest.PullRequest{
		Number: int64(n), Title: "A change", Author: "ada", Commits: []string{sha(n)},
	})
}

// deploy publishes the events of one deploy as the analyzer does.
type deploy struct {
	*v1.Deploy
	w *world
}

func sourceAt(app string, from, to int) *v1.DeploySource {
	return &v1.DeploySource{
		RepoUrl: repoURL, Path: "apps/" + app, Revision: sha(to), PreviousRevision: sha(from),
		LastHealthyRevision: sha(from),
	}
}

// begin starts a deploy from one commit to another.
func (w *world) begin(app string, from, to int, edits ...func(*v1.Deploy)) *deploy {
	w.ids++
	d := &deploy{w: w, Deploy: &v1.Deploy{
		Id: fmt.Sprint("deploy-", w.ids), Sources: []*v1.DeploySource{sourceAt(app, from, to)},
		Application: &v1.ApplicationRef{Cluster: "prod", Namespace: "argocd", Name: app, Project: "default"},
		StartedAt:   timestamppb.New(w.clock.Now().Add(time.Duration(w.ids))),
	}}
	for _, edit := range edits {
		edit(d.Deploy)
	}
	return d.publish(event.DeployStarted, v1.DeployChange_DEPLOY_CHANGE_STARTED)
}

func (w *world) publish(kind event.Type, data proto.Message) {
	w.ids++
	require.NoError(w, w.bus.Publish(w.Context(), event.Event{
		ID: fmt.Sprint("event-", w.ids), Type: kind, Time: w.clock.Now(), Partition: "default", Cluster: "prod", Data: data,
	}))
}

func (d *deploy) publish(kind event.Type, change v1.DeployChange) *deploy {
	d.Sequence, d.Change = d.Sequence+1, change
	d.w.publish(kind, d.Deploy)
	return d
}

func (d *deploy) finish(outcome v1.DeployOutcome) *deploy {
	d.Outcome = outcome
	return d.publish(event.DeployFinished, v1.DeployChange_DEPLOY_CHANGE_FINISHED)
}

func (d *deploy) comesUp() *deploy     { return d.finish(v1.DeployOutcome_DEPLOY_OUTCOME_HEALTHY) }
func (d *deploy) isOvertaken() *deploy { return d.finish(v1.DeployOutcome_DEPLOY_OUTCOME_OVERTAKEN) }

func (d *deploy) fails(summary string) *deploy {
	d.Failure = &v1.DeployFailure{Summary: summary, FindingId: "f-" + d.GetId(), Rule: "deploy-failed", Cause: "bad-image"}
	return d.finish(v1.DeployOutcome_DEPLOY_OUTCOME_FAILED)
}

func (d *deploy) recoversBy(other *deploy) {
	d.Failure.RecoveredAt, d.Failure.RecoveredBy = timestamppb.New(d.w.clock.Now()), other.GetId()
	d.publish(event.DeployUpdated, v1.DeployChange_DEPLOY_CHANGE_RECOVERED)
}

// explain opens the finding of a failed deploy.
func (d *deploy) explain(fix *v1.Fix) {
	d.w.publish(event.FindingOpened, &v1.Finding{
		Id: d.GetFailure().GetFindingId(), Rule: "deploy-failed", Severity: v1.Severity_SEVERITY_WARNING, Fix: fix,
		Sources: []*v1.SourceRevision{{Repository: repoURL, Revision: d.GetSources()[0].GetRevision()}},
	})
}

// states returns a commit's statuses as "name state", in GitHub's words and without the beginning of an Application's.
func (w *world) states(n int) (states []string) {
	words := strings.NewReplacer("syncsleuth/prod/argocd/", "", " failed", " failure", " skipped", " error")
	for _, status := range w.host.Statuses(repo, sha(n)) {
		states = append(states, words.Replace(status.Name+" "+status.State))
	}
	return states
}

// comment returns the only comment on a pull request.
func (w *world) comment(n int) string {
	w.Helper()
	comments := w.host.Comments(repo, int64(n))
	require.Len(w, comments, 1)
	return comments[0].Body
}

func isWrite(call githosttest.Call) bool {
	return call.Method != http.MethodGet && !strings.HasSuffix(call.Path, "/access_tokens")
}

func (w *world) writes() (writes []githosttest.Call) {
	for _, call := range w.host.Calls() {
		if isWrite(call) {
			writes = append(writes, call)
		}
	}
	return writes
}

// requireNoRefusal fails the test if the host has refused any request.
func (w *world) requireNoRefusal() {
	w.Helper()
	for _, call := range w.host.Calls() {
		require.Less(w, call.Code, 300, "%s %s", call.Method, call.Path)
	}
}
