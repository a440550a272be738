package pages

import (
	"cmp"
	"slices"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/timechart"
)

var deployOutcomes = []choice{
	{"", "Any outcome"}, {"failed", "Failed"}, {"in-progress", "In progress"}, {"healthy", "Healthy"},
	{"overtaken", "Overtaken"},
}

func (v *view) deploys() error {
	outcome, err := v.chosen("outcome", deployOutcomes)
	if err != nil {
		return err
	}
	filter := query.DeployFilter{Project: v.param("project"), Application: v.param("application"), Outcome: outcome}
	list, err := v.reader.Deploys(v.ctx, filter, v.pageRequest())
	if err != nil {
		return err
	}
	return v.show(page{Title: "Deploys", Section: deploysPath, Changes: query.DeploysChanged, Body: v.deploysPage(list)})
}

func startedBy(d *v1.Deploy) string {
	if d.GetInitiator() == v1.Initiator_INITIATOR_UNSPECIFIED {
		return d.GetUsername()
	}
	return cmp.Or(d.GetUsername(), event.EnumName(d.GetInitiator(), "INITIATOR_"))
}

// deployNews says how long a deploy took to become healthy, or its Application to recover from it.
func deployNews(d *v1.Deploy) string {
	if d.GetFailure().GetRecoveredAt() != nil {
		return "Recovered after " + length(event.TimeToRecover(d))
	}
	if took, known := event.TimeToHealthy(d); known && d.GetFailure() == nil {
		return "Healthy after " + length(took)
	}
	return ""
}

type commitDetail struct {
	*query.Commit
	// Repositories has an entry for each repository that is known to hold the commit.
	Repositories []commits.Commit
	Findings     []query.Finding
	Chart        *timechart.Chart
}

func (v *view) commit() error {
	detail, err := v.reader.Commit(v.ctx, v.r.PathValue("revision"))
	if err != nil {
		return err
	}
	findings := detail.Timeline.Findings()
	d := commitDetail{
		Commit: detail.History.Commit, Repositories: slices.Clone(detail.Commits),
		Chart: v.chart(detail.Timeline.Lanes(), findings),
	}
	for _, f := range findings {
		d.Findings = append(d.Findings, query.Finding{Event: event.Event{Data: f}})
	}
	for _, e := range detail.Events {
		for _, source := range e.Deploy().GetSources() {
			if source.GetRevision() == d.Revision && len(d.Repositories) == 0 {
				d.Repositories = append(d.Repositories, commitOf(nil, source.GetRepoUrl(), d.Revision))
			}
		}
	}
	return v.show(page{
		Title: d.title(), Section: deploysPath,
		Changes: query.ApplicationsChanged | query.DeploysChanged | query.FindingsChanged, Body: v.commitPage(d),
	})
}

func (d commitDetail) title() string {
	if len(d.Repositories) > 0 && d.Repositories[0].Title != "" {
		return d.Repositories[0].Title
	}
	return "Commit " + shortRevision(d.Revision)
}

// outcomes counts the results, the worst first.
func (d commitDetail) outcomes() (counts []query.Count) {
	for _, r := range d.Results {
		if len(counts) == 0 || counts[len(counts)-1].Value != string(r.Outcome) {
			counts = append(counts, query.Count{Value: string(r.Outcome)})
		}
		counts[len(counts)-1].Count++
	}
	return counts
}
