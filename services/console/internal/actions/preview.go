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

// count fills in Whole and Partial. Where the reader's counts can stand for the matcher, it reads only the findings
// that several projects share, since no other can be covered in part.
func (p *Preview) count(ctx context.Context, reader query.Reader, m config.Match) error {
	filter := query.FindingFilter{Match: m}
	if counted, ok := countedAs(m); ok {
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
		filter.Shared = true
	}
	for page := (query.PageRequest{Size: query.MaxPageSize}); ; {
		list, err := reader.Findings(ctx, filter, page)
		if err != nil {
			return err
		}
		for _, item := range list.Items {
			f := item.Finding()
			if filter.Shared {
				// It was counted once for each of these, unless it has opened since.
				p.Whole = max(0, p.Whole-matchedProjects(m, f))
			}
			if _, rest := match.Whole(f).Split(m, f); len(rest) > 0 || item.Partial {
				p.Partial++
			} else {
				p.Whole++
			}
		}
		if page.Token = list.Next; page.Token == "" {
			return nil
		}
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
