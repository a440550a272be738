package index

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/bus/bustest"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

var everyFinding = query.FindingFilter{State: query.AllFindings}

func TestFindingsAreListedWorstFirstAndSearched(t *testing.T) {
	t.Parallel()
	w, app := newWorld(t), appRef("hub", "shop", "cart-api")
	mild := w.revise(w.finding("mild", app), func(f *v1.Finding) { f.Severity = v1.Severity_SEVERITY_INFO })
	old := w.revise(w.finding("Größe", app), func(f *v1.Finding) { f.LastTime = w.ago(time.Hour) })
	w.publish(mild, old, w.finding("recent", appRef("hub", "blog", "blog")), w.resolve(w.finding("first", app)))
	between := time.Now()
	w.publish(w.resolve(w.finding("second", app)))
	r := w.as("*")
	assert.Equal(t, []string{"recent", "Größe", "mild", "second", "first"}, w.reasons(r, everyFinding))
	assert.Equal(t, []string{"second"},
		w.reasons(r, query.FindingFilter{State: query.ResolvedFindings, ResolvedSince: between}))
	for search, want := range map[string][]string{
		"GRÖ": {"Größe"}, "cart-ap": {"Größe", "mild"}, " api  mil ": {"mild"}, "ild": nil, "blog cart": nil,
		commitOf("blog")[:7]: {"recent"}, event.Hash("mild"): {"mild"}, "\x00*": {"recent", "Größe", "mild"},
	} {
		assert.Equal(t, want, w.reasons(r, query.FindingFilter{Search: search}), search)
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	t.Parallel()
	ctx, r := t.Context(), newWorld(t).as("*")
	refused := func(_ any, err error) { assert.ErrorIs(t, err, query.ErrInvalid) }
	for _, page := range []query.PageRequest{{Token: "%"}, {Token: "abcd"}, {Size: -1}} {
		refused(r.Findings(ctx, everyFinding, page))
	}
	refused(r.Findings(ctx, query.FindingFilter{State: "closed"}, query.PageRequest{}))
	refused(r.Findings(ctx, query.FindingFilter{Search: strings.Repeat("a ", 1000)}, query.PageRequest{}))
	refused(r.Trends(ctx, query.TrendFilter{Days: 1000}))
	refused(r.Report(ctx, query.DeployFilter{}, "colour", query.PageRequest{}))
	for _, request := range []query.PageRequest{{Size: -1}, {Token: "?"}, {Token: "e30"}} {
		refused(r.Report(ctx, query.DeployFilter{}, query.ByProject, request))
	}
	refused(r.PreviewSilence(ctx, []string{"colour=red"}, query.PageRequest{}))
}

func TestAnActionShowsInTheVeryNextRead(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.index, _ = start(t, Options{Bus: w.bus}, func(x *Index) { x.pollInterval = time.Hour })
	finding := w.finding("apple", appRef("hub", "shop", "cart"))
	w.publish(finding)
	ctx, id := t.Context(), finding.Finding().GetId()
	read := func() *query.FindingDetail { return must(w.as("shop").Finding(ctx, id)) }
	for i := range 5 {
		w.acknowledge(finding, strconv.Itoa(i))
		require.Equal(t, strconv.Itoa(i), read().Ack.By)
		must(ack.Remove(ctx, w.bus, ack.Request{Finding: id, By: "kim"}))
		require.Nil(t, read().Ack)
		s := w.silence("known", "project=shop")
		require.True(t, read().Silenced)
		require.NoError(t, silence.End(ctx, w.bus, s.ID, "kim"))
		require.Empty(t, read().Silences)
		w.deliver(finding, strconv.Itoa(i), deliverylog.Pending)
		require.Len(t, read().Deliveries, i+1)
	}
	assert.Equal(t, "kim", read().LastAck.RemovedBy)
	assert.Len(t, must(w.as("shop").EndedSilences(ctx)), 5)
}

func TestWhatTheStreamsForgetIsForgotten(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ctx, r, app := t.Context(), w.as("*"), appRef("hub", "shop", "cart")
	lasting := w.finding("lasting", app)
	must(w.openFindings().Put(ctx, lasting.Finding().GetId(), must(event.Marshal(lasting))))
	w.publish(lasting, w.finding("middle", appRef("hub", "blog", "blog")), w.resolve(w.finding("over", app)))
	assert.Len(t, must(r.Finding(ctx, lasting.Finding().GetId())).History, 1)

	findings := w.stream(event.FindingsStream)
	require.NoError(t, findings.Purge(ctx, jetstream.WithPurgeSubject(event.Filter(event.FindingsStream, "", "blog"))))
	w.eventually(func() bool { return slices.Equal([]string{"lasting", "over"}, w.reasons(r, everyFinding)) })
	require.NoError(t, findings.Purge(ctx))
	w.eventually(func() bool { return slices.Equal([]string{"lasting"}, w.reasons(r, everyFinding)) })
	require.NoError(t, w.openFindings().Delete(ctx, lasting.Finding().GetId()))
	w.eventually(func() bool { return w.reasons(r, everyFinding) == nil })

	// Nothing at all is left once everything has gone.
	w.fillAtRandom(4)
	for _, name := range []string{event.FindingsStream, event.DeploysStream, event.ActivityStream, event.RunsStream} {
		require.NoError(t, w.stream(name).Purge(ctx))
	}
	w.sync()
	require.NoError(t, w.index.file.View(func(tx *bolt.Tx) error {
		for _, name := range slices.DeleteFunc(w.index.bucketNames(), func(name string) bool { return name == checkpoints }) {
			assert.Zero(t, tx.Bucket([]byte(name)).Stats().KeyN, name)
		}
		return nil
	}))
	empty := newMemory(nil)
	empty.lastObserved = w.index.memory.lastObserved
	assert.Equal(t, show(r.Counts(ctx, everyFinding)), show(newWorld(t).as("*").Counts(ctx, everyFinding)))
	assert.Equal(t, []any{empty.open, empty.deploys, empty.byName, empty.byNamespace, empty.placements, empty.reports,
		empty.byProject, empty.unowned},
		func(m *memory) []any {
			return []any{m.open, m.deploys, m.byName, m.byNamespace, m.placements, m.reports, m.byProject, m.unowned}
		}(w.index.memory))
}

func TestAStreamThatWasRecreatedIsReadAnew(t *testing.T) {
	t.Parallel()
	w, dir, app := newWorld(t), t.TempDir(), appRef("hub", "shop", "cart")
	var stop func()
	w.index, stop = start(t, Options{Bus: w.bus, Dir: dir})
	replaceWith := func(words ...string) {
		require.NoError(t, w.bus.JS.DeleteStream(t.Context(), event.FindingsStream))
		require.NoError(t, w.bus.EnsureStreams(t.Context()))
		for _, word := range words {
			require.NoError(t, w.bus.Publish(t.Context(), w.finding(word, app)))
		}
	}
	w.publish(w.finding("a", app))
	replaceWith("b", "c")
	w.sync()
	assert.ElementsMatch(t, []string{"b", "c"}, w.reasons(w.as("*"), everyFinding))

	stop()
	replaceWith("d", "e", "f")
	w.index, _ = start(t, Options{Bus: w.bus, Dir: dir})
	w.sync()
	assert.ElementsMatch(t, []string{"d", "e", "f"}, w.reasons(w.as("*"), everyFinding))
}

func TestARestartGoesOnFromTheFile(t *testing.T) {
	t.Parallel()
	w, dir := newWorld(t), t.TempDir()
	var stop func()
	restart := func() (resumed bool) {
		w.index, stop = start(t, Options{Bus: w.bus, Dir: dir}, func(x *Index) {
			require.NoError(t, x.file.View(func(tx *bolt.Tx) error {
				resumed = x.begin(tx).checkpoint(x.deploys).Sequence > 0
				return nil
			}))
		})
		w.sync()
		return resumed
	}
	restart()
	names := w.fillAtRandom(5)
	gone := w.silence("gone", "rule=a")
	w.silence("kept", "rule=b")
	w.sync()
	stop()

	require.NoError(t, w.bus.Publish(t.Context(), w.finding("meanwhile", appRef("hub", "team-0", "app-0"))))
	subject := jetstream.WithPurgeSubject(kvrecord.Subject(silence.Bucket, gone.ID))
	require.NoError(t, w.stream("KV_"+silence.Bucket).Purge(t.Context(), subject))
	assert.True(t, restart())
	w.assertEqualToNATS(names[:3])
	for _, r := range []query.Reader{w.as("*"), w.as("team-1")} {
		assert.Len(t, w.reasons(r, query.FindingFilter{}), must(r.Counts(t.Context(), everyFinding)).Total)
	}
	assert.Len(t, must(w.as("*").Silences(t.Context())), 1)
	assert.NotEmpty(t, allPages(t, w.as("team-0").Runs, query.RunFilter{}))

	// A file that is still open may be one that a crash left, and is not trusted.
	stopFirst := stop
	assert.False(t, restart())
	stopFirst()
	stop()
	for name, spoil := range map[string]func(path string, data []byte) error{
		"overwritten": func(path string, _ []byte) error { return os.WriteFile(path, []byte("damaged"), 0o600) },
		"cut short":   func(path string, data []byte) error { return os.Truncate(path, int64(len(data)/8)) },
		"changed in the middle": func(path string, data []byte) error {
			return os.WriteFile(path, bytes.ReplaceAll(data, []byte("team-1"), []byte("team-0")), 0o600)
		},
		"of an older format": func(path string, _ []byte) error { return os.Rename(path, filepath.Join(dir, "index-1.db")) },
	} {
		path := filepath.Join(dir, must(os.ReadDir(dir))[0].Name())
		require.NoError(t, spoil(path, must(os.ReadFile(path))))
		assert.False(t, restart(), name)
		assert.Equal(t, show(query.Deploys(t.Context(), w.bus, query.DeployFilter{})),
			show(allPages(t, w.as("*").Deploys, query.DeployFilter{}), nil), name)
		stop()
		require.Len(t, must(os.ReadDir(dir)), 1, name)
	}
}

func TestAnOutageOfNATSIsReportedAndOutlasted(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := must(bus.Embed(dir, "127.0.0.1:0"))
	t.Cleanup(func() { server.Close() })
	w := &world{t: t, bus: bustest.Connect(t, server), now: time.Now()}
	require.NoError(t, w.bus.EnsureStreams(t.Context()))
	w.index, _ = start(t, Options{Bus: w.bus})
	ctx, r, app := t.Context(), w.as("*"), appRef("hub", "shop", "cart")
	w.publish(w.heartbeat("hub"), w.tick(), w.finding("before", app))
	w.eventually(func() bool { return len(must(r.Status(ctx)).Warnings) == 0 })
	changes, address := r.Changes(ctx), strings.TrimPrefix(server.URL(), "nats://")

	server.Close()
	assert.Equal(t, query.StatusChanged, <-changes)
	assert.Contains(t, show(r.Status(ctx)), "cut off from NATS")
	assert.Equal(t, []string{"before"}, w.reasons(r, everyFinding))

	server = must(bus.Embed(dir, address))
	require.NoError(t, w.bus.Publish(ctx, w.finding("after", app)))
	w.eventually(func() bool { return len(w.reasons(r, everyFinding)) == 2 && len(must(r.Status(ctx)).Warnings) == 0 })
}

func TestTheStatusSaysWhyAnEmptyListMayBeWrong(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	warnings := func(r query.Reader) (list []string) {
		w.eventually(func() bool {
			status := must(r.Status(t.Context()))
			list = status.Warnings
			return !status.CatchingUp
		})
		return list
	}
	unstarted := must(Open(Options{Bus: w.bus}))
	assert.True(t, must(unstarted.Reader(query.AllProjects()).Status(t.Context())).CatchingUp)
	require.NoError(t, unstarted.Close())
	assert.Equal(t, []string{"No watcher has reported, so no cluster is being seen."}, warnings(w.as("*")))

	w.publish(w.application(appRef("hub", "shop", "cart"), "shop"))
	silent := []string{
		"Cluster hub is not being seen: its watcher has stopped reporting.",
		"No analyzer works on partition default, so no new finding appears there.",
	}
	assert.Equal(t, silent, warnings(w.as("shop")))
	assert.Equal(t, []string{"No Application of your projects has been seen."}, warnings(w.as("blog")))
	recorded, _ := start(t, Options{Bus: w.bus, RecordedUntil: w.now, Warnings: []string{"Pods were not read."}})
	assert.Equal(t, []string{"Pods were not read."}, warnings(recorded.Reader(query.AllProjects())))

	w.publish(w.tick(), w.heartbeat("hub", &v1.Watch{Resource: "pods", State: v1.WatchState_WATCH_STATE_FORBIDDEN}))
	assert.Equal(t, []string{"The watcher of cluster hub may not read pods."}, warnings(w.as("shop")))
	w.publish(w.heartbeat("hub", &v1.Watch{Resource: "rollouts", State: v1.WatchState_WATCH_STATE_ABSENT}))
	assert.Empty(t, warnings(w.as("shop")))
	impatient, _ := start(t, Options{Bus: w.bus}, func(x *Index) { x.maxSilence = 0 })
	assert.Equal(t, silent, warnings(impatient.Reader(query.AllProjects())))
}

func TestALogIsReadInPartsAndFollowed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	run := w.run("hub", "shop", "smoke")
	long := strings.Repeat("a line ", 60_000)
	w.publish(run, w.log(run, long), w.log(run, long), w.log(run, long), w.log(run, "last"))
	ctx, r, request := t.Context(), w.as("*"), query.LogRequest{Run: runOf(run).GetId()}
	first := must(r.Logs(ctx, request))
	assert.True(t, first.More)
	request.After = first.Next
	rest := must(r.Logs(ctx, request))
	assert.False(t, rest.More)
	assert.Len(t, append(first.Chunks, rest.Chunks...), 4)

	request.After, request.Wait = rest.Next, time.Millisecond
	assert.Equal(t, query.Logs{Next: rest.Next}, must(r.Logs(ctx, request)))
	request.Wait = time.Minute
	followed := make(chan string)
	go func() { followed <- show(r.Logs(ctx, request)) }()
	w.publish(w.log(run, "live"))
	assert.Contains(t, <-followed, "live")
}
