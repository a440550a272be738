//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"testing"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

var (
	testCluster *cluster.Cluster
	binary      string
	// byLabel is an instance that tracks by label, for the incidents that need an object to inherit the tracking.
	byLabel *cluster.Instance
	// sleuth watches the whole cluster, with every opt-in and the audit log. A test that stops a service, counts Slack
	// messages or must do without the opt-ins starts a pipeline of its own.
	sleuth *pipeline
)

// sharedConfig follows the log of every run, and shortens the rules' longest thresholds.
const sharedConfig = `
logs:
  engines: ["*"]
  namespaces: ["*"]
analyzer:
  rules:
    - {rule: argocd-degraded, match: {names: ["outage-*"]}, durations: {for: 20s}}
    - {rule: sync-stuck, durations: {hook: 30s}}
`

func TestMain(m *testing.M) {
	ingest, token := cluster.FreeAddress(), rand.Text()
	audit := &cluster.AuditWebhook{URL: "https://" + ingest + "/v1/audit", Token: token}
	cluster.Suite{
		Start:   cluster.StartAll,
		Options: cluster.Options{AuditWebhook: audit, DefaultTracking: true},
		SetUp: func(ctx context.Context, c *cluster.Cluster, path string) (err error) {
			testCluster, binary = c, path
			if byLabel, err = c.StartLabelInstance(ctx, "argocd-by-label"); err != nil {
				return err
			}
			sleuth, err = startSharedPipeline(ctx, ingest, token)
			return err
		},
		TearDown: func() error { return sleuth.close() },
	}.Main(m)
}

func startSharedPipeline(ctx context.Context, ingest, token string) (*pipeline, error) {
	if err := testCluster.Admin.Apply(ctx, "", cluster.Namespace("syncsleuth")); err != nil {
		return nil, err
	}
	account, err := chartAccount(ctx, "syncsleuth", "--set=watcher.readLogs=true,watcher.readObjects.enabled=true")
	if err != nil {
		return nil, err
	}
	serving, err := testCluster.CA.Issue("syncsleuth-ingest")
	if err != nil {
		return nil, err
	}
	return startPipeline(ctx, pipelineSpec{
		name:   "shared",
		config: sharedConfig,
		watcherArgs: []string{
			"--kubeconfig", account.Kubeconfig, "--read-objects", "--argocd-url", testCluster.ArgoCD.ServerURL,
			"--ingest-listen", ingest, "--ingest-tls-cert", serving.CertFile, "--ingest-tls-key", serving.KeyFile,
		},
		watcherEnv: []string{"ARGOCD_AUTH_TOKEN=" + testCluster.ArgoCD.Token, "SYNCSLEUTH_INGEST_TOKEN=" + token},
	})
}

// scenario makes the test parallel and gives it a namespace.
func scenario(t *testing.T, name string) *cluster.Scenario {
	t.Helper()
	t.Parallel()
	return testCluster.NewScenario(t, name)
}
