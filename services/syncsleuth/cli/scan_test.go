package cli_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/syncsleuth/cli"
)

const jobAtRisk = "../scan/testdata/dump.yaml"

func runScan(t *testing.T, args ...string) (status int, stdout, stderr string) {
	var out, errs bytes.Buffer
	status = cli.Main(t.Context(), "test", append([]string{"scan"}, args...), nil, &out, &errs)
	return status, out.String(), errs.String()
}

func editedDump(t *testing.T, old, replacement string) string {
	text, err := os.ReadFile(jobAtRisk)
	require.NoError(t, err)
	require.Contains(t, string(text), old)
	path := filepath.Join(t.TempDir(), "dump.yaml")
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(text), old, replacement, 1)), 0o600))
	return path
}

func TestScanReportsAJobAtRiskInEachFormat(t *testing.T) {
	status, text, _ := runScan(t, "-f", jobAtRisk)
	assert.Zero(t, status)
	assert.Contains(t, text, "Prune=false")
	assert.Contains(t, text, "Scanned in-cluster: 1 Application and 1 run.\n1 finding: 1 warning.\n")

	_, text, _ = runScan(t, jobAtRisk, "-o", "markdown")
	assert.Contains(t, text, "**1 finding: 1 warning.**")
	assert.Contains(t, text, "Prune=false")

	_, text, _ = runScan(t, jobAtRisk, "-o", "json")
	var report struct {
		Findings []struct{ Rule, Severity string }
		Clusters []struct{ Applications int }
	}
	require.NoError(t, json.Unmarshal([]byte(text), &report))
	assert.Equal(t, []struct{ Rule, Severity string }{{"prune-risk", "SEVERITY_WARNING"}}, report.Findings)
	assert.Equal(t, []struct{ Applications int }{{1}}, report.Clusters)
}

func TestScanPassesAProtectedJob(t *testing.T) {
	protected := editedDump(t, "    name: 661036dd\n", "    name: 661036dd\n    annotations: "+
		"{argocd.argoproj.io/sync-options: Prune=false, argocd.argoproj.io/compare-options: IgnoreExtraneous}\n")
	status, text, _ := runScan(t, protected, "--fail-on", "info")
	assert.Zero(t, status)
	assert.Contains(t, text, "No findings.")
}

func TestScanFailsOnASeverity(t *testing.T) {
	for severity, want := range map[string]int{"info": 3, "Warning": 3, "critical": 0, "high": 1} {
		status, _, _ := runScan(t, jobAtRisk, "--fail-on", severity)
		assert.Equal(t, want, status, severity)
	}
}

func TestScanSaysWhatItCouldNotRead(t *testing.T) {
	_, text, _ := runScan(t, editedDump(t, "name: argocd-cm", "name: other"))
	assert.Contains(t, text, "Not read: the ConfigMap argocd-cm is missing")

	status, text, errs := runScan(t, editedDump(t, "backoffLimit: 0", "backoffLimit: [0"))
	assert.Equal(t, 1, status)
	assert.Empty(t, text, "no findings would be a lie")
	assert.Regexp(t, `dump.yaml:1\d: not valid YAML`, errs)
}
