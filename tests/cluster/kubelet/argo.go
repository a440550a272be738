package kubelet

import (
	"context"
	"net/http"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const argoPrefix = "workflows.argoproj.io/"

var taskResults = schema.GroupVersionResource{
	Group: "argoproj.io", Version: "v1alpha1", Resource: "workflowtaskresults",
}

func (c Container) isArgoWait() bool {
	return len(c.Command) > 1 && c.Command[0] == "argoexec" && c.Command[1] == "wait"
}

// runArgoWait does what the container wait of Argo Workflows does. It outlasts the container main, and tells the
// controller through a WorkflowTaskResult when the step's outputs are complete. It passes even if it is told to stop.
func (w *podWorker) runArgoWait(ctx, process context.Context) terminatedState {
	w.reportTaskResult(ctx, false)
	if main, known := w.containers["main"]; known {
		w.block(process, main.ended.fired, nil)
	}
	w.reportTaskResult(ctx, true)
	return terminatedState{Reason: "Completed"}
}

func (w *podWorker) reportTaskResult(ctx context.Context, complete bool) {
	node := w.pod.Annotations[argoPrefix+"node-id"]
	result := &unstructured.Unstructured{Object: fields{
		"apiVersion": "argoproj.io/v1alpha1", "kind": "WorkflowTaskResult",
	}}
	result.SetName(node)
	result.SetOwnerReferences(w.pod.OwnerReferences)
	result.SetLabels(map[string]string{
		argoPrefix + "workflow":                 w.pod.Labels[argoPrefix+"workflow"],
		argoPrefix + "report-outputs-completed": strconv.FormatBool(complete),
	})
	_, err := w.client.Resource(taskResults).Namespace(w.pod.Namespace).
		Apply(ctx, node, result, metav1.ApplyOptions{FieldManager: "argoexec", Force: true})
	if !apierrors.HasStatusCause(err, "NamespaceTerminating") {
		w.logError(ctx, "report the result of", err)
	}
}

// exec knows one command, kill, with which Argo Workflows stops a container. It delivers the signal and then refuses
// the stream, which the controller only logs.
func (k *kubelet) exec(w http.ResponseWriter, r *http.Request) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, worker := range k.pods {
		container, known := worker.containers[r.PathValue("container")]
		asked := worker.pod.Namespace == r.PathValue("namespace") && worker.pod.Name == r.PathValue("pod")
		if asked && known && slices.Contains(r.URL.Query()["command"], "kill") {
			container.signalled.fire()
		}
	}
	http.Error(w, "the stand-in kubelet opens no streams", http.StatusNotImplemented)
}
