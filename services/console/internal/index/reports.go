package index

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// reportToken is the token of a report's page. It carries the period, whose end would otherwise move with the clock.
type reportToken struct {
	Since time.Time          `json:"since"`
	Until time.Time          `json:"until"`
	After *query.ReportGroup `json:"after"`
}

func parseReportToken(text string) (token reportToken, _ error) {
	data, err := base64.RawURLEncoding.DecodeString(text)
	if text != "" && (err != nil || json.Unmarshal(data, &token) != nil || token.After == nil) {
		return token, fmt.Errorf("%w: the page token is not one that a report gave", query.ErrInvalid)
	}
	return token, nil
}

func (r reader) Report(
	ctx context.Context, filter query.DeployFilter, by query.GroupBy, request query.PageRequest,
) (*query.ReportPage, error) {
	if by != query.ByProject && by != query.ByApplication {
		return nil, fmt.Errorf("%w: a report is by project or by application, and not by %q", query.ErrInvalid, by)
	}
	size, err := pageSize(request)
	if err != nil {
		return nil, err
	}
	token, err := parseReportToken(request.Token)
	if err != nil {
		return nil, err
	}
	return read(ctx, r, func(v *view) (*query.ReportPage, error) {
		selection, stored, reporter := v.selection(filter), v.storedPeriod(), &query.Reporter{}
		page := &query.ReportPage{Report: query.Report{Since: token.Since, Until: token.Until}}
		if token.After == nil {
			v.tallyFromFile(reporter, selection, stored)
		}
		m := v.x.memory
		m.RLock()
		defer m.RUnlock()
		if token.After == nil {
			v.tallyFromMemory(reporter, selection)
			page.Report = *reporter.Report(filter, stored)
		}
		for row := range m.deploys.Rows(selection, by, &page.Report, token.After) {
			if len(page.Rows) == size {
				next, err := json.Marshal(reportToken{page.Since, page.Until, &page.Rows[size-1].ReportGroup})
				page.Next = base64.RawURLEncoding.EncodeToString(next)
				return page, err
			}
			page.Rows = append(page.Rows, row)
		}
		return page, nil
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
	return read(ctx, r, func(v *view) (*query.Trends, error) {
		selection, stored, reporter := v.selection(deploys), v.storedPeriod(), query.NewTrendReporter()
		v.tallyFromFile(reporter, selection, stored)
		m := v.x.memory
		m.RLock()
		defer m.RUnlock()
		v.tallyFromMemory(reporter, selection)
		trends := reporter.Trends(deploys, stored)
		trends.Rows = slices.AppendSeq(trends.Rows, m.deploys.Rows(selection, query.ByProject, &trends.Report, nil))
		trends.Projects = m.deploys.Projects(v.access)
		return trends, nil
	})
}

// selection drops a filter's partition if there is no other, since the sums by day do not tell partitions apart.
func (v *view) selection(filter query.DeployFilter) query.DeploySelection {
	if !v.splitsPartitions(filter) {
		filter.Partition = ""
	}
	return query.DeploySelection{Access: v.access, Filter: filter}
}

func (v *view) storedPeriod() query.Period {
	x := v.x
	if info := x.deploys.snapshot().info; info != nil && x.opts.RecordedUntil.IsZero() {
		return query.StoredPeriod(info, x.now())
	}
	return query.Period{Start: x.now(), End: x.now()}
}

// tallyFromFile gives a Reporter the summaries of the selected deploys or, of whole projects, only the first start.
func (v *view) tallyFromFile(reporter *query.Reporter, s query.DeploySelection, stored query.Period) {
	if !s.OfWholeProjects() {
		v.eachDeploy(s.Filter, reporter.Add)
		return
	}
	// Deploys that started before the stream begins widen the report's period.
	early := s.Filter
	if early.Until.IsZero() || stored.Start.Before(early.Until) {
		early.Until = stored.Start
	}
	reporter.NoteStart(v.firstStart(early))
}

// tallyFromMemory gives a Reporter what tallyFromFile did not. The caller must hold the memory's lock until the
// Reporter has ended.
func (v *view) tallyFromMemory(reporter *query.Reporter, s query.DeploySelection) {
	if s.OfWholeProjects() {
		reporter.AddCounted(v.x.memory.deploys, s)
	}
}

// splitsPartitions reports whether a filter may leave out a partition.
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
