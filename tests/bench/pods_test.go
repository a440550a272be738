//go:build bench

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

const podsPerDeployment = 20

// TestManyPods compares the resident memory of the watcher, which also reads the pods' Deployments and ReplicaSets,
// with that of a process that holds only the pods in an informer.
func TestManyPods(t *testing.T) {
	count := max(scaled(100_000), podsPerDeployment)
	apps := newFleet(fleetSpec{applications: count / podsPerDeployment}, time.Now()).apps
	server := &fakeAPIServer{version: 1, lists: servingObjects(apps, podsPerDeployment)}
	server.Server = httptest.NewServer(server)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	env := newTestEnv(t)
	resident := func(p *cluster.Process, health string) (now, peak size) {
		defer env.end(p)
		require.NoError(t, p.WaitReady(t.Context(), func() error {
			_, err := stack.Get(health, "/readyz")
			return err
		}))
		awaitIdle(t, p)
		time.Sleep(settleTime)
		return memory(t, "VmRSS", p), memory(t, "VmHWM", p)
	}

	health := cluster.FreeAddress()
	kubeconfig := env.Write("kubeconfig", server.kubeconfig())
	watcher := env.service("watcher", "watcher", "--kubeconfig", kubeconfig, "--http-listen", health)
	ours, ourPeak := resident(watcher, health)
	// Each Deployment is published as an object and as a workload.
	require.GreaterOrEqual(t, int(env.streamState("SYNCSLEUTH_ACTIVITY").Msgs), 2*(count/podsPerDeployment))
	health = cluster.FreeAddress()
	theirs, theirPeak := resident(env.Start(asRole(t, "informer", "informer", server.URL, health)), health)
	env.stop()

	report(t, fmt.Sprintf("Memory of the watcher with %d pods", count),
		fmt.Sprintf("%s (peak %s), 1/%.1f", ours, ourPeak, float64(theirs/ours)),
		fmt.Sprintf("%s (peak %s), a client-go informer", theirs, theirPeak), "1/5", ours*5 <= theirs)
}

// informer holds every pod of the API server at args[0], and then answers at args[1]. It first returns its free memory
// to the system.
func informer(ctx context.Context, args []string) error {
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		address := fmt.Sprintf("%s/api/v1/pods?limit=%d&continue=%s", args[0], options.Limit, options.Continue)
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if err != nil {
			return nil, err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		pods := &corev1.PodList{}
		return pods, json.NewDecoder(response.Body).Decode(pods)
	}
	idle := func(context.Context, metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil }
	// The fake API server cannot stream a list.
	if err := os.Setenv("KUBE_FEATURE_WatchListClient", "false"); err != nil {
		return err
	}
	source := &cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: idle}
	pods := cache.NewSharedInformer(source, &corev1.Pod{}, 0)
	go pods.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), pods.HasSynced)
	debug.FreeOSMemory()
	return http.ListenAndServe(args[1], http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})) //nolint:gosec
}

// servingObjects returns each Application's first Deployment, with its ReplicaSet and that many ready pods, by
// resource. A pod has one container.
func servingObjects(apps []*application, replicas int) map[string][][]byte {
	const at = `"2026-01-01T00:00:00Z"`
	var conditions []string
	for _, c := range []string{"PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"} {
		conditions = append(conditions, fmt.Sprintf(`{"type":%q,"status":"True","lastTransitionTime":%s}`, c, at))
	}
	var variables []string
	for i := range 10 {
		variables = append(variables, fmt.Sprintf(`{"name":"SETTING_%d","value":"a value of ordinary length"}`, i))
	}
	lists, id := map[string][][]byte{}, 0
	add := func(resource, name, namespace, owner, body string) string {
		id++
		lists[resource] = append(lists[resource], fmt.Appendf(nil,
			`{"metadata":{"name":%q,"namespace":%q,"uid":%q,"resourceVersion":"1","generation":1,"creationTimestamp":%s,`+
				`"labels":{"app":"api","pod-template-hash":"7d9c6b5f48"},"ownerReferences":[%s],"managedFields":%s},%s}`,
			name, namespace, uid(id), at, owner, podManagers, body))
		return fmt.Sprintf(`"apiVersion":"apps/v1","name":%q,"uid":%q,"controller":true}`, name, uid(id))
	}
	for d, a := range apps {
		name, namespace := a.name+"-0", a.namespace
		id = 1<<24 + a.id*(replicas+2) // The fleet's own ids are lower.
		image := fmt.Sprintf(`"registry.example.com/%s:1.0"`, name)
		spec := `"containers":[{"name":"api","image":` + image + `,"env":` + jsonArray(variables...) +
			`,"ports":[{"containerPort":8080,"protocol":"TCP"}],` +
			`"resources":{"requests":{"cpu":"100m","memory":"128Mi"},"limits":{"memory":"256Mi"}},` +
			`"readinessProbe":{"httpGet":{"path":"/ready","port":8080,"scheme":"HTTP"},"periodSeconds":10},` +
			`"terminationMessagePath":"/dev/termination-log","terminationMessagePolicy":"File",` +
			`"imagePullPolicy":"IfNotPresent"}],"restartPolicy":"Always","terminationGracePeriodSeconds":30,` +
			`"dnsPolicy":"ClusterFirst","securityContext":{},"schedulerName":"default-scheduler"`
		workload := fmt.Sprintf(`"spec":{"replicas":%d,"template":{"spec":{%s}}},"status":{"observedGeneration":1,`+
			`"replicas":%[1]d,"updatedReplicas":%[1]d,"readyReplicas":%[1]d,"availableReplicas":%[1]d}`,
			replicas, spec)
		deployment := add("deployments", name, namespace, "", workload)
		set := add("replicasets", name+"-7d9c6b5f48", namespace, `{"kind":"Deployment",`+deployment, workload)
		// Admission adds the tolerations and the volume to every pod.
		pod := `"spec":{` + spec + `,"nodeName":"worker-1","serviceAccountName":"default","tolerations":[` +
			`{"key":"node.kubernetes.io/not-ready","operator":"Exists","effect":"NoExecute","tolerationSeconds":300},` +
			`{"key":"node.kubernetes.io/unreachable","operator":"Exists","effect":"NoExecute","tolerationSeconds":300}],` +
			`"volumes":[{"name":"kube-api-access-448jz","projected":{"sources":[{"serviceAccountToken":{"path":"token"}},` +
			`{"configMap":{"name":"kube-root-ca.crt","items":[{"key":"ca.crt","path":"ca.crt"}]}},{"downwardAPI":{"items":` +
			`[{"path":"namespace","fieldRef":{"apiVersion":"v1","fieldPath":"metadata.namespace"}}]}}]}}]},` +
			`"status":{"phase":"Running","hostIP":"10.0.0.1","podIP":"10.1.0.1","qosClass":"Burstable","startTime":` + at +
			`,"conditions":` + jsonArray(conditions...) + `,"containerStatuses":[{"name":"api","ready":true,"image":` +
			image + `,"imageID":"sha256:` + commit(d) + `","containerID":"containerd://` + commit(d) +
			`","state":{"running":{"startedAt":` + at + `}}}]}`
		for p := range replicas {
			add("pods", fmt.Sprintf("%s-7d9c6b5f48-%05d", name, p), namespace, `{"kind":"ReplicaSet",`+set, pod)
		}
	}
	return lists
}
