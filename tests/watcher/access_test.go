//go:build e2e

package watcher

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

// grant lets the user of the namespace's name list and watch those resources there, and makes it the next process's.
func (r *rig) grant(resources string) {
	r.apply(fmt.Sprintf(`---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: watcher}, rules: [
  {apiGroups: ["*"], resources: [%s], verbs: [list, watch]},
  {apiGroups: [""], resources: [configmaps], resourceNames: [argocd-cm], verbs: [list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: watcher},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: watcher}, subjects: [{kind: User, name: %s}]}
`, resources, r.namespace))
	user, err := api.User(r.namespace)
	require.NoError(r, err)
	r.kubeconfig = user.Kubeconfig
}

func TestAForbiddenKindHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t, "forbidden")
	r.grant("cronjobs")
	watcher := r.watcher()
	r.awaitState("jobs", v1.WatchState_WATCH_STATE_FORBIDDEN)
	r.awaitState("configmaps", v1.WatchState_WATCH_STATE_WATCHING)
	r.awaitState("cronjobs", v1.WatchState_WATCH_STATE_WATCHING)
	r.awaitState("workflows", v1.WatchState_WATCH_STATE_ABSENT)
	r.awaitLog(watcher, "missing permission: grant list and watch on jobs.batch in namespace forbidden")
	r.apply(cronJob("a"))
	r.createJob("unseen")
	assert.Equal(t, []string{"CronJob a"}, r.awaitLine("CronJob a"))

	status, scanned := r.run("scan", "-n", r.namespace)
	require.Zero(t, status, scanned)
	assert.Contains(t, scanned, "Not read: missing permission: grant list on jobs.batch in namespace forbidden")
	status, scanned = r.run("scan")
	require.NotZero(t, status, scanned)
	assert.Contains(t, scanned, "name them with -n")

	r.grant("cronjobs, jobs")
	r.awaitLine("Job unseen listed")
}

func TestACRDThatComesLate(t *testing.T) {
	t.Parallel()
	r := newRig(t, "late")
	r.watcher()
	r.awaitState("taskruns", v1.WatchState_WATCH_STATE_ABSENT)
	r.apply(cluster.CRD("tekton.dev", "v1", "TaskRun", cluster.AnyFields))
	r.awaitState("taskruns", v1.WatchState_WATCH_STATE_WATCHING)
	r.apply("---\n{apiVersion: tekton.dev/v1, kind: TaskRun, metadata: {name: unit}}")
	assert.NotContains(t, r.awaitLine("TaskRun unit"), "gap")
}

const strays = `sync: {status: OutOfSync}, resources: [
  {kind: ConfigMap, namespace: %[1]s, name: stray, status: OutOfSync, requiresPruning: true},
  {kind: Secret, namespace: %[1]s, name: stray, status: OutOfSync, requiresPruning: true}]`

func TestAnObjectIsReadEvenIfItWasPrunedFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t, "pruned")
	r.watcher("--read-objects").Kill()
	r.apply(cluster.ConfigMap("stray", "a") + "---\n{apiVersion: v1, kind: Secret, metadata: {name: stray}}\n---\n" + cluster.ConfigMap("other", "b"))
	r.apply(application("shop", fmt.Sprintf(strays, r.namespace)))
	r.delete(cluster.ConfigMaps, "stray")
	r.watcher("--read-objects")
	assert.Equal(t, []string{"Application shop", "ConfigMap stray listed", "ConfigMap stray gone"}, r.awaitLine("ConfigMap stray gone"))
}

func TestAFieldThatIsOwnedForAMomentIsSeen(t *testing.T) {
	t.Parallel()
	r := newRig(t, "healed")
	write := func(manager, value string) {
		// Each keeps a label of its own, as Argo CD does, and so stays among the managers.
		const manifest = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {%s: a}}, data: {value: %s}}"
		client, err := api.User(manager, "system:masters")
		require.NoError(t, err)
		require.NoError(t, client.Apply(t.Context(), r.namespace, fmt.Sprintf(manifest, manager, value)))
	}
	write("argocd-controller", "git")
	r.watcher("--read-objects")
	r.apply(application("shop", `operationState: {phase: Succeeded, startedAt: "2026-01-02T12:00:00Z",
	  operation: {initiatedBy: {automated: true}, sync: {resources: [{kind: ConfigMap, name: settings}]}},
	  syncResult: {revision: a, resources: [{group: "", version: v1, kind: ConfigMap, namespace: healed, name: settings, status: Synced}]}}`))
	r.awaitLine("ConfigMap settings listed")
	write("tuner", "tuned")
	write("argocd-controller", "git")
	r.await("other manager", func(e event.Event) bool {
		object, _ := e.Data.(*v1.Object)
		return slices.ContainsFunc(object.GetFieldOwners(), func(owner *v1.FieldOwner) bool {
			return owner.GetManager() == "tuner" && owner.GetFields()[0].GetPointer() == "/data/value"
		})
	})
}

func TestARecordingGivesTheFactsOfTheLiveRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, "recorded")
	r.apply(cronJob("standing") + application("shop", ""))
	r.watcher()
	path := filepath.Join(t.TempDir(), "recorded.jsonl")
	recorder := r.start("recording the cluster", "record", "--out", path)
	r.apply(application("shop", `sync: {status: Synced}, operationState: {phase: Running, startedAt: "2026-01-02T12:00:00Z", operation: {}}`))
	r.apply(cronJob("last"))
	r.awaitLine("CronJob last")
	cluster.Eventually(t, func() error {
		if text, _ := os.ReadFile(path); !strings.Contains(string(text), `"last"`) || !strings.Contains(string(text), `"Running"`) {
			return fmt.Errorf("%s lacks the last changes", path)
		}
		return nil
	})
	status, err := recorder.Terminate(t.Context())
	require.NoError(t, err)
	require.Zero(t, status)

	played := newRig(t, "played")
	played.start("played the recording", "watcher", "--nats-url", "nats://"+played.address, "--recording", path)
	ids := func(r *rig) (ids []string) {
		for _, e := range r.settle() {
			if line(e) != "" || e.Type == event.SyncStarted || e.Type == event.ApplicationInventoried {
				ids = append(ids, e.ID)
			}
		}
		return ids
	}
	live := ids(r)
	assert.Len(t, live, 6)
	assert.ElementsMatch(t, live, ids(played))
}
