package argocddegraded

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule/wording"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/internal/install"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/internal/outage"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/syncstuck"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

const (
	// maxHeartbeatGap is the longest pause between heartbeats. A longer one means that the watcher was down.
	maxHeartbeatGap = time.Minute
	// relistTime is how long a watcher that was down gets to list the Applications again.
	relistTime = 3 * time.Minute
)

// stallMemory is what the rule remembers about an instance while a reconciliation is overdue.
type stallMemory struct {
	// BlindAt is the last time at which the watcher could have missed a reconciliation.
	BlindAt  time.Time `json:"Blind,omitzero"`
	Reported bool      `json:"Claimed,omitempty"`
	// First is the first of the Applications that were last reported as waiting.
	First state.Subject `json:"First,omitempty"`
}

// stall is the Applications of an instance whose reconciliation is overdue.
type stall struct {
	apps []*state.Application
	// last is the newest reconciliation among them.
	last  time.Time
	limit time.Duration
	// partial is true if the instance still reconciles other Applications.
	partial bool
}

func checkController(c *rule.Context) {
	found := findStall(c)
	if len(found.apps) == 0 {
		if s := rule.Recall[stallMemory](c, c.Subject); s != nil && s.First != "" && !resumed(c, s.First) {
			c.End(rule.Quiet("No Application waits for a periodic reconciliation by that controller any more."))
		}
		rule.Forget(c)
		return
	}
	s := rule.Remember[stallMemory](c, c.Subject)
	if found.partial {
		c.RecheckAfter(updateInterval) // A group's recovery shows only in its Applications, which are not watched here.
	}
	if cluster := c.State.Clusters[c.Subject.Cluster()]; cluster != nil && mayMissReconciliations(cluster, c.Now()) {
		s.BlindAt = cluster.Time
	}
	s.Reported = s.Reported || c.Reached(s.BlindAt.Add(relistTime))
	if s.Reported {
		s.First = found.apps[0].Subject
		c.Report(found.report(c))
	}
}

// reconcilesPeriodically reports whether an instance is known to reconcile its Applications periodically.
func reconcilesPeriodically(instance *state.Instance) bool {
	return instance != nil && instance.GetReconciledAt() != nil &&
		(instance.ReconciliationSeconds == nil || instance.GetReconciliationSeconds() > 0)
}

// resumed reports whether an Application stopped being overdue because it was reconciled. A new InvalidSpecError
// counts, since the controller writes it. One that has just started may do so before it has read the AppProjects.
func resumed(c *rule.Context, subject state.Subject) bool {
	app := c.State.Applications[subject]
	return app != nil && !exempt(app) && reconcilesPeriodically(c.State.Instances[c.Subject])
}

// shouldBeReconciled reports whether a working controller advances the Application's status.reconciledAt.
func shouldBeReconciled(app *state.Application) bool {
	return !exempt(app) && app.Condition("InvalidSpecError") == nil
}

// exempt reports whether a person has taken the Application out of periodic reconciliation.
func exempt(app *state.Application) bool {
	return app.Deletion != nil || app.Observed.GetSkipReconcile()
}

func findStall(c *rule.Context) stall {
	instance := c.State.Instances[c.Subject]
	if !reconcilesPeriodically(instance) {
		return stall{}
	}
	// With a long timeout.reconciliation, a healthy controller has long pauses.
	period := time.Duration(instance.GetReconciliationSeconds())*time.Second +
		time.Duration(instance.GetJitterSeconds())*time.Second
	found := stall{last: instance.GetReconciledAt().AsTime(), limit: max(degradedFor.Get(c), 2*period)}
	found.partial = !c.Reached(found.last.Add(found.limit))
	if found.partial {
		found.apps, found.last = laggingApplications(c, instance, found.last.Add(-found.limit))
	} else {
		// Recheck, since Applications come and go meanwhile. The interval grows, so that a large jump of the clock costs few
		// checks.
		c.RecheckAfter(max(time.Minute, c.Now().Sub(found.last)/10))
		found.apps = slices.DeleteFunc(managedApplications(c, instance), func(app *state.Application) bool {
			return !shouldBeReconciled(app) || !c.Reached(rule.CreatedAt(app).Add(found.limit))
		})
	}
	found.apps = slices.DeleteFunc(found.apps, func(app *state.Application) bool { return !c.EnabledFor(app) })
	slices.SortFunc(found.apps, func(a, b *state.Application) int { return cmp.Compare(a.Subject, b.Subject) })
	return found
}

// managedApplications lists an instance's Applications, in no order.
func managedApplications(c *rule.Context, instance *state.Instance) []*state.Application {
	var apps []*state.Application
	for subject, app := range c.State.Applications {
		if subject.Cluster() == c.Subject.Cluster() && c.State.InstanceNamespace(app) == instance.GetNamespace() {
			apps = append(apps, app)
		}
	}
	return apps
}

// group is the Applications of one namespace that deploy to one cluster, as v1.ReconciliationLag names them.
type group struct{ namespace, destination string }

func groupOf(app *state.Application) group {
	to := app.Observed.GetDestination()
	return group{app.Namespace(), cmp.Or(to.GetName(), to.GetServer())}
}

