package eventlog

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

// Latest returns the latest state of each finding, oldest finding first.
func Latest(states []*v1.Finding) []*v1.Finding {
	var findings []*v1.Finding
	for _, state := range states {
		switch i := slices.IndexFunc(findings, func(f *v1.Finding) bool { return f.GetId() == state.GetId() }); {
		case i < 0:
			findings = append(findings, state)
		case state.GetRevision() > findings[i].GetRevision():
			findings[i] = state
		}
	}
	return findings
}

// About matches the findings of a scenario. The name of each of its namespaces, Applications and ApplicationSets must
// start with the scenario's name.
func About(s *cluster.Scenario) func(*v1.Finding) bool {
	ours := func(namespace, name string) bool {
		return strings.HasPrefix(namespace, s.Name) || strings.HasPrefix(name, s.Name)
	}
	ourApplication := func(a *v1.ApplicationRef) bool { return ours(a.GetNamespace(), a.GetName()) }
	ourObject := func(o *v1.ObjectRef) bool { return ours(o.GetNamespace(), o.GetName()) }
	return func(f *v1.Finding) bool {
		return slices.ContainsFunc(f.GetApplications(), ourApplication) || slices.ContainsFunc(f.GetAffected(), ourObject)
	}
}

// KindOf returns a finding's rule and cause, such as "run-killed/replaced".
func KindOf(f *v1.Finding) string { return f.GetRule() + "/" + f.GetCause() }

// TextOf returns a finding's summary, evidence and fix.
func TextOf(f *v1.Finding) string {
	lines := []string{f.GetSummary()}
	for _, evidence := range f.GetEvidence() {
		lines = append(lines, evidence.GetText())
	}
	lines = slices.Concat(lines, f.GetFix().GetSteps(), []string{f.GetFix().GetSnippet()}, f.GetFix().GetSideEffects())
	return strings.Join(lines, "\n")
}

// Describe prints findings for a failed assertion.
func Describe(findings []*v1.Finding) string {
	var text strings.Builder
	for _, f := range findings {
		fmt.Fprintf(&text, "== %s %s count=%d %s %s\n%s\n",
			f.GetId(), KindOf(f), f.GetCount(), f.GetConfidence(), f.GetResolution(), TextOf(f))
	}
	return text.String()
}
