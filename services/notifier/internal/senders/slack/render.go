package slack

import (
	"slices"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/wording"
)

// Slack does not publish its limit for the blocks of one message, and is reported to refuse 11,341 characters. These
// shares keep a digest's page under 9,000, and a finding with a headline and links of a usual length under 10,000.
const (
	pageSize    = 80
	maxListText = 6400

	maxEvidenceText = 2400
	maxSteps        = 10
	maxSideEffects  = 5
	maxFixText      = 3000
	maxSnippet      = 2400
	maxLinks        = 3
)

// extras is what only a bot's messages have.
type extras struct {
	buttons bool
	// author is the member ID of the commit's author, or empty.
	author string
}

// render returns the text that notifications show, and the blocks.
func render(m send.Message, x extras) (string, []slackapi.Block) {
	headline := wording.Headline(m)
	var blocks []slackapi.Block
	var smallPrint []slackapi.MixedElement
	switch {
	case m.Finding != nil:
		blocks = renderFinding(m, headline, x.author)
	case m.Digest != nil:
		blocks = renderDigest(m, headline)
	case m.Summary != nil:
		blocks = renderSummary(m, headline)
	case len(m.Changes) == 1:
		f := m.Changes[0].Finding
		blocks = []slackapi.Block{changeHeading(f, wording.Change(m.Changes[0]))}
		if c := m.Changes[0].Commit; c != nil {
			blocks = append(blocks, richText(commitLine(c, x.author)))
		}
		smallPrint = append(smallPrint, contextText(wording.FindingID(f)))
	default:
		blocks = []slackapi.Block{richText(paragraph(bold(headline))), list(m)}
	}

	actions := buttons(m)
	hasButtons := x.buttons && actions != nil
	if hasButtons {
		blocks = append(blocks, actions)
	} else {
		smallPrint = append(link(m.PageURL, wording.PageLabel(m)), smallPrint...)
	}
	canClickToSilence := hasButtons && m.Finding != nil
	if command := wording.SilenceCommand(m); command != "" && !canClickToSilence && m.Silence == nil {
		smallPrint = append(smallPrint, mrkdwn("Silence: `"+command+"`"))
	}
	if len(smallPrint) > 0 {
		blocks = append(blocks, contextBlock(smallPrint...))
	}
	return escaper.Replace(wording.Clip(headline, wording.MaxSentence)), blocks
}

func renderSummary(m send.Message, headline string) []slackapi.Block {
	lines := strings.Join(wording.SummaryLines(m.Summary), "\n")
	blocks := []slackapi.Block{richText(paragraph(bold(headline))), richText(paragraph(plain(lines)))}
	if len(m.Summary.Worst) > 0 {
		blocks = append(blocks, list(m))
	}
	return blocks
}

func renderDigest(m send.Message, headline string) []slackapi.Block {
	blocks := []slackapi.Block{contextBlock(contextText(headline))}
	if m.Digest.Page == 1 {
		totals := contextBlock(contextText(wording.Totals(m.Digest)))
		blocks = []slackapi.Block{richText(paragraph(bold(headline))), totals}
	}
	hint := paragraph(plain(wording.DigestHint(m.Digest)), mono(wording.ExplainCommand(m)))
	return append(blocks, list(m), richText(hint))
}

// list puts all lines in one element, to keep the JSON small.
func list(m send.Message) slackapi.Block {
	return richText(paragraph(plain(wording.List(m, maxListText))))
}

// changeHeading shows a change in bold, then the summary, and then how the finding ended if it has.
func changeHeading(f *v1.Finding, change string) slackapi.Block {
	text := wording.Summary(f)
	if send.Resolved(f) {
		text += "\n" + wording.Outcome(f)
	}
	return richText(paragraph(bold(wording.Lead(f, change)), plain(text)))
}

func renderFinding(m send.Message, headline, author string) []slackapi.Block {
	f := m.Finding
	heading := richText(paragraph(bold(headline)))
	if send.Resolved(f) {
		heading = changeHeading(f, "Resolved")
	}
	blocks := []slackapi.Block{heading, contextBlock(contextText(wording.Traits(f, m.Recurrences)))}
	if parts := notes(m, author); len(parts) > 0 {
		blocks = append(blocks, richText(parts...))
	}
	if !termtext.Withdrawn(f) {
		for _, parts := range [][]slackapi.RichTextElement{timeline(f), fix(m)} {
			if len(parts) > 0 {
				blocks = append(blocks, richText(parts...))
			}
		}
	}
	return append(blocks, contextBlock(footer(m)...))
}

