package timeline

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// span is a sync, a run or a step. Its end is zero while it lasts.
type span struct {
	start, end   time.Time
	class, label string
	// object is the run's.
	object  objectKey
	parts   []span
	moments []moment
}

// track is a lane, worked out and limited to the time that the events cover.
type track struct {
	laneKey
	spans   []span
	drift   []period
	changes []moment
}

// tracks returns the lanes in which something happened. A watcher's first list also tells of what is long past.
func (t *Timeline) tracks() []track {
	audited := map[objectKey][]moment{}
	for _, a := range t.audits {
		if !slices.Contains(audited[a.object], a.moment) {
			audited[a.object] = append(audited[a.object], a.moment)
		}
	}
	// An object is created a little before it is first seen.
	past := func(at time.Time) bool { return !at.IsZero() && at.Before(t.first.Add(-2*time.Second)) }
	var tracks []track
	for _, l := range t.sortedLanes() {
		tr := track{laneKey: l.laneKey, drift: l.drift(), changes: slices.Collect(maps.Values(l.changes))}
		if l.kind == applicationLane {
			tr.changes = append(tr.changes, audited[objectKey{"Application", l.namespace, l.name}]...)
		}
		for _, s := range l.syncs {
			tr.spans = append(tr.spans, t.syncSpan(s))
		}
		for _, r := range l.runs {
			tr.spans = append(tr.spans, t.runSpan(r))
			tr.changes = append(tr.changes, audited[r.object()]...)
			delete(audited, r.object())
		}
		tr.spans = slices.DeleteFunc(tr.spans, func(s span) bool { return past(s.end) || s.start.IsZero() })
		tr.changes = slices.DeleteFunc(tr.changes, func(m moment) bool { return past(m.at) })
		slices.SortFunc(tr.spans, func(a, b span) int { return cmp.Or(a.start.Compare(b.start), cmp.Compare(a.label, b.label)) })
		slices.SortFunc(tr.changes, compareMoments)
		if len(tr.spans)+len(tr.changes) > 0 {
			tracks = append(tracks, tr)
		}
	}
	return tracks
}

func compareMoments(a, b moment) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.text, b.text)) }

func (k laneKey) kindName() string {
	return [...]string{"Workflow", "ApplicationSet", "Application"}[k.kind]
}

// Entry is one line of the timeline as a list.
type Entry struct {
	Time time.Time
	// Subject is the Application, ApplicationSet or workflow.
	Subject string
	Text    string
	// Grave marks a prune, a deletion or a bad end.
	Grave bool
}

// Entries lists what happened, in order of time.
func (t *Timeline) Entries() []Entry { return entries(t.tracks()) }

func entries(tracks []track) []Entry {
	var list []Entry
	// Applications go first, so that a prune precedes the end of the run that it caused at the same instant.
	for _, tr := range slices.Backward(tracks) {
		moments := slices.Clone(tr.changes)
		for _, s := range tr.spans {
			moments = append(moments, s.moments...)
		}
		for _, m := range moments {
			list = append(list, Entry{m.at, tr.kindName() + " " + tr.namespace + "/" + tr.name, m.text, m.class == "prune" || m.class == "ended"})
		}
	}
	slices.SortStableFunc(list, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	return list
}
