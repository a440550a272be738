package index

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/bus/bustest"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

// world is a NATS server, an index of it, and ways to fill it.
type world struct {
	t     testing.TB
	bus   *bus.Bus
	index *Index
	now   time.Time
	// serial makes the ids of events.
	serial int
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, bus: bustest.Start(t), now: time.Now().UTC()}
	w.openFindings()
	w.index, _ = start(t, Options{Bus: w.bus})
	return w
}

// start runs an index until the test ends or stop is called.
func start(t testing.TB, opts Options, adjust ...func(*Index)) (x *Index, stop func()) {
	x, err := Open(opts)
	require.NoError(t, err)
	x.pollInterval = 100 * time.Millisecond
	for _, fn := range adjust {
		fn(x)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- x.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-ended)
		assert.NoError(t, x.Close())
	})
	t.Cleanup(stop)
	return x, stop
}

// must takes the results of a call that is not expected to fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) sync() {
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	defer cancel()
	require.NoError(w.t, w.index.Sync(ctx))
}

func (w *world) as(projects ...string) query.Reader {
	return w.index.Reader(query.Projects(projects...))
}

func (w *world) openFindings() jetstream.KeyValue {
	return must(w.bus.KeyValue(w.t.Context(), jetstream.KeyValueConfig{Bucket: event.OpenFindingsBucket}))
}

func (w *world) stream(name string) jetstream.Stream {
	return must(w.bus.JS.Stream(w.t.Context(), name))
}

func (w *world) ago(d time.Duration) *timestamppb.Timestamp { return timestamppb.New(w.now.Add(-d)) }

func (w *world) event(cluster string, t event.Type, data proto.Message) event.Event {
	w.serial++
	return event.Event{
		ID: event.Hash(strconv.Itoa(w.serial)), Type: t, Time: w.now.Add(-time.Minute), Partition: "default",
		Cluster: cluster, Data: data,
	}
}

// publish stores events, and waits until the index has them.
func (w *world) publish(events ...event.Event) {
	require.NoError(w.t, w.bus.PublishAll(w.t.Context(), events))
	w.sync()
}

func appRef(cluster, project, name string) *v1.ApplicationRef {
	return &v1.ApplicationRef{Cluster: cluster, Namespace: "argocd", Name: name, Project: project}
}

func commitOf(text string) string { return event.Hash(text) + event.Hash(text, "more") }

func repositoryOf(app *v1.ApplicationRef) string {
	return "https://git.example.com/acme/" + app.GetProject()
}

// application deploys to a namespace of its own cluster.
func (w *world) application(app *v1.ApplicationRef, namespace string) event.Event {
	return w.event(app.GetCluster(), event.ApplicationObserved, &v1.Application{
		Object: &v1.Object{
			Ref:             &v1.ObjectRef{Cluster: app.GetCluster(), Namespace: "argocd", Name: app.GetName()},
			ResourceVersion: uint64(w.serial), CreatedAt: w.ago(100 * time.Hour),
		},
		Project: app.GetProject(), Health: "Healthy", SyncStatus: "Synced", Revisions: []string{commitOf(app.GetName())},
		Destination: &v1.Destination{Name: "in-cluster", Namespace: namespace},
	})
}

// finding has a word in each of its texts, and an id that is made from the word.
func (w *world) finding(word string, apps ...*v1.ApplicationRef) event.Event {
	f := &v1.Finding{
		Id: event.Hash(word), Revision: 1, Rule: "deploy-failed", Cause: "crash", Severity: v1.Severity_SEVERITY_CRITICAL,
		Fingerprint: event.Hash(word, "again"),
		Cluster:     "hub", FirstTime: w.ago(2 * time.Minute), LastTime: w.ago(time.Minute), Reason: word,
		Summary: "Pods crash with " + word + ".", Evidence: []*v1.Evidence{{Time: w.ago(time.Minute), Text: word}},
		Fix: &v1.Fix{Steps: []string{word}}, Subscriptions: []*v1.Subscription{{Channel: word}},
		Affected: []*v1.ObjectRef{{Kind: "Deployment", Namespace: word, Name: word}},
	}
	event.SetApplications(f, apps)
	if len(apps) > 0 {
		last := apps[len(apps)-1]
		f.Cluster = last.GetCluster()
		f.Sources = []*v1.SourceRevision{{Repository: repositoryOf(last), Revision: commitOf(last.GetName())}}
	}
	return w.event(f.GetCluster(), event.FindingOpened, f)
}

// revise returns the next event of a finding.
func (w *world) revise(e event.Event, change func(*v1.Finding)) event.Event {
	f := proto.CloneOf(e.Finding())
	f.Revision++
	change(f)
	return w.event(f.GetCluster(), event.FindingUpdated, f)
}

func (w *world) resolve(e event.Event) event.Event {
	return w.revise(e, func(f *v1.Finding) { f.Resolution, f.ResolvedAt = v1.Resolution_RESOLUTION_FIXED, w.ago(0) })
}

