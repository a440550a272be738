package argocd

import (
	"net/url"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/watcher/observe"
)

// SettingsName is the name of the ConfigMap that holds an instance's settings.
const SettingsName = "argocd-cm"

// The keys of argocd-cm that are read.
const (
	keyTrackingMethod = "application.resourceTrackingMethod"
	keyLabel          = "application.instanceLabelKey"
	keyInstallationID = "installationID"
	keyURL            = "url"
	keyReconciliation = "timeout.reconciliation"
)

// SettingsKeys lists the keys of argocd-cm that are read. Others can hold credentials.
var SettingsKeys = []string{keyTrackingMethod, keyLabel, keyInstallationID, keyURL, keyReconciliation}

// ControllerLabels lists the labels of which an application controller's workload has at least one.
var ControllerLabels = [][2]string{
	{"app.kubernetes.io/name", "argocd-application-controller"},
	{"app.kubernetes.io/component", "application-controller"},
}

type instance struct {
	// data is argocd-cm's, or nil while there is none.
	data map[string]string
	// The UIDs tell an object from one that it has replaced, whose end a new list shows only afterwards.
	settingsUID, controllerUID string
	version                    string
	reconciledAt               time.Time
	stated                     uint64
}

func (t *Translator) instance(namespace string) *instance {
	if t.instances[namespace] == nil {
		t.instances[namespace] = &instance{}
	}
	return t.instances[namespace]
}

func (t *Translator) settings(in *observe.Input, out *observe.Emitter) error {
	if in.Meta.Name != SettingsName {
		return nil
	}
	if gone(in) {
		if i := t.instances[in.Meta.Namespace]; i != nil && i.settingsUID == in.Meta.UID {
			i.settingsUID, i.data = "", nil
			t.stateInstance(in, out)
		}
		return nil
	}
	var configMap struct {
		Data map[string]string `json:"data"`
	}
	if err := in.Decode(&configMap); err != nil {
		return err
	}
	i := t.instance(in.Meta.Namespace)
	i.settingsUID, i.data = in.Meta.UID, map[string]string{}
	for _, key := range SettingsKeys {
		i.data[key] = strings.TrimSpace(configMap.Data[key])
	}
	i.data[keyURL] = strings.TrimRight(WithoutCredentials(i.data[keyURL]), "/")
	t.stateInstance(in, out)
	return nil
}

func (t *Translator) controller(in *observe.Input, out *observe.Emitter) error {
	m := in.Meta
	if gone(in) {
		if i := t.instances[m.Namespace]; i != nil && i.controllerUID == m.UID {
			i.controllerUID, i.version = "", ""
			t.stateInstance(in, out)
		}
		return nil
	}
	if !isController(m) {
		return nil
	}
	var workload struct {
		Spec struct {
			Template struct {
				Spec struct {
					Containers []container `json:"containers"`
				} `json:"spec"`
			} `json:"template"`
		} `json:"spec"`
	}
	if err := in.Decode(&workload); err != nil {
		return err
	}
	i := t.instance(m.Namespace)
	i.controllerUID, i.version = m.UID, version(workload.Spec.Template.Spec.Containers)
	t.stateInstance(in, out)
	return nil
}

func isController(m *observe.Meta) bool {
	for _, label := range ControllerLabels {
		if m.Labels[label[0]] == label[1] {
			return true
		}
	}
	return false
}

type container struct {
	Name  string `json:"name"`
	Image string `json:"image"`
}

// version reads the controller's image tag. A tag such as latest, or a digest alone, gives none.
func version(containers []container) string {
	image := ""
	for i, c := range containers {
		if i == 0 || strings.HasSuffix(c.Name, "application-controller") {
			image = c.Image
		}
	}
	image, _, _ = strings.Cut(image, "@")
	_, tag, _ := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	tag = strings.TrimPrefix(tag, "v")
	if !strings.Contains(tag, ".") || tag[0] < '0' || tag[0] > '9' {
		return ""
	}
	return tag
}

func (t *Translator) stateInstance(in *observe.Input, out *observe.Emitter) {
	i := t.instances[in.Meta.Namespace]
	fact := i.fact(in.Meta.Namespace)
	fact.Gone = i.data == nil && i.controllerUID == ""
	if changed(in, &i.stated, observe.Sum(fact, nil)) {
		fact.ReconciledAt = observe.Timestamp(i.reconciledAt)
		out.Emit(in, event.InstanceObserved, "", fact)
	}
	if fact.GetGone() {
		delete(t.instances, in.Meta.Namespace)
	}
}

// reconciled restates an instance with its first reconciliation in each minute, so that replicas agree on which.
func (t *Translator) reconciled(namespace string, at time.Time, in *observe.Input, out *observe.Emitter) {
	if at.IsZero() {
		return
	}
	i := t.instance(namespace)
	if !at.After(i.reconciledAt) {
		return
	}
	minute := at.UTC().Truncate(time.Minute)
	due := minute.After(i.reconciledAt)
	i.reconciledAt = at
	if due {
		fact := i.fact(namespace)
		fact.ReconciledAt = observe.Timestamp(at)
		out.EmitKeyed(in.Time, event.InstanceObserved, fact, namespace, minute.Format(time.RFC3339))
	}
}

func (i *instance) fact(namespace string) *v1.Instance {
	fact := &v1.Instance{
		Namespace:      namespace,
		Version:        i.version,
		TrackingMethod: i.data[keyTrackingMethod],
		LabelKey:       i.data[keyLabel],
		InstallationId: i.data[keyInstallationID],
		Url:            i.data[keyURL],
		Configured:     i.data != nil,
	}
	if period, err := time.ParseDuration(i.data[keyReconciliation]); err == nil {
		fact.ReconciliationSeconds = proto.Int32(int32(period.Seconds()))
	}
	return fact
}

// link returns an Application's page, or nothing if its instance has no web address.
func (t *Translator) link(instance, namespace, name string) string {
	i := t.instances[instance]
	if i == nil || !strings.HasPrefix(i.data[keyURL], "https://") && !strings.HasPrefix(i.data[keyURL], "http://") {
		return ""
	}
	return i.data[keyURL] + "/applications/" + url.PathEscape(namespace) + "/" + url.PathEscape(name)
}
