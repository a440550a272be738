package volumedeleted_test

import (
	"fmt"
	"testing"

	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules"
	. "github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruletest"
)

const critical = "1m0s opened volume-deleted/pruned critical proven"

// shop is an Application that declares a claim, bound to the volume pv-1.
type shop struct {
	*Story
	app           *App
	claim, volume *Object
}

// story begins at 1 min, when the commit arrives.
func story(reclaimPolicy string, then func(s shop), options ...Option) func(*Story) {
	return func(s *Story) {
		app := s.App("shop", AutoPruning)
		claim := s.Claim("data", "pv-1", append([]Option{AppliedBy(app)}, options...)...)
		app.Declares(claim)
		var volume *Object
		if reclaimPolicy != "" {
			volume = s.Volume(claim, reclaimPolicy)
		}
		then(shop{Story: s.At("1m"), app: app, claim: claim, volume: volume})
		s.RunUntil("20m")
	}
}

func (s shop) prune() {
	s.app.RemovesFromGit(s.claim)
	s.Sync(s.app, Automatic).Prunes(s.claim).Succeeds()
}

func (s shop) pruneAndRemove() {
	s.prune()
	s.claim.Delete()
	s.app.BecomesSynced()
}

func (s shop) terminate() {
	s.claim.Observed.DeletingSince = s.Timestamp(Hub)
	s.claim.Observed.Finalizers = []string{"kubernetes.io/pvc-protection"}
	s.claim.Publish()
}

func TestPruned(t *testing.T) {
	RunCases(t, rules.All(), []Case{
		{
			Name: "renamed, and the volume goes",
			Story: story("Delete", func(s shop) {
				s.prune()
				s.app.Declares(s.Claim("shop-data", "pv-2", AppliedBy(s.app)))
				s.claim.Delete()
				s.volume.Delete()
			}),
			Want:     []string{critical},
			WantText: []string{"at 4f2a91c: its volume pv-1 has been deleted", "created shop-data", "snapshot"},
		},
		{
			Name:     "a pod holds it, which is no deletion-stuck",
			Story:    story("Delete", shop.prune),
			Want:     []string{critical},
			WantText: []string{"do not restart them", `kubectl patch pv pv-1 -p '{"spec":{"persistentVolumeReclaimPolicy"`},
		},
		{
			Name: "retained, and bound again",
			Story: story("Retain", func(s shop) {
				s.pruneAndRemove()
				s.At("5m")
				s.volume.Observed.Volume.BoundTo = s.Claim("data", "pv-1", AppliedBy(s.app)).Ref()
				s.volume.Publish()
			}),
			Want: []string{
				"1m0s opened volume-deleted/pruned warning proven", "5m0s resolved volume-deleted/pruned fixed",
			},
			WantText: []string{`{"claimRef":{"name":"data","uid":null`},
		},
		{
			Name:     "the volume is not watched",
			Story:    story("", shop.pruneAndRemove),
			Want:     []string{critical},
			WantText: []string{"reclaim policy is not known"},
		},
		{
			Name:     "from the hub alone",
			Story:    story("", shop.pruneAndRemove, Unwatched),
			Want:     []string{"1m15s opened volume-deleted/pruned critical likely"},
			WantText: []string{"No watcher reads it", "kubectl get pv | grep -F ' tests/data '"},
		},
		{
			Name: "with its Namespace",
			Story: story("Delete", func(s shop) {
				namespace := s.Object("Namespace", Namespace, AppliedBy(s.app))
				s.app.ListsForPruning(namespace)
				s.Sync(s.app, Automatic).Prunes(namespace).Succeeds()
				s.At("1m5s")
				s.claim.Delete()
				namespace.Delete()
			}),
			Want:     []string{"1m5s opened volume-deleted/pruned critical proven"},
			WantText: []string{"with its Namespace", "and their Namespaces"},
		},
		{
			Name: "among many objects, which is no mass-deletion",
			Story: story("Delete", func(s shop) {
				s.app.RemovesFromGit(s.claim)
				sync := s.Sync(s.app, Automatic).Prunes(s.claim)
				for i := range 30 {
					sync.Prunes(s.Object("ConfigMap", fmt.Sprint("settings-", i), AppliedBy(s.app)))
				}
				sync.Succeeds()
			}),
			Want:     []string{critical},
			WantText: []string{"pruned 31 objects in all"},
		},
		{
			Name: "an operator's claim is runtime-object-pruned",
			Story: story("Delete", func(s shop) {
				claim := s.Claim("data-0", "pv-2", Labelled(s.app))
				s.app.ListsForPruning(claim)
				s.Sync(s.app, Automatic).Prunes(claim).Succeeds()
				claim.Delete()
			}),
			Want: []string{"1m0s opened runtime-object-pruned/inherited-tracking critical proven"},
		},
	})
}

