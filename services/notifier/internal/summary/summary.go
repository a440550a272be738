// Package summary reads what a team's weekly summary says.
package summary

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/route"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

const (
	days        = 7
	maxFailures = 5
	maxWorst    = 10
	// storedSkew allows for a deploy that seems to start after it was stored, because a clock is ahead of NATS's.
	storedSkew = 5 * time.Minute
)

// StatusFunc returns the status of the share of a finding that is a team's.
type StatusFunc func(*v1.Finding, match.Scope) send.Status

// Read returns the summary of the week that ends at a time.
func Read(
	ctx context.Context, b *bus.Bus, team config.Summary, end time.Time, status StatusFunc,
) (*send.Summary, error) {
	s := &send.Summary{Name: team.Name, From: end.AddDate(0, 0, -days), To: end, Status: map[string]send.Status{}}
	// A summary has what a route with the same match would take.
	routes := []config.Route{{Match: team.Match, To: []string{team.Name}}}
	if err := addDeploys(ctx, b, s, routes); err != nil {
		return nil, err
	}
	return s, addFindings(ctx, b, s, routes, status)
}

// addDeploys keeps only a few words of each deploy, since a fleet has very many in a week.
func addDeploys(ctx context.Context, b *bus.Bus, s *send.Summary, routes []config.Route) error {
	type key struct{ partition, cluster, id string }
	type outcome struct {
		sequence    uint32
		application string
		failed      bool
	}
	last := map[key]outcome{}
	err := b.Read(ctx, event.DeploysStream, "", s.From.Add(-storedSkew), func(e event.Event) error {
		d := e.Deploy()
		k, started := key{e.Partition, e.Cluster, d.GetId()}, d.GetStartedAt().AsTime()
		inWeek := !started.Before(s.From) && started.Before(s.To)
		if inWeek && d.GetSequence() >= last[k].sequence && route.TakesDeploy(routes, s.Name, d) {
			failed := d.GetOutcome() == v1.DeployOutcome_DEPLOY_OUTCOME_FAILED
			last[k] = outcome{d.GetSequence(), d.GetApplication().GetName(), failed}
		}
		return nil
	})
	failures := map[string]send.Failures{}
	for _, o := range last {
		s.Deploys++
		if o.failed {
			s.Failed++
			failures[o.application] = send.Failures{Application: o.application, Count: failures[o.application].Count + 1}
		}
	}
	s.Failures = slices.SortedFunc(maps.Values(failures), func(a, b send.Failures) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Application, b.Application))
	})
	s.Failures = s.Failures[:min(len(s.Failures), maxFailures)]
	return err
}

func addFindings(ctx context.Context, b *bus.Bus, s *send.Summary, routes []config.Route, status StatusFunc) error {
	events, err := query.Findings(ctx, b, time.Now())
	if err != nil {
		return err
	}
	var open []*v1.Finding
	for _, e := range events {
		f := e.Finding()
		share := route.Destinations(routes, f)[s.Name]
		if event.IsOpen(f) && len(share) > 0 {
			open = append(open, f)
			s.Status[f.GetId()] = status(f, share)
		}
	}
	slices.SortFunc(open, func(a, b *v1.Finding) int {
		return cmp.Or(cmp.Compare(b.GetSeverity(), a.GetSeverity()),
			a.GetFirstTime().AsTime().Compare(b.GetFirstTime().AsTime()), cmp.Compare(a.GetId(), b.GetId()))
	})
	s.Open, s.Worst = send.TotalsOf(open, s.Status), slices.Clone(open[:min(len(open), maxWorst)])
	return nil
}
