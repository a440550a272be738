package index

import (
	"maps"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// unownedFindings holds the open findings that concern several projects, or runs. How they count depends on who looks,
// so no counter can stand for them. They have only the fields that a count needs.
type unownedFindings struct {
	byID map[string]*event.Event
	// byNamespace has those of runs. byProject has each under the projects of its Applications, or of the Applications
	// that deploy to its namespace.
	byNamespace, byProject map[string]map[*event.Event]int
}

func newUnownedFindings() unownedFindings {
	return unownedFindings{map[string]*event.Event{}, map[string]map[*event.Event]int{}, map[string]map[*event.Event]int{}}
}

// mayBeSeen returns at least those that an Access to whole projects sees.
func (u unownedFindings) mayBeSeen(access query.Access) map[*event.Event]int {
	found := map[*event.Event]int{}
	for project, events := range u.byProject {
		if access.SeesProject(project) {
			maps.Copy(found, events)
		}
	}
	return found
}

func (m *memory) changeFinding(r *record, sign int) {
	f, u := r.Finding(), m.unowned
	m.open.change(f, sign)
	projects := projectsOf(f)
	if !event.IsOpen(f) || !isOfRuns(f) && len(projects) < 2 {
		return
	}
	e := u.byID[f.GetId()]
	if delete(u.byID, f.GetId()); sign > 0 {
		e = countedPart(r.Event)
		u.byID[f.GetId()] = e
	}
	if isOfRuns(f) {
		namespace := f.GetAffected()[0].GetNamespace()
		countIn(u.byNamespace, namespace, e, sign)
		for _, app := range m.byNamespace[namespace] {
			projects = append(projects, app.project)
		}
	}
	for _, project := range projects {
		countIn(u.byProject, project, e, sign)
	}
}

func countedPart(e event.Event) *event.Event {
	f := e.Finding()
	kept := &v1.Finding{Rule: f.GetRule(), Severity: f.GetSeverity(), Cluster: f.GetCluster(), FirstTime: f.GetFirstTime()}
	if isOfRuns(f) {
		kept.Affected, kept.MoreNamespaces = f.GetAffected(), f.GetMoreNamespaces()
	}
	event.SetApplications(kept, event.Applications(f))
	return &event.Event{Time: e.Time, Partition: e.Partition, Cluster: e.Cluster, Data: kept}
}
