package instancecollision_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules"
	. "github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruletest"
)

const (
	risk    = "instance-collision/same-tracking warning likely"
	proven  = "instance-collision/same-tracking warning proven"
	pruning = "instance-collision/same-tracking critical proven"
	quiet   = "instance-collision/same-tracking quiet"
	fixed   = "instance-collision/same-tracking fixed"
)

type settings struct{ version, method, key, id string }

func (c settings) at(s *Story, namespace string) {
	s.Instance(&v1.Instance{
		Namespace:      namespace,
		Configured:     true,
		Version:        c.version,
		TrackingMethod: c.method,
		LabelKey:       c.key,
		InstallationId: c.id,
	})
}

// sameNameApplications makes argocd/shop and, 10 s later, prod/shop.
func sameNameApplications(s *Story, first, second settings, options ...AppOption) (a, b *App) {
	first.at(s, "argocd")
	second.at(s, "prod")
	a = s.App("shop", SelfHealing)
	return a, s.At("10s").App("shop", append(options, SelfHealing, InInstance("prod"))...)
}

var v2, v3 = settings{version: "2.11.2"}, settings{version: "3.5.1"}

func TestWhichSettingsCollide(t *testing.T) {
	t.Parallel()
	pair := func(name string, first, second settings, says ...string) Case {
		c := Case{Name: name, Story: func(s *Story) { sameNameApplications(s, first, second) }, WantText: says}
		if len(says) > 0 {
			c.Want = []string{"10s opened " + risk}
		}
		return c
	}
	old := settings{version: "2.11.2", method: "annotation"}
	RunCases(t, rules.All(), []Case{
		pair("both by the default label", v2, v2,
			"kubectl -n prod patch configmap", `application.instanceLabelKey: "prod.argocd.argoproj.io/instance"`),
		pair("both by annotation", v3, v3, `installationID: "prod"`),
		pair("the same installationID, which is the namespace", settings{version: "3.5.1", id: "prod"},
			settings{version: "3.5.1", id: "prod"}, `installationID: "prod-2"`),
		pair("an installationID does nothing under label tracking", settings{version: "2.14.0"},
			settings{version: "2.14.0", id: "prod"}, "instanceLabelKey"),
		pair("one version ignores the other's installationID", old, settings{version: "3.5.1", id: "prod"},
			"kubectl -n argocd patch configmap", `resourceTrackingMethod: "label"`),
		pair("one reads the label that the other only writes", v2, settings{version: "2.11.2", method: "annotation+label"},
			"kubectl -n argocd patch configmap"),
		pair("look-alike: label keys differ", v2, settings{version: "2.11.2", key: "prod/instance"}),
		pair("look-alike: one has an installationID", v3, settings{version: "3.5.1", id: "prod"}),
		pair("look-alike: the defaults of 2 and 3", v2, v3),
		pair("look-alike: a default that the version would decide", v2, settings{}),
	})
}

// fight has prod/shop prune an object of argocd/shop, which heals it, three times.
func fight(s *Story, a, b *App) *Object {
	web := s.Object("apps/Deployment", "web", Unwatched)
	a.Declares(web)
	for range 3 {
		s.After("10s")
		b.ListsForPruning(web)
		s.Sync(b, SelfHeal).Reports(web, "Pruned", "pruned").Succeeds()
		b.BecomesSynced()
		a.SelfHeals(web, "created")
		a.BecomesSynced()
	}
	return web
}

var fought = []string{
	"10s opened " + risk, "20s updated " + proven, "20s updated " + pruning, "30s updated " + pruning + " x2",
	"40s updated " + pruning + " x3",
}

