package query

import (
	"slices"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/tracking"
)

// Instances holds the resource tracking of Argo CD instances. Its zero value is empty.
type Instances struct {
	trackings map[instanceKey]tracking.Tracking
}

type instanceKey struct{ cluster, namespace string }

// Add takes the event of an instance.
func (in *Instances) Add(e event.Event) {
	if in.trackings == nil {
		in.trackings = map[instanceKey]tracking.Tracking{}
	}
	instance, _ := e.Data.(*v1.Instance)
	in.trackings[instanceKey{e.Cluster, instance.GetNamespace()}] = tracking.Of(instance)
}

// Trackers returns the Applications that an object's tracking label or annotation names to any of the instances. The
// Cluster of each is empty, and so is the Namespace of one that is in its instance's own.
func (in *Instances) Trackers(o *v1.Object) (apps []ApplicationKey) {
	add := func(t tracking.Tracking) {
		namespace, name := tracking.Split(t.AppInstanceName(o))
		if app := (ApplicationKey{Namespace: namespace, Name: name}); name != "" && !slices.Contains(apps, app) {
			apps = append(apps, app)
		}
	}
	allKnown := len(in.trackings) > 0
	for _, t := range in.trackings {
		allKnown = allKnown && t.Known
		add(t)
	}
	for _, t := range tracking.Defaults() {
		if !allKnown {
			add(t)
		}
	}
	return apps
}

// mayTrack reports whether an instance would take an object for one of an Application's, or is not known.
func (in *Instances) mayTrack(instance instanceKey, o *v1.Object, app string) bool {
	t := in.trackings[instance]
	_, name := tracking.Split(t.AppInstanceName(o))
	return !t.Known || name == app
}

// TrackingOnly returns the event of an instance with nothing but what decides its resource tracking.
func TrackingOnly(e event.Event) event.Event {
	i, _ := e.Data.(*v1.Instance)
	e.Data = &v1.Instance{
		Namespace: i.GetNamespace(), Version: i.GetVersion(), Configured: i.GetConfigured(),
		TrackingMethod: i.GetTrackingMethod(), LabelKey: i.GetLabelKey(), InstallationId: i.GetInstallationId(),
	}
	return e
}
