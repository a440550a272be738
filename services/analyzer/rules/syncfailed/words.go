package syncfailed

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/world"
)

// The causes.
const (
	applyRejected = "apply-rejected"
	hookFailed    = "hook-failed"
	renderError   = "render-error"
	unknown       = "unknown"
)

const (
	maxResults = 50
	maxQuoted  = 3
)

func rejected(r *v1.ResourceResult) bool { return r.GetStatus() == "SyncFailed" }

func unwell(r *v1.ResourceResult) bool {
	return r.GetHookPhase() == "Failed" || r.GetHookPhase() == "Error"
}

func brokenHook(r *v1.ResourceResult) bool {
	return unwell(r) && r.GetHookType() != "" && r.GetHookType() != "SyncFail"
}

func newFailure(c *rule.Context, app *world.Application, sync *world.Sync, before *failure) *failure {
	at := rule.SyncEnded(sync)
	f := &failure{SyncID: sync.GetId(), Version: sync.GetResourceVersion(), Revisions: sync.GetRevisions(), Count: 1, Since: at, Last: at, Cause: unknown}
	if before != nil {
		f.Count, f.Since = before.Count+1, before.Since
	}
	culprit := unwell
	switch results := sync.GetResults(); {
	case strings.HasPrefix(sync.GetMessage(), "Operation terminated"):
	case slices.ContainsFunc(results, rejected):
		f.Cause, culprit = applyRejected, rejected
	case slices.ContainsFunc(results, brokenHook):
		f.Cause, culprit = hookFailed, brokenHook
	case aboutRendering(sync.GetMessage()):
		f.Cause = renderError
	}
	f.Evidence = []*v1.Evidence{rule.Began(c.World.Ref(app), sync)}
	for _, result := range sync.GetResults() {
		if !culprit(result) || len(f.Results) == maxResults {
			continue
		}
		if f.Results = append(f.Results, result); len(f.Results) <= maxQuoted {
			f.Evidence = append(f.Evidence, rule.SawAt(at, sync.Last, "%s failed: %s", rule.Object(result), tidy(result.GetMessage())))
		}
	}
	ending := "The operation ended as " + sync.GetPhase()
	if retries := int(sync.GetRetryCount()); retries > 0 {
		ending += fmt.Sprintf(", at attempt %d", retries+1)
	}
	if f.Cause != applyRejected && f.Cause != hookFailed {
		ending += ": " + tidy(sync.GetMessage())
	}
	f.Evidence = append(f.Evidence, rule.SawAt(at, sync.Last, "%s", ending))
	return f
}

func aboutRendering(message string) bool {
	return strings.Contains(message, "target state") || strings.Contains(message, "generate manifest") || strings.Contains(message, "rpc error")
}

var noise = regexp.MustCompile(`error when \w+ "/[^"]*": |Failed to load target state: |rpc error: code = \w+ desc = |Manifest generation error \(cached\): `)

// tidy takes Argo CD's wrapping, and the names of its temporary files, off an error.
func tidy(message string) string { return noise.ReplaceAllString(message, "") }

func newClaim(c *rule.Context, app *world.Application, cause string) rule.Claim {
	return rule.Claim{
		Key: string(c.Subject), Cause: cause, Severity: rule.Warning, Confidence: rule.Proven,
		Applications: []*v1.ApplicationRef{c.World.Ref(app)},
	}
}

func (f *failure) claim(c *rule.Context, app *world.Application) rule.Claim {
	claim := newClaim(c, app, f.Cause)
	claim.Count, claim.Since, claim.Last, claim.Evidence = f.Count, f.Since, f.Last, f.Evidence
	claim.Fixed = "A later sync succeeded, or nothing is left to sync."
	for _, result := range f.Results {
		claim.Affected = append(claim.Affected, app.Locate(result))
	}
	claim.Summary = "The sync of Application " + rule.AppPath(app) + " failed"
	remedy := "Correct what the operation's message names."
	var effects []string
	switch f.Cause {
	case applyRejected:
		claim.Summary += ": the API server rejected " + rule.Objects(claim.Affected)
		remedy, effects = rejectionRemedy(f.Results[0])
	case hookFailed:
		hook := claim.Affected[0]
		claim.Summary += fmt.Sprintf(": its %s hook, %s, failed", f.Results[0].GetHookType(), rule.Object(hook))
		remedy = "Find why " + rule.Object(hook) + " failed. Do that first, since the next sync deletes it."
		if hook.GetKind() == "Job" {
			remedy = fmt.Sprintf("Read the hook's log first, since the next sync deletes it: kubectl -n %s logs job/%s", hook.GetNamespace(), hook.GetName())
		}
		effects = []string{"A sync runs every hook again, those that passed included."}
	case renderError:
		claim.Summary += ": its manifests did not render"
	}
	claim.Fix = &v1.Fix{
		Steps:       []string{remedy, "Sync again. Auto-sync does that by itself only after a new commit:"},
		SnippetStep: 2, Snippet: "argocd app sync " + rule.AppPath(app) + "\n", SideEffects: effects,
	}
	return claim
}

