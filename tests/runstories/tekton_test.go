package runstories

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

type taskRun struct {
	*object

	pod *pod
}

// start runs the steps "fetch" and "test". As in Tekton, both containers start at once.
func (r *taskRun) start() *taskRun {
	r.status["taskSpec"] = fields{"steps": []fields{{"name": "fetch"}, {"name": "test"}}}
	r.status["startTime"] = r.stamp()
	r.condition("Succeeded", "Unknown", "Pending").save()
	r.pod = r.podWith(podSpec(nil, []string{"step-fetch", "step-test"})).scheduled().start("step-fetch").start("step-test")
	r.report("Unknown", "Running")
	r.pod.end("step-fetch", 0, "Completed", "").save()
	r.report("Unknown", "Running")
	return r
}

// report copies the pod's states into the TaskRun, as its controller does.
func (r *taskRun) report(status, reason string) {
	var steps []fields
	for _, name := range []string{"fetch", "test"} {
		step := fields{"name": name}
		for key, state := range r.pod.statuses["step-"+name]["state"].(fields) {
			step[key] = state
		}
		steps = append(steps, step)
	}
	r.status["steps"], r.status["podName"] = steps, r.pod.name
	r.condition("Succeeded", status, reason).save()
}

func (s *story) pipelineInItsTests() (*object, *taskRun) {
	pipeline := s.object("tekton.dev/v1", "PipelineRun", "ci-9").label("tekton.dev/pipeline", "ci")
	pipeline.status["pipelineSpec"] = fields{"tasks": []fields{{"name": "unit"}, {"name": "deploy"}}}
	pipeline.save()
	pipeline.status["startTime"] = s.stamp()
	pipeline.status["childReferences"] = []fields{{"kind": "TaskRun", "name": "ci-9-unit", "pipelineTaskName": "unit"}}
	pipeline.condition("Succeeded", "Unknown", "Running").save()
	task := &taskRun{object: s.object("tekton.dev/v1", "TaskRun", "ci-9-unit").label("tekton.dev/pipelineTask", "unit").
		ownedBy(pipeline)}
	return pipeline, task.start()
}

func TestPipelineRun(t *testing.T) {
	begun := []string{"queued ..", "running ..", "running .(..).", "running >(>.).", "running >(P>)."}
	stories(t, map[string]func(*story){
		"passes, and skips a task": func(s *story) {
			pipeline, task := s.pipelineInItsTests()
			task.pod.exit("step-test", 0)
			task.report("True", "Succeeded")
			s.wait(30)
			pipeline.status["skippedTasks"] = []fields{{"name": "deploy"}}
			pipeline.condition("Succeeded", "True", "Completed").save()
			run := s.expect(append(begun, "running P(PP).", "passed P(PP)S")...).last()
			assert.Equal(s.t, "ci", run.GetWorkflow())
			s.joinLate()
		},
		"fails, and says so before its TaskRun is seen to": func(s *story) {
			pipeline, task := s.pipelineInItsTests()
			task.pod.exit("step-test", 1)
			pipeline.condition("Succeeded", "False", "Failed").save()
			task.report("False", "Failed")
			run := s.expect(append(begun, "running! >(P>).", "failed F(PF)S step-failed Failed@ci-9-unit/test")...).last()
			assert.Equal(s.t, task.pod.name, run.GetFailure().GetPod())
			s.joinLate()
		},
		"is cancelled": func(s *story) {
			pipeline, task := s.pipelineInItsTests()
			task.pod.kill("step-test", 1)
			task.report("False", "TaskRunCancelled")
			pipeline.condition("Succeeded", "False", "Cancelled").save()
			s.expect(append(begun, "running! A(PA).", "aborted A(PA)S cancelled Cancelled@ci-9-unit/test")...)
			s.joinLate()
		},
		"is pruned": func(s *story) {
			pipeline, task := s.pipelineInItsTests()
			pipeline.terminate()
			s.joinLate()
			task.terminate()
			task.pod.kill("step-test", 143)
			task.remove()
			pipeline.remove()
			run := s.expect(append(begun, "aborted A(PA)S deleted PipelineRunDeleted@ci-9-unit/test")...).last()
			assert.Equal(s.t, task.pod.name, run.GetFailure().GetPod())
		},
		"runs out of memory in a task": func(s *story) {
			pipeline, task := s.pipelineInItsTests()
			task.pod.end("step-test", 137, "OOMKilled", "").save()
			task.report("False", "Failed")
			pipeline.condition("Succeeded", "False", "Failed").save()
			s.expectEnd("failed F(PF)S out-of-memory OOMKilled@ci-9-unit/test")
		},
		"cannot start a step": func(s *story) {
			_, task := s.pipelineInItsTests()
			task.pod.block("step-test", "CreateContainerConfigError")
			s.expectEnd("running >(P>). cannot-start CreateContainerConfigError@ci-9-unit/test")
		},
	})
}

func TestTaskRun(t *testing.T) {
	begun := []string{"queued ..", "running >.", "running P>"}
	alone := func(s *story) *taskRun {
		return (&taskRun{object: s.object("tekton.dev/v1", "TaskRun", "scan-1")}).start()
	}
	stories(t, map[string]func(*story){
		"passes": func(s *story) {
			task := alone(s)
			task.pod.exit("step-test", 0)
			task.report("True", "Succeeded")
			s.expect(append(begun, "passed PP")...)
			s.joinLate()
		},
		"times out, for which Tekton deletes the pod": func(s *story) {
			task := alone(s)
			task.pod.kill("step-test", 1)
			task.report("False", "TaskRunTimeout")
			s.expect(append(begun, "failed PT deadline TaskRunTimeout@test")...)
			s.joinLate()
		},
		"is pruned": func(s *story) {
			alone(s).remove()
			s.expect(append(begun, "aborted PA deleted TaskRunDeleted@test")...)
		},
	})
}

