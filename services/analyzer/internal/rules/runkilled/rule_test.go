package runkilled_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules"
	. "github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruletest"
)

const (
	killed  = "run-killed/inherited-tracking critical proven"
	deleted = "run-failed/deleted info likely"
)

func TestWhoEndedTheRun(t *testing.T) {
	t.Parallel()
	RunCases(t, rules.All(), []Case{
		{Name: "pruned mid-step, and every event delivered twice", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			job := s.Run("smoke-1", Labelled(shop))
			s.At("40s").Sync(shop, SelfHeal).Prunes(job).Succeeds()
			s.Redeliver()
		}, Want: []string{"40s opened " + killed}, WantText: []string{`40 s into the step "Run tests"`}},
		{Name: "two are pruned, and the third is protected", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			s.At("1s")
			for _, name := range []string{"smoke-1", "smoke-2"} {
				job := s.Run(name, Labelled(shop))
				s.Sync(shop, SelfHeal).Prunes(job).Succeeds()
			}
			s.At("1m").Run("smoke-3", Labelled(shop), Protected)
		}, Want: []string{
			"1s opened " + killed, "1s updated " + killed + " x2", "1m0s resolved run-killed/inherited-tracking fixed",
		}, WantText: []string{"has killed 2 runs"}},
		{Name: "one workflow of two is protected, and a day goes by", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			smoke, load := s.Run("smoke-1", Labelled(shop)), s.Run("load-1", Labelled(shop))
			s.At("1s").Sync(shop, SelfHeal).Prunes(smoke).Prunes(load).Succeeds()
			s.At("1m").Run("smoke-2", Labelled(shop), Protected)
			s.At("25h").Heartbeat()
		}, Want: []string{
			"1s opened " + killed + " x2", "24h0m1s resolved run-killed/inherited-tracking quiet",
		}, WantText: []string{"24 h"}},
		{Name: "Prune=false alone is no fix, and annotation tracking is", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			job := s.Run("smoke-1", Labelled(shop))
			s.At("1s").Sync(shop, SelfHeal).Prunes(job).Succeeds()
			s.At("1m").Run("smoke-2", Labelled(shop), func(o *Object) {
				o.Observed.SyncOptions = []string{"Prune=false"}
			}).Passes()
			s.At("2m").Instance(&v1.Instance{
				Namespace:      "argocd",
				Version:        "2.11.2",
				Configured:     true,
				TrackingMethod: "annotation",
			})
			s.At("3m").Run("smoke-3", Labelled(shop))
		}, Want: []string{"1s opened " + killed, "3m0s resolved run-killed/inherited-tracking fixed"},
			WantText: []string{"does not take Job tests/smoke-3"}},
		{Name: "the sync was never seen running", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			job := s.Run("smoke-1", Labelled(shop))
			s.At("5s")
			job.DeleteInForeground()
			sync := s.Sync(shop, SelfHeal).Reports(job, "Pruned", "pruned")
			sync.Observed.Phase, sync.Observed.FinishedAt = "Succeeded", s.Timestamp(Hub)
			s.Emit(Hub, event.SyncFinished, sync.Observed)
		}, Want: []string{"5s opened " + killed}},
		{Name: "only a list shows the sync, which began in the same second as the last and so has its id",
			Story: func(s *Story) {
				shop := s.App("shop", SelfHealing)
				first := s.At("5s").Sync(shop, Manual)
				first.Succeeds()
				first.Prunes(s.Run("smoke-1", Labelled(shop))).Relist(shop)
			}, Want: []string{"5s opened " + killed}},
		{Name: "a new watcher lists the sync under another id", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			job := s.Run("smoke-1", Labelled(shop))
			sync := s.At("5s").Sync(shop, SelfHeal).Prunes(job)
			sync.Succeeds()
			job.Delete()
			s.At("6s").Run("smoke-1", Labelled(shop)).DeleteInForeground()
			sync.Observed.Id = "the first of its second"
			sync.Relist(shop)
			s.RunUntil("1m")
		}, Want: []string{"5s opened " + killed, "21s opened " + deleted}},
		{Name: "the risk was open first", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			job := s.Run("smoke-1", Labelled(shop))
			shop.ListsForPruning(job)
			s.At("1m").Sync(shop, SelfHeal).Prunes(job).Succeeds()
		}, Want: []string{
			"15s opened prune-risk/inherited-tracking warning proven", "1m0s opened " + killed,
			"1m0s resolved prune-risk/inherited-tracking superseded",
		}, WantText: []string{"Another finding explains it"}},
		{Name: "the sync reports long after it deleted", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			job := s.Run("smoke-1", Labelled(shop))
			sync := s.At("5s").Sync(shop, Automatic).Prunes(job)
			s.At("1m")
			sync.Succeeds()
		}, Want: []string{"20s opened " + deleted, "1m0s opened " + killed, "1m0s resolved run-failed/deleted superseded"}},
		{Name: "a person got there first during the sync, and the audit log says so late", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			job := s.Run("smoke-1", Labelled(shop))
			s.At("5s").Sync(shop, Automatic).Prunes(job).Succeeds()
			s.At("35s")
			job.Audit(Person, "5s")
		}, Want: []string{
			"5s opened " + killed,
			"35s resolved run-killed/inherited-tracking retracted",
			"35s opened run-failed/deleted info proven",
		},
			WantText: []string{Person + " deleted Job tests/smoke-1, not Argo CD"}},
		{Name: "look-alike: deleted just before the sync that lists it as pruned", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			job := s.Run("smoke-1", Labelled(shop))
			s.At("5s")
			job.DeleteInForeground()
			s.Sync(shop, SelfHeal).Prunes(job).Succeeds()
		}, Want: []string{"5s opened " + deleted}, WantText: []string{"its deletion had already begun"}},
		{Name: "look-alike: deleted during a dry run", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			job := s.Run("smoke-1", Labelled(shop))
			sync := s.At("5s").Sync(shop, Manual)
			job.Delete()
			sync.Reports(job, "Pruned", "pruned (dry run)").Succeeds()
		}, Want: []string{"5s opened " + deleted}},
		{Name: "look-alike: pruned after it passed", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			job := s.Run("smoke-1", Labelled(shop))
			job.Passes()
			s.At("5s").Sync(shop, SelfHeal).Prunes(job).Succeeds()
		}},
		{Name: "look-alike: an earlier Job of the same name was pruned", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			first := s.Run("smoke", Labelled(shop))
			first.Passes()
			s.At("5s").Sync(shop, SelfHeal).Prunes(first).Succeeds()
			first.Delete()
			s.Run("smoke", Labelled(shop)).Delete()
		}, Want: []string{"5s opened " + deleted}},
		{Name: "look-alike: a list repeats the prune of an earlier Job of the same name", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			first := s.Run("smoke", Labelled(shop))
			first.Passes()
			sync := s.Sync(shop, SelfHeal).Prunes(first)
			sync.Succeeds()
			first.Delete()
			s.RunUntil("2h")
			s.Run("smoke", Labelled(shop)).Delete()
			s.At("2h1m")
			sync.Relist(shop)
		}, Want: []string{"2h0m15s opened " + deleted}},
		{Name: "look-alike: only a list shows the end of the sync that pruned its namesake", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			sync := s.Sync(shop, SelfHeal).Prunes(s.Run("smoke", Labelled(shop), Unwatched))
			sync.Observed.Phase, sync.Observed.FinishedAt = "Succeeded", s.Timestamp(Hub)
			s.At("10m").Run("smoke", Labelled(shop)).Delete()
			s.At("11m")
			sync.Relist(shop)
		}, Want: []string{"10m15s opened " + deleted}},
		{Name: "its engine's webhook called it aborted first", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			job := s.Run("smoke-1", Labelled(shop))
			sync := s.At("5s").Sync(shop, SelfHeal)
			s.Emit(Hub, event.RunObserved,
				&v1.RunObservation{Run: &v1.Run{Id: job.Run.GetId(), Status: v1.RunStatus_RUN_STATUS_ABORTED}})
			sync.Prunes(job).Succeeds()
		}, Want: []string{"5s opened " + killed}},

		{Name: "removed from Git", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			job := s.Run("backfill", AppliedBy(shop))
			shop.Declares(job)
			shop.RemovesFromGit(job)
			s.At("5s").Sync(shop, Automatic).Prunes(job).Succeeds()
		}, Want: []string{"5s opened run-killed/removed-from-git warning proven"},
			WantText: []string{"which Git no longer declares"}},
		{Name: "its CronJob is removed from Git", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			cron := s.Object("batch/CronJob", "report", AppliedBy(shop))
			job := s.Run("report-1", OwnedBy(cron))
			s.At("5s").Sync(shop, Automatic).Prunes(cron).Succeeds()
			job.Delete()
		}, Want: []string{"5s opened run-killed/removed-from-git warning proven"},
			WantText: []string{"pruned CronJob tests/report"}},
		{Name: "look-alike: deleted well before its CronJob was pruned", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			cron := s.Object("batch/CronJob", "report", AppliedBy(shop))
			s.Run("report-1", OwnedBy(cron)).Delete()
			s.At("5s").Sync(shop, Automatic).Prunes(cron).Succeeds()
		}, Want: []string{"5s opened " + deleted}},
		{Name: "its Namespace, which no watcher reads, is pruned, and its pod goes first", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			namespace := s.Object("Namespace", Namespace, Unwatched)
			shop.Declares(namespace)
			job := s.Run("e2e")
			shop.RemovesFromGit(namespace)
			s.At("5s").Sync(shop, Automatic).Prunes(namespace).Succeeds()
			s.At("10s")
			job.Fails(v1.FailureCause_FAILURE_CAUSE_DELETED)
			s.At("1m").Heartbeat()
		}, Want: []string{"25s opened run-killed/removed-from-git warning likely"},
			WantText: []string{"pruned Namespace tests"}},
		{Name: "look-alike: the first list shows that its Namespace was pruned long ago", Story: func(s *Story) {
			then := s.Timestamp(Hub)
			s.At("24h").App("shop", SelfHealing)
			s.Emit(Hub, event.SyncObserved, &v1.Sync{
				Application: &v1.ApplicationRef{Namespace: "argocd", Name: "shop"}, Listed: true, Phase: "Succeeded",
				StartedAt: then, FinishedAt: then,
				Results: []*v1.ResourceResult{{Kind: "Namespace", Name: Namespace, Status: "Pruned"}},
			})
			s.After("1m").Run("e2e").Delete()
		}, Want: []string{"24h1m0s opened " + deleted}},

		{Name: "replaced twice by one sync", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			job := s.Run("migrate", AppliedBy(shop))
			shop.Declares(job)
			sync := s.At("5s").Sync(shop, Automatic)
			job.Delete()
			s.Run("migrate", AppliedBy(shop)).Delete()
			sync.Reports(s.Run("migrate", AppliedBy(shop)), "Synced",
				"job.batch \"migrate\" deleted\njob.batch/migrate replaced").Succeeds()
			s.At("30s").Heartbeat()
			job.Audit(ArgoCD, "5s")
		}, Want: []string{
			"20s opened run-killed/replaced warning likely", "30s updated run-killed/replaced warning proven",
		}, WantText: []string{"Replace", "Once no run is under way", "Sync once more"}},
		{Name: "a hook that still runs is replaced by the next sync", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			hook := func(o *Object) { o.Observed.Hook = "PreSync" }
			job := s.Run("migrate", AppliedBy(shop), hook)
			sync := s.At("5s").Sync(shop, Automatic)
			job.Delete()
			sync.Reports(s.Run("migrate", AppliedBy(shop), hook), "Synced", "created").Publish()
		}, Want: []string{"5s opened run-killed/replaced warning likely"}, WantText: []string{
			"BeforeHookCreation", "delete Job migrate by hand",
		}},
		{Name: "look-alike: a person deletes it during a sync that then recreates it", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			job := s.Run("migrate", AppliedBy(shop))
			shop.Declares(job)
			sync := s.At("5s").Sync(shop, Automatic)
			job.Delete()
			sync.Reports(s.Run("migrate", AppliedBy(shop)), "Synced", "job.batch/migrate created").Succeeds()
		}, Want: []string{"5s opened " + deleted}},

		{Name: "its Application is deleted", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			job := s.Run("backfill", AppliedBy(shop))
			s.At("5s")
			shop.Delete()
			job.DeleteInForeground()
		}, Want: []string{"5s opened run-killed/application-deleted warning likely"}, WantText: []string{"Delete=false"}},
		{Name: "look-alike: its Application is deleted without the finalizer", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			job := s.Run("backfill", AppliedBy(shop))
			shop.Observed.Object.Finalizers = nil
			shop.Delete()
			job.Delete()
		}, Want: []string{"0s opened " + deleted}},
		{Name: "look-alike: it vanishes unwatched, long after its Application was deleted and made again",
			Story: func(s *Story) {
				s.App("shop").FinishDeletion()
				shop := s.At("1m").App("shop")
				s.Heartbeat().At("24h").Run("backfill", AppliedBy(shop))
				s.Emit(Hub, event.SnapshotFinished, &v1.Snapshot{Group: "batch", Kind: "Job", ResourceVersion: s.NextVersion()})
			}, Want: []string{"24h0m0s opened " + deleted}},
		{Name: "look-alike: deleted before its Application", Story: func(s *Story) {
			shop := s.App("shop", SelfHealing)
			s.Run("backfill", AppliedBy(shop)).DeleteInForeground()
			shop.Delete()
		}, Want: []string{"0s opened " + deleted}},
	})
}

