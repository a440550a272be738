package deletionstuck_test

import (
	"testing"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules"
	. "github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruletest"
)

const (
	flush      = "cache.example.com/flush"
	postDelete = "post-delete-finalizer.argocd.argoproj.io"
	noProject  = `error getting app project "default": appproject.argoproj.io "default" not found`
)

func opened(cause, confidence string) []string {
	return []string{"5m0s opened deletion-stuck/" + cause + " warning " + confidence}
}

// shop is an Application that declares a Cache.
type shop struct {
	*Story
	app   *App
	cache *Object
}

func story(then func(s shop), options ...Option) func(*Story) {
	return func(s *Story) {
		app := s.App("shop", AutoPruning)
		cache := s.Object("cache.example.com/Cache", "sessions", append([]Option{AppliedBy(app)}, options...)...)
		app.Declares(cache)
		then(shop{Story: s, app: app, cache: cache})
		s.RunUntil("20m")
	}
}

func (s shop) terminate(object *Object, finalizers ...string) {
	object.Observed.DeletingSince, object.Observed.Finalizers = s.Timestamp(Hub), finalizers
	object.Publish()
}

// deleteLeaving begins the Application's deletion, with one object left in its status.
func (s shop) deleteLeaving(object *Object) {
	ref := object.Ref()
	s.app.Observed.Deletion = &v1.ApplicationDeletion{Remaining: []*v1.ResourceStatus{
		{Group: ref.GetGroup(), Kind: ref.GetKind(), Namespace: ref.GetNamespace(), Name: ref.GetName()},
	}}
	s.app.Delete()
}

func (s shop) hold() {
	s.deleteLeaving(s.cache)
	s.terminate(s.cache, "foregroundDeletion", flush)
}

func (s shop) fail(conditionType, message string) {
	condition := &v1.Condition{Type: conditionType, Message: message, Since: s.Timestamp(Hub)}
	s.app.Observed.Conditions = append(s.app.Observed.Conditions, condition)
	s.app.Publish()
}

func (s shop) deleteWith(finalizers ...string) {
	s.app.Observed.Object.Finalizers = finalizers
	s.app.Delete()
}

