package index

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

// marker is in every text of the other project.
const marker = "zebra"

// twoTeams has the project shop, and what it shares with the project zebra.
type twoTeams struct {
	*world
	shop, other, neighbour *v1.ApplicationRef
	own, shared, ownRun    event.Event
}

func newTwoTeams(t *testing.T) *twoTeams {
	w := &twoTeams{
		world: newWorld(t), shop: appRef("hub", "shop", "cart"), other: appRef("zebra-hub", "zebra", "zebra-app"),
		neighbour: appRef("hub", "zebra", "zebra-neighbour"),
	}
	w.own, w.shared = w.finding("apple", w.shop), w.finding("zebra-shared", w.shop, w.neighbour, w.other)
	w.shared.TraceState = marker
	w.own.Finding().Supersedes = []string{event.Hash("zebra-own")}
	w.ownRun = w.run("hub", "shop", "smoke", "application/argocd/cart", "application/argocd/zebra-neighbour")
	superseded := w.revise(w.finding("pear", w.shop), func(f *v1.Finding) {
		f.Resolution, f.SupersededBy = v1.Resolution_RESOLUTION_SUPERSEDED, w.shared.Finding().GetId()
		f.ResolutionReason = "Another finding explains it: " + w.shared.Finding().GetSummary()
	})
	// This one was shared at first, and is now the project's own.
	wasShared := w.finding("zebra-earlier", w.shop, w.other)
	nowOwn := w.revise(w.finding("plum", w.shop), func(f *v1.Finding) { f.Id = wasShared.Finding().GetId() })
	runFailed := w.finding("quince")
	runFailed.Finding().Rule, runFailed.Finding().Affected = "run-failed", []*v1.ObjectRef{runOf(w.ownRun).GetObject()}
	w.publish(
		w.application(w.shop, "shop"), w.workload(w.shop, "shop", "cart-web"), w.syncOf(w.shop, "shop", commitOf("cart")),
		w.heartbeat("hub", &v1.Watch{
			Resource: "pods", Namespace: marker, Error: marker, State: v1.WatchState_WATCH_STATE_FAILING,
		}),
		w.tick(), w.own, w.shared, superseded, wasShared, nowOwn, runFailed, w.ownRun, w.log(w.ownRun, "own line"),
		w.deploy(w.shop, commitOf("cart"), 2*time.Minute, w.shared.Finding()),
		w.deploy(w.shop, commitOf("first"), 3*time.Minute, w.own.Finding()),
		w.deploy(w.shop, commitOf("second"), 4*time.Minute, wasShared.Finding()),
	)
	w.acknowledge(w.own, "ada")
	w.acknowledge(w.shared, "zebra-person")
	w.deliver(w.own, "slack:#shop", deliverylog.Parked)
	w.deliver(w.shared, "slack:#zebra", deliverylog.Parked)
	w.deliver(wasShared, "slack:#shop", deliverylog.Pending)
	w.silence("ours", "project=shop", "rule=sync-loop")
	w.silence(marker, "project=shop", "project=zebra", "rule=deploy-failed")
	w.sync()
	return w
}

