package watcher

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
)

func TestHeartbeatsThatArePublished(t *testing.T) {
	const watching, failing = v1.WatchState_WATCH_STATE_WATCHING, v1.WatchState_WATCH_STATE_FAILING
	for name, c := range map[string]struct {
		clusters int64
		kind     string
		// The watch fails, and the watcher stands still, from the first second until the second.
		failing, paused [2]int
		sent, resumed   []int
	}{
		"a few clusters":     {clusters: 9, kind: "Pod", paused: [2]int{8, 60}, sent: []int{1, 3, 5, 7, 61, 63}},
		"the hub of a fleet": {clusters: 100, kind: "Application", paused: [2]int{6, 60}, sent: []int{1, 3, 5, 61, 63}},
		"fifty clusters":     {clusters: 50, kind: "Pod", sent: []int{1, 15, 31, 45, 61}, resumed: []int{1}},
		"a thousand":         {clusters: 1000, kind: "Pod", sent: []int{1, 31, 61}, resumed: []int{1}},
		"a watch fails": {
			clusters: 100, kind: "Pod", failing: [2]int{10, 20}, sent: []int{1, 11, 21, 31, 61}, resumed: []int{1},
		},
		"the watcher stands still": {
			clusters: 100, kind: "Pod", paused: [2]int{4, 20}, sent: []int{1, 21, 31, 61}, resumed: []int{1, 21},
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := &heartbeats{}
			h.clusters.Store(c.clusters)
			var sent, resumed []int
			for second := 1; second < 65; second += 2 {
				during := func(span [2]int) bool { return span[0] <= second && second < span[1] }
				watch := &v1.Watch{Kind: c.kind, State: watching, Digest: uint64(second)}
				if during(c.failing) {
					watch.State = failing
				}
				beat := &v1.Heartbeat{Synced: true, Watches: []*v1.Watch{watch}}
				if during(c.paused) || h.skip(event.Event{Time: time.Unix(int64(second), 0), Data: beat}) {
					continue
				}
				sent = append(sent, second)
				if beat.GetResumed() {
					resumed = append(resumed, second)
				}
			}
			assert.Equal(t, c.sent, sent)
			assert.Equal(t, c.resumed, resumed)
			assert.False(t, h.skip(event.Event{Data: &v1.Gap{}}))
		})
	}
}
