//go:build fixes

package fixes

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

var shared suite

func TestMain(m *testing.M) {
	ingest, token := cluster.FreeAddress(), rand.Text()
	audit := &cluster.AuditWebhook{URL: "https://" + ingest + "/v1/audit", Token: token}
	cluster.Suite{
		Start:   cluster.StartAll,
		Options: cluster.Options{AuditWebhook: audit, DefaultTracking: true},
		SetUp: func(ctx context.Context, c *cluster.Cluster, binary string) error {
			shared = suite{cluster: c, binary: binary}
			if err := c.Admin.Apply(ctx, c.ArgoCD.Namespace, customKinds); err != nil {
				return err
			}
			serving, err := c.CA.Issue("syncsleuth-ingest")
			if err != nil {
				return err
			}
			shared.sleuth, err = shared.startSleuth(ctx, "shared", thresholds, []string{
				"--kubeconfig", c.Admin.Kubeconfig, "--read-objects", "--argocd-url", c.ArgoCD.ServerURL,
				"--ingest-listen", ingest, "--ingest-tls-cert", serving.CertFile, "--ingest-tls-key", serving.KeyFile,
			}, []string{"ARGOCD_AUTH_TOKEN=" + c.ArgoCD.Token, "SYNCSLEUTH_INGEST_TOKEN=" + token})
			return err
		},
		TearDown: func() error { return shared.sleuth.stop() },
	}.Main(m)
}

func TestFix(t *testing.T) {
	for _, s := range scenarios {
		t.Run(s.name(), func(t *testing.T) {
			t.Parallel()
			i := &incident{
				Scenario: shared.cluster.NewScenario(t, strings.ReplaceAll(s.kind, "/", "-")),
				suite:    shared, t: t, scenario: s, argo: shared.cluster.ArgoCD, git: map[*cluster.App]cluster.Files{},
			}
			s.run(i)
			i.checkResolved()
			i.checkCommandsWereRun()
			i.checkNothingIsBrokenOrLeft()
		})
	}
}
