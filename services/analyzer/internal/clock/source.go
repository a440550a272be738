package clock

import (
	"maps"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

const (
	// silentTicks is how many ticks without an event make a source silent. Silence is counted in ticks, so that an
	// outage of NATS or of the analyzer, which stops the ticks too, makes no watcher look silent.
	silentTicks = 12
	// replicaTicks is for how many ticks a replica's heartbeat stays valid while other replicas go on sending theirs.
	replicaTicks = 3
	// longPause is a jump in a source's time that shows that its watcher was down. A running one sends every 2 s.
	// This constant, the one before and the one after grow by the interval that a watcher in a large fleet announces.
	longPause = 10 * time.Second
	// catchUpPeriod is how long a watch that has recovered gets to deliver what it missed. It outlasts the last
	// heartbeat of a replica that has died, which makes the watches look healthy until it expires.
	catchUpPeriod = (replicaTicks + 1) * TickInterval
)

// Source is the progress and health of one cluster's events, over all replicas of its watcher.
type Source struct {
	// Time is the highest time of its events.
	Time time.Time `json:"Time"`
	// MissedTicks counts the ticks since its last event.
	MissedTicks int `json:"Missed"`
	// Starting is true during its initial lists, when only some of its objects are known. Started is true ever after.
	Starting bool `json:"Starting"`
	Started  bool `json:"Started"`
	// Replicas holds the last heartbeat of each replica of the watcher.
	Replicas map[string]*Replica `json:"Watchers"`
	// Heartbeat is the last one from any replica.
	Heartbeat EventRef `json:"Heartbeat"`
	// Synthetic is true if that heartbeat came from no live watch, as in a recording that was written by hand. A pause
	// between events then does not mean that the watcher was down.
	Synthetic bool `json:"Sparse,omitempty"`
	// Resumed is when the watcher last came back, and Recovered when the watch of each kind did.
	Resumed   time.Time            `json:"Resumed,omitzero"`
	Recovered map[string]time.Time `json:"Recovered,omitempty"`
}

// Replica is what one replica of a watcher said in its last heartbeat.
type Replica struct {
	// UnhealthyWatches lists those that are forbidden, failing, or relisting to make up for what they missed.
	UnhealthyWatches []*v1.Watch `json:"Troubled"`
	TokenRefused     bool        `json:"TokenRefused,omitempty"`
	// Interval is the time between its heartbeats, or zero for the shortest.
	Interval time.Duration `json:"Interval,omitempty"`
	// MissedTicks counts the ticks since that heartbeat.
	MissedTicks int `json:"Missed"`
}

func (r *Replica) expired() bool {
	return time.Duration(r.MissedTicks-replicaTicks)*TickInterval >= r.Interval
}

// NewSource returns a source that has sent nothing.
func NewSource() Source { return Source{Replicas: map[string]*Replica{}} }

// Silent reports whether the source has stopped sending.
func (s *Source) Silent() bool { return s.MissedTicks >= silentTicks }

// BecameSilent reports whether it was the last tick that made the source silent.
func (s *Source) BecameSilent() bool { return s.MissedTicks == silentTicks }

// Idle is for how long the source has sent nothing, by the ticks that it has missed.
func (s *Source) Idle() time.Duration { return time.Duration(s.MissedTicks) * TickInterval }

// interval is the longest that a replica has announced.
func (s *Source) interval() (longest time.Duration) {
	for _, replica := range s.Replicas {
		longest = max(longest, replica.Interval)
	}
	return longest
}

func (s *Source) recordEvent(at time.Time) {
	sendsRegularly := s.Heartbeat.ID != "" && !s.Synthetic
	if s.Silent() || sendsRegularly && at.Sub(s.Time) > longPause+s.interval() {
		s.Resumed = at
	}
	s.Time = Later(s.Time, at)
	s.MissedTicks = 0
}

func (s *Source) recordTick() {
	s.MissedTicks++
	for _, replica := range s.Replicas {
		replica.MissedTicks++
	}
}

// RecordHeartbeat stores a replica's heartbeat, and reports whether that changed UnhealthyWatches.
func (s *Source) RecordHeartbeat(heartbeat *v1.Heartbeat, ref EventRef) (changed bool) {
	before, wasRefused, watches := s.UnhealthyWatches(), s.TokenRefused(), heartbeat.GetWatches()
	maps.DeleteFunc(s.Replicas, func(_ string, replica *Replica) bool { return replica.expired() })
	s.Replicas[heartbeat.GetWatcher()] = &Replica{
		UnhealthyWatches: slices.DeleteFunc(slices.Clone(watches), healthy),
		TokenRefused:     heartbeat.GetTokenRefused(),
		Interval:         time.Duration(heartbeat.GetIntervalSeconds()) * time.Second,
	}
	if heartbeat.GetResumed() {
		s.Resumed = Later(s.Resumed, ref.Time)
	}
	s.Heartbeat = ref
	s.Synthetic = !slices.ContainsFunc(watches, func(watch *v1.Watch) bool { return watch.GetResourceVersion() != "" })

	after := s.UnhealthyWatches()
	for _, watch := range before {
		if containsWatch(after, watch) {
			continue
		}
		if s.Recovered == nil {
			s.Recovered = map[string]time.Time{}
		}
		s.Recovered[watch.GetKind()] = ref.Time
	}
	return !slices.EqualFunc(before, after, sameWatch) || wasRefused != s.TokenRefused()
}

// TokenRefused reports whether Argo CD refuses the token of every replica.
func (s *Source) TokenRefused() bool {
	for _, replica := range s.Replicas {
		if !replica.TokenRefused {
			return false
		}
	}
	return len(s.Replicas) > 0
}

// UnhealthyWatches lists the watches that are unhealthy in every replica.
func (s *Source) UnhealthyWatches() []*v1.Watch {
	var common []*v1.Watch
	for i, id := range slices.Sorted(maps.Keys(s.Replicas)) {
		own := s.Replicas[id].UnhealthyWatches
		if i == 0 {
			common = slices.Clone(own)
			continue
		}
		common = slices.DeleteFunc(common, func(watch *v1.Watch) bool { return !containsWatch(own, watch) })
	}
	return common
}

// StaleAt reports whether objects of a kind may have changed unseen: the watcher is down, its watch of that kind is
// unhealthy, or either has only just recovered. An empty namespace stands for one that is not known.
func (s *Source) StaleAt(now time.Time, kind, namespace string) bool {
	caughtUpAt := Later(s.Resumed, s.Recovered[kind]).Add(catchUpPeriod + s.interval())
	if s.Silent() || now.Before(caughtUpAt) {
		return true
	}
	return slices.ContainsFunc(s.UnhealthyWatches(), func(watch *v1.Watch) bool {
		if watch.GetKind() != kind {
			return false
		}
		coversNamespace := watch.GetNamespace() == "" || watch.GetNamespace() == namespace
		if watch.GetState() == v1.WatchState_WATCH_STATE_FORBIDDEN {
			// If the kind could never be read, nothing is known of it that could be stale.
			return coversNamespace && watch.GetBehindSince() != nil
		}
		return coversNamespace || namespace == ""
	})
}

// MarkCaughtUp ends the wait for watches that have just recovered, because no more events will come.
func (s *Source) MarkCaughtUp() { s.Resumed, s.Recovered = time.Time{}, nil }

func healthy(watch *v1.Watch) bool {
	switch watch.GetState() {
	case v1.WatchState_WATCH_STATE_FORBIDDEN, v1.WatchState_WATCH_STATE_FAILING:
		return false
	case v1.WatchState_WATCH_STATE_LISTING:
		return watch.GetBehindSince() == nil
	default:
		return true
	}
}

func containsWatch(watches []*v1.Watch, watch *v1.Watch) bool {
	return slices.ContainsFunc(watches, func(other *v1.Watch) bool { return sameWatch(watch, other) })
}

func sameWatch(a, b *v1.Watch) bool {
	return a.GetGroup() == b.GetGroup() && a.GetKind() == b.GetKind() && a.GetNamespace() == b.GetNamespace() &&
		a.GetState() == b.GetState()
}
