package index

import (
	"context"
	"maps"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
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

// mayBeSeen returns at least those that an Access sees in the projects that match a pattern. nil stands for all.
func (u unownedFindings) mayBeSeen(access query.Access, projects []string) map[*event.Event]int {
	only, _ := access.Application()
	found := map[*event.Event]int{}
	for project, events := range u.byProject {
		if access.SeesApplication(project, only) && match.Value(projects, project) {
			maps.Copy(found, events)
		}
	}
	return found
}

func (r reader) SharedFindings(ctx context.Context, m config.Match) (found []query.Finding, _ error) {
	r.x.memory.RLock()
	unowned := r.x.memory.unowned.mayBeSeen(r.access, m.Projects)
	r.x.memory.RUnlock()
	v := viewer{x: r.x, access: r.access}
	for e := range unowned {
		if isOfRuns(e.Finding()) || !match.Value(m.Rules, e.Finding().GetRule()) {
			continue
		}
		if f, seen := v.scopeUnowned(*e); seen && match.Finding(m, f.Finding()) {
			found = append(found, f)
		}
	}
	return found, ctx.Err()
}

// scopeUnowned returns what is seen of one of the unownedFindings, without changing it.
func (v *viewer) scopeUnowned(e event.Event) (_ query.Finding, isSeen bool) {
	seen := v.share(e)
	if seen == part {
		e = v.partOf(e)
	}
	return query.Finding{Event: e, Partial: seen == part}, seen != none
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
