package argocddegraded

import (
	"fmt"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule/wording"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/applicationsetstalled"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/internal/install"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/internal/outage"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// keepOpenFor keeps the finding open across one comparison that gets through, or is answered from a cache.
const keepOpenFor = time.Minute

// report describes an outage by the error of one affected object.
func (o *subjectError) report(affected *v1.ObjectRef, instance install.Instance, others int) rule.Report {
	who := wording.Object(affected)
	report := rule.Report{
		Key:         string(o.Outage.Scope()),
		Since:       o.Since,
		Cause:       repositoryUnreachable,
		Severity:    rule.Warning,
		Confidence:  rule.Proven,
		FixedReason: "What it held up no longer reports an error.",
		Evidence:    []*v1.Evidence{wording.EvidenceAt(o.Since, o.Event, "%s reports: %s", who, o.Message)},
		Fix: &v1.Fix{
			SnippetStep: 2,
			SideEffects: []string{"Once this is mended, auto-sync deploys all that was committed meanwhile."},
		},
		Timing:     rule.Timing{KeepOpenFor: keepOpenFor},
		Inhibition: rule.Inhibition{Inhibits: rule.Matchers(o.Outage.Scope(), applicationsetstalled.Rule)},
	}
	problem, fix := "has not reached "+o.target(), report.Fix
	switch o.Outage.Kind {
	case outage.Host:
		fix.Steps = []string{
			"Check the server's status, and the DNS, proxy and network policies between it and argocd-repo-server.",
			"Have Argo CD try the connection again:",
		}
		fix.Snippet = connectionTest(affected)
		if url := outage.Referenced(o.Message); url != "" {
			problem = "has not been able to read the referenced repository " + url
			fix.Steps[0] = "Check the server " + o.Outage.Name + ", Argo CD's token or key for the repository, " +
				"and that the targetRevision of the source with a ref exists."
			fix.Steps[1] = "Argo CD gives the reason only in the log of argocd-repo-server:"
			fix.Snippet = instance.Logs(install.RepoServer) + "\n"
		}
	case outage.Repository:
		fix.Steps = []string{
			"Check the URL, and that Argo CD's token or key for it has not expired. " +
				`Servers answer "not found" to one that has no access.`,
			"Have Argo CD try the connection again:",
		}
		fix.Snippet = connectionTest(affected)
	case outage.RepoServer:
		fix.Steps = []string{"Bring argocd-repo-server back. It is often killed for want of memory.", "Look at its pods:"}
		fix.Snippet = instance.Describe(install.RepoServer) + "\n"
	case outage.SlowRepoServer:
		report.Cause, problem = repoServerSlow, "has been running out of time or memory in argocd-repo-server"
		slowFix(fix, instance)
	case outage.Cluster:
		report.Cause = clusterUnreachable
		fix.Steps = []string{
			"Check the cluster's API server, the network to it, and the credentials in Argo CD's Secret for it. " +
				"If the cluster is gone for good, remove it from Argo CD, and then delete its Applications: " +
				"until it is removed, their finalizers wait for it.",
			"See the state of the connection:",
		}
		fix.Snippet = "argocd cluster list\n"
	case outage.ClusterCache:
		report.Cause = clusterCache
		problem = fmt.Sprintf("has not been able to list %s on the cluster %s", outage.Unlisted(o.Message), o.Outage.Name)
		cacheFix(fix, instance, o.Message)
	case outage.Unreconciled:
		return o.neverReconciled(affected, instance, others)
	}
	report.Summary = fmt.Sprintf("Argo CD %s for more than %s, which holds up %s%s",
		problem, wording.Duration(o.Limit), who, andOthers(others))
	return report
}

// connectionTest returns the command that has Argo CD try a repository afresh. `argocd repo list` knows only those that
// are registered one by one, and not a public one or one that a credential template covers.
func connectionTest(affected *v1.ObjectRef) string {
	if affected.GetKind() == "Application" {
		return wording.Command("argocd", "app", "get", wording.Path(affected), "--hard-refresh") + "\n"
	}
	return wording.Command("kubectl", "-n", affected.GetNamespace(), "annotate", "applicationset", affected.GetName(),
		"argocd.argoproj.io/application-set-refresh=true", "--overwrite") + "\n"
}

func slowFix(fix *v1.Fix, instance install.Instance) {
	fix.Steps = []string{
		"See which command is slow, and whether it waits for a Git or Helm server:",
		`If it is short of CPU or memory ("signal: killed"), give argocd-repo-server more of that, or more replicas.`,
		`If the work needs longer, raise the timeout. For "DeadlineExceeded" that is ` +
			instance.Parameter(install.RepoServerTimeout) + `, 60 s by default. For "failed timeout after" it is ` +
			instance.ExecTimeout() + ", 90 s by default.",
	}
	fix.SnippetStep, fix.Snippet = 1, instance.Logs(install.RepoServer)+"\n"
	fix.SideEffects = append(fix.SideEffects, "With a longer timeout, a slow Application holds a worker for longer.")
}

func cacheFix(fix *v1.Fix, instance install.Instance, message string) {
	step := "Repair the API that serves the kind: the error says how listing it fails."
	switch {
	case outage.FailsConversion(message):
		step = "Bring back the conversion webhook that the kind's CRD names: its pods, its Service and its CA bundle. " +
			"Do not delete the CRD to be rid of it, since that deletes every object of the kind."
	case outage.IsForbidden(message):
		step = "Let Argo CD's account list and watch the kind. Or, to pass over every kind that it may not list, " +
			instance.Set(install.Setting{Key: "resource.respectRBAC", Value: "normal"}) +
			", and restart the application controller, which reads that only once: `" +
			instance.Restart(install.Controller) + "`"
	}
	fix.Steps = []string{
		step,
		"If no Application needs the kind, you can instead add it to resource.exclusions in " + instance.Settings() +
			". Keep the entries that are there.",
	}
	fix.SnippetStep = 0
	fix.SideEffects = append(fix.SideEffects, "Argo CD neither shows, syncs nor prunes a kind that it passes over.")
}

func (o *subjectError) neverReconciled(app *v1.ObjectRef, instance install.Instance, others int) rule.Report {
	steps := []string{
		"See whether each pod of the application controller runs. Only the shard that has its cluster takes it up:",
		"Look for its name in the log: " + instance.Logs(install.Controller),
	}
	if app.GetNamespace() != instance.Namespace {
		steps = append(steps, allowNamespace(instance, app.GetNamespace()))
	} else if !instance.Seen() {
		steps = append(steps, "If no Argo CD runs in "+instance.Namespace+", move the Application to the namespace of one.")
	}
	return rule.Report{
		Key:         string(o.Outage.Scope()),
		Since:       o.Since,
		Cause:       controllerStalled,
		Severity:    rule.Warning,
		Confidence:  rule.Likely,
		FixedReason: "A controller has taken it up.",
		Summary: fmt.Sprintf("No Argo CD controller has taken up %s%s in more than %s, so nothing of it is deployed",
			wording.Object(app), andOthers(others), wording.Duration(o.Limit)),
		Evidence: []*v1.Evidence{wording.EvidenceAt(o.Since, o.Event, "%s was created, and still has no status",
			wording.Object(app))},
		Fix: &v1.Fix{
			Steps: steps, SnippetStep: 1, Snippet: instance.Describe(install.Controller) + "\n",
			SideEffects: []string{"Once a controller takes it up, auto-sync deploys it."},
		},
		Timing:     rule.Timing{NeedsGracePeriod: true},
		Inhibition: rule.Inhibition{Scopes: []state.Subject{o.Outage.Scope()}},
	}
}

func (o *subjectError) target() string {
	switch o.Outage.Kind {
	case outage.Host:
		return "the repository server " + o.Outage.Name
	case outage.RepoServer, outage.SlowRepoServer:
		return "its own argocd-repo-server in " + o.Outage.Name
	case outage.ClusterCache:
		return "the cluster " + o.Outage.Name
	default:
		return "the " + string(o.Outage.Kind) + " " + o.Outage.Name
	}
}

func andOthers(count int) string {
	if count == 0 {
		return ""
	}
	return " and " + wording.Count(count, "other")
}

func rewriteForGaveUp(report *rule.Report, app *state.Application, o *subjectError, others int) {
	report.Summary = fmt.Sprintf("Application %s%s gave up syncing when Argo CD got no answer that it could use from %s, "+
		"and auto-sync will not try that revision again", wording.AppPath(app), andOthers(others), o.target())
	report.FixedReason = "What it held up has synced."
	report.Fix = &v1.Fix{
		Steps: []string{
			"Once the error has cleared, sync again:", "To outlast such outages, raise spec.syncPolicy.retry.limit.",
		},
		SnippetStep: 1, Snippet: "argocd app sync " + wording.AppPath(app) + "\n",
	}
}
