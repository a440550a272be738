package recording

import (
	"maps"
	"slices"
	"strings"

	json "github.com/goccy/go-json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/syncsleuth/syncsleuth/services/internal/engines"
	"github.com/syncsleuth/syncsleuth/services/internal/engines/argoworkflows"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
	"github.com/syncsleuth/syncsleuth/services/internal/redact"
	"github.com/syncsleuth/syncsleuth/services/watcher/internal/argocd"
	"github.com/syncsleuth/syncsleuth/services/watcher/internal/claims"
	"github.com/syncsleuth/syncsleuth/services/watcher/internal/health"
	"github.com/syncsleuth/syncsleuth/services/watcher/internal/projects"
	"github.com/syncsleuth/syncsleuth/services/watcher/internal/workloads"
)

// jsonObject is a decoded JSON object. The filter has to take objects of any shape.
type jsonObject = map[string]any

func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}

// The allowlist is derived from what the translators declare next to the structs that they decode.
var (
	// kindsWithBody are the kinds of which a translator reads more than metadata.
	kindsWithBody = slices.Concat(
		argocd.New().Kinds(), engines.New().Kinds(), observe.StorageKinds, projects.New().Kinds(), health.New().Kinds(),
		workloads.New().Kinds(),
	)
	// allowedFields holds the JSON names that a recording keeps outside metadata, at any depth.
	allowedFields = sets.New(slices.Concat(
		observe.Fields(), argocd.Fields(), engines.Fields(), claims.Fields(), projects.Fields(), health.Fields(),
		workloads.Fields(),
	)...)
	// allowedMetadata holds the fields of metadata that it keeps. The Argo Workflows engine reads generateName.
	allowedMetadata = sets.New(observe.MetadataFields()...).Insert("generateName")
	// allowedAnnotations holds the annotations that it keeps unchanged. The engines declare their own.
	allowedAnnotations = sets.New(slices.Concat(
		observe.Annotations, health.Annotations, workloads.Annotations,
		[]string{argocd.SkipReconcile, argocd.DeletionApproved},
	)...)
)

// fieldFilter copies the allowed fields of an object, and redacts their text. A field that can hold a secret, such as
// env, has a filter of its own in place of an entry in the allowlist.
type fieldFilter struct {
	// messageReplacer, if set, replaces the confidential messages that other messages quote.
	messageReplacer *strings.Replacer
}

func (f fieldFilter) object(whole jsonObject) jsonObject {
	kept := jsonObject{}
	for name, value := range whole {
		switch {
		case name == "metadata":
			kept[name] = f.object(jsonObject{"annotations": as[jsonObject](value)["annotations"]})
		case name == "annotations":
			kept[name] = filterAnnotations(value)
		case name == "env":
			kept[name] = filterEnv(value)
		case name == "command" || name == "args":
			if flags := timingFlags(value); len(flags) > 0 {
				kept[name] = flags
			}
		case name == "generators":
			kept[name] = filterGenerators(value)
		case name == "nodes":
			kept[name] = f.nodes(value)
		case name == "compressedNodes":
			var nodes jsonObject
			packed := as[string](value)
			if err := argoworkflows.Unpack(packed, &nodes); err == nil {
				kept["nodes"] = f.nodes(nodes)
			} else if packed != "" {
				// Without a placeholder, the Workflow would seem never to have had a step.
				kept[name] = "unreadable"
			}
		case name == "onExitCodes":
			// "values" is allowed only here. Elsewhere it holds the values of a Helm chart.
			rule := f.object(as[jsonObject](value))
			rule["values"], kept[name] = as[jsonObject](value)["values"], rule
		case name == "terminated":
			kept[name] = f.terminated(as[jsonObject](value))
		case allowedFields.Has(name):
			kept[name] = f.value(name, value)
		}
	}
	return kept
}

