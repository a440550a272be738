package engines

import (
	"slices"

	"github.com/syncsleuth/syncsleuth/services/watcher/engines/argoworkflows"
	"github.com/syncsleuth/syncsleuth/services/watcher/engines/engine"
	"github.com/syncsleuth/syncsleuth/services/watcher/engines/job"
	"github.com/syncsleuth/syncsleuth/services/watcher/engines/tekton"
	"github.com/syncsleuth/syncsleuth/services/watcher/engines/testkubetest"
	"github.com/syncsleuth/syncsleuth/services/watcher/engines/testworkflow"
	"github.com/syncsleuth/syncsleuth/services/watcher/observe"
)

// all lists the engines. The first to claim an object gets it.
var all = []engine.Engine{
	testworkflow.Engine,
	testkubetest.Engine,
	job.Engine,
	argoworkflows.Engine,
	tekton.Engine,
}

// RunKinds lists the kinds that a run's own object can have, owners first.
func RunKinds() []observe.Kind {
	var kinds []observe.Kind
	for _, e := range all {
		for _, kind := range e.Kinds {
			if !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

// Scrub cuts the value of an annotation in which an engine keeps secrets down to what is read of it. It returns the
// value of any other annotation as it is.
func Scrub(key, value string) string { return testworkflow.Scrub(key, value) }

// Names lists the engines as Run.engine has them.
func Names() []string {
	names := make([]string, len(all))
	for i, e := range all {
		names[i] = e.Name
	}
	return names
}
