package kubelet

import (
	"context"
	"fmt"
	"time"
)

// A real kubelet restarts a container at once the first time, and then backs off from 10 s to 5 min.
const (
	firstRestartBackOff = 10 * time.Second
	lastRestartBackOff  = 5 * time.Minute
)

// restarts is what a container's status says of its earlier runs.
type restarts struct {
	count int
	last  containerState
}

func (w *podWorker) restartsContainers() bool { return w.pod.Spec.RestartPolicy == "Always" }

// runAndRestart runs a container and, under the restart policy Always, runs it again whenever it ends.
func (w *podWorker) runAndRestart(ctx context.Context, container Container, script []Step) {
	name := container.Name
	for backOff := time.Duration(0); ; backOff = min(max(2*backOff, firstRestartBackOff), lastRestartBackOff) {
		w.runContainer(ctx, container, script)
		w.mu.Lock()
		end := w.states[name]
		w.mu.Unlock()
		if !w.restartsContainers() || end.Terminated == nil || !w.block(ctx, nil, time.After(time.Second)) {
			return
		}
		w.mu.Lock()
		earlier := restarts{count: w.restarts[name].count, last: end}
		w.restarts[name] = earlier
		w.mu.Unlock()
		if backOff > 0 {
			w.event(ctx, name, "Warning", "BackOff", "Back-off restarting failed container "+name+" in pod "+w.pod.Name)
			message := fmt.Sprintf("back-off %s restarting failed container=%s pod=%s", backOff, name, w.pod.Name)
			w.setState(ctx, name, containerState{Waiting: &waitingState{Reason: "CrashLoopBackOff", Message: message}})
			if !w.block(ctx, nil, time.After(backOff)) {
				return
			}
		}
		earlier.count++
		w.mu.Lock()
		w.restarts[name] = earlier
		w.mu.Unlock()
	}
}
