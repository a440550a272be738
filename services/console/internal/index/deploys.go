package index

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

func (r reader) Deploys(
	ctx context.Context, filter query.DeployFilter, request query.PageRequest,
) (query.Page[event.Event], error) {
	return read(ctx, r, func(v *view) (query.Page[event.Event], error) { return v.deployPage(filter, request) })
}

func (v *view) deployPage(filter query.DeployFilter, request query.PageRequest) (query.Page[event.Event], error) {
	first, until, lists := v.deployLists(filter)
	return paginate(request, func(from string) iter.Seq2[string, event.Event] {
		return v.events(deployTable, max(first, from), until, lists...)
	}, filter.Matches)
}

// deployLists returns a range of places, and lists whose intersection there holds at least what is seen and matches.
func (v *view) deployLists(filter query.DeployFilter) (from, until string, lists []union) {
	if !filter.Until.IsZero() {
		from = newestFirst(filter.Until)
	}
	if filter.Since.Unix() > 0 {
		until = newestFirst(filter.Since.Add(-time.Nanosecond))
	}
	if filter.Application != "" {
		lists = append(lists, v.named(deployTable, filter.Application))
	} else {
		lists = append(lists, v.ofApplications(deployTable))
	}
	lists = v.narrow(lists, deployTable, projectKind, filter.Project)
	lists = v.narrow(lists, deployTable, partitionKind, filter.Partition)
	return from, until, v.narrow(lists, deployTable, stateKind, filter.Outcome)
}

func (r reader) Report(ctx context.Context, filter query.DeployFilter, by query.GroupBy) (*query.Report, error) {
	if by != query.ByProject && by != query.ByApplication {
		return nil, fmt.Errorf("%w: a report is by project or by application, and not by %q", query.ErrInvalid, by)
	}
	return read(ctx, r, func(v *view) (report *query.Report, _ error) {
		reporter := query.NewReporter(by)
		v.tally(reporter, filter, by, func(stored query.Period) { report = reporter.Report(filter, stored) })
		return report, nil
	})
}

func (r reader) Trends(ctx context.Context, filter query.TrendFilter) (*query.Trends, error) {
	if filter.Days < 0 || filter.Days > query.MaxTrendDays {
		return nil, fmt.Errorf("%w: a trend covers from 1 to %d days", query.ErrInvalid, query.MaxTrendDays)
	}
	tomorrow := r.x.now().UTC().Truncate(24*time.Hour).AddDate(0, 0, 1)
	deploys := query.DeployFilter{
		Project: filter.Project, Application: filter.Application,
		Since: tomorrow.AddDate(0, 0, -cmp.Or(filter.Days, query.DefaultTrendDays)), Until: tomorrow,
	}
	return read(ctx, r, func(v *view) (trends *query.Trends, _ error) {
		reporter := query.NewTrendReporter()
		v.tally(reporter, deploys, query.ByProject, func(stored query.Period) { trends = reporter.Trends(deploys, stored) })
		return trends, nil
	})
}

// tally gives a Reporter the selected deploys, and calls finish while the counters hold still. Whole projects come
// from the counters, and any other selection from the deploys' summaries.
func (v *view) tally(reporter *query.Reporter, filter query.DeployFilter, by query.GroupBy, finish func(query.Period)) {
	x := v.x
	stored := query.Period{Start: x.now(), End: x.now()}
	if info := x.deploys.snapshot().info; info != nil && x.opts.RecordedUntil.IsZero() {
		stored = query.StoredPeriod(info, x.now())
	}
	_, narrowed := v.access.Application()
	ofWholeProjects := !narrowed && by == query.ByProject && filter.Application+filter.Outcome == ""
	if !ofWholeProjects || v.splitsPartitions(filter) {
		v.eachDeploy(filter, reporter.Add)
		finish(stored)
		return
	}
	// Deploys that started before the stream begins widen the report's period.
	early := filter
	if early.Until = stored.Start; !filter.Until.IsZero() && filter.Until.Before(stored.Start) {
		early.Until = filter.Until
	}
	reporter.NoteStart(v.firstStart(early))
	x.memory.RLock()
	defer x.memory.RUnlock()
	period := query.Period{Start: filter.Since, End: filter.Until}
	reporter.AddCounted(x.memory.deploys, period, func(project string) bool {
		return allows(filter.Project, project) && v.access.SeesProject(project)
	})
	finish(stored)
}

// splitsPartitions reports whether a filter may leave out a partition. The counters do not tell them apart.
func (v *view) splitsPartitions(filter query.DeployFilter) bool {
	for found := range v.terms(deployTable, partitionKind) {
		if filter.Partition != "" && found != term(partitionKind, filter.Partition) {
			return true
		}
	}
	return false
}

// eachDeploy passes the selected deploys that are seen. They are not scoped, so only figures may be taken from them.
func (v *view) eachDeploy(filter query.DeployFilter, fn func(*query.DeploySummary)) {
	from, until, lists := v.deployLists(filter)
	for d := range v.deploySummaries(v.ctx, from, until, lists...) {
		if v.access.SeesApplication(d.Project, d.Application) && filter.Selects(d) {
			fn(d)
		}
	}
}

// deploySummaries yields those of the deploys in all the lists. Each overwrites the one before.
func (t *transaction) deploySummaries(
	ctx context.Context, from, until string, lists ...union,
) iter.Seq[*query.DeploySummary] {
	return func(yield func(*query.DeploySummary) bool) {
		all, summary := t.postingList(deployTable, everything), &query.DeploySummary{}
		for order := range walk(ctx, from, until, lists...) {
			all.seek([]byte(order))
			if t.check(decodeSummary(all.value, summary)); t.err != nil || !yield(summary) {
				return
			}
		}
	}
}

// firstStart returns when the first deploy started that is seen and is in the filter's project and period, or zero.
func (v *view) firstStart(filter query.DeployFilter) (first time.Time) {
	from, until, _ := v.deployLists(filter)
	terms := []string{everything}
	switch {
	case filter.Project != "" && !v.access.SeesProject(filter.Project):
		return first
	case filter.Project != "":
		terms = []string{term(projectKind, filter.Project)}
	case !v.access.All():
		terms = slices.Collect(v.matching(deployTable, projectKind, v.access.Projects()))
	}
	last := ""
	for _, one := range terms {
		last = max(last, string(v.postingList(deployTable, one).lastBefore(cmp.Or(until, "\xff"))))
	}
	if last == "" || last < from {
		return first
	}
	if r := deployTable.at(v.transaction, last); r != nil {
		first = r.Deploy().GetStartedAt().AsTime()
	}
	return first
}
