// Package rundisturbed finds runs that failed while a sync restarted a workload that they may have been using.
package rundisturbed

import (
	_ "embed"
	"fmt"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule/wording"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/runfailed"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
	"github.com/syncsleuth/syncsleuth/services/internal/engines/job"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
)

//go:embed help.md
var help string

// Rule is run-disturbed.
var Rule = &rule.Rule{
	Name:     "run-disturbed",
	Help:     help,
	Subjects: []state.Kind{state.KindRun},
	Requires: []*rule.Input{rule.Applications},
	Uses:     []*rule.Input{rule.Runs, rule.Workloads, rule.DestinationClusters},
	Causes:   []string{causeRollout},
	Inhibits: []*rule.Rule{runfailed.Rule},
	Check:    check,
}

// causeRollout is the one cause.
const causeRollout = "rollout"

// watchSkew is how far the watch of a workload may be ahead of the Application's watch.
const watchSkew = 5 * time.Second

func check(c *rule.Context) {
	run := c.Run()
	if run.GetStatus() == v1.RunStatus_RUN_STATUS_PASSED {
		if resolveKey := run.WorkflowKey(); c.Unresolved(resolveKey) {
			c.Resolve(resolveKey, rule.RunEndedAt(run), wording.Run(run)+" passed.")
		}
		return
	}
	if !couldBeDisturbed(c, run) {
		return
	}
	namespace := state.KindWorkloadRestarts.Subject(run.GetObject().GetCluster(), run.GetObject().GetNamespace())
	targets := rule.Targets(c.State, run, state.KindApplication)
	for _, set := range rule.Targets(c.State, run, state.KindApplicationSet) {
		for _, app := range c.State.ApplicationsOwnedBy(set) {
			targets = append(targets, app.Subject)
		}
	}
	c.Watch(namespace)
	c.Watch(targets...)

	var rollouts []*state.WorkloadRestart
	for _, target := range targets {
		if app := c.State.Applications[target]; app != nil {
			rollouts = append(rollouts, app.WorkloadRestarts...)
		}
	}
	reported := map[state.Subject]bool{}
	for _, rollout := range append(rollouts, c.State.WorkloadRestarts[namespace]...) {
		if analyses(c.State.ObjectOf(run), rollout.Workload) {
			continue
		}
		if app := state.ApplicationOf(rollout.App); !reported[app] && during(run, rollout) && replacedPods(c.State, rollout) {
			reported[app] = true
			c.Report(newReport(c, run, rollout, slices.Contains(targets, app)))
		}
	}
}

// couldBeDisturbed is false for failures with a known cause of their own, and for hooks, which are meant to run during
// a sync.
func couldBeDisturbed(c *rule.Context, run *state.Run) bool {
	cause := run.GetFailure().GetCause()
	failed := run.GetStatus() == v1.RunStatus_RUN_STATUS_FAILED && cause == v1.FailureCause_FAILURE_CAUSE_UNSPECIFIED ||
		cause == v1.FailureCause_FAILURE_CAUSE_STEP_FAILED || cause == v1.FailureCause_FAILURE_CAUSE_DEADLINE
	if !run.Final() || !failed {
		return false
	}
	object := c.State.ObjectOf(run)
	return object == nil || object.GetHook() == ""
}

// analyses reports whether the run is an analysis of that Argo Rollout, which is meant to run while its pods change.
func analyses(run *state.Object, workload *v1.ObjectRef) bool {
	return run != nil && workload.GetKind() == observe.Rollouts.Kind &&
		workload.GetNamespace() == run.GetRef().GetNamespace() && workload.GetName() == job.AnalysedRollout(run.Object)
}

func span(sync *state.Sync) (from, to time.Time) {
	return rule.When(sync.GetStartedAt(), sync.Began), rule.SyncEndedAt(sync)
}

func during(run *state.Run, rollout *state.WorkloadRestart) bool {
	from, to := span(rollout.Sync)
	// A sync that was seen late has only its own timestamp, to the second. Compare that with the run's, not with a finer
	// time.
	overlaps := run.GetQueuedAt() != nil && rollout.Sync.GetFinishedAt().AsTime().After(run.GetQueuedAt().AsTime())
	return from.Before(rule.RunEndedAt(run)) && (overlaps || to.After(run.Begun()))
}

// replacedPods is false if the workload was watched, and the sync either created it or left its pod template alone.
func replacedPods(st *state.State, rollout *state.WorkloadRestart) bool {
	from, to := span(rollout.Sync)
	workload := st.Object(rollout.Workload)
	if workload == nil || workload.GetTemplateHash() == "" || workload.TemplateChanged.Time.After(from.Add(-watchSkew)) {
		return true
	}
	// A server-side apply does not say whether it created the object.
	created := workload.GetCreatedAt().AsTime()
	if !created.Before(rollout.Sync.GetStartedAt().AsTime()) && !created.After(to) {
		return false
	}
	return workload.First.Time.After(from) || workload.Last.Time.Before(from)
}

func newReport(c *rule.Context, run *state.Run, rollout *state.WorkloadRestart, targeted bool) rule.Report {
	name, workload, app := wording.Run(run), wording.Object(rollout.Workload), rollout.App
	_, rolled := span(rollout.Sync)
	ended := rule.RunEndedAt(run)
	severity, relation := rule.Info, "in the run's namespace"
	if targeted {
		severity, relation = rule.Warning, "which the run names as a target"
	}
	return rule.Report{
		Key:          run.WorkflowKey() + "|" + string(state.ApplicationOf(app)),
		Since:        ended,
		Cause:        causeRollout,
		Severity:     severity,
		Confidence:   rule.Suspected,
		Applications: []*v1.ApplicationRef{app},
		Affected:     []*v1.ObjectRef{run.GetObject(), rollout.Workload},
		Summary:      fmt.Sprintf("%s failed, and a sync rolled %s while it ran", name, workload),
		Evidence: wording.WithLogTail([]*v1.Evidence{
			wording.RunStarted(run),
			wording.SyncStarted(app, rollout.Sync),
			wording.EvidenceAt(rolled, rollout.Sync.Last, "The sync changed %s, %s", workload, relation),
			wording.EvidenceAt(ended, run.Ended, "%s failed %s. Only the timing ties the two", name,
				wording.Progress(c.State, run)),
		}, run, ended),
		Fix: &v1.Fix{
			Steps: []string{
				"Run it again. If it fails with no sync under way, the rollout was not the cause.",
				"Have the run wait for the rollout first, or make it a PostSync hook of the Application:",
			},
			Snippet: fmt.Sprintf("argocd app wait %s --sync --health --timeout 600\n", wording.Path(app)), SnippetStep: 2,
			SideEffects: []string{"Waiting does not keep a later sync from starting in mid-run. A sync window does, and " +
				"delays deployments."},
		},
		Timing:     rule.Timing{NeedsGracePeriod: true},
		Counting:   rule.Counting{Occurrence: run.GetId(), ResolveKey: run.WorkflowKey()},
		Inhibition: rule.Inhibition{Inhibits: rule.Matchers(c.Subject, runfailed.Rule)},
	}
}