func TestWhyATektonRunEnded(t *testing.T) {
	const timedOut = "TaskRun cancelled as the PipelineRun it belongs to has timed out."
	cancel := func(s *story, message, reason string) {
		pipeline, task := s.pipelineInItsTests()
		task.pod.kill("step-test", 1)
		task.condition("Succeeded", "False", "TaskRunCancelled").withMessage(message).save()
		pipeline.condition("Succeeded", "False", reason).save()
	}
	// passed has run its first task.
	passed := func(s *story) *object {
		pipeline, task := s.pipelineInItsTests()
		task.pod.exit("step-test", 0)
		task.report("True", "Succeeded")
		return pipeline
	}
	stepEnds := func(s *story, why, reason string) {
		task := s.object("tekton.dev/v1", "TaskRun", "scan-1")
		task.status["startTime"], task.status["podName"] = s.stamp(), "scan-1-pod"
		task.status["steps"] = []fields{{"name": "test", "terminationReason": why, "terminated": fields{
			"exitCode": 1, "reason": reason, "startedAt": s.stamp(), "finishedAt": s.stamp(), "message": "row of ada",
		}}}
		task.condition("Succeeded", "False", "StepFailed").withMessage(`"step-test" exited with code 1: row of ada`).save()
		s.expectNoEventHolds("of ada")
	}
	stories(t, map[string]func(*story){
		"a task is cancelled for the pipeline's timeout": func(s *story) {
			cancel(s, timedOut, "Failed")
			s.expectCause("deadline@ci-9-unit/test")
		},
		"the pipeline times out, and then its task": func(s *story) {
			pipeline, task := s.pipelineInItsTests()
			pipeline.condition("Succeeded", "False", "PipelineRunTimeout").
				withMessage(`PipelineRun "ci-9" failed to finish within "45s"`).save()
			task.condition("Succeeded", "False", "TaskRunCancelled").withMessage(timedOut).save()
			run := s.expectEnd("failed T(PT)S deadline PipelineRunTimeout@ci-9-unit/test")
			assert.Contains(s.t, run.GetFailure().GetMessage(), `within "45s"`)
		},
		"the pipeline times out, and its task is seen to only much later": func(s *story) {
			pipeline, task := s.pipelineInItsTests()
			pipeline.condition("Succeeded", "False", "PipelineRunTimeout").save()
			s.wait(30)
			task.condition("Succeeded", "False", "TaskRunCancelled").withMessage(timedOut).save()
			s.expectEnd("failed T(PT)S deadline PipelineRunTimeout@ci-9-unit/test")
		},
		"a task is cancelled for the timeout, and the pipeline calls itself cancelled": func(s *story) {
			cancel(s, timedOut, "Cancelled")
			s.expectCause("deadline@ci-9-unit/test")
		},
		"look-alike: a person cancels a task": func(s *story) {
			cancel(s, `TaskRun "ci-9-unit" was cancelled.`, "Failed")
			s.expectCause("cancelled@ci-9-unit/test")
		},
		"the timeout comes between two tasks": func(s *story) {
			pipeline := passed(s)
			const why = "PipelineRun Tasks timeout has been reached"
			pipeline.status["skippedTasks"] = []fields{{"name": "deploy", "reason": why}}
			pipeline.condition("Succeeded", "False", "Failed").save()
			s.expectCause("deadline@")
		},
		"a parameter is missing": func(s *story) {
			s.object("tekton.dev/v1", "PipelineRun", "ci-9").condition("Succeeded", "False", "ParameterMissing").save()
			s.expectCause("cannot-start@")
		},
		"look-alike: a task wrote no result": func(s *story) {
			passed(s).condition("Succeeded", "False", "PipelineValidationFailed").save()
			s.expectCause("step-failed@deploy")
		},
		"its next task is refused in a namespace that is being deleted": func(s *story) {
			passed(s).condition("Succeeded", "False", "CreateRunFailed").withMessage("namespace ci is being terminated").save()
			s.expectCause("deleted@deploy")
		},
		"a step runs into its own timeout": func(s *story) {
			stepEnds(s, "TimeoutExceeded", "Error")
			s.expectEnd("failed T deadline StepFailed@test")
		},
		"a step runs out of memory, and its pod is gone": func(s *story) {
			stepEnds(s, "OOMKilled", "OOMKilled")
			s.expectCause("out-of-memory@test")
		},
		"look-alike: a step fails": func(s *story) {
			stepEnds(s, "Error", "Error")
			s.expectEnd("failed F step-failed StepFailed@test")
		},
		"a quota refuses the pod": func(s *story) {
			task := s.object("tekton.dev/v1", "TaskRun", "scan-1")
			task.condition("Succeeded", "Unknown", "ExceededResourceQuota").save()
			s.expectCause("cannot-start@")
			task.condition("Succeeded", "Unknown", "Pending").save()
			s.expectCause("")
		},
		"the version is that of Tekton's image, not the commit in the annotation": func(s *story) {
			task := s.object("tekton.dev/v1", "TaskRun", "scan-1").annotate("pipeline.tekton.dev/release", "1f3a9c2").save()
			spec := podSpec([]string{"prepare"}, []string{"step-test"})
			spec["initContainers"].([]fields)[0]["image"] = "ghcr.io/tektoncd/pipeline/entrypoint-bff0a22d:v1.6.0@sha256:1a2b"
			task.podWith(spec).scheduled()
			assert.Equal(s.t, "1.6.0", analyze(s.t, s.inputs).last().GetEngineVersion())
		},
	})
}
