package query

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

// applicationDeploys holds what a row of a Report needs of one Application's deploys.
type applicationDeploys struct {
	group   ReportGroup
	key     ApplicationKey
	deploys []compactDeploy
}

// compactDeploy is a DeploySummary without its texts, in 40 bytes.
type compactDeploy struct {
	toHealthy               time.Duration
	failed, recovered       int64
	startSeconds            int64
	startNanoseconds        int32
	outcome                 uint8
	hasDuration, inIncident bool
}

func (p *projectSums) changeApplication(d *DeploySummary, sign int) {
	group := groupOf(d, ByApplication)
	i, found := sort.Find(len(p.applications), func(i int) int {
		app := p.applications[i]
		return cmp.Or(compareGroups(group, app.group), cmp.Compare(d.Application.Cluster, app.key.Cluster))
	})
	if !found {
		p.applications = slices.Insert(p.applications, i, &applicationDeploys{group: group, key: d.Application})
	}
	app := p.applications[i]
	app.deploys = changeList(app.deploys, compactDeploy{
		toHealthy: d.ToHealthy, failed: d.Failed, recovered: d.Recovered,
		startSeconds: d.Started.Unix(), startNanoseconds: int32(d.Started.Nanosecond()),
		outcome: uint8(min(max(d.Outcome, 0), math.MaxUint8)), hasDuration: d.HasDuration, inIncident: d.InIncident,
	}, sign)
	if len(app.deploys) == 0 {
		p.applications = slices.Delete(p.applications, i, i+1)
	}
}

// addTo gives a tally the deploys that a filter selects.
func (a *applicationDeploys) addTo(t *tally, filter DeployFilter) {
	d := DeploySummary{
		Partition: a.group.Partition, Cluster: a.group.Cluster, Project: a.group.Project, Application: a.key,
	}
	for _, one := range a.deploys {
		d.Started, d.Outcome = time.Unix(one.startSeconds, int64(one.startNanoseconds)), v1.DeployOutcome(one.outcome)
		if filter.Selects(&d) {
			d.ToHealthy, d.HasDuration = one.toHealthy, one.hasDuration
			d.InIncident, d.Failed, d.Recovered = one.inIncident, one.failed, one.recovered
			t.add(&d)
		}
	}
}

// DeploySelection is the deploys that an Access sees and a filter selects.
type DeploySelection struct {
	Access Access
	Filter DeployFilter
}

// OfWholeProjects reports whether the selection has all or none of a project's deploys in its period.
func (s DeploySelection) OfWholeProjects() bool {
	_, narrowed := s.Access.Application()
	return !narrowed && s.Filter.Partition+s.Filter.Application+s.Filter.Outcome == ""
}

func (s DeploySelection) hasProject(project string) bool {
	return allows(s.Filter.Project, project) && s.Access.hasProject(project)
}

// Rows yields, in order, the rows of a report that come after a group, or all if that is nil. It works out each only
// when it is asked for. report gives the period. The counters must not change meanwhile.
func (c *DeployCounters) Rows(s DeploySelection, by GroupBy, report *Report, after *ReportGroup) iter.Seq[ReportRow] {
	return func(yield func(ReportRow) bool) {
		for _, project := range slices.Sorted(maps.Keys(c.projects)) {
			isPast := after != nil && (project < after.Project || project == after.Project && by == ByProject)
			if isPast || !s.hasProject(project) {
				continue
			}
			for group, t := range c.projects[project].tallies(project, s, by, after) {
				if t.outcomes != (outcomes{}) && !yield(ReportRow{group, t.figures(report.days())}) {
					return
				}
			}
		}
	}
}

// tallies yields those of a project's rows, some of which may be empty.
func (p *projectSums) tallies(
	project string, s DeploySelection, by GroupBy, after *ReportGroup,
) iter.Seq2[ReportGroup, *tally] {
	return func(yield func(ReportGroup, *tally) bool) {
		group, t := ReportGroup{Project: project}, &tally{}
		if by == ByProject && s.OfWholeProjects() {
			for _, sums := range p.days.within(s.Filter) {
				t.addSums(sums)
			}
			yield(group, t)
			return
		}
		for _, app := range p.candidates(s, after) {
			if by == ByApplication && app.group != group {
				if !yield(group, t) {
					return
				}
				group, t = app.group, &tally{}
			}
			if s.Access.SeesApplication(project, app.key) {
				app.addTo(t, s.Filter)
			}
		}
		yield(group, t)
	}
}

// candidates returns the Applications that come after a group and have the name that is selected, if one is.
func (p *projectSums) candidates(s DeploySelection, after *ReportGroup) []*applicationDeploys {
	apps := p.applications
	first := func(fits func(ReportGroup) bool) int {
		return sort.Search(len(apps), func(i int) bool { return fits(apps[i].group) })
	}
	if after != nil {
		apps = apps[first(func(g ReportGroup) bool { return compareGroups(g, *after) > 0 }):]
	}
	if name := cmp.Or(s.Access.application.Name, ParseApplication(s.Filter.Application).Name); name != "" {
		apps = apps[first(func(g ReportGroup) bool { return g.Application >= name }):]
		apps = apps[:first(func(g ReportGroup) bool { return g.Application > name })]
	}
	return apps
}
