package kube

import (
	"context"
	"log/slog"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
	"github.com/syncsleuth/syncsleuth/services/watcher/observe"
)

const (
	// replicaTimeout bounds the question whether a replica saw what this watcher missed.
	replicaTimeout = 3 * time.Second
	// maxExpiryPause spaces out the lists of a watch that expires as soon as it opens.
	maxExpiryPause = 30 * time.Second
	// minStall is a silence that only a full buffer or a paused process explains. For afterStall, what the watches
	// deliver may be as old as its start.
	minStall   = 5 * bookmarkEvery
	afterStall = time.Minute
)

// position is how far a watch had got, and when.
type position struct {
	version string
	at      time.Time
}

func positionIn(beat *v1.Heartbeat, at time.Time, t Target) position {
	for _, other := range beat.GetWatches() {
		if other.GetGroup() == t.Group && other.GetResource() == t.Resource && other.GetNamespace() == t.Namespace &&
			other.GetSelector() == t.selector() {
			if since := other.GetBehindSince(); since != nil {
				at = since.AsTime()
			}
			return position{other.GetResourceVersion(), at}
		}
	}
	return position{}
}

// resume has the watch go on from where the last heartbeat left it.
func (w *watch) resume(beat *v1.Heartbeat, at time.Time) {
	if from := positionIn(beat, at, w.target); from.version != "" {
		w.need, w.cursor, w.version, w.current, w.behind = listKnown, from.version, from.version, from.at, from.at
	}
}

// expire gives up the cursor. No change is lost if a replica has got further meanwhile.
func (w *watch) expire(ctx context.Context) {
	relists.WithLabelValues(w.target.Plural()).Inc()
	ctxtime.Sleep(ctx, min(time.Duration(w.expiries/2)*faultPause, maxExpiryPause))
	w.expiries++
	restarted := w.need == listKnown
	w.need = listNow
	if !w.target.Whole() {
		// These are read for their state, which the new list has.
		return
	}
	asking, cancel := context.WithTimeout(ctx, replicaTimeout)
	defer cancel()
	beat, at := w.source.stored(asking)
	if other := positionIn(beat, at, w.target); number(other.version) > number(w.cursor) {
		w.need, w.cursor, w.current = listAgain, other.version, other.at
		return
	}
	reason := "the API server no longer had them when the watch resumed"
	if restarted {
		reason = "the API server no longer had them when the watcher restarted"
	}
	w.source.locked(func() { w.source.lost(w.current, reason) })
}

// lost notes a gap for the next heartbeat, so that watches that expire together report one.
func (s *Source) lost(since time.Time, reason string) {
	if now := s.now(); now.Sub(s.stall.to) < afterStall && s.stall.from.Before(since) {
		since = s.stall.from
	}
	if s.gap == nil {
		s.gap = &v1.Gap{From: observe.Timestamp(since), Reason: reason}
		gaps.Inc()
		slog.Warn("changes may have been lost, listing the objects again", "reason", reason)
	} else if since.Before(s.gap.GetFrom().AsTime()) {
		s.gap.From = observe.Timestamp(since)
	}
}

// now returns a time that is later than any before it, and notes if the source has stood still.
func (s *Source) now() time.Time {
	now := time.Now().UTC()
	switch {
	case !now.After(s.last):
		now = s.last.Add(time.Nanosecond)
	case !s.last.IsZero() && now.Sub(s.last) > minStall:
		if s.last.Sub(s.stall.to) > afterStall {
			s.stall.from = s.last
		}
		s.stall.to = now
	}
	s.last = now
	return now
}
