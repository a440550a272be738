package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/syncsleuth/syncsleuth/tests/cluster/kubelet"
)

// Scenario is one test's namespace. Its methods fail the test on any error.
type Scenario struct {
	// Name is unique in the cluster. It names the namespace and, by default, the Application.
	Name string

	t        testing.TB
	cluster  *Cluster
	client   *Client
	instance *Instance
}

// NewScenario creates a namespace whose name starts with the given one. StartWorkloads must have run.
func (c *Cluster) NewScenario(t testing.TB, name string) *Scenario {
	t.Helper()
	s := c.Existing(t, name+"-"+strings.ToLower(rand.Text()[:5]))
	s.Apply(Namespace(s.Name))
	require.NoError(t, c.waitForServiceAccount(t.Context(), s.Name))
	return s
}

// Existing returns a Scenario for a namespace that something else creates.
func (c *Cluster) Existing(t testing.TB, namespace string) *Scenario {
	return &Scenario{Name: namespace, t: t, cluster: c, client: c.Admin, instance: c.ArgoCD}
}

// As returns the same scenario, with requests made as another user, who may do anything.
func (s *Scenario) As(user string) *Scenario {
	s.t.Helper()
	client, err := s.cluster.User(user, "system:masters")
	require.NoError(s.t, err)
	other := *s
	other.client = client
	return &other
}

// NewInstance starts an Argo CD instance for this test alone, so that the test may change its settings.
func (s *Scenario) NewInstance(name string) *Instance {
	s.t.Helper()
	return s.newInstance(s.cluster.StartInstance, name)
}

// NewLabelInstance is NewInstance for an instance that tracks by label.
func (s *Scenario) NewLabelInstance(name string) *Instance {
	s.t.Helper()
	return s.newInstance(s.cluster.StartLabelInstance, name)
}

func (s *Scenario) newInstance(start func(context.Context, string) (*Instance, error), name string) *Instance {
	s.t.Helper()
	instance, err := start(s.t.Context(), s.Name+"-"+name)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { instance.Controller.Kill() })
	return instance
}

// Under returns the same scenario, with its Applications managed by another instance.
func (s *Scenario) Under(instance *Instance) *Scenario {
	other := *s
	other.instance = instance
	return &other
}

// Kubeconfig returns a file that gives a process the identity of the scenario's user.
func (s *Scenario) Kubeconfig() string { return s.client.Kubeconfig }

// Apply applies manifests in the namespace.
func (s *Scenario) Apply(manifests string) {
	s.t.Helper()
	require.NoError(s.t, s.client.Apply(s.t.Context(), s.Name, manifests))
}

// Get returns an object that must exist.
func (s *Scenario) Get(kind Kind, name string) *unstructured.Unstructured {
	s.t.Helper()
	object, err := s.client.In(kind, s.Name).Get(s.t.Context(), name, metav1.GetOptions{})
	require.NoError(s.t, err)
	return object
}

// List returns the objects that match a label selector.
func (s *Scenario) List(kind Kind, selector string) []unstructured.Unstructured {
	s.t.Helper()
	list, err := s.client.In(kind, s.Name).List(s.t.Context(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(s.t, err)
	return list.Items
}

// Patch merges YAML into an object.
func (s *Scenario) Patch(kind Kind, name, patch string) {
	s.t.Helper()
	merge, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(s.t, err, patch)
	_, err = s.client.In(kind, s.Name).Patch(s.t.Context(), name, types.MergePatchType, merge, metav1.PatchOptions{})
	require.NoError(s.t, err, patch)
}

// Delete deletes an object as kubectl does, and its dependents in the background.
func (s *Scenario) Delete(kind Kind, name string) {
	s.t.Helper()
	background := metav1.DeletePropagationBackground
	options := metav1.DeleteOptions{PropagationPolicy: &background}
	require.NoError(s.t, s.client.In(kind, s.Name).Delete(s.t.Context(), name, options))
}

// Evict evicts a pod, as a drain does.
func (s *Scenario) Evict(pod string) {
	s.t.Helper()
	eviction, err := Decode(fmt.Sprintf("apiVersion: policy/v1\nkind: Eviction\nmetadata: {name: %q}", pod))
	require.NoError(s.t, err)
	_, err = s.client.In(Pods, s.Name).Create(s.t.Context(), eviction[0], metav1.CreateOptions{}, "eviction")
	require.NoError(s.t, err)
}

// WaitFor waits until an object exists and has that value at a dotted path.
func (s *Scenario) WaitFor(kind Kind, name, path, want string) {
	s.t.Helper()
	s.waitUntil(kind, name, func(object *unstructured.Unstructured) error { return has(object, path, want) })
}

// WaitGone waits until an object no longer exists.
func (s *Scenario) WaitGone(kind Kind, name string) {
	s.t.Helper()
	Eventually(s.t, func() error {
		_, err := s.client.In(kind, s.Name).Get(s.t.Context(), name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return nil
		case err == nil:
			return fmt.Errorf("%s %s/%s still exists", kind.Resource, s.Name, name)
		}
		return err
	})
}

// WaitRunning waits until that container of a Job runs, and returns the name of its pod.
func (s *Scenario) WaitRunning(job, container string) (pod string) {
	s.t.Helper()
	Eventually(s.t, func() error {
		for _, candidate := range s.List(Pods, "batch.kubernetes.io/job-name="+job) {
			if candidate.GetDeletionTimestamp() == nil && isRunning(&candidate, container) {
				pod = candidate.GetName()
				return nil
			}
		}
		return fmt.Errorf("container %s of Job %s/%s is not running", container, s.Name, job)
	})
	return pod
}

// Release lets a container of a Job go on past kubelet.Hold.
func (s *Scenario) Release(job, container string) {
	s.t.Helper()
	pod := s.WaitRunning(job, container)
	s.Patch(Pods, pod, fmt.Sprintf("metadata: {annotations: {%s: %q}}", kubelet.ReleaseAnnotation, container))
}

func (s *Scenario) waitUntil(kind Kind, name string, check func(*unstructured.Unstructured) error) {
	s.t.Helper()
	Eventually(s.t, func() error {
		object, err := s.client.In(kind, s.Name).Get(s.t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if err := check(object); err != nil {
			return fmt.Errorf("%s %s/%s: %w\nstatus: %s", kind.Resource, s.Name, name, err, JSON(object.Object["status"]))
		}
		return nil
	})
}

func has(object *unstructured.Unstructured, path, want string) error {
	if got := Field(object, path); got != want {
		return fmt.Errorf("%s is %q, want %q", path, got, want)
	}
	return nil
}

func isRunning(pod *unstructured.Unstructured, container string) bool {
	statuses := slices.Concat(Items(pod, "status.initContainerStatuses"), Items(pod, "status.containerStatuses"))
	return slices.ContainsFunc(statuses, func(status *unstructured.Unstructured) bool {
		return Field(status, "name") == container && Field(status, "state.running") != ""
	})
}
