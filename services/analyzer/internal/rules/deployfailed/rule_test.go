package deployfailed_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules"
	. "github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruletest"
)

const pullOpens = "11m0s opened deploy-failed/image-pull warning proven"

// broken returns an Application whose deploy at 10m names a tag that does not exist.
func broken(s *Story, kind string) *shop {
	x := serving(s, "shop", kind)
	s.At("10m")
	x.deploys(bad, newTag()).api.Fails(noSuchTag())
	return x
}

// Each cause opens after its time, and gives nothing if the pods come up a second sooner.
func TestCausesAndTheirLookAlikes(t *testing.T) {
	const config, volume = v1.PodCause_POD_CAUSE_MISSING_CONFIG, v1.PodCause_POD_CAUSE_VOLUME_PENDING
	withClaim := func(message string) *v1.PodProblem {
		return &v1.PodProblem{Cause: volume, Message: message, Claim: "uploads", StorageClass: "fast"}
	}
	killed := ends(v1.PodCause_POD_CAUSE_LIVENESS_PROBE, 3)
	killed.Message = "Liveness probe failed: HTTP probe failed with statuscode: 500"
	logged := crashes(3)
	logged.LogLines = []string{"starting", "panic: nil map"}
	var cases []Case
	for i, row := range []struct {
		cause   string
		minutes time.Duration
		problem *v1.PodProblem
		text    string
	}{
		{"image-pull", 1, noSuchTag(), "shop-api in shop has not come up at bbbbbbb: the image api:2.7 does not exist"},
		{"image-pull", 1, registryDown(), "the registry registry.example.com cannot be reached"},
		{"image-pull", 1, pullFails("401 Unauthorized"), "denies access to the image api:2.7"},
		{"image-pull", 1, pullFails("429 Too Many Requests"), "limits the rate of pulls"},
		{"image-pull", 1, pullFails("no match for platform in manifest: not found"), "not built for the node's platform"},
		{"missing-config", 1, problem(config, `secret "mail" not found`), "the Secret mail does not exist"},
		{"missing-config", 1, problem(config, "couldn't find key url in ConfigMap tests/db"), "tests/db has no key url"},
		{"pods-rejected", 1, rejected("exceeded quota: budget, requested: pods=1"), "the quota budget has no room"},
		{"pods-rejected", 1, rejected(`violates PodSecurity "restricted:latest"`), "Pod Security forbids the pods"},
		{"pods-rejected", 1, rejected(`serviceaccount "api" not found`), "the ServiceAccount api does not exist"},
		{"pods-rejected", 1, rejected(`admission webhook "v.example.com" denied the request`), "v.example.com denies"},
		{"crash-loop", 1, logged, "The last lines of container app: starting | panic: nil map"},
		{"out-of-memory", 1, ends(v1.PodCause_POD_CAUSE_OUT_OF_MEMORY, 3), "out of memory at its limit of 96Mi"},
		{"liveness-probe", 1, killed, "whose liveness probe gets HTTP 500"},
		{"unschedulable", 5, noRoom(), "no node has enough cpu"},
		{"volume-pending", 5, withClaim(`storageclass.storage.k8s.io "fast" not found`), "fast, which does not exist"},
		{"volume-pending", 5, withClaim(`persistentvolumeclaim "uploads" not found`), "the claim uploads does not exist"},
		{"volume-pending", 5, withClaim("Multi-Attach error for volume"), "still attached to another node"},
		{"not-ready", 5, probeFails(), "the readiness probe of container app gets HTTP 404"},
	} {
		opens := (10 + row.minutes) * time.Minute
		kind := []string{"Deployment", "DaemonSet", "StatefulSet", "Rollout"}[i%4]
		failsUntil := func(end time.Duration) func(*Story) {
			return func(s *Story) {
				x := serving(s, "shop", kind)
				s.At("10m")
				x.deploys(bad, newTag()).api.Fails(proto.CloneOf(row.problem))
				s.At(end.String())
				x.recovers().s.RunUntil("1h")
			}
		}
		resolves := opens + 16*time.Second
		if row.problem.GetEnds() > 0 {
			resolves += time.Minute
		}
		cases = append(cases, Case{
			Name:  kind + " " + row.text,
			Story: failsUntil(opens + time.Second),
			Want: []string{
				opens.String() + " opened deploy-failed/" + row.cause + " warning proven",
				resolves.String() + " resolved deploy-failed/" + row.cause + " fixed",
			},
			WantText: []string{row.text, "2 of 2 old pods of shop-api still serve"},
		}, Case{Name: "look-alike: " + kind + " " + row.text, Story: failsUntil(opens - time.Second)})
	}
	RunCases(t, rules.All(), cases)
}

