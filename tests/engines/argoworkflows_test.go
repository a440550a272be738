//go:build engines

package engines

import (
	"fmt"
	"testing"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/cluster/kubelet"
)

var workflows = cluster.Kind{Group: "argoproj.io", Version: "v1alpha1", Resource: "workflows"}

// A workflow has the steps clone, test and upload, one after the other.
type workflow struct {
	test []kubelet.Step
	// These are more YAML fields of the spec, and of the template of the step test.
	onSpec, onStep string
}

func (w workflow) manifest(kind, name string) string {
	return fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: %s
metadata: {name: %s}
spec:
  %s
  entrypoint: main
  templates:
    - name: main
      steps: [[{name: clone, template: quick}], [{name: test, template: test}], [{name: upload, template: quick}]]
    - {name: quick, container: {%s}}
    - {name: test, metadata: {labels: {step: test}}, container: {%s}, %s}
`, kind, name, w.onSpec, script(), script(w.test...), w.onStep)
}

func (w workflow) run() string { return w.manifest("Workflow", "ci-1") }

var argoWorkflows = workflowEngine{
	kind:    "Workflow",
	version: "4.0.5",
	run:     func(test ...kubelet.Step) string { return workflow{test: test}.run() },
	// A Workflow inherits no label of its template, but a chart's common labels often end up in workflowMetadata.
	template: func(application string) string {
		labels := fmt.Sprintf("workflowMetadata: {labels: {%s: %s}}", cluster.TrackingLabel, application)
		return workflow{test: hold, onSpec: labels}.manifest("WorkflowTemplate", "ci")
	},
	runOfTemplate: func(name string) string {
		return fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: %s}
spec: {workflowTemplateRef: {name: ci}}`, name)
	},
	testPod:       func(run string) string { return "step=test,workflows.argoproj.io/workflow=" + run },
	testContainer: "main",

	passed:          "passed: clone passed, test passed, upload passed",
	waitingForQuota: "(cannot start in clone)",
	deleted:         "aborted (deleted in test): clone passed, test aborted",
	evicted:         "aborted (evicted in test): clone passed, test aborted",
}

func TestArgoWorkflows(t *testing.T) {
	start(t, cluster.ArgoWorkflows)
	const (
		retryOnce = "retryStrategy: {limit: 1}"
		timedOut  = "failed (deadline in test): clone passed, test timeout"
		cancelled = "aborted (cancelled in test): clone passed, test aborted"
	)
	shutDown := func(strategy string) func(*cluster.Scenario) {
		return func(s *cluster.Scenario) { s.Patch(workflows, "ci-1", "spec: {shutdown: "+strategy+"}") }
	}
	passesOnRetry := []kubelet.Step{kubelet.Require("{{retries}}", "1")}
	argoWorkflows.test(t, []ending{
		{
			name: "failed-step", manifest: workflow{test: exit17}.run(),
			summary: "failed (step failed in test): clone passed, test failed", finding: stepFailed,
		},
		{
			name: "out-of-memory", manifest: workflow{test: []kubelet.Step{kubelet.OutOfMemory}}.run(),
			summary: "failed (out of memory in test): clone passed, test failed", finding: "run-failed/out-of-memory",
		},
		{
			name: "step-timeout", manifest: workflow{test: hold, onStep: "activeDeadlineSeconds: 10"}.run(),
			summary: timedOut, finding: deadline,
		},
		{
			name: "run-timeout", manifest: workflow{test: hold, onSpec: "activeDeadlineSeconds: 120"}.run(),
			summary: timedOut, finding: deadline,
		},
		{
			name: "exit-handler", manifest: workflow{test: hold, onSpec: "activeDeadlineSeconds: 120\n  onExit: quick"}.run(),
			summary: timedOut + ", ci-1.onExit passed", finding: deadline,
		},
		{
			name: "retry", manifest: workflow{test: passesOnRetry, onStep: retryOnce}.run(),
			summary: "passed: clone passed, test(0) failed, test(1) passed, upload passed",
		},
		{
			name: "retries-run-out", manifest: workflow{test: exit17, onStep: retryOnce}.run(),
			summary: "failed (step failed in test(1)): clone passed, test(0) failed, test(1) failed", finding: stepFailed,
		},
		{name: "terminate", manifest: workflow{test: hold}.run(), then: shutDown("Terminate"), summary: cancelled},
		{
			name: "stop", manifest: workflow{test: hold, onSpec: "onExit: quick"}.run(), then: shutDown("Stop"),
			summary: cancelled + ", ci-1.onExit passed",
		},
	})
	scenario(t, "timeout-while-waiting", testTimeoutWhileWaiting)
}

// The step never gets a pod, so only the controller's message tells that it timed out. The quota stays the cause.
func testTimeoutWhileWaiting(t *testing.T, s *cluster.Scenario) {
	limitPods(s, "0")
	s.Apply(fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: ci-1}
spec:
  entrypoint: main
  templates:
    - {name: main, steps: [[{name: test, template: test}]]}
    - {name: test, timeout: 10s, container: {%s}}
`, script()))

	expectRuns(t, s, "failed (cannot start in test): test timeout")
	expectFindings(t, s, "run-failed/cannot-start")
}
