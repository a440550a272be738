package state

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/clock"
)

// Deletion is the beginning of an object's deletion.
type Deletion struct {
	Event EventRef `json:"Fact"`
	// At is the deletionTimestamp, which is in whole seconds, or else when the deletion was seen.
	At time.Time `json:"At"`
	// Version is the first resource version that showed it. It is zero if that version may have been missed.
	Version uint64 `json:"Version,omitempty"`
	// TimeUnknown is true when only a list revealed the deletion, so that At is no more than an upper bound.
	TimeUnknown bool `json:"Untimed,omitempty"`
	Foreground  bool `json:"Foreground,omitempty"`
	// Arrived is the clock's Latest when the event arrived. Unlike At, it can be compared across clusters.
	Arrived time.Time `json:"Arrived"`
}

// Time is the best known time of the deletion. That is when it was seen, which is more precise than the timestamp,
// unless it was seen late.
func (d *Deletion) Time() time.Time {
	if d.Event.Time.Sub(d.At).Abs() < clock.TimestampTolerance {
		return d.Event.Time
	}
	return d.At
}

// deletionOf returns nil for an object that is neither terminating nor gone.
func (s *State) deletionOf(observed *v1.Object, source EventRef) *Deletion {
	if observed.GetDeletingSince() == nil && !observed.GetGone() {
		return nil
	}
	deletion := &Deletion{
		Event:       source,
		At:          source.Time,
		Arrived:     s.Latest,
		TimeUnknown: observed.GetListed(),
		Foreground:  slices.Contains(observed.GetFinalizers(), "foregroundDeletion"),
	}
	if timestamp := observed.GetDeletingSince(); timestamp != nil {
		deletion.At, deletion.TimeUnknown = timestamp.AsTime(), false
	}
	if !observed.GetListed() {
		deletion.Version = observed.GetResourceVersion()
	}
	return deletion
}

// backdateDeletion dates the deletion of a run's object by the run's failure, if that says it was earlier. Without a
// timestamp, each replica of the watcher has its own time for a deletion, and the later one may have been stored first.
// The run would then seem to have ended before its object went.
func (s *State) backdateDeletion(object *Object, failure *v1.Failure) {
	if object == nil || object.Deletion == nil || failure.GetTime() == nil {
		return
	}
	at := failure.GetTime().AsTime()
	if failure.GetReason() == object.GetRef().GetKind()+"Deleted" && at.Before(object.Deletion.At) {
		object.Deletion.At = at
		s.markHistoryChanged(s.history(object.GetRef()))
	}
}

// recordMissedDeletion records that an object is gone, although no watch delivered its deletion.
func (s *State) recordMissedDeletion(object *Object, source EventRef) {
	object.Object, object.Last = tombstone(object.Object), source
	if object.Deletion == nil {
		object.Deletion = s.deletionOf(object.Object, source)
	}
	if run := s.Runs[object.Run]; run != nil && !run.Closed {
		run.Changed = s.Latest
		s.markChanged(object.Run)
	}
}

// tombstone returns an object's last known state marked as gone, like client-go's DeletedFinalStateUnknown.
func tombstone(last *v1.Object) *v1.Object {
	gone := proto.CloneOf(last)
	gone.Gone, gone.Listed = true, true
	return gone
}
