// Package tracking reads the label or annotation with which Argo CD marks the objects of an Application.
package tracking

import (
	"cmp"
	"strings"

	"golang.org/x/mod/semver"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

// DefaultLabelKey is the tracking label of an instance that sets none.
const DefaultLabelKey = "app.kubernetes.io/instance"

// Tracking is an instance's resource tracking: how it marks the objects of each Application. Its JSON is a stored
// format.
type Tracking struct {
	// Known is false if argocd-cm was not read, or if it sets no method and the version, and so the default, is unknown.
	Known bool `json:"Known"`
	// ByLabel is false under annotation and annotation+label, where only the annotation counts.
	ByLabel  bool   `json:"ByLabel"`
	LabelKey string `json:"LabelKey"`
	// InstallationID is empty under label tracking, where it has no effect.
	InstallationID string `json:"InstallationID"`
}

// Of returns the settings in force in an instance, defaults included. The instance may be nil.
func Of(instance *v1.Instance) Tracking {
	method, version := instance.GetTrackingMethod(), "v"+instance.GetVersion()
	t := Tracking{
		Known: instance.GetConfigured() && (method != "" || semver.IsValid(version)),
		// A version that is not valid compares as the lowest.
		ByLabel:  method == "label" || method == "" && semver.Compare(version, "v3.0.0-0") < 0,
		LabelKey: cmp.Or(instance.GetLabelKey(), DefaultLabelKey),
	}
	if !t.ByLabel {
		t.InstallationID = instance.GetInstallationId()
	}
	return t
}

// Defaults returns the default label and the plain annotation, which are tried for an instance whose settings are not
// known.
func Defaults() []Tracking { return []Tracking{{ByLabel: true, LabelKey: DefaultLabelKey}, {}} }

// AppInstanceName returns the Application that an object's tracking label or annotation names, or "".
func (t Tracking) AppInstanceName(object *v1.Object) string {
	if t.ByLabel {
		return object.GetLabels()[t.LabelKey]
	}
	if object.GetInstallationId() != t.InstallationID {
		return ""
	}
	name, _, _ := strings.Cut(object.GetTrackingId(), ":")
	return name
}

// Split divides a result of AppInstanceName. The namespace is empty for an Application in its instance's own.
func Split(appInstanceName string) (namespace, name string) {
	if namespace, name, found := strings.Cut(appInstanceName, "_"); found {
		return namespace, name
	}
	return "", appInstanceName
}
