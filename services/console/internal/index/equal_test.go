package index

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// fillAtRandom publishes some days of a few projects. Things change several times, and events repeat out of order.
func (w *world) fillAtRandom(seed uint64) (names []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	var apps []*v1.ApplicationRef
	var events []event.Event
	for i := range 8 {
		app := appRef([]string{"hub", "edge"}[i%2], "team-"+strconv.Itoa(i%3), "app-"+strconv.Itoa(i))
		apps, names = append(apps, app), append(names, app.GetName(), commitOf(app.GetName())[:9])
		run := w.run(app.GetCluster(), app.GetName(), "test-"+strconv.Itoa(i), "application/argocd/"+app.GetName())
		names = append(names, runOf(run).GetWorkflow())
		events = append(events, w.application(app, app.GetName()), w.workload(app, app.GetName(), "web"), run,
			w.syncOf(app, app.GetName(), commitOf(app.GetName())), w.heartbeat(app.GetCluster()))
	}
	pick := func() *v1.ApplicationRef { return apps[random.IntN(len(apps))] }
	for i := range 60 {
		first := w.finding("word"+strconv.Itoa(i), slices.Compact([]*v1.ApplicationRef{pick(), pick()}[random.IntN(2):])...)
		f := first.Finding()
		f.Severity, f.Rule = v1.Severity(1+random.IntN(3)), []string{"deploy-failed", "sync-loop"}[random.IntN(2)]
		f.LastTime = w.ago(time.Duration(random.IntN(5)) * time.Second)
		last := w.revise(first, func(f *v1.Finding) { f.Applications, f.Severity = f.Applications[:1], f.Severity%3+1 })
		if random.IntN(2) == 0 {
			last = w.resolve(last)
		}
		repeat := first
		repeat.ID += "-again"
		events = append(events, []event.Event{first, last, repeat}[:1+random.IntN(3)]...)
		if i%10 == 0 {
			names = append(names, f.GetId(), f.GetId()[:4])
		}
	}
	for range 250 {
		app, age := pick(), time.Hour+time.Duration(random.IntN(120*60))*time.Minute
		e := w.deploy(app, commitOf(app.GetName()+strconv.Itoa(random.IntN(9))), age, nil)
		e.Deploy().HealthyAt = w.ago(age - time.Duration(random.IntN(40))*1500*time.Millisecond)
		events = append(events, e)
		// Each incident ends at one of few times, so some have several deploys and span days.
		for sequence := uint32(3); random.IntN(3) == 0; sequence++ {
			failed := w.deploy(app, event.Revisions(e.Deploy())[0], age, &v1.Finding{Rule: "r", Cause: fmt.Sprint(sequence)})
			failed.Deploy().Sequence = sequence
			if random.IntN(4) > 0 {
				failed.Deploy().Failure.RecoveredAt = w.ago(age.Truncate(17 * time.Hour))
			}
			events = append(events, failed)
		}
	}
	w.publish(events...)
	return append(names, "argocd/app-1", "run/app-1", "missing", "")
}

// wholeReport reads pages of two rows.
func wholeReport(t testing.TB, r query.Reader, filter query.DeployFilter, by query.GroupBy) query.Report {
	page := must(r.Report(t.Context(), filter, by, query.PageRequest{Size: 2}))
	report := page.Report
	for page.Next != "" {
		require.Len(t, page.Rows, 2)
		page = must(r.Report(t.Context(), filter, by, query.PageRequest{Size: 2, Token: page.Next}))
		require.NotEmpty(t, page.Rows)
		assert.Equal(t, [2]time.Time{report.Since, report.Until}, [2]time.Time{page.Since, page.Until})
		report.Rows = append(report.Rows, page.Rows...)
	}
	return report
}

// assertEqualToNATS compares the index's answers with those that the commands get from the streams.
func (w *world) assertEqualToNATS(names []string) {
	t, ctx, r := w.t, w.t.Context(), w.as("*")
	var listed []event.Event
	for _, f := range allPages(t, r.Findings, query.FindingFilter{State: query.AllFindings}) {
		listed = append(listed, f.Event)
	}
	slices.SortFunc(listed, query.CompareFindings)
	assert.Equal(t, show(query.Findings(ctx, w.bus, time.Time{})), show(listed, nil))

	midnight := w.now.Truncate(24 * time.Hour)
	for _, filter := range []query.DeployFilter{
		{Until: w.now}, {Until: w.now, Project: "team-1", Partition: "default"}, {Until: w.now, Application: "argocd/app-2"},
		{Until: w.now, Outcome: "failed"}, {Since: w.now.Add(-70 * time.Hour), Until: w.now.Add(-9 * time.Hour)},
		{Since: midnight.AddDate(0, 0, -3), Until: midnight.AddDate(0, 0, -1)}, {Until: w.now, Partition: "other"},
		{Since: midnight.Add(-40 * time.Hour), Until: midnight.Add(-37 * time.Hour)},
	} {
		assert.Equal(t, show(query.Deploys(ctx, w.bus, filter)), show(allPages(t, r.Deploys, filter), nil), filter)
		for _, by := range []query.GroupBy{query.ByProject, query.ByApplication} {
			assert.Equal(t, show(query.NewReport(ctx, w.bus, filter, by)), show(wholeReport(t, r, filter, by), nil), filter)
		}
	}
	for _, name := range names {
		// With the second time, all that is stored counts as earlier than an Application's period.
		for _, since := range []time.Time{w.now.Add(-time.Hour), time.Now()} {
			assert.Equal(t, show(query.Explain(ctx, w.bus, name, since)), show(r.Explain(ctx, name, since)), name)
		}
	}
}

