//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/notifier/githosttest"
	"github.com/syncsleuth/syncsleuth/services/notifier/pagerdutytest"
	"github.com/syncsleuth/syncsleuth/services/notifier/slacktest"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/cluster/kubelet"
)

const (
	deployRepository = "acme/deploy"

	everywhereConfig = `
console: {url: "http://%s"}
notifier:
  slack: {appTokenFrom: {file: %q}}
  destinations: [{name: pager, pagerDuty: {url: %q, routingKeyFrom: {file: %q}}}]
  git:
    github:
      - url: %q
        aliases: [127.0.0.1]
        repositories: [` + deployRepository + `]
        app: {id: %d, privateKeyFrom: {file: %q}}
`
)

func TestABadCommitIsReportedEverywhereAndItsRevertResolvesAll(t *testing.T) {
	s := scenario(t, "everywhere")
	instance := s.NewInstance("argocd")
	github, pager := githosttest.NewGitHub(githosttest.Options{}), pagerdutytest.Start(t, 1)
	t.Cleanup(github.Close)
	github.SetRepository(githosttest.Repository{
		Path: deployRepository, Visibility: "private", Dir: filepath.Join(testCluster.Git.Dir, deployRepository+".git"),
	})
	consoleAddress := cluster.FreeAddress()
	p := ownPipeline(t, pipelineSpec{
		name: s.Name, watcherArgs: confinedTo(t, s, instance),
		config: fmt.Sprintf(everywhereConfig, consoleAddress, secretFile(t, slacktest.AppToken), pager.URL,
			secretFile(t, pagerdutytest.RoutingKey), github.URL(), githosttest.AppID, secretFile(t, githosttest.AppKey())),
	})
	expectPage := p.openConsole(t, consoleAddress)

	version := func(tag string) cluster.Files { return cluster.Files{"app/api.yaml": cluster.Deployment("api", tag)} }
	app := s.Under(instance).NewApp(cluster.AppSpec{
		Policy: cluster.Automatic, Repository: deployRepository, Files: version("2.6"),
	})
	merge := func(pull int64, files cluster.Files) (revision string) {
		app.Commit(files)
		github.AddPullRequest(deployRepository, githosttest.PullRequest{
			Number: pull, Title: "Release the API", Author: "dev", Commits: []string{app.Revision},
		})
		return app.Revision
	}
	expectStatus(t, github, app.Revision, "success")
	unrelated := merge(1, cluster.Files{"README.md": "How to deploy."})

	bad, image := merge(2, version(kubelet.MissingTag)), "api:"+kubelet.MissingTag
	finding := p.expect(t, s, "deploy-failed/image-pull")
	page := "http://" + consoleAddress + "/findings/" + finding.GetId()
	status := expectStatus(t, github, bad, "failure", "image-pull")
	assert.True(t, strings.HasSuffix(status.Name, "/"+instance.Namespace+"/"+app.Name), status.Name)
	assert.Equal(t, page, status.URL)
	comment := expectComment(t, github, 2, "The deploy failed", image, bad[:7], unrelated[:7], "To fix", page)
	assert.Equal(t, githosttest.AppUser, comment.Author)
	alert := expectAlert(t, pager, pagerdutytest.Triggered)
	assert.Contains(t, alert.Triggers[0].Payload.Summary, image)
	expectPage(status.URL, image, "Change the manifests", "Developer", github.URL()+"/"+deployRepository+"/pull/2")
	message := p.onlyMessage(t, image, "by Developer: Change the manifests", "#2")

	cluster.Eventually(t, func() error { return p.slack.Click(slackChannel, message.TS, "ada", "Acknowledge") })
	p.onlyMessage(t, "ada is on it")
	expectAlert(t, pager, pagerdutytest.Acknowledged)
	expectPage(page, "Take over")

	revert := merge(3, version("2.6"))
	p.expectFixed(t, finding)
	expectStatus(t, github, revert, "success")
	expectStatus(t, github, bad, "failure", "no longer deployed")
	assert.Equal(t, comment.ID, expectComment(t, github, 2, "### Resolved", "is healthy again").ID)
	expectAlert(t, pager, pagerdutytest.Resolved)
	p.onlyMessage(t, "Resolved", "ada was on it")
	expectPage(page, `id="resolution"`, "as fixed")
	expectPage(expectStatus(t, github, revert, "success").URL, app.Name)

	assert.Empty(t, github.Statuses(deployRepository, unrelated), "that commit changed nothing for the Application")
	assert.Empty(t, github.Comments(deployRepository, 1))
	assert.Empty(t, github.Comments(deployRepository, 3))
	for _, effect := range github.Effects() {
		assert.True(t, strings.HasPrefix(effect, "http://"+consoleAddress+"/"), "the comment set off %s", effect)
	}
	for _, call := range github.Calls() {
		assert.Less(t, call.Code, http.StatusMultipleChoices, "%s %s", call.Method, call.Path)
	}
	p.assertOnly(t, s, "deploy-failed/image-pull")
}

func secretFile(t *testing.T, secret string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte(secret), 0o600))
	return path
}

// openConsole starts a console and signs in by its link. It returns a function that waits for words on a page.
func (p *pipeline) openConsole(t *testing.T, address string) (expectPage func(url string, words ...string)) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "console")
	startCommand(t, "console", "--nats-url", p.nats.ClientURL(), "--config", p.configFile,
		"--console-listen", address, "--console-dir", dir).waitToPrint("serving the console")
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	browser := &http.Client{Jar: jar, Timeout: cluster.WaitTimeout}
	expectPage = func(url string, words ...string) {
		t.Helper()
		cluster.Eventually(t, func() error {
			reply, err := browser.Get(url)
			if err != nil {
				return err
			}
			defer reply.Body.Close()
			body, err := io.ReadAll(reply.Body)
			return errors.Join(err, checkEqual("status", reply.StatusCode, http.StatusOK), mentions(string(body), words))
		})
	}
	expectPage(strings.TrimSpace(runCommand(t, "console", "link", "--console-dir", dir).stdout))
	return expectPage
}

// expectStatus waits until a commit has one status, in that state and with those words.
func expectStatus(t *testing.T, host *githosttest.Server, sha, state string, words ...string) githosttest.Status {
	t.Helper()
	return expectOnly(t, func() []githosttest.Status { return host.Statuses(deployRepository, sha) },
		func(status githosttest.Status) error {
			return errors.Join(checkEqual("state", status.State, state), mentions(status.Description, words))
		})
}

// expectComment waits until a pull request has one comment, with those words.
func expectComment(t *testing.T, host *githosttest.Server, pull int64, words ...string) githosttest.Comment {
	t.Helper()
	return expectOnly(t, func() []githosttest.Comment { return host.Comments(deployRepository, pull) },
		func(comment githosttest.Comment) error { return mentions(comment.Body, words) })
}

// expectAlert waits until the only alert that was ever opened is in that state.
func expectAlert(t *testing.T, pager *pagerdutytest.Server, state string) pagerdutytest.Alert {
	t.Helper()
	return expectOnly(t, pager.Alerts, func(a pagerdutytest.Alert) error { return checkEqual("state", a.State, state) })
}

// expectOnly waits until a list has one item, which passes the check. A second item fails the test.
func expectOnly[T any](t *testing.T, list func() []T, check func(T) error) (only T) {
	t.Helper()
	cluster.Eventually(t, func() error {
		items := list()
		require.LessOrEqual(t, len(items), 1, "%+v", items)
		if len(items) == 0 {
			return fmt.Errorf("there is no %T", only)
		}
		only = items[0]
		return check(only)
	})
	return only
}
