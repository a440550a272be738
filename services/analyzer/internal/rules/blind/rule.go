// Package blind reports when the watcher may be missing incidents, so that no findings does not mean no problems.
package blind

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule/wording"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

//go:embed help.md
var help string

// Rule is blind.
var Rule = &rule.Rule{
	Name:      "blind",
	Help:      help,
	Subjects:  []state.Kind{state.KindCluster},
	Causes:    []string{watcherSilent, watchForbidden, tokenRefused, watchGap},
	Durations: []rule.Duration{gapOpenFor, unreachableFor},
	Check:     check,
}

// The causes.
const (
	watcherSilent  = "watcher-silent"
	watchForbidden = "forbidden"
	tokenRefused   = "token-refused"
	watchGap       = "gap"
)

// The thresholds, which help.md explains.
var (
	gapOpenFor     = rule.Duration{Name: "gap", Default: time.Hour}
	unreachableFor = rule.Duration{Name: "unreachable", Default: time.Minute}
)

// memory keeps the heartbeat that first showed an unhealthy watch, so that later heartbeats do not update the finding.
type memory struct {
	Since state.EventRef `json:"Since"`
}

func check(c *rule.Context) {
	cluster := c.State.Clusters[c.Subject.Cluster()]
	report := rule.Report{
		Key:         cluster.Name,
		Severity:    rule.Warning,
		Confidence:  rule.Proven,
		FixedReason: "The watcher sees all that it should again.",
	}
	gaps := recentGaps(c, cluster)
	forbidden := watchesInState(cluster, v1.WatchState_WATCH_STATE_FORBIDDEN)
	failing := watchesInState(cluster, v1.WatchState_WATCH_STATE_FAILING)
	var since state.EventRef
	overdue := false
	if len(forbidden)+len(failing) == 0 && !cluster.TokenRefused() {
		rule.Forget(c)
	} else {
		m := rule.Remember[memory](c, c.Subject)
		m.Since = cmp.Or(m.Since, cluster.Heartbeat)
		since = m.Since
		overdue = c.Reached(since.Time.Add(unreachableFor.Get(c)))
	}

	switch {
	case cluster.Silent() && cluster.Heartbeat.ID != "":
		describeSilent(&report, cluster)
	case len(forbidden) > 0:
		describeForbidden(&report, cluster, forbidden, since)
	case len(failing) > 0 && overdue:
		describeUnreachable(&report, cluster, failing, since)
	case cluster.TokenRefused():
		describeRefusedToken(&report, cluster, since)
	case len(gaps) > 0:
		describeGaps(&report, cluster, gaps)
	default:
		if slices.ContainsFunc(cluster.Gaps, func(gap *state.Gap) bool { return lost(c, gap) }) {
			c.End(rule.Quiet("Nothing has been lost since."))
		}
		return
	}
	for _, gap := range gaps {
		from, to := gap.GetFrom().AsTime(), gap.GetTo().AsTime()
		if gap.GetCause() == v1.GapCause_GAP_CAUSE_CHECKPOINT_LOST {
			report.Evidence = append(report.Evidence,
				wording.EvidenceAt(to, gap.Event, "The analyzer started again from the stored activity, because %s",
					gap.GetReason()))
			continue
		}
		report.Evidence = append(report.Evidence,
			wording.EvidenceAt(to, gap.Event, "Changes from %s to %s may be lost, because %s",
				from.Format(time.RFC3339), to.Format(time.RFC3339), gap.GetReason()))
	}
	c.Report(report)
}

