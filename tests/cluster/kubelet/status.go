package kubelet

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func (w *podWorker) setState(ctx context.Context, container string, state containerState) {
	w.mu.Lock()
	w.states[container] = state
	w.mu.Unlock()
	w.publishStatus(ctx, false)
}

func (w *podWorker) publishStatus(ctx context.Context, killed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The UID makes the patch fail on a later pod of the same name.
	patch, err := json.Marshal(fields{"metadata": fields{"uid": w.pod.UID}, "status": w.status(killed)})
	if err == nil {
		_, err = w.client.Resource(pods).Namespace(w.pod.Namespace).
			Patch(ctx, w.pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: "kubelet"}, "status")
	}
	w.logError(ctx, "update", err)
}

// status sums up the containers' states. A pod that is killed before it has finished has failed.
func (w *podWorker) status(killed bool) podStatus {
	inits, mains := w.statusesOf(w.pod.Spec.InitContainers), w.statusesOf(w.pod.Spec.Containers)
	status := podStatus{
		StartTime:             w.started,
		InitContainerStatuses: inits,
		ContainerStatuses:     mains,
		Conditions: []condition{
			w.condition("Initialized", every(inits, succeeded)),
			w.condition("ContainersReady", every(mains, ready)),
			w.condition("Ready", every(mains, ready)),
		},
	}
	switch {
	case w.expired && (killed || every(mains, ended)):
		status.Phase, status.Reason = "Failed", "DeadlineExceeded"
		status.Message = "Pod was active on the node longer than the specified deadline"
	case w.restartsContainers() && !killed && every(mains, hasRun):
		status.Phase = "Running"
	case every(mains, succeeded):
		status.Phase = "Succeeded"
	case killed || every(mains, ended) || slices.ContainsFunc(inits, failed):
		status.Phase = "Failed"
	case slices.ContainsFunc(mains, waiting):
		status.Phase = "Pending"
	default:
		status.Phase = "Running"
	}
	return status
}

func (w *podWorker) statusesOf(containers []Container) []containerStatus {
	var statuses []containerStatus
	for _, container := range containers {
		state := w.states[container.Name]
		up := state.Running != nil
		statuses = append(statuses, containerStatus{
			Name:    container.Name,
			Image:   container.Image,
			State:   state,
			Ready:   up && !container.failsProbe(container.ReadinessProbe),
			Started: up,

			LastState:    w.restarts[container.Name].last,
			RestartCount: w.restarts[container.Name].count,
		})
	}
	return statuses
}

// condition returns a pod condition. Its lastTransitionTime changes only when its status does.
func (w *podWorker) condition(kind string, holds bool) condition {
	status := "False"
	if holds {
		status = "True"
	}
	if w.conditions[kind].Status != status {
		w.conditions[kind] = condition{Type: kind, Status: status, LastTransitionTime: metav1.Now()}
	}
	return w.conditions[kind]
}

func every(statuses []containerStatus, holds func(containerStatus) bool) bool {
	return !slices.ContainsFunc(statuses, func(s containerStatus) bool { return !holds(s) })
}

func waiting(s containerStatus) bool   { return s.State.Waiting != nil }
func ready(s containerStatus) bool     { return s.Ready }
func ended(s containerStatus) bool     { return s.State.Terminated != nil }
func hasRun(s containerStatus) bool    { return !waiting(s) || s.LastState.Terminated != nil }
func succeeded(s containerStatus) bool { return ended(s) && s.State.Terminated.ExitCode == 0 }
func failed(s containerStatus) bool    { return ended(s) && !succeeded(s) }
