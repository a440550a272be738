// Package testkubetest reads the Jobs of Testkube's classic Tests.
//
// A runner can exit with 0 after a failed test. The verdict is then only in its log, or in Testkube's webhook.
package testkubetest

import (
	"regexp"
	"strings"
	"time"

	json "github.com/goccy/go-json"

	"github.com/syncsleuth/syncsleuth/services/watcher/engines/engine"
	"github.com/syncsleuth/syncsleuth/services/watcher/engines/job"
	"github.com/syncsleuth/syncsleuth/services/watcher/observe"
)

// verdictLag is how long a Complete Job waits for the log or the webhook to say otherwise.
const verdictLag = 5 * time.Second

// Engine claims the Jobs that carry a Test's labels.
var Engine = engine.Engine{
	Name:  "testkube-test",
	Kinds: []observe.Kind{observe.Jobs},
	Claim: func(meta *observe.Meta) engine.Run {
		if meta.Labels["test-name"] == "" || meta.Labels["test-type"] == "" && meta.Labels["executor"] == "" {
			return nil
		}
		return &run{}
	},
}

type run struct {
	job.Run

	id, test, version string
	verdict           string
}

func (r *run) Update(in *observe.Input) error {
	object, err := r.Read(in)
	if err != nil {
		return err
	}
	r.id, r.test = in.Meta.Name, in.Meta.Labels["test-name"]
	r.version = engine.ImageVersion(object.Images(), "testkube-")
	return nil
}

func (r *run) State(scene engine.Scene) engine.State {
	state := r.Run.State(scene)
	run := state.Run
	run.Id, run.Workflow, run.EngineVersion = r.id, r.test, r.version
	passed := state.Outcome != nil && state.Outcome.Failure == nil
	for _, step := range run.GetSteps() {
		if step.GetRef() != r.id {
			continue
		}
		step.Name = "Run the test"
		switch {
		case step.GetStatus() != engine.Success:
		case r.failed():
			step.Status = engine.Failed
		case r.verdict == "" && !passed:
			step.Status, step.FinishedAt, step.ExitCode = engine.Running, nil, nil
		}
	}
	switch {
	case !passed:
	case r.failed():
		failure := engine.Failure(engine.StepFailed, "TestFailed", "The runner reported the status "+r.verdict, state.Outcome.At)
		failure.Step = r.id
		if len(scene.Pods) > 0 {
			failure.Pod = scene.Pods[len(scene.Pods)-1].Name
		}
		state.Outcome = engine.Ended(failure)
	case r.verdict == "":
		state.Outcome.Note = "No verdict was read from the runner's log: passed means only that it exited with 0."
		if !scene.Deleting {
			state.Patience = verdictLag
		}
	}
	return state
}

func (r *run) failed() bool { return r.verdict != "" && r.verdict != "passed" }

// A result holds the test's whole output, so its line is often cut short and is no longer JSON. Quotes in that
// output are escaped, and cannot match.
var verdict = regexp.MustCompile(`"result": ?\{[^{}]*?"status": ?"(passed|failed|timeout|aborted)"`)

func verdictOf(line string) string {
	if strings.HasPrefix(line, "{") {
		if match := verdict.FindStringSubmatch(line); match != nil {
			return strings.Clone(match[1])
		}
	}
	return ""
}

func (r *run) ReadLog(_ time.Time, container, line string) bool {
	found := verdictOf(line)
	if container != r.id || found == "" {
		return false
	}
	r.verdict = found
	return true
}

func (*run) Split(string) func(string) engine.Line {
	return func(line string) engine.Line {
		if verdictOf(line) != "" {
			return engine.Line{Hidden: true, Control: true}
		}
		var entry struct {
			Type    string `json:"type"`
			Content string `json:"content"`
		}
		if strings.HasPrefix(line, "{") && json.Unmarshal([]byte(line), &entry) == nil && entry.Type != "" && entry.Content != "" {
			line = strings.TrimRight(entry.Content, "\n")
		}
		return engine.Line{Text: line}
	}
}
