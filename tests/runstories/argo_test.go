package runstories

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type argoWorkflow struct {
	*object

	nodes map[string]fields
}

func (w argoWorkflow) node(id, kind, boundary, phase, message string) argoWorkflow {
	w.wait(1)
	if w.nodes[id] == nil {
		w.nodes[id] = fields{"displayName": id, "type": kind, "boundaryID": boundary, "startedAt": w.stamp(),
			"finishedAt": nil}
	}
	w.nodes[id]["phase"], w.nodes[id]["message"] = phase, message
	if phase != "Running" && phase != "Pending" {
		w.nodes[id]["finishedAt"] = w.stamp()
	}
	return w
}

func (w argoWorkflow) end(phase, message string) {
	w.status["phase"], w.status["message"], w.status["finishedAt"] = phase, message, w.stamp()
	w.save()
}

// argoInItsTests has built, and runs the step "unit" of the nested template "tests".
func (s *story) argoInItsTests() (argoWorkflow, *pod) {
	w := argoWorkflow{s.object("argoproj.io/v1alpha1", "Workflow", "e2e-x7").
		label("workflows.argoproj.io/workflow-template", "e2e"), map[string]fields{}}
	w.save()
	w.status["phase"], w.status["startedAt"], w.status["nodes"] = "Running", s.stamp(), w.nodes
	w.node("e2e-x7", "Steps", "", "Running", "").node("[0]", "StepGroup", "e2e-x7", "Running", "").
		node("build", "Pod", "e2e-x7", "Running", "").save()
	w.node("build", "", "", "Succeeded", "").node("tests", "DAG", "e2e-x7", "Running", "").
		node("unit", "Pod", "tests", "Running", "").save()
	pod := w.podWith(podSpec(nil, []string{"wait", "main"}))
	pod.annotate("workflows.argoproj.io/node-id", "unit")
	return w, pod.scheduled().start("wait").start("main")
}

func TestArgoWorkflow(t *testing.T) {
	begun := []string{"queued", "running >", "running P>(>)"}
	stories(t, map[string]func(*story){
		"passes after a retry and an approval": func(s *story) {
			w, pod := s.argoInItsTests()
			pod.exit("main", 1)
			w.node("unit", "", "", "Failed", "main: Error (exit code 1)").node("unit(1)", "Pod", "tests", "Succeeded", "").
				node("tests", "", "", "Succeeded", "")
			w.node("approve", "Suspend", "e2e-x7", "Running", "").save()
			w.node("approve", "", "", "Succeeded", "").end("Succeeded", "")
			assert.Equal(s.t, "e2e", s.expect(append(begun, "paused PP(FP)|", "passed PP(FP)P")...).last().GetWorkflow())
			s.joinLate()
		},
		"fails, and collects the pod while its sidecar runs": func(s *story) {
			w, pod := s.argoInItsTests()
			pod.end("main", 1, "Error", "").save().terminate()
			w.node("unit", "", "", "Failed", "main: Error (exit code 1)").node("tests", "", "", "Failed", "").
				end("Failed", "child 'unit' failed")
			s.expect(append(begun, "failed PF(F) step-failed Failed@unit")...)
			s.joinLate()
		},
		"is stopped": func(s *story) {
			w, pod := s.argoInItsTests()
			w.spec["shutdown"] = "Terminate"
			w.save()
			pod.kill("main", 143)
			w.node("unit", "", "", "Failed", "workflow shutdown with strategy:  Terminate").
				end("Failed", "Stopped with strategy 'Terminate'")
			s.expect(append(begun, "aborted PA(A) cancelled Terminate@unit")...)
		},
		"is stopped, and the step's message changes during the exit handler": func(s *story) {
			w, pod := s.argoInItsTests()
			w.spec["shutdown"] = "Stop"
			w.node("unit", "", "", "Failed", "workflow shutdown with strategy:  Stop").save()
			pod.exit("main", 143)
			w.node("unit", "", "", "Failed", "main: Error (exit code 143)").node("e2e-x7.onExit", "Pod", "", "Succeeded", "").
				end("Failed", "Stopped with strategy 'Stop'")
			s.expectEnd("aborted PA(A)P cancelled Stop@unit")
		},
		"reaches its deadline, and the step's message changes during the exit handler": func(s *story) {
			w, pod := s.argoInItsTests()
			w.node("unit", "", "", "Failed", "Step exceeded its deadline").save()
			pod.exit("main", 143)
			w.node("unit", "", "", "Failed", "main: Error (exit code 143)").node("e2e-x7.onExit", "Pod", "", "Succeeded", "").
				end("Failed", "child 'unit' failed")
			s.expectCause("deadline@unit")
		},
		"is pruned": func(s *story) {
			w, pod := s.argoInItsTests()
			w.terminate()
			pod.terminate()
			assert.Equal(s.t, pod.name, s.expect(append(begun, "aborted PA(A) deleted WorkflowDeleted@unit")...).last().
				GetFailure().GetPod())
			s.joinLate()
		},
		"loses a pod": func(s *story) {
			w, pod := s.argoInItsTests()
			pod.kill("main", 143)
			w.node("unit", "", "", "Error", "pod deleted").end("Failed", "")
			s.expectEnd("aborted PA(A) deleted PodDeleted@unit")
			s.joinLateWithout(pod, "aborted PA(A) deleted Error@unit")
		},
		"runs out of memory": func(s *story) {
			w, pod := s.argoInItsTests()
			pod.end("main", 137, "OOMKilled", "").save()
			w.node("unit", "", "", "Failed", "main: OOMKilled (exit code 137)").node("tests", "", "", "Failed", "").
				end("Failed", "")
			s.expectEnd("failed PF(F) out-of-memory OOMKilled@unit")
		},
		"cannot pull an image": func(s *story) {
			_, pod := s.argoInItsTests()
			pod.block("main", "ImagePullBackOff")
			s.expectEnd("running P>(>) cannot-start ImagePullBackOff@unit")
		},
		"has more nodes than are shown": func(s *story) {
			w, _ := s.argoInItsTests()
			for i := range 300 {
				w.node(fmt.Sprint("shard-", i), "Pod", "e2e-x7", "Succeeded", "")
			}
			w.node("last", "Pod", "e2e-x7", "Failed", "").end("Failed", "")
			run := analyze(s.t, s.inputs).last()
			assert.Equal(s.t, "last", run.GetFailure().GetStep())
			assert.Equal(s.t, []string{"Only 200 steps are shown at a time."}, run.GetNotes())
		},
	})
}

