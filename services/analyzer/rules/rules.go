// Package rules lists the rules. Each is a package below this one, with its help text and its tests.
package rules

import (
	"github.com/syncsleuth/syncsleuth/services/analyzer/rule"
)

// All returns every rule, in the order of the manual.
func All() []rule.Rule {
	return []rule.Rule{}
}
