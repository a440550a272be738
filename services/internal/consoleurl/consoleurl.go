// Package consoleurl gives the addresses of the console's pages, for the pages themselves and for messages.
package consoleurl

import (
	"net/url"
	"strings"
)

// DefaultListen is where the console listens unless told otherwise.
const DefaultListen = "127.0.0.1:8484"

// The paths of the pages that take no argument.
const (
	Home       = "/"
	Trends     = "/trends"
	Silences   = "/silences"
	Deliveries = "/deliveries"
	Status     = "/status"
	// SignOut takes a POST.
	SignOut = "/auth/sign-out"
)

// Finding returns the path of a finding's page.
func Finding(id string) string { return "/findings/" + url.PathEscape(id) }

// Application returns the path of an Application's page. The cluster is the one that holds the Application itself.
func Application(cluster, namespace, name string) string {
	return "/applications/" + url.PathEscape(cluster) + "/" + url.PathEscape(namespace) + "/" + url.PathEscape(name)
}

// Commit returns the path of a commit's page.
func Commit(sha string) string { return "/commits/" + url.PathEscape(sha) }

// Run returns the path of a run's page.
func Run(id string) string { return "/runs/" + url.PathEscape(id) }

// Absolute joins the console's public address and a path. Without an address there is no link, and it returns "".
func Absolute(base, path string) string {
	if base == "" {
		return ""
	}
	return strings.TrimRight(base, "/") + path
}
