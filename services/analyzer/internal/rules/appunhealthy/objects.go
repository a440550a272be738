package appunhealthy

import (
	"slices"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule/wording"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/deployfailed"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/syncfailed"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/syncstuck"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// The causes that are not about pods.
const (
	noAddress      = "no-address"
	autoscaler     = "autoscaler"
	cronJobFailing = "cronjob-failing"
	custom         = "custom"
)

var objectCauses = []string{noAddress, autoscaler, cronJobFailing, custom}

// unhealthyFor is a threshold, which help.md explains.
var unhealthyFor = rule.Duration{Name: "unhealthy", Default: 5 * time.Minute}

const (
	// pollInterval is how often an unhealthy Application is checked for what cannot be watched: new runs, and the findings
	// of other rules.
	pollInterval = time.Minute
	// assessedWithin is how long Argo CD may take to notice that an object is unhealthy.
	assessedWithin = 5 * time.Minute
)

// unhealthyObject is an object other than a workload that keeps its Application unhealthy.
type unhealthyObject struct {
	ref      *v1.ObjectRef
	cause    string
	evidence *v1.Evidence
	// problem is what a watcher has seen of it. It is nil if only Argo CD's status or a run shows that it is unhealthy.
	problem *v1.ObjectProblem
	// since is set if it was unhealthy before it was first seen.
	since time.Time
}

// checkObjects reports the objects other than workloads that keep an Application unhealthy.
func checkObjects(c *rule.Context, app *state.Application) {
	if !isUnhealthy(app) && !c.HasFinding(c.Subject, c.Rule) {
		return
	}
	c.RecheckAfter(pollInterval)
	objects := slices.Concat(observedProblems(c, app), failingCronJobs(c, app))
	objects = append(objects, invalidRollouts(c, app)...)
	objects = append(objects, assessedByArgoCD(app, objects)...)
	explained := explainedElsewhere(c, app)
	for _, cause := range objectCauses {
		if explained && !isOpen(c, cause) {
			continue
		}
		group := slices.DeleteFunc(slices.Clone(objects), func(o unhealthyObject) bool { return o.cause != cause })
		if cause == cronJobFailing {
			group = withoutReportedRuns(c, group)
		}
		if len(group) > 0 {
			c.Report(reportObjects(c, app, group))
		} else if cause == custom && len(objects) == 0 {
			inferCustom(c, app)
		}
	}
}

func isUnhealthy(app *state.Application) bool {
	health := app.Observed.GetHealth()
	return health != "" && health != "Healthy" && health != "Suspended"
}

func isDegraded(app *state.Application) bool { return app.Observed.GetHealth() == "Degraded" }

func objectKey(c *rule.Context, cause string) string { return string(c.Subject) + "|" + cause }

func isOpen(c *rule.Context, cause string) bool { return c.Unresolved(objectKey(c, cause)) }

// explainedElsewhere reports whether the Application has trouble that is told otherwise, and of which an unhealthy
// object may be a symptom: an autoscaler gets no metrics from pods that crash.
func explainedElsewhere(c *rule.Context, app *state.Application) bool {
	return len(c.State.TroubledWorkloads(app)) > 0 || app.Sync.AwaitsHealth() ||
		c.HasFinding(c.Subject, deployfailed.Rule, syncfailed.Rule, syncstuck.Rule)
}

// causeOf returns the cause that an unhealthy object of this kind gives. It is "" for a kind with findings of its own.
func causeOf(r state.Resource) string {
	switch r.GetGroup() + "/" + r.GetKind() {
	case "networking.k8s.io/Ingress", "/Service":
		return noAddress
	case "autoscaling/HorizontalPodAutoscaler":
		return autoscaler
	case "batch/CronJob":
		return cronJobFailing
	case "argoproj.io/Application", "argoproj.io/ApplicationSet":
		return ""
	}
	if state.IsWorkload(r) || state.IsRun(r) {
		return ""
	}
	return custom
}

// observedProblems lists the objects in which a watcher has seen a problem that accounts for the Application's health.
func observedProblems(c *rule.Context, app *state.Application) []unhealthyObject {
	if !isUnhealthy(app) {
		return nil
	}
	var objects []unhealthyObject
	leftHealthy := app.Transitions.LeftHealthy.Time
	for ref := range app.DeclaredKinds(hasObservedProblems) {
		cause, history := causeOf(ref), state.HistoryOf(ref)
		c.Watch(history)
		object := c.State.Histories[history].Current()
		if object == nil || object.GetProblem() == nil || object.GetGone() || object.Deletion != nil {
			continue
		}
		problem := object.GetProblem()
		since := problem.GetSince().AsTime()
		// A custom health check can call it Healthy, and Argo CD overlooks some of an autoscaler's conditions.
		tolerated := leftHealthy.Sub(since) > assessedWithin || cause == autoscaler && !isDegraded(app)
		if tolerated && !isOpen(c, cause) {
			continue
		}
		o := unhealthyObject{ref: object.GetRef(), cause: cause, problem: problem}
		o.evidence = wording.EvidenceAt(since, object.Last, "%s", describeProblem(ref, problem))
		if object.GetListed() && leftHealthy.IsZero() {
			o.since = since
		}
		objects = append(objects, o)
	}
	return objects
}

// hasObservedProblems reports whether the watcher says what is wrong with an object of a kind.
func hasObservedProblems(group, kind string) bool {
	cause := causeOf(&v1.ObjectRef{Group: group, Kind: kind})
	return cause == noAddress || cause == autoscaler
}

// invalidRollouts lists the Rollouts whose spec their controller refuses. No pod shows that.
func invalidRollouts(c *rule.Context, app *state.Application) []unhealthyObject {
	if !isDegraded(app) {
		return nil
	}
	var objects []unhealthyObject
	for ref := range app.Declared() {
		if ref.GetKind() != "Rollout" {
			continue
		}
		workload := c.State.Workloads[state.WorkloadOf(ref)]
		if workload.Gone() {
			continue
		}
		if message := workload.Observed.GetRollout().GetMessage(); strings.HasPrefix(message, "InvalidSpec") {
			evidence := wording.Evidence(workload.Last, "%s is Degraded: %s", wording.Object(ref), message)
			objects = append(objects, unhealthyObject{ref: ref, cause: custom, evidence: evidence})
		}
	}
	return objects
}

// assessedByArgoCD lists the objects that the Application's status calls unhealthy, apart from those that are known.
func assessedByArgoCD(app *state.Application, known []unhealthyObject) []unhealthyObject {
	var objects []unhealthyObject
	for _, entry := range app.Observed.GetUnhealthy() {
		ref, cause := app.Locate(entry), causeOf(entry)
		isKnown := slices.ContainsFunc(known, func(o unhealthyObject) bool {
			return state.HistoryOf(o.ref) == state.HistoryOf(ref)
		})
		// A CronJob or a Pod is Progressing while it runs.
		running := entry.GetHealth() == "Progressing" && (cause == cronJobFailing || entry.GetKind() == "Pod")
		if cause == "" || isKnown || running || entry.GetMessage() == "Pending deletion" || !isUnhealthy(app) {
			continue
		}
		text := "Argo CD calls " + wording.Object(ref) + " " + entry.GetHealth()
		if entry.GetMessage() != "" {
			text += ": " + entry.GetMessage()
		}
		objects = append(objects, unhealthyObject{ref: ref, cause: cause, evidence: wording.Evidence(app.Last, "%s", text)})
	}
	return objects
}
