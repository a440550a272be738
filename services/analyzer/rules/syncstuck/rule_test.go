package syncstuck_test

import (
	"testing"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rules"
	. "github.com/syncsleuth/syncsleuth/services/analyzer/ruletest"
)

const (
	hook    = "sync-stuck/hook-cannot-start "
	unknown = "sync-stuck/unknown "
)

func hooked(s *Story, options ...Option) (*Sync, *Object) {
	sync := s.Sync(s.App("shop"), Automatic)
	job := s.Run("migrate", append(options, func(o *Object) { o.State.Hook = "PreSync" })...)
	sync.Reports(job, "Synced", "job.batch/migrate created").State.Results[0].HookPhase = "Running"
	sync.State.Message = "waiting for completion of hook batch/Job/migrate"
	sync.Show()
	return sync, job
}

func cannotStart(o *Object) {
	o.Run.Status = v1.RunStatus_RUN_STATUS_QUEUED
	o.Run.Failure = &v1.Failure{Cause: v1.FailureCause_FAILURE_CAUSE_CANNOT_START, Reason: "ImagePullBackOff", Time: o.Run.GetQueuedAt()}
}

// waits has an operation wait for 3 h, and then go on for a time.
func waits(message, health, then string) func(*Story) {
	return func(s *Story) {
		app := s.App("shop", func(app *v1.Application) { app.Health = health })
		s.App("child", func(app *v1.Application) { app.Health = "Suspended" })
		sync := s.Sync(app, Automatic)
		sync.State.Message = message
		sync.Show()
		s.At("3h")
		sync.State.Message = "one or more tasks are running"
		sync.Show()
		s.After(then)
		sync.Succeeds()
	}
}

func TestWhatTheSyncWaitsFor(t *testing.T) {
	t.Parallel()
	Tell(t, rules.All(), []Case{
		{Name: "a hook that cannot start, until its image comes", Story: func(s *Story) {
			sync, job := hooked(s, cannotStart)
			s.At("45m")
			job.Passes()
			sync.Succeeds()
		}, Want: []string{"2m0s opened " + hook + "warning proven", "45m0s resolved " + hook + "fixed"},
			Says: []string{"its PreSync hook, Job tests/migrate, cannot start (ImagePullBackOff)", "terminate-op argocd/shop"}},
		{Name: "the same, from the hub alone", Story: func(s *Story) {
			hooked(s, cannotStart, Unseen)
			s.Until("1h")
		}, Want: []string{"30m0s opened " + unknown + "warning proven"}, Says: []string{"more than 30 min, waiting for Job tests/migrate"}},
		{Name: "a workload that never gets healthy", Story: waits("waiting for healthy state of apps/Deployment/api", "Progressing", "1s"),
			Want: []string{"30m0s opened " + unknown + "warning proven", "3h0m1s resolved " + unknown + "fixed"}},
		{Name: "the clock starts again after a confirmation", Story: waits("Waiting for pruning confirmation of /Namespace/old", "Healthy", "1h"),
			Want: []string{"3h30m0s opened " + unknown + "warning proven", "4h0m0s resolved " + unknown + "fixed"}},
		{Name: "look-alike: a prune awaits confirmation", Story: waits("waiting for pruning confirmation of /Namespace/old", "Healthy", "5m")},
		{Name: "look-alike: a paused Rollout", Story: waits("waiting for healthy state of argoproj.io/Rollout/api", "Suspended", "5m")},
		{Name: "look-alike: a paused Rollout before a later wave", Story: waits("waiting for healthy state of argoproj.io/Rollout/api", "Missing", "5m")},
		{Name: "look-alike: a suspended child", Story: waits("waiting for healthy state of argoproj.io/Application/child", "Missing", "5m")},
		{Name: "look-alike: a hook whose image comes after 90 s", Story: func(s *Story) {
			sync, job := hooked(s, cannotStart)
			s.At("90s")
			job.Run.Status, job.Run.Failure = v1.RunStatus_RUN_STATUS_RUNNING, nil
			job.Show()
			s.At("20m")
			job.Passes()
			sync.Succeeds()
		}},
		{Name: "look-alike: a suspended hook", Story: func(s *Story) {
			hooked(s, func(o *Object) { o.Run.Status = v1.RunStatus_RUN_STATUS_PAUSED })
			s.Until("3h")
		}},
	})
}
