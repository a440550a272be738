//go:build e2e

package release

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/notifier/slacktest"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

// installFlags are the namespace and the values that docs/install.md uses.
var installFlags = []string{"--namespace=syncsleuth", "--set=notifier.secret=syncsleuth-slack"}

// podCommands returns what follows the -- of each `kubectl exec` in a text. Each must name one of the workloads.
func podCommands(t *testing.T, text string, objects []object) (commands [][]string) {
	t.Helper()
	var workloads []string
	for _, o := range ofKind(objects, "Deployment", "StatefulSet") {
		require.Len(t, o.Spec.Template.Spec.Containers, 1, "kubectl exec would need --container")
		target := fmt.Sprintf("-n %s exec %s/%s", o.Metadata.Namespace, strings.ToLower(o.Kind), o.Metadata.Name)
		workloads = append(workloads, target)
	}
	for _, match := range regexp.MustCompile(`kubectl (.*exec .*) -- (.*)`).FindAllStringSubmatch(text, -1) {
		assert.Contains(t, workloads, match[1])
		commands = append(commands, strings.Fields(match[2]))
	}
	return commands
}

func TestTheImageHasWhatKubectlExecCalls(t *testing.T) {
	dockerfile := read(t, inRepository("deploy/Dockerfile"))
	folder := regexp.MustCompile(`(?m)^ENV PATH=(\S+)`).FindStringSubmatch(dockerfile)
	require.NotNil(t, folder)
	commands := podCommands(t, read(t, inRepository("docs/install.md")), render(t, installFlags...))
	require.NotEmpty(t, commands)
	for _, words := range commands {
		assert.Contains(t, dockerfile, "/"+words[0]+" "+folder[1]+"/\n")
	}
}

func TestTheChartsNotesNameItsWorkloads(t *testing.T) {
	for name, want := range map[string]int{"single": 3, "replicated": 2, "watcher": 0} {
		notes := run(t, "helm", "install", "syncsleuth", chart, "--namespace=default", "--dry-run=client", values(name))
		assert.Len(t, podCommands(t, notes, render(t, values(name))), want, name)
		assert.Contains(t, notes, "syncsleuth doctor", name)
	}
}

// No kubelet runs the pod, so its arguments run as a process, with a folder in place of each volume.
func TestTheDefaultPodPassesItsProbesAndTheManualsChecks(t *testing.T) {
	objects, slack := render(t, installFlags...), slacktest.Start(t, slacktest.Options{})
	c := ofKind(objects, "StatefulSet")[0].Spec.Template.Spec.Containers[0]
	config := write(t, "syncsleuth.yaml", ofKind(objects, "ConfigMap")[0].Data["syncsleuth.yaml"])
	require.NoError(t, os.Chmod(config, 0o400))
	address, nats := cluster.FreeAddress(), cluster.FreeAddress()
	local := strings.NewReplacer(
		"/etc/syncsleuth/config", filepath.Dir(config),
		"=/data", "="+t.TempDir(),
		"=/console", "="+t.TempDir(),
		":8080", address,
	)
	for i, arg := range c.Args {
		c.Args[i] = local.Replace(arg)
	}
	require.Len(t, c.EnvFrom, 1, "the Secret with Slack's variables")
	env := append(slack.Env("alerts"), "KUBECONFIG="+podAccount(t).Kubeconfig, "HOME=/dev/null", "TMPDIR=/dev/null")
	for _, variable := range c.Env {
		env = append(env, local.Replace(variable.Name+"="+variable.Value))
	}
	process := start(t, append(slices.Clone(env), "SYNCSLEUTH_NATS_LISTEN="+nats), binary(t), c.Args...)
	for _, path := range []string{c.LivenessProbe.HTTPGet.Path, c.ReadinessProbe.HTTPGet.Path} {
		require.NoError(t, process.WaitReady(t.Context(), testCluster(t).Serving("http://"+address+path)))
	}

	var printed string
	for _, words := range podCommands(t, read(t, inRepository("docs/install.md")), objects) {
		// The watcher's first heartbeat can come a moment after the pod is ready.
		cluster.Eventually(t, func() error {
			stdout, err := output(command(env, binary(t), words[1:]...))
			if err == nil {
				printed += stdout
			}
			return err
		})
	}
	assert.Contains(t, printed, "knows this caller as system:serviceaccount:syncsleuth:syncsleuth")
	assert.Contains(t, printed, "\n0 failures")
	link := regexp.MustCompile(`(http://127.0.0.1:\d+)/auth/token\?token=(\w+)`).FindStringSubmatch(printed)
	require.NotNil(t, link, printed)
	assert.NotContains(t, process.Log(), link[2])
	_, err := get(link[1])
	assert.ErrorContains(t, err, "401")
	isSample := func(m slacktest.Message) bool { return strings.Contains(m.Visible, "This is a test") }
	assert.True(t, slices.ContainsFunc(slack.Messages("alerts"), isSample))

	status, err := process.Terminate(t.Context())
	require.NoError(t, err)
	assert.Zero(t, status)
}

// podAccount installs the chart's ServiceAccount and its role, and returns that account once the role is in force.
func podAccount(t *testing.T) *cluster.Client {
	t.Helper()
	c := testCluster(t)
	onlyRBAC := []string{"-s", "templates/serviceaccount.yaml", "-s", "templates/rbac.yaml"}
	manifests, err := helmTemplate(slices.Concat(installFlags, onlyRBAC)...)
	require.NoError(t, err)
	require.NoError(t, c.Admin.Apply(t.Context(), "syncsleuth", cluster.Namespace("syncsleuth")+manifests))
	account, err := c.ServiceAccount(t.Context(), "syncsleuth", "syncsleuth")
	require.NoError(t, err)
	cluster.Eventually(t, func() error {
		_, err := account.Read(t.Context(), "/api/v1/namespaces")
		return err
	})
	return account
}
