package volumedeleted

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule/wording"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/deletionstuck"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/massdeletion"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// maxDescribed is how many claims the evidence describes one by one.
const maxDescribed = 3

// urgency is highest for a claim whose volume can still be saved, and lowest for one whose volume is safe.
func (d *deletedClaim) urgency() int {
	switch {
	case d.retained():
		return 0
	case d.volumeGone():
		return 1
	case !d.Terminating:
		return 2
	}
	return 3
}

// report describes the deleted claims of an Application, the most urgent first.
func report(c *rule.Context, app *state.Application, claims []*deletedClaim) rule.Report {
	slices.SortStableFunc(claims, func(a, b *deletedClaim) int { return cmp.Compare(b.urgency(), a.urgency()) })
	first := claims[0]
	r := rule.Report{
		Key:          string(c.Subject),
		Since:        first.At,
		Cause:        first.Cause,
		Severity:     rule.Critical,
		Confidence:   rule.Likely,
		Applications: []*v1.ApplicationRef{c.State.Ref(app)},
		Summary:      summary(app, claims),
		Evidence:     evidence(claims),
		Fix:          fix(c, app, claims),
		Timing:       rule.Timing{NeedsGracePeriod: !first.Proven},
	}
	if first.retained() {
		r.Severity = rule.Warning
	}
	if first.Proven {
		r.Confidence = rule.Proven
	}
	for _, claim := range claims {
		r.Affected = append(r.Affected, claim.Ref)
		if claim.At.Before(r.Since) {
			r.Since = claim.At
		}
		r.Inhibit(massdeletion.SyncScope(app, claim.SyncID), massdeletion.Rule)
		if claim.Terminating {
			r.Inhibit(state.HistoryOf(claim.Ref), deletionstuck.Rule)
		}
	}
	r.Affected = rule.Sample(r.Affected)
	return r
}

func summary(app *state.Application, claims []*deletedClaim) string {
	first := claims[0]
	text := "Application " + wording.AppPath(app) + " " + first.Cause + " " + wording.Object(first.Ref)
	if first.WithNamespace {
		text += " with its Namespace"
	}
	if len(first.Revisions) > 0 {
		text += " at " + wording.Revisions(first.Revisions)
	}
	if len(claims) > 1 {
		text += ", and " + wording.Count(len(claims)-1, "more claim")
	}
	return text + ": " + first.outlook()
}

// outlook says in a clause what becomes of the data.
func (d *deletedClaim) outlook() string {
	volume := strings.TrimSpace("its volume " + d.Volume)
	switch {
	case d.retained():
		return volume + " is retained, with the data"
	case d.volumeGone():
		return volume + " has been deleted, with the data"
	case d.ReclaimPolicy == "":
		return "unless " + volume + " is retained, the data is deleted too"
	case d.Terminating:
		return volume + " will be deleted, with the data, once no pod uses the claim"
	}
	return volume + " is being deleted, with the data"
}

func evidence(claims []*deletedClaim) []*v1.Evidence {
	var lines []*v1.Evidence
	for _, claim := range claims[:min(len(claims), maxDescribed)] {
		for _, line := range claim.describe() {
			if !slices.ContainsFunc(lines, func(other *v1.Evidence) bool { return other.GetText() == line.GetText() }) {
				lines = append(lines, proto.CloneOf(line))
			}
		}
	}
	return wording.InCausalOrder(lines)
}

func (d *deletedClaim) describe() []*v1.Evidence {
	lines := slices.Clone(d.Evidence)
	add := func(format string, args ...any) {
		lines = append(lines, wording.EvidenceAt(d.At, state.EventRef{}, format, args...))
	}
	name := d.Ref.GetName()
	switch {
	case d.Volume == "":
		add("The Application was Healthy with %s, so the claim was bound. No watcher reads it or its volume", name)
	case d.ReclaimPolicy == "":
		add("%s was bound to PersistentVolume %s. No watcher reads that, so its reclaim policy is not known", name, d.Volume)
	default:
		add("%s was bound to PersistentVolume %s, whose reclaim policy is %s", name, d.Volume, d.ReclaimPolicy)
	}
	if len(d.Successors) > 0 {
		add("The sync created %s. A new claim does not take over an old one's data", wording.ShortList(d.Successors))
	}
	if d.Pruned > 1 {
		add("The sync pruned %d objects in all", d.Pruned)
	}
	if d.volumeGone() {
		lines = append(lines, wording.Evidence(d.VolumeGone, "PersistentVolume %s was deleted", d.Volume))
	}
	return lines
}

