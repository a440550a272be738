package kubelet

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
)

// exitTerminated is the exit code of a container that SIGTERM ended.
const exitTerminated = 143

// A podWorker takes one pod from its binding to its deletion.
type podWorker struct {
	client dynamic.Interface
	logs   *logStore
	pod    pod

	// killed fires when the pod is deleted or passes its deadline.
	killed, deleted, tektonReady *latch
	containers                   map[string]*containerSignals

	// mu guards the states, and keeps status updates in order.
	mu         sync.Mutex
	started    metav1.Time
	states     map[string]containerState
	restarts   map[string]restarts
	conditions map[string]condition
	expired    bool
}

// containerSignals are what others can tell a container, or learn of it.
type containerSignals struct {
	released         chan struct{}
	signalled, ended *latch
}

// A latch is a channel that closes the first time it is fired.
type latch struct {
	fired chan struct{}
	fire  func()
}

func newLatch() *latch {
	fired := make(chan struct{})
	return &latch{fired, sync.OnceFunc(func() { close(fired) })}
}

func newPodWorker(client dynamic.Interface, logs *logStore, pod pod) *podWorker {
	w := &podWorker{
		client: client, logs: logs, pod: pod, started: metav1.Now(),
		killed: newLatch(), deleted: newLatch(), tektonReady: newLatch(),
		containers: map[string]*containerSignals{},
		states:     map[string]containerState{},
		restarts:   map[string]restarts{},
		conditions: map[string]condition{},
	}
	reason := "ContainerCreating"
	if len(pod.Spec.InitContainers) > 0 {
		reason = "PodInitializing"
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		w.containers[container.Name] = &containerSignals{make(chan struct{}, 1), newLatch(), newLatch()}
		w.states[container.Name] = containerState{Waiting: &waitingState{Reason: reason}}
	}
	return w
}

func (w *podWorker) release(container string) {
	if signals, known := w.containers[container]; known {
		select {
		case signals.released <- struct{}{}:
		default:
		}
	}
}

func (w *podWorker) delete() {
	w.deleted.fire()
	w.killed.fire()
}

// expire kills a pod that has not finished by its activeDeadlineSeconds.
func (w *podWorker) expire() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if phase := w.status(false).Phase; phase == "Pending" || phase == "Running" {
		w.expired = true
		w.killed.fire()
	}
}

func (w *podWorker) run(ctx context.Context) {
	w.publishStatus(ctx, false)
	if seconds := w.pod.Spec.ActiveDeadlineSeconds; seconds > 0 {
		defer time.AfterFunc(time.Duration(seconds)*time.Second, w.expire).Stop()
	}
	initialized := w.runInitContainers(ctx)
	if initialized {
		var containers sync.WaitGroup
		for _, container := range w.pod.Spec.Containers {
			script := container.script(w.restartsContainers())
			containers.Go(func() { w.runAndRestart(ctx, container, script) })
		}
		containers.Wait()
	}

	w.block(ctx, nil, nil)
	w.publishStatus(ctx, true)
	select {
	case <-w.deleted.fired:
	case <-ctx.Done():
	}
	now := metav1.NewDeleteOptions(0)
	now.Preconditions = metav1.NewUIDPreconditions(string(w.pod.UID))
	err := w.client.Resource(pods).Namespace(w.pod.Namespace).Delete(ctx, w.pod.Name, *now)
	if !apierrors.IsConflict(err) {
		w.logError(ctx, "delete", err)
	}
}

func (w *podWorker) runInitContainers(ctx context.Context) bool {
	for _, container := range w.pod.Spec.InitContainers {
		passed := w.runContainer(ctx, container, container.script(false))
		if !passed {
			return false
		}
	}
	return true
}

// runContainer reports whether the container exited with 0.
func (w *podWorker) runContainer(ctx context.Context, container Container, script []Step) bool {
	defer w.containers[container.Name].ended.fire()
	select {
	case <-w.killed.fired:
		return false
	default:
	}
	name := container.Name
	if strings.HasSuffix(container.Image, ":"+MissingTag) {
		w.failToPull(ctx, container)
		return false
	}
	if len(script) > 0 {
		if reason, stuck := strings.CutPrefix(string(script[0]), "cannot-start "); stuck {
			message := fmt.Sprintf("container %q cannot start", name)
			w.event(ctx, name, "Warning", "Failed", "Error: "+reason)
			w.setState(ctx, name, containerState{Waiting: &waitingState{Reason: reason, Message: message}})
			return false
		}
	}

	if !w.awaitConfigMaps(ctx, container) {
		return false
	}
	output := w.logs.open(w.pod.Namespace, w.pod.Name, name)
	w.event(ctx, name, "Normal", "Created", "Created container: "+name)
	w.event(ctx, name, "Normal", "Started", "Started container "+name)
	started := metav1.Now()
	w.setState(ctx, name, containerState{Running: &runningState{StartedAt: started}})

	end := w.runCommand(ctx, container, script, output)
	output.close()
	end.StartedAt, end.FinishedAt = started, metav1.Now()
	w.setState(ctx, name, containerState{Terminated: &end})
	return end.ExitCode == 0
}

