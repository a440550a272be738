//go:build bench

package bench

import (
	"fmt"
	"time"
)

// question is a kind of request to the console. Its requests differ with n, so that few find what the last one read.
type question struct {
	name string
	// request returns a path, and a body if it is one of the API.
	request func(h *history, n int) (path, body string)
}

func page(name string, path func(h *history, n int) string) question {
	return question{name: name, request: func(h *history, n int) (string, string) { return path(h, n), "" }}
}

func fixedPage(path string) question { return page(path, func(*history, int) string { return path }) }

func call(name, method string, body func(h *history, n int) string) question {
	return question{name: method + name, request: func(h *history, n int) (string, string) {
		return "/syncsleuth.console.v1.ConsoleService/" + method, body(h, n)
	}}
}

func fixedCall(method string) question {
	return call("", method, func(*history, int) string { return "{}" })
}

// lastMonth begins and ends in the middle of a day, as the commands' periods do.
func (h *history) lastMonth() string {
	return fmt.Sprintf(`"since": %q, "until": %q`, timestamp(h.now.Add(-30*oneDay)), timestamp(h.now.Add(-time.Hour)))
}

// finding returns the id of a finding of the nth Application. It is open, or else the Application's first.
func (h *history) finding(n int, open bool) string {
	if open {
		n += (findingsPerApplication - 1) * h.applications
	}
	return idOf("finding", n)
}

// questions get the number of an Application, which is one of the viewer's.
func questions() []question {
	byApplication := func(name string, filter func(n int) string) question {
		return call(name, "GetReport", func(h *history, n int) string {
			return `{"groupBy": "application", "filter": {` + filter(n) + h.lastMonth() + `}}`
		})
	}
	return []question{
		fixedPage("/"), fixedPage("/?state=resolved"), fixedPage("/?state=all&severity=critical&rule=sync-loop"),
		page("/?project", func(_ *history, n int) string { return "/?project=" + projectName(n) }),
		page("/?cluster", func(_ *history, n int) string { return "/?state=all&cluster=" + clusterName(n) }),
		page("/?application", func(h *history, n int) string { return "/?state=all&application=" + h.name(n) }),
		page("/?q=a name", func(h *history, n int) string { return "/?state=all&q=" + h.name(n) }),
		page("/?q=a commit", func(_ *history, n int) string { return "/?state=all&q=" + commitOfDeploy(n)[:7] }),
		fixedPage("/?state=all&q=pods+cra"), fixedPage("/?q=nowhere"),
		page("/findings/ID", func(h *history, n int) string { return "/findings/" + h.finding(n, true) }),
		page("/findings/ID/export.md", func(h *history, n int) string {
			return "/findings/" + h.finding(n, false) + "/export.md"
		}),
		fixedPage("/applications"), fixedPage("/applications?health=Healthy&q=serv"),
		page("/applications/NAME", func(h *history, n int) string {
			return "/applications/" + clusterName(n) + "/argocd/" + h.name(n)
		}),
		fixedPage("/deploys"), fixedPage("/deploys?outcome=failed"),
		page("/deploys?application", func(h *history, n int) string { return "/deploys?application=" + h.name(n) }),
		page("/commits/SHA", func(h *history, n int) string {
			return "/commits/" + commitOfDeploy(n+deploysPerApplication/2*h.applications)
		}),
		fixedPage("/runs"), fixedPage("/runs?status=failed"),
		page("/runs/ID", func(_ *history, n int) string { return "/runs/" + idOf("run", n) }),
		fixedPage("/trends"), fixedPage("/trends?days=90"),
		page("/trends?project", func(_ *history, n int) string { return "/trends?project=" + projectName(n) }),
		page("/trends?application", func(h *history, n int) string { return "/trends?application=" + h.name(n) }),
		fixedPage("/silences"),
		page("/silences/new, a finding", func(h *history, n int) string {
			n += (findingsPerApplication - 1) * h.applications
			return "/silences/new?matchers=fingerprint%3D" + idOf("fingerprint", n)
		}),
		page("/silences/new, a namespace", func(h *history, n int) string {
			return "/silences/new?matchers=namespace%3D" + h.name(n)
		}),
		page("/silences/new, a project", func(_ *history, n int) string {
			return "/silences/new?matchers=project%3D" + projectName(n)
		}),
		fixedPage("/silences/new?matchers=rule%3Ddeploy-failed"),
		fixedPage("/deliveries"), fixedPage("/status"),

		fixedCall("ListFindings"), fixedCall("ListDeploys"), fixedCall("ListRuns"), fixedCall("ListDeliveries"),
		fixedCall("ListSilences"), fixedCall("GetStatus"),
		call("", "GetFinding", func(h *history, n int) string { return fmt.Sprintf(`{"id": %q}`, h.finding(n, false)) }),
		call("", "Explain", func(h *history, n int) string { return fmt.Sprintf(`{"query": %q}`, h.name(n)) }),
		call(" by project", "GetReport", func(h *history, _ int) string { return `{"filter": {` + h.lastMonth() + `}}` }),
		byApplication(" by Application, a project", func(n int) string { return `"project": "` + projectName(n) + `", ` }),
		byApplication(" by Application", func(int) string { return "" }),
		page("Argo CD's tab", func(*history, int) string { return "/argocd/application" }),
	}
}
