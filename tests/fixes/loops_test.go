package fixes

import (
	"errors"
	"slices"

	"github.com/stretchr/testify/assert"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

var syncLoop = []scenario{
	{kind: "sync-loop/unstable-render", run: func(i *incident) {
		i.create(cluster.SelfHeal, cluster.Files{
			"app/Chart.yaml":         "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
			"app/templates/key.yaml": cluster.ConfigMap("key", "{{ randAlphaNum 20 }}"),
		})
		i.wanted = append(i.wanted, "ConfigMap/key")
		render := func() {
			i.app.Patch("metadata: {annotations: {argocd.argoproj.io/refresh: hard}}")
			i.app.WaitFor("metadata.annotations", "")
		}
		i.eventually(func() error {
			if slices.ContainsFunc(i.states(), func(f *v1.Finding) bool { return f.GetCause() == "unstable-render" }) {
				return nil
			}
			if app := i.app.Get(); cluster.Field(app, "status.sync.status") == "Synced" && app.Object["operation"] == nil {
				render()
			}
			return errors.New("no finding names the cause")
		})
		i.found()
		i.runWithSnippetAsFile()
		i.checkLoopHasEnded(render)
	}},
	{kind: "sync-loop/normalized-value", run: func(i *incident) {
		stageRewrittenHost(i)
		i.found("Write ")
		i.runWithSnippetAsFile()
		i.checkLoopHasEnded(i.app.Refresh)
	}},
	{kind: "sync-loop/empty-vs-null", run: func(i *incident) {
		// A webhook in Go drops what its type marks omitempty.
		i.registerWebhook(`"rewrite":""`, `[{"op": "remove", "path": "/spec/rewrite"}]`)()
		i.create(cluster.SelfHeal, file("route", route(`{host: shop.example.com, rewrite: ""}`)))
		i.found("Leave ")
		i.runWithSnippetAsFile()
		i.checkLoopHasEnded(i.app.Refresh)
	}},
	{kind: "sync-loop/recreated-after-ttl", run: func(i *incident) {
		seed := cluster.Job{Name: "seed", TTLSeconds: 2, Containers: cluster.Steps()}.YAML()
		i.create(cluster.SelfHeal, file("job", seed))
		i.found()
		i.commit(file("job", i.withSnippet(seed)), settings("2"))
		i.checkLoopHasEnded(i.app.Refresh)
		assert.Equal(i.t, "Succeeded", cluster.Field(i.app.Get(), "status.operationState.phase"))
	}},
	{kind: "sync-loop/garbage-collected", run: func(i *incident) {
		const owner = "{apiVersion: v1, kind: ConfigMap, name: gone, uid: 0b5e3f1c-7d52-4c57-9a11-3f6f2a8d9c40}"
		owned := i.patched(pod{}.workload("Deployment"), "metadata: {ownerReferences: ["+owner+"]}")
		i.create(cluster.SelfHeal, file("api", owned))
		i.found("Remove ownerReferences")
		i.commit(pod{}.deployment())
		i.checkLoopHasEnded(i.app.Refresh)
	}},
	{kind: "sync-loop/unknown", variant: "without-a-token", run: func(i *incident) {
		i.useOwnSleuth("", i.watching(i.argo.Namespace))
		stageRewrittenHost(i)
		i.found()
		i.runExiting(1, "argocd app diff", "SHOP", "shop")
		i.runDoctor("--read-objects")
		i.commit(file("route", route("{host: shop}")))
		i.checkLoopHasEnded(i.app.Refresh)
	}},
	{kind: "sync-loop/unknown", variant: "prune-skipped", run: func(i *incident) {
		i.deploy(cluster.SelfHeal, file("kept", i.annotated(cluster.ConfigMap("kept", "1"), "sync-options", "Prune=false")))
		i.commit(file("kept", ""))
		i.found("annotate the live object")
		i.Patch(cluster.ConfigMaps, "kept", i.snippet())
		i.wanted = append(i.wanted, "ConfigMap/kept")
		i.checkLoopHasEnded(i.app.Refresh)
		i.uid(cluster.ConfigMaps, "kept")
	}},
}

func stageRewrittenHost(i *incident) {
	i.registerWebhook("SHOP", `[{"op": "replace", "path": "/spec/host", "value": "shop"}]`)()
	i.create(cluster.SelfHeal, file("route", route("{host: SHOP}")))
}

// checkLoopHasEnded checks Argo CD's side: once the finding has resolved, a comparison finds nothing to heal.
func (i *incident) checkLoopHasEnded(compare func()) {
	i.t.Helper()
	i.checkResolved()
	i.app.WaitSynced()
	const lastSync = "status.operationState.startedAt"
	before := cluster.Field(i.app.Get(), lastSync)
	compare()
	i.app.WaitSynced()
	assert.Equal(i.t, before, cluster.Field(i.app.Get(), lastSync), "Argo CD synced again")
}