func TestACollisionFromStartToEnd(t *testing.T) {
	t.Parallel()
	RunCases(t, rules.All(), []Case{
		{Name: "they prune, and neither the loop nor the prunes open before or after the fix", Story: func(s *Story) {
			a, b := sameNameApplications(s, v2, v2)
			web := fight(s, a, b)
			settings{version: "2.11.2", key: "prod/instance"}.at(s.At("1m"), "prod")
			s.At("2m")
			a.SelfHeals(web, "configured")
			a.BecomesSynced()
			s.RunUntil("1h")
		}, Want: append(fought[:5:5], "1m30s resolved "+fixed),
			WantText: []string{"pruned Deployment tests/web, which argocd/shop declares"}},
		{Name: "the fix is not done while objects have the old mark", Story: func(s *Story) {
			a, b := sameNameApplications(s, v2, v2)
			own := s.Object("ConfigMap", "own", Unwatched)
			b.Declares(own)
			a.ListsForPruning(own)
			settings{version: "2.11.2", key: "prod/instance"}.at(s.At("1m"), "prod")
			s.At("5m")
			a.BecomesSynced()
			s.RunUntil("1h")
		}, Want: []string{"10s opened " + risk, "10s updated " + proven, "5m30s resolved " + fixed}},
		{Name: "a chart writes the label that only one tracks by", Story: func(s *Story) {
			a, b := sameNameApplications(s, v3, v2)
			fight(s, a, b)
			s.RunUntil("1h")
		}, Want: append([]string{"20s opened " + proven}, append(fought[2:5:5], "11m10s resolved "+quiet)...),
			WantText: []string{"kubectl -n prod patch configmap", "instanceLabelKey"}},
		{Name: "losing sight of a version fixes nothing", Story: func(s *Story) {
			sameNameApplications(s, v2, v2)
			settings{}.at(s.At("1m"), "prod")
			s.RunUntil("5m")
		}, Want: []string{"10s opened " + risk, "1m30s resolved " + quiet}},
		{Name: "one is deleted", Story: func(s *Story) {
			a, _ := sameNameApplications(s, v2, v2)
			s.At("1m")
			a.FinishDeletion()
			s.RunUntil("5m")
		}, Want: []string{"10s opened " + risk, "1m30s resolved " + fixed}, WantText: []string{"Only one Application"}},
		{Name: "one is pruned and its parent brings it back after the longest back-off", Story: func(s *Story) {
			a, _ := sameNameApplications(s, v2, v2)
			s.App("root").Declares(a.AsObject())
			s.At("1m")
			a.FinishDeletion()
			s.At("6m").App("shop", SelfHealing)
			s.RunUntil("1h")
		}, Want: []string{"10s opened " + risk}},
		{Name: "the children of two apps-of-apps share an object", Story: func(s *Story) {
			a, b := sameNameApplications(s, v2, v2)
			staging, production := s.App("staging"), s.App("production", InInstance("prod"))
			a.Declares(staging.AsObject())
			b.Declares(production.AsObject())
			shared := s.Object("Secret", "shared", Unwatched)
			staging.Declares(shared)
			production.Declares(shared)
			s.RunUntil("5m")
		}, Want: []string{"10s opened " + risk}},
		{
			Name:  "look-alike: namesakes on different clusters",
			Story: func(s *Story) { sameNameApplications(s, v2, v2, DeployingTo("far")) },
		},
		{Name: "look-alike: namesakes in two namespaces of one instance", Story: func(s *Story) {
			s.App("shop")
			s.App("shop", InInstance("team"), func(app *v1.Application) { app.ControllerNamespace = "argocd" })
		}},
		{Name: "look-alike: an object moves between namesakes that track differently", Story: func(s *Story) {
			a, b := sameNameApplications(s, v2, v3)
			web := s.Object("apps/Deployment", "web", Unwatched)
			a.Declares(web)
			a.RemovesFromGit(web)
			b.Declares(web)
			s.RunUntil("5m")
		}},
	})
}

