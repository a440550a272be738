//go:build e2e

package doctor

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/notifier/slacktest"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

const (
	role = `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: watcher}
rules:
- {apiGroups: [argoproj.io], resources: [applications], verbs: [list, watch]}
`
	setUp = role + `---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: watcher}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: watcher}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: watcher}]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop}
spec: {project: default, destination: {server: "https://eu.example"}}
`
)

func TestThePrintedFixesLeaveNoRuleBlind(t *testing.T) {
	c, err := cluster.Start(t.Context(), cluster.Options{DefaultTracking: true})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Remove()) })
	require.NoError(t, c.InstallArgoCRDs(t.Context()))
	_, err = c.InstallInstance(t.Context(), "argocd")
	require.NoError(t, err)
	require.NoError(t, c.Admin.Apply(t.Context(), "argocd", setUp))
	user, err := c.User("watcher")
	require.NoError(t, err)

	s, slack, nats := stack.New(t), slacktest.Start(t, slacktest.Options{}), cluster.FreeAddress()
	s.Start(cluster.Command{Name: "run", Args: []string{
		"run", "--kubeconfig", user.Kubeconfig, "--nats-listen", nats, "--data-dir", s.Path("data"),
	}})
	runDoctor := func(args ...string) stack.Result {
		command := []string{"doctor", "--kubeconfig", c.Admin.Kubeconfig, "--as", "watcher", "--nats-url", nats}
		return s.Run(slack.Env("alerts"), append(command, args...)...)
	}
	var result stack.Result
	await := func(want string) {
		cluster.Eventually(t, func() error {
			result = runDoctor()
			if !strings.Contains(result.Stdout, want) {
				return errors.New(result.Stdout + result.Stderr)
			}
			return nil
		})
	}

	await("FAIL  The watcher of cluster in-cluster may not read jobs.batch")
	await("FAIL  Blind: applicationset-race, applicationset-stalled\n")
	assert.Equal(t, 3, result.Status)
	assert.Contains(t, result.Stdout, "knows this caller as watcher")
	assert.Contains(t, result.Stdout, "How it tracks its objects is not known")
	assert.NotContains(t, result.Stdout, "May not list or watch workflows",
		"a kind that is not installed needs no permission")

	var report struct {
		Sections []struct {
			Name   string
			Checks []struct{ Snippet string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(runDoctor("-o", "json").Stdout), &report))
	fixedRole := role
	for _, section := range report.Sections {
		for _, check := range section.Checks {
			if section.Name == "permissions" {
				fixedRole += fmt.Sprintln(check.Snippet)
			}
		}
	}
	require.NoError(t, c.Admin.Apply(t.Context(), "", fixedRole))

	await("0 failures, 1 warning.")
	assert.Zero(t, result.Status)
	assert.Contains(t, result.Stdout, "warn  No watcher covers https://eu.example (1 Application)")
	defaults := map[int]string{2: "tracks by the label app.kubernetes.io/instance", 3: "tracks by annotation"}
	assert.Contains(t, result.Stdout, defaults[cluster.ArgoCDMajor])
	assert.Contains(t, result.Stdout, "ok    A notifier runs")
	assert.NotContains(t, result.Stdout, "Secrets")
	assert.Contains(t, result.Stdout, "configmaps named argocd-cm", "scan would ask for the other ConfigMaps")
	assert.Contains(t, runDoctor("--read-objects").Stdout, "May not read other ConfigMaps")

	tokenless := runDoctor("--argocd-url", "https://127.0.0.1:1").Stdout
	assert.Contains(t, tokenless, "FAIL  --argocd-url needs a token in ARGOCD_AUTH_TOKEN")
	assert.Contains(t, tokenless, "knows this caller as watcher")
	assert.NotContains(t, tokenless, "--kubeconfig")
	assert.Empty(t, slack.Messages("alerts"))
}
