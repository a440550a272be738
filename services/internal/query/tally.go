package query

import (
	"cmp"
	"hash/maphash"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

// outcomes counts deploys by their v1.DeployOutcome. Those in progress are at index 0.
type outcomes [4]int

func (o *outcomes) add(outcome v1.DeployOutcome, count int) {
	if outcome > 0 && int(outcome) < len(o) {
		o[outcome] += count
	} else {
		o[0] += count
	}
}

// failure is a failed deploy's share of an incident: the failed deploys of one Application that recover together. Its
// times are Unix nanoseconds, since there are many. recovered is zero until then.
type failure struct {
	incident          uint64
	failed, recovered int64
}

var incidentSeed = maphash.MakeSeed()

// failureOf takes a deploy that is in an incident.
func failureOf(d *DeploySummary) failure {
	type incident struct {
		application ReportGroup
		recovered   int64
	}
	key := incident{groupOf(d, ByApplication), d.Recovered}
	return failure{maphash.Comparable(incidentSeed, key), d.Failed, d.Recovered}
}

type cause struct{ rule, cause string }

func causeOf(d *DeploySummary) (_ cause, failed bool) {
	return cause{d.Rule, d.Cause}, d.Outcome == v1.DeployOutcome_DEPLOY_OUTCOME_FAILED
}

// tally collects the figures of some deploys, one by one or a day at a time.
type tally struct {
	outcomes              outcomes
	durations, recoveries sample
	unrecovered           int
	// incidents holds the first failure of each. A failed attempt at a fix is no second, shorter incident.
	incidents map[uint64]failure
}

func (t *tally) add(d *DeploySummary) {
	t.outcomes.add(d.Outcome, 1)
	if d.HasDuration {
		t.durations.loose = append(t.durations.loose, d.ToHealthy)
	}
	if d.InIncident {
		t.addFailure(failureOf(d))
	}
}

func (t *tally) addFailure(f failure) {
	if t.incidents == nil {
		t.incidents = map[uint64]failure{}
	}
	if known, ok := t.incidents[f.incident]; !ok || f.failed < known.failed {
		t.incidents[f.incident] = f
	}
}

// figures ends the tally.
func (t *tally) figures(days float64) Figures {
	f := Figures{
		InProgress: t.outcomes[0], Healthy: t.outcomes[v1.DeployOutcome_DEPLOY_OUTCOME_HEALTHY],
		Failed:    t.outcomes[v1.DeployOutcome_DEPLOY_OUTCOME_FAILED],
		Overtaken: t.outcomes[v1.DeployOutcome_DEPLOY_OUTCOME_OVERTAKEN], Unrecovered: t.unrecovered,
	}
	finished := f.Healthy + f.Failed + f.Overtaken
	f.Deploys = finished + f.InProgress
	f.PerDay = float64(f.Deploys) / days
	if finished > 0 {
		f.FailureRate = new(float64(f.Failed) / float64(finished))
	}
	for _, incident := range t.incidents {
		if incident.recovered == 0 {
			f.Unrecovered++
		} else {
			t.recoveries.loose = append(t.recoveries.loose, time.Duration(incident.recovered-incident.failed))
		}
	}
	f.MedianDurationSeconds, _ = t.durations.medianSeconds()
	f.MedianRecoverySeconds, f.Recovered = t.recoveries.medianSeconds()
	return f
}

// Reporter makes a Report or Trends, apart from the rows, of the deploys that it is given. The zero value is one for a
// Report.
type Reporter struct {
	total tally
	// days and causes are nil unless trends are wanted.
	days   map[dayNumber]*tally
	causes map[cause]int
	oldest time.Time
}

// NewTrendReporter returns a Reporter for Trends.
func NewTrendReporter() *Reporter {
	return &Reporter{days: map[dayNumber]*tally{}, causes: map[cause]int{}}
}

// Add takes the last state of a deploy.
func (r *Reporter) Add(d *DeploySummary) {
	r.oldest = earliest(r.oldest, d.Started)
	r.total.add(d)
	if r.days == nil {
		return
	}
	entry(r.days, dayOf(d.Started)).add(d)
	if c, failed := causeOf(d); failed {
		r.causes[c]++
	}
}

func entry[K comparable, V any](m map[K]*V, key K) *V {
	value := m[key]
	if value == nil {
		value = new(V)
		m[key] = value
	}
	return value
}

// Report ends the Reporter. stored is the period that the deploys stream covers. Days outside it, unless a deploy
// started then, are not counted as days without a deploy.
func (r *Reporter) Report(filter DeployFilter, stored Period) *Report {
	// The analyzer may have read activity that is older than the stream.
	from, to := latest(earliest(stored.Start, r.oldest), filter.Since), earliest(stored.End, filter.Until)
	report := &Report{Since: earliest(from, to).UTC(), Until: to.UTC(), Rows: []ReportRow{}}
	report.Total = r.total.figures(report.days())
	return report
}

// Trends is Report for a Reporter from NewTrendReporter.
func (r *Reporter) Trends(filter DeployFilter, stored Period) *Trends {
	trends := &Trends{Report: *r.Report(filter, stored)}
	for day := dayOf(trends.Since); day <= dayOf(trends.Until.Add(-time.Nanosecond)); day++ {
		trends.Days = append(trends.Days, Day{day.start(), entry(r.days, day).figures(1)})
	}
	for c, count := range r.causes {
		trends.Causes = append(trends.Causes, CauseCount{c.rule, c.cause, count})
	}
	slices.SortFunc(trends.Causes, func(a, b CauseCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Cause, b.Cause))
	})
	return trends
}
