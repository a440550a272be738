package instancecollision

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/world"
)

var symptoms = []string{"run-killed", "runtime-object-pruned", "prune-risk", "mass-deletion", "sync-loop", "shared-resource", "sync-failed"}

func (f collision) claim(c *rule.Context, r *record) rule.Claim {
	w := c.World
	claim := rule.Claim{
		Key: f.culprit.Cluster + "|" + w.Marker(f.culprit), Since: r.Opened, Count: r.Prunes, Linger: linger,
		Cause: "same-tracking", Severity: rule.Warning, Confidence: rule.Likely, Affected: r.Contested, Fix: f.fix(w),
	}
	var names []string
	for _, app := range f.apps {
		names = append(names, rule.AppPath(app)+f.hub(app))
		claim.Applications = append(claim.Applications, w.Ref(app))
		claim.Absorbs = append(claim.Absorbs, rule.Symptoms(app.Subject, symptoms...)...)
		for _, child := range app.Children() {
			// What the children of two apps-of-apps share is the same mistake, one level down.
			claim.Absorbs = append(claim.Absorbs, rule.Symptom{Rule: "shared-resource", Scope: child})
		}
		claim.Evidence = append(claim.Evidence, rule.SawAt(rule.Created(app), app.First, "Application %s was created in the instance %s%s, which %s",
			rule.AppPath(app), w.InstanceNamespace(app), f.hub(app), tracks(w.InstanceOf(app), w.Marker(app))))
	}
	for _, ref := range r.Contested {
		claim.Absorbs = append(claim.Absorbs, fallout(ref)...)
	}
	for _, evidence := range []*v1.Evidence{r.Shown, r.First, r.Last} {
		if evidence != nil {
			claim.Evidence, claim.Last = append(claim.Evidence, evidence), evidence.GetTime().AsTime()
		}
	}
	if len(r.Contested) > 0 {
		claim.Confidence = rule.Proven
	}
	verb := "can prune"
	if r.Prunes > 0 {
		claim.Severity, verb = rule.Critical, "are pruning"
	}
	claim.Summary = fmt.Sprintf("Applications %s %s each other's objects: their Argo CD instances mark them alike on the cluster %s",
		rule.List(names), verb, f.culprit.Cluster)
	return claim
}

// fallout is what comes of pruning an Application or an ApplicationSet, which takes its own objects along.
func fallout(ref *v1.ObjectRef) []rule.Symptom {
	switch ref.GetGroup() + "/" + ref.GetKind() {
	case "argoproj.io/Application":
		return rule.Symptoms(world.KindApplication.Subject(ref.GetCluster(), ref.GetNamespace(), ref.GetName()), symptoms...)
	case "argoproj.io/ApplicationSet":
		return rule.Symptoms(world.KindApplicationSet.Subject(ref.GetCluster(), ref.GetNamespace(), ref.GetName()), "mass-deletion")
	}
	return nil
}

// hub says where an Application is, if the instances are on several clusters.
func (f collision) hub(app *world.Application) string {
	if f.culprit.Subject.Cluster() == f.rival.Subject.Cluster() {
		return ""
	}
	return " on " + app.Subject.Cluster()
}

func tracks(instance *world.Instance, marker string) string {
	switch t := instance.Tracking(); {
	case !t.Known:
		return "tracks in a way that could not be read"
	case t.ByLabel:
		return "claims every object with the label " + t.LabelKey + "=" + marker
	case t.InstallationID == "" || !hasInstallationID(instance):
		return "claims every object whose tracking id begins with " + strconv.Quote(marker+":") + ", and has no installationID in effect"
	default:
		return "claims every object whose tracking id begins with " + strconv.Quote(marker+":") + ", under the installationID " + t.InstallationID
	}
}

func (f collision) fix(w *world.World) *v1.Fix {
	fix := &v1.Fix{}
	namespace := w.InstanceNamespace(f.culprit)
	instance := "the instance " + namespace + f.hub(f.culprit)
	var pauses []string
	for _, app := range f.apps {
		if app.State.GetPolicy().GetPrune() {
			pauses = append(pauses, fmt.Sprintf("argocd app set %s --auto-prune=false", rule.AppPath(app)))
		}
	}
	if len(pauses) > 0 {
		fix.Steps = append(fix.Steps, "Pause pruning first, each in its own instance, and in Git too if a parent manages the Application: "+strings.Join(pauses, "; "))
	} else {
		fix.Steps = append(fix.Steps, "Sync none of them with pruning until the last step.")
	}
	setting, data := f.setting(w)
	fix.Steps = append(fix.Steps,
		fmt.Sprintf("Give %s %s, in its argocd-cm:", instance, setting),
		"Restart its application controller, then sync all of its Applications without pruning, so that their objects get the new mark.",
		"Turn pruning back on once neither Application lists the other's objects.",
	)
	fix.SnippetStep = 2
	fix.Snippet = fmt.Sprintf("# kubectl -n %s patch configmap argocd-cm --type merge --patch-file THIS_FILE\ndata:\n%s", namespace, data)
	fix.SideEffects = []string{
		"Every Application of " + instance + " goes OutOfSync until it is synced. Objects that already await pruning keep the old mark: delete them by hand.",
		"Until then, do not delete either Application with its finalizer. The cascade would take the other's objects too.",
	}
	return fix
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// setting picks what sets the culprit's instance apart, on the versions at hand.
func (f collision) setting(w *world.World) (phrase, data string) {
	own, other := w.InstanceOf(f.culprit), w.InstanceOf(f.rival)
	name := w.InstanceNamespace(f.culprit)
	if f.hub(f.culprit) != "" {
		name = f.culprit.Subject.Cluster() + "-" + name
	}
	name = strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(name), "-"), "-")
	key := name + ".argocd.argoproj.io/instance"
	if taken := other.Tracking(); taken.InstallationID == name || taken.LabelKey == key {
		name, key = name+"-2", "second."+key
	}
	label := "  application.instanceLabelKey: " + key + "\n"
	switch {
	case own.Tracking().ByLabel:
		return "a tracking label of its own", label
	case hasInstallationID(own) && hasInstallationID(other):
		return "an installationID", "  installationID: " + strconv.Quote(name) + "\n"
	default:
		return "a tracking label of its own (an installationID needs 2.11.12, 2.12.7 or 2.13 on both instances)",
			"  application.resourceTrackingMethod: label\n" + label
	}
}
