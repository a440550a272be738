package runfailed_test

import (
	"testing"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules"
	. "github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruletest"
)

func TestTheJobOfARolloutsAnalysis(t *testing.T) {
	t.Parallel()
	analysis := func(s *Story) *Object {
		return s.Run("smoke-1", OwnedBy(s.Object("argoproj.io/AnalysisRun", "api-6c54544bf9-2-1", Unwatched)))
	}
	deletedBy := func(user string) func(*Story) {
		return func(s *Story) {
			job := analysis(s)
			job.DeleteInForeground()
			if user != "" {
				job.Audit(user, "0s")
			}
			s.At("1m").Heartbeat()
		}
	}
	pruned := func(name string) func(*Story) {
		return func(s *Story) {
			shop := s.App("shop", SelfHealing)
			rollout := s.Object("argoproj.io/Rollout", name, AppliedBy(shop))
			job := analysis(s)
			s.At("5s").Sync(shop, Automatic).Prunes(rollout).Succeeds()
			job.Delete()
			s.At("1m").Heartbeat()
		}
	}
	failsDuringSyncOf := func(name string) func(*Story) {
		return func(s *Story) {
			shop := s.App("shop", SelfHealing)
			rollout := s.Object("argoproj.io/Rollout", name, AppliedBy(shop))
			shop.Declares(rollout)
			shop.Drifts(rollout)
			sync := s.At("10s").Sync(shop, Automatic).Reports(rollout, "Synced", "rollout.argoproj.io/"+name+" configured")
			job := analysis(s.At("20s"))
			s.At("30s")
			sync.Succeeds()
			s.At("1m")
			job.Fails(v1.FailureCause_FAILURE_CAUSE_STEP_FAILED)
		}
	}
	RunCases(t, rules.All(), []Case{
		{Name: "it is deleted, as at the end of an update", Story: deletedBy("")},
		{Name: "the controller deletes it", Story: deletedBy("system:serviceaccount:argo-rollouts:argo-rollouts")},
		{Name: "a person deletes it", Story: deletedBy(Person),
			Want: []string{"15s opened run-failed/deleted info proven"}},
		{Name: "its pod is deleted", Story: func(s *Story) { analysis(s).Fails(v1.FailureCause_FAILURE_CAUSE_DELETED) },
			Want: []string{"0s opened run-failed/deleted info likely"}},
		{Name: "its Rollout is pruned", Story: pruned("api"),
			Want: []string{"5s opened run-killed/removed-from-git warning proven"}},
		{Name: "look-alike: another Rollout is pruned", Story: pruned("web")},
		{Name: "it fails during the sync that it analyses", Story: failsDuringSyncOf("api"),
			Want: []string{"1m0s opened run-failed/step-failed info proven"}},
		{Name: "it fails while another Rollout is synced", Story: failsDuringSyncOf("web"),
			Want: []string{"1m0s opened run-disturbed/rollout info suspected"}},
	})
}