// plant adds what belongs to the other project, or to none. Much of it is made to look like the first project's.
func (w *twoTeams) plant() {
	namesake := appRef("zebra-hub", "zebra", "cart")
	own, unowned := w.finding("zebra-own", w.other), w.finding("zebra-blind")
	own.Finding().Rule, own.Finding().Cause = "zebra-rule", "zebra-cause"
	similarID := w.finding("zebra-similar", namesake)
	similarID.Finding().Id = w.own.Finding().GetId()[:6] + "ffff"
	// A finding about the installation stays hidden, even if it names an object in the project's namespace.
	unowned.Finding().Affected = []*v1.ObjectRef{runOf(w.ownRun).GetObject()}
	run := w.run("hub", "zebra", "zebra-run", "application/argocd/cart")
	runFailed := w.finding("zebra-failed")
	runFailed.Finding().Rule, runFailed.Finding().Affected = "run-failed", []*v1.ObjectRef{runOf(run).GetObject()}
	w.publish(
		w.application(w.other, "zebra"), w.application(w.neighbour, "zebra"), w.application(namesake, "shop"),
		w.workload(w.neighbour, "zebra", "zebra-web"), w.workload(namesake, "shop", "zebra-namesake"),
		w.syncOf(w.neighbour, "shop", commitOf("cart")), w.syncOf(namesake, "shop", commitOf("cart")),
		w.event("zebra-hub", event.InstanceObserved, &v1.Instance{Namespace: "argocd", InstallationId: marker}),
		w.event("hub", event.InstanceObserved, &v1.Instance{Namespace: marker}),
		w.heartbeat("zebra-hub"), own, unowned, similarID, runFailed, run, w.log(run, marker),
		w.run("zebra-hub", "shop", "zebra-elsewhere"), w.run("hub", "tests", "zebra-nobody", "application/argocd/cart"),
		w.deploy(w.other, commitOf("cart"), 72*time.Hour, own.Finding()),
		w.deploy(namesake, commitOf(marker), time.Minute, nil),
	)
	w.acknowledge(own, marker)
	w.deliver(own, marker, deliverylog.Parked)
	w.deliver(unowned, marker, deliverylog.Parked)
	w.silence(marker, "project=zebra")
	require.NoError(w.t, silence.End(w.t.Context(), w.bus, w.silence(marker, "rule=zebra-rule").ID, marker))
	require.NoError(w.t, must(commits.Open(w.t.Context(), w.bus)).Put(w.t.Context(), commits.Commit{
		RepoURL: repositoryOf(w.other), Revision: commitOf("cart"), Title: marker,
	}))
	w.sync()
}

