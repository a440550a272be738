package fixes

import (
	"fmt"
	"strings"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/cluster/kubelet"
)

var (
	claims       = cluster.Kind{Version: "v1", Resource: "persistentvolumeclaims"}
	services     = cluster.Kind{Version: "v1", Resource: "services"}
	statefulSets = cluster.Kind{Group: "apps", Version: "v1", Resource: "statefulsets"}
	projects     = cluster.Kind{Group: "argoproj.io", Version: "v1alpha1", Resource: "appprojects"}
)

// customKinds are defined before any scenario, since each new kind makes every controller read the schema again.
// Argo CD has a health check for a Certificate.
var customKinds = cluster.CRD("cert-manager.io", "v1", "Certificate", cluster.AnyFields) + "---\n" +
	cluster.CRD("example.com", "v1", "Route", cluster.AnyFields)

// componentPods have the labels of Argo CD's own manifests. The components themselves are local processes.
var componentPods = component("argocd-repo-server") + "---\n" + component("argocd-applicationset-controller")

func component(name string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: %[1]s-0, labels: {app.kubernetes.io/name: %[1]s}}
spec: {containers: [{name: %[1]s, image: argocd, command: [stand-in], args: [log started, hold]}]}
`, name)
}

// A pod is what a workload's pod has beside one container, server. Each field is entries of a YAML flow mapping.
type pod struct{ container, spec string }

const goodImage = "image: registry.example.com/api:1.0"

// workload is the manifest of a Deployment or a StatefulSet named api.
func (p pod) workload(kind string) string {
	container := p.container
	if !strings.Contains(container, "image:") {
		container = goodImage + ", " + container
	}
	return fmt.Sprintf(`apiVersion: apps/v1
kind: %s
metadata: {name: api}
spec:
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec: {containers: [{name: server, %s}], %s}
`, kind, container, p.spec)
}

func (p pod) deployment() cluster.Files { return file("api", p.workload("Deployment")) }

var badImage = pod{container: "image: registry.example.com/api:" + kubelet.MissingTag}

func mounting(claim string) pod {
	return pod{spec: "volumes: [{name: data, persistentVolumeClaim: {claimName: " + claim + "}}]"}
}

func claim(name, class string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %s}
spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`, name, class)
}

// volume is the manifest of a PersistentVolume whose class has its name. No driver runs to delete it.
func volume(name, reclaimPolicy string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  storageClassName: %[1]s
  persistentVolumeReclaimPolicy: %[2]s
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: disk.example.com, volumeHandle: %[1]s}
`, name, reclaimPolicy)
}

func storageClass(name, bindingMode string) string {
	return fmt.Sprintf(`apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: %s}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: %s
`, name, bindingMode)
}

func service(serviceType string) string {
	return "apiVersion: v1\nkind: Service\nmetadata: {name: api}\nspec: {type: " + serviceType + ", ports: [{port: 80}]}\n"
}

func route(spec string) string {
	return "apiVersion: example.com/v1\nkind: Route\nmetadata: {name: shop}\nspec: " + spec + "\n"
}

// job is the manifest of a Job that takes those steps.
func job(name string, steps ...kubelet.Step) string {
	return cluster.Job{Name: name, Containers: cluster.Steps(steps...)}.YAML()
}

// hook is the file of a hook named migrate that takes those steps.
func hook(phase string, steps ...kubelet.Step) cluster.Files {
	annotations := map[string]string{"argocd.argoproj.io/hook": phase}
	return file("hook", cluster.Job{Name: "migrate", Annotations: annotations, Containers: cluster.Steps(steps...)}.YAML())
}

func settings(value string) cluster.Files {
	return file("settings", cluster.ConfigMap("settings", value))
}

func (i *incident) annotated(manifest, key, value string) string {
	return i.patched(manifest, fmt.Sprintf("metadata: {annotations: {argocd.argoproj.io/%s: %q}}", key, value))
}

// project is the manifest of an AppProject with the scenario's name, and one more line in its spec.
func (i *incident) project(line string) string {
	return fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: %s}
spec:
  sourceRepos: ["*"]
  destinations: [{server: "*", namespace: "*"}]
  %s
`, i.Name, line)
}

func (i *incident) moveToProject(line string) {
	i.hub().Apply(i.project(line))
	i.app.Patch("spec: {project: " + i.Name + "}")
	i.awaitValidSpec()
}
