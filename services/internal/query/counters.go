package query

import (
	"cmp"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

const secondsPerDay = 24 * 60 * 60

// dayNumber counts days since 1970, in UTC.
type dayNumber int32

func dayOf(t time.Time) dayNumber { return dayNumber(t.Unix() / secondsPerDay) }

func (d dayNumber) start() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

// DeployCounters keeps running sums of deploys by project and day, from which a Reporter gets the same figures as from
// the deploys themselves. It takes about 30 bytes for each deploy.
type DeployCounters struct {
	projects map[string]map[dayNumber]*daySums
	// incidents holds the failed deploys of each incident.
	incidents map[uint64][]datedFailure
}

type datedFailure struct {
	failed int64
	day    dayNumber
}

// daySums describes the deploys of one project that started on one day.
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
	return &DeployCounters{projects: map[string]map[dayNumber]*daySums{}, incidents: map[uint64][]datedFailure{}}
}

// Change adds the last state of a deploy if sign is 1, and removes it if sign is -1.
func (c *DeployCounters) Change(d *DeploySummary, sign int) {
	project, day := d.Project, dayOf(d.Started)
	days := c.projects[project]
	if days == nil {
		days = map[dayNumber]*daySums{}
		c.projects[project] = days
	}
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
		f := failureOf(d)
		other.failure = f
		failures := c.incidents[f.incident]
		countIncident(days, f, failures, -1)
		failures = changeList(failures, datedFailure{f.failed, day}, sign)
		countIncident(days, f, failures, 1)
		if c.incidents[f.incident] = failures; len(failures) == 0 {
			delete(c.incidents, f.incident)
		}
	}
	if d.InIncident || !d.HasDuration {
		sums.others = changeList(sums.others, other, sign)
	}
	if sums.outcomes == (outcomes{}) {
		delete(days, day)
	}
	if len(days) == 0 {
		delete(c.projects, project)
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
func countIncident(days map[dayNumber]*daySums, f failure, failures []datedFailure, sign int) {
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

// AddCounted gives a Reporter by project the deploys of the selected projects that started in a period. That excludes
// its end, which may be zero, and for Trends consists of whole days. The counters must not change until the Reporter
// has ended.
func (r *Reporter) AddCounted(c *DeployCounters, period Period, selected func(project string) bool) {
	const whole = secondsPerDay * time.Second
	for project, days := range c.projects {
		if !selected(project) {
			continue
		}
		for day, sums := range days {
			from, until := period.Start.Sub(day.start()), whole
			if !period.End.IsZero() {
				until = period.End.Sub(day.start())
			}
			if from <= 0 && until >= whole {
				r.addDay(project, day, sums)
			} else if from < whole && until > 0 {
				r.addDay(project, day, sums.part(from, until))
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

func (r *Reporter) addDay(project string, day dayNumber, sums *daySums) {
	if sums.outcomes == (outcomes{}) {
		return
	}
	r.each(ReportGroup{Project: project}, day, func(t *tally) {
		for outcome, count := range sums.outcomes {
			t.outcomes[outcome] += count
		}
		t.durations.addSorted(sums.durations)
		t.recoveries.addSorted(sums.recoveries)
		t.unrecovered += sums.unrecovered
		for _, f := range sums.spanning {
			t.addFailure(f)
		}
	})
	for _, sum := range sums.causes {
		if r.causes != nil {
			r.causes[sum.cause] += sum.count
		}
	}
}

// NoteStart tells the Reporter when a deploy started that it got through AddCounted.
func (r *Reporter) NoteStart(started time.Time) { r.oldest = earliest(r.oldest, started) }
