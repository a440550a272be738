package pages

import (
	"cmp"
	"fmt"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

var (
	findingStates = []choice{{"", "Open"}, {"resolved", "Resolved"}, {"all", "Open and resolved"}}
	severities    = []choice{{"", "Any severity"}, {"critical", "Critical"}, {"warning", "Warning"}, {"info", "Info"}}
)

// findingList is the page that says what is wrong now.
type findingList struct {
	query.Page[query.Finding]
	Counts query.Counts
	Status query.Status
}

func (v *view) findings() error {
	state, err := v.chosen("state", findingStates)
	if err != nil {
		return err
	}
	severity, err := v.chosen("severity", severities)
	if err != nil {
		return err
	}
	filter := query.FindingFilter{
		State: query.FindingState(state), Severity: v1.Severity(v1.Severity_value["SEVERITY_"+strings.ToUpper(severity)]),
		Project: v.param("project"), Application: v.param("application"), Cluster: v.param("cluster"),
		Rule: v.param("rule"), Search: v.param("q"),
	}
	var list findingList
	// The status comes first, so that a list from before the index had caught up is never called an all-clear.
	if list.Status, err = v.reader.Status(v.ctx); err != nil {
		return err
	}
	if list.Page, err = v.reader.Findings(v.ctx, filter, v.pageRequest()); err != nil {
		return err
	}
	if list.Counts, err = v.reader.Counts(v.ctx, filter); err != nil {
		return err
	}
	title := "Findings"
	if list.Counts.Total > 0 {
		title = fmt.Sprintf("(%d) Findings", list.Counts.Total)
	}
	return v.show(page{
		Title: title, Section: consoleurl.Home, Changes: query.FindingsChanged | query.SilencesChanged,
		Body: v.findingsPage(list),
	})
}

// facet returns the choices of a filter. The counts are of open findings, so they show only beside those.
func (v *view) facet(all string, counts []query.Count) []choice {
	choices := []choice{{"", all}}
	for _, c := range counts {
		if c.Value == "" {
			continue
		}
		label := c.Value
		if !v.filtered("state", "q") {
			label = fmt.Sprintf("%s (%d)", c.Value, c.Count)
		}
		choices = append(choices, choice{c.Value, label})
	}
	return choices
}

func (l findingList) applicationNames() (names []string) {
	for _, f := range l.Items {
		for _, app := range f.Finding().GetApplications() {
			names = append(names, app.GetName())
		}
	}
	return names
}

// clustersSeen counts the clusters whose every watch works.
func clustersSeen(status query.Status) (n int) {
	for _, c := range status.Clusters {
		if c.State == query.ClusterSeen {
			n++
		}
	}
	return n
}

// toggled returns the address that filters by a severity, or that stops doing so.
func (v *view) toggled(severity string) string {
	if v.param("severity") == severity {
		severity = ""
	}
	return v.with("severity", severity)
}

// changeOf returns a line about the first commit that a finding blames, if a Git host has told of it.
func changeOf(f query.Finding) string {
	if len(f.Commits) == 0 {
		return ""
	}
	c := f.Commits[0]
	return strings.TrimSuffix(c.Title+" · "+cmp.Or(c.Author, c.AuthorLogin), " · ")
}

// whoIsOnIt has no name for a viewer who sees only a part of the finding.
func whoIsOnIt(f query.Finding) string { return cmp.Or(f.Ack.By, "Someone") + " is on it" }

func findingTone(f *v1.Finding) string {
	if !event.IsOpen(f) {
		return "neutral"
	}
	return toneOf(severityOf(f))
}
