package query

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/syncsleuth/syncsleuth/services/internal/bus"
)

// GroupBy is what each row of a Report is about.
type GroupBy string

// The ways to group a Report.
const (
	ByProject     GroupBy = "project"
	ByApplication GroupBy = "application"
)

// Report holds the figures of the deploys that started in a period.
type Report struct {
	// Since and Until are the period, cut down to the part for which deploys are stored.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Rows are sorted by their group.
	Rows  []ReportRow `json:"rows"`
	Total Figures     `json:"total"`
}

// days is the length of the period, as Figures.PerDay counts it.
func (r *Report) days() float64 { return max(1, r.Until.Sub(r.Since).Hours()/24) }

// ReportPage is a Report with some of its rows. Only the first page has the Total.
type ReportPage struct {
	Report
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// ReportRow holds the figures of one project or Application.
type ReportRow struct {
	ReportGroup
	Figures
}

// ReportGroup names a project or, with the other fields, an Application.
type ReportGroup struct {
	Project     string `json:"project"`
	Application string `json:"application,omitempty"`
	Namespace   string `json:"namespace,omitempty"`
	// Cluster is the one that holds the Application itself.
	Cluster   string `json:"cluster,omitempty"`
	Partition string `json:"partition,omitempty"`
}

// Figures describes a set of deploys. A figure is nil when there is nothing to compute it from.
type Figures struct {
	Deploys    int `json:"deploys"`
	Healthy    int `json:"healthy"`
	Failed     int `json:"failed"`
	Overtaken  int `json:"overtaken"`
	InProgress int `json:"inProgress"`
	// PerDay is Deploys over the days of the period. A period under a day counts as one.
	PerDay float64 `json:"perDay"`
	// FailureRate is Failed over the deploys that have finished, from 0 to 1.
	FailureRate *float64 `json:"failureRate"`
	// MedianDurationSeconds is the median of event.TimeToHealthy over the healthy deploys.
	MedianDurationSeconds *float64 `json:"medianDurationSeconds"`
	// Recovered and Unrecovered count incidents. An incident is one Application's failed deploys up to its recovery.
	// One that ended with the Application's deletion is in neither count.
	Recovered   int `json:"recovered"`
	Unrecovered int `json:"unrecovered"`
	// MedianRecoverySeconds is the median time from the first failure of an incident to its recovery.
	MedianRecoverySeconds *float64 `json:"medianRecoverySeconds"`
}

// NewReport computes the figures of the deploys that the filter selects.
func NewReport(ctx context.Context, b *bus.Bus, filter DeployFilter, by GroupBy) (*Report, error) {
	stream, err := deploysStream(ctx, b)
	if err != nil {
		return nil, err
	}
	events, err := Deploys(ctx, b, filter)
	if err != nil {
		return nil, err
	}
	reporter, groups := &Reporter{}, map[ReportGroup]*tally{}
	for _, e := range events {
		d := new(SummarizeDeploy(e))
		reporter.Add(d)
		entry(groups, groupOf(d, by)).add(d)
	}
	report := reporter.Report(filter, StoredPeriod(stream, time.Now()))
	for _, group := range slices.SortedFunc(maps.Keys(groups), compareGroups) {
		report.Rows = append(report.Rows, ReportRow{group, groups[group].figures(report.days())})
	}
	return report, nil
}

// StoredPeriod returns the time that a stream covers. It leaves out the days before syncsleuth was installed, and those
// whose events have been dropped.
func StoredPeriod(stream *jetstream.StreamInfo, now time.Time) Period {
	from := stream.Created
	if maxAge := stream.Config.MaxAge; maxAge > 0 {
		from = latest(from, now.Add(-maxAge))
	}
	// A stream that is nearly full has been dropping events for their size.
	if limit := stream.Config.MaxBytes; limit > 0 && float64(stream.State.Bytes) > 0.99*float64(limit) {
		from = stream.State.FirstTime
	}
	return Period{from, now}
}

func groupOf(d *DeploySummary, by GroupBy) ReportGroup {
	group := ReportGroup{Project: d.Project}
	if by == ByApplication {
		group.Application, group.Namespace = d.Application.Name, d.Application.Namespace
		group.Cluster, group.Partition = d.Cluster, d.Partition
	}
	return group
}

func compareGroups(a, b ReportGroup) int {
	return cmp.Or(
		cmp.Compare(a.Project, b.Project),
		cmp.Compare(a.Application, b.Application),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Cluster, b.Cluster),
		cmp.Compare(a.Partition, b.Partition),
	)
}
