//go:build chaos

package chaos

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

// After a restore, resource versions are used again, and the objects that were made since the backup are gone without
// anyone having deleted them.
func TestAnAPIServerRestartAndAnEtcdRestore(t *testing.T) {
	t.Parallel()
	s := startSystem(t)
	incidents := s.createFound("first")

	// The backup restarts the API server. The next incidents race the watchers' return, so a gap may excuse them.
	restart := fault{group: "watcher", both: true, from: time.Now()}
	require.NoError(t, s.cluster.BackUpEtcd(t.Context()))
	restart.to = time.Now()
	racing := s.createIncidents("at-the-restart")
	s.awaitWatches(restart.to)
	incidents = append(incidents, s.createFound("after-the-restart")...)

	require.NoError(t, s.cluster.RestoreEtcd(t.Context()))
	s.awaitWatches(time.Now())
	incidents = append(incidents, s.createFound("after-the-restore")...)
	s.awaitGap("was rebuilt")

	stored := s.checkWhole(incidents, nil, "blind")
	_, err := stored.checkIncidents(racing, []fault{restart})
	assert.NoError(t, err)
}

// awaitWatches waits until each watcher has said, after a time, that none of its watches fails or lists.
func (s *system) awaitWatches(after time.Time) {
	s.t.Helper()
	behind := func(w *v1.Watch) bool {
		return w.GetState() == v1.WatchState_WATCH_STATE_FAILING || w.GetState() == v1.WatchState_WATCH_STATE_LISTING
	}
	cluster.Eventually(s.t, func() error {
		activity, err := stack.Stored(s.t.Context(), s.js, event.ActivityStream)
		troubled := map[string]bool{}
		for _, e := range activity {
			if heartbeat, ok := e.Data.(*v1.Heartbeat); ok && e.Time.After(after) {
				troubled[heartbeat.GetWatcher()] = slices.ContainsFunc(heartbeat.GetWatches(), behind)
			}
		}
		if len(troubled) < len(s.groups["watcher"]) || slices.Contains(slices.Collect(maps.Values(troubled)), true) {
			return errors.Join(err, fmt.Errorf("not every watcher is up to date: %v", troubled))
		}
		return nil
	})
}

// awaitGap waits until Slack shows a blind finding whose evidence has a text.
func (s *system) awaitGap(text string) streams {
	s.t.Helper()
	return s.awaitFindings(func(stored streams) error {
		for id, f := range stored.latest() {
			says := func(e *v1.Evidence) bool { return strings.Contains(e.GetText(), text) }
			if f.GetRule() == "blind" && slices.ContainsFunc(f.GetEvidence(), says) && len(s.slack.Entries("alerts")[id]) > 0 {
				return nil
			}
		}
		return fmt.Errorf("no message of a blind finding that says %q", text)
	})
}