// deploy is healthy, unless it is given a finding that it failed with.
func (w *world) deploy(app *v1.ApplicationRef, commit string, age time.Duration, failedWith *v1.Finding) event.Event {
	d := &v1.Deploy{
		Id: event.Hash(app.GetCluster(), app.GetName(), commit, age.String()), Sequence: 2, Application: app,
		Sources: []*v1.DeploySource{{RepoUrl: repositoryOf(app), Revision: commit}},
		SeenAt:  w.ago(age), StartedAt: w.ago(age), HealthyAt: w.ago(age - 30*time.Second),
		Outcome: v1.DeployOutcome_DEPLOY_OUTCOME_HEALTHY,
	}
	if f := failedWith; f != nil {
		d.Outcome, d.HealthyAt = v1.DeployOutcome_DEPLOY_OUTCOME_FAILED, nil
		d.Failure = &v1.DeployFailure{
			FailedAt: w.ago(age - time.Second), Summary: f.GetSummary(), FindingId: f.GetId(), Rule: f.GetRule(),
			Cause: f.GetCause(),
		}
	}
	return w.event(app.GetCluster(), event.DeployFinished, d)
}

func (w *world) run(cluster, namespace, name string, targets ...string) event.Event {
	return w.event(cluster, event.RunFinished, &v1.Run{
		Id: event.Hash(name), Revision: 1, Workflow: name, Status: v1.RunStatus_RUN_STATUS_FAILED, Targets: targets,
		Object:   &v1.ObjectRef{Cluster: cluster, Kind: "Job", Namespace: namespace, Name: name},
		QueuedAt: w.ago(2 * time.Minute), StartedAt: w.ago(2 * time.Minute), FinishedAt: w.ago(time.Minute),
	})
}

func (w *world) log(run event.Event, text string) event.Event {
	return w.event(run.Cluster, event.RunLogged, &v1.RunLog{
		RunId: runOf(run).GetId(), Object: runOf(run).GetObject(), Lines: []*v1.LogLine{{Text: text}},
	})
}

func (w *world) workload(app *v1.ApplicationRef, namespace, name string) event.Event {
	return w.event(app.GetCluster(), event.WorkloadObserved, &v1.Workload{Object: &v1.Object{
		Ref:        &v1.ObjectRef{Cluster: app.GetCluster(), Kind: "Deployment", Namespace: namespace, Name: name},
		TrackingId: app.GetName() + ":apps/Deployment:" + namespace + "/" + name,
	}, Problems: []*v1.PodProblem{{Cause: v1.PodCause_POD_CAUSE_CRASH_LOOP, PodCount: 1, Container: name}}})
}

func (w *world) syncOf(app *v1.ApplicationRef, namespace, commit string) event.Event {
	return w.event(app.GetCluster(), event.SyncFinished, &v1.Sync{
		Id: strconv.Itoa(w.serial), Application: app, Phase: "Succeeded", Revisions: []string{commit},
		StartedAt: w.ago(2 * time.Minute), FinishedAt: w.ago(time.Minute), Destination: &v1.Destination{Namespace: namespace},
	})
}

func (w *world) heartbeat(cluster string, watches ...*v1.Watch) event.Event {
	return w.event(cluster, event.SourceReported, &v1.Heartbeat{Synced: true, Watches: watches})
}

func (w *world) tick() event.Event { return w.event("", event.ClockTicked, &v1.Tick{}) }

func (w *world) acknowledge(finding event.Event, by string) {
	must(ack.Put(w.t.Context(), w.bus, ack.Request{Finding: finding.Finding().GetId(), By: by, Note: "From " + by}))
}

func (w *world) silence(reason string, matchers ...string) silence.Silence {
	s := must(silence.New(matchers, time.Hour, reason, reason))
	require.NoError(w.t, silence.Add(w.t.Context(), w.bus, s))
	return s
}

func (w *world) deliver(finding event.Event, destination string, state deliverylog.State) {
	require.NoError(w.t, must(deliverylog.Open(w.t.Context(), w.bus)).Put(w.t.Context(), deliverylog.Entry{
		Finding: finding.Finding().GetId(), Destination: destination, State: state, Summary: finding.Finding().GetSummary(),
	}))
}

// allPages returns the items of every page of a list. The pages are small, so that there are several.
func allPages[F, T any](
	t testing.TB, list func(context.Context, F, query.PageRequest) (query.Page[T], error), filter F,
) (items []T) {
	for request := (query.PageRequest{Size: 7}); ; {
		page := must(list(t.Context(), filter, request))
		items = append(items, page.Items...)
		if request.Token = page.Next; page.Next == "" {
			return items
		}
	}
}

func (w *world) reasons(r query.Reader, filter query.FindingFilter) (words []string) {
	for _, f := range allPages(w.t, r.Findings, filter) {
		words = append(words, f.Finding().GetReason())
	}
	return words
}

// show writes an answer, or its error, as text that can be compared and searched.
func show(answer any, err error) string {
	if err != nil {
		return fmt.Sprintf("%T: %v", err, err)
	}
	text := string(must(json.Marshal(answer)))
	var history *query.History
	switch a := answer.(type) {
	case *query.History:
		history = a
	case *query.ApplicationDetail:
		history = a.History
	case *query.CommitDetail:
		history = a.History
	default:
		return text
	}
	return text + show(history.Timeline.Lanes(), nil) + show(history.Timeline.Findings(), nil)
}