func TestTheFindingOutlastsTheClaimsHistory(t *testing.T) {
	RunCases(t, rules.All(), []Case{{
		Name: "for a day",
		Story: func(s *Story) {
			story("Delete", shop.pruneAndRemove)(s)
			s.RunUntil("3h")
			s.RunUntil("30h")
		},
		Want:     []string{critical, "24h1m0s resolved volume-deleted/pruned quiet"},
		WantText: []string{"pv-1"},
	}})
}

func TestReplaced(t *testing.T) {
	const recreated = "persistentvolumeclaim \"data\" deleted\npersistentvolumeclaim/data replaced"
	replace := func(s shop) {
		s.app.Drifts(s.claim)
		sync := s.Sync(s.app, Automatic)
		s.claim.Delete()
		sync.Reports(s.claim, "Synced", recreated).Succeeds()
	}
	RunCases(t, rules.All(), []Case{
		{
			Name:     "by a forced sync",
			Story:    story("Delete", replace),
			Want:     []string{"1m15s opened volume-deleted/replaced critical likely"},
			WantText: []string{"data-restored", "take data out of Git", "Keep Force=true away"},
		},
		{
			Name:  "from the hub alone",
			Story: story("", replace, Unwatched),
			Want:  []string{"1m15s opened volume-deleted/replaced critical likely"},
		},
		{
			Name: "the sync waits for the claim to go",
			Story: story("Delete", func(s shop) {
				s.app.Drifts(s.claim)
				s.Sync(s.app, Automatic)
				s.terminate()
			}),
			Want:     []string{"1m15s opened volume-deleted/replaced critical likely"},
			WantText: []string{"Retain the volume now"},
		},
		{
			Name: "look-alike: a person deletes it during a sync that then only applies it",
			Story: story("Delete", func(s shop) {
				s.app.Drifts(s.claim)
				sync := s.Sync(s.app, Automatic)
				s.terminate()
				sync.Reports(s.claim, "Synced", "persistentvolumeclaim/data configured").Succeeds()
			}),
		},
	})
}

func TestLookAlikes(t *testing.T) {
	neverBound := func(o *Object) { o.Observed.Claim.Bound = false }
	RunCases(t, rules.All(), []Case{
		{Name: "Prune=false", Story: story("Delete", func(s shop) {
			s.app.RemovesFromGit(s.claim)
			s.Sync(s.app, Automatic).Reports(s.claim, "PruneSkipped", "ignored (no prune)").Succeeds()
		})},
		{Name: "never bound", Story: story("", shop.pruneAndRemove, neverBound)},
		{Name: "never bound, from the hub alone", Story: func(s *Story) {
			app := s.App("shop", AutoPruning)
			app.Observed.Health = "Progressing"
			app.Publish()
			claim := s.Claim("data", "", Unwatched)
			app.Declares(claim)
			shop{Story: s.At("1m"), app: app, claim: claim}.pruneAndRemove()
			s.RunUntil("20m")
		}},
		{Name: "a person deletes it, and a self-heal makes another", Story: story("Delete", func(s shop) {
			s.claim.Delete()
			s.app.SelfHeals(s.claim, "created")
		})},
		{Name: "a person deletes it before the prune", Story: story("Delete", func(s shop) {
			s.terminate()
			s.At("2m")
			s.pruneAndRemove()
		})},
		{Name: "the Application is deleted", Story: story("Delete", func(s shop) {
			s.app.Delete()
			s.claim.Delete()
			s.app.FinishDeletion()
		})},
		{Name: "a StatefulSet's claim goes with a pruned Namespace", Story: story("Delete", func(s shop) {
			claim, namespace := s.Claim("data-db-0", "pv-2"), s.Object("Namespace", Namespace, AppliedBy(s.app))
			s.app.ListsForPruning(namespace)
			s.Sync(s.app, Automatic).Prunes(namespace).Succeeds()
			claim.Delete()
			namespace.Delete()
		})},
	})
}
