package instancecollision_test

import (
	"testing"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rules"
	. "github.com/syncsleuth/syncsleuth/services/analyzer/ruletest"
)

const (
	risk    = "instance-collision/same-tracking warning likely"
	claimed = "instance-collision/same-tracking warning proven"
	pruning = "instance-collision/same-tracking critical proven"
	fixed   = "instance-collision/same-tracking fixed"
)

type settings struct{ version, method, key, id string }

func (c settings) at(s *Story, namespace string) {
	s.Instance(&v1.Instance{Namespace: namespace, Configured: true, Version: c.version, TrackingMethod: c.method, LabelKey: c.key, InstallationId: c.id})
}

// namesakes makes argocd/shop and, 10 s later, prod/shop.
func namesakes(s *Story, first, second settings, options ...AppOption) (a, b *App) {
	first.at(s, "argocd")
	second.at(s, "prod")
	a = s.App("shop", SelfHealing)
	return a, s.At("10s").App("shop", append(options, SelfHealing, InInstance("prod"))...)
}

var v2, v3 = settings{version: "2.11.2"}, settings{version: "3.5.1"}

func TestWhichSettingsCollide(t *testing.T) {
	t.Parallel()
	pair := func(name string, first, second settings, says ...string) Case {
		c := Case{Name: name, Story: func(s *Story) { namesakes(s, first, second) }, Says: says}
		if len(says) > 0 {
			c.Want = []string{"10s opened " + risk}
		}
		return c
	}
	old := settings{version: "2.11.2", method: "annotation"}
	Tell(t, rules.All(), []Case{
		pair("both by the default label", v2, v2, "kubectl -n prod patch configmap", "application.instanceLabelKey: prod.argocd.argoproj.io/instance", "Pause pruning first"),
		pair("both by annotation", v3, v3, `installationID: "prod"`),
		pair("the same installationID, which is the namespace", settings{version: "3.5.1", id: "prod"}, settings{version: "3.5.1", id: "prod"}, `installationID: "prod-2"`),
		pair("an installationID does nothing under label tracking", settings{version: "2.14.0"}, settings{version: "2.14.0", id: "prod"}, "instanceLabelKey"),
		pair("one version ignores the other's installationID", old, settings{version: "3.5.1", id: "prod"}, "kubectl -n argocd", "resourceTrackingMethod: label"),
		pair("one reads the label that the other only writes", v2, settings{version: "2.11.2", method: "annotation+label"}, "kubectl -n argocd"),
		pair("look-alike: label keys differ", v2, settings{version: "2.11.2", key: "prod/instance"}),
		pair("look-alike: one has an installationID", v3, settings{version: "3.5.1", id: "prod"}),
		pair("look-alike: the defaults of 2 and 3", v2, v3),
		pair("look-alike: a default that the version would decide", v2, settings{}),
	})
}

// fight has prod/shop prune an object of argocd/shop, which heals it, three times.
func fight(s *Story, a, b *App) *Object {
	web := s.Object("apps/Deployment", "web", Unseen)
	a.Declares(web)
	for range 3 {
		s.After("10s")
		b.Lists(web)
		s.Sync(b, SelfHeal).Reports(web, "Pruned", "pruned").Succeeds()
		b.Settles()
		a.Heals(web, "created")
		a.Settles()
	}
	return web
}

var fought = []string{
	"10s opened " + risk, "20s updated " + claimed, "20s updated " + pruning, "30s updated " + pruning + " x2", "40s updated " + pruning + " x3",
}

func TestACollisionFromStartToEnd(t *testing.T) {
	t.Parallel()
	Tell(t, rules.All(), []Case{
		{Name: "they prune, and neither the loop nor the prunes open before or after the fix", Story: func(s *Story) {
			a, b := namesakes(s, v2, v2)
			web := fight(s, a, b)
			settings{version: "2.11.2", key: "prod/instance"}.at(s.At("1m"), "prod")
			s.At("2m")
			a.Heals(web, "configured")
			a.Settles()
			s.Until("1h")
		}, Want: append(fought[:5:5], "1m30s resolved "+fixed), Says: []string{"pruned Deployment tests/web, which argocd/shop declares"}},
		{Name: "the fix is not done while objects have the old mark", Story: func(s *Story) {
			a, b := namesakes(s, v2, v2)
			own := s.Object("ConfigMap", "own", Unseen)
			b.Declares(own)
			a.Lists(own)
			settings{version: "2.11.2", key: "prod/instance"}.at(s.At("1m"), "prod")
			s.At("5m")
			a.Settles()
			s.Until("1h")
		}, Want: []string{"10s opened " + risk, "10s updated " + claimed, "5m30s resolved " + fixed}},
		{Name: "a chart writes the label that only one tracks by", Story: func(s *Story) {
			a, b := namesakes(s, v3, v2)
			fight(s, a, b)
			s.Until("1h")
		}, Want: append([]string{"20s opened " + claimed}, append(fought[2:5:5], "11m10s resolved "+fixed)...), Says: []string{"kubectl -n prod", "instanceLabelKey"}},
		{Name: "one is deleted", Story: func(s *Story) {
			a, _ := namesakes(s, v2, v2)
			s.At("1m")
			a.Goes()
			s.Until("5m")
		}, Want: []string{"10s opened " + risk, "1m30s resolved " + fixed}, Says: []string{"Only one Application"}},
		{Name: "one is pruned and its parent brings it back after the longest back-off", Story: func(s *Story) {
			a, _ := namesakes(s, v2, v2)
			s.App("root").Declares(a.AsObject())
			s.At("1m")
			a.Goes()
			s.At("6m").App("shop", SelfHealing)
			s.Until("1h")
		}, Want: []string{"10s opened " + risk}},
		{Name: "the children of two apps-of-apps share an object", Story: func(s *Story) {
			a, b := namesakes(s, v2, v2)
			staging, production := s.App("staging"), s.App("production", InInstance("prod"))
			a.Declares(staging.AsObject())
			b.Declares(production.AsObject())
			shared := s.Object("Secret", "shared", Unseen)
			staging.Declares(shared)
			production.Declares(shared)
			s.Until("5m")
		}, Want: []string{"10s opened " + risk}},
		{Name: "look-alike: namesakes on different clusters", Story: func(s *Story) { namesakes(s, v2, v2, DeployingTo("far")) }},
		{Name: "look-alike: namesakes in two namespaces of one instance", Story: func(s *Story) {
			s.App("shop")
			s.App("shop", InInstance("team"), func(app *v1.Application) { app.ControllerNamespace = "argocd" })
		}},
		{Name: "look-alike: an object moves between namesakes that track differently", Story: func(s *Story) {
			a, b := namesakes(s, v2, v3)
			web := s.Object("apps/Deployment", "web", Unseen)
			a.Declares(web)
			a.Drops(web)
			b.Declares(web)
			s.Until("5m")
		}},
	})
}
