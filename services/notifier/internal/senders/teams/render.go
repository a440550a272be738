package teams

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/wording"
)

const (
	maxFixLines     = 15
	maxSnippetLines = 15
)

// render fills the card. Each of its longer parts gets a number of characters.
func (c *card) render(m send.Message, characters int) {
	headline := bold(wording.Cut(wording.Headline(m), characters))
	headline.Size = "Medium"
	c.paragraph(headline)
	c.button(m.PageURL, wording.PageLabel(m))
	switch {
	case m.Finding != nil:
		c.finding(m, characters)
	case len(m.Changes) == 1:
		f := m.Changes[0].Finding
		if send.Resolved(f) {
			c.paragraph(plain(wording.Cut(wording.Outcome(f), characters)))
		}
		c.paragraph(subtle(wording.FindingID(f)))
	case m.Digest != nil:
		if m.Digest.Page == 1 {
			c.paragraph(subtle(wording.Totals(m.Digest)))
		}
		c.lines(wording.List(m, characters), plain)
		c.paragraph(plain(wording.DigestHint(m.Digest)), mono(wording.ExplainCommand(m)))
	default:
		c.lines(wording.Body(m, characters), plain)
	}
}

func (c *card) finding(m send.Message, characters int) {
	f := m.Finding
	c.paragraph(subtle(wording.Cut(wording.Traits(f, m.Recurrences), characters)))
	notes := wording.Notes(m)
	if send.Resolved(f) {
		notes = slices.Insert(notes, 0, wording.Outcome(f))
	}
	c.lines(strings.Join(wording.Fit(notes, characters), "\n"), plain)
	if !termtext.Withdrawn(f) {
		c.lines(timeline(f, characters/2), plain)
		c.fix(m, characters/2)
	}
	c.paragraph(subtle(wording.FindingID(f) + " · Silence: " + wording.SilenceCommand(m)))

	if commit := m.Commit; commit != nil && commit.PullRequest != nil {
		c.button(commit.PullRequest.URL, wording.PullRequestLabel(commit.PullRequest))
	} else if commit != nil {
		c.button(commit.URL, wording.CommitLabel(commit))
	}
	c.button(m.TraceURL, "Trace")
	for _, app := range f.GetApplications() {
		c.button(app.GetLink(), wording.Clip(wording.LinkLabel(app), 2*wording.MaxWord))
	}
}

func timeline(f *v1.Finding, characters int) string {
	evidence := wording.Evidence(f)
	lines := make([]string, len(evidence))
	for i, e := range evidence {
		lines[i] = e.GetText()
	}
	lines = wording.Fit(lines, characters)
	for i, e := range evidence {
		if at := e.GetTime(); at != nil {
			lines[i] = at.AsTime().Format("2 Jan "+time.TimeOnly+" MST") + " · " + lines[i]
		}
	}
	return strings.Join(lines, "\n")
}

func (c *card) fix(m send.Message, characters int) {
	whole := m.Finding.GetFix()
	steps, snippet := whole.GetSteps(), termtext.SnippetLines(whole)
	texts := slices.Concat(steps, whole.GetSideEffects())
	if len(texts)+len(snippet) == 0 {
		return
	}
	c.paragraph(bold("Fix"))
	elsewhere := func(what string) { c.paragraph(plain("For "+what+", run "), mono(wording.ExplainCommand(m))) }
	if len(texts) > maxFixLines {
		elsewhere("the fix")
		return
	}
	texts = wording.Fit(texts, characters)
	for i := range steps {
		if len(steps) > 1 {
			texts[i] = fmt.Sprintf("%d. %s", i+1, texts[i])
		}
	}
	at := min(termtext.SnippetStep(whole)+1, len(steps))
	c.lines(strings.Join(texts[:at], "\n"), plain)
	if survives(snippet, characters) {
		c.lines(strings.Join(snippet, "\n"), mono)
	} else {
		elsewhere("the text to paste")
	}
	c.lines(strings.Join(texts[at:len(steps)], "\n"), plain)
	for _, effect := range texts[len(steps):] {
		c.paragraph(bold("Note: "), plain(effect))
	}
}

// survives reports whether a card shows a snippet exactly. It drops indentation, and joins spaces into one.
func survives(snippet []string, characters int) bool {
	changes := func(line string) bool { return inert(strings.Join(strings.Fields(line), " ")) != line }
	return len(snippet) <= maxSnippetLines && len(strings.Join(snippet, "\n")) <= characters &&
		!slices.ContainsFunc(snippet, changes)
}
