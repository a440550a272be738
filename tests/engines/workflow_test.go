//go:build engines

package engines

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/cluster/kubelet"
)

const stepFailed, deadline = "run-failed/step-failed", "run-failed/deadline"

// A workflowEngine is what the scenarios that Tekton and Argo Workflows share need to know of each. Their runs have the
// steps clone, test and upload.
type workflowEngine struct {
	// kind is that of a run, and version is what the controller's images are tagged with.
	kind, version string
	// run is the manifest of a run, ci-1, whose step test does those things.
	run func(test ...kubelet.Step) string
	// template is the manifest of a template, ci, for runs that hold in the step test. They inherit its tracking.
	template func(application string) string
	// runOfTemplate is the manifest of a run of that template.
	runOfTemplate func(name string) string
	// testPod selects the pod of the step test in a run, and testContainer is the step's container there.
	testPod       func(run string) string
	testContainer string
	// These are summaries of runs.
	passed, waitingForQuota, deleted, evicted string
}

// An ending is a run that comes to an end by itself, or after then.
type ending struct {
	name, manifest string
	// then, if set, acts once the step test is running.
	then    func(*cluster.Scenario)
	summary string
	// finding is the only one, or empty for none.
	finding string
}

func (e ending) test(t *testing.T, s *cluster.Scenario) {
	s.Apply(e.manifest)
	if e.then != nil {
		awaitProgress(t, s, "test running")
		e.then(s)
	}

	expectRuns(t, s, e.summary)
	if e.finding == "" {
		expectFindings(t, s)
	} else {
		expectFindings(t, s, e.finding)
	}
}

func (e workflowEngine) test(t *testing.T, endings []ending) {
	scenario(t, "prune", e.testPrune)
	scenario(t, "pruned-namespace", e.testPrunedNamespace)
	scenario(t, "quota", e.testQuota)
	scenario(t, "pass", e.testPass)
	scenario(t, "eviction", e.testEviction)
	for _, ending := range endings {
		scenario(t, ending.name, ending.test)
	}
}

func (e workflowEngine) testPass(t *testing.T, s *cluster.Scenario) {
	s.Apply(e.run())

	run := expectRuns(t, s, e.passed)
	assert.Equal(t, e.kind, run.GetObject().GetKind())
	assert.Equal(t, e.version, run.GetEngineVersion())
	expectFindings(t, s)
}

func (e workflowEngine) testEviction(t *testing.T, s *cluster.Scenario) {
	s.Apply(e.run(kubelet.Hold))
	awaitProgress(t, s, "test running")
	// Both engines start a step again if its pod is gone before they have seen it fail. The finalizer rules that out.
	pod := runningPod(t, s, e.testPod("ci-1"))
	s.Patch(cluster.Pods, pod, "metadata: {finalizers: [example.com/keep]}")

	s.As("drainer@example.com").Evict(pod)

	expectRuns(t, s, e.evicted)
	s.Patch(cluster.Pods, pod, "metadata: {finalizers: null}")
	expectFindings(t, s, "run-failed/evicted")
}

func (e workflowEngine) testQuota(t *testing.T, s *cluster.Scenario) {
	lift := limitPods(s, "0")
	s.Apply(e.run())
	awaitProgress(t, s, e.waitingForQuota)
	awaitFinding(t, s, "run-failed/cannot-start", open, "exceeded quota")

	lift()

	expectRuns(t, s, e.passed)
	awaitFinding(t, s, "run-failed/cannot-start", fixed)
	expectFindings(t, s, "run-failed/cannot-start")
}

// testPrune has the engine itself copy the tracking label, and then applies the finding's snippet to the template.
func (e workflowEngine) testPrune(t *testing.T, s *cluster.Scenario) {
	template := e.template(s.Name)
	app := s.Under(byLabel).Deploy(cluster.Manual, cluster.Files{"app/ci.yaml": template})
	runAndPrune := func(name string) {
		s.Apply(e.runOfTemplate(name))
		awaitProgress(t, s, "test running")
		app.WaitToSee(e.kind, name)
		app.Sync("oncall@example.com", "{prune: true}")
	}

	runAndPrune("ci-1")
	expectRuns(t, s, e.deleted)
	kill := awaitFinding(t, s, "run-killed/inherited-tracking", open, "ci-1", "test", "oncall@example.com")

	app.Commit(cluster.Files{"app/ci.yaml": merged(t, template, kill.GetFix().GetSnippet())})
	app.Sync("oncall@example.com", "{}")
	runAndPrune("ci-2")
	release(s, runningPod(t, s, e.testPod("ci-2")), e.testContainer)

	expectRuns(t, s, e.deleted, e.passed)
	awaitFinding(t, s, "run-killed/inherited-tracking", fixed)
	app.WaitSynced()
	expectKill(t, s, "inherited-tracking")
}

func (e workflowEngine) testPrunedNamespace(t *testing.T, s *cluster.Scenario) {
	preview, prune := previewNamespace(t, s)
	preview.Apply(e.run(kubelet.Hold))
	awaitProgress(t, preview, "test running")

	prune()

	expectRuns(t, preview, e.deleted)
	awaitFinding(t, s, "run-killed/removed-from-git", open, "ci-1", preview.Name)
	expectKill(t, s, "removed-from-git")
}
