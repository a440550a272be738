// Package runfailed explains why a run failed, when nothing shows that Argo CD caused it.
package runfailed

import (
	_ "embed"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/attribution"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule/wording"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

//go:embed help.md
var help string

// Rule is run-failed.
var Rule = &rule.Rule{
	Name:      "run-failed",
	Help:      help,
	Subjects:  []state.Kind{state.KindRun},
	Uses:      []*rule.Input{rule.Runs, rule.Events, rule.DestinationClusters},
	Causes:    []string{stepFailed, outOfMemory, deadlineExceeded, wasEvicted, wasDeleted, cannotStart},
	Durations: []rule.Duration{startTimeout},
	Check:     check,
}

// The causes.
const (
	stepFailed       = "step-failed"
	outOfMemory      = "out-of-memory"
	deadlineExceeded = "deadline"
	wasEvicted       = "evicted"
	wasDeleted       = "deleted"
	cannotStart      = "cannot-start"
)

// The thresholds, which help.md explains.
var (
	startTimeout = rule.Duration{Name: "cannot-start", Default: 10 * time.Minute}
)

// reportLimit is how long a running sync has to report a prune, before the deletion is attributed to someone else.
const reportLimit = 30 * time.Minute

// memory is what the rule remembers about a run.
type memory struct {
	// Waited is true while a cannot-start report may be open for the run.
	Waited bool `json:"Waited,omitempty"`
	// TerminatedFrom and TerminatedTo are the time range in which the hook's operation was terminated.
	TerminatedFrom time.Time `json:"TerminatedFrom,omitzero"`
	TerminatedTo   time.Time `json:"TerminatedTo,omitzero"`
}

func check(c *rule.Context) {
	run := c.Run()
	cause := run.GetFailure().GetCause()
	if run.GetStatus() == v1.RunStatus_RUN_STATUS_PASSED {
		if resolveKey := run.WorkflowKey(); c.Unresolved(resolveKey) {
			c.Resolve(resolveKey, rule.RunEndedAt(run), wording.Run(run)+" passed.")
		}
		return
	}
	if m := rule.Recall[memory](c, c.Subject); m != nil && m.Waited && run.Final() {
		m.Waited = false
		c.End(rule.Quiet(wording.Run(run) + " has ended without passing."))
	}
	stopped := deletedByTermination(c, run)
	switch {
	case !run.Final():
		if cause == v1.FailureCause_FAILURE_CAUSE_CANNOT_START {
			report := newReport(c.State, run, cause, attribution.Blame{}, rule.When(run.GetFailure().GetTime(), run.First))
			report.For, report.FixedReason = startTimeout.Get(c), "Nothing holds "+wording.Run(run)+" up any more."
			rule.Remember[memory](c, c.Subject).Waited = true
			c.Report(report)
		}
	case stopped && cause == v1.FailureCause_FAILURE_CAUSE_DELETED:
	case cause != v1.FailureCause_FAILURE_CAUSE_CANCELLED:
		checkEnded(c, run, cause)
	}
}

func checkEnded(c *rule.Context, run *state.Run, cause v1.FailureCause) {
	blame, deleted := attribution.WhoEnded(c.State, run)
	c.Watch(blame.Dependencies...)
	at := rule.RunEndedAt(run)
	switch {
	case blame.Mechanism != "", deleted && analysisEnded(c.State.ObjectOf(run), blame.Audit):
		return
	case deleted:
		cause, at = v1.FailureCause_FAILURE_CAUSE_DELETED, rule.RunDeletedAt(run, c.State.ObjectOf(run))
	case failsASync(c, run):
		return
	case cause == v1.FailureCause_FAILURE_CAUSE_EVICTED:
		blame = evictor(c, run, at)
	case cause == v1.FailureCause_FAILURE_CAUSE_UNSPECIFIED && run.GetStatus() == v1.RunStatus_RUN_STATUS_ABORTED:
		return // Its workflow engine reported an abort, or its result was never seen.
	case cause == v1.FailureCause_FAILURE_CAUSE_UNSPECIFIED:
		cause = v1.FailureCause_FAILURE_CAUSE_STEP_FAILED
	}
	report := newReport(c.State, run, cause, blame, at)
	report.Occurrence, report.ResolveKey = run.GetId(), run.WorkflowKey()
	if blame.AwaitingSyncResult {
		report.For = reportLimit
	}
	if deleted {
		report.Evidence = append(report.Evidence, latePruneEvidence(c, run)...)
	}
	c.Report(report)
}

// failsASync reports whether the run is a hook whose failure fails its operation. sync-failed reports those.
func failsASync(c *rule.Context, run *state.Run) bool {
	object, historyKey := c.State.ObjectOf(run), state.HistoryOf(run.GetObject())
	if object == nil || object.GetHook() == "" {
		return false
	}
	c.Watch(historyKey)
	return slices.ContainsFunc(c.State.Histories[historyKey].Actions, func(action *state.SyncAction) bool {
		hook := action.Result.GetHookType()
		return hook != "" && hook != "SyncFail" && !run.Begun().Before(action.Sync.GetStartedAt().AsTime())
	})
}

// evictor finds who requested the pod's eviction, if the audit log shows it.
func evictor(c *rule.Context, run *state.Run, at time.Time) attribution.Blame {
	object := run.GetObject()
	pod := &v1.ObjectRef{
		Cluster:   object.GetCluster(),
		Kind:      "Pod",
		Namespace: object.GetNamespace(),
		Name:      run.GetFailure().GetPod(),
	}
	c.Watch(state.HistoryOf(pod))
	// An audit entry has the time at which its request ended. On a busy API server that is seconds after the pod was
	// marked.
	audit := c.State.Histories[state.HistoryOf(pod)].AuditBetween(run.Begun(), at.Add(time.Minute))
	if audit != nil && !audit.GetEviction() && audit.GetTime().AsTime().After(at.Add(time.Second)) {
		audit = nil // Someone deleted a pod that its node had already evicted.
	}
	return attribution.Blame{Target: pod, Audit: audit}
}

// latePruneEvidence explains the first sync that lists the already deleted run as pruned, since a reader may find that
// sync and blame Argo CD.
func latePruneEvidence(c *rule.Context, run *state.Run) []*v1.Evidence {
	object := c.State.ObjectOf(run)
	for _, action := range c.State.Histories[state.HistoryOf(object.GetRef())].Actions {
		if action.Mechanism == state.MechanismPrune && object.Deletion != nil &&
			action.Sync.Last.Time.After(object.Deletion.Time()) {
			return []*v1.Evidence{wording.Evidence(action.Sync.Last,
				"Application %s listed %s as pruned, but its deletion had already begun",
				wording.Path(action.App), wording.Object(object.GetRef()))}
		}
	}
	return nil
}