func TestEveryKillOfOneNameCounts(t *testing.T) {
	t.Parallel()
	s := New(t, rules.All())
	shop := s.App("shop", SelfHealing)
	want := []string{"1m0s opened " + killed}
	for i := 1; i <= 12; i++ {
		job := s.After("1m").Run("smoke", Labelled(shop))
		shop.ListsForPruning(job) // It comes back so soon that the status never stops listing it.
		for range 3 {
			s.Sync(shop, SelfHeal).Prunes(job).Succeeds()
		}
		job.Delete()
		if i > 1 {
			want = append(want, fmt.Sprintf("%dm0s updated %s x%[1]d", i, killed))
		}
	}
	shop.BecomesSynced()
	s.RunUntil("3h")
	s.Expect(want...)
}

func TestAcrossClusters(t *testing.T) {
	t.Parallel()
	const edge = "edge"
	tests := []struct {
		name, late string
		skew       time.Duration
		want       v1.Confidence
	}{
		{name: "in step", want: v1.Confidence_CONFIDENCE_PROVEN},
		{name: "the hub is late", late: Hub, want: v1.Confidence_CONFIDENCE_PROVEN},
		{name: "the workload cluster is late", late: edge, want: v1.Confidence_CONFIDENCE_PROVEN},
		{name: "its clock is ahead", skew: 30 * time.Second, want: v1.Confidence_CONFIDENCE_LIKELY},
		{name: "its clock is behind", skew: -30 * time.Second, want: v1.Confidence_CONFIDENCE_LIKELY},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			s := New(t, rules.All())
			s.Skew[edge] = tt.skew
			shop := s.App("shop", SelfHealing, DeployingTo(edge))
			s.RunLive("1m", Hub, edge)
			if tt.late != "" {
				s.DelayEvents(tt.late)
			}
			job := s.Run("smoke-1", Labelled(shop), In(edge))
			s.Sync(shop, SelfHeal).Prunes(job).Succeeds()
			s.RunLive("1m45s", Hub, edge).DeliverDelayed(tt.late)
			s.RunLive("3m", Hub, edge)

			findings := s.Findings()
			for _, e := range findings {
				f := e.Data.(*v1.Finding)
				assert.Equal(t, []any{"run-killed", tt.want, uint32(1)}, []any{f.GetRule(), f.GetConfidence(), f.GetCount()})
			}
			assert.NotEmpty(t, findings)
		})
	}
}

