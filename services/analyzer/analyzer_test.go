package analyzer_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

func TestTheBucketFollowsAFindingFromOpeningToResolution(t *testing.T) {
	r := newRig(t)
	r.start()
	r.fail("smoke")
	r.fail("smoke")
	r.expect("opened run-failed 1", "updated run-failed 2")
	r.expectOpen(2)

	r.publish(r.job("smoke", v1.RunStatus_RUN_STATUS_PASSED))
	r.pass(time.Minute)
	r.expect("opened run-failed 1", "updated run-failed 2", "resolved run-failed 2")
	r.expectOpen()
}

func TestDrainDecidesWhatWasWaitingToSettle(t *testing.T) {
	r := newRig(t)
	r.pass(0)
	r.publish(r.job("smoke", v1.RunStatus_RUN_STATUS_FAILED))
	opts, drain := r.options(r.bus), make(chan struct{})
	opts.Drain = drain
	close(drain)

	require.NoError(t, analyzer.Run(t.Context(), opts))
	assert.Len(t, r.stored(event.FindingsStream), 1)
}

func TestSettingsApplyToEarlierFactsAndFollowAReload(t *testing.T) {
	r := newRig(t)
	on := r.config.Current()
	off := *on
	off.Analyzer.Rules = []config.RuleSetting{{Rule: "run-failed", Enabled: new(false)}}
	r.config.Set(&off)
	r.fail("before-the-analyzer-started")
	a := r.start()
	r.eventually(func(t *assert.CollectT) { assert.NotEmpty(t, r.stored(event.RunsStream)) })
	a.stop()
	r.expect()

	r.start()
	r.config.Set(on)
	r.eventually(func(t *assert.CollectT) {
		activity := r.stored(event.ActivityStream)
		assert.Equal(t, "{}", activity[len(activity)-1].Data.(*v1.Settings).GetJson())
	})
	r.fail("after-the-reload")
	r.eventually(func(t *assert.CollectT) {
		findings := r.stored(event.FindingsStream)
		require.NotEmpty(t, findings)
		assert.Contains(t, findings[len(findings)-1].Data.(*v1.Finding).GetSummary(), "after-the-reload")
	})
}

func TestTicksShowASilentWatcher(t *testing.T) {
	r := newRig(t)
	r.pass(0)
	r.start(func(o *analyzer.Options) { o.Intervals.Tick = 5 * time.Millisecond })
	r.expect("opened blind 1")
}

func TestBadEventsAreSetAsideAndCounted(t *testing.T) {
	r := newRig(t)
	r.start()
	subject := "syncsleuth.activity." + r.partition + ".hub."
	for suffix, body := range map[string]string{
		"sync.started":  "\xff not JSON",
		"sync.finished": `{"specversion":"1.0","id":"1","source":"/","type":"io.syncsleuth.sync.finished.v1","data":{"results":7}}`,
		"comet.sighted": `{"specversion":"1.0","id":"2","source":"/","type":"io.syncsleuth.comet.sighted.v1"}`,
	} {
		_, err := r.bus.JS.Publish(t.Context(), subject+suffix, []byte(body))
		require.NoError(t, err)
	}
	forAnother := r.job("forged", v1.RunStatus_RUN_STATUS_FAILED)
	forAnother.Cluster = "edge"
	r.publish(forAnother, r.fact(event.SettingsChanged, &v1.Settings{Json: `{"rules":[{"rule":"run-failed","enabled":false}]}`}))

	r.fail("smoke")
	r.expect("opened run-failed 1")
	assert.Equal(t, map[string]float64{"malformed": 2, "unknown_type": 1, "foreign": 2}, metric(t, "set_aside_events_total", r.partition))
}

func TestATimeFarAheadDoesNotStopTheClock(t *testing.T) {
	r := newRig(t)
	r.now = time.Now()
	r.start()
	wild := r.fact(event.SourceReported, &v1.Heartbeat{Synced: true})
	wild.Time = wild.Time.AddDate(10, 0, 0)
	r.publish(wild)

	r.fail("smoke")
	r.expect("opened run-failed 1")
	assert.WithinDuration(t, r.now, r.stored(event.FindingsStream)[0].Time, time.Hour)
}

func TestAWatcherOfAnUnlistedPartitionIsNoticed(t *testing.T) {
	r := newRig(t)
	r.pass(0)
	stray := r.fact(event.SourceReported, &v1.Heartbeat{})
	stray.Partition = "unlisted"
	r.publish(stray)
	r.start(func(o *analyzer.Options) { o.Intervals.Round = 10 * time.Millisecond })
	r.eventually(func(t *assert.CollectT) {
		assert.Equal(t, map[string]float64{"": 1}, metric(t, "neglected_partitions", ""))
	})
}