func recentGaps(c *rule.Context, cluster *state.Cluster) []*state.Gap {
	var gaps []*state.Gap
	for _, gap := range cluster.Gaps {
		if until := gap.Event.Time.Add(gapOpenFor.Get(c)); lost(c, gap) && !c.Reached(until) {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

// lost reports whether a gap may have lost changes. It has not if the lists that followed show that nothing changed.
func lost(c *rule.Context, gap *state.Gap) bool {
	return gap.MissedChange || !gap.Relisted && c.Reached(gap.Event.Time.Add(rule.GracePeriod))
}

func watchesInState(cluster *state.Cluster, state v1.WatchState) []*v1.Watch {
	return slices.DeleteFunc(cluster.UnhealthyWatches(), func(watch *v1.Watch) bool { return watch.GetState() != state })
}

func describeSilent(report *rule.Report, cluster *state.Cluster) {
	report.Cause, report.Since = watcherSilent, cluster.Heartbeat.Time
	report.Summary = fmt.Sprintf("The watcher of cluster %s has stopped reporting, so incidents there go unseen",
		cluster.Name)
	report.Evidence = []*v1.Evidence{wording.Evidence(cluster.Heartbeat,
		"The watcher of cluster %s sent its last heartbeat", cluster.Name)}
	report.Fix = &v1.Fix{Steps: []string{
		"Check that the watcher's pod runs, and read its log: it says so when it cannot reach NATS.",
		"If the cluster was retired, this resolves by itself after a week.",
	}}
}

func describeUnreachable(report *rule.Report, cluster *state.Cluster, watches []*v1.Watch, since state.EventRef) {
	report.Cause, report.Since = watcherSilent, since.Time
	report.Summary = fmt.Sprintf("The watcher of cluster %s gets no answer from the API server, so incidents there go "+
		"unseen", cluster.Name)
	report.Evidence = []*v1.Evidence{wording.Evidence(since, "Watching %s fails: %s", resources(watches),
		watches[0].GetError())}
	report.Fix = &v1.Fix{Steps: []string{"Check the API server, and the watcher's network path and credentials. " +
		"`syncsleuth doctor` tries them."}}
}

func describeForbidden(report *rule.Report, cluster *state.Cluster, watches []*v1.Watch, since state.EventRef) {
	report.Cause, report.Since = watchForbidden, since.Time
	report.NeedsGracePeriod = true // A new role takes a moment to reach every API server.
	report.Summary = fmt.Sprintf("The watcher of cluster %s may not read %s, so the rules that need that are blind",
		cluster.Name, resources(watches))
	var snippet []string
	for _, watch := range watches {
		where := "in all namespaces"
		if watch.GetNamespace() != "" {
			where = "in namespace " + watch.GetNamespace()
		}
		report.Evidence = append(report.Evidence,
			wording.Evidence(since, "The API server refused to list or watch %s %s", resource(watch), where))
		entry := fmt.Sprintf("- apiGroups: [%q]\n  resources: [%s]\n  verbs: [get, list, watch]\n", watch.GetGroup(),
			watch.GetResource())
		if watch.GetKind() == "ConfigMap" {
			entry += "  resourceNames: [argocd-cm]\n"
		}
		if !slices.Contains(snippet, entry) {
			snippet = append(snippet, entry)
		}
	}
	report.Fix = &v1.Fix{
		Steps: []string{
			"Add this to the rules of the watcher's Role or ClusterRole. It needs no restart:",
			"Or limit the watcher to the namespaces that it may read, with --namespace.",
		},
		Snippet: strings.Join(snippet, ""), SnippetStep: 1,
	}
}

func describeRefusedToken(report *rule.Report, cluster *state.Cluster, since state.EventRef) {
	report.Cause, report.Since = tokenRefused, since.Time
	report.NeedsGracePeriod = true
	report.Summary = fmt.Sprintf("Argo CD refuses the token of the watcher of cluster %s, so diffs and the pods of "+
		"clusters without a watcher go unseen", cluster.Name)
	report.Evidence = []*v1.Evidence{wording.Evidence(since, "Argo CD's API answers 401 Unauthorized")}
	report.Fix = &v1.Fix{Steps: []string{
		"The token has expired or was deleted. Make a new one for the same account, whose name replaces ACCOUNT: " +
			"`argocd account generate-token --account ACCOUNT`",
		"Put it in the Secret that gives the watcher ARGOCD_AUTH_TOKEN, and restart the watcher.",
	}}
}

func describeGaps(report *rule.Report, cluster *state.Cluster, gaps []*state.Gap) {
	last := gaps[len(gaps)-1]
	where := "in cluster " + cluster.Name
	if cluster.Name == "" {
		where = "on the way to the analyzer"
	}
	report.Cause, report.Count = watchGap, len(gaps)
	report.Since, report.Last = gaps[0].GetFrom().AsTime(), last.GetTo().AsTime()
	report.Summary = fmt.Sprintf("Changes %s were lost for %s, so an incident in that time may have gone unseen",
		where, wording.Duration(last.GetTo().AsTime().Sub(last.GetFrom().AsTime())))
	report.Fix = &v1.Fix{Steps: []string{"If a run vanished in that time, look at its Application's last operation."}}
	if last.GetCause() == v1.GapCause_GAP_CAUSE_CHECKPOINT_LOST {
		report.Summary = "The analyzer lost its checkpoint, so it may miss a problem that began before the stored activity"
		report.Fix.Steps = nil
	}
	for _, gap := range gaps {
		step := gapFixSteps[gap.GetCause()]
		if cluster.Name == "" && step == "" {
			step = "Check that NATS keeps its storage, and that the analyzer reads activity before the stream drops it."
		}
		if step != "" && !slices.Contains(report.Fix.Steps, step) {
			report.Fix.Steps = append(report.Fix.Steps, step)
		}
	}
}

const checkNATSDisk = "Check the disk of NATS, and its log. syncsleuth needs no repair: the watchers publish their " +
	"clusters again."

var gapFixSteps = map[v1.GapCause]string{
	v1.GapCause_GAP_CAUSE_API_SERVER: "The API server restarted, or the watcher could not read from it. " +
		"If that was not planned, check the API server and the watcher's network path to it.",
	v1.GapCause_GAP_CAUSE_WATCHER_DOWN: "No watcher ran for longer than the API server keeps changes. " +
		"A second replica covers for one that is down.",
	v1.GapCause_GAP_CAUSE_WATCHER_STALLED: "The watcher stood still. If its log says that the buffer is full, " +
		"check NATS, or raise watcher.bufferMiB. Otherwise its process or its machine was paused.",
	v1.GapCause_GAP_CAUSE_CLUSTER_RESET: "If the cluster was neither rebuilt nor restored, " +
		"check that the watcher's kubeconfig still points to it, and that no other cluster has the same --cluster.",
	v1.GapCause_GAP_CAUSE_STREAM_DAMAGED:  checkNATSDisk,
	v1.GapCause_GAP_CAUSE_CHECKPOINT_LOST: checkNATSDisk,
}

func resource(watch *v1.Watch) string {
	return strings.TrimSuffix(watch.GetResource()+"."+watch.GetGroup(), ".")
}

func resources(watches []*v1.Watch) string {
	names := make([]string, len(watches))
	for i, watch := range watches {
		names[i] = resource(watch)
	}
	slices.Sort(names)
	return wording.List(slices.Compact(names))
}