// runCommand runs the container's script, inside whatever an engine has wrapped it in.
func (w *podWorker) runCommand(ctx context.Context, c Container, script []Step, output *containerLog) terminatedState {
	process, terminate := context.WithCancel(ctx)
	defer terminate()
	go w.probe(process, c, terminate)
	go func() {
		select {
		case <-w.containers[c.Name].signalled.fired:
			terminate()
		case <-process.Done():
		}
	}()
	switch {
	case c.isTektonStep():
		return w.runTektonStep(process, c, script, output)
	case c.isArgoWait():
		return w.runArgoWait(ctx, process)
	default:
		return w.runScript(process, c.Name, script, output)
	}
}

// runScript ends with exitTerminated if the pod is killed or the context ends.
func (w *podWorker) runScript(ctx context.Context, name string, script []Step, output *containerLog) terminatedState {
	var message string
	ended := func(code int32, reason string) terminatedState {
		return terminatedState{ExitCode: code, Reason: reason, Message: message}
	}
	for _, step := range script {
		verb, argument, _ := strings.Cut(string(step), " ")
		duration, durationErr := time.ParseDuration(argument)
		code, codeErr := strconv.ParseInt(argument, 10, 32)
		alive := true
		switch {
		case verb == "log":
			output.append(argument)
		case verb == "message":
			message = argument
		case verb == "hold":
			alive = w.block(ctx, w.containers[name].released, nil)
		case verb == "work" && durationErr == nil:
			alive = w.block(ctx, nil, time.After(duration))
		case verb == "require":
			if got, want, _ := strings.Cut(argument, " "); got != want {
				return ended(1, "Error")
			}
		case verb == "oom":
			return ended(137, "OOMKilled")
		case verb == "exit" && codeErr == nil && code == 0:
			return ended(0, "Completed")
		case verb == "exit" && codeErr == nil:
			return ended(int32(code), "Error")
		default:
			message = fmt.Sprintf("the stand-in kubelet does not know the step %q", step)
			return ended(128, "StartError")
		}
		if !alive {
			w.event(ctx, name, "Normal", "Killing", "Stopping container "+name)
			return ended(exitTerminated, "Error")
		}
	}
	return ended(0, "Completed")
}

// block waits for either channel, and reports false if the pod is killed first.
func (w *podWorker) block(ctx context.Context, released <-chan struct{}, elapsed <-chan time.Time) bool {
	select {
	case <-released:
		return true
	case <-elapsed:
		return true
	case <-w.killed.fired:
		return false
	case <-ctx.Done():
		return false
	}
}

func (w *podWorker) event(ctx context.Context, container, eventType, reason, message string) {
	list := "containers"
	if slices.ContainsFunc(w.pod.Spec.InitContainers, func(c Container) bool { return c.Name == container }) {
		list = "initContainers"
	}
	now := metav1.Now()
	event := &unstructured.Unstructured{Object: fields{
		"apiVersion": "v1", "kind": "Event", "metadata": fields{"generateName": w.pod.Name + "-"},
		"involvedObject": fields{
			"apiVersion": "v1", "kind": "Pod", "namespace": w.pod.Namespace, "name": w.pod.Name, "uid": w.pod.UID,
			"fieldPath": fmt.Sprintf("spec.%s{%s}", list, container),
		},
		"type": eventType, "reason": reason, "message": message,
		"source":         fields{"component": "kubelet", "host": NodeName},
		"firstTimestamp": now, "lastTimestamp": now, "count": 1,
	}}
	_, err := w.client.Resource(events).Namespace(w.pod.Namespace).Create(ctx, event, metav1.CreateOptions{})
	if !apierrors.HasStatusCause(err, "NamespaceTerminating") {
		w.logError(ctx, "record an Event for", err)
	}
}

// logError logs an error, unless it only says that the pod or the cluster is gone.
func (w *podWorker) logError(ctx context.Context, action string, err error) {
	if err != nil && ctx.Err() == nil && !apierrors.IsNotFound(err) {
		log.Printf("kubelet: cannot %s pod %s/%s: %v", action, w.pod.Namespace, w.pod.Name, err)
	}
}
