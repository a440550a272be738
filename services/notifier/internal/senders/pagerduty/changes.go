package pagerduty

import (
	"context"
	"path"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/wording"
)

func (s *service) ChangeInterval() time.Duration {
	if enabled := s.settings.ChangeEvents; enabled != nil && !*enabled {
		return 0
	}
	return changeInterval
}

func (s *service) RecordChange(ctx context.Context, d *v1.Deploy) error {
	app := d.GetApplication()
	var revisions, sources []string
	for _, source := range d.GetSources() {
		revisions = append(revisions, source.GetRevision())
		sources = append(sources, wording.Clip(source.GetRepoUrl()+" at "+source.GetRevision(), wording.MaxSentence))
	}
	name := path.Join(app.GetNamespace(), app.GetName())
	r := request{Payload: &payload{
		Summary: line("Argo CD began to deploy " + query.ShortRevisions(revisions) + " to " + name),
		Source:  line(name), Timestamp: d.GetStartedAt().AsTime(),
		Details: details{
			Deploy: line(d.GetId()), Project: line(app.GetProject()), User: line(d.GetUsername()),
			Sources: inert(strings.Join(sources, "\n")),
		},
	}}
	page := consoleurl.Application(app.GetCluster(), app.GetNamespace(), app.GetName())
	r.addLink(consoleurl.Absolute(s.env.ConsoleURL, page), "Open the Application")
	r.addLink(app.GetLink(), wording.LinkLabel(app))
	return s.call(ctx, changePath, r)
}
