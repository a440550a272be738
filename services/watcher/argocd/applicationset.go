package argocd

import (
	"slices"

	json "github.com/goccy/go-json"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/watcher/observe"
)

// generator has one key that names its kind, and may have a selector.
type generator map[string]json.RawMessage

func (t *Translator) applicationSet(in *observe.Input, out *observe.Emitter) error {
	if gone(in) {
		defer delete(t.sets, in.Meta.UID)
	}
	if in.Type == observe.Vanished {
		return nil
	}
	var set struct {
		Spec struct {
			Generators []generator `json:"generators"`
			SyncPolicy struct {
				Preserve bool `json:"preserveResourcesOnDeletion"`
			} `json:"syncPolicy"`
			Template struct {
				Spec struct {
					Project string `json:"project"`
				} `json:"spec"`
			} `json:"template"`
		} `json:"spec"`
		Status struct {
			Conditions []condition `json:"conditions"`
		} `json:"status"`
	}
	if err := in.Decode(&set); err != nil {
		return err
	}
	fact := &v1.ApplicationSet{
		Object:            out.Object(in),
		Generation:        in.Meta.Generation,
		Conditions:        conditions(set.Status.Conditions, nil),
		Generators:        generatorKinds(set.Spec.Generators, maxGeneratorDepth),
		PreserveResources: set.Spec.SyncPolicy.Preserve,
		Project:           set.Spec.Template.Spec.Project,
	}
	stated := t.sets[in.Meta.UID]
	if changed(in, &stated, observe.Sum(fact, fact.GetObject())) {
		out.Emit(in, event.ApplicationSetObserved, "", fact)
	}
	t.sets[in.Meta.UID] = stated
	return nil
}

// maxGeneratorDepth is as deep as Argo CD lets matrix and merge generators nest.
const maxGeneratorDepth = 3

func generatorKinds(generators []generator, depth int) []string {
	var kinds []string
	for _, g := range generators {
		for kind, body := range g {
			if kind == "selector" {
				continue
			}
			kinds = append(kinds, kind)
			var nested struct {
				Generators []generator `json:"generators"`
			}
			if depth > 1 && (kind == "matrix" || kind == "merge") && json.Unmarshal(body, &nested) == nil {
				kinds = append(kinds, generatorKinds(nested.Generators, depth-1)...)
			}
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}
