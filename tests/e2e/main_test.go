//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

var binary = flag.String("binary", "", "test this syncsleuth binary instead of building one")

var (
	testCluster *cluster.Cluster
	// sleuth watches the whole cluster, with every opt-in and the audit log. A test that stops a service, counts Slack
	// messages or must do without the opt-ins starts a pipeline of its own.
	sleuth *pipeline
)

// sharedConfig follows every log, and shortens the longest waits.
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
	// Scenarios mostly wait, so run more of them than there are cores. The command line can still override this.
	if err := flag.Set("test.parallel", "12"); err != nil {
		panic(err)
	}
	flag.Parse()
	if err := runSuite(context.Background(), m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runSuite(ctx context.Context, m *testing.M) (err error) {
	ingest, token := cluster.FreeAddress(), rand.Text()
	testCluster, err = cluster.StartAll(ctx, cluster.Options{
		AuditWebhook: &cluster.AuditWebhook{URL: "https://" + ingest + "/v1/audit", Token: token},
	})
	if err != nil {
		return err
	}
	defer func() {
		if err == nil {
			err = testCluster.Remove()
			return
		}
		testCluster.Stop()
		err = fmt.Errorf("%w\nthe logs of every process are in %s", err, testCluster.LogDir())
	}()

	if err := buildBinary(ctx); err != nil {
		return err
	}
	if sleuth, err = startSharedPipeline(ctx, ingest, token); err != nil {
		return err
	}
	if m.Run() != 0 {
		err = errors.New("some tests failed")
	}
	return errors.Join(err, sleuth.close())
}

func buildBinary(ctx context.Context) error {
	if *binary != "" {
		return nil
	}
	*binary = filepath.Join(testCluster.Dir, "syncsleuth")
	build := exec.CommandContext(ctx, "go", "build", "-o", *binary, "./services/syncsleuth")
	build.Dir, build.Stderr = cluster.RepositoryRoot(), os.Stderr
	return build.Run()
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
