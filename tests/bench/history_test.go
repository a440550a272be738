//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
)

// The shape of a history. Ten times the Applications means ten times as many in each project and cluster.
const (
	historyProjects        = 40
	historyClusters        = 10
	findingsPerApplication = 10
	openPerApplication     = 2
	deploysPerApplication  = 50
	applicationsPerCommit  = 5

	deliveryLog = "SYNCSLEUTH_DELIVERY_LOG"
	oneDay      = 24 * time.Hour
)

// history is what the streams hold after 90 days of a fleet.
type history struct {
	*testEnv
	applications int
	now          time.Time
	random       *rand.Rand
	waiting      []jetstream.PubAckFuture
	events       int
}

// newHistory creates the streams, with no limits.
func newHistory(r *testEnv, applications int, now time.Time) *history {
	h := &history{testEnv: r, applications: applications, now: now, random: rand.New(rand.NewPCG(1, 2))}
	for _, stream := range []string{
		event.ActivityStream, event.FindingsStream, event.DeploysStream, event.RunsStream, event.LogsStream,
	} {
		r.createStream(stream, event.Filter(stream))
	}
	for _, bucket := range []string{event.OpenFindingsBucket, deliveryLog} {
		_, err := r.js.CreateKeyValue(r.t.Context(), jetstream.KeyValueConfig{Bucket: bucket})
		require.NoError(r.t, err)
	}
	return h
}

// fill stores the events. Of each deploy and each finding it stores only the last.
func (h *history) fill() *history {
	for n := range h.applications {
		h.addApplication(n)
	}
	for n := range h.applications * findingsPerApplication {
		h.addFinding(n)
	}
	for n := range h.applications * deploysPerApplication {
		h.addDeploy(n)
	}
	h.flush()
	return h
}

func (h *history) add(msg *nats.Msg) {
	future, err := h.js.PublishMsgAsync(msg)
	require.NoError(h.t, err)
	if h.waiting = append(h.waiting, future); len(h.waiting) == 1000 {
		h.flush()
	}
}

func (h *history) flush() {
	for _, future := range h.waiting {
		select {
		case <-future.Ok():
		case err := <-future.Err():
			require.NoError(h.t, err)
		}
	}
	h.waiting = nil
}

func (h *history) addEvent(t event.Type, cluster string, at time.Time, data proto.Message) *nats.Msg {
	h.events++
	msg := message(h.t, event.Event{
		ID: event.Hash(strconv.Itoa(h.events)), Type: t, Time: at, Partition: "default", Cluster: cluster, Data: data,
	})
	h.add(msg)
	return msg
}

func projectName(n int) string { return fmt.Sprintf("team-%02d", n%historyProjects) }

func clusterName(n int) string { return fmt.Sprintf("region-%d", n/historyProjects%historyClusters) }

func (h *history) name(n int) string { return fmt.Sprintf("service-%05d", n%h.applications) }

func (h *history) ref(n int) *v1.ApplicationRef {
	n %= h.applications
	return &v1.ApplicationRef{
		Cluster: clusterName(n), Namespace: "argocd", Name: h.name(n), Project: projectName(n),
		Link: "https://argocd.example.com/applications/argocd/" + h.name(n),
	}
}

// object is in the namespace of an Application, which has it to itself.
func (h *history) object(n int, kind, name string) *v1.ObjectRef {
	return &v1.ObjectRef{Cluster: h.ref(n).GetCluster(), Kind: kind, Namespace: h.name(n), Name: name}
}

func idOf(kind string, n int) string { return event.Hash(kind, strconv.Itoa(n)) }

func commitOfDeploy(n int) string {
	n /= applicationsPerCommit
	return (idOf("commit", n) + idOf("more", n) + idOf("rest", n))[:40]
}

const historyRepository = "https://git.example.com/acme/deployments.git"

// addApplication adds its last state, with that of a workload, a sync and a run.
func (h *history) addApplication(n int) {
	app, at := h.ref(n), h.now.Add(-time.Hour-time.Duration(h.random.IntN(3600))*time.Second)
	cluster, stamp := app.GetCluster(), timestamppb.New(at)
	revisions := []string{commitOfDeploy((deploysPerApplication-1)*h.applications + n)}
	destination := &v1.Destination{Name: "in-cluster", Namespace: app.GetName()}
	h.addEvent(event.ApplicationObserved, cluster, at, &v1.Application{
		Object: &v1.Object{
			Ref:       &v1.ObjectRef{Cluster: cluster, Kind: "Application", Namespace: "argocd", Name: app.GetName()},
			CreatedAt: timestamppb.New(h.now.Add(-100 * oneDay)), ResourceVersion: 1,
		},
		Project: app.GetProject(), Health: []string{"Degraded", "Healthy", "Healthy"}[n%3], SyncStatus: "Synced",
		Revisions: revisions, Destination: destination,
	})
	h.addEvent(event.WorkloadObserved, cluster, at, &v1.Workload{Object: &v1.Object{
		Ref: h.object(n, "Deployment", "web"), TrackingId: app.GetName() + ":apps/Deployment:" + app.GetName() + "/web",
	}})
	h.addEvent(event.SyncFinished, cluster, at, &v1.Sync{
		Id: idOf("sync", n), Application: app, Phase: "Succeeded", Revisions: revisions, Destination: destination,
		StartedAt: stamp, FinishedAt: stamp,
	})
	h.addEvent(event.RunFinished, cluster, at, &v1.Run{
		Id: idOf("run", n), Revision: 1, Workflow: "smoke", Object: h.object(n, "Job", "smoke"),
		Status:   []v1.RunStatus{v1.RunStatus_RUN_STATUS_FAILED, v1.RunStatus_RUN_STATUS_PASSED}[n%2],
		QueuedAt: stamp, StartedAt: stamp, FinishedAt: stamp, Targets: []string{"application/argocd/" + app.GetName()},
	})
}

