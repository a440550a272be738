package query

import "time"

// TrendFilter selects the deploys of the last days. A field left empty selects all.
type TrendFilter struct {
	Project string
	// Application is [NAMESPACE/]NAME.
	Application string
	// Days counts back from today, which is one of them, in UTC. It is DefaultTrendDays if zero, and at most MaxTrendDays.
	Days int
}

// The lengths of a trend's period.
const (
	DefaultTrendDays = 30
	MaxTrendDays     = 366
)

// Trends is the Report by project of some whole days, with each day's figures and the causes of the failures.
type Trends struct {
	Report
	// Days has an entry for each day of the report's period, in order.
	Days []Day
	// Causes begins with the commonest.
	Causes []CauseCount
	// Projects holds, in order, all that are seen and have a deploy, whatever the filter.
	Projects []string
}

// Day holds the figures of the deploys that started on one day.
type Day struct {
	Start time.Time
	Figures
}

// CauseCount is how many deploys failed for one cause. Rule and Cause are empty for those that no finding explains.
type CauseCount struct {
	Rule, Cause string
	Count       int
}