func (f fieldFilter) value(name string, value any) any {
	switch v := value.(type) {
	case jsonObject:
		return f.object(v)
	case []any:
		kept := make([]any, len(v))
		for i, item := range v {
			kept[i] = f.value(name, item)
		}
		return kept
	case string:
		switch name {
		case "message":
			if f.messageReplacer != nil {
				v = f.messageReplacer.Replace(v)
			}
			return redact.Message(v)
		case "repoURL", "server", "sourceRepos":
			return redact.URL(v)
		case "applications", "namespaces", "clusters":
			return redact.Pattern(v)
		default:
			return redact.Field(v)
		}
	}
	return value
}

func filterEnv(all any) []jsonObject {
	kept := []jsonObject{}
	for _, variable := range as[[]any](all) {
		name, value := as[string](as[jsonObject](variable)["name"]), as[string](as[jsonObject](variable)["value"])
		if engines.ReadsEnvVar(name) || argocd.IsTimingVariable(name, value) {
			kept = append(kept, jsonObject{"name": name, "value": value})
		}
	}
	return kept
}

func timingFlags(command any) []string {
	var words []string
	for _, word := range as[[]any](command) {
		words = append(words, as[string](word))
	}
	return argocd.TimingFlags(words)
}

// terminated masks a container's termination message, which can be the end of its log. A message from the container
// runtime is kept, and so is one that an engine reads.
func (f fieldFilter) terminated(state jsonObject) jsonObject {
	kept := f.object(state)
	message, reason := as[string](state["message"]), state["reason"]
	fromRuntime := reason == "StartError" || reason == "ContainerCannotRun"
	if message != "" && !fromRuntime && !engines.ReadsTerminationMessage(message) {
		kept["message"] = redact.Mask
	}
	return kept
}

func (f fieldFilter) nodes(all any) jsonObject {
	kept := jsonObject{}
	for id, node := range as[jsonObject](all) {
		kept[id] = f.object(as[jsonObject](node))
	}
	return kept
}

// filterGenerators keeps only the kinds of the generators, because a list generator's elements can hold anything.
func filterGenerators(all any) []any {
	var kept []any
	for _, generator := range as[[]any](all) {
		kinds := jsonObject{}
		for kind, body := range as[jsonObject](generator) {
			kinds[kind] = jsonObject{}
			if kind == "matrix" || kind == "merge" {
				kinds[kind] = jsonObject{"generators": filterGenerators(as[jsonObject](body)["generators"])}
			}
		}
		kept = append(kept, kinds)
	}
	return kept
}

func filterMetadata(whole any) jsonObject {
	kept := as[jsonObject](whole)
	maps.DeleteFunc(kept, func(name string, _ any) bool { return !allowedMetadata.Has(name) })
	if kept["annotations"] != nil {
		kept["annotations"] = filterAnnotations(kept["annotations"])
	}
	return kept
}

func filterAnnotations(all any) jsonObject {
	kept := jsonObject{}
	for key, value := range as[jsonObject](all) {
		switch text := as[string](value); {
		case key == observe.LastApplied:
			kept[key] = stripManifest(text)
		case allowedAnnotations.Has(key):
			kept[key] = text
		case engines.ReadsAnnotation(key):
			kept[key] = engines.Scrub(key, text)
		case observe.IsSubscription(key):
			kept[key] = redact.Text(strings.Join(observe.Recipients(key, text), ";"))
		case strings.HasPrefix(key, "syncsleuth.io/"):
			// Someone may have put a webhook's URL where a channel belongs.
			kept[key] = redact.Text(text)
		}
	}
	return kept
}

// stripManifest reduces a manifest to its apiVersion, kind, namespace and name.
func stripManifest(manifest string) string {
	var object struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Metadata   struct {
			Namespace string `json:"namespace,omitempty"`
			Name      string `json:"name"`
		} `json:"metadata"`
	}
	if err := json.Unmarshal([]byte(manifest), &object); err != nil {
		return ""
	}
	encoded, _ := json.Marshal(object)
	return string(encoded)
}
