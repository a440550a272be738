package deletionstuck

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule/wording"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// maxDescribed is how many objects the evidence describes one by one.
const maxDescribed = 3

// objectsLeft is what is known of the objects that an Application's status lists, though they should be gone.
type objectsLeft struct {
	// held are those that a watcher has seen terminating for too long, and unseen those that no watcher reads.
	held   []*state.Object
	unseen []*v1.ObjectRef
	// inProgress is true if an object's deletion is not overdue or has only just ended, or if a child Application is being
	// deleted. That has a finding of its own if it is stuck.
	inProgress bool
}

func (l *objectsLeft) add(c *rule.Context, app *state.Application, ref *v1.ObjectRef) {
	if ref.GetGroup() == "argoproj.io" && ref.GetKind() == "Application" {
		subject := state.KindApplication.Subject(ref.GetCluster(), ref.GetNamespace(), ref.GetName())
		c.Watch(subject)
		if child := c.State.Applications[subject]; child != nil {
			l.inProgress = l.inProgress || child != app && child.Deletion != nil && !child.Gone()
			return
		}
	}
	c.Watch(state.HistoryOf(ref))
	switch object := c.State.Object(ref); {
	case object == nil:
		l.unseen = append(l.unseen, ref)
	case object.GetGone():
		// Argo CD takes a moment to notice, and to go on.
		l.inProgress = l.inProgress || !c.Reached(object.Last.Time.Add(rule.GracePeriod))
	case object.Deletion == nil || slices.Contains(l.held, object):
	case overdue(c, app, object.Deletion.Time()):
		l.held = append(l.held, object)
	default:
		l.inProgress = true
	}
}

// describeHeld adds objects that are terminating to a report, and returns the clause that says what holds the first.
func describeHeld(r *rule.Report, app *state.Application, held []*state.Object) string {
	// A Namespace is most likely held by another of the objects.
	isNamespace := func(object *state.Object) bool { return object.GetRef().GetKind() == "Namespace" }
	if i := slices.IndexFunc(held, func(object *state.Object) bool { return !isNamespace(object) }); i > 0 {
		held[0], held[i] = held[i], held[0]
	}
	for i, object := range held {
		r.Affected = append(r.Affected, object.GetRef())
		if i < maxDescribed {
			r.Evidence = append(r.Evidence, wording.EvidenceAt(object.Deletion.Time(), object.Deletion.Event,
				"%s began terminating, and %s", wording.Object(object.GetRef()), heldBy(object)))
		}
	}
	r.Affected = rule.Sample(r.Affected)
	release(r.Fix, app, held[0])
	return wording.Object(held[0].GetRef()) + " " + heldBy(held[0])
}

// isOperators reports whether a finalizer belongs to a controller that may be gone, and not to Kubernetes itself.
func isOperators(finalizer string) bool {
	switch finalizer {
	case "foregroundDeletion", "orphan", "kubernetes.io/pvc-protection", "kubernetes.io/pv-protection",
		"customresourcecleanup.apiextensions.k8s.io":
		return false
	}
	return true
}

func heldBy(object *state.Object) string {
	switch finalizers := object.GetFinalizers(); {
	case len(finalizers) == 1:
		return "is held by the finalizer " + finalizers[0]
	case len(finalizers) > 1:
		return "is held by the finalizers " + wording.List(finalizers)
	case object.GetRef().GetKind() == "Namespace":
		return "is held by the objects in it"
	}
	return "has not ended"
}

