package runkilled_test

import (
	"testing"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules"
	. "github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruletest"
)

func TestTwoWatchersThatSeeADeletionAtDifferentTimes(t *testing.T) {
	t.Parallel()
	// One replica sees the Job go at 20 s. The other gives the result, with a failure at 10 s.
	story := func(reason string, resultFirst bool) func(*Story) {
		return func(s *Story) {
			shop := s.App("shop", SelfHealing)
			job := s.Run("smoke-1", Labelled(shop))
			failure := &v1.Failure{
				Cause: v1.FailureCause_FAILURE_CAUSE_DELETED, Reason: reason, Time: s.At("10s").Timestamp(Hub),
			}
			result := func() {
				job.Run.Status, job.Run.Failure = v1.RunStatus_RUN_STATUS_ABORTED, failure
				job.Publish()
			}
			sync := s.At("20s").Sync(shop, SelfHeal)
			job.Observed.Gone = true
			job.Publish()
			if resultFirst {
				result()
			}
			sync.Reports(job, "Pruned", "pruned").Succeeds()
			result()
			s.RunUntil("5m")
		}
	}
	RunCases(t, rules.All(), []Case{
		{Name: "the result comes after the sync", Story: story("JobDeleted", false), Want: []string{"20s opened " + killed}},
		{Name: "the result comes before it", Story: story("JobDeleted", true), Want: []string{"20s opened " + killed}},
		{Name: "look-alike: its pod did go first", Story: story("PodDeleted", true), Want: []string{"35s opened " + deleted}},
	})
}