// askEverything calls each method of a Reader in many ways. A key of the result begins with the method's name.
func (w *twoTeams) askEverything(r query.Reader) map[string]string {
	ctx, page, answers := w.t.Context(), query.PageRequest{}, map[string]string{}
	since := w.now.Add(-time.Hour)
	note := func(method string, request any, answer string) {
		// An error repeats what was asked for.
		if text, ok := request.(string); ok && text != "" && strings.HasPrefix(answer, "query.") {
			answer = strings.ReplaceAll(answer, text, "")
		}
		answers[fmt.Sprintf("%s %+v", method, request)] = answer
	}
	for _, filter := range []query.FindingFilter{
		{}, {Project: "zebra"}, {Project: "shop"}, {Application: "zebra-app"}, {Application: "cart"}, {Cluster: "zebra-hub"},
		{Cluster: "hub"}, {Rule: "zebra-rule"}, {Search: marker}, {Search: "zebra shared"}, {Search: "crash"},
		{Search: commitOf("zebra-app")}, {Match: config.Match{Namespaces: []string{"zebra*"}}},
	} {
		filter.State = query.AllFindings
		note("Findings", filter, show(r.Findings(ctx, filter, page)))
		note("Counts", filter, show(r.Counts(ctx, filter)))
	}
	names := []string{"cart", "argocd/cart", "zebra-app", "zebra-neighbour", "smoke", "zebra-run", "shop/zebra-elsewhere"}
	for _, word := range []string{
		"apple", "pear", "quince", "zebra-shared", "zebra-earlier", "zebra-own", "zebra-blind", "zebra-failed", "smoke",
		"zebra-run", "zebra-elsewhere", "zebra-nobody",
	} {
		names = append(names, event.Hash(word), event.Hash(word)[:5])
	}
	for _, name := range append(names, commitOf("cart"), commitOf("zebra-app"), commitOf(marker)) {
		note("Finding", name, show(r.Finding(ctx, name)))
		note("Explain", name, show(r.Explain(ctx, name, since)))
		note("Commit", name, show(r.Commit(ctx, name)))
		note("Run", name, show(r.Run(ctx, name)))
		note("Logs", name, show(r.Logs(ctx, query.LogRequest{Run: name})))
		note("Deliveries", name, show(r.Deliveries(ctx, query.DeliveryFilter{
			Selection: deliverylog.Selection{Findings: []string{name}},
		}, page)))
		for _, cluster := range []string{"", "hub", "zebra-hub"} {
			key := query.ApplicationKey{Cluster: cluster, Namespace: "argocd", Name: name}
			note("Application in "+cluster, name, show(r.Application(ctx, key, since)))
		}
	}
	for _, filter := range []query.DeployFilter{{}, {Project: "zebra"}, {Application: "cart"}, {Outcome: "failed"}} {
		filter.Until = w.now
		note("Deploys", filter, show(r.Deploys(ctx, filter, page)))
		note("Report", filter, show(r.Report(ctx, filter, query.ByProject, page)))
		note("Report by Application", filter, show(r.Report(ctx, filter, query.ByApplication, page)))
		trends := must(r.Trends(ctx, query.TrendFilter{Project: filter.Project, Application: filter.Application}))
		trends.Until = time.Time{} // It is now.
		note("Trends", filter, show(trends, nil))
	}
	for _, filter := range []query.ApplicationFilter{{}, {Project: "zebra"}, {Search: marker}, {Cluster: "zebra-hub"}} {
		note("Applications", filter, show(r.Applications(ctx, filter, page)))
	}
	for _, filter := range []query.RunFilter{{}, {Namespaces: []string{"zebra", "shop"}}, {Cluster: "zebra-hub"}} {
		note("Runs", filter, show(r.Runs(ctx, filter, page)))
	}
	for _, matcher := range []string{
		"rule=*", "project=zebra", "application=zebra*", "namespace=zebra*", "cluster=zebra*",
	} {
		note("PreviewSilence", matcher, show(r.PreviewSilence(ctx, []string{matcher}, page)))
	}
	for _, m := range []config.Match{{}, {Projects: []string{"zebra"}}, {Clusters: []string{"zebra*"}}} {
		var shared []string
		for _, f := range must(r.SharedFindings(ctx, m)) {
			shared = append(shared, show(f, nil))
		}
		slices.Sort(shared)
		note("SharedFindings", m, strings.Join(shared, ""))
	}
	note("Deliveries", "", show(r.Deliveries(ctx, query.DeliveryFilter{}, page)))
	parked := query.DeliveryFilter{States: []deliverylog.State{deliverylog.Parked}}
	note("Deliveries parked", "", show(r.Deliveries(ctx, parked, page)))
	note("Silences", "", show(r.Silences(ctx)))
	note("EndedSilences", "", show(r.EndedSilences(ctx)))
	w.eventually(func() bool { return !must(r.Status(ctx)).CatchingUp })
	note("Status", "", show(r.Status(ctx)))
	return answers
}

func (w *world) eventually(condition func() bool) {
	w.t.Helper()
	require.Eventually(w.t, condition, time.Minute, 5*time.Millisecond)
}

func TestNothingOfAnotherProjectShowsInAnyAnswer(t *testing.T) {
	t.Parallel()
	w := newTwoTeams(t)
	readers := map[string]query.Reader{
		"one project":     w.as("shop"),
		"a pattern":       w.as("s*", "unused"),
		"one Application": w.index.Reader(query.Projects("shop").OnlyApplication(query.KeyOf(w.shop))),
		"nothing":         w.index.Reader(query.Access{}),
	}
	before := map[string]map[string]string{}
	for name, r := range readers {
		before[name] = w.askEverything(r)
	}
	w.plant()
	for name, r := range readers {
		for question, answer := range w.askEverything(r) {
			assert.NotContains(t, answer, marker, "%s: %s", name, question)
			assert.NotContains(t, answer, `"`+event.Hash("zebra-own")+`"`, "%s: %s", name, question)
			assert.Equal(t, before[name][question], answer, "%s: hidden must be as missing: %s", name, question)
		}
	}

	// Each method does show the marker to someone who may see it. Changes has a test of its own.
	shows := map[string]bool{"Changes": true}
	for question, answer := range w.askEverything(w.as("*")) {
		method, _, _ := strings.Cut(question, " ")
		shows[method] = shows[method] || strings.Contains(answer, marker)
	}
	for method := range reflect.TypeFor[query.Reader]().Methods() {
		assert.True(t, shows[method.Name], method.Name)
	}
}

