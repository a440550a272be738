package clock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

// slowSource is a cluster whose watchers send a heartbeat every 30 s.
type slowSource struct {
	Source
	now time.Time
}

func newSlowSource() *slowSource { return &slowSource{NewSource(), time.Unix(0, 0)} }

func (s *slowSource) pass(d time.Duration) *slowSource {
	for range d / TickInterval {
		s.recordTick()
	}
	s.now = s.now.Add(d)
	return s
}

func (s *slowSource) beat(watcher string, state v1.WatchState, resumed bool) *slowSource {
	s.recordEvent(s.now)
	s.RecordHeartbeat(&v1.Heartbeat{
		Watcher: watcher, IntervalSeconds: 30, Resumed: resumed,
		Watches: []*v1.Watch{{Kind: "Pod", State: state, ResourceVersion: "1"}},
	}, EventRef{ID: "heartbeat", Time: s.now})
	return s
}

func (s *slowSource) stale() bool { return s.StaleAt(s.now, "Pod", "shop") }

const watching, failing = v1.WatchState_WATCH_STATE_WATCHING, v1.WatchState_WATCH_STATE_FAILING

func TestAnAnnouncedIntervalIsNoOutage(t *testing.T) {
	s := newSlowSource().beat("a", watching, false)
	assert.False(t, s.pass(32*time.Second).beat("a", watching, false).stale())
	assert.True(t, s.pass(45*time.Second).beat("a", watching, false).stale(), "longer than was announced")
}

func TestARestartWithinTheIntervalMakesTheViewStale(t *testing.T) {
	s := newSlowSource().beat("a", watching, false)
	assert.True(t, s.pass(25*time.Second).beat("b", watching, true).stale())
	assert.True(t, s.pass(30*time.Second).beat("b", watching, false).stale())
	assert.False(t, s.pass(30*time.Second).beat("b", watching, false).stale())
}

func TestAReplicaCountsUntilItsNextHeartbeatIsOverdue(t *testing.T) {
	s := newSlowSource().beat("a", watching, false)
	assert.Empty(t, s.pass(30*time.Second).beat("b", failing, false).UnhealthyWatches())
	assert.Len(t, s.pass(15*time.Second).beat("b", failing, false).UnhealthyWatches(), 1)
}
