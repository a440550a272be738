package blind_test

import (
	"testing"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/blind"
	. "github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruletest"
)

func report(s *Story, watcher string, state v1.WatchState) {
	s.Emit(Hub, event.SourceReported, &v1.Heartbeat{Watcher: watcher, Synced: true, Watches: []*v1.Watch{
		{Group: "batch", Kind: "Job", Resource: "jobs", State: state, Error: "connection refused"},
	}})
}

func TestWhatCannotBeSeen(t *testing.T) {
	t.Parallel()
	RunCases(t, rules.All(), []Case{
		{Name: "one watcher falls silent, and the other cluster goes on", Story: func(s *Story) {
			s.RunLive("10s", Hub, "edge").Run("smoke-1").Fails(v1.FailureCause_FAILURE_CAUSE_STEP_FAILED)
			s.RunLive("2m", Hub).RunLive("3m", Hub, "edge")
		}, Want: []string{
			"1m5s opened run-failed/step-failed info proven", "1m5s opened blind/watcher-silent warning proven",
			"2m20s resolved blind/watcher-silent fixed",
		}},
		{Name: "the only watcher falls silent", Story: func(s *Story) {
			s.RunLive("10s", Hub).RunLive("2m")
		}, Want: []string{"1m10s opened blind/watcher-silent warning proven"},
			WantText: []string{"cluster hub has stopped reporting"}},
		{Name: "look-alike: NATS was down, so the ticks stopped too", Story: func(s *Story) {
			s.RunLive("10s", Hub).At("10m").RunLive("10m5s").RunLive("11m", Hub)
		}},
		{Name: "look-alike: a pause in a recording", Story: func(s *Story) { s.Heartbeat().At("1h").Heartbeat() }},
		{Name: "a forbidden kind, until it is granted", Story: func(s *Story) {
			report(s, "a", v1.WatchState_WATCH_STATE_FORBIDDEN)
			report(s.At("30s"), "a", v1.WatchState_WATCH_STATE_FORBIDDEN)
			report(s.At("1m"), "a", v1.WatchState_WATCH_STATE_WATCHING)
		}, Want: []string{
			"15s opened blind/forbidden warning proven", "1m0s resolved blind/forbidden fixed",
		}, WantText: []string{"resources: [jobs]"}},
		{Name: "the API server does not answer", Story: func(s *Story) {
			report(s, "a", v1.WatchState_WATCH_STATE_FAILING)
			report(s.At("2m"), "a", v1.WatchState_WATCH_STATE_FAILING)
		}, Want: []string{"1m0s opened blind/watcher-silent warning proven"}, WantText: []string{"connection refused"}},
		{Name: "look-alike: one replica of two is cut off", Story: func(s *Story) {
			for _, at := range []string{"1s", "2m"} {
				report(s.At(at), "a", v1.WatchState_WATCH_STATE_WATCHING)
				report(s, "b", v1.WatchState_WATCH_STATE_FAILING)
			}
		}},
		{Name: "Argo CD refuses the token, until a replica with a new one starts", Story: func(s *Story) {
			s.Emit(Hub, event.SourceReported, &v1.Heartbeat{Watcher: "a", Synced: true, TokenRefused: true})
			s.At("30s").Emit(Hub, event.SourceReported, &v1.Heartbeat{Watcher: "a", Synced: true, TokenRefused: true})
			report(s.At("1m"), "b", v1.WatchState_WATCH_STATE_WATCHING)
		}, Want: []string{
			"15s opened blind/token-refused warning proven", "1m0s resolved blind/token-refused fixed",
		}, WantText: []string{"generate-token --account ACCOUNT"}},
		{Name: "look-alike: a kind that the cluster does not have", Story: func(s *Story) {
			report(s, "a", v1.WatchState_WATCH_STATE_ABSENT)
			s.At("1h").Heartbeat()
		}},
		{Name: "a gap that no list follows", Story: func(s *Story) {
			from := s.Timestamp(Hub)
			s.At("10m").Heartbeat().Emit(Hub, event.SourceInterrupted,
				&v1.Gap{From: from, To: s.Timestamp(Hub), Reason: "the watch expired"})
			s.At("2h").Heartbeat()
		}, Want: []string{"10m15s opened blind/gap warning proven", "1h10m15s resolved blind/gap quiet"},
			WantText: []string{"from 2026-01-05T12:00:00Z to 2026-01-05T12:10:00Z"}},
	})
}

// gapWith makes the watcher miss 40 s. In that time, change is called with a running Job that the watcher then lists.
func gapWith(cause v1.GapCause, change func(app *App, job *Object) (jobs []*Object)) func(*Story) {
	return func(s *Story) {
		app, job := s.App("shop"), s.Run("smoke-1")
		from := s.Heartbeat().At("1m").Timestamp(Hub)
		app.Observed.Object.ResourceVersion, job.Observed.ResourceVersion = s.NextVersion(), s.NextVersion()
		jobs := change(app, job)
		s.At("1m40s").List(ApplicationList(), app.Listed())
		s.Emit(Hub, event.SourceInterrupted, &v1.Gap{
			From:   from,
			To:     s.Timestamp(Hub),
			Reason: "the watch expired",
			Cause:  cause,
		})
		if len(jobs) > 0 {
			s.List(JobList(), jobs[0].Listed())
		} else {
			s.List(JobList())
		}
		s.At("2m").Heartbeat()
	}
}

func TestAGapIsReportedOnlyIfSomethingChanged(t *testing.T) {
	t.Parallel()
	told := []string{"1m40s opened blind/gap warning proven"}
	idle := func(_ *App, job *Object) []*Object { return []*Object{job} }
	degrades := func(app *App, job *Object) []*Object {
		app.Observed.Health = "Degraded"
		return []*Object{job}
	}
	RunCases(t, []*rule.Rule{blind.Rule}, []Case{
		{Name: "look-alike: only versions moved", Story: gapWith(v1.GapCause_GAP_CAUSE_API_SERVER, idle)},
		{Name: "an Application changed", Story: gapWith(v1.GapCause_GAP_CAUSE_API_SERVER, degrades),
			Want: told, WantText: []string{"check the API server"}},
		{Name: "a Job vanished",
			Story: gapWith(v1.GapCause_GAP_CAUSE_WATCHER_DOWN, func(*App, *Object) []*Object { return nil }),
			Want:  told, WantText: []string{"A second replica"}},
		{Name: "a Job ended", Story: gapWith(v1.GapCause_GAP_CAUSE_WATCHER_STALLED, func(_ *App, job *Object) []*Object {
			job.Run.Status = v1.RunStatus_RUN_STATUS_PASSED
			return []*Object{job}
		}), Want: told, WantText: []string{"watcher.bufferMiB"}},
		{Name: "the cluster was restored", Story: gapWith(v1.GapCause_GAP_CAUSE_CLUSTER_RESET, degrades),
			Want: told, WantText: []string{"neither rebuilt nor restored"}},
	})
}
