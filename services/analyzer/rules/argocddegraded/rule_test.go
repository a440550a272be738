package argocddegraded_test

import (
	"testing"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rules"
	. "github.com/syncsleuth/syncsleuth/services/analyzer/ruletest"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

const (
	repository = "argocd-degraded/repository-unreachable "
	cluster    = "argocd-degraded/cluster-unreachable "
	controller = "argocd-degraded/controller-stalled "

	source  = "Failed to load target state: failed to generate manifest for source 1 of 1: rpc error: code = Unknown desc = "
	gitDown = source + "dial tcp 192.0.2.1:22: i/o timeout"
	farDown = `Failed to load live state: failed to get cluster info for "https://far": error synchronizing cache state : Unauthorized`
)

func TestOutages(t *testing.T) {
	t.Parallel()
	Tell(t, rules.All(), []Case{
		{Name: "two repositories and a generator on one server are one finding", Story: func(s *Story) {
			shop, mail, set := s.App("shop"), s.App("mail"), s.Set("tenants")
			set.Makes(1)
			set.Succeeds()
			shop.FailsToCompare(gitDown)
			s.At("1m")
			mail.FailsToCompare(gitDown)
			s.At("2m")
			set.Fails("error retrieving Git files: dial tcp 192.0.2.1:22: i/o timeout")
			s.At("6m")
			shop.FailsToCompare(source + "dial tcp 192.0.2.2:22: connect: connection refused")
			s.At("1h")
			shop.Settles()
			mail.Settles()
			set.Succeeds()
			s.Until("2h")
		}, Want: []string{
			"10m0s opened " + repository + "warning proven", "11m0s updated " + repository + "warning proven x2", "12m0s updated " + repository + "warning proven x3",
			"1h1m15s resolved " + repository + "fixed",
		}, Says: []string{"the repository server git.example.com"}},
		{Name: "a cluster, which takes over a failure", Story: func(s *Story) {
			app := s.App("shop", DeployingTo("far"))
			s.Sync(app, Manual).End("Error")
			app.FailsToCompare(farDown)
			s.Until("11m")
		}, Want: []string{
			"0s opened sync-failed/unknown warning proven", "10m0s opened " + cluster + "warning proven", "10m0s resolved sync-failed/unknown superseded",
		}, Says: []string{"the cluster far", "argocd cluster list"}},
		{Name: "an automatic sync runs out of retries, and is never tried again", Story: func(s *Story) {
			app := s.App("shop", SelfHealing, AtRevision)
			app.Drifts(s.Object("Service", "web", Unseen))
			sync := s.Sync(app, Automatic)
			sync.State.Message = "ComparisonError: " + gitDown + " (retried 5 times)."
			sync.End("Error")
			s.At("20m").Sync(app, Manual).Succeeds()
			s.Until("30m")
		}, Want: []string{"10m0s opened " + repository + "warning proven", "21m0s resolved " + repository + "fixed"}, Says: []string{"gave up", "argocd app sync argocd/shop"}},
		{Name: "the rule is off for one Application of two", Story: func(s *Story) {
			s.Configure(config.Analyzer{Rules: []config.RuleSetting{{Rule: "argocd-degraded", Match: config.ApplicationSelector{Names: []string{"lab"}}, Enabled: new(bool)}}})
			s.App("lab").FailsToCompare(gitDown)
			s.App("shop").FailsToCompare(gitDown)
			s.Until("11m")
		}, Want: []string{"10m0s opened " + repository + "warning proven"}, Says: []string{"holds up Application argocd/shop\n"}},
		{Name: "one look counts them all", Story: func(s *Story) {
			before := s.Stamp(Hub)
			s.At("1h").Look(func() {
				for _, name := range []string{"a", "b", "c"} {
					s.App(name, func(app *v1.Application) {
						app.Conditions = []*v1.Condition{{Type: "ComparisonError", Message: gitDown, Since: before}}
					})
				}
			})
		}, Want: []string{"1h0m0s opened " + repository + "warning proven x3"}, Says: []string{"argocd/a and 2 others"}},
		{Name: "look-alike: two outages of 6 min", Story: func(s *Story) {
			app := s.App("shop")
			for range 2 {
				app.FailsToCompare(gitDown)
				s.After("6m")
				app.Settles()
				s.After("3m")
			}
			s.Until("1h")
		}},
	})
}

func reconciles(s *Story, period *int32) {
	s.Instance(&v1.Instance{Namespace: "argocd", Version: "2.11.2", Configured: true, ReconciledAt: s.Stamp(Hub), ReconciliationSeconds: period})
}

func TestAControllerThatStops(t *testing.T) {
	t.Parallel()
	idle := func(period int32) func(*Story) {
		return func(s *Story) {
			s.App("shop")
			reconciles(s, &period)
			s.Until("50m")
		}
	}
	Tell(t, rules.All(), []Case{
		{Name: "in the middle of a sync, until it is restarted", Story: func(s *Story) {
			sync := s.Sync(s.App("shop"), Automatic)
			reconciles(s.At("5s"), nil)
			s.Live("35m", Hub)
			reconciles(s, nil)
			sync.Succeeds()
			s.Live("36m", Hub)
		}, Want: []string{"10m20s opened " + controller + "warning likely", "35m15s resolved " + controller + "fixed"}, Says: []string{"none of its 1 Application"}},
		{Name: "one look", Story: func(s *Story) {
			before := s.Stamp(Hub)
			s.At("1h").Look(func() {
				s.App("shop", func(app *v1.Application) { app.Object.CreatedAt = before })
				s.Instance(&v1.Instance{Namespace: "argocd", ReconciledAt: before})
			})
		}, Want: []string{"1h0m0s opened " + controller + "warning likely"}},
		{Name: "look-alike: the periodic refresh is off", Story: idle(0)},
		{Name: "look-alike: it is half-hourly", Story: idle(1800)},
		{Name: "look-alike: its last Application was deleted", Story: func(s *Story) {
			reconciles(s, nil)
			s.App("shop").Goes()
			s.Until("50m")
		}},
		{Name: "look-alike: syncsleuth itself was down", Story: func(s *Story) {
			s.App("shop")
			reconciles(s, nil)
			s.Beat().At("1h").Beat().Live("1h1m", Hub)
			reconciles(s, nil)
			s.Live("1h5m", Hub)
		}},
		{Name: "look-alike: the watcher may not read Applications", Story: func(s *Story) {
			s.App("shop")
			reconciles(s, nil)
			for range 40 {
				s.After("30s").Emit(Hub, event.SourceReported, &v1.Heartbeat{Synced: true, Watches: []*v1.Watch{
					{Group: "argoproj.io", Kind: "Application", Resource: "applications", State: v1.WatchState_WATCH_STATE_FORBIDDEN},
				}})
			}
		}, Want: []string{"45s opened blind/forbidden warning proven"}},
	})
}