func TestAFindingNamesTheRevisionsAndOnlyTheFailingWorkloads(t *testing.T) {
	s := New(t, rules.All())
	x := serving(s, "shop", "Deployment")
	worker, web := s.Workload(Hub, "Deployment", "worker").RollsOut(), s.Workload(Hub, "Deployment", "web").RollsOut()
	x.Declares(x.api.AsObject(), worker.AsObject(), web.AsObject())
	s.At("10m")
	sync := x.begins(bad)
	x.api.Changes(newTag(), change("env.TOKEN", "", "")).Fails(noSuchTag())
	worker.Changes(newTag()).Fails(noSuchTag())
	web.Changes(newTag()).RollsOut()
	x.ends(sync)
	s.RunUntil("1h")

	f := s.Expect(pullOpens)[0]
	assert.Equal(t, "shop-api and worker in shop have not come up at bbbbbbb: the image api:2.7 does not exist",
		f.GetSummary())
	assert.Len(t, f.GetAffected(), 2)
	want := &v1.SourceRevision{
		Repository: "https://git.example.com/shop.git", Path: "apps/shop", Revision: bad, LastHealthyRevision: good,
	}
	assert.True(t, proto.Equal(want, f.GetSources()[0]), f.GetSources())
	assert.Contains(t, Text(f), "synced bbbbbbb, which in Deployment tests/shop-api changed the image from api:2.6 to "+
		"api:2.7 and the variable TOKEN. It was last healthy at aaaaaaa")
	assert.Contains(t, Text(f), "Pod shop-api-1 cannot pull registry.example.com/api:2.7: not found\n")
	assert.Contains(t, Text(f), "Argo CD said Progressing, and would for 9 min more")
}

