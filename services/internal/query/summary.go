package query

import (
	"cmp"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
)

// DeploySummary is the part of a deploy that filters and figures need. It is much quicker to read than the event.
type DeploySummary struct {
	// Partition and Cluster are those of the event.
	Partition, Cluster string
	Project            string
	Application        ApplicationKey
	Outcome            v1.DeployOutcome
	Started            time.Time
	// ToHealthy is set only if HasDuration is.
	ToHealthy   time.Duration
	HasDuration bool
	// InIncident is false for a deploy that did not fail, or whose Application was deleted before it recovered. Failed and
	// Recovered are Unix nanoseconds, and Recovered is zero until then.
	InIncident        bool
	Failed, Recovered int64
	Rule, Cause       string
}

// SummarizeDeploy takes an event of a deploy.
func SummarizeDeploy(e event.Event) DeploySummary {
	d := e.Deploy()
	failure := d.GetFailure()
	s := DeploySummary{
		Partition: e.Partition, Cluster: e.Cluster, Project: d.GetApplication().GetProject(),
		Application: KeyOf(d.GetApplication()), Outcome: d.GetOutcome(), Started: d.GetStartedAt().AsTime(),
		InIncident: failure != nil && !d.GetApplicationDeleted(), Rule: failure.GetRule(), Cause: failure.GetCause(),
	}
	s.Application.Cluster = cmp.Or(s.Application.Cluster, e.Cluster)
	if s.Outcome == v1.DeployOutcome_DEPLOY_OUTCOME_HEALTHY {
		s.ToHealthy, s.HasDuration = event.TimeToHealthy(d)
	}
	if s.InIncident {
		s.Failed = failure.GetFailedAt().AsTime().UnixNano()
	}
	if failure.GetRecoveredAt() != nil {
		s.Recovered = failure.GetRecoveredAt().AsTime().UnixNano()
	}
	return s
}
