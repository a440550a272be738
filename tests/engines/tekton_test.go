//go:build engines

package engines

import (
	"fmt"
	"testing"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/cluster/kubelet"
)

var pipelineRuns = cluster.Kind{Group: "tekton.dev", Version: "v1", Resource: "pipelineruns"}

// A pipeline has the task checks, with the steps clone, test and upload, and then the task publish.
type pipeline struct {
	test []kubelet.Step
	// These are more YAML fields of the run's spec, of the task checks and of the step test.
	onRun, onTask, onStep string
}

func (p pipeline) spec() string {
	return fmt.Sprintf(`{tasks: [
    {name: checks, taskSpec: {steps: [{name: clone, %[1]s}, {name: test, %[2]s, %[3]s}, {name: upload, %[1]s}]}, %[4]s},
    {name: publish, runAfter: [checks], taskSpec: {steps: [{name: push, %[1]s}]}}]}`,
		script(), script(p.test...), p.onStep, p.onTask)
}

func (p pipeline) run() string {
	const manifest = "apiVersion: tekton.dev/v1\nkind: PipelineRun\nmetadata: {name: ci-1}\nspec: {pipelineSpec: %s, %s}"
	return fmt.Sprintf(manifest, p.spec(), p.onRun)
}

var (
	hold   = []kubelet.Step{kubelet.Hold}
	exit17 = []kubelet.Step{kubelet.Exit(17)}
)

const (
	pipelinePassed = "passed: checks passed [clone passed, test passed, upload passed], publish passed [push passed]"
	// These are the steps of a pipeline that ended in the step test.
	testFailed   = "checks failed [clone passed, test failed, upload skipped], publish skipped"
	testTimedOut = "checks timeout [clone passed, test timeout, upload skipped], publish skipped"
	testAborted  = "checks aborted [clone passed, test aborted, upload skipped], publish skipped"
)

var tekton = workflowEngine{
	kind:    "PipelineRun",
	version: "1.16.0",
	run:     func(test ...kubelet.Step) string { return pipeline{test: test}.run() },
	template: func(string) string {
		return "apiVersion: tekton.dev/v1\nkind: Pipeline\nmetadata: {name: ci}\nspec: " + pipeline{test: hold}.spec()
	},
	runOfTemplate: func(name string) string {
		const manifest = "apiVersion: tekton.dev/v1\nkind: PipelineRun\nmetadata: {name: %s}\nspec: {pipelineRef: {name: ci}}"
		return fmt.Sprintf(manifest, name)
	},
	testPod:       func(run string) string { return "tekton.dev/pipelineTask=checks,tekton.dev/pipelineRun=" + run },
	testContainer: "step-test",

	passed:          pipelinePassed,
	waitingForQuota: "(cannot start in checks)",
	deleted:         "aborted (deleted in test): " + testAborted,
	evicted:         "aborted (evicted in test): " + testAborted,
}

func TestTekton(t *testing.T) {
	start(t, cluster.Tekton)
	passesOnRetry := []kubelet.Step{kubelet.Require("$(context.task.retry-count)", "1")}
	tekton.test(t, []ending{
		{
			name: "failed-step", manifest: pipeline{test: exit17}.run(),
			summary: "failed (step failed in test): " + testFailed, finding: stepFailed,
		},
		{
			name: "ignored-failure", manifest: pipeline{test: exit17, onStep: "onError: continue"}.run(),
			summary: "passed: checks passed [clone passed, test failed, upload passed], publish passed [push passed]",
		},
		{
			name: "out-of-memory", manifest: pipeline{test: []kubelet.Step{kubelet.OutOfMemory}}.run(),
			summary: "failed (out of memory in test): " + testFailed, finding: "run-failed/out-of-memory",
		},
		{
			name: "step-timeout", manifest: pipeline{test: hold, onStep: "timeout: 3s"}.run(),
			summary: "failed (deadline in test): " + testTimedOut, finding: deadline,
		},
		{
			name: "task-timeout", manifest: pipeline{test: hold, onTask: "timeout: 2m"}.run(),
			summary: "failed (deadline in test): " + testTimedOut, finding: deadline,
		},
		{
			name: "run-timeout", manifest: pipeline{test: hold, onRun: "timeouts: {pipeline: 2m}"}.run(),
			summary: "failed (deadline in test): " + testTimedOut, finding: deadline,
		},
		{name: "retry", manifest: pipeline{test: passesOnRetry, onTask: "retries: 1"}.run(), summary: pipelinePassed},
		{
			name: "retries-run-out", manifest: pipeline{test: exit17, onTask: "retries: 1"}.run(),
			summary: "failed (step failed in test): " + testFailed, finding: stepFailed,
		},
		{
			name: "cancel", manifest: pipeline{test: hold}.run(),
			then:    func(s *cluster.Scenario) { s.Patch(pipelineRuns, "ci-1", "spec: {status: Cancelled}") },
			summary: "aborted (cancelled in test): " + testAborted,
		},
	})
	if cluster.ArgoCDMajor > 2 {
		scenario(t, "copied-annotation", testCopiedTrackingAnnotation)
	}
}

// Tekton copies the tracking annotation too, but that names the Pipeline, so Argo CD leaves the run alone.
func testCopiedTrackingAnnotation(t *testing.T, s *cluster.Scenario) {
	app := s.Deploy(cluster.SelfHeal, cluster.Files{"app/ci.yaml": tekton.template(s.Name)})
	s.Apply(tekton.runOfTemplate("ci-1"))
	awaitProgress(t, s, "test running")
	app.WaitToSee("PipelineRun", "ci-1")

	app.Sync("oncall@example.com", "{prune: true}")

	expectFindings(t, s)
	release(s, runningPod(t, s, tekton.testPod("ci-1")), tekton.testContainer)
	expectRuns(t, s, pipelinePassed)
}
