//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

// A findingCheck returns an error if a finding lacks something. Findings are updated as evidence arrives, so tests poll
// their checks.
type findingCheck func(*v1.Finding) error

func saying(words ...string) findingCheck {
	return func(f *v1.Finding) error { return mentions(textOf(f), words) }
}

func counting(count uint32) findingCheck {
	return func(f *v1.Finding) error { return checkEqual("count", f.GetCount(), count) }
}

func proven(f *v1.Finding) error {
	return checkEqual("confidence", f.GetConfidence(), v1.Confidence_CONFIDENCE_PROVEN)
}

func critical(f *v1.Finding) error {
	return checkEqual("severity", f.GetSeverity(), v1.Severity_SEVERITY_CRITICAL)
}

func withoutApplications(f *v1.Finding) error {
	return checkEqual("number of Applications", len(f.GetApplications()), 0)
}

func checkEqual[T comparable](what string, got, wanted T) error {
	if got != wanted {
		return fmt.Errorf("the %s is %v, want %v", what, got, wanted)
	}
	return nil
}

// expect waits for an open finding about the scenario, such as "run-killed/replaced". A second one fails the test.
func (p *pipeline) expect(t *testing.T, s *cluster.Scenario, kind string, checks ...findingCheck) *v1.Finding {
	t.Helper()
	return p.expectAmong(t, about(s), kind, checks...)
}

func (p *pipeline) expectAmong(
	t *testing.T,
	relevant func(*v1.Finding) bool,
	kind string,
	checks ...findingCheck,
) (found *v1.Finding) {
	t.Helper()
	cluster.Eventually(t, func() error {
		all := p.findings(relevant)
		matches := filter(all, func(f *v1.Finding) bool { return kindOf(f) == kind && isOpen(f) })
		require.LessOrEqual(t, len(matches), 1, "one cause must give one finding:\n%s", describe(matches))
		if len(matches) == 0 {
			return fmt.Errorf("%s has no open finding %s, but:\n%s", p.name, kind, describe(all))
		}
		found = matches[0]
		var unmet []error
		for _, check := range checks {
			unmet = append(unmet, check(found))
		}
		if err := errors.Join(unmet...); err != nil {
			return fmt.Errorf("%w\n%s", err, describe(matches))
		}
		return nil
	})
	return found
}

// expectFixed waits until the finding is resolved as fixed, and returns its last state.
func (p *pipeline) expectFixed(t *testing.T, finding *v1.Finding) (last *v1.Finding) {
	t.Helper()
	cluster.Eventually(t, func() error {
		states := p.findings(is(finding))
		if len(states) == 0 || isOpen(states[0]) {
			return fmt.Errorf("%s has not resolved %s:\n%s", p.name, finding.GetId(), describe(states))
		}
		last = states[0]
		return nil
	})
	require.Equal(t, v1.Resolution_RESOLUTION_FIXED, last.GetResolution(), last.GetResolutionReason())
	return last
}

// assertOnly checks that the scenario has raised those findings and no others, apart from superseded ones.
func (p *pipeline) assertOnly(t *testing.T, s *cluster.Scenario, kinds ...string) {
	t.Helper()
	findings := filter(p.findings(about(s)), notSuperseded)
	var got []string
	for _, f := range findings {
		got = append(got, kindOf(f))
	}
	assert.ElementsMatch(t, kinds, got, describe(findings))
}

// findings returns the latest state of each finding, oldest finding first.
func (p *pipeline) findings(keep func(*v1.Finding) bool) []*v1.Finding {
	return filter(latest(dataOf[*v1.Finding](p.events)), keep)
}

func is(finding *v1.Finding) func(*v1.Finding) bool {
	return func(f *v1.Finding) bool { return f.GetId() == finding.GetId() }
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func isOpen(f *v1.Finding) bool { return f.GetResolution() == v1.Resolution_RESOLUTION_UNSPECIFIED }

func notSuperseded(f *v1.Finding) bool {
	return f.GetResolution() != v1.Resolution_RESOLUTION_SUPERSEDED
}
