// Package kubelet is a stand-in for the kubelet. It runs no containers: it reports what a container's script says,
// through pod status, Events and logs, in the order that a real kubelet does.
package kubelet

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
)

// NodeName is the cluster's only node.
const NodeName = "node-1"

type kubelet struct {
	client  dynamic.Interface
	logs    logStore
	running sync.WaitGroup

	mu   sync.Mutex
	pods map[types.UID]*podWorker
}

// Start registers the node and runs the pods that are bound to it, until stop is called.
func Start(ctx context.Context, client dynamic.Interface, certFile, keyFile string) (stop func(), err error) {
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	tlsConfig := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", tlsConfig)
	if err != nil {
		return nil, err
	}
	self := node(listener.Addr().(*net.TCPAddr))
	if _, err := client.Resource(nodes).Create(ctx, self, metav1.CreateOptions{}); err != nil {
		return nil, errors.Join(err, listener.Close())
	}

	k := &kubelet{client: client, pods: map[types.UID]*podWorker{}}
	routes := http.NewServeMux()
	routes.Handle("GET /containerLogs/", k.logs.handler())
	routes.HandleFunc("/exec/{namespace}/{pod}/{container}", k.exec)
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	k.running.Go(func() { _ = server.Serve(listener) }) // returns only once closed

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: boundPods(client),
		ObjectType:    &unstructured.Unstructured{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(pod any) { k.observe(ctx, pod.(*unstructured.Unstructured)) },
			UpdateFunc: func(_, pod any) { k.observe(ctx, pod.(*unstructured.Unstructured)) },
			DeleteFunc: k.forget,
		},
	})
	k.running.Go(func() { informer.RunWithContext(ctx) })
	return func() {
		cancel()
		_ = server.Close() // nothing is left to do about a failure
		k.running.Wait()
	}, nil
}

func boundPods(client dynamic.Interface) *cache.ListWatch {
	const selector = "spec.nodeName=" + NodeName
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = selector
			return client.Resource(pods).List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = selector
			return client.Resource(pods).Watch(ctx, options)
		},
	}
}

func (k *kubelet) observe(ctx context.Context, object *unstructured.Unstructured) {
	var pod pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod); err != nil {
		log.Printf("kubelet: cannot read pod %s/%s: %v", object.GetNamespace(), object.GetName(), err)
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	worker, known := k.pods[pod.UID]
	if !known {
		worker = newPodWorker(k.client, &k.logs, pod)
		k.pods[pod.UID] = worker
		k.running.Go(func() { worker.run(ctx) })
	}
	worker.release(pod.Annotations[ReleaseAnnotation])
	if pod.Annotations[tektonReadyAnnotation] != "" {
		worker.tektonReady.fire()
	}
	if pod.DeletionTimestamp != nil {
		worker.delete()
	}
}

func (k *kubelet) forget(object any) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	uid := object.(*unstructured.Unstructured).GetUID()
	k.mu.Lock()
	defer k.mu.Unlock()
	if worker, known := k.pods[uid]; known {
		worker.delete()
		delete(k.pods, uid)
	}
}

func node(endpoint *net.TCPAddr) *unstructured.Unstructured {
	capacity := fields{"cpu": "1000", "memory": "4Ti", "ephemeral-storage": "4Ti", "pods": "10000"}
	return &unstructured.Unstructured{Object: fields{
		"apiVersion": "v1", "kind": "Node",
		"metadata": fields{
			"name":   NodeName,
			"labels": fields{"kubernetes.io/hostname": NodeName, "kubernetes.io/os": "linux"},
		},
		"status": fields{
			"capacity": capacity, "allocatable": capacity,
			"conditions":      []fields{{"type": "Ready", "status": "True"}},
			"addresses":       []fields{{"type": "InternalIP", "address": endpoint.IP.String()}},
			"daemonEndpoints": fields{"kubeletEndpoint": fields{"Port": endpoint.Port}},
		},
	}}
}
