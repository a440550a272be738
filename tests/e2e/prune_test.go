//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

const killedByPrune = "run-killed/inherited-tracking"

// One incident is seen three ways: by a pipeline left alone, by one whose services are each stopped in turn, and by
// `record`. None has the audit log or an opt-in.
//
// This test runs alone. Other scenarios' pods would push a quiet watch out of the API server's cache while the watcher
// is down, and it would report that gap in a second message.
func TestThreePrunedTestsMakeOneMessage(t *testing.T) {
	s := testCluster.NewScenario(t, "billing")
	instance := s.NewLabelInstance("argocd")
	access := confinedTo(t, s, instance)
	steady := ownPipeline(t, pipelineSpec{name: s.Name + "-steady", watcherArgs: access})
	restarted := ownPipeline(t, pipelineSpec{name: s.Name + "-restarted", watcherArgs: access})
	recording := startRecording(t, s, access)
	app := s.Under(instance).Deploy(cluster.SelfHeal, cluster.Files{"app/old.yaml": cluster.ConfigMap("old", "1")})

	prune := func(n uint32) {
		job := testkubeJob(app, n)
		s.As("testkube-api-server").Apply(job.YAML())
		s.WaitGone(cluster.Jobs, job.Name)
		steady.expect(t, s, killedByPrune, counting(n), proven, critical)
	}
	prune(1)
	restarted.onlyMessage(t, "execution-1")
	restarted.without(t, "analyzer", func() { prune(2) })
	restarted.without(t, "watcher", func() { prune(3) })

	finding := steady.expect(t, s, killedByPrune, saying("api-smoke", cluster.TrackingLabel))
	for _, p := range []*pipeline{steady, restarted} {
		message := p.onlyMessage(t, "3 runs", "Prune=false", "IgnoreExtraneous")
		assert.Contains(t, strings.Join(message.Links, " "), "https://"+instance.Namespace+".example.com/applications/")
	}

	restarted.without(t, "notifier", func() {
		protected := testkubeJob(app, 4)
		protected.Annotations = advisedAnnotations(t, finding)
		s.As("testkube-api-server").Apply(protected.YAML())
		s.WaitRunning(protected.Name, "main")
		app.WaitToSee("Job", protected.Name)

		app.Commit(cluster.Files{"app/old.yaml": ""})
		s.WaitGone(cluster.ConfigMaps, "old")
		app.WaitSynced()
		s.Release(protected.Name, "main")
		s.WaitFor(cluster.Jobs, protected.Name, "status.succeeded", "1")
		finding = steady.expectFixed(t, finding)
	})

	for _, p := range []*pipeline{steady, restarted} {
		assert.Equal(t, stablePartOf(finding), stablePartOf(p.expectFixed(t, finding)), p.name)
		p.onlyMessage(t, "3 runs", "Resolved")
		p.assertOnly(t, s, killedByPrune)
	}
	replayed := filter(recording.replay(s), notSuperseded)
	require.Len(t, replayed, 1, describe(replayed))
	assert.Equal(t, stablePartOf(finding), stablePartOf(replayed[0]))
}

func TestAJobThatAPersonDeletedFirstIsNotBlamedOnArgoCD(t *testing.T) {
	s := scenario(t, "innocent").Under(byLabel)
	unaudited := ownPipeline(t, pipelineSpec{name: s.Name, watcherArgs: confinedTo(t, s, byLabel)})
	app := s.Deploy(cluster.Manual)
	job := testkubeJob(app, 1)
	job.Finalizers = []string{"example.com/keep-artifacts"}
	s.Apply(job.YAML())
	s.WaitRunning(job.Name, "main")
	app.WaitToSee("Job", job.Name)

	s.As("alice@example.com").Delete(cluster.Jobs, job.Name)
	app.StartSync("bob@example.com", "{prune: true}")
	cluster.Eventually(t, func() error {
		return checkEqual("sync's result for the Job", app.SyncResult("Job", job.Name), "Pruned")
	})
	s.Patch(cluster.Jobs, job.Name, "metadata: {finalizers: null}")
	s.WaitGone(cluster.Jobs, job.Name)

	unaudited.expect(t, s, "run-failed/deleted", withoutApplications)
	sleuth.expect(t, s, "run-failed/deleted", withoutApplications, saying("alice@example.com"))
	for _, p := range []*pipeline{unaudited, sleuth} {
		accusations := filter(p.findings(about(s)), func(f *v1.Finding) bool { return f.GetRule() == "run-killed" })
		assert.Empty(t, describe(accusations), p.name)
	}
}

// testkubeJob is the Job of a classic Testkube Test, which has copied the labels that Argo CD gave the Test.
// Its name is its execution id, which must be unique in the whole cluster.
func testkubeJob(app *cluster.App, execution uint32) cluster.Job {
	labels := map[string]string{"test-name": "api-smoke", "test-type": "curl-test", "executor": "curl-executor"}
	maps.Copy(labels, app.Tracking())
	return cluster.Job{Name: fmt.Sprint(app.Name, "-execution-", execution), Labels: labels}
}

// stablePart is the part of a finding that does not depend on when its events were observed.
type stablePart struct {
	ID, Kind, Text string
	Count          uint32
	Severity       v1.Severity
	Confidence     v1.Confidence
	Resolution     v1.Resolution
	Applications   []string
	Affected       []string
}

func stablePartOf(f *v1.Finding) stablePart {
	v := stablePart{
		ID:         f.GetId(),
		Kind:       kindOf(f),
		Text:       textOf(f),
		Count:      f.GetCount(),
		Severity:   f.GetSeverity(),
		Confidence: f.GetConfidence(),
		Resolution: f.GetResolution(),
	}
	for _, app := range f.GetApplications() {
		v.Applications = append(v.Applications, app.GetUid())
	}
	for _, object := range f.GetAffected() {
		v.Affected = append(v.Affected, object.GetUid())
	}
	return v
}
