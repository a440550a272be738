package instancecollision

import (
	"slices"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule/wording"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// readsMarkersOf reports whether, going by their settings, one instance reads the tracking markers that another writes.
// It need not be mutual.
func readsMarkersOf(reader, writer *state.Instance) bool {
	reads, writes := reader.Tracking(), writer.Tracking()
	switch {
	case !reads.Known || !writes.Known:
		return false
	case reads.ByLabel:
		return reads.LabelKey == writes.LabelKey && (writes.ByLabel || writer.GetTrackingMethod() == "annotation+label")
	case writes.ByLabel:
		return false
	case !hasInstallationID(reader):
		return true
	case !hasInstallationID(writer):
		return reads.InstallationID == ""
	default:
		return reads.InstallationID == writes.InstallationID
	}
}

// hasInstallationID reports whether the version supports installationID. An unknown version is assumed to.
func hasInstallationID(instance *state.Instance) bool {
	return instance.Release() == "" || instance.AtLeast("2.11.12", "2.12.7", "2.13.0-0")
}

// seesObjectsOf reports whether an Application is known to see its rival's objects. An instance or an AppProject that
// is confined to some namespaces sees no objects in the others. Those limits are not read, but an Application that does
// see the objects lists them at its next comparison.
func seesObjectsOf(c *rule.Context, app, rival *state.Application) bool {
	if r := rule.Recall[record](c, c.Subject); r != nil && len(r.Contested) > 0 {
		return true
	}
	own := app.Namespaces()
	common := slices.ContainsFunc(rival.Namespaces(), func(name string) bool { return slices.Contains(own, name) })
	return common || len(pruned(app, rival)) > 0
}

// recordContest reports whether an Application's status shows it tracking its rival's objects, and records them.
// Settings cannot show every such case: a Helm chart may write the default label itself, and objects keep their old
// marker until they are synced.
func recordContest(c *rule.Context, app, rival *state.Application) bool {
	var contested []*v1.ObjectRef
	for _, extraneous := range app.CurrentExtraneous() {
		// An object that has moved from one Application's manifests to the other's is only waiting for the other's sync.
		if extraneous.Origin != state.OriginGit && rival.Declares(extraneous.Ref) && !app.Gone() {
			contested = append(contested, extraneous.Ref)
		}
	}
	if len(contested) == 0 {
		return awaitsSelfHeal(c, app, rival)
	}
	r := remember(c)
	r.Seen, r.Tracker = c.State.Latest, app.Subject
	r.addContested(contested)
	if r.Shown == nil {
		r.Shown = wording.Evidence(app.Last, "Application %s lists %s as requiring pruning, though %s declares it",
			wording.AppPath(app), wording.Object(contested[0]), wording.AppPath(rival))
	}
	return true
}

// awaitsSelfHeal reports whether the contested objects have left the status only because they were pruned.
func awaitsSelfHeal(c *rule.Context, app, rival *state.Application) bool {
	r := rule.Recall[record](c, c.Subject)
	if r == nil || r.Tracker != app.Subject || r.anyChanged(c.State, app, rival) {
		return false
	}
	return !c.Reached(r.Seen.Add(selfHealTime))
}

func (r *record) addContested(contested []*v1.ObjectRef) {
	known := make(map[state.Subject]bool, len(r.Contested))
	for _, ref := range r.Contested {
		known[state.HistoryOf(ref)] = true
	}
	for _, ref := range contested {
		if !known[state.HistoryOf(ref)] {
			r.Contested = append(r.Contested, ref)
		}
	}
}

// pruned lists the rival's objects that an Application's last sync pruned.
func pruned(app, rival *state.Application) []*v1.ObjectRef {
	if app.Sync == nil || rule.SyncEndedAt(app.Sync).Before(rule.CreatedAt(rival)) {
		return nil
	}
	var refs []*v1.ObjectRef
	for _, result := range app.Sync.Prunes() {
		if rival.Declares(result) {
			refs = append(refs, app.Locate(result))
		}
	}
	return refs
}

func (r *record) recordPrunes(app, rival *state.Application) {
	sync := app.Sync
	if sync == nil || r.Counted[app.Subject] == sync.GetId() {
		return
	}
	pruned := pruned(app, rival)
	if len(pruned) == 0 {
		return
	}
	if r.Counted == nil {
		r.Counted = map[state.Subject]string{}
	}
	r.Counted[app.Subject] = sync.GetId()
	r.Prunes++
	r.addContested(pruned)
	r.Last = wording.EvidenceAt(rule.SyncEndedAt(sync), sync.Last, "In %s, Application %s pruned %s, which %s declares",
		wording.Sync(sync), wording.AppPath(app), wording.Objects(pruned), wording.AppPath(rival))
	if r.First == nil {
		r.First, r.Last = r.Last, nil
	}
}
