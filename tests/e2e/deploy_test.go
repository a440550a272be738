//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/cluster/kubelet"
)

func TestABadImageWithAWatcherInTheCluster(t *testing.T) {
	s := scenario(t, "bad-image")
	instance := s.NewInstance("argocd")
	p := ownPipeline(t, pipelineSpec{name: s.Name, watcherArgs: confinedTo(t, s, instance)})

	deployBadImageAndRevert(t, s.Under(instance), p, instance, "--kubeconfig", s.Kubeconfig())

	for _, workload := range dataOf[*v1.Workload](p.events, event.WorkloadObserved) {
		assert.Nil(t, workload.GetReadThrough())
	}
}

// The watcher's ServiceAccount may read Argo CD's namespace and no other, as if the workload were in another cluster.
func TestABadImageWithOnlyAnArgoCDToken(t *testing.T) {
	s := scenario(t, "token-only")
	instance := s.NewInstance("argocd")
	require.NoError(t, instance.StartServer(t.Context()))
	account, err := chartAccount(t.Context(), instance.Namespace,
		fmt.Sprintf("--set=watcher.namespaces={%s}", instance.Namespace))
	require.NoError(t, err)
	access := []string{"--kubeconfig", account.Kubeconfig, "--argocd-url", instance.ServerURL}
	p := ownPipeline(t, pipelineSpec{
		name:        s.Name,
		watcherArgs: append([]string{"--namespace", instance.Namespace}, access...),
		watcherEnv:  []string{"ARGOCD_AUTH_TOKEN=" + instance.Token},
	})

	deployBadImageAndRevert(t, s.Under(instance), p, instance, access...)

	workloads := dataOf[*v1.Workload](p.events, event.WorkloadObserved)
	for _, workload := range workloads {
		if workload.GetObject().GetRef().GetNamespace() == s.Name {
			assert.Equal(t, s.Name, workload.GetReadThrough().GetName())
		}
	}
}

// deployBadImageAndRevert follows one failed deploy in Slack and through `wait application`, which gets the flags.
func deployBadImageAndRevert(
	t *testing.T, s *cluster.Scenario, p *pipeline, instance *cluster.Instance, flags ...string,
) {
	t.Helper()
	version := func(tag string) cluster.Files { return cluster.Files{"app/api.yaml": cluster.Deployment("api", tag)} }
	app := s.Deploy(cluster.Automatic, version("2.6"))
	wait := func() *command {
		args := []string{"wait", "application", app.Name, "--revision", app.Revision, "--namespace", instance.Namespace}
		return startCommandWith(t, p.watcherEnv, append(args, flags...)...)
	}
	good, goodRevision := wait().finish(), app.Revision[:7]
	require.Zero(t, good.status, good)

	committed := time.Now()
	app.Commit(version(kubelet.MissingTag))
	gate := wait()

	image := "registry.example.com/api:" + kubelet.MissingTag
	p.onlyMessage(t, "deploy-failed", "does not exist", image, app.Revision[:7], goodRevision)
	t.Logf("Slack was told %s after the commit", time.Since(committed).Round(time.Second))
	assert.Equal(t, "Progressing", cluster.Field(app.Get(), "status.health.status"), "Argo CD has not yet seen a failure")
	finding := p.expect(t, s, "deploy-failed/image-pull", proven, saying("api:2.6", "The old pod of api still serves"))
	bad := gate.finish()
	assert.NotContains(t, []int{0, waitTimedOut}, bad.status, bad)
	assert.Contains(t, bad.stdout+bad.stderr, image, bad)

	app.Commit(version("2.6"))
	reverted := wait().finish()
	assert.Zero(t, reverted.status, reverted)
	p.expectFixed(t, finding)
	p.onlyMessage(t, "Resolved")
	p.assertOnly(t, s, "deploy-failed/image-pull")
}
