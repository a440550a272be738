package state

import (
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/tracking"
)

// Tracking is an instance's resource tracking.
type Tracking = tracking.Tracking

// Tracking returns the settings in force, defaults included.
func (i *Instance) Tracking() Tracking {
	if i == nil {
		return tracking.Of(nil)
	}
	return tracking.Of(i.Instance)
}

// AppInstanceName returns the name by which tracking labels and annotations refer to an Application. It starts with
// the namespace if that is not the instance's own.
func (s *State) AppInstanceName(app *Application) string {
	if s.InstanceNamespace(app) == app.Namespace() {
		return app.Name()
	}
	return app.Namespace() + "_" + app.Name()
}

// TrackingKnown reports whether every instance's tracking is known. Only then does an empty result of Trackers prove
// that an object is not tracked.
func (s *State) TrackingKnown() bool {
	for _, instance := range s.Instances {
		if !instance.Tracking().Known {
			return false
		}
	}
	return len(s.Instances) > 0
}

// Trackers lists the Applications, deleted ones included, that an object's tracking label or annotation names. If none
// is known to deploy to the object's cluster, it lists those whose destination could be that cluster by another name.
func (s *State) Trackers(object *v1.Object) []*Application {
	trackings := tracking.Defaults()
	for _, instance := range s.Instances {
		trackings = append(trackings, instance.Tracking())
	}
	cluster := object.GetRef().GetCluster()
	var apps []*Application
	for _, t := range trackings {
		name := t.AppInstanceName(object)
		_, withoutNamespace := tracking.Split(name)
		for _, app := range s.byName[withoutNamespace] {
			own := s.InstanceOf(app).Tracking()
			instanceAgrees := !own.Known || own.AppInstanceName(object) == name
			if instanceAgrees && s.mayDeployTo(app, cluster) && s.AppInstanceName(app) == name {
				apps = insertSorted(apps, app)
			}
		}
	}
	return preferMapped(apps, cluster)
}

// Prunable reports whether an instance with this tracking could prune the object.
func (o *Object) Prunable(t Tracking) bool {
	return o.GetOwner() == nil && t.AppInstanceName(o.Object) != "" && (t.ByLabel || o.selfTracked())
}

// selfTracked reports whether the tracking id names this very object, which only Argo CD would have written.
func (o *Object) selfTracked() bool {
	ref, id := o.GetRef(), o.GetTrackingId()
	return strings.Contains(id, ":"+ref.GetGroup()+"/"+ref.GetKind()+":") && strings.HasSuffix(id, "/"+ref.GetName())
}