func TestAProjectSeesAllThatIsItsOwn(t *testing.T) {
	t.Parallel()
	w := newTwoTeams(t)
	w.plant()
	ctx, r := t.Context(), w.as("shop")
	assert.ElementsMatch(t, []string{"apple", "", "plum", "quince"}, w.reasons(r, query.FindingFilter{}))
	assert.Equal(t, 4, must(r.Counts(ctx, query.FindingFilter{})).Total)

	own := must(r.Finding(ctx, w.own.Finding().GetId()[:5]))
	assert.False(t, own.Partial)
	assert.Equal(t, "From ada", own.Ack.Note)
	assert.True(t, own.Silenced)
	assert.Len(t, own.Deliveries, 1)

	shared := must(r.Finding(ctx, w.shared.Finding().GetId()))
	assert.True(t, shared.Partial)
	assert.NotNil(t, shared.Ack)
	assert.Equal(t,
		"A problem of the kind deploy-failed (crash) concerns Application cart, and others that you may not see.",
		shared.Finding.Finding().GetSummary())
	assert.False(t, must(w.as("shop", "zebra").Finding(ctx, w.shared.Finding().GetId())).Partial)
	assert.Equal(t, []string{""}, w.reasons(r, query.FindingFilter{Search: w.shared.Finding().GetId()[:6] + " CART hub"}))
	assert.NotContains(t, w.reasons(r, query.FindingFilter{Search: "pods"}), "", "only its hidden summary has this word")
	assert.Empty(t, w.reasons(r, query.FindingFilter{Search: "zebra"}))

	app := must(r.Application(ctx, query.KeyOf(w.shop), w.now.Add(-time.Hour)))
	require.Len(t, app.States, 1)
	assert.Len(t, app.States[0].Failing, 1)
	assert.Equal(t, w.own.Finding().GetSummary(), app.Deploys[1].Deploy().GetFailure().GetSummary())

	run := must(r.Run(ctx, event.Hash("smoke")))
	assert.Equal(t, []string{"application/argocd/cart"}, run.Run.GetTargets())
	assert.Len(t, run.Findings, 1)
	assert.Contains(t, show(r.Logs(ctx, query.LogRequest{Run: run.Run.GetId()})), "own line")
	assert.Len(t, must(r.Silences(ctx)), 1)
	assert.Len(t, allPages(t, r.Deliveries, query.DeliveryFilter{}), 2)

	// With every project, an Application's page still leaves out its namesake in another cluster.
	states := must(w.as("*").Application(ctx, query.KeyOf(w.shop), w.now.Add(-time.Hour))).States
	require.Len(t, states, 1)
	assert.Len(t, states[0].Failing, 1)
}

func TestARunBelongsToWhoeverAloneDeploysToItsNamespace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.index, _ = start(t, Options{Bus: w.bus, Clusters: []config.Cluster{
		{Name: "edge", Destinations: []string{"https://edge.example.com/"}},
	}})
	app := func(project, namespace string, change func(*v1.Application)) event.Event {
		e := w.application(appRef("hub", project, project+"-"+namespace), namespace)
		change(applicationOf(e))
		return e
	}
	plain := func(*v1.Application) {}
	to := func(server string) func(*v1.Application) {
		return func(a *v1.Application) { a.Destination.Name, a.Destination.Server = "", server }
	}
	w.publish(
		app("shop", "alone", plain), app("shop", "shared", plain), app("other", "shared", plain),
		app("shop", "mapped", to("https://edge.example.com")), app("other", "mapped", plain),
		app("shop", "unmapped", to("https://unknown.example.com")),
		app("shop", "doubtful", plain), app("other", "doubtful", to("https://unknown.example.com")),
		app("shop", "invalid", func(a *v1.Application) { a.Conditions = []*v1.Condition{{Type: "InvalidSpecError"}} }),
		app("shop", "deleted", func(a *v1.Application) { a.Object.Gone = true }),
		app("shop", "later", func(a *v1.Application) { a.Object.CreatedAt = w.ago(time.Second) }),
	)
	for _, namespace := range []string{
		"alone", "shared", "mapped", "unmapped", "doubtful", "invalid", "deleted", "later",
	} {
		w.publish(w.run("hub", namespace, "hub-"+namespace), w.run("edge", namespace, "edge-"+namespace))
	}
	names := func(projects ...string) (names []string) {
		for _, e := range allPages(t, w.as(projects...).Runs, query.RunFilter{}) {
			names = append(names, runOf(e).GetWorkflow())
		}
		return names
	}
	assert.ElementsMatch(t, []string{"hub-alone", "edge-mapped"}, names("shop"))
	assert.ElementsMatch(t, []string{"hub-alone", "edge-mapped", "hub-mapped", "hub-shared", "hub-doubtful"},
		names("shop", "other"))
	assert.Len(t, names("*"), 16)
}

