package analyzer

import (
	"errors"
	"fmt"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
)

// maxLead is how far a source's clock may run ahead of NATS's. The fold's clock never goes back, so a single event
// from next year would otherwise expire all that is known of its cluster, and stop its time.
const maxLead = 5 * time.Minute

var errForeign = errors.New("the event does not belong to its sender")

// admit checks that a decoded event speaks only for the cluster on whose subject it came. If the input is live, it
// also mends an impossible time, from the stored one, so that every fold of the stream sees the same event.
func admit(e *event.Event, stored time.Time, live bool) error {
	if e.Time.IsZero() || live && e.Time.Sub(stored) > maxLead {
		e.Time = stored.UTC()
	}
	own := e.Type == event.SettingsChanged || e.Type == event.ClockTicked
	if e.Type != event.SourceInterrupted && own != (e.Cluster == "") {
		return fmt.Errorf("%w: %s from cluster %q", errForeign, e.Type.Short(), e.Cluster)
	}
	for _, cluster := range clustersNamed(e) {
		if cluster != "" && cluster != e.Cluster {
			return fmt.Errorf("%w: cluster %q reports on %q", errForeign, e.Cluster, cluster)
		}
	}
	return nil
}

// clustersNamed returns where the event's own subject matter claims to be.
func clustersNamed(e *event.Event) [2]string {
	switch data := e.Data.(type) {
	case *v1.Object:
		return [2]string{data.GetRef().GetCluster()}
	case *v1.RunObservation:
		return [2]string{data.GetObject().GetRef().GetCluster(), data.GetRun().GetObject().GetCluster()}
	case interface{ GetObject() *v1.Object }:
		return [2]string{data.GetObject().GetRef().GetCluster()}
	case *v1.Sync:
		return [2]string{data.GetApplication().GetCluster()}
	case interface{ GetApplication() *v1.ObjectRef }:
		return [2]string{data.GetApplication().GetCluster()}
	case *v1.Deletion:
		return [2]string{data.GetObject().GetCluster()}
	}
	return [2]string{}
}
