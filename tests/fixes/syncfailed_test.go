package fixes

import (
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/cluster/kubelet"
)

const hardRefresh = "refresh=hard"

var syncFailed = []scenario{
	{kind: "sync-failed/unknown", reason: "timed-out", run: func(i *incident) {
		i.startInstance("--sync-timeout=10")
		require.NoError(i.t, i.argo.StartServer(i.t.Context()))
		i.create(cluster.Manual, hook("PreSync", kubelet.Work(30*time.Second)))
		i.app.StartSync("oncall@example.com", "{}")
		i.found("controller.sync.timeout.seconds")
		require.NoError(i.t, i.argo.RestartController(i.t.Context(), "--sync-timeout=600"))
		i.awaitValidSpec()
		i.run("argocd app sync")
	}},
	{kind: "sync-failed/hook-failed", run: func(i *incident) {
		i.create(cluster.Manual, hook("PreSync", kubelet.Log("no such table"), kubelet.Exit(1)))
		i.sync()
		i.found()
		i.run(" logs ", "no such table")
		i.commit(hook("PreSync"))
		i.run("argocd app sync")
	}},
	{kind: "sync-failed/render-error", reason: "template-error", run: func(i *incident) {
		i.deploy(cluster.Prune)
		i.commit(file("broken", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: broken"))
		i.found("broken.yaml")
		i.pushUnnoticed(file("broken", cluster.ConfigMap("broken", "1")))
		i.run(hardRefresh)
	}},
	{kind: "sync-failed/render-error", reason: "path-missing", run: func(i *incident) {
		i.deploy(cluster.Prune)
		i.shell(0, "git mv app moved")
		i.commit()
		i.found()
		i.shell(0, "git mv moved app && git commit -m 'Put the folder back'")
		i.run(hardRefresh)
	}},
	{kind: "sync-failed/render-error", reason: "revision-missing", run: func(i *incident) {
		i.deploy(cluster.Prune)
		i.app.Patch("spec: {source: {targetRevision: release}}")
		i.found("release")
		i.app.Patch("spec: {source: {targetRevision: main}}")
		i.run(hardRefresh)
	}},
	{kind: "sync-failed/refused", run: func(i *incident) {
		i.deploy(cluster.Prune)
		i.app.Patch("spec: {project: " + i.Name + "}")
		i.found()
		i.run("argocd proj list", "default")
		i.run("argocd cluster list", "https://kubernetes.default.svc")
		i.moveToProject("")
	}},
	{kind: "sync-failed/refused", reason: "would-delete-everything", run: func(i *incident) {
		i.deploy(cluster.Prune, cluster.Files{"app/README": "The folder stays."})
		i.commit(file("settings", ""))
		i.found()
		i.run("--dry-run", "settings", "pruned (dry run)")
		i.uid(cluster.ConfigMaps, "settings")
		i.shell(0, strings.Replace(i.printed("--dry-run")[0], " --dry-run", "", 1))
	}},
}

// pushUnnoticed commits a file without asking Argo CD to refresh.
func (i *incident) pushUnnoticed(files cluster.Files) {
	for path, content := range files {
		i.git[i.app][path] = content
		i.shell(0, "cp "+i.save(content)+" "+path+" && git commit -am 'Correct the manifest'")
	}
}
