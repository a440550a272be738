package fixes

import (
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

var deletions = []scenario{
	{kind: "volume-deleted/pruned", run: func(i *incident) {
		i.Apply(volume(i.Name, "Delete"))
		data := claim("data", i.Name)
		i.deployHealthy(cluster.Prune, file("data", data), mounting("data").deployment())
		i.commit(file("data", ""))
		i.found("Retain the volume now")
		i.run("persistentVolumeReclaimPolicy")
		i.commit(file("api", ""))
		i.WaitGone(claims, "data")
		i.run("claimRef")
		i.commit(file("data", i.withAdvisedAnnotations(data)), mounting("data").deployment())
		i.WaitFor(claims, "data", "spec.volumeName", i.Name)
	}},
	{kind: "volume-deleted/pruned", variant: "from-the-hub", quiet: true, run: func(i *incident) {
		i.useOwnSleuth("    - {rule: volume-deleted, durations: {quiet: 45s}}\n", i.watching(i.argo.Namespace))
		i.Apply(volume(i.Name, "Retain"))
		i.deployHealthy(cluster.Prune, file("data", claim("data", i.Name)))
		i.commit(file("data", ""))
		i.found()
		i.run("kubectl get pv", i.Name+" ", "Retain")
	}},
	{kind: "volume-deleted/replaced", run: func(i *incident) {
		i.Apply(volume(i.Name, "Retain"))
		data := claim("data", i.Name)
		i.deployHealthy(cluster.Prune, file("data", data))
		i.commit(file("data", i.annotated(data, "sync-options", "Force=true,Replace=true")))
		i.found()
		i.app.WaitSynced()
		i.run("claimRef")
		restored := i.advised(`Then declare (\S+) in Git`)
		i.commit(file("restored", claim(restored, i.Name)), file(i.advised(`take (\S+) out of Git`), ""))
		i.WaitFor(claims, restored, "spec.volumeName", i.Name)
	}},
	{kind: "mass-deletion/prune", run: func(i *incident) {
		tenants := func(edit func(string) string) cluster.Files {
			var manifests []string
			for _, name := range []string{"a", "b", "c"} {
				manifests = append(manifests, edit(cluster.ConfigMap(name, "1")))
			}
			return file("tenants", "---\n"+strings.Join(manifests, "---\n"))
		}
		i.deploy(cluster.Prune, tenants(func(manifest string) string { return manifest }))
		i.commit(file("tenants", ""))
		i.found()
		i.commit(tenants(i.withSnippet))
		i.app.WaitSynced()
		i.checkResolved()

		before := i.uid(cluster.ConfigMaps, "a")
		i.commit(file("tenants", ""))
		i.app.WaitFor("status.operationState.syncResult.revision", i.app.Revision)
		i.commit(tenants(i.withSnippet))
		i.shell(0, "argocd app terminate-op "+i.app.Name)
		i.app.WaitSynced()
		assert.Equal(i.t, before, i.uid(cluster.ConfigMaps, "a"))
	}},
	{kind: "runtime-object-pruned/inherited-tracking", run: func(i *incident) {
		i.argo = i.NewLabelInstance("cd")
		i.deploy(cluster.SelfHeal, file("old", cluster.ConfigMap("old", "1")))
		backup := i.patched(cluster.ConfigMap("backup", "1"), "metadata: {labels: "+cluster.JSON(i.app.Tracking())+"}")
		i.As("operator").Apply(backup)
		i.found("backup")
		i.As("operator").Apply(i.withSnippet(backup))
		i.wanted = append(i.wanted, "ConfigMap/backup")
		i.app.WaitToSee("ConfigMap", "backup")
		i.commit(file("old", ""))
		i.WaitGone(cluster.ConfigMaps, "old")
		i.app.WaitSynced()
		i.uid(cluster.ConfigMaps, "backup")
	}},
}
