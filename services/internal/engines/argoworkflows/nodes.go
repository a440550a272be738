package argoworkflows

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/engines/engine"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
)

const (
	maxUnpacked = 32 << 20
	maxDepth    = 20
)

type node struct {
	summary

	ID       string `json:"id"`
	Name     string `json:"displayName"`
	Type     string `json:"type"`
	Boundary string `json:"boundaryID"`
	Outputs  struct {
		ExitCode string `json:"exitCode"`
	} `json:"outputs"`

	// hook is set if the node belongs to an exit handler or a lifecycle hook.
	hook bool
	// passedOnRetry is set if the node failed, but another attempt of it or of a template around it passed.
	passedOnRetry bool
}

// isGroup reports whether the node contains other nodes.
func (n node) isGroup() bool { return n.Type == "Steps" || n.Type == "DAG" }

// isWork reports whether the node does work. A node that is neither a group nor work only orders other nodes.
func (n node) isWork() bool {
	return !n.isGroup() && n.Type != "StepGroup" && n.Type != "TaskGroup" && n.Type != "Retry"
}

var (
	// A hook is named after the node that triggers it. An attempt under a retryStrategy ends in its number, as in (2).
	hookName      = regexp.MustCompile(`\.(onExit|hooks\.[\w-]+)(\(\d+\))?$`)
	attemptNumber = regexp.MustCompile(`\(\d+\)$`)
)

// task identifies a step across its attempts.
type task struct{ boundary, name string }

func (n node) task() task { return task{n.Boundary, attemptNumber.ReplaceAllString(n.Name, "")} }

type nodeStatus struct {
	Nodes      map[string]node `json:"nodes"`
	Compressed string          `json:"compressedNodes"`
	Offloaded  string          `json:"offloadNodeStatusVersion"`
}

// read returns the nodes that are steps, in order of their start, and a note if it had to leave any out.
func (s nodeStatus) read() (nodes []node, note string) {
	switch {
	case s.Offloaded != "":
		note = "The steps are in Argo's database, not in the Workflow."
	case s.Compressed != "" && Unpack(s.Compressed, &s.Nodes) != nil:
		note = fmt.Sprintf("The compressed steps are not gzip or zstd, or exceed %d MiB.", maxUnpacked>>20)
	}
	passed := map[task]bool{}
	for _, n := range s.Nodes {
		if n.Phase == "Succeeded" && n.Name != "" {
			passed[n.task()] = true
		}
	}
	for id, n := range s.Nodes {
		if !n.isGroup() && !n.isWork() {
			continue
		}
		n.ID, n.Message = id, engine.WithoutOutput(n.Message)
		for outer, depth := n, 0; n.failed() && outer.Type != "" && depth < maxDepth; depth++ {
			n.hook = n.hook || hookName.MatchString(outer.Name)
			n.passedOnRetry = n.passedOnRetry || passed[outer.task()]
			outer = s.Nodes[outer.Boundary]
		}
		nodes = append(nodes, n)
	}
	slices.SortFunc(nodes, func(a, b node) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID)) })
	if spare := len(nodes) - engine.MaxSteps; spare > 0 {
		note = fmt.Sprintf("Only %d steps are shown at a time.", engine.MaxSteps)
		nodes = slices.DeleteFunc(nodes, func(n node) bool {
			drop := spare > 0 && n.isWork() && (n.Phase == "Succeeded" || n.Phase == "Skipped" || n.Phase == "Omitted")
			if drop {
				spare--
			}
			return drop
		})
		nodes = slices.Clone(nodes[:min(len(nodes), engine.MaxSteps)])
	}
	return nodes, note
}

// wasShutDown reports whether the controller ended the node because its Workflow was stopped or terminated.
func (n node) wasShutDown() bool { return strings.Contains(n.Message, "with strategy") }

// keepWhyStopped gives each node that the controller stopped its earlier message again. If the Workflow goes on, as for
// an exit handler, the controller replaces that message with the exit code that its own signal caused.
func keepWhyStopped(nodes, earlier []node) {
	for _, was := range earlier {
		if !was.failed() || !was.wasShutDown() && causeOf(was.Message) != engine.Deadline {
			continue
		}
		same := func(n node) bool { return n.ID == was.ID && n.Started.Equal(was.Started) && n.failed() }
		if at := slices.IndexFunc(nodes, same); at >= 0 {
			nodes[at].Message = was.Message
		}
	}
}

// Unpack decodes the JSON in a large Workflow's status.compressedNodes.
func Unpack(encoded string, into any) error {
	packed, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return err
	}
	var reader io.Reader
	reader, err = gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		decoder, err := zstd.NewReader(bytes.NewReader(packed),
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxUnpacked))
		if err != nil {
			return err
		}
		defer decoder.Close()
		reader = decoder
	}
	return json.NewDecoder(io.LimitReader(reader, maxUnpacked)).Decode(into)
}

// steps returns the tree of steps, with each node under the template that called it. The entry template stands for the
// run itself, and is not a step.
func (r *run) steps(runPods []*engine.Pod) []*v1.Step {
	groups := map[string]bool{}
	for _, n := range r.nodes {
		groups[n.ID] = n.isGroup() && n.ID != r.name
	}
	members := map[string][]node{}
	for _, n := range r.nodes {
		if !groups[n.Boundary] {
			n.Boundary = ""
		}
		if n.ID != r.name || n.isWork() {
			members[n.Boundary] = append(members[n.Boundary], n)
		}
	}
	var build func(group string, depth int) []*v1.Step
	build = func(group string, depth int) (steps []*v1.Step) {
		for _, n := range members[group] {
			step := n.step(podOf(runPods, n.ID))
			if depth < maxDepth {
				step.Children = build(n.ID, depth+1)
			}
			steps = append(steps, step)
		}
		return steps
	}
	return build("", 1)
}

func (n node) step(pod *engine.Pod) *v1.Step {
	step := &v1.Step{
		Ref:        n.ID,
		Name:       engine.Name(cmp.Or(n.Name, n.ID)),
		Status:     engine.Queued,
		Message:    engine.Message(n.Message),
		StartedAt:  observe.Timestamp(n.Started),
		FinishedAt: observe.Timestamp(n.Finished),
	}
	if code, err := strconv.ParseInt(n.Outputs.ExitCode, 10, 32); err == nil {
		step.ExitCode = proto.Int32(int32(code))
	}
	switch n.Phase {
	case "Running":
		step.Status = engine.Running
		if n.Type == "Suspend" {
			step.Status = engine.Paused
		}
	case "Succeeded":
		step.Status = engine.Success
	case "Skipped", "Omitted":
		step.Status = engine.Skipped
	case "Failed", "Error":
		step.Status = n.failedStatus(pod)
	default:
		step.QueuedAt, step.StartedAt = step.GetStartedAt(), nil
	}
	return step
}

func (n node) failedStatus(pod *engine.Pod) v1.StepStatus {
	cause := causeOf(n.Message)
	if pod != nil && cause == engine.StepFailed {
		cause = pod.Failure().GetCause()
	}
	switch {
	case cause == engine.Deadline:
		return engine.TimedOut
	case cause == engine.Deleted, cause == engine.Evicted, n.wasShutDown():
		return engine.Aborted
	default:
		return engine.Failed
	}
}
