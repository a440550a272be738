//go:build engines

package engines

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/cluster/kubelet"
)

var rollouts = cluster.Kind{Group: "argoproj.io", Version: "v1alpha1", Resource: "rollouts"}

const (
	rolloutAborted = "deploy-failed/rollout-aborted"
	// These are summaries of the analysis's Job, which is the only run that a Rollout has.
	analysisPassed  = "passed: main passed"
	analysisFailed  = "failed (step failed in main): main failed"
	analysisDeleted = "aborted (deleted in main): main aborted"
)

// rollout is the manifest of a Rollout, api, whose canary is analysed by the template smoke. onSpec is one more line.
func rollout(container, onSpec string) string {
	return fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: api}
spec:
  %s
  replicas: 2
  selector: {matchLabels: {app: api}}
  strategy: {canary: {steps: [{setWeight: 50}, {analysis: {templates: [{templateName: smoke}]}}]}}
  template:
    metadata: {labels: {app: api}}
    spec: {containers: [{name: server, %s}]}
`, onSpec, container)
}

func version(tag string) string { return rollout("image: registry.example.com/api:"+tag, "") }

// analysis is the manifest of the template smoke, which runs a Job that takes those steps.
func analysis(steps ...kubelet.Step) string {
	return fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: smoke}
spec:
  metrics:
    - name: smoke
      provider:
        job:
          spec:
            backoffLimit: 0
            template: {spec: {restartPolicy: Never, containers: [{name: main, %s}]}}
`, script(steps...))
}

// deployRollout deploys version 1.0, which is not analysed, and waits until it is healthy.
func deployRollout(s *cluster.Scenario, analysisSteps ...kubelet.Step) *cluster.App {
	s.Apply(analysis(analysisSteps...))
	app := s.Deploy(cluster.Prune, cluster.Files{"app/api.yaml": version("1.0")})
	s.WaitFor(rollouts, "api", "status.phase", "Healthy")
	app.WaitFor("status.health.status", "Healthy")
	return app
}

// setAbort does what `kubectl argo rollouts abort` and `retry` do.
func setAbort(t *testing.T, s *cluster.Scenario, abort bool) {
	t.Helper()
	_, err := testCluster.Admin.In(rollouts, s.Name).Patch(t.Context(), "api", types.MergePatchType,
		fmt.Appendf(nil, `{"status": {"abort": %t}}`, abort), metav1.PatchOptions{}, "status")
	require.NoError(t, err)
}

func TestArgoRollouts(t *testing.T) {
	start(t, cluster.ArgoRollouts)
	update := cluster.Files{"app/api.yaml": version("2.0")}

	scenario(t, "pass", func(t *testing.T, s *cluster.Scenario) {
		deployRollout(s).Commit(update)

		expectRuns(t, s, analysisPassed)
		s.WaitFor(rollouts, "api", "status.phase", "Healthy")
		expectFindings(t, s)
	})

	scenario(t, "failed-analysis-and-retry", func(t *testing.T, s *cluster.Scenario) {
		app := deployRollout(s, exit17...)
		app.Commit(update)
		expectRuns(t, s, analysisFailed)
		awaitFinding(t, s, rolloutAborted, open, "smoke", app.Revision[:7])
		awaitFinding(t, s, stepFailed, open, "api-smoke")

		s.Apply(analysis())
		setAbort(t, s, false)

		expectRuns(t, s, analysisFailed, analysisPassed)
		awaitFinding(t, s, rolloutAborted, fixed)
		awaitFinding(t, s, stepFailed, fixed)
		expectFindings(t, s, rolloutAborted, stepFailed)
	})

	scenario(t, "timeout", func(t *testing.T, s *cluster.Scenario) {
		const abortLate = "progressDeadlineSeconds: 20\n  progressDeadlineAbort: true"
		neverReady := rollout("image: api:2.0, command: [stand-in], args: [cannot-start ContainerCreating]", abortLate)
		deployRollout(s).Commit(cluster.Files{"app/api.yaml": neverReady})

		s.WaitFor(rollouts, "api", "status.abort", "true")
		// The pod that never started says more than the abort that it led to.
		expectFindings(t, s, "deploy-failed/not-ready")
		awaitFinding(t, s, "deploy-failed/not-ready", open, "ContainerCreating")
	})

	scenario(t, "abort", func(t *testing.T, s *cluster.Scenario) {
		deployRollout(s, hold...).Commit(update)
		awaitProgress(t, s, "main running")

		setAbort(t, s, true)

		expectRuns(t, s, analysisDeleted)
		expectFindings(t, s, rolloutAborted)
	})

	scenario(t, "quota", func(t *testing.T, s *cluster.Scenario) {
		app := deployRollout(s)
		lift := limitPods(s, "2")
		app.Commit(update)
		awaitFinding(t, s, "deploy-failed/pods-rejected", open, "exceeded quota")

		lift()

		expectRuns(t, s, analysisPassed)
		awaitFinding(t, s, "deploy-failed/pods-rejected", fixed)
		expectFindings(t, s, "deploy-failed/pods-rejected")
	})

	scenario(t, "prune", func(t *testing.T, s *cluster.Scenario) {
		app := deployRollout(s, hold...)
		app.Commit(update)
		awaitProgress(t, s, "main running")

		app.Commit(cluster.Files{"app/api.yaml": ""})

		expectRuns(t, s, analysisDeleted)
		expectKill(t, s, "removed-from-git")
	})

	scenario(t, "pruned-namespace", func(t *testing.T, s *cluster.Scenario) {
		preview, prune := previewNamespace(t, s)
		preview.Apply(analysis(hold...) + "---\n" + version("1.0"))
		preview.WaitFor(rollouts, "api", "status.phase", "Healthy")
		preview.Apply(version("2.0"))
		awaitProgress(t, preview, "main running")

		prune()

		expectRuns(t, preview, analysisDeleted)
		expectKill(t, s, "removed-from-git")
	})
}
