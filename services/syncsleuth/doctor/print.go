package doctor

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

var titles = map[string]string{
	"cluster":       "Cluster",
	"permissions":   "Permissions",
	"argocd":        "Argo CD",
	"destinations":  "Destinations of Applications",
	"nats":          "NATS and the services",
	"notifications": "Notifications",
	"console":       "Console",
	"rules":         "Rules",
}

var statusLabels = map[Status]termtext.Cell{
	OK:      {Text: "  ok    ", Color: termtext.Green},
	Note:    {Text: "  note  ", Color: termtext.Blue},
	Warning: {Text: "  warn  ", Color: termtext.Yellow},
	Failure: {Text: "  FAIL  ", Color: termtext.Red},
}

// WriteText writes the report for a person.
func (r Report) WriteText(w io.Writer, style termtext.Style) error {
	var b bytes.Buffer
	item := func(label string, color termtext.Color, text string) {
		if text != "" {
			_ = termtext.Item(&b, style, label, color, text) // Writing to a buffer cannot fail.
		}
	}
	for _, section := range r.Sections {
		b.WriteString(style.Paint(termtext.Bold, titles[section.Name]) + "\n")
		for _, check := range section.Checks {
			item(statusLabels[check.Status].Text, statusLabels[check.Status].Color, check.Text)
			item("        Blinds: ", termtext.Dim, summarizeRules(check.Blinds))
			item("        Limits: ", termtext.Dim, summarizeRules(check.Limits))
			item("        Fix: ", termtext.Dim, check.Fix)
			for line := range strings.Lines(check.Snippet) {
				b.WriteString("          " + style.Paint(termtext.Cyan, termtext.Clean(strings.TrimSuffix(line, "\n"))) + "\n")
			}
		}
		b.WriteByte('\n')
	}
	fmt.Fprintf(&b, "%s, %s.\n", termtext.Count(r.Count(Failure), "failure"), termtext.Count(r.Count(Warning), "warning"))
	_, err := w.Write(b.Bytes())
	return err
}

// summarizeRules only counts a long list, since the section on rules has the names.
func summarizeRules(names []string) string {
	const most = 8
	if len(names) > most {
		return termtext.Count(len(names), "rule")
	}
	return strings.Join(names, ", ")
}

// capitalize returns the text of an error with a capital first letter.
func capitalize(err error) string {
	first, size := utf8.DecodeRuneInString(err.Error())
	return string(unicode.ToUpper(first)) + err.Error()[size:]
}
