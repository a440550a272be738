package index

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// recentDeploys is how many deploys the detail of an Application has.
const recentDeploys = 20

func (r reader) Applications(
	ctx context.Context, filter query.ApplicationFilter, request query.PageRequest,
) (query.Page[query.Application], error) {
	return read(ctx, r, func(v *view) (page query.Page[query.Application], _ error) {
		searched, err := searchWords(filter.Search)
		if err != nil {
			return page, err
		}
		lists := v.withWords([]union{v.ofApplications(applicationTable)}, applicationTable, searched)
		lists = v.narrow(lists, applicationTable, projectKind, filter.Project)
		lists = v.narrow(lists, applicationTable, clusterKind, filter.Cluster)
		lists = v.narrow(lists, applicationTable, stateKind, filter.Health)
		events, err := paginate(request, func(from string) iter.Seq2[string, event.Event] {
			return v.events(applicationTable, from, "", lists...)
		}, func(e event.Event) bool {
			own := words(applicationKey(e).Name)
			return !applicationOf(e).GetObject().GetGone() &&
				!slices.ContainsFunc(searched, func(word string) bool { return !completes(own, word) })
		})
		for _, e := range events.Items {
			app := applicationOf(e)
			page.Items = append(page.Items, query.Application{
				ApplicationKey: applicationKey(e), Partition: e.Partition, Project: app.GetProject(),
				Health: app.GetHealth(), SyncStatus: app.GetSyncStatus(), Revisions: app.GetRevisions(), Seen: e.Time,
			})
		}
		page.Next = events.Next
		v.addOpenFindings(page.Items)
		return page, err
	})
}

// addOpenFindings reads each finding once, since an outage can concern every Application of the page.
func (v *view) addOpenFindings(apps []query.Application) {
	var named union
	rows := map[query.ApplicationKey]*query.Application{}
	for i, app := range apps {
		named, rows[app.ApplicationKey] = append(named, v.named(findingTable, app.Name)...), &apps[i]
	}
	for _, f := range v.findings("", resolvedRank, named) {
		for _, ref := range event.Applications(f.Finding()) {
			if row := rows[keyOfRef(f.Event, ref)]; row != nil {
				row.OpenFindings, row.WorstFinding = row.OpenFindings+1, cmp.Or(row.WorstFinding, f.Finding())
			}
		}
	}
}

func (r reader) Application(
	ctx context.Context, key query.ApplicationKey, since time.Time,
) (*query.ApplicationDetail, error) {
	name := strings.TrimPrefix(key.Namespace+"/"+key.Name, "/")
	return read(ctx, r, func(v *view) (_ *query.ApplicationDetail, err error) {
		v.only = key
		detail := &query.ApplicationDetail{}
		if detail.History, err = query.ExplainFrom(ctx, store{v}, "application/"+name, since); err != nil {
			return nil, err
		}
		deploys, err := v.deployPage(query.DeployFilter{Application: name}, query.PageRequest{Size: recentDeploys})
		if err != nil {
			return nil, err
		}
		detail.Deploys = deploys.Items
		for _, e := range deploys.Items {
			for _, source := range e.Deploy().GetSources() {
				detail.Commits = v.addCommit(detail.Commits, source.GetRepoUrl(), source.GetRevision())
			}
		}
		if !v.identify(detail, key) {
			return nil, query.NotFoundError{Sought: "application", Query: "application/" + name}
		}
		return detail, nil
	})
}

// identify fills in an Application's key, project and link, from the newest of what names it. It reports whether
// anything does.
func (v *view) identify(detail *query.ApplicationDetail, key query.ApplicationKey) bool {
	note := func(found query.ApplicationKey, project, link string) {
		if key.Selects(found) {
			detail.Key = cmp.Or(detail.Key, found)
			detail.Project, detail.Link = cmp.Or(detail.Project, project), cmp.Or(detail.Link, link)
		}
	}
	for _, e := range v.events(applicationTable, "", "", v.named(applicationTable, key.Name)) {
		note(applicationKey(e), applicationOf(e).GetProject(), "")
	}
	events := slices.Clone(detail.Events)
	slices.Reverse(events)
	for _, e := range slices.Concat(detail.Deploys, events) {
		refs := event.Applications(e.Finding())
		if data, ok := e.Data.(interface{ GetApplication() *v1.ApplicationRef }); ok {
			refs = []*v1.ApplicationRef{data.GetApplication()}
		}
		for _, app := range refs {
			note(keyOfRef(e, app), app.GetProject(), app.GetLink())
		}
	}
	return detail.Key.Name != ""
}
