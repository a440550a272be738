//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

func TestAJobRecreatedUnderOneNameIsAnotherRun(t *testing.T) {
	s := scenario(t, "namesakes").Under(byLabel)
	app := s.Deploy(cluster.SelfHeal)
	for range 2 {
		s.Apply(cluster.Job{Name: "nightly", Labels: app.Tracking()}.YAML())
		s.WaitGone(cluster.Jobs, "nightly")
		app.WaitSynced()
	}

	killed := sleuth.expect(t, s, killedByPrune, counting(2), proven)

	// The prunes of earlier Jobs of the same name must not be attributed to this one.
	s.Apply(cluster.Job{Name: "nightly"}.YAML())
	s.WaitRunning("nightly", "main")
	s.As("alice@example.com").Delete(cluster.Jobs, "nightly")

	sleuth.expect(t, s, "run-failed/deleted", counting(1), saying("alice@example.com"))
	sleuth.assertOnly(t, s, killedByPrune, "run-failed/deleted")
	assert.EqualValues(t, 2, sleuth.findings(is(killed))[0].GetCount())
	assert.Len(t, sleuth.results(s, "nightly", event.RunFinished), 3)
}

func TestAnEngineWhoseCRDArrivesLateIsWatched(t *testing.T) {
	s := scenario(t, "tekton").Under(byLabel)
	s.Apply(cluster.CRD("tekton.dev", "v1", "PipelineRun", cluster.AnyFields))
	app := s.Deploy(cluster.Manual)
	s.Apply(fmt.Sprintf(`apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: ci-9, labels: {tekton.dev/pipeline: ci, %s: %s}}
status: {conditions: [{type: Succeeded, status: Unknown, reason: Running}]}
`, cluster.TrackingLabel, app.Name))
	sleuth.waitToKnowRun(t, s, "ci-9")
	app.WaitToSee("PipelineRun", "ci-9")

	app.Sync("oncall@example.com", "{prune: true}")

	sleuth.expect(t, s, killedByPrune, proven, saying("PipelineRun", "ci-9", "oncall@example.com"))
}

func TestAJobRemovedFromGit(t *testing.T) {
	s := scenario(t, "removed")
	app := s.Deploy(cluster.Prune, cluster.Files{"app/job.yaml": cluster.Job{Name: "backfill"}.YAML()})
	s.WaitRunning("backfill", "main")

	app.Commit(cluster.Files{"app/job.yaml": ""})

	sleuth.expect(t, s, "run-killed/removed-from-git", proven, saying("backfill", app.Revision[:7]))
}

func TestAJobThatASyncReplaces(t *testing.T) {
	s := scenario(t, "replaced")
	migration := cluster.Job{
		Name:        "migrate",
		Annotations: map[string]string{"argocd.argoproj.io/sync-options": "Force=true,Replace=true"},
	}
	app := s.Deploy(cluster.Automatic, cluster.Files{"app/job.yaml": migration.YAML()})
	s.WaitRunning("migrate", "main")

	app.Commit(cluster.Files{"app/settings.yaml": cluster.ConfigMap("settings", "2")})

	sleuth.expect(t, s, "run-killed/replaced", saying("migrate", "Replace"))
}

// A cascading deletion leaves no entry in the Application, so only the audit log can prove it.
func TestAJobThatIsDeletedWithItsApplication(t *testing.T) {
	s := scenario(t, "cascade")
	app := s.Deploy(cluster.Automatic, cluster.Files{"app/job.yaml": cluster.Job{Name: "report"}.YAML()})
	s.WaitRunning("report", "main")

	app.DeleteWithObjects()

	sleuth.expect(t, s, "run-killed/application-deleted", proven, saying("report"))
}

func TestAnOperatorsObjectIsPruned(t *testing.T) {
	s := scenario(t, "backups").Under(byLabel)
	app := s.Deploy(cluster.SelfHeal)

	s.As("operator").Apply(volumeClaim("data-0", app))

	sleuth.expect(t, s, "runtime-object-pruned/inherited-tracking", proven, critical, saying("data-0"))
}

func TestAnOperatorsObjectIsAtRisk(t *testing.T) {
	s := scenario(t, "at-risk").Under(byLabel)
	app := s.Deploy(cluster.Prune)

	s.As("operator").Apply(volumeClaim("data-0", app))
	risk := sleuth.expect(t, s, "prune-risk/inherited-tracking", saying("data-0"))

	claims := cluster.Kind{Version: "v1", Resource: "persistentvolumeclaims"}
	s.Patch(claims, "data-0", "metadata: {annotations: "+cluster.JSON(advisedAnnotations(t, risk))+"}")
	sleuth.expectFixed(t, risk)
}

func volumeClaim(name string, app *cluster.App) string {
	return fmt.Sprintf(`apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %s, labels: %s}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`, name, cluster.JSON(app.Tracking()))
}
