package fixes

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/analyzer"
)

// A scenario stages one incident and applies its fix.
type scenario struct {
	// kind is the finding's rule and cause, and reason is its reason, if the rule has those.
	kind, reason string
	// variant tells apart the scenarios of one cause.
	variant string
	// quiet is set where nothing can show that the fix has worked but the lack of another incident.
	quiet bool
	run   func(*incident)
}

func (s scenario) name() string {
	parts := []string{s.kind, s.reason, s.variant}
	return strings.Join(slices.DeleteFunc(parts, func(p string) bool { return p == "" }), "/")
}

var scenarios = slices.Concat(
	argoCDDegraded, blind, appUnhealthy, deployFailed(), applicationSets, sharing, syncLoop, deletionStuck, deployBlocked,
	deletions, runs(), syncStuck, syncFailed, rejectedSyncs,
)

// appliedElsewhere names the test of another package that applies a cause's fix.
var appliedElsewhere = map[string]string{
	"deploy-failed/rollout-aborted": "engines.TestArgoRollouts",
	"prune-risk/inherited-tracking": "e2e.TestAnOperatorsObjectIsAtRisk",
	"run-killed/inherited-tracking": "e2e.TestThreePrunedTestsMakeOneMessage",
	"sync-loop/dropped-field":       "e2e.TestAFieldThatTheSchemaDrops",
	"sync-loop/field-conflict":      "e2e.TestAnAutoscalerThatFightsGit",
	"sync-stuck/hook-cannot-start":  "e2e.TestAHookThatCannotStartIsFixedOnlyByADeploy",
}

// notApplied says why no test applies a cause's fix.
var notApplied = map[string]string{
	"blind/gap": "The changes are lost, and nothing brings them back. The finding prints no command or patch.",
	"sync-failed, reason hook-deleted": "Argo CD 3.2 does not fail a sync whose hook is deleted, but goes on waiting. " +
		"The finding prints only the sync that the other reasons run.",
	"sync-loop/duplicate-gvk": "Only Argo CD before 2.12 has the fault, and the cluster runs 2.14 or 3.2. The stopgap " +
		"is the ignoreDifferences patch that the other causes of sync-loop apply.",
}

var firstCell = regexp.MustCompile("(?m)^\\| `([^`]+)`")

// reasonsOf returns the first column of the table of reasons in a rule's help, if it has one.
func reasonsOf(rule *analyzer.Rule) (reasons []string) {
	_, table, _ := strings.Cut(rule.Help, "\n| reason |")
	table, _, _ = strings.Cut(table, "\n\n")
	for _, match := range firstCell.FindAllStringSubmatch(table, -1) {
		reasons = append(reasons, match[1])
	}
	return reasons
}

func TestEveryCauseHasItsFixAppliedOrSaysWhyNot(t *testing.T) {
	var declared, covered []string
	for _, rule := range analyzer.Rules() {
		for _, cause := range rule.Causes {
			declared = append(declared, rule.Name+"/"+cause)
		}
		for _, reason := range reasonsOf(rule) {
			declared = append(declared, rule.Name+", reason "+reason)
		}
	}
	for _, s := range scenarios {
		covered = append(covered, s.kind)
		if rule, _, _ := strings.Cut(s.kind, "/"); s.reason != "" {
			covered = append(covered, rule+", reason "+s.reason)
		}
	}
	slices.Sort(covered)
	covered = slices.Compact(covered)
	for _, list := range []map[string]string{appliedElsewhere, notApplied} {
		for kind, text := range list {
			assert.NotEmpty(t, text, kind)
			assert.NotContains(t, covered, kind, "it is accounted for twice")
			covered = append(covered, kind)
		}
	}

	for _, kind := range declared {
		assert.True(t, slices.Contains(covered, kind), "no test applies the fix of %s: add a scenario in tests/fixes", kind)
	}
	for _, kind := range covered {
		assert.True(t, slices.Contains(declared, kind), "no rule has %s", kind)
	}
}

func TestTheTestsOfOtherPackagesExist(t *testing.T) {
	for kind, test := range appliedElsewhere {
		folder, name, _ := strings.Cut(test, ".")
		files, err := filepath.Glob(filepath.Join("..", folder, "*_test.go"))
		require.NoError(t, err)
		hasTest := func(file string) bool {
			source, err := os.ReadFile(file)
			require.NoError(t, err)
			return strings.Contains(string(source), "\nfunc "+name+"(") && strings.Contains(string(source), `"`+kind+`"`)
		}
		assert.True(t, slices.ContainsFunc(files, hasTest), "no file of tests/%s has %s and names %s", folder, name, kind)
	}
}
