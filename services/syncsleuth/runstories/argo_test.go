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
		w.nodes[id] = fields{"displayName": id, "type": kind, "boundaryID": boundary, "startedAt": w.stamp(), "finishedAt": nil}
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
	w := argoWorkflow{s.object("argoproj.io/v1alpha1", "Workflow", "e2e-x7").label("workflows.argoproj.io/workflow-template", "e2e"), map[string]fields{}}
	w.save()
	w.status["phase"], w.status["startedAt"], w.status["nodes"] = "Running", s.stamp(), w.nodes
	w.node("e2e-x7", "Steps", "", "Running", "").node("[0]", "StepGroup", "e2e-x7", "Running", "").node("build", "Pod", "e2e-x7", "Running", "").save()
	w.node("build", "", "", "Succeeded", "").node("tests", "DAG", "e2e-x7", "Running", "").node("unit", "Pod", "tests", "Running", "").save()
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
			w.node("unit", "", "", "Failed", "Error (exit code 1)").node("unit(1)", "Pod", "tests", "Succeeded", "").node("tests", "", "", "Succeeded", "")
			w.node("approve", "Suspend", "e2e-x7", "Running", "").save()
			w.node("approve", "", "", "Succeeded", "").end("Succeeded", "")
			assert.Equal(s.t, "e2e", s.expect(append(begun, "paused PP(FP)|", "passed PP(FP)P")...).last().GetWorkflow())
			s.joinLate()
		},
		"fails, and collects the pod while its sidecar runs": func(s *story) {
			w, pod := s.argoInItsTests()
			pod.end("main", 1, "Error", "").save().terminate()
			w.node("unit", "", "", "Failed", "Error (exit code 1)").node("tests", "", "", "Failed", "").end("Failed", "child 'unit' failed")
			s.expect(append(begun, "failed PF(F) step-failed Failed@unit")...)
			s.joinLate()
		},
		"is stopped": func(s *story) {
			w, pod := s.argoInItsTests()
			w.spec["shutdown"] = "Terminate"
			w.save()
			pod.kill("main", 143)
			w.node("unit", "", "", "Failed", "workflow shutdown with strategy:  Terminate").end("Failed", "Stopped with strategy 'Terminate'")
			s.expect(append(begun, "aborted PA(A) cancelled Terminate@unit")...)
		},
		"is pruned": func(s *story) {
			w, pod := s.argoInItsTests()
			w.terminate()
			pod.terminate()
			assert.Equal(s.t, pod.name, s.expect(append(begun, "aborted PA(A) deleted WorkflowDeleted@unit")...).last().GetFailure().GetPod())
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
			w.node("unit", "", "", "Failed", "OOMKilled (exit code 137)").node("tests", "", "", "Failed", "").end("Failed", "")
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
			run := tell(s.t, s.inputs).last()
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