// laggingApplications lists the Applications of the groups in which none was reconciled after by, and returns their
// newest reconciliation. The instance's lags cover what the watcher had seen when it published them. An Application
// with a later event has its own time.
func laggingApplications(
	c *rule.Context, instance *state.Instance, by time.Time,
) (apps []*state.Application, last time.Time) {
	if !mayLag(c, instance, by) {
		return nil, time.Time{}
	}
	lags := map[group]time.Time{}
	for _, lag := range instance.GetLags() {
		lags[group{lag.GetNamespace(), lag.GetDestination()}] = lag.GetReconciledAt().AsTime()
	}
	newest := map[group]time.Time{}
	all := managedApplications(c, instance)
	for _, app := range all {
		g, own := groupOf(app), app.Observed.GetReconciledAt()
		at, lagging := lags[g]
		if !lagging && app.Last.Time.Before(instance.Resynced) && own != nil {
			at = instance.GetReconciledAt().AsTime()
		}
		if own != nil {
			at = clock.Later(at, own.AsTime())
		}
		newest[g] = clock.Later(newest[g], at)
	}
	for _, app := range all {
		at := newest[groupOf(app)]
		if at.IsZero() || at.After(by) || !shouldBeReconciled(app) {
			continue
		}
		// A comparison that waits for a cluster or a repository can take this long too, and is reported as that outage.
		if down, _ := outage.Of(c.State, app); !down.Exists() {
			apps, last = append(apps, app), clock.Later(last, at)
		}
	}
	return apps, last
}

// mayLag is false if it is quickly seen that no group lags, as is usual. Grouping a large fleet holds up the events.
func mayLag(c *rule.Context, instance *state.Instance, by time.Time) bool {
	if len(instance.GetLags()) > 0 {
		return true
	}
	for _, app := range c.State.Applications {
		if app.Last.Time.Before(instance.Resynced) {
			continue
		}
		if own := app.Observed.GetReconciledAt(); own != nil && !own.AsTime().After(by) {
			return true
		}
	}
	return false
}

// mayMissReconciliations reports whether the watcher may be missing reconciliations. A recording has no heartbeats, and
// misses nothing.
func mayMissReconciliations(cluster *state.Cluster, now time.Time) bool {
	return cluster.Heartbeat.ID != "" && now.Sub(cluster.Heartbeat.Time) > maxHeartbeatGap ||
		slices.ContainsFunc(cluster.UnhealthyWatches(),
			func(watch *v1.Watch) bool { return watch.GetKind() == "Application" })
}

func (s stall) report(c *rule.Context) rule.Report {
	instance := install.Of(c.State, s.apps[0])
	report := rule.Report{
		Key:         string(c.Subject),
		Since:       s.last,
		FixedReason: "The controller reconciles again.",
		Cause:       controllerStalled,
		Severity:    rule.Warning,
		Confidence:  rule.Likely,
		Fix: &v1.Fix{
			Steps: []string{
				"See whether each pod of the application controller runs, or was killed for want of memory:",
				"Check in its log that it reaches Redis and argocd-repo-server: " + instance.Logs(install.Controller),
				"If it runs and logs nothing, restart it: " + instance.Restart(install.Controller),
			},
			SnippetStep: 1,
			Snippet:     instance.Describe(install.Controller) + "\n",
			SideEffects: []string{
				"A restarted controller lists every cluster again, then deploys all that was committed meanwhile.",
			},
		},
		Timing: rule.Timing{NeedsGracePeriod: true},
	}
	var clusters []string
	for _, app := range s.apps {
		report.Applications = append(report.Applications, c.State.Ref(app))
		clusters = append(clusters, app.Cluster)
		report.Inhibit(app.Subject, syncstuck.Rule)
	}
	report.Inhibit(unreconciled(c.State, s.apps[0]).Scope(), c.Rule)
	count := wording.Count(len(s.apps), "Application")
	if !s.partial {
		report.Summary = fmt.Sprintf("The Argo CD in %s has reconciled none of its %s for more than %s, "+
			"so their status is stale and nothing is deployed", instance.Namespace, count, wording.Duration(s.limit))
		report.Evidence = []*v1.Evidence{wording.EvidenceAt(s.last, state.EventRef{},
			"An Application of the instance %s was reconciled, and none after that minute", instance.Namespace)}
		report.Inhibit(c.Subject, syncstuck.Rule)
		return report
	}
	slices.Sort(clusters)
	where := wording.ShortList(slices.Compact(clusters))
	report.Summary = fmt.Sprintf("The Argo CD in %s has left %s for %s unreconciled for more than %s, "+
		"though it goes on with others", instance.Namespace, count, where, wording.Duration(s.limit))
	report.Evidence = []*v1.Evidence{wording.EvidenceAt(s.last, state.EventRef{},
		"Of the Applications that wait, such as %s, none was reconciled after this", wording.AppPath(s.apps[0]))}
	report.Fix.Steps[0] = "Each cluster has one controller shard. See whether each shard's pod runs, or was killed for " +
		"want of memory:"
	report.Fix.Steps = append(report.Fix.Steps,
		"If all of them run, check that ARGOCD_CONTROLLER_REPLICAS is the number of pods, "+
			"and that no cluster's Secret names a shard beyond it.")
	if s.apps[0].Namespace() != instance.Namespace {
		report.Fix.Steps = append(report.Fix.Steps, allowNamespace(instance, s.apps[0].Namespace()))
	}
	return report
}

func allowNamespace(instance install.Instance, namespace string) string {
	return fmt.Sprintf("Check that the namespace %s is listed in %s, and in the sourceNamespaces of the AppProject.",
		namespace, instance.Parameter(install.ApplicationNamespaces))
}
