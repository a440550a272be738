package query

import (
	"cmp"
	"strings"

	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/revision"
)

// deployRecord is the last state of a deploy.
type deployRecord struct {
	*v1.Deploy
	eventID string
}

func (t *Timeline) addDeploy(e event.Event, d *v1.Deploy) {
	app := d.GetApplication()
	l := t.recordOf(ApplicationLane, cmp.Or(app.GetCluster(), e.Cluster), app.GetNamespace(), app.GetName())
	if d.GetSequence() >= l.deploys[d.GetId()].GetSequence() {
		l.deploys[d.GetId()] = deployRecord{proto.CloneOf(d), e.ID}
	}
}

// lastDeploy returns the latest deploy that meets a test. It is empty if none does.
func (l *laneRecord) lastDeploy(test func(*v1.Deploy) bool) (last deployRecord) {
	for _, d := range l.deploys {
		order := cmp.Or(d.GetStartedAt().AsTime().Compare(last.GetStartedAt().AsTime()), cmp.Compare(d.GetId(), last.GetId()))
		if order > 0 && test(d.Deploy) {
			last = d
		}
	}
	return last
}

// moments returns how a deploy ended. Its start is that of a sync, which has a moment of its own.
func (d deployRecord) moments() (moments []Moment) {
	name := "the deploy of " + ShortRevisions(event.Revisions(d.Deploy))
	if d.GetHealthyAt() != nil {
		moments = append(moments, Moment{Time: d.GetHealthyAt().AsTime(), Text: name + " was healthy" + d.took()})
	}
	if failure := d.GetFailure(); failure != nil {
		text := name + " failed"
		if failure.GetCause() != "" {
			text += " (" + failure.GetCause() + ")"
		}
		moments = append(moments, Moment{failure.GetFailedAt().AsTime(), MomentEnded, text})
		if failure.GetRecoveredAt() != nil {
			text := "recovered " + FormatDuration(event.TimeToRecover(d.Deploy)) + " after " + name + " failed"
			moments = append(moments, Moment{Time: failure.GetRecoveredAt().AsTime(), Text: text})
		}
	}
	if d.GetOutcome() == v1.DeployOutcome_DEPLOY_OUTCOME_OVERTAKEN {
		moments = append(moments, Moment{Time: d.GetFinishedAt().AsTime(), Text: name + " was overtaken"})
	}
	return moments
}

// took is " after 12s", or empty if it is not known how long the deploy took to become healthy.
func (d deployRecord) took() string {
	if duration, known := event.TimeToHealthy(d.Deploy); known {
		return " after " + FormatDuration(duration)
	}
	return ""
}

// ShortRevisions lists revisions, with commits shortened as Git does. Other revisions are the versions of charts.
func ShortRevisions(revisions []string) string { return strings.Join(revision.Short(revisions), ", ") }