func rejectionRemedy(result *v1.ResourceResult) (step string, effects []string) {
	name, message := rule.Object(result), result.GetMessage()
	has := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
	}
	switch {
	case has("immutable", "updates to statefulset spec"):
		return "The change to " + name + " cannot be made in place. Revert it, or give the object a new name, or delete the object so that the sync creates it anew.",
			[]string{"Deleting a workload stops its pods until the sync has replaced it. With kubectl delete --cascade=orphan they keep running."}
	case has("Too long"):
		return name + " is too large for a client-side apply. Annotate it with argocd.argoproj.io/sync-options: ServerSideApply=true.", nil
	case has("could not find the requested resource", "could not find ", "no matches for kind"):
		return "Install the CRD of " + result.GetKind() + " first. If this sync makes it, annotate the object with argocd.argoproj.io/sync-options: SkipDryRunOnMissingResource=true.", nil
	case has("calling webhook"):
		return "Bring back the admission webhook that the error names. Until then the API server refuses " + name + ".", nil
	case has("is not permitted in project"):
		return "Allow " + name + " in the Application's AppProject, or take it out of the manifests.", nil
	case has(`namespaces "`) && has("not found"):
		return "Declare the namespace of " + name + ", or add the sync option CreateNamespace=true.", nil
	}
	return "Correct " + name + " as the error says, or the policy or permission that refuses it.", nil
}

func (b *broken) claim(c *rule.Context, app *world.Application) rule.Claim {
	if b.Refused {
		return b.refusal(c, app)
	}
	claim := newClaim(c, app, renderError)
	claim.Since, claim.Fixed = b.Since, "The manifests render again."
	claim.Summary = "The manifests of Application " + rule.AppPath(app) + " do not render, so nothing of it is deployed or healed"
	claim.Evidence = []*v1.Evidence{rule.SawAt(b.Since, b.Fact, "Application %s reports a ComparisonError: %s", rule.AppPath(app), tidy(b.Message))}
	remedy := "Correct the chart, the values or the kustomization that the error names, or revert the commit that broke it."
	switch lower := strings.ToLower(b.Message); {
	case !aboutRendering(b.Message):
		claim.Cause, remedy = unknown, "Correct what the error names."
		claim.Summary = "Argo CD cannot compare Application " + rule.AppPath(app) + " with its cluster, so nothing of it is deployed or healed"
	case strings.Contains(lower, "app path does not exist"):
		remedy = "Put the folder back in Git, or point the Application's path at where it went. If it is gone for good, delete the Application."
	case strings.Contains(lower, "unable to resolve") || strings.Contains(lower, "not our ref"):
		remedy = "Point the Application's targetRevision at a branch, tag or commit that exists."
	}
	claim.Fix = &v1.Fix{
		Steps:       []string{remedy, "Argo CD caches the error. To have it render afresh:"},
		SnippetStep: 2,
		Snippet:     fmt.Sprintf("kubectl -n %s annotate applications.argoproj.io %s argocd.argoproj.io/refresh=hard --overwrite\n", app.Namespace(), app.Name()),
	}
	return claim
}

func (b *broken) refusal(c *rule.Context, app *world.Application) rule.Claim {
	claim := newClaim(c, app, unknown)
	claim.Since, claim.Fixed = b.Since, "Argo CD accepts the spec."
	claim.Summary = "Argo CD refuses the spec of Application " + rule.AppPath(app) + ", so nothing of it is rendered, deployed or healed"
	claim.Evidence = []*v1.Evidence{rule.SawAt(b.Since, b.Fact, "Application %s reports an %s: %s", rule.AppPath(app), invalidSpec, b.Message)}
	claim.Fix = &v1.Fix{
		Steps: []string{
			"Correct what the error names: the Application's project, repository or destination.",
			"If the spec is as meant, check that its project exists and allows it, and that its cluster is registered:",
		},
		SnippetStep: 2, Snippet: fmt.Sprintf("argocd proj get %s\nargocd cluster list\n", projectName(app)),
		SideEffects: []string{"What a project allows, it allows to all of its Applications."},
	}
	return claim
}

var plainName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)

// projectName is safe to paste into a shell. Nothing validates spec.project, least of all in a spec that is refused.
func projectName(app *world.Application) string {
	if project := app.State.GetProject(); plainName.MatchString(project) {
		return project
	}
	return "PROJECT"
}