func TestInstancesThatMayNotSeeEachOthersObjects(t *testing.T) {
	t.Parallel()
	apart := func(s *Story, version settings) (a, b *App) {
		return sameNameApplications(s, version, version, func(app *v1.Application) { app.Destination.Namespace = "prod" })
	}
	RunCases(t, rules.All(), []Case{
		{Name: "look-alike: each keeps to its own namespaces", Story: func(s *Story) {
			apart(s, v3)
			s.RunUntil("1h")
		}},
		{Name: "one lists an object in the other's namespace", Story: func(s *Story) {
			a, b := apart(s, v3)
			web := s.Object("apps/Deployment", "web", Unwatched)
			a.Declares(web)
			s.At("20s")
			b.ListsForPruning(web)
			s.At("1m")
			b.BecomesSynced()
			s.RunUntil("1h")
		}, Want: []string{"20s opened " + proven}},
		{Name: "their versions are not known", Story: func(s *Story) {
			a, b := apart(s, settings{})
			web := s.Object("apps/Deployment", "web", Unwatched)
			a.Declares(web)
			b.ListsForPruning(web)
			settings{key: "prod/instance", id: "prod"}.at(s.At("1m"), "prod")
			b.BecomesSynced()
			s.RunUntil("1h")
		}, Want: []string{"10s opened " + proven, "1m30s resolved " + fixed},
			WantText: []string{`installationID: "prod"`, "instanceLabelKey"}},
	})
}

func TestTheFixDoesNotChangeWhileItIsApplied(t *testing.T) {
	t.Parallel()
	s := New(t, rules.All())
	a, b := sameNameApplications(s, v2, v2)
	own := s.Object("ConfigMap", "own", Unwatched)
	b.Declares(own)
	a.ListsForPruning(own)
	s.At("1m")
	for _, app := range []*App{a, b} {
		app.Observed.Policy.Prune = false
		app.Publish()
	}
	settings{version: "2.11.2", key: "prod/instance"}.at(s.At("2m"), "prod")
	s.RunUntil("10m")

	events := s.Findings()
	first, last := events[0].Data.(*v1.Finding), events[len(events)-1].Data.(*v1.Finding)
	require.Contains(t, Text(last), "The instance prod changed")
	assert.True(t, proto.Equal(first.GetFix(), last.GetFix()), Text(last))
	for _, evidence := range first.GetEvidence() {
		assert.Contains(t, Text(last), evidence.GetText())
	}
	assert.Contains(t, last.GetFix().GetSteps()[0], "kubectl -n argocd patch applications.argoproj.io shop")
	assert.Contains(t, last.GetFix().GetSteps()[1], "kubectl -n prod patch applications.argoproj.io shop")
	for _, step := range last.GetFix().GetSteps() {
		assert.LessOrEqual(t, strings.Count(step, "kubectl"), 1, step)
	}
}

func TestAnOldMarkThatShowsOnlyAfterTheSettingChanged(t *testing.T) {
	t.Parallel()
	story := func(listed string) func(*Story) {
		return func(s *Story) {
			a, b := sameNameApplications(s, v3, v3)
			own := s.Object("ConfigMap", "own", Unwatched)
			b.Declares(own)
			settings{version: "3.5.1", id: "prod"}.at(s.At("1m"), "prod")
			s.At(listed)
			a.ListsForPruning(own)
			s.At("3m")
			a.BecomesSynced()
			s.RunUntil("1h")
		}
	}
	advice := []string{"some keep the old mark", "kubectl -n prod patch configmap"}
	RunCases(t, rules.All(), []Case{
		{Name: "while the finding is open", Story: story("1m1s"), WantText: advice,
			Want: []string{"10s opened " + risk, "1m1s updated " + proven, "3m30s resolved " + fixed}},
		{Name: "after it was resolved", Story: story("2m"), WantText: advice,
			Want: []string{"10s opened " + risk, "1m30s resolved " + fixed, "2m0s opened " + proven, "3m30s resolved " + fixed}},
	})
}

func TestEveryContestedChildIsExplained(t *testing.T) {
	t.Parallel()
	s := New(t, rules.All())
	a, b := sameNameApplications(s, v2, v2)
	var children []*Object
	var last *App
	for i := range 60 {
		last = s.App("child-"+strconv.Itoa(i), SelfHealing)
		children = append(children, last.AsObject())
	}
	a.Declares(children...)
	b.ListsForPruning(children...)
	s.At("1m").Sync(last, Manual).End("Failed")
	s.RunUntil("5m")
	s.Expect("10s opened "+risk, "10s updated "+proven)
}