func TestWhatIsBlamed(t *testing.T) {
	crashesAfter := func(offset string) func(*Story) {
		return func(s *Story) {
			x := serving(s, "shop", "Deployment")
			s.At("10m")
			x.deploys(bad, newTag()).recovers()
			s.At(offset)
			x.api.Fails(crashes(3))
			s.RunUntil("1h")
		}
	}
	RunCases(t, rules.All(), []Case{
		{
			Name:     "crashes soon after the rollout",
			Story:    crashesAfter("14m"),
			Want:     []string{"15m0s opened deploy-failed/crash-loop warning proven"},
			WantText: []string{"last healthy at aaaaaaa"},
		},
		{
			Name:     "crashes later",
			Story:    crashesAfter("16m"),
			Want:     []string{"17m0s opened app-unhealthy/crash-loop warning proven"},
			WantText: []string{"No deploy changed the pods of Deployment tests/shop-api"},
		},
		{
			Name: "a sync that changed something else",
			Story: func(s *Story) {
				x := serving(s, "shop", "Deployment")
				s.At("10m")
				x.ends(x.begins(bad))
				x.api.Fails(crashes(3)).StopsServing()
				s.RunUntil("1h")
			},
			Want:     []string{"11m0s opened app-unhealthy/crash-loop critical proven"},
			WantText: []string{"shop-api in shop is down: container app keeps crashing with exit code 2"},
		},
		{
			Name: "kubectl set image",
			Story: func(s *Story) {
				x := serving(s, "shop", "Deployment")
				s.At("10m")
				x.api.Changes(newTag()).Fails(noSuchTag())
				s.RunUntil("1h")
			},
			Want:     []string{"11m0s opened app-unhealthy/image-pull warning proven"},
			WantText: []string{"no deploy was seen to change it"},
		},
		{
			Name: "a deploy onto pods that were failing already",
			Story: func(s *Story) {
				x := serving(s, "shop", "Deployment")
				s.At("10m")
				x.api.Fails(crashes(3))
				s.At("20m")
				x.deploys(bad, newTag()).api.Fails(crashes(3))
				s.RunUntil("1h")
			},
			Want:     []string{"11m0s opened app-unhealthy/crash-loop warning proven"},
			WantText: []string{"a later change to its pod template has not helped"},
		},
		{
			Name: "a second commit that fails alike",
			Story: func(s *Story) {
				x := broken(s, "Deployment")
				s.At("20m")
				x.deploys(revert, newTag()).api.Fails(noSuchTag())
				s.RunUntil("3h")
			},
			Want:     []string{pullOpens},
			WantText: []string{"has not come up at ccccccc", "--source=aaaaaaa"},
		},
		{
			Name: "a first deploy",
			Story: func(s *Story) {
				created(s, "shop", Hub, "Deployment", []string{bad}).api.Fails(noSuchTag())
				s.RunUntil("1h")
			},
			Want:     []string{"1m0s opened deploy-failed/image-pull warning proven"},
			WantText: []string{"which created Deployment tests/shop-api. No earlier revision was seen healthy"},
		},
		{
			Name: "a deploy whose sync a self-heal had erased before it was first seen",
			Story: func(s *Story) {
				api := s.Workload(Hub, "Deployment", "api").Changes(newTag()).Fails(noSuchTag())
				shop := s.At("3s").App("shop", AtRevision)
				shop.Declares(api.AsObject())
				s.Emit(Hub, event.SyncObserved, &v1.Sync{
					Application:     &v1.ApplicationRef{Namespace: "argocd", Name: "shop"},
					ResourceVersion: shop.Observed.GetObject().GetResourceVersion(),
					Phase:           "Succeeded",
					StartedAt:       s.Timestamp(Hub),
					FinishedAt:      s.Timestamp(Hub),
					Revisions:       []string{Revision},
					Initiator:       SelfHeal,
					Listed:          true,
				})
				s.RunUntil("1h")
			},
			Want:     []string{"1m0s opened deploy-failed/image-pull warning proven"},
			WantText: []string{"has not come up at 4f2a91c"},
		},
		{
			Name: "a self-heal that undoes a change by hand",
			Story: func(s *Story) {
				x := serving(s, "shop", "Deployment")
				heal := s.At("10m").SyncTo(x.App, SelfHeal, good)
				x.api.Changes(newTag()).Fails(noSuchTag())
				x.ends(heal)
				s.RunUntil("1h")
			},
			Want: []string{"11m0s opened app-unhealthy/image-pull warning proven"},
		},
		{
			Name: "an old pod that is failing at first sight",
			Story: func(s *Story) {
				store, p := s.Workload(Hub, "StatefulSet", "store"), noSuchTag()
				s.App("shop").Declares(store.AsObject())
				p.Old = true
				store.Fails(p)
				s.RunUntil("1h")
			},
			Want:     []string{"1m0s opened app-unhealthy/image-pull warning proven"},
			WantText: []string{"so no deploy can be named", "delete pod store-1"},
		},
		{
			Name: "look-alike: a workload that no Application declares",
			Story: func(s *Story) {
				serving(s, "shop", "Deployment")
				s.Workload(Hub, "Deployment", "stray").Fails(noSuchTag())
				s.RunUntil("1h")
			},
		},
	})
}