var findingKinds = []struct{ rule, cause, words string }{
	{"deploy-failed", "crash", "its pods crash as they start"},
	{"deploy-failed", "image-pull", "the registry does not have its image"},
	{"sync-failed", "admission", "a webhook refused one of its objects"},
	{"sync-loop", "mutated", "a controller keeps changing what Git declares"},
	{"sync-stuck", "hook", "a hook has been running for an hour"},
}

// addFinding adds one of 30 days. The last are open. One in 20 is about a run, and one in 50 concerns three projects.
func (h *history) addFinding(n int) {
	total, kind := h.applications*findingsPerApplication, findingKinds[h.random.IntN(len(findingKinds))]
	app, at := h.ref(n), h.now.Add(-30*oneDay/time.Duration(total)*time.Duration(total-n))
	stamp, name := timestamppb.New(at), app.GetName()
	f := &v1.Finding{
		Id: idOf("finding", n), Fingerprint: idOf("fingerprint", n), Revision: 1, Rule: kind.rule, Cause: kind.cause,
		Severity: v1.Severity(1 + h.random.IntN(3)), Confidence: v1.Confidence_CONFIDENCE_PROVEN, Count: 1,
		Cluster: app.GetCluster(), FirstTime: stamp, LastTime: stamp,
		Summary:  fmt.Sprintf("The deploy of Application %s failed, because %s.", name, kind.words),
		Affected: []*v1.ObjectRef{h.object(n, "Deployment", "web")},
		Sources:  []*v1.SourceRevision{{Repository: historyRepository, Revision: commitOfDeploy(n)}},
		Evidence: []*v1.Evidence{
			{Time: stamp, Text: "An automated sync of " + name + " began, and changed the pod template of Deployment web."},
			{Time: stamp, Text: "Argo CD reported the Application as Degraded, because " + kind.words + "."},
		},
		Fix: &v1.Fix{Steps: []string{"Revert the commit, or sync the last healthy revision.", "Read the pods' logs."}},
	}
	switch share := h.random.IntN(100); {
	case share < 5:
		f.Rule, f.Cause, f.Sources = "run-failed", "", nil
		f.Summary, f.Affected = "Run "+name+"/smoke failed.", []*v1.ObjectRef{h.object(n, "Job", "smoke")}
	case share < 7:
		event.SetApplications(f, []*v1.ApplicationRef{app, h.ref(n + 1), h.ref(n + 2)})
	default:
		event.SetApplications(f, []*v1.ApplicationRef{app})
	}
	if n < total-h.applications*openPerApplication {
		f.Revision, f.Resolution, f.ResolvedAt = 2, v1.Resolution_RESOLUTION_FIXED, stamp
		h.addEvent(event.FindingResolved, f.GetCluster(), at, f)
		return
	}
	opened := h.addEvent(event.FindingOpened, f.GetCluster(), at, f)
	h.add(&nats.Msg{Subject: "$KV." + event.OpenFindingsBucket + "." + f.GetId(), Data: opened.Data})
	entry, err := json.Marshal(map[string]any{"format": 1, "value": map[string]any{
		"finding": f.GetId(), "partition": "default", "destination": "chat", "updated": at,
		"state": []string{"parked", "delivered", "delivered"}[n%3],
	}})
	require.NoError(h.t, err)
	h.add(&nats.Msg{Subject: "$KV." + deliveryLog + "." + f.GetId() + ".chat", Data: entry})
}

// addDeploy adds one of 90 days. One in 10 failed, and has recovered.
func (h *history) addDeploy(n int) {
	total, app := h.applications*deploysPerApplication, h.ref(n)
	at := h.now.Add(-time.Hour - 90*oneDay/time.Duration(total)*time.Duration(total-n))
	end := at.Add(time.Duration(5+h.random.IntN(600)) * time.Second)
	began, ended := timestamppb.New(at), timestamppb.New(end)
	d := &v1.Deploy{
		Id: idOf("deploy", n), Sequence: 3, Application: app, SyncId: idOf("sync", n),
		Destination: &v1.Destination{Name: "in-cluster", Namespace: app.GetName()},
		Sources: []*v1.DeploySource{{
			RepoUrl: historyRepository, Path: "apps/" + app.GetName(), Revision: commitOfDeploy(n),
			PreviousRevision: commitOfDeploy(n - h.applications),
		}},
		Images: []string{"registry.example.com/" + app.GetName() + ":" + commitOfDeploy(n)[:7]},
		SeenAt: began, StartedAt: began, SyncedAt: began, HealthyAt: ended, FinishedAt: ended,
		Outcome: v1.DeployOutcome_DEPLOY_OUTCOME_HEALTHY, Change: v1.DeployChange_DEPLOY_CHANGE_FINISHED,
	}
	if h.random.IntN(10) == 0 {
		kind := findingKinds[h.random.IntN(len(findingKinds))]
		d.Outcome, d.HealthyAt = v1.DeployOutcome_DEPLOY_OUTCOME_FAILED, nil
		d.Failure = &v1.DeployFailure{
			FailedAt: ended, Summary: "It failed, because " + kind.words + ".", Rule: kind.rule, Cause: kind.cause,
			FindingId:   idOf("finding", n%(h.applications*findingsPerApplication)),
			RecoveredAt: timestamppb.New(end.Add(time.Duration(h.random.IntN(3000)) * time.Second)),
		}
	}
	h.addEvent(event.DeployFinished, app.GetCluster(), end, d)
}
