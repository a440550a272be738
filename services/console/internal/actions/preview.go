package actions

import (
	"context"
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// count fills in Whole and Partial. It reads every finding that matches, unless the reader's counts can stand for the
// matcher.
func (p *Preview) count(ctx context.Context, reader query.Reader, m config.Match) error {
	if counted, ok := countedAs(m); ok {
		return p.countFromCounts(ctx, reader, m, counted)
	}
	for page := (query.PageRequest{Size: query.MaxPageSize}); ; {
		list, err := reader.Findings(ctx, query.FindingFilter{Match: m}, page)
		if err != nil {
			return err
		}
		for _, item := range list.Items {
			p.add(m, item)
		}
		if page.Token = list.Next; page.Token == "" {
			return nil
		}
	}
}

// countFromCounts looks only at the findings that several projects share, since no other can be covered in part.
func (p *Preview) countFromCounts(
	ctx context.Context, reader query.Reader, m config.Match, counted query.FindingFilter,
) error {
	counts, err := reader.Counts(ctx, counted)
	if err != nil || m.Projects == nil {
		p.Whole = counts.Total
		return err
	}
	for _, project := range counts.Projects {
		if match.Value(m.Projects, project.Value) {
			p.Whole += project.Count
		}
	}
	shared, err := reader.SharedFindings(ctx, m)
	for _, item := range shared {
		// It was counted once for each of these, unless it has opened since.
		p.Whole = max(0, p.Whole-matchedProjects(m, item.Finding()))
		p.add(m, item)
	}
	return err
}

func (p *Preview) add(m config.Match, item query.Finding) {
	f := item.Finding()
	if _, rest := match.Whole(f).Split(m, f); len(rest) > 0 || item.Partial {
		p.Partial++
	} else {
		p.Whole++
	}
}

// countedAs returns a matcher, apart from its projects, as a filter of Reader.Counts, which has no empty project.
func countedAs(m config.Match) (filter query.FindingFilter, ok bool) {
	filter.Cluster, filter.Rule = strings.Join(m.Clusters, ""), strings.Join(m.Rules, "")
	for _, severity := range m.Severities {
		filter.Severity = v1.Severity(severity)
	}
	return filter, max(len(m.Clusters), len(m.Rules), len(m.Severities)) <= 1 &&
		len(m.Namespaces)+len(m.Applications)+len(m.Labels)+len(m.Causes)+len(m.Fingerprints) == 0 &&
		!strings.ContainsAny(filter.Cluster+filter.Rule, `*?[\`) && (m.Projects == nil || !match.Value(m.Projects, ""))
}

func matchedProjects(m config.Match, f *v1.Finding) int {
	var projects []string
	for _, app := range event.Applications(f) {
		if match.Value(m.Projects, app.GetProject()) && !slices.Contains(projects, app.GetProject()) {
			projects = append(projects, app.GetProject())
		}
	}
	return len(projects)
}
