package overview

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

var outcomeTones = map[query.Outcome]Tone{
	query.Failed:     Bad,
	query.NotSynced:  Caution,
	query.InProgress: Caution,
	query.Healthy:    Good,
}

// OfCommit lists the Applications that a commit reached, by outcome.
func OfCommit(c *query.Commit, now time.Time) Overview {
	o := Overview{Title: "Commit " + c.Revision}
	severalClusters := slices.ContainsFunc(c.Results, func(r query.Result) bool {
		return r.Cluster != c.Results[0].Cluster
	})
	byOutcome := map[query.Outcome][]Row{}
	var outcomes []query.Outcome
	for _, r := range c.Results {
		place := "project " + r.Project
		if severalClusters {
			place += ", cluster " + r.Cluster
		}
		text := fmt.Sprintf("%s/%s (%s), %s", r.Namespace, r.Name, place, ago(r.Time, now))
		if r.Detail != "" {
			text += ": " + r.Detail
		}
		byOutcome[r.Outcome] = append(byOutcome[r.Outcome], Row{Text: text, Tone: outcomeTones[r.Outcome]})
		outcomes = append(outcomes, r.Outcome)
	}
	var counts []string
	for _, outcome := range slices.Compact(outcomes) {
		counts = append(counts, fmt.Sprintf("%d %s", len(byOutcome[outcome]), outcome))
		o.add(string(outcome), byOutcome[outcome]...)
	}
	o.Subtitle = "reached " + termtext.Count(len(c.Results), "Application") + ": " + strings.Join(counts, ", ")
	return o
}
