package ruleengine

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/redact"
	"github.com/syncsleuth/syncsleuth/services/internal/runs"
)

// keepResolvedFor is how long a resolved finding's id is kept from reuse. Activity is stored that long, so the event
// that opened the finding could be delivered again until then.
const keepResolvedFor = 72 * time.Hour

// publishFindings emits an event for each finding that changed. Resolutions go last, so that a finding's successor has
// its id by the time that the finding is superseded.
func (e *Engine) publishFindings() {
	if len(e.dirty) == 0 {
		return
	}
	for _, f := range e.dirty {
		f.mergeArchived()
	}
	e.debounceUpdates()
	e.applyInhibitions()
	successors := e.linkSuccessors()
	for _, f := range e.dirty {
		if !f.empty() {
			e.publishUpdate(f)
		}
	}
	for _, f := range e.dirty {
		if f.empty() {
			e.publishResolution(f, successors[f])
		}
		f.dirty = false
		e.checkpoint.markUnsaved(f.subject())
		f.reported, f.lastRemoved, f.supersedes = nil, nil, nil
	}
	e.dirty = nil
}

// linkSuccessors finds the open findings that end because another inhibits them. It adds each to that one's supersedes,
// and returns the successor of each.
func (e *Engine) linkSuccessors() map[*finding]*finding {
	successors := map[*finding]*finding{}
	for _, f := range e.dirty {
		if f.Open == nil || !f.empty() || f.lastRemoved.owner == nil {
			continue
		}
		if source := e.sourceOf(f.lastRemoved); source != nil {
			successors[f] = source
			source.supersedes = append(source.supersedes, f.Open.GetId())
			e.markDirty(source)
		}
	}
	return successors
}

// publishUpdate opens a finding, or updates it if it differs from what was last published.
func (e *Engine) publishUpdate(f *finding) {
	reports := f.allReports()
	merged := merge(reports)
	next := newFinding(merged)
	next.Fingerprint, next.Rule = e.publishedFingerprint(f), f.Rule
	next.Cluster = clusterOf(reports[len(reports)-1])
	e.scheduleQuiet(f, merged.Applications)
	f.UpdatePending, f.NextUpdate = false, e.debounceUntil(len(f.reports))

	eventType := event.FindingUpdated
	if open := f.Open; open != nil {
		next.Id, next.Revision, next.Standing = open.GetId(), open.GetRevision(), open.GetStanding()
		next.Supersedes = appendSuperseded(open.GetSupersedes(), f.supersedes)
		if proto.Equal(next, open) {
			return
		}
	} else {
		eventType = event.FindingOpened
		next.Id = f.newID(next.GetFingerprint(), reports[0])
		next.Standing, next.Supersedes = reports[0].Standing, f.supersedes
	}
	f.Open = next
	e.emitFinding(eventType, next)
}

// newFinding returns the part of a published finding that comes from its merged reports.
func newFinding(merged *report) *v1.Finding {
	f := &v1.Finding{
		Cause:         merged.Cause,
		Reason:        merged.Reason,
		Severity:      merged.Severity,
		Confidence:    merged.Confidence,
		Sources:       merged.Sources,
		Subscriptions: merged.Subscriptions,
		Count:         uint32(merged.Count),
		FirstTime:     timestamppb.New(merged.Since),
		LastTime:      timestamppb.New(merged.Last),
		Summary:       merged.Summary,
		Evidence:      sortedByTime(merged.Evidence),
		Fix:           merged.Fix,
	}
	event.SetApplications(f, merged.Applications)
	setAffected(f, merged.Affected)
	if merged.PluralSummary != "" && merged.Count > 1 {
		f.Summary = strings.Replace(merged.PluralSummary, "{count}", strconv.Itoa(merged.Count), 1)
	}
	return f
}

// setAffected lists the first objects, and only the namespaces of the rest.
func setAffected(f *v1.Finding, refs []*v1.ObjectRef) {
	listed := min(len(refs), event.MaxListed)
	f.Affected = refs[:listed:listed]
	shown := event.Namespaces(f)
	for _, ref := range refs[listed:] {
		if _, found := slices.BinarySearch(shown, ref.GetNamespace()); !found {
			f.MoreNamespaces = append(f.MoreNamespaces, ref.GetNamespace())
		}
	}
	slices.Sort(f.MoreNamespaces)
	f.MoreNamespaces = slices.Compact(f.MoreNamespaces)
}

// appendSuperseded adds ids to a finding's Supersedes. Of the earlier ids it keeps only the latest, to bound the list.
func appendSuperseded(earlier, added []string) []string {
	if len(added) == 0 {
		return earlier
	}
	return slices.Concat(earlier[max(0, len(earlier)-event.MaxListed):], added)
}

