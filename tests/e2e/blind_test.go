//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

func TestAMissingPermissionIsNamed(t *testing.T) {
	s := scenario(t, "forbidden")
	role, err := renderChart(t.Context(), s.Name, "-s", "templates/serviceaccount.yaml", "-s", "templates/rbac.yaml")
	require.NoError(t, err)
	withoutJobs := regexp.MustCompile(`\bjobs\b`).ReplaceAllString(role, "cronjobs")
	require.NotEqual(t, role, withoutJobs)
	s.Apply(withoutJobs)
	account, err := testCluster.AccountIn(t.Context(), s.Name, role)
	require.NoError(t, err)

	p := ownPipeline(t, pipelineSpec{name: s.Name, watcherArgs: []string{"--kubeconfig", account.Kubeconfig}})
	blind := p.expectAmong(t, func(*v1.Finding) bool { return true }, "blind/forbidden", saying("jobs"))
	assert.Regexp(t, `jobs.* forbidden`, p.processes["watcher"].Log())

	s.Apply(role)
	p.expectFixed(t, blind)
}

func TestABadKubeconfigIsNamed(t *testing.T) {
	t.Parallel()
	good, nowhere := readFile(t, testCluster.Admin.Kubeconfig), cluster.FreeAddress()
	certificate := regexp.MustCompile(`client-certificate: .*\n\s*client-key: .*`)
	expired := certificate.ReplaceAllString(good, "token: expired")
	tests := []struct {
		name, kubeconfig string
		says             string
		// retries is set for a fault that may be temporary, so the service must keep running.
		retries bool
	}{
		{name: "not YAML", kubeconfig: "clusters: [", says: "bad.kubeconfig"},
		{
			name:       "unknown context",
			kubeconfig: strings.Replace(good, "current-context: test", "current-context: gone", 1),
			says:       "gone",
		},
		{
			name:       "nothing listens",
			kubeconfig: strings.Replace(good, testCluster.URL, "https://"+nowhere, 1),
			says:       "connection refused",
			retries:    true,
		},
		{name: "refused credentials", kubeconfig: expired, says: "credentials", retries: true},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			dir := t.TempDir()
			file := filepath.Join(dir, "bad.kubeconfig")
			require.NoError(t, os.WriteFile(file, []byte(tt.kubeconfig), 0o600))

			run := startCommand(t, "run", "--kubeconfig", file,
				"--data-dir", filepath.Join(dir, "data"), "--nats-listen", "127.0.0.1:0")

			if tt.retries {
				run.waitToPrint(tt.says)
				status, err := run.Terminate(t.Context())
				require.NoError(t, err)
				assert.Zero(t, status, run.Log())
			} else {
				result := run.finish()
				assert.Equal(t, 1, result.status, result)
				assert.Contains(t, result.stderr, tt.says)
			}
			assert.NotContains(t, run.Log(), "panic")
		})
	}
}
