//go:build engines

package engines

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/cluster/kubelet"
	"github.com/syncsleuth/syncsleuth/tests/internal/eventlog"
)

// summary tells a run in one line, such as "failed (deadline in test): clone passed, test timeout".
func summary(run *v1.Run) string {
	word := func(value fmt.Stringer) string {
		// The first two words name the enum.
		return strings.ToLower(strings.Join(strings.Split(value.String(), "_")[2:], " "))
	}
	var culprit string
	var tell func([]*v1.Step) string
	tell = func(steps []*v1.Step) string {
		var told []string
		for _, step := range steps {
			if step.GetRef() == run.GetFailure().GetStep() {
				culprit = " in " + step.GetName()
			}
			text := step.GetName() + " " + word(step.GetStatus())
			if len(step.GetChildren()) > 0 {
				text += " [" + tell(step.GetChildren()) + "]"
			}
			told = append(told, text)
		}
		return strings.Join(told, ", ")
	}
	steps := tell(run.GetSteps())
	if failure := run.GetFailure(); failure != nil {
		return fmt.Sprintf("%s (%s%s): %s", word(run.GetStatus()), word(failure.GetCause()), culprit, steps)
	}
	return word(run.GetStatus()) + ": " + steps
}

func (s *sleuth) runs(in *cluster.Scenario, eventType event.Type) []*v1.Run {
	return slices.DeleteFunc(eventlog.DataOf[*v1.Run](s.events, eventType), func(run *v1.Run) bool {
		return run.GetObject().GetNamespace() != in.Name
	})
}

func summaries(runs []*v1.Run) (lines []string) {
	for _, run := range runs {
		lines = append(lines, summary(run))
	}
	return lines
}

// awaitProgress waits until the summary of the latest result in the namespace has that text.
func awaitProgress(t *testing.T, in *cluster.Scenario, text string) {
	t.Helper()
	for _, s := range sleuths {
		cluster.Eventually(t, func() error {
			lines := summaries(s.runs(in, event.RunUpdated))
			if len(lines) == 0 || !strings.Contains(lines[len(lines)-1], text) {
				return fmt.Errorf("%s has not reached %q:\n%s", s.name, text, strings.Join(lines, "\n"))
			}
			return nil
		})
	}
}

// expectRuns waits for the final results in the namespace, compares their summaries, and returns the last one.
func expectRuns(t *testing.T, in *cluster.Scenario, want ...string) (last *v1.Run) {
	t.Helper()
	for _, s := range sleuths {
		var finished []*v1.Run
		cluster.Eventually(t, func() error {
			if finished = s.runs(in, event.RunFinished); len(finished) < len(want) {
				progress := strings.Join(summaries(s.runs(in, event.RunUpdated)), "\n")
				return fmt.Errorf("%s has %d final results, after:\n%s", s.name, len(finished), progress)
			}
			return nil
		})
		last = finished[len(finished)-1]
		assert.Equal(t, want, summaries(finished), "%s: %s", s.name, last.GetFailure())
	}
	return last
}

// findings returns the scenario's findings that no other has superseded.
func (s *sleuth) findings(in *cluster.Scenario) []*v1.Finding {
	return slices.DeleteFunc(eventlog.Latest(eventlog.DataOf[*v1.Finding](s.events)), func(f *v1.Finding) bool {
		return !eventlog.About(in)(f) || f.GetResolution() == v1.Resolution_RESOLUTION_SUPERSEDED
	})
}

// awaitFinding waits for a finding of that rule and cause, with that resolution and those words.
func awaitFinding(
	t *testing.T, in *cluster.Scenario, kind string, resolution v1.Resolution, words ...string,
) (found *v1.Finding) {
	t.Helper()
	matches := func(f *v1.Finding) bool {
		missing := func(word string) bool { return !strings.Contains(eventlog.TextOf(f), word) }
		return eventlog.KindOf(f) == kind && f.GetResolution() == resolution && !slices.ContainsFunc(words, missing)
	}
	for _, s := range sleuths {
		cluster.Eventually(t, func() error {
			findings := s.findings(in)
			at := slices.IndexFunc(findings, matches)
			if at < 0 {
				const format = "%s has no %s that is %s and says %q, but:\n%s"
				return fmt.Errorf(format, s.name, kind, resolution, words, eventlog.Describe(findings))
			}
			found = findings[at]
			return nil
		})
	}
	return found
}

const (
	open  = v1.Resolution_RESOLUTION_UNSPECIFIED
	fixed = v1.Resolution_RESOLUTION_FIXED
)

// expectFindings checks that the scenario has raised those findings and no others. It first fails a Job elsewhere and
// waits for that finding, by when the grace period of everything earlier is over.
func expectFindings(t *testing.T, in *cluster.Scenario, kinds ...string) {
	t.Helper()
	later := testCluster.NewScenario(t, "later")
	later.Apply(cluster.Job{Name: "marker", Containers: cluster.Steps(kubelet.Exit(1))}.YAML())
	awaitFinding(t, later, "run-failed/step-failed", open)
	for _, s := range sleuths {
		var got []string
		findings := s.findings(in)
		for _, f := range findings {
			got = append(got, eventlog.KindOf(f))
		}
		assert.ElementsMatch(t, kinds, got, "%s:\n%s", s.name, eventlog.Describe(findings))
	}
	t.Log(eventlog.Describe(sleuths[0].findings(in)))
}

// expectKill is expectFindings for one kill, which must be proven even without the audit log.
func expectKill(t *testing.T, in *cluster.Scenario, cause string) {
	t.Helper()
	expectFindings(t, in, "run-killed/"+cause)
	for _, s := range sleuths {
		findings := s.findings(in)
		require.NotEmpty(t, findings)
		assert.Equal(t, v1.Confidence_CONFIDENCE_PROVEN, findings[0].GetConfidence(), s.name)
		assert.EqualValues(t, 1, findings[0].GetCount(), s.name)
	}
}