func TestTiming(t *testing.T) {
	deployed := func(s *Story, kind string) *shop {
		x := serving(s, "shop", kind)
		s.At("10m")
		return x.deploys(bad, newTag())
	}
	RunCases(t, rules.All(), []Case{
		{
			Name: "the workload's own deadline",
			Story: func(s *Story) {
				x := deployed(s, "Deployment")
				x.api.Observed.ProgressDeadlineSeconds = 90
				x.api.Fails(probeFails())
				s.RunUntil("1h")
			},
			Want: []string{"11m30s opened deploy-failed/not-ready warning proven"},
		},
		{
			Name: "critical a minute after the last pod stops serving",
			Story: func(s *Story) {
				x := broken(s, "Deployment")
				s.At("20m")
				x.api.StopsServing()
				s.RunUntil("1h")
			},
			Want:     []string{pullOpens, "21m0s updated deploy-failed/image-pull critical proven"},
			WantText: []string{"is down at bbbbbbb"},
		},
		{
			Name: "an aborted canary",
			Story: func(s *Story) {
				x := deployed(s, "Rollout")
				x.api.Observed.Rollout = &v1.RolloutStatus{
					AbortedAt:       s.At("30m").Timestamp(Hub),
					AnalysisMessage: `Metric "errors" assessed Failed`,
				}
				x.api.Publish()
				s.RunUntil("1h")
			},
			Want:     []string{"30m0s opened deploy-failed/rollout-aborted warning proven"},
			WantText: []string{"at bbbbbbb: the metric errors failed its analysis"},
		},
		{
			Name: "a canary that aborts for its failing pods is one finding",
			Story: func(s *Story) {
				x := broken(s, "Rollout")
				x.api.Observed.Rollout.AbortedAt, x.api.Observed.Problems = s.At("20m").Timestamp(Hub), nil
				x.api.Publish()
				s.RunUntil("1h")
			},
			Want: []string{pullOpens},
		},
		{
			Name: "look-alike: a paused canary",
			Story: func(s *Story) {
				x := deployed(s, "Rollout")
				x.api.Observed.Paused, x.Observed.Health = true, "Suspended"
				x.api.Publish()
				x.Publish()
				s.RunUntil("5h")
			},
		},
		{
			Name: "look-alike: two crashes",
			Story: func(s *Story) {
				deployed(s, "Deployment").api.Fails(crashes(2))
				s.RunUntil("1h")
			},
		},
		{
			Name: "look-alike: three crashes until a database is up",
			Story: func(s *Story) {
				x, p := deployed(s, "Deployment"), crashes(3)
				x.api.Fails(p)
				p.LastEndedAt, p.RunningSince = s.At("10m20s").Timestamp(Hub), s.At("10m45s").Timestamp(Hub)
				x.api.Publish()
				s.At("11m45s")
				x.recovers()
			},
		},
		{
			Name: "look-alike: the pods come up while their watch is failing",
			Story: func(s *Story) {
				x := broken(s, "Deployment")
				s.At("10m30s").WatchState(Hub, "Pod", v1.WatchState_WATCH_STATE_FAILING)
				s.At("20m").WatchState(Hub, "Pod", v1.WatchState_WATCH_STATE_WATCHING)
				x.recovers()
				s.RunUntil("1h")
			},
			Want: []string{"11m30s opened blind/watcher-silent warning proven", "20m15s resolved blind/watcher-silent fixed"},
		},
	})
}

func TestEndings(t *testing.T) {
	then := func(change func(*shop)) func(*Story) {
		return func(s *Story) {
			x := broken(s, "Deployment")
			s.At("20m")
			change(x)
			s.RunUntil("1h")
		}
	}
	RunCases(t, rules.All(), []Case{
		{
			Name: "a revert is a fix only once it is healthy",
			Story: then(func(x *shop) {
				x.api.Observed.Problems = nil
				x.deploys(revert)
				x.s.At("30m")
				x.recovers()
			}),
			Want:     []string{pullOpens, "30m15s resolved deploy-failed/image-pull fixed"},
			WantText: []string{"has not come up at bbbbbbb", "deployed and healthy at ccccccc"},
		},
		{
			Name: "kubectl rollout undo leaves Git broken",
			Story: then(func(x *shop) {
				x.api.Changes()
				x.Drifts(x.api.AsObject())
				x.recovers()
			}),
			Want:     []string{pullOpens, "25m15s resolved deploy-failed/image-pull quiet"},
			WantText: []string{"differs from Git"},
		},
		{
			Name: "scaled to zero",
			Story: then(func(x *shop) {
				x.api.Observed.WantedPods = 0
				x.recovers()
			}),
			Want: []string{pullOpens, "20m15s resolved deploy-failed/image-pull quiet"},
		},
		{
			Name:  "another cause",
			Story: then(func(x *shop) { x.api.Fails(crashes(3)) }),
			Want: []string{
				pullOpens,
				"21m0s opened deploy-failed/crash-loop warning proven",
				"21m15s resolved deploy-failed/image-pull quiet",
			},
		},
		{
			Name:  "missing from a list",
			Story: then(func(x *shop) { x.s.List(&v1.Snapshot{Group: "apps", Kind: "Deployment"}) }),
			Want:  []string{pullOpens, "20m0s resolved deploy-failed/image-pull quiet"},
		},
		{
			Name:  "a lagging watcher changes nothing",
			Story: then(func(x *shop) { x.s.Redeliver() }),
			Want:  []string{pullOpens},
		},
		{
			Name: "look-alike: a healthy workload is scaled to zero",
			Story: func(s *Story) {
				x := serving(s, "shop", "Deployment")
				x.api.Observed.WantedPods = 0
				x.recovers()
				s.RunUntil("1h")
			},
		},
	})
}

