//go:build e2e

package watcher

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
)

// This test restarts the API server, so it is not parallel: it ends before the others begin.
func TestAnAPIServerRestart(t *testing.T) {
	awake, paused, stopped := newRig(t, "awake"), newRig(t, "paused"), newRig(t, "stopped")
	for _, r := range []*rig{awake, paused, stopped} {
		r.apply(cronJob("kept") + cronJob("doomed"))
	}
	awake.watcher()
	sleeper := paused.watcher()
	stopped.watcher().Kill()

	// The changes fall between two restarts: the first ends the paused watcher's connections, the second the history.
	require.NoError(t, sleeper.Signal(syscall.SIGSTOP))
	require.NoError(t, api.RestartAPIServer(t.Context()))
	changed := time.Now()
	for _, r := range []*rig{paused, stopped} {
		r.delete(cronJobs, "doomed")
		r.apply(cronJob("new"))
	}
	require.NoError(t, api.RestartAPIServer(t.Context()))
	require.NoError(t, sleeper.Signal(syscall.SIGCONT))
	stopped.watcher()

	awake.settle()
	awake.apply(cronJob("after"))
	awake.await("the next change", func(e event.Event) bool { return strings.HasPrefix(line(e), "CronJob after") })

	for _, r := range []*rig{paused, stopped} {
		r.awaitLine("CronJob new listed")
		var gaps []*v1.Gap
		var present []byte
		uids := map[string]string{}
		for _, e := range r.settle() {
			switch data := e.Data.(type) {
			case *v1.Gap:
				gaps = append(gaps, data)
			case *v1.Object:
				uids[data.GetRef().GetName()] = data.GetRef().GetUid()
			case *v1.Snapshot:
				if data.GetKind() == "CronJob" && e.Type == event.SnapshotFinished {
					present = data.GetPresent()
				}
			}
		}
		assert.True(t, slices.ContainsFunc(gaps, func(gap *v1.Gap) bool {
			return gap.GetFrom().AsTime().Before(changed) && gap.GetTo().AsTime().After(changed)
		}), "%s: no gap covers the lost deletion: %v", r.namespace, gaps)
		for name, want := range map[string]bool{"kept": true, "new": true, "doomed": false} {
			presence := event.Presence(uids[name])
			assert.Equal(t, want, bytes.Contains(present, presence[:]), "%s: %s in the last snapshot", r.namespace, name)
		}
	}
}

func TestARestartedWatcherLosesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, "restart")
	r.apply(cronJob("old") + cronJob("unchanged"))
	r.watcher().Kill()

	r.apply(application("brief", ""))
	r.apply(cronJob("brief"))
	r.delete(cronJobs, "old")
	r.apply(application("brief", "health: {status: Healthy}"))
	r.delete(cronJobs, "brief")
	r.apply(cronJob("old"))
	r.watcher()

	lines := r.awaitLine("CronJob old")
	assert.ElementsMatch(t, []string{"CronJob old listed", "CronJob unchanged listed",
		"Application brief", "CronJob brief", "CronJob old gone", "Application brief", "CronJob brief gone", "CronJob old"}, lines)
}

func TestAReplicaAddsNoDuplicates(t *testing.T) {
	t.Parallel()
	r := newRig(t, "replicas")
	r.apply(cronJob("a"))
	first := r.watcher()
	r.watcher()
	r.apply(cronJob("b"))
	r.delete(cronJobs, "b")
	r.awaitLine("CronJob b gone")

	first.Kill()
	r.apply(cronJob("c"))
	assert.Equal(t, []string{"CronJob a listed", "CronJob b", "CronJob b gone", "CronJob c"}, r.awaitLine("CronJob c"))
}

func TestANATSOutageThatOverflowsTheBuffer(t *testing.T) {
	t.Parallel()
	r := newRig(t, "outage")
	watcher := r.watcher(r.config("watcher: {bufferMiB: 1}"))
	r.stopNATS()
	var resources, want []string
	for i := range 400 {
		resources = append(resources, fmt.Sprintf("{kind: ConfigMap, name: c%0100d, status: OutOfSync}", i))
	}
	for i := range 12 {
		r.apply(application(fmt.Sprint("a", i), "resources: ["+strings.Join(resources, ",")+"]"))
		want = append(want, fmt.Sprint("Application a", i))
	}
	r.awaitLog(watcher, "the buffer is full")
	r.startNATS()
	assert.Equal(t, want, r.awaitLine("Application a11"))
}

func TestAStreamThatNATSLostIsFilledAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, "wiped")
	r.apply(cronJob("a"))
	r.watcher()
	r.stopNATS()
	require.NoError(t, os.RemoveAll(r.store))
	r.startNATS()
	assert.Equal(t, []string{"CronJob a listed"}, r.awaitLine("CronJob a listed"))
}
