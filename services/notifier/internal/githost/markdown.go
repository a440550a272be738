package githost

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/githost/api"
)

const (
	// These keep a comment readable, and within GitHub's 65,536 characters.
	maxListed    = 20
	maxFixes     = 3
	maxSteps     = 9
	maxShownName = 200
	shortSHA     = 8
)

var (
	// mention is an @ that begins a word, unlike the one in an image's digest.
	mention = regexp.MustCompile(`(^|\W)@`)
	// command is a line that a bot might obey, however it is indented.
	command = regexp.MustCompile(`(?m)^\s*/`)

	endings = map[ending]string{
		recovered: "is healthy again", withdrawn: "was not failed by this commit after all",
		deleted: "has been deleted", cleared: "renders again",
	}
)

// marker begins the comment, and is not shown.
func (r *reporter) marker() string { return "<!-- " + r.Name + ": deploy report -->" }

// commentText writes the comment. Text from a cluster goes only through code and codeBlock, and never begins a line.
func (r *reporter) commentText(failures []*entry, private bool) string {
	if len(failures) == 0 {
		return ""
	}
	lasting := slices.IndexFunc(failures, func(e *entry) bool { return !e.failing() })
	if lasting < 0 {
		lasting = len(failures)
	}
	var b strings.Builder
	b.WriteString(r.marker() + "\n")
	switch over := len(failures) - lasting; {
	case lasting == 0:
		fmt.Fprintf(&b, "### Resolved: the deploy had failed for %s\n", applications(over))
	case over == 0:
		fmt.Fprintf(&b, "### The deploy failed for %s\n", applications(lasting))
	default:
		fmt.Fprintf(&b, "### The deploy failed for %s (resolved for %d more)\n", applications(lasting), over)
	}
	if private {
		r.listFailures(&b, failures)
		r.listFixes(&b, failures[:min(lasting, maxListed)])
	} else {
		b.WriteString("\nThe details are left out, since this repository is not known to be private.\n")
	}
	if page := consoleurl.Absolute(r.consoleURL, consoleurl.Commit(failures[0].Revision)); page != "" {
		fmt.Fprintf(&b, "\n[Every deploy of this commit](<%s>)\n", page)
	}
	return strings.TrimSpace(b.String())
}

func (r *reporter) listFailures(b *strings.Builder, failures []*entry) {
	b.WriteString("\n")
	for _, e := range failures[:min(len(failures), maxListed)] {
		f := e.Failure
		b.WriteString("- " + code(api.Shorten(e.Application.String(), maxShownName)))
		if e.failing() {
			b.WriteString(" fails at " + code(e.Commit[:shortSHA]))
		} else {
			b.WriteString(" " + endings[f.Ending] + ". It had failed at " + code(e.Commit[:shortSHA]))
		}
		if f.Cause != "" {
			b.WriteString(" with " + code(api.Shorten(f.Cause, maxShownName)))
		}
		b.WriteString(": " + code(f.Summary))
		if e.failing() && e.Revision != e.Commit {
			b.WriteString(" Argo CD took it together with the commits up to " + code(e.Revision[:shortSHA]) + ".")
		}
		if e.failing() && f.LastHealthy != "" {
			b.WriteString(" It was last healthy at " + code(f.LastHealthy[:shortSHA]) + ".")
		}
		if r.consoleURL != "" && f.FindingID != "" {
			fmt.Fprintf(b, " [Details](<%s>)", consoleurl.Absolute(r.consoleURL, consoleurl.Finding(f.FindingID)))
		}
		b.WriteString("\n")
	}
	if more := len(failures) - maxListed; more > 0 {
		fmt.Fprintf(b, "- and %d more\n", more)
	}
}

func (r *reporter) listFixes(b *strings.Builder, failures []*entry) {
	var shown []*fix
	for _, e := range failures {
		f := r.fixes[fixKey(e.Failure.FindingID)]
		if f == nil || len(f.Steps) > maxSteps || len(f.SideEffects) > maxSteps || len(shown) == maxFixes ||
			slices.Contains(shown, f) {
			continue
		}
		shown = append(shown, f)
		b.WriteString("\n**To fix** " + code(api.Shorten(e.Application.Name, maxShownName)) + "\n\n")
		for i, step := range f.Steps {
			fmt.Fprintf(b, "%d. %s\n", i+1, code(step))
			if f.Snippet != "" && (i+1 == f.SnippetStep || f.SnippetStep == 0 && i+1 == len(f.Steps)) {
				b.WriteString("\n" + codeBlock(f.Snippet) + "\n")
			}
		}
		for _, effect := range f.SideEffects {
			b.WriteString("\nSide effect: " + code(effect) + "\n")
		}
	}
}

func applications(n int) string {
	if n == 1 {
		return "1 Application"
	}
	return fmt.Sprint(n, " Applications")
}

func isHidden(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp)
}

// oneLine replaces each run of white space and invisible characters by one space.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || isHidden(r) }), " ")
}

// code makes a code span, in which neither host finds a mention, a link, a reference or HTML. Bots read the raw text,
// so a mention is also broken by a space of no width.
func code(text string) string {
	text = strings.ReplaceAll(oneLine(text), "`", "'")
	if text == "" {
		text = "-"
	}
	return "`" + mention.ReplaceAllString(text, "$1@\u200b") + "`"
}

// codeBlock makes an indented code block within a numbered list. Unlike a fenced one, nothing in it can end it. A
// snippet is for pasting and cannot be altered, so one that is not safe as it stands is left out.
func codeBlock(snippet string) string {
	const inList, asCode, maxLines = "   ", "    ", 100
	lines := strings.Split(strings.Trim(snippet, "\n"), "\n")
	hidden := strings.ContainsFunc(snippet, func(r rune) bool { return r != '\n' && isHidden(r) })
	if hidden || len(lines) > maxLines || mention.MatchString(snippet) || command.MatchString(snippet) {
		return inList + "The finding has a snippet for this step.\n"
	}
	return inList + asCode + strings.Join(lines, "\n"+inList+asCode) + "\n"
}