// fix is written for the first claim, but its command saves every volume that can still be saved.
func fix(c *rule.Context, app *state.Application, claims []*deletedClaim) *v1.Fix {
	first, f := claims[0], &v1.Fix{}
	where := ""
	if cluster := first.Ref.GetCluster(); cluster != app.Subject.Cluster() {
		where = ", in cluster " + cluster
	}
	switch {
	case first.Volume == "":
		f.Steps = []string{"Find the volume at once" + where + ". If it is still there, set its " +
			"persistentVolumeReclaimPolicy to Retain before any pod that uses the claim ends:"}
		f.Snippet = fmt.Sprintf("kubectl get pv | grep -F ' %s/%s '\n",
			wording.ShellSafe(first.Ref.GetNamespace(), "NAMESPACE"), wording.ShellSafe(first.Ref.GetName(), "NAME"))
		f.SnippetStep = 1
		f.Steps = append(f.Steps, "Then bind a new claim to it. If it is gone, restore the data from a snapshot or a backup.")
	case first.volumeGone() && !first.retained():
		f.Steps = []string{"Restore the data from a snapshot or a backup into a new claim, and point the workload at that."}
	default:
		if !first.retained() {
			retain(f, claims, where)
		}
		first.rebind(f, where)
	}
	f.Steps = append(f.Steps, first.prevention(c, app))
	return f
}

// retain adds the step that keeps the volumes from being deleted.
func retain(f *v1.Fix, claims []*deletedClaim, where string) {
	step := "Retain the volume at once" + where + ". If it is gone, or Kubernetes has begun to delete the disk, only a " +
		"snapshot or a backup has the data:"
	if claims[0].Terminating {
		step = "Retain the volume now" + where + ". The claim's deletion cannot be undone, and waits only for the pods " +
			"that use it: until then, do not restart them or remove its finalizer:"
	}
	var volumes []string
	for _, claim := range claims {
		if claim.Volume != "" && !claim.retained() && !claim.volumeGone() {
			volumes = append(volumes, wording.ShellSafe(claim.Volume, "VOLUME"))
		}
	}
	f.Steps, f.SnippetStep = append(f.Steps, step), 1
	f.Snippet = "kubectl patch pv " + strings.Join(volumes, " ") +
		` -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'` + "\n"
	f.SideEffects = append(f.SideEffects, "A retained volume stays, and is paid for, until someone deletes it.")
}

// rebind adds the steps that give the volume to a new claim. It is reserved by name, so that no other claim takes it.
func (d *deletedClaim) rebind(f *v1.Fix, where string) {
	name := d.Ref.GetName()
	declare := "Then declare " + name + " in Git again, as it was. It binds to that volume."
	if d.Cause == replaced {
		name += "-restored"
		declare = "Then declare " + name + " in Git, with the old claim's storage class and size, and point the " +
			"workload at it. Once nothing on the claim that the sync created is needed, take " + d.Ref.GetName() +
			" out of Git."
	} else if len(d.Successors) > 0 {
		f.SideEffects = append(f.SideEffects, "Reverting the commit prunes "+wording.ShortList(d.Successors)+
			" in turn, with all that has been written there since.")
	}
	step := "To get the data back, reserve the volume for a claim named " + name + where
	if d.Terminating {
		step = "To get the data back, stop the pods so that the claim goes. Then reserve the volume for a claim named " +
			name + where
	}
	command := fmt.Sprintf(`kubectl patch pv %s --type merge -p `+
		`'{"spec":{"claimRef":{"name":"%s","uid":null,"resourceVersion":null}}}'`,
		wording.ShellSafe(d.Volume, "VOLUME"), wording.ShellSafe(name, "NAME"))
	if f.GetSnippet() == "" {
		f.Steps = append(f.Steps, step+":", declare)
		f.Snippet, f.SnippetStep = command+"\n", 1
		return
	}
	f.Steps = append(f.Steps, step+": `"+command+"`", declare)
}

func (d *deletedClaim) prevention(c *rule.Context, app *state.Application) string {
	if d.Cause == replaced {
		return "Keep Force=true away from claims, whether in their sync options, the Application's or a manual sync's."
	}
	option, what := "Prune=false", "claims that hold data"
	if c.State.InstanceOf(app).AtLeast("2.14.0-0") {
		option = "Prune=confirm"
	}
	if d.WithNamespace {
		what += ", and their Namespaces,"
	}
	return "To prevent this, annotate " + what + " with argocd.argoproj.io/sync-options: " + option + "."
}
