//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

// A Job's pod template is immutable, and the API server's error quotes all of it.
func TestAPasswordInARejectedJobReachesNoOutput(t *testing.T) {
	s := scenario(t, "leak")
	instance := s.NewInstance("argocd")
	access := confinedTo(t, s, instance)
	webhookURL, webhookBodies := startWebhook(t)
	p := ownPipeline(t, pipelineSpec{name: s.Name, watcherArgs: access, config: fmt.Sprintf(`
notifier:
  destinations:
    - {name: chat, slack: {channel: %s}}
    - {name: tickets, webhook: {url: %q}}
`, slackChannel, webhookURL)})
	recording := startRecording(t, s, access)
	// No pattern knows the second variable's name, so only dropping the quoted template removes its value.
	password, unmarked := rand.Text(), strings.ToLower(rand.Text())
	migration := func(version string) cluster.Files {
		return cluster.Files{"app/job.yaml": fmt.Sprintf(`apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: registry.example.com/migrate:%s
          env: [{name: DB_PASSWORD, value: %q}, {name: GREETING, value: %q}]
`, version, password, unmarked)}
	}
	app := s.Under(instance).Deploy(cluster.Manual, migration("1.0"))

	app.Commit(migration("2.0"))
	app.Sync("oncall@example.com", "{}")

	reported := cluster.Field(app.Get(), "status.operationState.message")
	require.NoError(t, mentions(reported, []string{password, unmarked}), "Argo CD's own error must hold the values")
	failure := p.expect(t, s, "sync-failed/apply-rejected", saying("migrate"))
	sleuth.expect(t, s, "sync-failed/apply-rejected", saying("migrate"))
	p.onlyMessage(t, "immutable")
	cluster.Eventually(t, func() error { return mentions(webhookBodies(), []string{failure.GetId()}) })
	recording.replay(s)

	explainPage, replayPage := filepath.Join(t.TempDir(), "explain.html"), filepath.Join(t.TempDir(), "replay.html")
	explain := func(flags ...string) string {
		return outputOf(t, append([]string{"explain", failure.GetId(), "--nats-url", p.nats.ClientURL()}, flags...)...)
	}
	explain("--html", explainPage)
	outputOf(t, "replay", recording.file, "--html", replayPage)
	outputs := map[string]string{
		"the streams":                   p.events.Text(t),
		"the streams with every opt-in": sleuth.events.Text(t),
		"Slack":                         cluster.JSON(p.slack.Messages(slackChannel)),
		"the webhook":                   webhookBodies(),
		"the recording":                 readFile(t, recording.file),
		"explain":                       explain(),
		"explain's JSON":                explain("--output", "json"),
		"explain's page":                readFile(t, explainPage),
		"replay":                        outputOf(t, "replay", recording.file),
		"replay's page":                 readFile(t, replayPage),
		"scan":                          outputOf(t, append([]string{"scan"}, access...)...),
	}
	// assert.Contains and NotContains would print megabytes when they fail.
	for name, text := range outputs {
		assert.True(t, strings.Contains(text, "immutable"), "the error itself is missing from %s", name)
	}
	for service, process := range p.processes {
		outputs["the log of the "+service] = process.Log()
	}
	for name, text := range outputs {
		assert.False(t, strings.Contains(text, password), "the password is in %s", name)
		assert.False(t, strings.Contains(text, unmarked), "the other variable's value is in %s", name)
	}
}

// startWebhook returns the URL of a receiver, and a function that returns all request bodies so far.
func startWebhook(t *testing.T) (url string, bodies func() string) {
	var mu sync.Mutex
	var received strings.Builder
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		_, err := io.Copy(&received, r.Body)
		assert.NoError(t, err)
	}))
	t.Cleanup(server.Close)
	return server.URL, func() string {
		mu.Lock()
		defer mu.Unlock()
		return received.String()
	}
}
