//go:build e2e

package e2e

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/cluster/kubelet"
)

// The exit statuses of `follow`.
const (
	runPassed   = 0
	runFailed   = 2
	runAborted  = 3
	runTimedOut = 4
	runNotFound = 5
)

// This test runs alone. Without the audit log, `follow` blames Argo CD only if Argo CD reports the prune within 30 s,
// and on a saturated machine it can take longer.
func TestFollowARunThatIsPrunedMidStep(t *testing.T) {
	s := testCluster.NewScenario(t, "shipping").Under(byLabel)
	app := s.Deploy(cluster.Prune)
	job := testWorkflow(s.Name, kubelet.Log("GET /orders 200"), kubelet.Hold)
	maps.Copy(job.Labels, app.Tracking())
	s.Apply(job.YAML())
	followers := followBothWays(t, s, job.Name)
	for _, follower := range followers {
		follower.waitToPrint("Clone", "cloned", "Run tests", "GET /orders 200")
	}
	app.WaitToSee("Job", job.Name)

	app.Commit(cluster.Files{"app/settings.yaml": cluster.ConfigMap("settings", "2")})

	for _, follower := range followers {
		result := follower.finish()
		assert.Equal(t, runAborted, result.status, result)
		words := []string{"killed by Argo CD", `into the step "Run tests"`, "Prune=false"}
		assert.NoError(t, mentions(result.stdout, words))
	}
	var steps []v1.StepStatus
	for _, step := range sleuth.finalResult(t, s, job.Name).GetSteps() {
		steps = append(steps, step.GetStatus())
	}
	assert.Equal(t, []v1.StepStatus{
		v1.StepStatus_STEP_STATUS_PASSED, v1.StepStatus_STEP_STATUS_ABORTED, v1.StepStatus_STEP_STATUS_SKIPPED,
	}, steps)

	// The pod is gone, but NATS still has its log. The cluster has only Events left, which are enough to find the run.
	s.WaitGone(cluster.Jobs, job.Name)
	late := followBothWays(t, s, job.Name, "--wait=1s")
	fromNATS, fromCluster := late[0].finish(), late[1].finish()
	assert.Equal(t, runAborted, fromNATS.status, fromNATS)
	assert.Contains(t, fromNATS.stdout, "GET /orders 200")
	assert.Equal(t, runAborted, fromCluster.status, fromCluster)
}

func TestFollowTellsOutcomesApart(t *testing.T) {
	s := scenario(t, "outcomes")
	s.Apply(testWorkflow(s.Name+"-passes", kubelet.Message(",0")).YAML())
	// The container exits with 0, so the Job is Complete.
	s.Apply(testWorkflow(s.Name+"-fails", kubelet.Message("failed,1")).YAML())
	s.Apply(testWorkflow(s.Name+"-hangs", kubelet.Hold).YAML())
	sleuth.waitToKnowRun(t, s, s.Name+"-hangs")

	for _, tt := range []struct {
		run, flag string
		status    int
	}{
		{"passes", "--timeout=0", runPassed},
		{"fails", "--timeout=0", runFailed},
		{"hangs", "--timeout=5s", runTimedOut},
		{"never-was", "--wait=1s", runNotFound},
	} {
		for _, follower := range followBothWays(t, s, s.Name+"-"+tt.run, tt.flag) {
			result := follower.finish()
			assert.Equal(t, tt.status, result.status, "%s: %s", tt.run, result)
		}
	}
}

func TestAbortRemovesARunAndItsHelpers(t *testing.T) {
	s := scenario(t, "abort")
	tester := s.As("tester@example.com")
	doomed, bystander := s.Name+"-doomed", s.Name+"-bystander"
	for _, id := range []string{doomed, bystander} {
		job := testWorkflow(id, kubelet.Hold)
		s.Apply(job.YAML())
		s.Apply(cluster.ConfigMap(id+"-files", "1"))
		s.Patch(cluster.ConfigMaps, id+"-files", "metadata: {labels: "+cluster.JSON(job.Labels)+"}")
	}
	pod := s.WaitRunning(doomed, "rtests")

	unconfirmed := runCommand(t, "abort", s.Name+"/"+doomed, "--kubeconfig", tester.Kubeconfig())
	require.Equal(t, 1, unconfirmed.status, unconfirmed)
	require.Nil(t, s.Get(cluster.Jobs, doomed).GetDeletionTimestamp())

	confirmed := runCommand(t, "abort", s.Name+"/"+doomed, "--kubeconfig", tester.Kubeconfig(), "--yes")
	require.Zero(t, confirmed.status, confirmed)

	s.WaitGone(cluster.Jobs, doomed)
	s.WaitGone(cluster.Pods, pod)
	s.WaitGone(cluster.ConfigMaps, doomed+"-files")
	s.WaitRunning(bystander, "rtests")
	s.Get(cluster.ConfigMaps, bystander+"-files")
	result := sleuth.finalResult(t, s, doomed)
	assert.Equal(t, v1.RunStatus_RUN_STATUS_ABORTED, result.GetStatus())
	assert.Equal(t, v1.FailureCause_FAILURE_CAUSE_CANCELLED, result.GetFailure().GetCause())

	table := runCommand(t, "runs", "--nats-url", sleuth.nats.ClientURL(), "--namespace", s.Name)
	require.Zero(t, table.status, table)
	assert.Regexp(t, `(?m)^(.*doomed.*aborted|.*aborted.*doomed)`, table.stdout)
}

// followBothWays starts `follow` twice: the first reads NATS, and the second reads the cluster.
func followBothWays(t *testing.T, s *cluster.Scenario, run string, flags ...string) []*command {
	t.Helper()
	var followers []*command
	for _, origin := range []string{"--nats-url=" + sleuth.nats.ClientURL(), "--kubeconfig=" + s.Kubeconfig()} {
		args := append([]string{"follow", s.Name + "/" + run, origin, "--wait=4m"}, flags...)
		followers = append(followers, startCommand(t, args...))
	}
	return followers
}

// testWorkflow is the Job of a Testkube 1.17 TestWorkflow with three steps. The test decides what the second does.
// The execution id must be unique in the whole cluster.
func testWorkflow(id string, tests ...kubelet.Step) cluster.Job {
	passed := kubelet.Message(",0")
	return cluster.Job{
		Name:   id,
		Labels: map[string]string{"testworkflowid": id},
		Annotations: map[string]string{"testworkflows.testkube.io/signature": `[{"ref": "rclone", "name": "Clone"},
			{"ref": "rtests", "name": "Run tests"}, {"ref": "rupload", "name": "Upload artifacts", "optional": true}]`},
		Containers: []kubelet.Container{
			kubelet.Script("tktw-init", passed),
			kubelet.Script("rclone", kubelet.Log("cloned"), passed),
			kubelet.Script("rtests", tests...),
			kubelet.Script("rupload", passed),
		},
	}
}
