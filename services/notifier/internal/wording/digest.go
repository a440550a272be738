package wording

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

const (
	maxRules = 5
	maxID    = 20
)

func digestHeadline(d *send.Digest) string {
	if d.Page != 1 {
		return fmt.Sprintf("Digest, page %d", d.Page)
	}
	if len(d.All) == 0 {
		return "Digest"
	}
	worst := slices.MaxFunc(d.All, ByUrgency)
	if d.Standing {
		return Icon(worst) + " " + termtext.Count(len(d.All), "problem") + " that syncsleuth found already there"
	}
	return Icon(worst) + " " + termtext.Count(len(d.All), "finding") + " in a burst, gathered to spare this channel"
}

// ByUrgency orders findings from the resolved to the most severe.
func ByUrgency(a, b *v1.Finding) int { return cmp.Compare(urgency(a), urgency(b)) }

// urgency ranks a resolved finding below every open one.
func urgency(f *v1.Finding) v1.Severity {
	if send.Resolved(f) {
		return v1.Severity_SEVERITY_UNSPECIFIED
	}
	return f.GetSeverity()
}

// Totals reads as "98 open (2 critical) · 2 resolved · 97 sync-failed · 3 sync-loop". Only a first page has totals.
func Totals(d *send.Digest) string {
	totals := d.Totals()
	parts := []string{fmt.Sprintf("%d open", totals.Open)}
	if totals.Critical > 0 {
		parts[0] += fmt.Sprintf(" (%d critical)", totals.Critical)
	}
	if acknowledged := totals.Attended - totals.Silenced; acknowledged > 0 {
		parts = append(parts, fmt.Sprintf("%d acknowledged", acknowledged))
	}
	if totals.Silenced > 0 {
		parts = append(parts, fmt.Sprintf("%d silenced", totals.Silenced))
	}
	if resolved := totals.Findings - totals.Open; resolved > 0 {
		parts = append(parts, fmt.Sprintf("%d resolved", resolved))
	}
	rules := commonestRules(d.All)
	for _, rule := range rules[:min(len(rules), maxRules)] {
		parts = append(parts, fmt.Sprintf("%d %s", rule.count, rule.name))
	}
	return Clip(strings.Join(parts, separator), MaxSentence)
}

// DigestHint returns the words that go before a digest's ExplainCommand.
func DigestHint(d *send.Digest) string {
	const hint = "For the proof and the fix of one, run "
	if extra := len(d.All) - len(d.Entries); extra > 0 {
		return fmt.Sprintf("%d more follow. %s", extra, hint)
	}
	return hint
}

// List returns a line for each finding of a digest's page or of a summary, or for each change: its icon, a sentence,
// its id, and who is on it. The sentences and names share a number of characters, and the rest of a line takes up to 26
// more.
func List(m send.Message, characters int) string {
	findings := listed(m)
	lines, marks := make([]string, len(findings)), make([]string, len(findings))
	for i, f := range findings {
		lines[i] = f.GetSummary()
		switch {
		case m.Digest != nil && !send.Resolved(f):
			marks[i] = mark(m.Digest.Status[f.GetId()])
		case m.Summary != nil:
			marks[i] = mark(m.Summary.Status[f.GetId()])
		case m.Digest == nil:
			lines[i] = Change(m.Changes[i]) + ": " + lines[i]
		}
		lines[i] = Clip(lines[i], MaxSentence)
		characters -= utf8.RuneCountInString(marks[i])
	}
	for i, sentence := range Fit(lines, characters) {
		lines[i] = Icon(findings[i]) + " " + sentence + separator + Clip(findings[i].GetId(), maxID) + marks[i]
	}
	return strings.Join(lines, "\n")
}

func listed(m send.Message) []*v1.Finding {
	if m.Digest != nil {
		return m.Digest.Entries
	}
	if m.Summary != nil {
		return m.Summary.Worst
	}
	findings := make([]*v1.Finding, len(m.Changes))
	for i, change := range m.Changes {
		findings[i] = change.Finding
	}
	return findings
}

type ruleCount struct {
	name  string
	count int
}

func commonestRules(findings []*v1.Finding) []ruleCount {
	counts := map[string]ruleCount{}
	for _, f := range findings {
		counts[f.GetRule()] = ruleCount{f.GetRule(), counts[f.GetRule()].count + 1}
	}
	return slices.SortedFunc(maps.Values(counts), func(a, b ruleCount) int {
		return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.name, b.name))
	})
}