func TestOperationsAndStatefulSets(t *testing.T) {
	waiting := func(s *Story) (*shop, *Sync) {
		x := serving(s, "shop", "Deployment")
		s.At("10m")
		sync := x.waits(bad)
		x.api.Fails(noSuchTag())
		return x, sync
	}
	RunCases(t, rules.All(), []Case{
		{
			Name: "the wave that waits is not stuck on its own, and a commit queues behind it",
			Story: func(s *Story) {
				x, _ := waiting(s)
				s.At("20m")
				x.Observed.Revisions = []string{revert}
				x.Publish()
				s.RunUntil("2h")
			},
			Want: []string{pullOpens},
			WantText: []string{
				"has not come up at bbbbbbb", "Git moved on to ccccccc", "\nargocd app terminate-op argocd/shop\n",
			},
		},
		{
			Name: "the sync that fails for it is evidence",
			Story: func(s *Story) {
				_, sync := waiting(s)
				result := sync.Observed.Results[0]
				result.HookPhase, result.Message = "Failed", "exceeded its progress deadline"
				s.At("20m")
				sync.End("Failed")
				s.RunUntil("2h")
			},
			Want:     []string{pullOpens},
			WantText: []string{"The sync failed for it"},
		},
		{
			Name: "so is the sync that times out",
			Story: func(s *Story) {
				_, sync := waiting(s)
				sync.Observed.Message = "Operation terminated, triggered by controller sync timeout"
				s.At("20m")
				sync.End("Failed")
				s.RunUntil("2h")
			},
			Want: []string{pullOpens},
		},
		{
			Name: "a StatefulSet keeps its pod after the revert",
			Story: func(s *Story) {
				x := broken(s, "StatefulSet")
				s.At("20m")
				x.deploys(revert)
				s.RunUntil("3h")
			},
			Want: []string{pullOpens},
			WantText: []string{
				"has not come up at bbbbbbb", "but keeps shop-api-1", "\nkubectl -n tests delete pod shop-api-1\n",
			},
		},
		{
			Name: "the same when the revert comes before the finding",
			Story: func(s *Story) {
				x := broken(s, "StatefulSet")
				s.At("10m20s")
				x.deploys(revert)
				s.RunUntil("1h")
			},
			Want:     []string{pullOpens},
			WantText: []string{"has not come up at bbbbbbb", "\nkubectl -n tests delete pod shop-api-1\n"},
		},
	})
}

func TestRemoteClusters(t *testing.T) {
	remote := func(destination string, skew time.Duration, mark func(*v1.Object)) func(*Story) {
		return func(s *Story) {
			s.Skew["edge"] = skew
			x := created(s, "shop", "edge", "Deployment", []string{good}, DeployingTo(destination))
			mark(x.api.Observed.GetObject())
			x.recovers()
			s.RunLive("2m", Hub, "edge")
			x.deploys(bad, newTag()).api.Fails(noSuchTag())
			s.RunLive("4m", Hub, "edge")
		}
	}
	untracked := func(*v1.Object) {}
	labelled := func(object *v1.Object) { object.Labels = map[string]string{"app.kubernetes.io/instance": "shop"} }
	RunCases(t, rules.All(), []Case{
		{
			Name:     "a watched destination whose clock is behind",
			Story:    remote("edge", -20*time.Second, untracked),
			Want:     []string{"3m0s opened deploy-failed/image-pull warning proven"},
			WantText: []string{"has not come up at bbbbbbb", "Point kubectl at the cluster edge"},
		},
		{
			Name:  "a destination under another name, by the tracking label of Argo CD 2",
			Story: remote("prod", 0, labelled),
			Want:  []string{"3m0s opened deploy-failed/image-pull warning likely"},
		},
		{Name: "look-alike: a workload of the same name in another cluster", Story: remote("prod", 0, untracked)},
	})
}
