package kube

import (
	"log/slog"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
)

const (
	// minStall is a pause between inputs that only a full buffer or a suspended process explains.
	minStall = 5 * bookmarkInterval
	// stallRecovery is how long after a stall the watches may still deliver changes that are as old as its start.
	stallRecovery = time.Minute
)

// recordGap records that changes since the given time may be lost. The gap is sent with the next heartbeat, so that
// watches that expire together report only one. The caller holds mu.
func (s *Source) recordGap(since time.Time, afterRestart bool) {
	cause, reason := v1.GapCause_GAP_CAUSE_API_SERVER, "the API server no longer had them when the watch resumed"
	now := s.now()
	if now.Sub(s.stall.to) < stallRecovery {
		cause = v1.GapCause_GAP_CAUSE_WATCHER_STALLED
		if s.stall.from.Before(since) {
			since = s.stall.from
		}
	}
	if afterRestart {
		cause, reason = v1.GapCause_GAP_CAUSE_WATCHER_DOWN, "the API server no longer had them when the watcher restarted"
	}
	if s.pendingGap == nil {
		s.pendingGap = &v1.Gap{From: observe.Timestamp(since), Reason: reason, Cause: cause}
		gapsTotal.Inc()
		slog.Warn("changes may have been lost, listing the objects again", "reason", reason)
	} else if since.Before(s.pendingGap.GetFrom().AsTime()) {
		s.pendingGap.From = observe.Timestamp(since)
	}
}

// now returns the time for the next input, which is always later than the last. It records a stall if the last input
// was too long ago. The caller holds mu.
func (s *Source) now() time.Time {
	now := s.time()
	if !s.lastTime.IsZero() && now.Sub(s.lastTime) > minStall {
		// Stalls that come close together count as one.
		if s.lastTime.Sub(s.stall.to) > stallRecovery {
			s.stall.from = s.lastTime
		}
		s.stall.to = now
	}
	s.lastTime = now
	return now
}
