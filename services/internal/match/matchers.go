package match

import (
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
)

// maxNamed is the most Applications that Matchers names one by one, if it can name their projects instead.
const maxNamed = 50

// Matchers returns lists of matchers, in the form that Parse reads, that together select a scope of a finding and none
// of the rest. They name the Applications even if the scope has all, since the finding may spread to another team's.
func (s Scope) Matchers(f *v1.Finding) (lists [][]string) {
	whole := Whole(f)[0]
	var merged Scope
	for _, p := range s {
		i := slices.IndexFunc(merged, func(other part) bool { return slices.Equal(other.namespaces, p.namespaces) })
		if i < 0 {
			merged = append(merged, p)
		} else {
			merged[i].applications = slices.Concat(merged[i].applications, p.applications)
		}
	}
	for _, p := range merged {
		matchers := append([]string{"fingerprint=" + f.GetFingerprint()}, applicationMatchers(p.applications, f)...)
		if p.applications[0] == nil || len(p.namespaces) < len(whole.namespaces) {
			for _, namespace := range p.namespaces {
				matchers = append(matchers, "namespace="+namespace)
			}
		}
		lists = append(lists, matchers)
	}
	return lists
}

func applicationMatchers(applications []*v1.ApplicationRef, f *v1.Finding) []string {
	if applications[0] == nil {
		return nil
	}
	byName := func(app *v1.ApplicationRef) string { return "application=" + app.GetNamespace() + "/" + app.GetName() }
	byProject := func(app *v1.ApplicationRef) string { return "project=" + app.GetProject() }
	names, projects := sortedSet(applications, byName), sortedSet(applications, byProject)
	if len(names) <= maxNamed || strings.HasSuffix(projects[0], "=") {
		return names
	}
	for _, app := range event.Applications(f) {
		_, named := slices.BinarySearch(names, byName(app))
		if _, inProjects := slices.BinarySearch(projects, byProject(app)); inProjects && !named {
			return names
		}
	}
	return projects
}

func sortedSet(applications []*v1.ApplicationRef, key func(*v1.ApplicationRef) string) []string {
	keys := make([]string, len(applications))
	for i, app := range applications {
		keys[i] = key(app)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
