package fixes

import (
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

var sharing = []scenario{
	{kind: "instance-collision/same-tracking", run: func(i *incident) {
		instances, apps := map[string]*cluster.Instance{}, map[string]*cluster.App{}
		for _, name := range []string{"a", "b"} {
			i.argo = i.NewInstance(name)
			instances[i.argo.Namespace] = i.argo
			apps[name] = i.addApp("", cluster.SelfHeal, file(name, cluster.ConfigMap(name, "1")))
		}
		i.found("Pause pruning in "+i.Name+"-a", "Pause pruning in "+i.Name+"-b")
		i.run("patch applications")
		i.run("patch configmap")
		i.restartController(instances[strings.Fields(i.snippet())[2]])
		for _, app := range apps {
			app.Refresh()
			app.WaitSynced()
		}
		before := i.uid(cluster.ConfigMaps, "a") + i.uid(cluster.ConfigMaps, "b")
		for _, app := range apps {
			app.Patch("spec: {syncPolicy: {automated: {prune: true}}}")
			app.Sync("oncall@example.com", "{prune: true}")
		}
		assert.Equal(i.t, before, i.uid(cluster.ConfigMaps, "a")+i.uid(cluster.ConfigMaps, "b"))
	}},
	{kind: "shared-resource/declared-twice", run: func(i *incident) {
		common := cluster.ConfigMap("settings", "1")
		i.deploy(cluster.Prune)
		other := i.addApp("-other", cluster.Prune, settings("1"), file("own", cluster.ConfigMap("own", "1")))
		i.found()
		before := i.uid(cluster.ConfigMaps, "settings")
		// The other Application syncs last, so it still marks the object when it drops it.
		for _, app := range []*cluster.App{i.app, other} {
			i.commitTo(app, file("settings", i.withSnippet(common)))
			app.WaitSynced()
		}
		i.commitTo(other, file("settings", ""))
		other.WaitFor("status.operationState.syncResult.revision", other.Revision)
		other.WaitFor("operation", "")
		i.commit(settings("1"))
		i.app.WaitSynced()
		other.Refresh()
		assert.Equal(i.t, before, i.uid(cluster.ConfigMaps, "settings"))
	}},
}