// publishedFingerprint returns the fingerprint that users see. Two partitions may each have a cluster of the same name,
// so it includes any partition but the default one. An open finding keeps the fingerprint that it was opened with.
func (e *Engine) publishedFingerprint(f *finding) string {
	switch {
	case f.Open != nil:
		return f.Open.GetFingerprint()
	case e.partition == config.DefaultPartition:
		return f.Fingerprint
	default:
		return event.Hash(e.partition, f.Fingerprint)
	}
}

// newID hashes the fingerprint with the first occurrence, or else with the id of the first event in the evidence.
func (f *finding) newID(fingerprint string, first *report) string {
	origin := first.Occurrence
	for _, evidence := range sortedByTime(first.Evidence) {
		origin = cmp.Or(origin, evidence.GetFactId())
	}
	// The previous id is included, so that a condition that comes back with the same evidence is still a new finding.
	return event.Hash(fingerprint, origin, f.LastID)
}

// scheduleQuiet sets a finding's timer to the end of the quiet period after its last occurrence, if it has any.
func (e *Engine) scheduleQuiet(f *finding, apps []*v1.ApplicationRef) {
	var last time.Time
	for _, r := range f.allReports() {
		if r.isOccurrence() {
			last = clock.Later(last, r.FirstReported)
		}
	}
	var quietAt time.Time
	if !last.IsZero() {
		quietAt = last.Add(e.settings(f.Rule, apps).Duration(rule.QuietPeriod))
	}
	e.timers.set(&f.Timer, f, quietAt)
}

// publishResolution resolves a finding that has no reports left. The successor is nil unless it was superseded.
func (e *Engine) publishResolution(f, successor *finding) {
	e.clearUnresolved(f)
	f.UpdatePending, f.NextUpdate = false, time.Time{}
	if f.Open == nil {
		if f.LastID == "" {
			delete(e.findings, f.Fingerprint)
		}
		return
	}
	ending := f.lastRemoved.Ending
	if successor != nil {
		ending.Resolution = v1.Resolution_RESOLUTION_SUPERSEDED
		ending.Reason = "Another finding explains it: " + successor.Open.GetSummary()
	} else if ending.Resolution == v1.Resolution_RESOLUTION_UNSPECIFIED {
		ending = rule.Quiet("It ended with the finding that explained it.")
	}
	resolved := e.resolvedCopy(f.Open, ending)
	if successor != nil {
		resolved.SupersededBy = successor.Open.GetId()
	}
	f.Open, f.LastID = nil, resolved.GetId()
	e.timers.set(&f.Timer, f, e.state.Latest.Add(keepResolvedFor))
	e.emitFinding(event.FindingResolved, resolved)
}

// Disown resolves findings that are open in the stream, but unknown to this Engine because its checkpoint was lost. It
// changes no state.
func (e *Engine) Disown(orphans []*v1.Finding) []event.Event {
	e.out = nil
	ending := rule.Quiet("syncsleuth lost its saved state, and the activity that it still has does not show this.")
	for _, open := range orphans {
		e.emitFinding(event.FindingResolved, e.resolvedCopy(open, ending))
	}
	return e.out
}

func (e *Engine) resolvedCopy(open *v1.Finding, ending rule.Ending) *v1.Finding {
	resolved := proto.CloneOf(open)
	resolved.Resolution, resolved.ResolutionReason = ending.Resolution, ending.Reason
	resolved.ResolvedAt = timestamppb.New(e.outputTime())
	return resolved
}

func (e *Engine) emitFinding(eventType event.Type, f *v1.Finding) {
	f.Revision++
	id := event.Hash(e.partition, f.GetId(), strconv.Itoa(int(f.GetRevision())))
	e.emit(eventType, f.GetCluster(), id, f)
}

func (e *Engine) emitRun(run *v1.Run) {
	eventType, cluster := event.RunUpdated, run.GetObject().GetCluster()
	if runs.Final(run) {
		eventType = event.RunFinished
	}
	id := event.Hash(e.partition, cluster, run.GetId(), strconv.FormatUint(run.GetRevision(), 10))
	e.emit(eventType, cluster, id, run)
}

func (e *Engine) emit(eventType event.Type, cluster, id string, data proto.Message) {
	e.out = append(e.out, event.Event{
		ID:        id,
		Type:      eventType,
		Time:      e.outputTime(),
		Partition: e.partition,
		Cluster:   cluster,
		// A checkpoint of an earlier release may hold text that was never redacted.
		Data: redact.EventData(data),
	})
}

// clusterOf returns the cluster that a report is about.
func clusterOf(r *report) string {
	switch {
	case len(r.Affected) > 0:
		return r.Affected[0].GetCluster()
	case r.owner != nil:
		return r.owner.Subject.Cluster()
	case len(r.Applications) > 0:
		return r.Applications[0].GetCluster()
	}
	return ""
}

func sortedByTime(evidence []*v1.Evidence) []*v1.Evidence {
	return slices.SortedStableFunc(slices.Values(evidence), func(a, b *v1.Evidence) int {
		return a.GetTime().AsTime().Compare(b.GetTime().AsTime())
	})
}
