//go:build e2e

package release

import (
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
	reply, err := output(command([]string{"SYNCSLEUTH_INGEST_TOKEN=" + ingestToken}, "sh", "-c", strings.ReplaceAll(example[1], "127.0.0.1:8090", s.ingest)))
	require.NoError(t, err)
	assert.JSONEq(t, `{"stored": 1}`, reply)
	eventuallyContains(t, s.ask(t, "runs"), "deploy-check", "failed")
	eventuallyContains(t, s.ask(t, "findings"), "run-failed", "deploy-check")
}

// The watcher may not read Argo CD's namespace here, so only the real notifications controller can tell it of the prune.
func TestArgoCDNotificationsConvictASync(t *testing.T) {
	c := testCluster(t)
	scenario := c.NewScenario(t, "notified")
	s := startAllInOne(t, "--namespace", scenario.Name)

	var example object
	require.NoError(t, yaml.Unmarshal([]byte(read(t, inRepository("deploy/examples/argocd-notifications.yaml"))), &example))
	service := example.Data["service.webhook.syncsleuth"]
	require.Contains(t, service, "syncsleuth-ingest.syncsleuth:8090")
	example.Data["service.webhook.syncsleuth"] = strings.Replace(service, "syncsleuth-ingest.syncsleuth:8090", s.ingest, 1)
	require.NoError(t, c.Admin.Apply(t.Context(), "argocd", `---
{apiVersion: v1, kind: Secret, metadata: {name: argocd-notifications-secret}, stringData: {syncsleuth-token: `+ingestToken+`}}`))
	controller, err := c.ArgoCD.StartNotifications(t.Context(), example.Data)
	require.NoError(t, err)
	t.Cleanup(controller.Kill)

	app := scenario.Deploy(cluster.Manual)
	// Two syncs within one second have the same times. A machine that is fast enough starts both in the next.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	app.Sync("ana", "{}")
	scenario.Apply(cluster.Job{Name: "smoke", Labels: app.Tracking()}.YAML())
	scenario.WaitRunning("smoke", "main")
	app.Sync("ana", "{prune: true}")
	eventuallyContains(t, s.ask(t, "findings", "--output", "json"), `"run-killed"`, "CONFIDENCE_PROVEN")
}

// Testkube reports a prune as an abort, and may do so before the informer has its say.
func TestAWebhookAndTheInformerTellOfOneRun(t *testing.T) {
	const id = "60171130b3edfdd39c3e0dce"
	scenario := testCluster(t).NewScenario(t, "two-routes")
	s := startAllInOne(t, "--namespace", "argocd", "--namespace", scenario.Name)
	webhook := func(kind, status string) {
		run(t, "curl", "--fail", "--silent", "--user", "testkube:"+ingestToken, "http://"+s.ingest+"/v1/testkube", "--data", `{"type": "`+kind+`",
			"testExecution": {"id": "`+id+`", "testName": "api-smoke", "testNamespace": "`+scenario.Name+`", "executionResult": {"status": "`+status+`"}}}`)
	}
	app := scenario.Deploy(cluster.Manual)
	labels := app.Tracking()
	labels["test-name"], labels["test-type"], labels["executor"] = "api-smoke", "curl-test", "curl-executor"

	webhook("start-test", "running")
	scenario.Apply(cluster.Job{Name: id, Labels: labels}.YAML())
	scenario.WaitRunning(id, "main")
	runs := s.ask(t, "runs", "--output", "json")
	eventuallyContains(t, runs, string(scenario.Get(cluster.Jobs, id).GetUID()))

	webhook("end-test-aborted", "aborted")
	app.Sync("ana", "{prune: true}")
	eventuallyContains(t, s.ask(t, "findings", "--output", "json"), `"run-killed"`, id)
	assert.Equal(t, 1, strings.Count(runs(), `"workflow"`), runs())
}