// notes is wording.Notes, with the end of a silence in the reader's zone and a mention of the commit's author.
func notes(m send.Message, author string) (parts []slackapi.RichTextElement) {
	for _, line := range []string{wording.Escalation(m), wording.Acknowledgement(m)} {
		if line != "" {
			parts = append(parts, paragraph(plain(line)))
		}
	}
	if m.Silence != nil {
		before, after := wording.AroundSilenceEnd(m.Status)
		parts = append(parts, paragraph(plain(before), localTime(m.Silence.Until, true), plain(after)))
	}
	if m.Commit != nil {
		parts = append(parts, commitLine(m.Commit, author))
	}
	return parts
}

func commitLine(c *commits.Commit, author string) slackapi.RichTextElement {
	if author == "" {
		return paragraph(plain(wording.Commit(c)))
	}
	return paragraph(plain(wording.Commit(c)+" · "), slackapi.NewRichTextSectionUserElement(author, nil))
}

func timeline(f *v1.Finding) []slackapi.RichTextElement {
	evidence := wording.Evidence(f)
	if len(evidence) == 0 {
		return nil
	}
	texts := make([]string, len(evidence))
	for i, e := range evidence {
		texts[i] = e.GetText()
	}
	// A time without a date is clear only if it is close to the message's own.
	withDate := slices.ContainsFunc(evidence, func(e *v1.Evidence) bool {
		return e.GetTime() != nil && time.Since(e.GetTime().AsTime()) > 12*time.Hour
	})
	var parts []inline
	for i, text := range wording.Fit(texts, maxEvidenceText) {
		if at := evidence[i].GetTime(); at != nil {
			parts = append(parts, localTime(at.AsTime(), withDate))
			text = "  " + text
		}
		if i < len(evidence)-1 {
			text += "\n"
		}
		parts = append(parts, plain(text))
	}
	return []slackapi.RichTextElement{quote(parts...)}
}

func fix(m send.Message) []slackapi.RichTextElement {
	whole := m.Finding.GetFix()
	steps, effects := whole.GetSteps(), whole.GetSideEffects()
	if len(steps) == 0 && whole.GetSnippet() == "" {
		return nil
	}
	shortened := len(steps) > maxSteps || len(effects) > maxSideEffects
	steps, effects = steps[:min(len(steps), maxSteps)], effects[:min(len(effects), maxSideEffects)]
	texts := wording.Fit(slices.Concat(steps, effects), maxFixText)
	steps, effects = texts[:len(steps)], texts[len(steps):]

	beforeSnippet := min(termtext.SnippetStep(whole)+1, len(steps))
	var parts []slackapi.RichTextElement
	if len(steps) == 1 {
		parts = append(parts, paragraph(bold("Fix  "), plain(steps[0])))
	} else {
		parts = append(parts, paragraph(bold("Fix")))
		parts = append(parts, numbered(steps[:beforeSnippet], 0)...)
	}
	if snippet := strings.Join(termtext.SnippetLines(whole), "\n"); snippet != "" {
		shown := wording.Cut(snippet, maxSnippet)
		parts = append(parts, preformatted(shown))
		shortened = shortened || shown != snippet
	}
	parts = append(parts, numbered(steps[beforeSnippet:], beforeSnippet)...)
	for _, effect := range effects {
		parts = append(parts, paragraph(bold("Note  "), plain(effect)))
	}
	if shortened {
		const hint = "This fix is cut short. For all of it, run "
		parts = append(parts, paragraph(plain(hint), mono(wording.ExplainCommand(m))))
	}
	return parts
}

func footer(m send.Message) []slackapi.MixedElement {
	var parts []slackapi.MixedElement
	for _, app := range m.Finding.GetApplications() {
		if len(parts) < maxLinks {
			parts = append(parts, link(app.GetLink(), wording.LinkLabel(app))...)
		}
	}
	if c := m.Commit; c != nil {
		parts = append(parts, link(c.URL, wording.CommitLabel(c))...)
		if c.PullRequest != nil {
			parts = append(parts, link(c.PullRequest.URL, wording.PullRequestLabel(c.PullRequest))...)
		}
	}
	parts = append(parts, link(m.TraceURL, "Trace")...)
	return append(parts, contextText(wording.FindingID(m.Finding)))
}
