package query

import (
	"cmp"
	"iter"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

const secondsPerDay = 24 * 60 * 60

// dayNumber counts days since 1970, in UTC.
type dayNumber int32

func dayOf(t time.Time) dayNumber { return dayNumber(t.Unix() / secondsPerDay) }

func (d dayNumber) start() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

// DeployCounters keeps running sums of deploys, which give the same figures as the deploys themselves. It takes about
// 100 bytes for each deploy.
type DeployCounters struct {
	// fleet has the sums of all projects together, which spares most of the work of a median over all.
	fleet    sumsByDay
	projects map[string]*projectSums
	// incidents holds the failed deploys of each incident.
	incidents map[uint64][]datedFailure
}

type projectSums struct {
	days sumsByDay
	// applications is in the order of a Report's rows.
	applications []*applicationDeploys
}

type sumsByDay map[dayNumber]*daySums

type datedFailure struct {
	failed int64
	day    dayNumber
}

// daySums describes some deploys that started on one day.
type daySums struct {
	outcomes outcomes
	// durations and recoveries are sorted. recoveries and unrecovered cover the incidents of this day alone.
	durations, recoveries []time.Duration
	unrecovered           int
	// spanning holds the failures of incidents that other days share, which must be counted once in a period.
	spanning []failure
	causes   []causeSum
	// For a period that has only a part of the day, starts has the time of day that goes with each of the durations, and
	// others the deploys that have no duration or are in an incident.
	starts []time.Duration
	others []otherDeploy
}

type otherDeploy struct {
	failure
	start                   time.Duration
	outcome                 v1.DeployOutcome
	hasDuration, inIncident bool
}

type causeSum struct {
	cause
	count int
}

// NewDeployCounters returns counters of no deploys.
func NewDeployCounters() *DeployCounters {
	return &DeployCounters{fleet: sumsByDay{}, projects: map[string]*projectSums{}, incidents: map[uint64][]datedFailure{}}
}

// Change adds the last state of a deploy if sign is 1, and removes it if sign is -1.
func (c *DeployCounters) Change(d *DeploySummary, sign int) {
	project := c.projects[d.Project]
	if project == nil {
		project = &projectSums{days: sumsByDay{}}
		c.projects[d.Project] = project
	}
	var before, after []datedFailure
	if d.InIncident {
		f := failureOf(d)
		before = c.incidents[f.incident]
		after = changeList(slices.Clone(before), datedFailure{f.failed, dayOf(d.Started)}, sign)
		if c.incidents[f.incident] = after; len(after) == 0 {
			delete(c.incidents, f.incident)
		}
	}
	c.fleet.change(d, sign, before, after)
	project.days.change(d, sign, before, after)
	project.changeApplication(d, sign)
	if len(project.days) == 0 {
		delete(c.projects, d.Project)
	}
}

// change takes the failures of the deploy's incident, if it is in one, as they were before and are after.
func (days sumsByDay) change(d *DeploySummary, sign int, before, after []datedFailure) {
	day := dayOf(d.Started)
	sums := entry(days, day)
	sums.outcomes.add(d.Outcome, sign)
	other := otherDeploy{
		start: d.Started.Sub(day.start()), outcome: d.Outcome, hasDuration: d.HasDuration, inIncident: d.InIncident,
	}
	if d.HasDuration {
		sums.changeDuration(d.ToHealthy, other.start, sign)
	}
	if failedFor, failed := causeOf(d); failed {
		sums.changeCause(failedFor, sign)
	}
	if d.InIncident {
		other.failure = failureOf(d)
		countIncident(days, other.failure, before, -1)
		countIncident(days, other.failure, after, 1)
	}
	if d.InIncident || !d.HasDuration {
		sums.others = changeList(sums.others, other, sign)
	}
	if sums.outcomes == (outcomes{}) {
		delete(days, day)
	}
}

func (s *daySums) changeDuration(duration, start time.Duration, sign int) {
	i, _ := slices.BinarySearch(s.durations, duration)
	if sign > 0 {
		s.durations, s.starts = slices.Insert(s.durations, i, duration), slices.Insert(s.starts, i, start)
	} else if further := slices.Index(s.starts[i:], start); further >= 0 {
		i += further
		s.durations, s.starts = slices.Delete(s.durations, i, i+1), slices.Delete(s.starts, i, i+1)
	}
}

func (s *daySums) changeCause(c cause, sign int) {
	i := slices.IndexFunc(s.causes, func(sum causeSum) bool { return sum.cause == c })
	if i < 0 {
		s.causes = append(s.causes, causeSum{c, sign})
	} else if s.causes[i].count += sign; s.causes[i].count == 0 {
		s.causes = slices.Delete(s.causes, i, i+1)
	}
}

// countIncident adds to the sums, or removes from them, the incident of f as these failures make it up.
func countIncident(days sumsByDay, f failure, failures []datedFailure, sign int) {
	if len(failures) == 0 {
		return
	}
	first := slices.MinFunc(failures, func(a, b datedFailure) int { return cmp.Compare(a.failed, b.failed) })
	switch sums := days[first.day]; {
	case slices.ContainsFunc(failures, func(other datedFailure) bool { return other.day != first.day }):
		for _, one := range failures {
			f.failed = one.failed
			days[one.day].spanning = changeList(days[one.day].spanning, f, sign)
		}
	case f.recovered == 0:
		sums.unrecovered += sign
	default:
		sums.recoveries = changeSorted(sums.recoveries, time.Duration(f.recovered-first.failed), sign)
	}
}

func changeSorted(list []time.Duration, value time.Duration, sign int) []time.Duration {
	i, found := slices.BinarySearch(list, value)
	if sign > 0 {
		return slices.Insert(list, i, value)
	} else if found {
		return slices.Delete(list, i, i+1)
	}
	return list
}

func changeList[T comparable](list []T, value T, sign int) []T {
	if sign > 0 {
		return append(list, value)
	} else if i := slices.Index(list, value); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}

// AddCounted gives a Reporter a selection of whole projects. For Trends its period must consist of whole days. The
// counters must not change until the Reporter has ended.
func (r *Reporter) AddCounted(c *DeployCounters, s DeploySelection) {
	if s.Access.All() && s.Filter.Project == "" {
		r.addDays(c.fleet, s.Filter)
		return
	}
	for project, sums := range c.projects {
		if s.hasProject(project) {
			r.addDays(sums.days, s.Filter)
		}
	}
}

// Projects returns, in order, the whole projects that an Access sees and that have any deploy.
func (c *DeployCounters) Projects(access Access) (projects []string) {
	for project := range c.projects {
		if access.SeesProject(project) {
			projects = append(projects, project)
		}
	}
	slices.Sort(projects)
	return projects
}

// within yields the sums of each day, or part of one, in a filter's period.
func (days sumsByDay) within(filter DeployFilter) iter.Seq2[dayNumber, *daySums] {
	const whole = secondsPerDay * time.Second
	return func(yield func(dayNumber, *daySums) bool) {
		for day, sums := range days {
			from, until := filter.Since.Sub(day.start()), whole
			if !filter.Until.IsZero() {
				until = filter.Until.Sub(day.start())
			}
			if from >= whole || until <= 0 {
				continue
			}
			if from > 0 || until < whole {
				sums = sums.part(from, until)
			}
			if !yield(day, sums) {
				return
			}
		}
	}
}

// part returns the sums, without causes, of the deploys that started between two times of the day.
func (s *daySums) part(from, until time.Duration) *daySums {
	part := &daySums{durations: make([]time.Duration, 0, len(s.durations))}
	for i, start := range s.starts {
		if from <= start && start < until {
			part.durations = append(part.durations, s.durations[i])
		}
	}
	part.outcomes.add(v1.DeployOutcome_DEPLOY_OUTCOME_HEALTHY, len(part.durations))
	for _, d := range s.others {
		if d.start < from || d.start >= until {
			continue
		}
		if !d.hasDuration {
			part.outcomes.add(d.outcome, 1)
		}
		if d.inIncident {
			part.spanning = append(part.spanning, d.failure)
		}
	}
	return part
}

func (r *Reporter) addDays(days sumsByDay, filter DeployFilter) {
	for day, sums := range days.within(filter) {
		r.total.addSums(sums)
		if r.days == nil {
			continue
		}
		entry(r.days, day).addSums(sums)
		for _, sum := range sums.causes {
			r.causes[sum.cause] += sum.count
		}
	}
}

func (t *tally) addSums(sums *daySums) {
	for outcome, count := range sums.outcomes {
		t.outcomes[outcome] += count
	}
	t.durations.addSorted(sums.durations)
	t.recoveries.addSorted(sums.recoveries)
	t.unrecovered += sums.unrecovered
	for _, f := range sums.spanning {
		t.addFailure(f)
	}
}

// NoteStart tells the Reporter when a deploy started that it got through AddCounted.
func (r *Reporter) NoteStart(started time.Time) { r.oldest = earliest(r.oldest, started) }
