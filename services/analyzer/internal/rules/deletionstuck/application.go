package deletionstuck

import (
	"regexp"
	"slices"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule/wording"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/internal/outage"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/runfailed"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/syncstuck"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// The finalizers of the delete hooks. Each may have a suffix.
const (
	preDeleteFinalizer  = "pre-delete-finalizer.argocd.argoproj.io"
	postDeleteFinalizer = "post-delete-finalizer.argocd.argoproj.io"
)

// deletion is the diagnosis of an Application that is being deleted.
type deletion struct {
	c      *rule.Context
	app    *state.Application
	report rule.Report
}

// timeoutStart returns when the deletion began or, if it had to wait for a person, when that wait ended.
func timeoutStart(c *rule.Context, app *state.Application) time.Time {
	if app.Observed.GetDeletion().GetAwaitsConfirmation() {
		*rule.Remember[memory](c, c.Subject) = memory{AwaitedConfirmation: true}
		return app.Deletion.Time()
	}
	m := rule.Recall[memory](c, c.Subject)
	if m == nil || !m.AwaitedConfirmation {
		return app.Deletion.Time()
	}
	if m.ConfirmedAt.IsZero() {
		m.ConfirmedAt = app.Last.Time
	}
	return m.ConfirmedAt
}

func checkApplication(c *rule.Context, app *state.Application) {
	began := app.Deletion.Time()
	if !overdue(c, app, timeoutStart(c, app)) {
		return
	}
	d := &deletion{c: c, app: app, report: newReport(c, app, began)}
	d.report.Evidence = []*v1.Evidence{
		wording.EvidenceAt(began, app.Deletion.Event, "The deletion of Application %s began", wording.AppPath(app)),
	}
	why := d.diagnose()
	if why == "" {
		c.End(rule.Quiet("The deletion has moved on, or waits for a person."))
		return
	}
	d.report.Summary = "The deletion of Application " + wording.AppPath(app) + " is stuck: " + why
	d.report.Evidence = wording.InCausalOrder(d.report.Evidence)
	c.Report(d.report)
}

// diagnose fills in the report, and returns the clause that says why the deletion is stuck. That is empty if it is not.
// The cases are in the order in which Argo CD's controller meets them, except that a DeletionError comes late: Argo CD
// never clears that condition, so it counts only if nothing else holds the deletion.
func (d *deletion) diagnose() string {
	app := d.app
	if !d.hasFinalizer(state.CascadeFinalizer, preDeleteFinalizer, postDeleteFinalizer) {
		return d.ownFinalizer()
	}
	if app.Sync.Running() {
		return d.operation()
	}
	if invalid := app.Condition("InvalidSpecError"); lacksProject(invalid.GetMessage()) {
		return d.project(invalid)
	}
	if down, condition := outage.Of(d.c.State, app); down.Kind == outage.Cluster || down.Kind == outage.ClusterCache {
		return d.cluster(condition)
	}
	// Pre-delete hooks run before the objects are deleted, and post-delete hooks once they are gone.
	atHooks := d.hasFinalizer(preDeleteFinalizer) || !d.hasFinalizer(state.CascadeFinalizer)
	failure := app.Condition("DeletionError")
	if wasAlreadyGone(failure.GetMessage(), atHooks) {
		failure = nil
	}
	left := d.objectsLeft()
	switch {
	case len(left.held) > 0 && !d.hasFinalizer(preDeleteFinalizer):
		return describeHeld(&d.report, app, left.held)
	case !atHooks && (left.inProgress || app.Observed.GetDeletion().GetAwaitsConfirmation()):
		return ""
	case lacksProject(failure.GetMessage()) && app.Observed.GetSyncStatus() == "Unknown":
		return d.project(failure)
	case atHooks:
		return d.hooks(failure)
	case failure != nil && !lacksProject(failure.GetMessage()) && !strings.Contains(failure.GetMessage(), "hook(s)"):
		return d.cluster(failure)
	}
	return describeUnseen(&d.report, app, left.unseen)
}

func (d *deletion) hasFinalizer(prefixes ...string) bool {
	return slices.ContainsFunc(d.app.Observed.GetObject().GetFinalizers(), func(name string) bool {
		base, _, _ := strings.Cut(name, "/")
		return slices.Contains(prefixes, base)
	})
}

// lacksProject recognizes both the InvalidSpecError and the DeletionError of a missing AppProject.
func lacksProject(message string) bool {
	return strings.Contains(message, "referencing project") && strings.Contains(message, "does not exist") ||
		strings.Contains(message, "appproject.argoproj.io") && strings.Contains(message, "not found")
}

var objectNotFound = regexp.MustCompile(`^[\w.-]+ "[^"]+" not found$`)

// wasAlreadyGone recognizes the DeletionError of an object that Argo CD tried to delete twice, because its cache was
// behind. That holds nothing up. A missing Namespace or kind does keep a hook from being created.
func wasAlreadyGone(message string, atHooks bool) bool {
	if strings.HasPrefix(message, `namespaces "`) && objectNotFound.MatchString(message) ||
		strings.Contains(message, "the server could not find the requested resource") {
		return !atHooks
	}
	return objectNotFound.MatchString(message) && !lacksProject(message)
}

// objectsLeft sorts the objects that the Application's status still lists.
func (d *deletion) objectsLeft() objectsLeft {
	var left objectsLeft
	for _, status := range d.app.Observed.GetDeletion().GetRemaining() {
		left.add(d.c, d.app, d.app.Locate(status))
	}
	// Argo CD 3 does not say whether one of these is gone or has only drifted, so it counts only if a watcher sees it.
	unseen := left.unseen
	for _, status := range d.app.Observed.GetUnsettled() {
		left.add(d.c, d.app, d.app.Locate(status))
	}
	left.unseen = unseen
	return left
}

func (d *deletion) quote(condition *v1.Condition) {
	at := rule.When(condition.GetSince(), d.app.Last)
	d.report.Evidence = append(d.report.Evidence,
		wording.EvidenceAt(at, state.EventRef{}, "Argo CD reports a %s: %s", condition.GetType(), condition.GetMessage()))
}

// ownFinalizer is for an Application that Argo CD is done with.
func (d *deletion) ownFinalizer() string {
	object := d.app.Observed.GetObject()
	if len(object.GetFinalizers()) == 0 {
		return ""
	}
	return describeHeld(&d.report, d.app, []*state.Object{{Object: object, Deletion: d.app.Deletion}})
}

func (d *deletion) operation() string {
	r, sync := &d.report, d.app.Sync
	r.Cause = operationRunning
	r.Evidence = append([]*v1.Evidence{wording.SyncStarted(r.Applications[0], sync)}, r.Evidence...)
	if sync.GetMessage() != "" {
		r.Evidence = append(r.Evidence, wording.Evidence(sync.Last, "The operation's message: %s", sync.GetMessage()))
	}
	addCommand(r.Fix, "End the operation, and the deletion goes on:", "argocd app terminate-op "+wording.AppPath(d.app))
	r.Fix.SideEffects = []string{"Terminating deletes the hooks that are running."}
	if d.hasFinalizer(state.CascadeFinalizer) {
		r.Fix.SideEffects = append(r.Fix.SideEffects, deletesObjects)
	}
	r.Inhibit(d.app.Subject, syncstuck.Rule)
	return "an operation is still running, and Argo CD finishes that first"
}

const deletesObjects = "Argo CD then deletes the Application's objects, volume claims included."

func (d *deletion) project(condition *v1.Condition) string {
	r, project := &d.report, d.app.Observed.GetProject()
	r.Cause = projectMissing
	d.quote(condition)
	r.Fix.Steps = []string{
		"Create AppProject " + project + " again in namespace " + r.Applications[0].GetInstance() +
			", with the destinations that it had. The deletion then goes on.",
		"To prevent this, give each AppProject the finalizer " + state.CascadeFinalizer +
			", which keeps it until its Applications are gone.",
	}
	r.Fix.SideEffects = []string{deletesObjects + " It leaves those that the project does not permit."}
	d.offerOrphaning("Or, to remove only the Application, remove its finalizers:")
	return "its AppProject " + project + " does not exist"
}

func (d *deletion) cluster(condition *v1.Condition) string {
	r := &d.report
	r.Cause = clusterUnreachable
	d.quote(condition)
	r.Fix.Steps = []string{"Restore Argo CD's access to the cluster, with its right to delete. The deletion then goes on."}
	r.Fix.SideEffects = []string{deletesObjects}
	d.offerOrphaning("If the cluster is gone for good, remove the Application's finalizers:")
	return "Argo CD cannot reach cluster " + d.app.Cluster + ", or that refuses its requests"
}

// hooks is for a deletion that is at its hooks. Argo CD reports no failure while one runs or cannot start.
func (d *deletion) hooks(failure *v1.Condition) string {
	r, phase := &d.report, "PostDelete"
	if d.hasFinalizer(preDeleteFinalizer) {
		phase = "PreDelete"
	}
	message := failure.GetMessage()
	if !strings.Contains(message, "hook(s)") && outage.In(d.c.State, d.app, message).Kind == outage.Cluster {
		return d.cluster(failure)
	}
	r.Cause = hookFailed
	why := "a " + phase + " hook has not finished"
	if failure != nil && !lacksProject(message) {
		d.quote(failure)
		why = "Argo CD cannot render or create its " + phase + " hooks"
		if strings.Contains(message, "hook(s) failed") {
			why = "a " + phase + " hook failed"
		}
	}
	d.nameHooks(phase)
	r.Fix.Steps = []string{
		"Read the hook's log and Events. Correct the hook or its source in Git, from which Argo CD renders it.",
		"Have Argo CD read that commit, with `argocd app get " + wording.AppPath(d.app) + " --refresh`. Then delete the " +
			"hook's object, so that it is created again.",
	}
	d.offerOrphaning("Or, to go without the hook and its clean-up, remove the Application's finalizers:")
	return why
}

// nameHooks adds the hooks of a phase that have not passed, as far as a watcher sees them.
func (d *deletion) nameHooks(phase string) {
	r := &d.report
	for _, status := range d.app.Observed.GetUnsettled() {
		if !status.GetHook() {
			continue
		}
		ref := d.app.Locate(status)
		d.c.Watch(state.HistoryOf(ref))
		hook := d.c.State.Object(ref)
		if hook == nil || hook.GetHook() != phase || d.c.State.Runs[hook.Run] == nil {
			continue
		}
		d.c.Watch(hook.Run)
		run := d.c.State.Runs[hook.Run]
		if run.GetStatus() == v1.RunStatus_RUN_STATUS_PASSED {
			continue
		}
		r.Affected = append(r.Affected, ref)
		r.Inhibit(hook.Run, runfailed.Rule)
		failure := run.GetFailure()
		why := strings.Trim(failure.GetReason()+": "+failure.GetMessage(), ": ")
		text := strings.TrimSuffix(wording.Object(ref)+" has not succeeded: "+why, ": ")
		r.Evidence = append(r.Evidence, wording.EvidenceAt(rule.When(failure.GetTime(), hook.First), hook.First, "%s", text))
	}
}

// offerOrphaning adds the last resort, which ends the deletion without Argo CD.
func (d *deletion) offerOrphaning(step string) {
	object := d.app.Observed.GetObject()
	argoCDs := func(name string) bool { return strings.Contains(name, ".argocd.argoproj.io") }
	addCommand(d.report.Fix, step, removeFinalizers(object, argoCDs))
	d.report.Fix.SideEffects = append(d.report.Fix.SideEffects,
		"Removing the Application's finalizers leaves whatever is left of its objects in the cluster, unmanaged.")
}
