// Package rules lists the rules. Each is a package below this one, with its help text and its tests.
package rules

import (
	"github.com/syncsleuth/syncsleuth/services/analyzer/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rules/blind"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rules/prunerisk"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rules/rundisturbed"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rules/runfailed"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rules/runkilled"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rules/runtimeobjectpruned"
)

// All returns every rule, in the order of the manual.
func All() []rule.Rule {
	return []rule.Rule{
		runkilled.Rule,
		runtimeobjectpruned.Rule,
		prunerisk.Rule,
		runfailed.Rule,
		rundisturbed.Rule,
		blind.Rule,
	}
}