func TestArgoNodesThatAreNotInTheStatus(t *testing.T) {
	t.Parallel()
	nodes, err := json.Marshal(fields{"a": fields{"type": "Pod", "phase": "Succeeded"}})
	require.NoError(t, err)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err = zipper.Write(nodes)
	require.NoError(t, errors.Join(err, zipper.Close()))
	encoder, err := zstd.NewWriter(nil)
	require.NoError(t, err)

	for _, tt := range []struct {
		key, value, want string
		notes            int
	}{
		{"compressedNodes", base64.StdEncoding.EncodeToString(zipped.Bytes()), "passed P", 0},
		{"compressedNodes", base64.StdEncoding.EncodeToString(encoder.EncodeAll(nodes, nil)), "passed P", 0},
		{"compressedNodes", "bm90IHBhY2tlZA==", "passed", 1},
		{"offloadNodeStatusVersion", "fnv:1", "passed", 1},
	} {
		s := newStory(t)
		w := argoWorkflow{object: s.object("argoproj.io/v1alpha1", "Workflow", "big")}
		w.status[tt.key] = tt.value
		w.end("Succeeded", "")
		assert.Len(t, s.expectEnd(tt.want).GetNotes(), tt.notes, tt.value)
		s.record()
	}
}

func TestWhyAWorkflowEnded(t *testing.T) {
	const (
		quota       = `pods "lint" is forbidden: exceeded quota: team, requested: pods=1, used: pods=9, limited: pods=9`
		terminating = `pods "x" is forbidden: unable to create new content in namespace ci because it is being terminated`
	)
	offloaded := func(s *story) (argoWorkflow, *pod) {
		w, pod := s.argoInItsTests()
		delete(w.status, "nodes")
		w.status["offloadNodeStatusVersion"] = "fnv:1"
		return w, pod
	}
	stories(t, map[string]func(*story){
		"runs out of memory, and then a step of its exit handler fails": func(s *story) {
			w, _ := s.argoInItsTests()
			w.node("unit", "", "", "Failed", "main: OOMKilled (exit code 137)").node("e2e-x7.onExit", "Steps", "", "Failed", "")
			w.node("notify", "Pod", "e2e-x7.onExit", "Failed", "main: Error (exit code 1)").end("Failed", "")
			s.expectCause("out-of-memory@unit")
		},
		"look-alike: only its exit handler fails, after a step passed on its second attempt": func(s *story) {
			w, _ := s.argoInItsTests()
			w.node("unit", "", "", "Failed", "main: OOMKilled (exit code 137)").node("unit(1)", "Pod", "tests", "Succeeded", "")
			w.node("e2e-x7.onExit", "Pod", "", "Failed", "main: Error (exit code 1)").end("Failed", "")
			s.expectCause("step-failed@e2e-x7.onExit")
		},
		"loses its pod, and its exit handler is refused one": func(s *story) {
			w, pod := s.argoInItsTests()
			pod.kill("main", 143)
			w.node("unit", "", "", "Error", "pod deleted").node("e2e-x7.onExit", "Pod", "", "Error", terminating)
			w.end("Error", "")
			s.expectCause("deleted@unit")
		},
		"loses its pod, and the next attempt is refused one": func(s *story) {
			w, pod := s.argoInItsTests()
			pod.kill("main", 143)
			w.node("unit", "", "", "Error", "pod deleted").node("unit(1)", "Pod", "tests", "Error", terminating).end("Error", "")
			s.expectCause("deleted@unit(1)")
		},
		"look-alike: is refused a pod by Pod Security": func(s *story) {
			w, _ := s.argoInItsTests()
			w.node("lint", "Pod", "tests", "Error", `pods "lint" is forbidden: violates PodSecurity`).end("Error", "")
			s.expectCause("cannot-start@lint")
		},
		"waits for a quota, and then gets its pod": func(s *story) {
			w, _ := s.argoInItsTests()
			w.node("lint", "Pod", "tests", "Pending", quota).save()
			s.expectCause("cannot-start@lint")
			w.node("lint", "", "", "Running", "").save()
			s.expectCause("")
		},
		"still waits for a lock at its template's timeout": func(s *story) {
			w, _ := s.argoInItsTests()
			w.node("lint", "Pod", "tests", "Pending", "Waiting for ci/Mutex/db lock. Lock status: 0/1").save()
			w.node("lint", "", "", "Failed", "timeout").end("Failed", "child 'lint' failed")
			s.expectCause("deadline@lint")
		},
		"look-alike: a step's own last word is timeout": func(s *story) {
			w, _ := s.argoInItsTests()
			w.node("unit", "", "", "Failed", "main: Error (exit code 1): timeout").end("Failed", "child 'unit' failed")
			s.expectCause("step-failed@unit")
		},
		"reaches its deadline between two attempts": func(s *story) {
			w, _ := s.argoInItsTests()
			w.node("unit", "", "", "Failed", "main: Error (exit code 1)")
			w.end("Failed", "retry exceeded workflow deadline 2026-01-02 03:04:05 +0000 UTC")
			s.expectCause("deadline@unit")
		},
		"look-alike: waits for a lock": func(s *story) {
			w, _ := s.argoInItsTests()
			w.node("lint", "Pod", "tests", "Pending", "Waiting for ci/Mutex/db lock. Lock status: 0/1").save()
			s.expectCause("")
		},
		"keeps its nodes in a database, and runs out of memory before its exit handler fails": func(s *story) {
			w, pod := offloaded(s)
			pod.end("main", 137, "OOMKilled", "").save()
			handler := w.podWith(podSpec(nil, []string{"main"}))
			handler.label("workflows.argoproj.io/on-exit", "true").annotate("workflows.argoproj.io/node-id", "exit")
			handler.scheduled().start("main").exit("main", 1)
			w.end("Failed", "")
			s.expectCause("out-of-memory@unit")
		},
		"look-alike: keeps its nodes in a database, and a step fails": func(s *story) {
			w, pod := offloaded(s)
			pod.exit("main", 1)
			w.end("Failed", "child 'unit' failed")
			s.expectCause("step-failed@unit")
		},
		"has the end of a log in its messages": func(s *story) {
			w, pod := s.argoInItsTests()
			pod.exit("main", 1)
			message := "main: Error (exit code 1): row of ada rejected\nlast time it was OOMKilled"
			w.node("unit", "", "", "Failed", message).end("Failed", message)
			assert.Equal(s.t, "main: Error (exit code 1)", s.expectCause("step-failed@unit").GetMessage())
			s.expectNoEventHolds("of ada")
		},
		"is retried long after it failed, and pruned": func(s *story) {
			w, pod := s.argoInItsTests()
			pod.exit("main", 1)
			w.node("unit", "", "", "Failed", "").end("Failed", "")
			s.wait(30)
			w.label("reviewed", "true").save()
			first := s.expectEnd("failed PA(F) step-failed Failed@unit")
			w.status["phase"], w.status["startedAt"], w.status["finishedAt"] = "Running", s.stamp(), nil
			delete(w.nodes, "unit")
			pod.remove()
			w.node("unit", "Pod", "tests", "Running", "").save().terminate()
			s.wait(3)
			second := s.expectEnd("aborted PA(A) deleted WorkflowDeleted@unit")
			assert.Equal(s.t, "uid-e2e-x7", first.GetId())
			assert.Equal(s.t, fmt.Sprint("uid-e2e-x7-", second.GetStartedAt().GetSeconds()), second.GetId())
		},
	})
}
