package argocddegraded_test

import (
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules"
	. "github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruletest"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

const (
	repository = "argocd-degraded/repository-unreachable "
	cluster    = "argocd-degraded/cluster-unreachable "
	slow       = "argocd-degraded/repo-server-slow "
	cache      = "argocd-degraded/cluster-cache "
	controller = "argocd-degraded/controller-stalled "

	source = "Failed to load target state: failed to generate manifest for source 1 of 1: rpc error: code = Unknown " +
		"desc = "
	gitDown = source + "dial tcp 192.0.2.1:22: i/o timeout"
	farDown = `Failed to load live state: failed to get cluster info for "https://far": ` +
		"error synchronizing cache state : Unauthorized"
)

func TestOutages(t *testing.T) {
	t.Parallel()
	RunCases(t, rules.All(), []Case{
		{Name: "two repositories and a generator on one server are one finding", Story: func(s *Story) {
			shop, mail, set := s.App("shop"), s.App("mail"), s.ApplicationSet("tenants")
			set.Generates(1)
			set.Succeeds()
			shop.FailsToCompare(gitDown)
			s.At("1m")
			mail.FailsToCompare(gitDown)
			s.At("2m")
			set.Fails("error retrieving Git files: dial tcp 192.0.2.1:22: i/o timeout")
			s.At("6m")
			shop.FailsToCompare(source + "dial tcp 192.0.2.2:22: connect: connection refused")
			s.At("1h")
			shop.BecomesSynced()
			mail.BecomesSynced()
			set.Succeeds()
			s.RunUntil("2h")
		}, Want: []string{
			"10m0s opened " + repository + "warning proven", "11m0s updated " + repository + "warning proven x2",
			"12m0s updated " + repository + "warning proven x3",
			"1h1m15s resolved " + repository + "fixed",
		}, WantText: []string{"the repository server git.example.com"}},
		{Name: "a generator's first Application arrives before its error is cleared", Story: func(s *Story) {
			set := s.ApplicationSet("tenants")
			set.Fails("error retrieving Git files: dial tcp 192.0.2.1:22: i/o timeout")
			s.At("1h")
			set.Generates(1)
			set.Fails("error retrieving Git files: dial tcp 192.0.2.1:22: i/o timeout")
			s.At("1h0m1s")
			set.Succeeds()
			s.RunUntil("2h")
		}, Want: []string{
			"1m0s opened applicationset-stalled/generator-error warning proven",
			"10m0s opened " + repository + "warning proven",
			"10m0s resolved applicationset-stalled/generator-error superseded",
			"1h1m1s resolved " + repository + "fixed",
		}},
		{Name: "a cluster, which takes over a failure", Story: func(s *Story) {
			app := s.App("shop", DeployingTo("far"))
			s.Sync(app, Manual).End("Error")
			app.FailsToCompare(farDown)
			s.RunUntil("11m")
		}, Want: []string{
			"0s opened sync-failed/unknown warning proven", "10m0s opened " + cluster + "warning proven",
			"10m0s resolved sync-failed/unknown superseded",
		}, WantText: []string{"the cluster far", "argocd cluster list"}},
		{Name: "an automatic sync runs out of retries, and is never tried again", Story: func(s *Story) {
			app := s.App("shop", SelfHealing, AtRevision)
			app.Drifts(s.Object("Service", "web", Unwatched))
			sync := s.Sync(app, Automatic)
			sync.Observed.Message = "ComparisonError: " + gitDown + " (retried 5 times)."
			sync.End("Error")
			s.At("20m").Sync(app, Manual).Succeeds()
			s.RunUntil("30m")
		}, Want: []string{
			"10m0s opened " + repository + "warning proven", "21m0s resolved " + repository + "fixed",
		}, WantText: []string{"gave up", "argocd app sync argocd/shop"}},
		{Name: "the rule is off for one Application of two", Story: func(s *Story) {
			s.Configure(config.Analyzer{Rules: []config.RuleSetting{{
				Rule:    "argocd-degraded",
				Match:   config.ApplicationSelector{Names: []string{"lab"}},
				Enabled: new(bool),
			}}})
			s.App("lab").FailsToCompare(gitDown)
			s.App("shop").FailsToCompare(gitDown)
			s.RunUntil("11m")
		}, Want: []string{"10m0s opened " + repository + "warning proven"},
			WantText: []string{"holds up Application argocd/shop\n"}},
		{Name: "one list counts them all", Story: func(s *Story) {
			before := s.Timestamp(Hub)
			s.At("1h").InitialList(func() {
				for _, name := range []string{"a", "b", "c"} {
					s.App(name, func(app *v1.Application) {
						app.Conditions = []*v1.Condition{{Type: "ComparisonError", Message: gitDown, Since: before}}
					})
				}
			})
		}, Want: []string{"1h0m0s opened " + repository + "warning proven x3"}, WantText: []string{"argocd/a and 2 others"}},
		{Name: "look-alike: two outages of 6 min", Story: func(s *Story) {
			app := s.App("shop")
			for range 2 {
				app.FailsToCompare(gitDown)
				s.After("6m")
				app.BecomesSynced()
				s.After("3m")
			}
			s.RunUntil("1h")
		}},
	})
}

func reconciles(s *Story, period *int32) {
	s.Instance(&v1.Instance{
		Namespace:             "argocd",
		Version:               "2.11.2",
		Configured:            true,
		ReconciledAt:          s.Timestamp(Hub),
		ReconciliationSeconds: period,
	})
}

func TestAControllerThatStops(t *testing.T) {
	t.Parallel()
	idle := func(period int32) func(*Story) {
		return func(s *Story) {
			s.App("shop")
			reconciles(s, &period)
			s.RunUntil("50m")
		}
	}
	RunCases(t, rules.All(), []Case{
		{Name: "in the middle of a sync, until it is restarted", Story: func(s *Story) {
			sync := s.Sync(s.App("shop"), Automatic)
			reconciles(s.At("5s"), nil)
			s.RunLive("35m", Hub)
			reconciles(s, nil)
			sync.Succeeds()
			s.RunLive("36m", Hub)
		}, Want: []string{
			"10m20s opened " + controller + "warning likely", "35m15s resolved " + controller + "fixed",
		}, WantText: []string{"none of its 1 Application"}},
		{Name: "until it is restarted, and at first has not read the AppProjects", Story: func(s *Story) {
			app := s.App("shop")
			reconciles(s.At("5s"), nil)
			s.RunLive("35m", Hub)
			app.Observed.Conditions = []*v1.Condition{{Type: "InvalidSpecError", Since: s.Timestamp(Hub)}}
			app.Publish()
			reconciles(s.After("3s"), nil)
			app.Observed.Conditions = nil
			app.Publish()
			s.RunLive("36m", Hub)
		}, Want: []string{
			"10m20s opened " + controller + "warning likely", "35m18s resolved " + controller + "fixed",
		}},
		{Name: "one list", Story: func(s *Story) {
			before := s.Timestamp(Hub)
			s.At("1h").InitialList(func() {
				s.App("shop", func(app *v1.Application) { app.Object.CreatedAt = before })
				s.Instance(&v1.Instance{Namespace: "argocd", ReconciledAt: before})
			})
		}, Want: []string{"1h0m0s opened " + controller + "warning likely"}},
		{Name: "look-alike: the periodic refresh is off", Story: idle(0)},
		{Name: "look-alike: it is half-hourly", Story: idle(1800)},
		{Name: "look-alike: its last Application was deleted", Story: func(s *Story) {
			reconciles(s, nil)
			s.App("shop").FinishDeletion()
			s.RunUntil("50m")
		}},
		{Name: "look-alike: syncsleuth itself was down", Story: func(s *Story) {
			s.App("shop")
			reconciles(s, nil)
			s.Heartbeat().At("1h").Heartbeat().RunLive("1h1m", Hub)
			reconciles(s, nil)
			s.RunLive("1h5m", Hub)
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

func TestWhichOutageAnErrorShows(t *testing.T) {
	t.Parallel()
	const (
		listing = `Failed to load live state: failed to get cluster info for "https://far": error synchronizing cache ` +
			`state : failed to sync cluster https://far: failed to load initial state of resource Pear.example.com: `
		chart = "Failed to load target state: failed to generate manifest for source 1 of 2: " +
			"rpc error: code = Unknown desc = "
	)
	withValues := func(app *v1.Application) {
		app.Sources = []*v1.Source{
			{RepoUrl: "https://charts.example.com", Chart: "web"}, {RepoUrl: "https://git.example.com/values.git"},
		}
	}
	failing := func(name, message, want string, says ...string) Case {
		return Case{Name: name, WantText: says, Want: []string{"10m0s opened " + want + "warning proven"},
			Story: func(s *Story) {
				s.App("shop", withValues, DeployingTo("far")).FailsToCompare(message)
				s.RunUntil("11m")
			}}
	}
	RunCases(t, rules.All(), []Case{
		failing("a conversion webhook that refuses connections",
			listing+`conversion webhook for example.com/v1, Kind=Pear failed: Post "https://w": dial tcp: connection refused`,
			cache, "list the kind Pear.example.com on the cluster far", "Do not delete the CRD"),
		failing("a kind that may not be listed", listing+`pears.example.com is forbidden: User "argocd" cannot list resource`,
			cache, "resource.respectRBAC: normal in argocd/argocd-cm, and restart the application controller"),
		failing("a Git server that does not answer", gitDown, repository, "argocd app get argocd/shop --hard-refresh"),
		failing("an aggregated API that is down", listing+"the server is currently unable to handle the request", cache),
		failing("look-alike: the cluster goes away during a list", listing+"dial tcp 192.0.2.1:443: i/o timeout", cluster),
		failing("look-alike: the token expires during a list", listing+"Unauthorized", cluster),
		failing("the controller's deadline",
			"Failed to load target state: rpc error: code = DeadlineExceeded desc = context deadline exceeded",
			slow, "controller.repo.server.timeout.seconds"),
		failing("a command's deadline", chart+"`helm template .` failed timeout after 1m30s", slow, "ARGOCD_EXEC_TIMEOUT"),
		failing("a command that is killed", chart+"`kustomize build .` failed signal: killed", slow),
		failing("look-alike: the deadline of a request to a server",
			chart+`Get "https://charts.example.com/index.yaml": context deadline exceeded`,
			repository, "server charts.example.com"),
		failing("look-alike: a repo-server that never takes the call",
			"Failed to load target state: rpc error: code = DeadlineExceeded desc = latest balancer error: connection error",
			repository, "its own argocd-repo-server"),
		failing("values that cannot be read", chart+"failed to get git client for repo https://git.example.com/values.git",
			repository, "referenced repository https://git.example.com/values.git", "logs -l"),
		failing("values that cannot be fetched", chart+"`git fetch origin` failed: Connection timed out",
			repository, "server git.example.com"),
		{Name: "values on a server that others cannot reach", Story: func(s *Story) {
			s.App("chart", withValues).FailsToCompare(chart + "failed to get git client for repo git@git.example.com:values")
			s.App("shop").FailsToCompare(gitDown)
			s.RunUntil("11m")
		}, Want: []string{
			"10m0s opened " + repository + "warning proven", "10m15s updated " + repository + "warning proven x2",
		}, WantText: []string{"has not reached the repository server git.example.com"}},
	})
}

func TestAnOutageIsFixedOnlyByARecovery(t *testing.T) {
	t.Parallel()
	opened := "10m0s opened " + repository + "warning proven"
	RunCases(t, rules.All(), []Case{
		{Name: "its only victim is deleted", Story: func(s *Story) {
			app := s.App("shop")
			app.FailsToCompare(gitDown)
			s.At("20m")
			app.FinishDeletion()
			s.RunUntil("30m")
		}, Want: []string{opened, "21m0s resolved " + repository + "quiet"}},
		{Name: "the sync that follows one that gave up takes its time", Story: func(s *Story) {
			app := s.App("shop", SelfHealing, AtRevision)
			app.Drifts(s.Object("Service", "web", Unwatched))
			sync := s.Sync(app, Automatic)
			sync.Observed.Message = "ComparisonError: " + gitDown + " (retried 5 times)."
			sync.End("Error")
			sync = s.At("20m").Sync(app, Manual)
			s.At("25m")
			sync.Succeeds()
			s.RunUntil("30m")
		}, Want: []string{opened, "26m0s resolved " + repository + "fixed"}},
	})
}

// lagging makes the instance reconcile every 3 min, but nothing for the cluster "far" after the given time.
func lagging(s *Story, since *timestamppb.Timestamp, rounds int) {
	for range rounds {
		s.After("3m").Instance(&v1.Instance{
			Namespace: "argocd", Version: "2.11.2", Configured: true, ReconciledAt: s.Timestamp(Hub),
			Lags: []*v1.ReconciliationLag{{Namespace: "argocd", Destination: "far", ReconciledAt: since}},
		})
	}
}

func TestApplicationsThatAreLeftBehind(t *testing.T) {
	t.Parallel()
	reconciledAt := func(at *timestamppb.Timestamp) AppOption {
		return func(app *v1.Application) { app.ReconciledAt = at }
	}
	skipped := func(app *v1.Application) { app.SkipReconcile = true }
	unseen := func(app *v1.Application) { app.ControllerNamespace, app.SyncStatus, app.Health = "", "", "" }
	shard := func(s *Story, options ...AppOption) *App {
		start := s.Timestamp(Hub)
		s.App("near", reconciledAt(start))
		app := s.App("shop", append(options, reconciledAt(start), DeployingTo("far"))...)
		lagging(s, start, 5)
		return app
	}
	opened := "12m15s opened " + controller + "warning likely"
	RunCases(t, rules.All(), []Case{
		{Name: "one shard, until it is back", Story: func(s *Story) {
			app := shard(s)
			app.Observed.ReconciledAt = s.At("16m5s").Timestamp(Hub)
			app.Publish()
			s.RunUntil("20m")
		}, Want: []string{opened, "16m30s resolved " + controller + "fixed"},
			WantText: []string{"1 Application for far", "argocd/shop"}},
		{Name: "one shard, until its Application is deleted", Story: func(s *Story) {
			app := shard(s)
			s.At("16m5s")
			app.FinishDeletion()
			s.RunUntil("20m")
		}, Want: []string{opened, "16m30s resolved " + controller + "quiet"}},
		{Name: "one list at a shard", Story: func(s *Story) {
			before := s.Timestamp(Hub)
			s.At("1h").InitialList(func() {
				reconciles(s, nil)
				s.App("near", reconciledAt(s.Timestamp(Hub)))
				s.App("shop", reconciledAt(before), DeployingTo("far"))
			})
		}, Want: []string{"1h0m0s opened " + controller + "warning likely"}, WantText: []string{"1 Application for far"}},
		{Name: "look-alike: a cluster whose Applications are skipped", Story: func(s *Story) { shard(s, skipped) }},
		{Name: "look-alike: a cluster whose Applications have a spec that is refused", Story: func(s *Story) {
			s.Configure(config.Analyzer{Rules: []config.RuleSetting{{Rule: "sync-failed", Enabled: new(bool)}}})
			shard(s, func(app *v1.Application) { app.Conditions = []*v1.Condition{{Type: "InvalidSpecError"}} })
		}},
		{Name: "look-alike: an Application that has long had nothing new to publish", Story: func(s *Story) {
			s.App("shop", reconciledAt(s.Timestamp(Hub)))
			for range 10 {
				reconciles(s.After("3m"), nil)
			}
		}},
		{Name: "look-alike: the only Application is skipped", Story: func(s *Story) {
			s.App("shop", skipped)
			reconciles(s, nil)
			s.RunUntil("50m")
		}},
		{Name: "none takes it up, until its namespace is allowed", Story: func(s *Story) {
			s.Instance(&v1.Instance{Namespace: "argocd", Configured: true, OperatorResource: "farm"})
			app := s.App("shop", InInstance("team"), unseen)
			s.At("20m")
			app.Observed.ControllerNamespace = "argocd"
			app.BecomesSynced()
			s.RunUntil("30m")
		}, Want: []string{"10m15s opened " + controller + "warning likely", "20m15s resolved " + controller + "fixed"},
			WantText: []string{"Application team/shop", "spec.sourceNamespaces", "name=farm-application-controller"}},
		{Name: "a new Application is part of the controller's stall", Story: func(s *Story) {
			s.App("old")
			reconciles(s, nil)
			s.At("5m").App("shop", unseen)
			s.RunUntil("30m")
		}, Want: []string{"10m15s opened " + controller + "warning likely"}},
		{Name: "look-alike: none should take it up", Story: func(s *Story) {
			s.App("shop", unseen, skipped)
			s.RunUntil("1h")
		}},
	})
}
