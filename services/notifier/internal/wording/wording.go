// Package wording has the words of a message, so that every sender says the same and only the markup differs. What it
// returns is plain text of bounded length. It comes from a cluster, so a sender must escape it.
package wording

import (
	"fmt"
	"path"
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

const (
	separator   = " · "
	maxEvidence = 12
)

// Headline returns the line that a notification shows.
func Headline(m send.Message) string {
	switch {
	case m.Finding != nil && send.Resolved(m.Finding):
		return Lead(m.Finding, "Resolved") + Summary(m.Finding)
	case m.Finding != nil:
		return Icon(m.Finding) + " " + Summary(m.Finding)
	case m.Digest != nil:
		return digestHeadline(m.Digest)
	case m.Summary != nil:
		return summaryHeadline(m.Summary)
	case len(m.Changes) == 1:
		f := m.Changes[0].Finding
		return Lead(f, Change(m.Changes[0])) + Summary(f)
	case len(m.Changes) > 0 && m.Changes[0].Unacknowledged > 0:
		return "⏰ Reminder: nobody has acknowledged " + termtext.Count(len(m.Changes), "finding")
	}
	return termtext.Count(len(m.Changes), "finding") + " of a digest changed"
}

// Lead returns what goes before the summary in a headline that tells of a change, such as "✅ Resolved: ".
func Lead(f *v1.Finding, change string) string { return Icon(f) + " " + change + ": " }

// Icon shows that a finding is resolved, or else its severity.
func Icon(f *v1.Finding) string {
	switch {
	case send.Resolved(f):
		return "✅"
	case send.Critical(f):
		return "🔴"
	case f.GetSeverity() == v1.Severity_SEVERITY_WARNING:
		return "🟠"
	}
	return "🔵"
}

// Summary returns a finding's summary.
func Summary(f *v1.Finding) string { return Clip(f.GetSummary(), MaxSentence) }

// Outcome returns a sentence that says why a finding was resolved.
func Outcome(f *v1.Finding) string {
	text := Clip(termtext.Outcome(f), MaxSentence)
	return strings.ToUpper(text[:1]) + text[1:]
}

// Traits reads as "critical · proven · run-killed: inherited-tracking · cluster prod · came back 2 times".
func Traits(f *v1.Finding, recurrences int) string {
	parts := append([]string{event.SeverityName(f.GetSeverity())}, termtext.Traits(f)...)
	if f.GetCluster() != "" {
		parts = append(parts, "cluster "+f.GetCluster())
	}
	if recurrences > 0 {
		parts = append(parts, "came back "+termtext.Count(recurrences, "time"))
	}
	return Clip(strings.Join(parts, separator), MaxSentence)
}

// Evidence returns the evidence that a message shows. Of a long list it keeps the beginning and the end.
func Evidence(f *v1.Finding) []*v1.Evidence {
	evidence := f.GetEvidence()
	extra := len(evidence) - maxEvidence
	if extra <= 0 {
		return evidence
	}
	const half = maxEvidence / 2
	gap := &v1.Evidence{Text: fmt.Sprintf("… %d more", extra)}
	return slices.Concat(evidence[:half], []*v1.Evidence{gap}, evidence[half+extra:])
}

// FindingID reads as "finding 3f9a1c07".
func FindingID(f *v1.Finding) string { return "finding " + Clip(f.GetId(), MaxWord) }

// LinkLabel returns the label of the link to an Application.
func LinkLabel(app *v1.ApplicationRef) string {
	return "Open " + path.Join(app.GetNamespace(), app.GetName()) + " in Argo CD"
}

// Change says in a few words what has changed.
func Change(change send.Change) string {
	f, before := change.Finding, change.Before
	cause := Clip(f.GetCause(), MaxWord)
	if f.GetReason() != "" {
		cause += ", " + Clip(f.GetReason(), MaxWord)
	}
	if f.GetRule() != before.Rule {
		cause = Clip(f.GetRule(), MaxWord) + ", " + cause
	}
	escalated, newCause := f.GetSeverity() > before.Severity, send.AsSent(f).NewCause(before)
	switch {
	case send.Resolved(f):
		return "Resolved"
	case change.Unacknowledged > 0:
		return "Unacknowledged for " + Span(change.Unacknowledged)
	case escalated && newCause:
		return "Now " + event.SeverityName(f.GetSeverity()) + ", with a new cause (" + cause + ")"
	case escalated:
		return "Now " + event.SeverityName(f.GetSeverity())
	case newCause:
		return "New cause (" + cause + ")"
	case before.Resolved:
		return "Back again"
	case change.Commit != nil:
		return "While deploying this commit"
	}
	return "Changed"
}

// ExplainCommand returns the command that shows all of a message's finding, or of any one finding that it lists.
func ExplainCommand(m send.Message) string {
	if m.Finding == nil {
		return "syncsleuth explain ID"
	}
	return "syncsleuth explain " + shellWord(m.Finding.GetId())
}

// SilenceCommand returns the command that silences a message's finding, or the commonest rule of those that it lists.
// It returns "" for an empty list, and for a summary.
func SilenceCommand(m send.Message) string {
	var matcher string
	switch {
	case m.Summary != nil:
		return ""
	case m.Finding != nil:
		matcher = "fingerprint=" + shellWord(m.Finding.GetFingerprint())
	case len(m.Changes) == 1:
		matcher = "fingerprint=" + shellWord(m.Changes[0].Finding.GetFingerprint())
	default:
		findings := listed(m)
		if m.Digest != nil && m.Digest.Page == 1 {
			findings = m.Digest.All
		}
		if len(findings) == 0 {
			return ""
		}
		matcher = "rule=" + shellWord(commonestRules(findings)[0].name)
	}
	return "syncsleuth silence add " + matcher + " --for 24h --reason 'known issue'"
}

// Body returns what follows the headline of any message, as lines of text whose sentences share a number of characters.
// It leaves out the fix, whose snippet would not be safe to paste if it were cut or escaped.
func Body(m send.Message, characters int) string {
	f := m.Finding
	if m.Summary != nil {
		lines := append(Fit(SummaryLines(m.Summary), characters/2), List(m, characters/2))
		return strings.TrimSpace(strings.Join(lines, "\n"))
	}
	if f == nil {
		return List(m, characters)
	}
	lines := []string{f.GetSummary(), Traits(f, m.Recurrences)}
	if send.Resolved(f) {
		lines = append(lines, Outcome(f))
	}
	lines = append(lines, Notes(m)...)
	for _, evidence := range Evidence(f) {
		lines = append(lines, evidence.GetText())
	}
	return strings.Join(Fit(lines, characters), "\n")
}
