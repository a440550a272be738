package observe

import (
	"maps"
	"strings"

	json "github.com/goccy/go-json"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

// LastApplied is the annotation in which a client-side apply keeps the whole manifest.
const LastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// The annotations that Emitter.Object reads, apart from those that subscribe to findings.
const (
	trackingIDAnnotation     = "argocd.argoproj.io/tracking-id"
	installationIDAnnotation = "argocd.argoproj.io/installation-id"
	syncOptionsAnnotation    = "argocd.argoproj.io/sync-options"
	compareOptionsAnnotation = "argocd.argoproj.io/compare-options"
	hookAnnotation           = "argocd.argoproj.io/hook"
	helmHookAnnotation       = "helm.sh/hook"
)

// Annotations lists those annotations, so that a recording keeps them.
var Annotations = []string{
	trackingIDAnnotation, installationIDAnnotation, syncOptionsAnnotation, compareOptionsAnnotation,
	hookAnnotation, helmHookAnnotation,
}

// jobTTL is what Emitter.Object reads of a Job besides its metadata.
type jobTTL struct {
	Spec struct {
		TTL *int32 `json:"ttlSecondsAfterFinished"`
	} `json:"spec"`
}

// Fields returns the JSON names of the fields that Emitter.Object reads outside metadata.
func Fields() []string { return FieldNames(jobTTL{}, claimFields{}, volumeFields{}) }

// Ref returns a reference to the object.
func (e *Emitter) Ref(m *Meta) *v1.ObjectRef {
	return &v1.ObjectRef{
		Cluster: e.Cluster, Group: m.Group, Kind: m.Kind, Namespace: m.Namespace, Name: m.Name, Uid: m.UID,
	}
}

// Object returns the metadata that every event about the input's object carries.
func (e *Emitter) Object(in *Input) *v1.Object {
	m := in.Meta
	o := &v1.Object{
		Ref:             e.Ref(m),
		ResourceVersion: m.Version(),
		CreatedAt:       Timestamp(m.Created),
		DeletingSince:   Timestamp(m.DeletingSince()),
		Gone:            in.Type == Deleted,
		Listed:          in.Listed,
		Labels:          labels(m.Labels),
		Finalizers:      m.Finalizers,
		TrackingId:      m.Annotations[trackingIDAnnotation],
		InstallationId:  m.Annotations[installationIDAnnotation],
		SyncOptions:     Split(m.Annotations[syncOptionsAnnotation], ","),
		CompareOptions:  Split(m.Annotations[compareOptionsAnnotation], ","),
		Hook:            hookType(m.Annotations),
		Applied:         m.appliedByArgoCD(),
		Creator:         m.creator(),
		Subscriptions:   subscriptions(m.Annotations),
		TemplateHash:    TemplateHash(in),
		Claim:           ReadClaim(in),
		Volume:          e.readVolume(in),
	}
	if owner := m.Owner(); owner != nil {
		o.Owner = &v1.ObjectRef{
			Cluster: e.Cluster, Group: GroupOf(owner.APIVersion), Kind: owner.Kind,
			Namespace: m.Namespace, Name: owner.Name, Uid: owner.UID,
		}
	}
	if o.Applied {
		o.FieldOwners = m.fieldOwners()
	}
	if m.Is(Jobs) {
		var job jobTTL
		if err := in.Decode(&job); err == nil {
			o.TtlSeconds = job.Spec.TTL
		}
	}
	return o
}

// TemplateHash returns the hash of a workload's pod template, or "" for any other kind.
func TemplateHash(in *Input) string {
	switch in.Meta.Group + "/" + in.Meta.Kind {
	case "apps/Deployment", "apps/StatefulSet", "apps/DaemonSet", "argoproj.io/Rollout":
	default:
		return ""
	}
	var workload struct {
		Spec struct {
			Template json.RawMessage `json:"template"`
		} `json:"spec"`
	}
	if err := in.Decode(&workload); err != nil {
		return ""
	}
	return in.Hash(workload.Spec.Template)
}

// Split splits the value of an annotation into trimmed, non-empty items.
func Split(list, separator string) []string {
	var items []string
	for item := range strings.SplitSeq(list, separator) {
		if trimmed := strings.TrimSpace(item); trimmed != "" {
			items = append(items, trimmed)
		}
	}
	return items
}

// labels drops the labels that Kubernetes' own controllers add.
func labels(all map[string]string) map[string]string {
	if len(all) == 0 {
		return nil
	}
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(key, _ string) bool { return addedByKubernetes(key) })
	return kept
}

func addedByKubernetes(label string) bool {
	switch label {
	case "controller-uid", "job-name", "pod-template-hash", "pod-template-generation", "controller-revision-hash",
		"kubernetes.io/metadata.name", "statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index":
		return true
	}
	return strings.HasPrefix(label, "batch.kubernetes.io/")
}

// hookType returns the first sync phase in which Argo CD runs the object as a hook, or "" if it is not a hook.
func hookType(annotations map[string]string) string {
	if phases := Split(annotations[hookAnnotation], ","); len(phases) > 0 {
		if phases[0] == "Skip" {
			return ""
		}
		return phases[0]
	}
	for _, phase := range Split(annotations[helmHookAnnotation], ",") {
		switch phase {
		case "crd-install": // Argo CD applies it like any other object.
		case "pre-install", "pre-upgrade":
			return "PreSync"
		case "post-install", "post-upgrade":
			return "PostSync"
		case "pre-delete":
			return "PreDelete"
		case "post-delete":
			return "PostDelete"
		default:
			return phase
		}
	}
	return ""
}