func TestAnApplication(t *testing.T) {
	RunCases(t, rules.All(), []Case{
		{
			Name: "a finalizer, until it is removed",
			Story: story(func(s shop) {
				s.hold()
				s.At("9m")
				s.cache.Delete()
				s.app.FinishDeletion()
			}),
			Want: append(opened("finalizer", "proven"), "9m0s resolved deletion-stuck/finalizer fixed"),
		},
		{
			Name:  "the fix removes only the operator's finalizer",
			Story: story(shop.hold),
			Want:  opened("finalizer", "proven"),
			WantText: []string{`kubectl -n tests patch cache.cache.example.com sessions --type json -p '[{"op":"test",` +
				`"path":"/metadata/finalizers/1","value":"` + flush + `"},{"op":"remove","path":"/metadata/finalizers/1"}]'`},
		},
		{
			Name:     "an object that no watcher reads",
			Story:    story(shop.hold, Unwatched),
			Want:     opened("finalizer", "likely"),
			WantText: []string{"Cache tests/sessions is still there", "No watcher could read the finalizers"},
		},
		{
			Name: "a claim that a pod uses",
			Story: story(func(s shop) {
				claim := s.Claim("data", "pv-1", AppliedBy(s.app))
				s.deleteLeaving(claim)
				s.terminate(claim, "kubernetes.io/pvc-protection")
			}),
			Want:     opened("finalizer", "proven"),
			WantText: []string{"kubectl -n tests describe persistentvolumeclaim data", "the data goes too"},
		},
		{
			Name:     "a foreign finalizer on the Application",
			Story:    story(func(s shop) { s.deleteWith("example.com/audit") }),
			Want:     opened("finalizer", "proven"),
			WantText: []string{"Application argocd/shop is held by the finalizer example.com/audit"},
		},
		{
			Name: "the project is gone",
			Story: story(func(s shop) {
				s.deleteLeaving(s.cache)
				s.fail("DeletionError", noProject)
				s.fail("InvalidSpecError", "Application referencing project default which does not exist")
			}),
			Want:     opened("project-missing", "proven"),
			WantText: []string{"Create AppProject default again", "unmanaged"},
		},
		{
			Name: "the project is back, and its error stays",
			Story: story(func(s shop) {
				s.hold()
				s.fail("DeletionError", noProject)
			}),
			Want: opened("finalizer", "proven"),
		},
		{
			Name: "a hook failed",
			Story: story(func(s shop) {
				s.deleteWith(postDelete + "/cleanup")
				s.fail("DeletionError", "post-delete hook(s) failed: tests/cleanup")
			}),
			Want:     opened("hook-failed", "proven"),
			WantText: []string{"a PostDelete hook failed", "tests/cleanup"},
		},
		{
			Name: "the hooks cannot be rendered",
			Story: story(func(s shop) {
				s.deleteWith(postDelete)
				s.fail("DeletionError", "failed to generate manifest: rpc error: app path does not exist")
			}),
			Want:     opened("hook-failed", "proven"),
			WantText: []string{"cannot render", "--refresh`. Then delete"},
		},
		{
			Name: "a hook does not finish",
			Story: story(func(s shop) {
				s.deleteWith("resources-finalizer.argocd.argoproj.io", "pre-delete-finalizer.argocd.argoproj.io")
				hook := s.Run("backup", AppliedBy(s.app), func(o *Object) { o.Observed.Hook = "PreDelete" })
				s.app.Drifts(hook)
				s.app.Observed.Unsettled[0].Hook = true
				s.app.Publish()
			}),
			Want:     opened("hook-failed", "proven"),
			WantText: []string{"a PreDelete hook has not finished", "Job tests/backup"},
		},
		{
			Name: "an operation runs, which is no sync-stuck",
			Story: story(func(s shop) {
				sync := s.Sync(s.app, Automatic)
				s.app.Delete()
				s.At("1m")
				sync.Observed.Message = "waiting for healthy state of cache.example.com/Cache/sessions"
				sync.Publish()
			}),
			Want:     opened("operation-running", "proven"),
			WantText: []string{"argocd app terminate-op argocd/shop"},
		},
		{
			Name: "the cluster is down, which is no argocd-degraded",
			Story: story(func(s shop) {
				s.app.Delete()
				s.app.FailsToCompare("failed to get cluster version: dial tcp 10.0.0.9:443: i/o timeout")
			}),
			Want: opened("cluster-unreachable", "proven"),
		},
		{
			Name: "the cluster refuses",
			Story: story(func(s shop) {
				s.deleteLeaving(s.cache)
				s.fail("DeletionError", `caches.cache.example.com "sessions" is forbidden: User "argocd" cannot delete`)
			}),
			Want:     opened("cluster-unreachable", "proven"),
			WantText: []string{"is forbidden"},
		},
		{
			Name: "another object was already gone, which is no fault of the cluster",
			Story: story(func(s shop) {
				s.hold()
				s.fail("DeletionError", `configmaps "settings" not found`)
			}, Unwatched),
			Want:     opened("finalizer", "likely"),
			WantText: []string{"Cache tests/sessions is still there"},
		},
		{
			Name: "another object's kind was already gone",
			Story: story(func(s shop) {
				s.hold()
				s.fail("DeletionError", "the server could not find the requested resource")
			}, Unwatched),
			Want: opened("finalizer", "likely"),
		},
		{
			Name: "an object was already gone, and then a hook does not finish",
			Story: story(func(s shop) {
				s.deleteWith(postDelete)
				s.fail("DeletionError", `deployments.apps "api" not found`)
			}),
			Want:     opened("hook-failed", "proven"),
			WantText: []string{"a PostDelete hook has not finished"},
		},
		{
			Name: "a hook's Namespace is gone",
			Story: story(func(s shop) {
				s.deleteWith(postDelete)
				s.fail("DeletionError", `namespaces "tests" not found`)
			}),
			Want:     opened("hook-failed", "proven"),
			WantText: []string{"cannot render or create", `namespaces "tests" not found`},
		},
		{
			Name: "only the child of an app of apps",
			Story: story(func(s shop) {
				parent := shop{Story: s.Story, app: s.App("parent")}
				parent.deleteLeaving(s.app.AsObject())
				s.hold()
			}),
			Want:     opened("finalizer", "proven"),
			WantText: []string{"The deletion of Application argocd/shop is stuck"},
		},
		{Name: "look-alike: 4 min", Story: story(func(s shop) {
			s.hold()
			s.At("4m")
			s.app.FinishDeletion()
		})},
		{Name: "look-alike: a second wave of 4 min", Story: story(func(s shop) {
			s.deleteLeaving(s.cache)
			s.At("4m")
			s.terminate(s.cache, flush)
			s.At("8m")
			s.cache.Delete()
			s.app.FinishDeletion()
		})},
		{Name: "look-alike: Delete=confirm", Story: story(func(s shop) {
			s.deleteLeaving(s.cache)
			s.app.Observed.Deletion.AwaitsConfirmation = true
			s.app.Publish()
		})},
		{Name: "look-alike: a hook runs as soon as a person has confirmed", Story: story(func(s shop) {
			s.deleteLeaving(s.cache)
			s.app.Observed.Deletion.AwaitsConfirmation = true
			s.app.Publish()
			s.At("10m")
			s.app.Observed.Deletion = nil
			s.app.Observed.Object.Finalizers = []string{postDelete}
			s.app.Publish()
			s.At("12m")
			s.app.FinishDeletion()
		})},
	})
}

func TestAPrunedObject(t *testing.T) {
	prune := func(s shop) {
		s.app.Observed.Health = "Progressing"
		s.app.RemovesFromGit(s.cache)
		sync := s.Sync(s.app, Automatic)
		s.terminate(s.cache, flush)
		sync.Prunes(s.cache).Succeeds()
	}
	goesAt := func(offset string) func(shop) {
		return func(s shop) {
			prune(s)
			s.At(offset)
			s.cache.Delete()
			s.app.BecomesSynced()
		}
	}
	RunCases(t, rules.All(), []Case{
		{
			Name:     "held for 9 min",
			Story:    story(goesAt("9m")),
			Want:     append(opened("finalizer", "proven"), "9m15s resolved deletion-stuck/finalizer fixed"),
			WantText: []string{"Cache tests/sessions is held by the finalizer " + flush, "4f2a91c"},
		},
		{
			Name: "unread, and held for longer than the state remembers a prune",
			Story: func(s *Story) {
				story(prune, Unwatched)(s)
				s.RunUntil("2h")
				s.RunUntil("3h")
			},
			Want: opened("finalizer", "likely"),
		},
		{Name: "look-alike: held for 4 min", Story: story(goesAt("4m"))},
		{Name: "look-alike: not pruned", Story: story(func(s shop) {
			s.app.RemovesFromGit(s.cache)
			s.Sync(s.app, Automatic).Reports(s.cache, "PruneSkipped", "ignored (no prune)").Succeeds()
		})},
	})
}
