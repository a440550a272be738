//go:build e2e

package e2e

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

func TestTwoInstancesThatPruneEachOthersObjects(t *testing.T) {
	t.Parallel()
	t.Run("by label", func(t *testing.T) { collide(t, (*cluster.Scenario).NewLabelInstance, "instanceLabelKey") })
	if cluster.ArgoCDMajor > 2 {
		t.Run("by annotation", func(t *testing.T) { collide(t, (*cluster.Scenario).NewInstance, "installationID") })
	}
}

// collide stages a collision of two new instances, and ends it with the advised setting.
func collide(t *testing.T, newInstance func(*cluster.Scenario, string) *cluster.Instance, setting string) {
	s := scenario(t, "collision")
	var apps []*cluster.App
	instances := map[string]*cluster.Instance{}
	for _, name := range []string{"staging", "production"} {
		instance := newInstance(s, name)
		instances[instance.Namespace] = instance
		apps = append(apps, s.Under(instance).NewApp(cluster.AppSpec{
			Policy: cluster.SelfHeal, Files: cluster.Files{"app/settings.yaml": cluster.ConfigMap(name, "1")},
		}))
	}
	collision := sleuth.expect(t, s, "instance-collision/same-tracking", critical, proven, saying(setting))
	assert.Len(t, collision.GetApplications(), 2)

	// Apply the steps of the fix in the order that the finding gives.
	for _, app := range apps {
		app.Patch("spec: {syncPolicy: {automated: {prune: false}}}")
	}
	changed := applySnippet(t, collision)
	require.NoError(t, instances[changed].RestartController(t.Context()))
	for _, app := range apps {
		app.Refresh()
		app.WaitSynced()
	}
	for _, app := range apps {
		app.Patch("spec: {syncPolicy: {automated: {prune: true}}}")
	}

	sleuth.expectFixed(t, collision)
	before := uidsOf(s, cluster.ConfigMaps)
	require.Subset(t, slices.Collect(maps.Keys(before)), []string{"staging", "production"})
	for _, app := range apps {
		app.Sync("oncall@example.com", "{prune: true}")
		app.WaitSynced()
	}
	assert.Equal(t, before, uidsOf(s, cluster.ConfigMaps), "an object was pruned after the fix")
	sleuth.assertOnly(t, s, "instance-collision/same-tracking")
}

func TestTwoApplicationsThatDeclareOneObject(t *testing.T) {
	s := scenario(t, "shared")
	s.Deploy(cluster.Automatic)
	second := s.NewApp(cluster.AppSpec{Name: s.Name + "-second", Policy: cluster.Automatic, Files: cluster.Files{
		"app/settings.yaml": cluster.ConfigMap("settings", "2"), "app/own.yaml": cluster.ConfigMap("own", "1"),
	}})
	shared := sleuth.expect(t, s, "shared-resource/declared-twice", saying("settings"))
	assert.Len(t, shared.GetApplications(), 2)

	second.Commit(cluster.Files{"app/settings.yaml": ""})

	sleuth.expectFixed(t, shared)
}

func uidsOf(s *cluster.Scenario, kind cluster.Kind) map[string]string {
	uids := map[string]string{}
	for _, object := range s.List(kind, "") {
		uids[object.GetName()] = string(object.GetUID())
	}
	return uids
}