func TestTheIndexAnswersAsTheStreamsDo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	names := w.fillAtRandom(1)
	w.assertEqualToNATS(names)

	// They still agree when the streams have dropped their first halves, and on a replica that never had those.
	for _, name := range []string{event.FindingsStream, event.DeploysStream, event.ActivityStream, event.RunsStream} {
		stream := w.stream(name)
		require.NoError(t, stream.Purge(t.Context(), jetstream.WithPurgeSequence(stream.CachedInfo().State.LastSeq/2)))
	}
	w.sync()
	w.assertEqualToNATS(names[:12])
	w.index, _ = start(t, Options{Bus: w.bus})
	w.sync()
	w.assertEqualToNATS(names[9:15])
}

func TestTrendsAreTheReportsOfTheirDays(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.fillAtRandom(2)
	ctx := t.Context()
	trends := must(w.as("team-0", "team-1").Trends(ctx, query.TrendFilter{Project: "team-1", Days: 4}))
	require.Len(t, trends.Days, 4)
	for _, day := range trends.Days {
		filter := query.DeployFilter{Project: "team-1", Since: day.Start, Until: day.Start.AddDate(0, 0, 1)}
		assert.Equal(t, must(query.NewReport(ctx, w.bus, filter, query.ByProject)).Total, day.Figures)
	}
	failed := 0
	for _, cause := range trends.Causes {
		failed += cause.Count
	}
	assert.Positive(t, failed)
	assert.Equal(t, trends.Total.Failed, failed)
	assert.Equal(t, []string{"team-0", "team-1"}, trends.Projects)

	// The whole fleet has sums of its own.
	fleet := must(w.as("*").Trends(ctx, query.TrendFilter{}))
	projects := must(w.as("team-*").Trends(ctx, query.TrendFilter{}))
	assert.Equal(t, projects.Days, fleet.Days)
	assert.Equal(t, projects.Causes, fleet.Causes)
}

func TestThePagesOfAReportShareAPeriodThatEndsNow(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.fillAtRandom(4)
	report := wholeReport(t, w.as("team-0", "team-2"), query.DeployFilter{}, query.ByApplication)
	require.Len(t, report.Rows, 5)
	perDay := 0.0
	for _, row := range report.Rows {
		perDay += row.PerDay
	}
	assert.InDelta(t, report.Total.PerDay, perDay, 1e-9)
}

func TestCountsAreThoseOfTheLists(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.fillAtRandom(3)
	for _, r := range []query.Reader{w.as("*"), w.as("team-0", "team-2")} {
		listed := func(filter query.FindingFilter) int { return len(allPages(t, r.Findings, filter)) }
		for _, filter := range []query.FindingFilter{
			{}, {Project: "team-0", Severity: v1.Severity_SEVERITY_WARNING}, {Cluster: "edge", Rule: "sync-loop"},
			{Application: "app-3"},
		} {
			counts := must(r.Counts(t.Context(), filter))
			assert.Positive(t, counts.Total)
			assert.Equal(t, listed(filter), counts.Total, filter)
			for _, c := range counts.Clusters {
				narrowed := filter
				narrowed.Cluster = c.Value
				assert.Equal(t, listed(narrowed), c.Count, narrowed)
			}
			for _, c := range counts.Projects {
				narrowed := filter
				narrowed.Project = c.Value
				assert.Equal(t, listed(narrowed), c.Count, narrowed)
			}
		}
	}
}

func TestMatchersSelectWhatTheyWouldOfTheWholeList(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.fillAtRandom(6)
	for _, r := range []query.Reader{w.as("*"), w.as("team-0", "team-2")} {
		all := allPages(t, r.Findings, everyFinding)
		own := all[slices.IndexFunc(all, func(f query.Finding) bool { return !f.Partial })].Finding()
		for _, matchers := range []string{
			"project=team-0 project=team-1", "project=*-2", "cluster=e*", "rule=sync-loop severity=info severity=critical",
			"cause=cr?sh", "fingerprint=" + own.GetFingerprint(), "namespace=" + own.GetReason(), "namespace=argocd",
			"namespace=word1*", "application=app-0 application=argocd/app-2", "application=app-[23]",
		} {
			m := must(match.Parse(strings.Fields(matchers)))
			want := slices.DeleteFunc(slices.Clone(all), func(f query.Finding) bool { return !match.Finding(m, f.Finding()) })
			require.NotEmpty(t, want, matchers)
			filter := query.FindingFilter{State: query.AllFindings, Match: m}
			assert.Equal(t, show(want, nil), show(allPages(t, r.Findings, filter), nil), matchers)
		}
	}
}
