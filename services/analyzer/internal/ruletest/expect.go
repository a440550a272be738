package ruletest

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruleengine"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// Findings runs the story through the rule engine and returns the finding events. It fails the test if a rule panics
// or reports what it does not declare, or if restarting from a checkpoint after every event changes the result.
func (s *Story) Findings() []event.Event {
	s.t.Helper()
	straight, restarted := s.replay(false), s.replay(true)
	require.Len(s.t, restarted, len(straight), "restarting from checkpoints changed the findings")
	for i, e := range straight {
		require.True(s.t, e.ID == restarted[i].ID && proto.Equal(e.Data, restarted[i].Data),
			"restarting from checkpoints changed\n%v\nto\n%v", e.Data, restarted[i].Data)
	}
	return straight
}

// maxRestarts keeps a long story quick to test. Its restarts are evenly spaced.
const maxRestarts = 60

// replay returns the finding events of a new rule engine, which it can restart from checkpoints on the way.
func (s *Story) replay(restart bool) []event.Event {
	engine := ruleengine.New("test", s.rules)
	var findings []event.Event
	keep := func(out []event.Event) {
		for _, e := range out {
			if e.Type.Stream() == event.FindingsStream {
				findings = append(findings, e)
			}
		}
	}
	var checkpoint *ruleengine.Checkpoint
	for i, e := range s.events {
		if restart && checkpoint == nil {
			checkpoint = engine.BeginCheckpoint()
			for more := true; more; {
				more = checkpoint.Step()
			}
		}
		engine.OnPanic = func(where string, subject state.Subject, value any) {
			s.t.Errorf("%s panicked on %q: %v", where, subject, value)
		}
		engine.OnReport = s.checkDeclared
		e.Data = proto.Clone(e.Data)
		keep(engine.Apply(e))
		if restart && i%(len(s.events)/maxRestarts+1) == 0 {
			engine, checkpoint = s.restart(engine, checkpoint), nil
		}
	}
	keep(engine.Finish())
	return findings
}

// restart finishes a checkpoint that was begun before the last events, and loads it. It must have all their changes.
func (s *Story) restart(engine *ruleengine.Engine, checkpoint *ruleengine.Checkpoint) *ruleengine.Engine {
	saved, err := checkpoint.Finish()
	require.NoError(s.t, err)
	loaded, err := ruleengine.Load(bytes.NewReader(saved), s.rules)
	require.NoError(s.t, err)
	text := func(of *ruleengine.Engine) string {
		var whole bytes.Buffer
		require.NoError(s.t, of.Save(&whole))
		decompressed, err := zstd.DecodeTo(nil, whole.Bytes())
		require.NoError(s.t, err)
		return string(decompressed)
	}
	require.Equal(s.t, text(engine), text(loaded), "a change was not marked for the checkpoint that was being written")
	return loaded
}

// checkDeclared fails the test if a report has a cause, or inhibits a rule, that its rule does not declare.
func (s *Story) checkDeclared(r *rule.Rule, report rule.Report) {
	if !slices.Contains(r.Causes, report.Cause) {
		s.t.Errorf("%s reported the cause %q, which is not in its Causes", r.Name, report.Cause)
	}
	for _, matcher := range report.Inhibits {
		isTarget := func(other *rule.Rule) bool { return other.Name == matcher.Rule }
		if !isTarget(r) && !slices.ContainsFunc(r.Inhibits, isTarget) {
			s.t.Errorf("%s inhibited %s, which is not in its Inhibits", r.Name, matcher.Rule)
		}
	}
}

// Expect checks when each finding opened, changed its cause, severity, confidence or count, and was resolved:
//
//	40s opened run-killed/inherited-tracking critical proven
//	50s updated run-killed/inherited-tracking critical proven x2
//	1m0s resolved run-killed/inherited-tracking fixed
//
// It returns the last state of each finding, in order of opening.
func (s *Story) Expect(want ...string) []*v1.Finding {
	s.t.Helper()
	var got []string
	var last []*v1.Finding
	index, outline := map[string]int{}, map[string]string{}
	for _, e := range s.Findings() {
		f := e.Data.(*v1.Finding)
		if _, known := index[f.GetId()]; !known {
			index[f.GetId()] = len(last)
			last = append(last, nil)
		}
		last[index[f.GetId()]] = f
		if text := describe(f); text != outline[f.GetId()] {
			outline[f.GetId()] = text
			verb := strings.TrimPrefix(e.Type.Short(), "finding.")
			got = append(got, fmt.Sprintf("%s %s %s", e.Time.Sub(Start).Truncate(time.Second), verb, text))
		}
	}
	if !assert.Equal(s.t, want, got) {
		s.t.FailNow()
	}
	return last
}

// describe returns a line of Expect without its time and verb.
func describe(f *v1.Finding) string {
	word := func(enum fmt.Stringer) string {
		_, rest, _ := strings.Cut(enum.String(), "_")
		return " " + strings.ToLower(rest)
	}
	text := f.GetRule() + "/" + f.GetCause()
	if f.GetResolution() != v1.Resolution_RESOLUTION_UNSPECIFIED {
		return text + word(f.GetResolution())
	}
	text += word(f.GetSeverity()) + word(f.GetConfidence())
	if f.GetCount() > 1 {
		text += fmt.Sprintf(" x%d", f.GetCount())
	}
	return text
}

// Text returns all the text of a finding.
func Text(f *v1.Finding) string {
	lines := []string{f.GetSummary()}
	for _, evidence := range f.GetEvidence() {
		lines = append(lines, evidence.GetText())
	}
	lines = append(lines, f.GetFix().GetSteps()...)
	lines = append(lines, f.GetFix().GetSnippet())
	lines = append(lines, f.GetFix().GetSideEffects()...)
	lines = append(lines, f.GetResolutionReason())
	return strings.Join(lines, "\n")
}
