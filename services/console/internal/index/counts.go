package index

import (
	"context"
	"maps"
	"slices"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// The facets by which open findings are counted.
const (
	byProject = iota
	byCluster
	byRule
	bySeverity
	facets
)

// cell has a value for each facet, or "" for any.
type cell [facets]string

// openCounters counts the open findings for every combination of filters, so that a count is a look-up.
type openCounters struct {
	// own counts the findings of exactly one project, and others the rest.
	own, others map[cell]int
	// values counts the findings that have each value of a facet.
	values [facets]map[string]int
}

func newOpenCounters() openCounters {
	return openCounters{own: map[cell]int{}, others: map[cell]int{}, values: [facets]map[string]int{{}, {}, {}, {}}}
}

func facetsOf(f *v1.Finding) [facets][]string {
	return [facets][]string{projectsOf(f), {f.GetCluster()}, {f.GetRule()}, {event.SeverityName(f.GetSeverity())}}
}

func (c openCounters) change(f *v1.Finding, sign int) {
	if !event.IsOpen(f) {
		return
	}
	values := facetsOf(f)
	cells := []cell{{}}
	for facet := range facets {
		without := cells
		for _, value := range values[facet] {
			if value == "" {
				continue
			}
			count(c.values[facet], value, sign)
			for _, one := range without {
				one[facet] = value
				cells = append(cells, one)
			}
		}
	}
	counters := c.others
	if projects := values[byProject]; len(projects) == 1 && projects[0] != "" {
		counters = c.own
	}
	for _, one := range cells {
		count(counters, one, sign)
	}
}

// facetCounts is query.Counts while it is being added up.
type facetCounts struct {
	total  int
	values [facets]map[string]int
}

// add adds what the counters have of the findings in a cell. Each facet is counted as if the cell left it open.
func (sum *facetCounts) add(c openCounters, filter cell, lookUp func(cell) int) {
	sum.total += lookUp(filter)
	for facet := range facets {
		one := filter
		for one[facet] = range c.values[facet] {
			if found := lookUp(one); found > 0 {
				sum.values[facet][one[facet]] += found
			}
		}
	}
}

// addFinding is add for one open finding.
func (sum *facetCounts) addFinding(f *v1.Finding, filter cell) {
	values, misses, missed := facetsOf(f), 0, 0
	for facet, wanted := range filter {
		if wanted != "" && !slices.Contains(values[facet], wanted) {
			misses, missed = misses+1, facet
		}
	}
	if misses == 0 {
		sum.total++
	}
	for facet := range facets {
		for _, value := range values[facet] {
			if value != "" && (misses == 0 || misses == 1 && missed == facet) {
				sum.values[facet][value]++
			}
		}
	}
}

func (c openCounters) inAll(one cell) int { return c.own[one] + c.others[one] }

// inProjects returns a look-up of the findings that belong to exactly one project that an Access sees.
func (c openCounters) inProjects(access query.Access) func(cell) int {
	projects := slices.DeleteFunc(slices.Collect(maps.Keys(c.values[byProject])), func(project string) bool {
		return !access.SeesProject(project)
	})
	return func(one cell) (sum int) {
		wanted := one[byProject]
		for _, one[byProject] = range projects {
			if wanted == "" || wanted == one[byProject] {
				sum += c.own[one]
			}
		}
		return sum
	}
}

func (r reader) Counts(ctx context.Context, filter query.FindingFilter) (query.Counts, error) {
	wanted := cell{filter.Project, filter.Cluster, filter.Rule}
	if filter.Severity != v1.Severity_SEVERITY_UNSPECIFIED {
		wanted[bySeverity] = event.SeverityName(filter.Severity)
	}
	sum := facetCounts{values: [facets]map[string]int{{}, {}, {}, {}}}
	if _, narrowed := r.access.Application(); filter.Application == "" && !narrowed {
		r.addCounters(&sum, wanted)
		return sum.counts(), ctx.Err()
	}
	return read(ctx, r, func(v *view) (query.Counts, error) {
		only := query.FindingFilter{Application: filter.Application}
		for _, f := range v.findings("", resolvedRank, v.findingLists(only)...) {
			if matchesFilter(only, f.Finding()) {
				sum.addFinding(f.Finding(), wanted)
			}
		}
		return sum.counts(), nil
	})
}

// addCounters counts for an Access to whole projects.
func (r reader) addCounters(sum *facetCounts, wanted cell) {
	m := r.x.memory
	m.RLock()
	if r.access.All() {
		defer m.RUnlock()
		sum.add(m.open, wanted, m.open.inAll)
		return
	}
	sum.add(m.open, wanted, m.open.inProjects(r.access))
	unowned := m.unowned.mayBeSeen(r.access, nil)
	m.RUnlock()
	// What is seen of these depends on who looks.
	v := viewer{x: r.x, access: r.access}
	for e := range unowned {
		if f, seen := v.scopeUnowned(*e); seen {
			sum.addFinding(f.Finding(), wanted)
		}
	}
}

func (sum *facetCounts) counts() query.Counts {
	list := func(facet int, values []string) (counts []query.Count) {
		for _, value := range values {
			counts = append(counts, query.Count{Value: value, Count: sum.values[facet][value]})
		}
		return counts
	}
	sorted := func(facet int) []query.Count { return list(facet, slices.Sorted(maps.Keys(sum.values[facet]))) }
	return query.Counts{
		Total: sum.total, Projects: sorted(byProject), Clusters: sorted(byCluster), Rules: sorted(byRule),
		Severities: list(bySeverity, []string{"critical", "warning", "info"}),
	}
}
