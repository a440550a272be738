// Package applicationsetstalled finds ApplicationSets that do not generate.
package applicationsetstalled

import (
	_ "embed"
	"fmt"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rules/internal/outage"
	"github.com/syncsleuth/syncsleuth/services/analyzer/world"
)

//go:embed help.md
var help string

// Rule is applicationset-stalled.
var Rule = rule.Rule{
	Name: "applicationset-stalled", Help: help, Subjects: []world.Kind{world.KindApplicationSet},
	Durations: map[string]time.Duration{"for": time.Minute}, Check: check,
}

// failing is when the errors began. The condition's own time starts again whenever its message changes.
type failing struct {
	Since time.Time
	Fact  world.Fact
}

func check(c *rule.Context) {
	set := c.World.ApplicationSets[c.Subject]
	if set == nil {
		return
	}
	object, condition := set.State.GetObject(), outage.SetError(set)
	switch {
	case object.GetGone() || object.GetDeletingSince() != nil:
		c.Forget()
		c.EndNow(rule.Quietened, "The ApplicationSet was deleted.")
	case condition != nil:
		generatorError(c, set, condition)
	case len(set.State.GetConditions()) == 0:
		c.Forget()
		notReconciled(c, set)
	default:
		c.Forget()
	}
}

func newClaim(c *rule.Context, set *world.ApplicationSet, cause string, since time.Time) rule.Claim {
	object := set.State.GetObject()
	return rule.Claim{
		Key: string(c.Subject), Since: since, For: c.Duration("for"), Cause: cause, Severity: rule.Warning, Confidence: rule.Proven,
		Affected: []*v1.ObjectRef{object.GetRef()}, Subscriptions: object.GetSubscriptions(), Fixed: "The ApplicationSet generates again.",
	}
}

func generatorError(c *rule.Context, set *world.ApplicationSet, condition *v1.Condition) {
	f := rule.Remember[failing](c, c.Subject)
	if f.Since.IsZero() {
		f.Since, f.Fact = rule.When(condition.GetSince(), set.Last), set.Last
	}
	ref, claim := set.State.GetObject().GetRef(), newClaim(c, set, "generator-error", f.Since)
	if down := outage.OfSet(c.World, c.Subject, condition.GetMessage()); down.Exists() {
		// The controller retries only every 3 min, so the briefest outage would stall every set. One that has worked
		// before is left to argocd-degraded.
		if f.Since.Sub(set.State.GetObject().GetCreatedAt().AsTime()) > claim.For || len(c.World.Owned(c.Subject)) > 0 {
			c.End(rule.Quietened, "Its generator's source now cannot be reached at all.")
			return
		}
		claim.Scopes = []world.Subject{down.Scope()}
	}
	claim.Summary = rule.Object(ref) + " cannot generate its Applications"
	claim.Evidence = []*v1.Evidence{rule.SawAt(f.Since, f.Fact, "%s reports %s: %s", rule.Object(ref), condition.GetReason(), condition.GetMessage())}
	claim.Fix = &v1.Fix{
		Steps: []string{
			"Correct what the error names: a generator's revision, path or token, or the template.",
			"If the cause was outside the ApplicationSet, ask for a pass now, rather than in 3 min:",
		},
		SnippetStep: 2,
		Snippet:     fmt.Sprintf("kubectl -n %s annotate applicationset %s argocd.argoproj.io/application-set-refresh=true --overwrite\n", ref.GetNamespace(), ref.GetName()),
		SideEffects: []string{"The next good pass catches up at once, which includes deleting the Applications that it no longer generates."},
	}
	c.Claim(claim)
}

func notReconciled(c *rule.Context, set *world.ApplicationSet) {
	ref := set.State.GetObject().GetRef()
	created := rule.When(set.State.GetObject().GetCreatedAt(), set.First)
	// The first pass of a large set is slow, and writes its conditions last.
	progressed := created
	for _, app := range c.World.Owned(c.Subject) {
		progressed = world.Later(progressed, rule.Created(app))
	}
	claim := newClaim(c, set, "not-reconciled", progressed)
	claim.Summary = rule.Object(ref) + " has never been processed by an ApplicationSet controller"
	claim.Evidence = []*v1.Evidence{rule.SawAt(created, set.First, "%s was created, and still has no conditions", rule.Object(ref))}
	claim.Fix = &v1.Fix{
		Steps: []string{
			"Check that the ApplicationSet controller runs, and what it logs:",
			"If " + ref.GetNamespace() + " is not the controller's own namespace, add it to applicationsetcontroller.namespaces in argocd-cmd-params-cm, or move the ApplicationSet.",
		},
		SnippetStep: 1,
		Snippet:     "kubectl get pods --all-namespaces -l app.kubernetes.io/name=argocd-applicationset-controller\n",
	}
	c.Claim(claim)
}