// release adds the steps that let an object's deletion end. It never offers to remove a finalizer of Kubernetes' own.
func release(fix *v1.Fix, app *state.Application, object *state.Object) {
	ref, finalizers := object.GetRef(), object.GetFinalizers()
	name, where := wording.Object(ref), inCluster(app, ref)
	switch {
	case slices.ContainsFunc(finalizers, isOperators):
		first := finalizers[slices.IndexFunc(finalizers, isOperators)]
		fix.Steps = append(fix.Steps,
			"Bring back the controller that owns "+first+", or see in its log why it does not release "+name+".")
		addCommand(fix, "Only if that controller is gone for good, remove its finalizer"+where+":",
			removeFinalizers(object.Object, func(other string) bool { return other == first }))
		fix.SideEffects = append(fix.SideEffects, "Removing a finalizer skips its clean-up. What the object stands for, "+
			"such as a disk, a database or a load balancer, may be left behind.")
	case slices.Contains(finalizers, "kubernetes.io/pvc-protection"):
		addCommand(fix, "A pod still uses the claim. Find it under \"Used By\""+where+", and stop its workload:",
			kubectl("describe", ref))
		fix.SideEffects = append(fix.SideEffects,
			"Once the pod has ended, the claim goes. Unless its volume's reclaim policy is Retain, the data goes too.")
	case ref.GetKind() == "Namespace":
		addCommand(fix, "The Namespace's conditions name the objects and finalizers that remain. Read them"+where+":",
			kubectl("describe", ref))
	default:
		addCommand(fix, "Kubernetes waits for what depends on "+name+", such as a pod on a node that is down, or an "+
			"object with a finalizer. Start from its Events"+where+":", kubectl("describe", ref))
	}
}

// describeUnseen is describeHeld for objects that no watcher reads. There may be none.
func describeUnseen(r *rule.Report, app *state.Application, unseen []*v1.ObjectRef) string {
	r.Confidence = rule.Likely
	note := func(format string, args ...any) {
		r.Evidence = append(r.Evidence, wording.EvidenceAt(r.Since, state.EventRef{}, format, args...))
	}
	if len(unseen) == 0 {
		note("Argo CD reports no error that holds it, and its status does not show which object is left")
		addCommand(r.Fix, "Look for an object whose health is \"Pending deletion\", and at its finalizers. If there is "+
			"none, check that the application controller runs:", "argocd app get "+wording.AppPath(app))
		return "Argo CD has not removed its finalizer"
	}
	r.Affected = rule.Sample(append(r.Affected, unseen...))
	note("Argo CD still lists %s. No watcher could read the finalizers there", wording.Objects(unseen))
	addCommand(r.Fix, "Read the finalizers"+inCluster(app, unseen[0])+":",
		kubectl("get", unseen[0])+" -o jsonpath='{.metadata.deletionTimestamp} {.metadata.finalizers}'")
	r.Fix.Steps = append(r.Fix.Steps,
		"Bring back the controller that owns the finalizer. Remove the finalizer only if that is gone for good.",
		"For a finding to name the finalizer, a watcher on that cluster needs the right to list and watch the kind "+
			unseen[0].GetKind()+": see watcher.readObjects in the chart.")
	r.Fix.SideEffects = append(r.Fix.SideEffects, "Removing a finalizer skips its clean-up.")
	if len(unseen) > 1 {
		return wording.Objects(unseen) + " are still there, probably because of a finalizer"
	}
	return wording.Objects(unseen) + " is still there, probably because of a finalizer"
}

// inCluster names an object's cluster, if that is not the Application's own.
func inCluster(app *state.Application, ref *v1.ObjectRef) string {
	if ref.GetCluster() == app.Subject.Cluster() {
		return ""
	}
	return ", in cluster " + ref.GetCluster()
}

// kubectl returns a command on one object.
func kubectl(verb string, ref *v1.ObjectRef) string {
	command := "kubectl "
	if ref.GetNamespace() != "" {
		command += "-n " + wording.ShellSafe(ref.GetNamespace(), "NAMESPACE") + " "
	}
	kind := strings.TrimSuffix(strings.ToLower(ref.GetKind())+"."+ref.GetGroup(), ".")
	return command + verb + " " + wording.ShellSafe(kind, "KIND") + " " + wording.ShellSafe(ref.GetName(), "NAME")
}

// removeFinalizers returns a command that removes some of an object's finalizers, and fails if they have changed since.
func removeFinalizers(object *v1.Object, unwanted func(string) bool) string {
	var operations []string
	for i, name := range slices.Backward(object.GetFinalizers()) {
		if unwanted(name) {
			operations = append(operations, fmt.Sprintf(
				`{"op":"test","path":"/metadata/finalizers/%[1]d","value":"%[2]s"},`+
					`{"op":"remove","path":"/metadata/finalizers/%[1]d"}`, i, wording.ShellSafe(name, "FINALIZER")))
		}
	}
	return kubectl("patch", object.GetRef()) + " --type json -p '[" + strings.Join(operations, ",") + "]'"
}
