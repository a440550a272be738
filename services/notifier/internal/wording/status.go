package wording

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

const (
	maxTitle      = 200
	shortRevision = 7
	// timeLayout is for a service that cannot show a time in the reader's zone.
	timeLayout = "2 Jan 15:04 MST"
)

// Notes returns a line for each of these that a finding's message has: its escalation, who is on it, its silence and
// its commit.
func Notes(m send.Message) (lines []string) {
	for _, line := range []string{Escalation(m), Acknowledgement(m), Silence(m.Status), Commit(m.Commit)} {
		if line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// Escalation reads as "⏫ Escalated: nobody had acknowledged this for 30 minutes", or is empty.
func Escalation(m send.Message) string {
	if m.EscalatedAfter == 0 {
		return ""
	}
	return "⏫ Escalated: nobody had acknowledged this for " + Span(m.EscalatedAfter)
}

// Acknowledgement reads as "👀 ada is on it: rolling back", or is empty.
func Acknowledgement(m send.Message) string {
	if m.Ack == nil {
		return ""
	}
	verb := " is on it"
	if send.Resolved(m.Finding) {
		verb = " was on it"
	}
	text := "👀 " + Clip(m.Ack.By, MaxWord) + verb
	if m.Ack.Note != "" {
		text += ": " + Clip(m.Ack.Note, maxTitle)
	}
	return text
}

// Silence reads as "🔕 Silenced by ada until 2 Jan 15:04 UTC: known issue · silence 5e1f09ab", or is empty.
func Silence(s send.Status) string {
	if s.Silence == nil {
		return ""
	}
	before, after := AroundSilenceEnd(s)
	return before + s.Silence.Until.UTC().Format(timeLayout) + after
}

// AroundSilenceEnd returns what Silence writes before and after the time.
func AroundSilenceEnd(s send.Status) (before, after string) {
	before = "🔕 Silenced"
	if s.Silence.Author != "" {
		before += " by " + Clip(s.Silence.Author, MaxWord)
	}
	return before + " until ", ": " + Clip(s.Silence.Reason, maxTitle) + separator + "silence " + Clip(s.Silence.ID, maxID)
}

// Commit reads as "Commit 9c1e4ab by Ada: Raise the limit · Pull request #12". It is empty for nil.
func Commit(c *commits.Commit) string {
	if c == nil {
		return ""
	}
	text := CommitLabel(c)
	if author := cmp.Or(c.Author, c.AuthorLogin); author != "" {
		text += " by " + Clip(author, MaxWord)
	}
	text += ": " + Clip(c.Title, maxTitle)
	if c.PullRequest != nil {
		text += separator + PullRequestLabel(c.PullRequest)
	}
	return text
}

// CommitLabel reads as "Commit 9c1e4ab".
func CommitLabel(c *commits.Commit) string {
	revision := shellWord(c.Revision)
	return "Commit " + revision[:min(len(revision), shortRevision)]
}

// PullRequestLabel reads as "Pull request #12", or on GitLab as "Merge request !12".
func PullRequestLabel(pull *commits.PullRequest) string {
	if strings.HasPrefix(pull.Reference, "!") {
		return fmt.Sprintf("Merge request !%d", pull.Number)
	}
	return fmt.Sprintf("Pull request #%d", pull.Number)
}

// PageLabel returns the label of the link to a message's PageURL.
func PageLabel(m send.Message) string {
	if m.Finding != nil || len(m.Changes) == 1 {
		return "Open the finding"
	}
	return "Open the findings"
}

// Span reads as "30 minutes", "90 minutes", "2 hours" or "1 day".
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	unit, name := time.Minute, "minute"
	switch d = d.Round(time.Minute); {
	case d%day == 0:
		unit, name = day, "day"
	case d%time.Hour == 0:
		unit, name = time.Hour, "hour"
	}
	if d != unit {
		name += "s"
	}
	return fmt.Sprintf("%d %s", d/unit, name)
}

// mark returns what a line of a list says of a finding's status.
func mark(s send.Status) (text string) {
	const maxName = 24
	if s.Ack != nil {
		text += separator + "👀 " + Clip(s.Ack.By, maxName)
	}
	if s.Silence != nil {
		text += separator + "🔕"
	}
	return text
}
