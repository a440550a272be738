package kubelet

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"
)

// Tekton's controller sets this annotation once a pod's first step may begin.
const tektonReadyAnnotation = "tekton.dev/ready"

// A tektonResult is an entry of the termination message from which the controller reads how a step went.
type tektonResult struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	Type  int    `json:"type"`
}

const tektonInternalResult = 3

func (c Container) isTektonStep() bool {
	return slices.Equal(c.Command, []string{"/tekton/bin/entrypoint"})
}

// tektonFlag returns the value of one of the entrypoint's flags, or "".
func (c Container) tektonFlag(name Step) string {
	if at := slices.Index(c.Args, name); at >= 0 && at+1 < len(c.Args) {
		return string(c.Args[at+1])
	}
	return ""
}

// runTektonStep does what Tekton's entrypoint does around a step's script. All steps' containers start together, and
// each waits for the one before.
func (w *podWorker) runTektonStep(ctx context.Context, c Container, script []Step, log *containerLog) terminatedState {
	previous := w.tektonStepBefore(c)
	turn := w.tektonReady
	if previous != "" {
		turn = w.containers[previous].ended
	}
	if c.tektonFlag("-wait_file") != "" && !w.block(ctx, turn.fired, nil) {
		// A Go program that runs as process 1 exits with 2 on SIGTERM.
		return terminatedState{ExitCode: 2, Reason: "Error"}
	}

	results := []tektonResult{{"StartedAt", time.Now().Format("2006-01-02T15:04:05.000Z07:00"), tektonInternalResult}}
	ended := func(code int32, reason string, more ...tektonResult) terminatedState {
		message, _ := json.Marshal(append(results, more...)) // strings and numbers always can be
		return terminatedState{ExitCode: code, Reason: reason, Message: string(message)}
	}
	if previous != "" && !w.hasSucceeded(previous) {
		log.append("Skipping step because a previous step failed")
		return ended(1, "Error", tektonResult{"Reason", "Skipped", tektonInternalResult})
	}
	if timeout, err := time.ParseDuration(c.tektonFlag("-timeout")); err == nil && timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	switch end := w.runScript(ctx, c.Name, script, log); {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return ended(1, "Error", tektonResult{"Reason", "TimeoutExceeded", tektonInternalResult})
	case end.ExitCode == exitTerminated:
		// The entrypoint exits with -1 when a signal ends the step's process.
		return ended(255, "Error")
	case end.ExitCode != 0 && c.tektonFlag("-on_error") == "continue":
		return ended(0, "Completed", tektonResult{"ExitCode", strconv.Itoa(int(end.ExitCode)), tektonInternalResult})
	default:
		return ended(end.ExitCode, end.Reason)
	}
}

// tektonStepBefore returns the container that writes the file for which a step waits, or "".
func (w *podWorker) tektonStepBefore(step Container) string {
	for _, c := range w.pod.Spec.Containers {
		if c.isTektonStep() && c.tektonFlag("-post_file") == step.tektonFlag("-wait_file") {
			return c.Name
		}
	}
	return ""
}

func (w *podWorker) hasSucceeded(container string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return succeeded(containerStatus{State: w.states[container]})
}
