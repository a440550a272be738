package query

import (
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
)

// Access says what a person may see. The zero value sees nothing.
type Access struct {
	all      bool
	projects []string
	// application, if it has a name, is the only one that is seen.
	application ApplicationKey
}

// ApplicationKey names an Application. Cluster is the one that holds the Application itself.
type ApplicationKey struct{ Cluster, Namespace, Name string }

// KeyOf returns the key of the Application that a reference names.
func KeyOf(app *v1.ApplicationRef) ApplicationKey {
	return ApplicationKey{app.GetCluster(), app.GetNamespace(), app.GetName()}
}

// Selects reports whether the key names another. An empty Cluster or Namespace stands for any.
func (k ApplicationKey) Selects(other ApplicationKey) bool {
	return k.Name == other.Name &&
		(k.Namespace == "" || k.Namespace == other.Namespace) &&
		(k.Cluster == "" || k.Cluster == other.Cluster)
}

// AllProjects sees everything, including what belongs to no project.
func AllProjects() Access { return Access{all: true} }

// Projects sees the projects that match a pattern, as match.Value reads it. The pattern * gives AllProjects.
func Projects(patterns ...string) Access {
	if slices.Contains(patterns, "*") {
		return AllProjects()
	}
	patterns = slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool { return pattern == "" })
	slices.Sort(patterns)
	return Access{projects: slices.Compact(patterns)}
}

// OnlyApplication narrows the access to one Application, which must also be in one of its projects. An empty Cluster
// stands for any.
func (a Access) OnlyApplication(app ApplicationKey) Access {
	if app.Name == "" || a.application.Name != "" && !a.application.Selects(app) {
		return Access{}
	}
	a.application = app
	return a
}

// All reports whether nothing is hidden.
func (a Access) All() bool { return a.all && a.application.Name == "" }

// Projects returns the patterns of the projects that are seen. For AllProjects that is *.
func (a Access) Projects() []string {
	if a.all {
		return []string{"*"}
	}
	return slices.Clone(a.projects)
}

// Application returns the one Application to which the access was narrowed, if it was.
func (a Access) Application() (app ApplicationKey, narrowed bool) {
	return a.application, a.application.Name != ""
}

// SeesProject reports whether the whole of a project is seen.
func (a Access) SeesProject(project string) bool {
	return a.application.Name == "" && a.hasProject(project)
}

// SeesApplication reports whether an Application of a project is seen.
func (a Access) SeesApplication(project string, app ApplicationKey) bool {
	return a.hasProject(project) && (a.application.Name == "" || a.application.Selects(app))
}

func (a Access) hasProject(project string) bool {
	return a.all || project != "" && len(a.projects) > 0 && match.Value(a.projects, project)
}

// Covers reports whether a matcher can select only what is seen. Short of AllProjects it must name its projects, and
// a pattern among them must be one of the access's own.
func (a Access) Covers(m config.Match) bool {
	return a.All() || len(m.Projects) > 0 && !slices.ContainsFunc(m.Projects, func(pattern string) bool {
		if strings.ContainsAny(pattern, `*?[\`) {
			return a.application.Name != "" || !slices.Contains(a.projects, pattern)
		}
		return !a.SeesProject(pattern)
	})
}
