//go:build e2e

package release

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

func TestTheManualsReportBecomesARun(t *testing.T) {
	s := startAllInOne(t, "--namespace", "default")
	example := regexp.MustCompile("(?s)```sh\n(curl .*?)```").FindStringSubmatch(read(t, inRepository("docs/ingest.md")))
	require.NotNil(t, example)
	require.Contains(t, example[1], "127.0.0.1:8090")
	curl := strings.ReplaceAll(example[1], "127.0.0.1:8090", s.ingest)
	reply, err := output(command([]string{"SYNCSLEUTH_INGEST_TOKEN=" + ingestToken}, "sh", "-c", curl))
	require.NoError(t, err)
	assert.JSONEq(t, `{"stored": 1}`, reply)
	eventuallyContains(t, s.query(t, "runs"), "deploy-check", "failed")
	eventuallyContains(t, s.query(t, "findings"), "run-failed", "deploy-check")
}

// The watcher does not read Argo CD's namespace here, so only the real notifications controller can report the prune.
func TestArgoCDNotificationsProveAPrune(t *testing.T) {
	c := testCluster(t)
	scenario := c.NewScenario(t, "notified")
	s := startAllInOne(t, "--namespace", scenario.Name)

	var example object
	manifest := read(t, inRepository("deploy/examples/argocd-notifications.yaml"))
	require.NoError(t, yaml.Unmarshal([]byte(manifest), &example))
	service := example.Data["service.webhook.syncsleuth"]
	const inCluster = "syncsleuth-ingest.syncsleuth:8090"
	require.Contains(t, service, inCluster)
	example.Data["service.webhook.syncsleuth"] = strings.Replace(service, inCluster, s.ingest, 1)
	require.NoError(t, c.Admin.Apply(t.Context(), "argocd", `---
{apiVersion: v1, kind: Secret, metadata: {name: argocd-notifications-secret},
  stringData: {syncsleuth-token: `+ingestToken+`}}`))
	controller, err := c.ArgoCD.StartNotifications(t.Context(), example.Data)
	require.NoError(t, err)
	t.Cleanup(controller.Kill)

	app := scenario.Deploy(cluster.Manual)
	// Two syncs within one second have the same timestamps. Waiting for the next second makes that case likely on a
	// fast machine.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	app.Sync("ana", "{}")
	scenario.Apply(cluster.Job{Name: "smoke", Labels: app.Tracking()}.YAML())
	scenario.WaitRunning("smoke", "main")
	app.WaitToSee("Job", "smoke")
	app.Sync("ana", "{prune: true}")
	eventuallyContains(t, s.query(t, "findings", "--output", "json"), `"run-killed"`, "CONFIDENCE_PROVEN")
}

// Testkube reports a prune as an abort, and may do so before the watcher sees the deletion.
func TestAWebhookAndTheWatcherReportOneRun(t *testing.T) {
	const id = "60171130b3edfdd39c3e0dce"
	scenario := testCluster(t).NewScenario(t, "two-routes")
	s := startAllInOne(t, "--namespace", "argocd", "--namespace", scenario.Name)
	webhook := func(kind, status string) {
		body := fmt.Sprintf(`{"type": %q, "testExecution": {
			"id": %q, "testName": "api-smoke", "testNamespace": %q, "executionResult": {"status": %q}}}`,
			kind, id, scenario.Name, status)
		url := "http://" + s.ingest + "/v1/testkube"
		run(t, "curl", "--fail", "--silent", "--user", "testkube:"+ingestToken, url, "--data", body)
	}
	app := scenario.Deploy(cluster.Manual)
	labels := app.Tracking()
	labels["test-name"], labels["test-type"], labels["executor"] = "api-smoke", "curl-test", "curl-executor"

	webhook("start-test", "running")
	scenario.Apply(cluster.Job{Name: id, Labels: labels}.YAML())
	scenario.WaitRunning(id, "main")
	runs := s.query(t, "runs", "--output", "json")
	eventuallyContains(t, runs, string(scenario.Get(cluster.Jobs, id).GetUID()))

	webhook("end-test-aborted", "aborted")
	app.Sync("ana", "{prune: true}")
	eventuallyContains(t, s.query(t, "findings", "--output", "json"), `"run-killed"`, id)
	assert.Equal(t, 1, strings.Count(runs(), `"workflow"`), runs())
}