func TestAPersonInAnotherClusterIsNotTakenForASkewedClock(t *testing.T) {
	t.Parallel()
	s := New(t, rules.All())
	shop := s.App("shop", SelfHealing, DeployingTo("edge"))
	job := s.Run("smoke-1", Labelled(shop), In("edge"))
	job.DeleteInForeground()
	s.RunLive("10s", Hub, "edge").Sync(shop, Manual).Prunes(job).Succeeds()
	s.Expect("10s opened " + deleted)
}

func TestFromTheHubAlone(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name, health string
		declared     bool
		want         []string
	}{
		{"running", "Progressing", false, []string{"20s opened run-killed/inherited-tracking critical likely"}},
		{"health is not reported", "", false, []string{"20s opened run-killed/inherited-tracking critical likely"}},
		{"running when it left Git", "Progressing", true, []string{"20s opened run-killed/removed-from-git warning likely"}},
		{"look-alike: finished", "Healthy", false, nil},
		{"look-alike: left Git, and health is not reported", "", true, nil},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			s := New(t, rules.All())
			shop := s.App("shop", SelfHealing, DeployingTo("edge"))
			job := s.Run("smoke-1", Unwatched, func(o *Object) { o.Health = tt.health })
			s.At("4s")
			if tt.declared {
				shop.Declares(job)
			}
			shop.RemovesFromGit(job)
			s.At("5s").Sync(shop, SelfHeal).Prunes(job).Succeeds()
			s.At("7s").Sync(shop, SelfHeal).Prunes(job).Succeeds() // It still terminates.
			shop.ListsForPruning()
			s.At("1m").Heartbeat()
			for _, f := range s.Expect(tt.want...) {
				assert.Contains(t, Text(f), "No watcher saw it in cluster edge")
			}
		})
	}
}
