package pages

import (
	"cmp"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/overview"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/timechart"
)

var (
	healths = []choice{
		{"", "Any health"}, {"Degraded", "Degraded"}, {"Progressing", "Progressing"}, {"Missing", "Missing"},
		{"Suspended", "Suspended"}, {"Unknown", "Unknown"}, {"Healthy", "Healthy"},
	}
	periods = []choice{{"1h", "Last hour"}, {"6h", "Last 6 hours"}, {"", "Last day"}, {"7d", "Last week"}}
)

func (v *view) applications() error {
	health, err := v.chosen("health", healths)
	if err != nil {
		return err
	}
	filter := query.ApplicationFilter{
		Project: v.param("project"), Cluster: v.param("cluster"), Health: health, Search: v.param("q"),
	}
	list, err := v.reader.Applications(v.ctx, filter, v.pageRequest())
	if err != nil {
		return err
	}
	clusters, err := v.clusters()
	if err != nil {
		return err
	}
	return v.show(page{
		Title: "Applications", Section: applicationsPath, Changes: query.ApplicationsChanged | query.FindingsChanged,
		Body: v.applicationsPage(list, clusters),
	})
}

// clusters returns the choices of a filter by cluster.
func (v *view) clusters() ([]choice, error) {
	status, err := v.reader.Status(v.ctx)
	choices := []choice{{"", "Any cluster"}}
	for _, c := range status.Clusters {
		if one := (choice{c.Name, c.Name}); !slices.Contains(choices, one) {
			choices = append(choices, one)
		}
	}
	return choices, err
}

// each returns one text of each item.
func each[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}

type applicationDetail struct {
	*query.ApplicationDetail
	// State is nil if only its deploys or findings are still stored.
	State    *query.State
	Overview overview.Overview
	Open     []query.Finding
	Chart    *timechart.Chart
	Runs     []*v1.Run
}

func (v *view) application() error {
	period, err := v.chosen("period", periods)
	if err != nil {
		return err
	}
	var shown config.Duration
	if err := shown.UnmarshalText([]byte(cmp.Or(period, "1d"))); err != nil {
		return err
	}
	key := query.ApplicationKey{
		Cluster: v.r.PathValue("cluster"), Namespace: v.r.PathValue("namespace"), Name: v.r.PathValue("name"),
	}
	detail, err := v.reader.Application(v.ctx, key, v.latest().Add(-time.Duration(shown)))
	if err != nil {
		return err
	}
	open, err := v.reader.Findings(v.ctx, query.FindingFilter{Application: qualified(key)}, query.PageRequest{})
	if err != nil {
		return err
	}
	d := applicationDetail{
		ApplicationDetail: detail, Runs: runsIn(detail.History),
		Chart: v.chart(detail.Timeline.Lanes(), detail.Timeline.Findings()),
	}
	// The filter goes by name, and another cluster may hold an Application of the same one.
	for _, f := range open.Items {
		if slices.ContainsFunc(event.Applications(f.Finding()), func(app *v1.ApplicationRef) bool {
			return query.KeyOf(app).Selects(key)
		}) {
			d.Open = append(d.Open, f)
		}
	}
	if len(detail.States) > 0 {
		d.State, d.Overview = &detail.States[0], overview.OfState(detail.States[0], v.latest())
		// The page lists the findings in full.
		end := slices.IndexFunc(d.Overview.Rows, func(r overview.Row) bool { return r.Label == overview.FindingsLabel })
		d.Overview.Rows = d.Overview.Rows[:end]
	}
	changes := query.ApplicationsChanged | query.FindingsChanged | query.DeploysChanged | query.RunsChanged
	return v.show(page{Title: key.Name, Section: applicationsPath, Changes: changes, Body: v.applicationPage(d)})
}

func qualified(app query.ApplicationKey) string { return app.Namespace + "/" + app.Name }
