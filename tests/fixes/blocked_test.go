package fixes

import (
	"errors"

	"github.com/stretchr/testify/assert"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/cluster/kubelet"
)

var deployBlocked = []scenario{
	{kind: "deploy-blocked/auto-sync-off", run: func(i *incident) {
		i.deploy(cluster.Manual)
		i.commit(settings("waiting"))
		i.found()
		i.runExiting(1, "argocd app diff", "waiting")
		i.run("argocd app sync")
	}},
	{kind: "deploy-blocked/sync-window", run: func(i *incident) {
		i.deploy(cluster.Prune)
		const always = `schedule: "* * * * *", duration: 1h, applications: ["*"]`
		i.moveToProject("syncWindows: [{kind: deny, manualSync: true, " + always + "}]")
		i.commit(settings("waiting"))
		i.found()
		i.run("argocd proj windows list", "deny")
		i.run("argocd app sync")
	}},
	{kind: "deploy-blocked/awaiting-confirmation", variant: "confirm", run: func(i *incident) {
		stageUnconfirmedPrune(i)
		i.passOver("terminate-op")
		i.run("confirm-deletion")
	}},
	{kind: "deploy-blocked/awaiting-confirmation", variant: "prevent", run: func(i *incident) {
		manifest := stageUnconfirmedPrune(i)
		before := i.uid(cluster.ConfigMaps, "precious")
		i.passOver("confirm-deletion")
		i.commit(file("precious", manifest))
		i.run("terminate-op")
		i.app.WaitSynced()
		assert.Equal(i.t, before, i.uid(cluster.ConfigMaps, "precious"))
	}},
	{kind: "deploy-blocked/revision-failed", run: func(i *incident) {
		i.deploy(cluster.Prune)
		// The hook cannot start until its ConfigMap is there.
		needy := i.patched(hook("PreSync")["app/hook.yaml"], "spec: {template: {spec: {containers: "+
			"[{name: main, image: migrate, envFrom: [{configMapRef: {name: database}}]}]}}}")
		i.commit(settings("waiting"), file("hook", needy))
		i.WaitFor(cluster.Jobs, "migrate", "status.active", "1")
		// The controller can overwrite a request that comes while it works on the operation.
		i.eventually(func() error {
			switch cluster.Field(i.app.Get(), "status.operationState.phase") {
			case "Failed":
				return nil
			case "Running":
				i.shell(0, "argocd app terminate-op "+i.app.Name)
			}
			return errors.New("the operation has not ended")
		})
		i.found()
		i.run("--show-operation", "terminated")
		i.apply(cluster.ConfigMap("database", "1"))
		i.run("argocd app sync")
	}},
}

func stageUnconfirmedPrune(i *incident) (manifest string) {
	manifest = i.annotated(cluster.ConfigMap("precious", "1"), "sync-options", "Prune=confirm")
	i.deploy(cluster.Prune, file("precious", manifest))
	i.commit(file("precious", ""))
	i.found("precious")
	return manifest
}

var syncStuck = []scenario{
	{kind: "sync-stuck/wave-unhealthy", run: func(i *incident) {
		i.Apply(volume(i.Name, "Retain"))
		i.Apply(storageClass(i.Name, "WaitForFirstConsumer"))
		data := claim("data", i.Name)
		i.create(cluster.Prune, file("data", i.annotated(data, "sync-wave", "-1")), mounting("data").deployment())
		i.found("waits for a pod to use it")
		i.commit(file("data", data))
		i.run("terminate-op")
	}},
	{kind: "sync-stuck/unknown", run: func(i *incident) {
		i.create(cluster.Manual, hook("PreSync", kubelet.Hold))
		i.app.StartSync("oncall@example.com", "{}")
		i.found("migrate")
		i.commit(hook("PreSync"))
		i.run("terminate-op")
		i.found("argocd app sync")
		i.run("argocd app sync")
	}},
}
