package pages

import (
	"net/url"
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/telemetry"
)

// checked returns an http or https address without credentials as it is, and "" for anything else.
func checked(address string) string {
	if u, err := url.Parse(address); err != nil || u.User != nil || !config.IsHTTP(address) {
		return ""
	}
	return address
}

// argoCDLink prefers the link that the Application's own instance gives.
func (v *view) argoCDLink(link string, app query.ApplicationKey) string {
	if checked(link) != "" || checked(v.ArgoCDURL) == "" {
		return checked(link)
	}
	return consoleurl.Absolute(v.ArgoCDURL, "/applications/"+url.PathEscape(app.Namespace)+"/"+url.PathEscape(app.Name))
}

func (v *view) traceLink(traceParent string) string {
	span := telemetry.SpanContext(traceParent, "")
	if !span.IsSampled() {
		return ""
	}
	return checked(strings.ReplaceAll(v.TraceURL, config.TraceIDPlaceholder, span.TraceID().String()))
}

// commitPaths has the public Git hosts, whose pages can be linked to without asking them.
var commitPaths = map[string]string{"github.com": "/commit/", "gitlab.com": "/-/commit/", "bitbucket.org": "/commits/"}

// commitOf returns what is known of a revision. That may be no more than its address, or nothing.
func commitOf(known []commits.Commit, repoURL, revision string) commits.Commit {
	key := commits.Key(repoURL, revision)
	if key == "" {
		return commits.Commit{RepoURL: repoURL, Revision: revision}
	}
	hasKey := func(c commits.Commit) bool { return commits.Key(c.RepoURL, c.Revision) == key }
	if i := slices.IndexFunc(known, hasKey); i >= 0 {
		return known[i]
	}
	c := commits.Commit{RepoURL: repoURL, Revision: revision}
	if repository, _ := commits.ParseRepository(repoURL); commitPaths[repository.Host] != "" {
		c.URL = "https://" + repository.Host + "/" + repository.Path + commitPaths[repository.Host] + revision
	}
	return c
}

func applicationLink(app *v1.ApplicationRef) string { return keyLink(query.KeyOf(app)) }

// keyLink returns "" for an Application whose place is not known in full.
func keyLink(app query.ApplicationKey) string {
	if app.Cluster == "" || app.Namespace == "" || app.Name == "" {
		return ""
	}
	return consoleurl.Application(app.Cluster, app.Namespace, app.Name)
}

func laneLink(lane query.LaneKey) string {
	if lane.Kind != query.ApplicationLane {
		return ""
	}
	return keyLink(query.ApplicationKey{Cluster: lane.Cluster, Namespace: lane.Namespace, Name: lane.Name})
}

func findingLink(f *v1.Finding) string { return consoleurl.Finding(f.GetId()) }
