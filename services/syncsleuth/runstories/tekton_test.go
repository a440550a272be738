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
	task := &taskRun{object: s.object("tekton.dev/v1", "TaskRun", "ci-9-unit").label("tekton.dev/pipelineTask", "unit").ownedBy(pipeline)}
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
