package pages

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

var trendPeriods = []choice{{"7", "Last 7 days"}, {"", "Last 30 days"}, {"90", "Last 90 days"}}

func (v *view) trends() error {
	days, err := strconv.Atoi(cmp.Or(v.param("days"), "0"))
	if err != nil || days < 0 || days > query.MaxTrendDays {
		return fmt.Errorf("%w: the days in the address must be a number up to %d", query.ErrInvalid, query.MaxTrendDays)
	}
	filter := query.TrendFilter{Project: v.param("project"), Application: v.param("application"), Days: days}
	trends, err := v.reader.Trends(v.ctx, filter)
	if err != nil {
		return err
	}
	projects := []choice{{"", "Every project"}}
	for _, project := range trends.Projects {
		if project != "" {
			projects = append(projects, choice{project, project})
		}
	}
	body := v.trendsPage(trends, projects)
	return v.show(page{Title: "Trends", Section: consoleurl.Trends, Changes: query.DeploysChanged, Body: body})
}

func dayOf(d query.Day) string { return d.Start.UTC().Format("2 Jan") }

func perDay(f query.Figures) string { return strconv.FormatFloat(f.PerDay, 'f', 1, 64) }

func plots(t *query.Trends) []plot {
	duration := func(value float64) string { return seconds(&value) }
	minute, hour := time.Minute.Seconds(), time.Hour.Seconds()
	durations := []float64{
		1, 5, 15, 30, minute, 2 * minute, 5 * minute, 15 * minute, 30 * minute, hour, 3 * hour, 6 * hour, 24 * hour,
	}
	frequency := plot{
		ID: "frequency", Title: "Deploys per day",
		Summary: fmt.Sprintf("%s, %s a day", termtext.Count(t.Total.Deploys, "deploy"), perDay(t.Total)),
		Keys:    []notice{{"good", "Healthy"}, {"neutral", "Other"}, {"bad", "Failed"}},
		Steps:   []float64{1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000},
		Format:  func(value float64) string { return strconv.Itoa(int(value)) },
	}
	failures := plot{
		ID: "failures", Title: "Failure rate", Summary: rate(t.Total.FailureRate) + " over the whole period",
		Keys: []notice{{"bad", "Failed, of those that finished"}}, Steps: []float64{0.01, 0.02, 0.05, 0.1, 0.25},
		Format: func(value float64) string { return rate(&value) },
	}
	recovery := plot{
		ID: "recovery", Title: "Time to recover", Summary: "a median of " + seconds(t.Total.MedianRecoverySeconds),
		Keys: []notice{{"caution", "Median"}}, Steps: durations, Format: duration,
	}
	speed := plot{
		ID: "speed", Title: "Time to healthy", Summary: "a median of " + seconds(t.Total.MedianDurationSeconds),
		Keys: []notice{{"busy", "Median"}}, Steps: durations, Format: duration,
	}
	for _, d := range t.Days {
		add := func(p *plot, value *float64) {
			b := bar{Label: dayOf(d), Tip: dayOf(d) + ": nothing to measure"}
			if value != nil {
				b.Values, b.Tip = []float64{*value}, dayOf(d)+": "+p.Format(*value)
			}
			p.Bars = append(p.Bars, b)
		}
		frequency.Bars = append(frequency.Bars, bar{
			Label:  dayOf(d),
			Tip:    fmt.Sprintf("%s: %s, %d failed", dayOf(d), termtext.Count(d.Deploys, "deploy"), d.Failed),
			Values: []float64{float64(d.Healthy), float64(d.Overtaken + d.InProgress), float64(d.Failed)},
		})
		add(&failures, d.FailureRate)
		add(&recovery, d.MedianRecoverySeconds)
		add(&speed, d.MedianDurationSeconds)
	}
	return []plot{frequency, failures, recovery, speed}
}
