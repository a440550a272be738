package kubelet

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// awaitConfigMaps keeps a container waiting until the ConfigMaps of its envFrom exist. It reports false if the pod is
// killed first.
func (w *podWorker) awaitConfigMaps(ctx context.Context, c Container) bool {
	for _, source := range c.EnvFrom {
		ref := source.ConfigMapRef
		if ref == nil || ref.Optional {
			continue
		}
		exists := func() bool {
			_, err := w.client.Resource(configMaps).Namespace(w.pod.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
			return err == nil
		}
		for reported := false; !exists(); reported = true {
			if !reported {
				waiting := waitingState{"CreateContainerConfigError", fmt.Sprintf("configmap %q not found", ref.Name)}
				w.event(ctx, c.Name, "Warning", "Failed", "Error: "+waiting.Message)
				w.setState(ctx, c.Name, containerState{Waiting: &waiting})
			}
			if !w.block(ctx, nil, time.After(nextPodSync)) {
				return false
			}
		}
	}
	return true
}