func TestOnlyWhatIsSeenIsSignalled(t *testing.T) {
	t.Parallel()
	w := newTwoTeams(t)
	ctx, cancel := context.WithCancel(t.Context())
	own, all := w.as("shop").Changes(ctx), w.as("*").Changes(ctx)
	taken := func(changes <-chan query.Change) query.Change {
		select {
		case change := <-changes:
			return change &^ query.StatusChanged
		default:
			return 0
		}
	}
	finding := w.finding("zebra-own", w.other)
	w.publish(w.application(w.other, "zebra"), finding, w.deploy(w.other, commitOf(marker), time.Minute, nil),
		w.run("zebra-hub", "zebra", "zebra-run"), w.workload(w.other, "zebra", "web"))
	w.acknowledge(finding, marker)
	w.deliver(finding, marker, deliverylog.Parked)
	w.silence(marker, "project=zebra")
	w.sync()
	assert.Zero(t, taken(own))
	assert.Equal(t, query.StatusChanged-1, taken(all))

	w.acknowledge(w.own, "kim")
	w.publish(w.run("hub", "shop", "second"))
	assert.Equal(t, query.FindingsChanged|query.RunsChanged, taken(own))
	cancel()
	w.eventually(func() bool { _, open := <-own; return !open })
}

func TestAFewRunsAreFoundAmongManyThatAreHidden(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var events []event.Event
	var want []string
	for i := range 60 {
		namespace, name := "zebra", fmt.Sprint("run-", i)
		if i%20 == 1 {
			namespace, want = "shop", append(want, name)
		}
		run, failed := w.run("hub", namespace, name), w.finding(name)
		runOf(run).QueuedAt, failed.Finding().LastTime = w.ago(time.Duration(i)*time.Minute), w.ago(time.Duration(i))
		failed.Finding().Rule, failed.Finding().Affected = "run-failed", []*v1.ObjectRef{runOf(run).GetObject()}
		events = append(events, run, failed)
		w.deliver(failed, "chat", deliverylog.Parked)
	}
	// The Applications come last, and one of them changes its project.
	w.publish(events...)
	w.publish(w.application(appRef("hub", "zebra", "cart"), "shop"), w.application(appRef("hub", "zebra", "z"), "zebra"))
	assert.Equal(t, 60, must(w.as("zebra").Counts(t.Context(), query.FindingFilter{})).Total)
	w.publish(w.application(appRef("hub", "shop", "cart"), "shop"))
	assert.Equal(t, 60-len(want), must(w.as("zebra").Counts(t.Context(), query.FindingFilter{})).Total)
	r := w.as("shop")
	var runs []string
	for _, e := range allPages(t, r.Runs, query.RunFilter{}) {
		runs = append(runs, runOf(e).GetWorkflow())
	}
	assert.Equal(t, want, runs)
	assert.Equal(t, want, w.reasons(r, query.FindingFilter{}))
	assert.Equal(t, len(want), must(r.Counts(t.Context(), query.FindingFilter{})).Total)
	assert.Len(t, allPages(t, r.Deliveries, query.DeliveryFilter{}), len(want))
}
