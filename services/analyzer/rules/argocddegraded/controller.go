package argocddegraded

import (
	"fmt"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/world"
)

const (
	// unheard is a pause between heartbeats that means that the watcher was away.
	unheard = time.Minute
	// catchUp is how long a watcher that was away gets to list the Applications again.
	catchUp = 3 * time.Minute
)

// silence is remembered of an instance whose last reconciliation is overdue.
type silence struct {
	// Since is that reconciliation.
	Since time.Time
	// Blind is the last time at which the watcher could not have seen another.
	Blind   time.Time `json:",omitzero"`
	Claimed bool      `json:",omitempty"`
}

func checkController(c *rule.Context) {
	instance := c.World.Instances[c.Subject]
	if instance == nil || instance.GetReconciledAt() == nil || instance.ReconciliationSeconds != nil && instance.GetReconciliationSeconds() == 0 {
		c.Forget()
		return
	}
	// With a long timeout.reconciliation, a healthy controller has long pauses.
	limit := max(c.Duration("for"), 2*time.Duration(instance.GetReconciliationSeconds())*time.Second)
	last := instance.GetReconciledAt().AsTime()
	if !c.Reached(last.Add(limit)) {
		c.Forget()
		return
	}
	s := rule.Remember[silence](c, c.Subject)
	if !s.Since.Equal(last) {
		*s = silence{Since: last}
	}
	c.WakeAt(c.Now().Add(time.Minute))
	if cluster := c.World.Clusters[c.Subject.Cluster()]; cluster != nil && blind(cluster, c.Now()) {
		s.Blind = cluster.Time
	}
	waiting := due(c, instance, c.Now().Add(-limit))
	if s.Claimed = waiting > 0 && (s.Claimed || c.Reached(s.Blind.Add(catchUp))); s.Claimed {
		c.Claim(stalled(c, instance, waiting, limit))
	}
}

// blind reports whether reconciliations may be going unseen. A recording has no heartbeats, and misses nothing.
func blind(cluster *world.Cluster, now time.Time) bool {
	return cluster.Heartbeat.ID != "" && now.Sub(cluster.Heartbeat.Time) > unheard ||
		slices.ContainsFunc(cluster.Troubled(), func(watch *v1.Watch) bool { return watch.GetKind() == "Application" })
}

// due counts the instance's Applications that existed by a time. Argo CD stamps none whose spec it refuses.
func due(c *rule.Context, instance *world.Instance, by time.Time) int {
	count := 0
	for subject, app := range c.World.Applications {
		if subject.Cluster() == c.Subject.Cluster() && app.Deletion == nil && app.Condition("InvalidSpecError") == nil &&
			!rule.Created(app).After(by) && c.World.InstanceNamespace(app) == instance.GetNamespace() {
			count++
		}
	}
	return count
}

func stalled(c *rule.Context, instance *world.Instance, waiting int, limit time.Duration) rule.Claim {
	namespace, last := instance.GetNamespace(), instance.GetReconciledAt().AsTime()
	return rule.Claim{
		Key: string(c.Subject), Since: last, Settles: true, Cause: "controller-stalled", Severity: rule.Warning, Confidence: rule.Likely,
		Summary: fmt.Sprintf("The Argo CD in %s has reconciled none of its %s for more than %s, so their status is stale and nothing is deployed",
			namespace, rule.Some(waiting, "Application"), rule.Span(limit)),
		Evidence: []*v1.Evidence{rule.SawAt(last, world.Fact{}, "An Application of the instance %s was reconciled, and none after that minute", namespace)},
		Fixed:    "The controller reconciles again.", Absorbs: rule.Symptoms(c.Subject, "sync-stuck"),
		Fix: &v1.Fix{
			Steps: []string{
				"See whether the application controller runs, or was killed for want of memory:",
				"Read its log, and check that it reaches Redis and argocd-repo-server. If it runs and logs nothing, restart it.",
			},
			SnippetStep: 1,
			Snippet:     "kubectl -n " + namespace + " describe pods -l app.kubernetes.io/name=argocd-application-controller\n",
			SideEffects: []string{"A restarted controller lists every cluster again, then deploys all that was committed meanwhile."},
		},
	}
}
