package timeline

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/overview"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

// maxLines keeps the list of a loop that has run for days from pushing the findings off the screen.
const maxLines = 200

// WriteText writes the overviews, the findings, and then what happened in order.
func (t *Timeline) WriteText(w io.Writer, style termtext.Style) error {
	var b bytes.Buffer // Writing to a buffer cannot fail.
	for _, o := range t.overviews {
		writeOverview(&b, o, style)
	}
	findings := t.Findings()
	for _, f := range findings {
		_ = termtext.Finding(&b, f, style)
		b.WriteByte('\n')
	}
	if len(findings)+len(t.overviews) == 0 {
		b.WriteString("No findings.\n\n")
	}
	writeEntries(&b, t.Entries(), style)
	_, err := w.Write(b.Bytes())
	return err
}

func writeOverview(b *bytes.Buffer, o overview.Overview, style termtext.Style) {
	b.WriteString(style.Paint(termtext.Bold, termtext.Clean(o.Title)) + "\n")
	for _, line := range style.Wrap(o.Subtitle, 0) {
		b.WriteString(style.Paint(termtext.Dim, line) + "\n")
	}
	b.WriteByte('\n')
	width := 0
	for _, r := range o.Rows {
		width = max(width, len(r.Label))
	}
	for _, r := range o.Rows {
		_ = termtext.Item(b, style, fmt.Sprintf("  %-*s  ", width, r.Label), r.Tone.Color(), r.Text)
	}
	b.WriteByte('\n')
}

// writeEntries names the subject in the heading if all entries have the same, and otherwise on each line.
func writeEntries(b *bytes.Buffer, list []query.Entry, style termtext.Style) {
	if len(list) == 0 {
		b.WriteString("No sync or run is on record for that time.\n")
		return
	}
	if len(list) > maxLines {
		fmt.Fprintf(b, "The last %d of %d lines follow. --html and --output json have more.\n", maxLines, len(list))
	}
	heading := "Timeline"
	severalSubjects := slices.ContainsFunc(list, func(e query.Entry) bool { return e.Subject != list[0].Subject })
	if !severalSubjects {
		heading += " of " + termtext.Clean(list[0].Subject)
	}
	day := ""
	for _, e := range list[max(len(list)-maxLines, 0):] {
		at := style.In(e.Time)
		if today := at.Format(time.DateOnly + " MST"); today != day {
			day = today
			b.WriteString(style.Paint(termtext.Bold, heading+", "+day) + "\n")
		}
		color := termtext.Dim
		if e.Adverse {
			color = termtext.Red
		}
		if severalSubjects {
			e.Text = e.Subject + ": " + e.Text
		}
		_ = termtext.Item(b, style, "  "+at.Format(clockLayout)+"  ", color, e.Text)
	}
}
