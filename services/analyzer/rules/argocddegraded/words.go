package argocddegraded

import (
	"fmt"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rules/internal/outage"
	"github.com/syncsleuth/syncsleuth/services/analyzer/world"
)

// linger bridges one comparison that gets through, or is answered from a cache.
const linger = time.Minute

// claim words an outage by one of its victims.
func (o *cutOff) claim(who, instance string, others int) rule.Claim {
	claim := rule.Claim{
		Key: string(o.Outage.Scope()), Since: o.Since, Linger: linger,
		Cause: "repository-unreachable", Severity: rule.Warning, Confidence: rule.Proven, Fixed: "Argo CD reaches it again.",
		Evidence: []*v1.Evidence{rule.SawAt(o.Since, o.Fact, "%s reports: %s", who, o.Message)},
		Absorbs:  rule.Symptoms(o.Outage.Scope(), "applicationset-stalled"),
		Fix:      &v1.Fix{SnippetStep: 2, SideEffects: []string{"Once it is reached again, auto-sync deploys all that was committed meanwhile."}},
	}
	switch o.Outage.Kind {
	case outage.Host:
		claim.Fix.Steps = []string{"Check the server's status, and the DNS, proxy and network policies between it and argocd-repo-server.", "Test the connection:"}
		claim.Fix.Snippet = "argocd repo list --refresh hard\n"
	case outage.Repository:
		claim.Fix.Steps = []string{"Check the URL, and that Argo CD's token or key for it has not expired. Servers answer \"not found\" to one that has no access.", "Test the connection:"}
		claim.Fix.Snippet = "argocd repo list --refresh hard\n"
	case outage.RepoServer:
		claim.Fix.Steps = []string{"Bring argocd-repo-server back. It is often killed for want of memory.", "Look at its pods:"}
		claim.Fix.Snippet = "kubectl -n " + instance + " describe pods -l app.kubernetes.io/name=argocd-repo-server\n"
	case outage.Cluster:
		claim.Cause = "cluster-unreachable"
		claim.Fix.Steps = []string{
			"Check the cluster's API server, the network to it, and the credentials in Argo CD's Secret for it. If the cluster is gone for good, delete its Applications.",
			"See the state of the connection:",
		}
		claim.Fix.Snippet = "argocd cluster list\n"
	}
	claim.Summary = fmt.Sprintf("Argo CD has not reached %s for more than %s, which holds up %s%s", o.what(), rule.Span(o.Limit), who, andOthers(others))
	return claim
}

func (o *cutOff) what() string {
	switch o.Outage.Kind {
	case outage.Host:
		return "the repository server " + o.Outage.Name
	case outage.RepoServer:
		return "its own argocd-repo-server in " + o.Outage.Name
	default:
		return "the " + string(o.Outage.Kind) + " " + o.Outage.Name
	}
}

func andOthers(count int) string {
	if count == 0 {
		return ""
	}
	return " and " + rule.Some(count, "other")
}

func gaveUp(claim *rule.Claim, app *world.Application, o *cutOff, others int) {
	claim.Summary = fmt.Sprintf("Application %s%s gave up syncing when %s could not be reached, and auto-sync will not try that revision again",
		rule.AppPath(app), andOthers(others), o.what())
	claim.Fixed = "What it held up has synced."
	claim.Fix = &v1.Fix{
		Steps:       []string{"Once " + o.what() + " answers, sync again:", "To outlast such outages, raise spec.syncPolicy.retry.limit."},
		SnippetStep: 1, Snippet: "argocd app sync " + rule.AppPath(app) + "\n",
	}
}
