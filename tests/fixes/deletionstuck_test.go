package fixes

import (
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/cluster/kubelet"
)

const (
	finalizer      = "example.com/clean-up"
	heldByOperator = "metadata: {finalizers: [" + finalizer + "]}"

	removesFinalizers = `"op":"remove"`
)

// beginDeletion deletes the Application with its objects, and waits for nothing.
func (i *incident) beginDeletion() {
	i.t.Helper()
	finalizers := append(i.app.Get().GetFinalizers(), "resources-finalizer.argocd.argoproj.io")
	i.app.Patch("metadata: {finalizers: " + cluster.JSON(finalizers) + "}")
	i.hub().Delete(cluster.Applications, i.app.Name)
	clear(i.git[i.app])
}

// orphan runs the last resort, which says that it leaves the objects behind.
func (i *incident) orphan(left ...string) {
	i.t.Helper()
	i.advised(`(leaves whatever is left of its objects)`)
	i.run(removesFinalizers)
	i.wanted = append(i.wanted, left...)
}

var deletionStuck = []scenario{
	{kind: "deletion-stuck/finalizer", run: func(i *incident) {
		i.deployHealthy(cluster.Prune, file("api", i.patched(pod{}.workload("Deployment"), heldByOperator)))
		i.beginDeletion()
		i.found("is held by the finalizer " + finalizer)
		i.run(removesFinalizers)
	}},
	{kind: "deletion-stuck/finalizer", variant: "unread-kind", run: func(i *incident) {
		i.deploy(cluster.Prune, file("key", i.patched("apiVersion: v1\nkind: Secret\nmetadata: {name: key}", heldByOperator)))
		i.beginDeletion()
		i.found("get secret key")
		i.run("get secret key", finalizer)
		i.Patch(cluster.Secrets, "key", "metadata: {finalizers: null}")
	}},
	{kind: "deletion-stuck/finalizer", variant: "claim-in-use", run: func(i *incident) {
		i.Apply(volume(i.Name, "Retain"))
		i.deployHealthy(cluster.Prune, file("data", claim("data", i.Name)))
		i.Apply(mounting("data").workload("Deployment"))
		i.WaitFor(cluster.Deployments, "api", "status.readyReplicas", "1")
		i.beginDeletion()
		i.found("Used By")
		i.run("describe persistentvolumeclaim", "Used By:", "api-")
		i.Delete(cluster.Deployments, "api")
	}},
	{kind: "deletion-stuck/project-missing", variant: "restore", run: func(i *incident) {
		stageMissingProject(i)
		i.passOver(removesFinalizers)
		i.hub().Apply(i.project(""))
	}},
	{kind: "deletion-stuck/project-missing", variant: "orphan", run: func(i *incident) {
		stageMissingProject(i)
		i.orphan("ConfigMap/settings")
		i.uid(cluster.ConfigMaps, "settings")
	}},
	{kind: "deletion-stuck/hook-failed", variant: "correct", run: func(i *incident) {
		stageEndlessDeleteHook(i)
		i.passOver(removesFinalizers)
		i.pushUnnoticed(hook("PostDelete"))
		i.run("--refresh")
		i.Delete(cluster.Jobs, "migrate")
	}},
	{kind: "deletion-stuck/hook-failed", variant: "orphan", run: func(i *incident) {
		stageEndlessDeleteHook(i)
		i.passOver("--refresh")
		i.orphan("Job/migrate")
	}},
	{kind: "deletion-stuck/operation-running", run: func(i *incident) {
		i.deploy(cluster.Prune)
		i.commit(settings("2"), hook("PreSync", kubelet.Hold))
		i.WaitRunning("migrate", "main")
		i.beginDeletion()
		i.found()
		i.run("terminate-op")
	}},
	{kind: "deletion-stuck/cluster-unreachable", run: func(i *incident) {
		i.create(cluster.Manual)
		i.deployThrough(cluster.FreeAddress())
		i.beginDeletion()
		i.found()
		i.orphan()
	}},
}

func stageMissingProject(i *incident) {
	i.deploy(cluster.Prune)
	i.moveToProject("")
	i.hub().Delete(projects, i.Name)
	i.app.Refresh()
	i.beginDeletion()
	i.found()
}

func stageEndlessDeleteHook(i *incident) {
	i.deploy(cluster.Prune, hook("PostDelete", kubelet.Hold))
	i.beginDeletion()
	i.WaitRunning("migrate", "main")
	i.found("PostDelete")
}
