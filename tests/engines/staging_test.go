//go:build engines

package engines

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/cluster/kubelet"
)

// script is the YAML fields of a container that takes those steps.
func script(steps ...kubelet.Step) string {
	c := kubelet.Script("", append([]kubelet.Step{kubelet.Log("starting")}, steps...)...)
	return fmt.Sprintf("image: %q, command: %s, args: %s", c.Image, cluster.JSON(c.Command), cluster.JSON(c.Args))
}

// limitPods sets a quota, and returns the function that lifts it.
func limitPods(s *cluster.Scenario, count string) (lift func()) {
	quotas := cluster.Kind{Version: "v1", Resource: "resourcequotas"}
	s.Apply(fmt.Sprintf("apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: team}\nspec: {hard: {pods: %q}}", count))
	s.WaitFor(quotas, "team", "status.used.pods", count)
	return func() { s.Delete(quotas, "team") }
}

// runningPod waits for the one running pod that has those labels.
func runningPod(t *testing.T, s *cluster.Scenario, selector string) (name string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		for _, pod := range s.List(cluster.Pods, selector) {
			if cluster.Field(&pod, "status.phase") == "Running" && pod.GetDeletionTimestamp() == nil {
				name = pod.GetName()
				return nil
			}
		}
		return fmt.Errorf("no pod with %s runs in %s", selector, s.Name)
	})
	return name
}

// release lets a container go on past kubelet.Hold.
func release(s *cluster.Scenario, pod, container string) {
	s.Patch(cluster.Pods, pod, fmt.Sprintf("metadata: {annotations: {%s: %s}}", kubelet.ReleaseAnnotation, container))
}

// previewNamespace deploys a Namespace from Git. It returns that, and the function that has Argo CD prune it.
func previewNamespace(t *testing.T, s *cluster.Scenario) (preview *cluster.Scenario, prune func()) {
	t.Helper()
	preview = testCluster.Existing(t, s.Name+"-preview")
	app := s.Deploy(cluster.Prune, cluster.Files{"app/preview.yaml": cluster.Namespace(preview.Name)})
	preview.WaitFor(cluster.ServiceAccounts, "default", "metadata.name", "default")
	return preview, func() { app.Commit(cluster.Files{"app/preview.yaml": ""}) }
}

// merged returns a manifest with a finding's snippet merged into it, as a reader would do in an editor.
func merged(t *testing.T, manifest, snippet string) string {
	t.Helper()
	object, err := yaml.YAMLToJSON([]byte(manifest))
	require.NoError(t, err)
	patch, err := yaml.YAMLToJSON([]byte(snippet))
	require.NoError(t, err, snippet)
	object, err = jsonpatch.MergePatch(object, patch)
	require.NoError(t, err, snippet)
	return string(object)
}
