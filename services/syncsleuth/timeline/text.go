package timeline

import (
	"bytes"
	"fmt"
	"io"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

// maxLines keeps the list of a loop that has run for days from pushing the findings off the screen.
const maxLines = 200

// WriteText writes the findings, and then what happened in order.
func (t *Timeline) WriteText(w io.Writer, style termtext.Style) error {
	var b bytes.Buffer
	for _, f := range t.Findings() {
		_ = termtext.Finding(&b, f, style) // A buffer takes everything.
		b.WriteByte('\n')
	}
	if len(t.findings) == 0 {
		b.WriteString("No findings.\n\n")
	}
	list := t.Entries()
	if len(list) == 0 {
		b.WriteString("No sync or run is on record for that time.\n")
	} else if len(list) > maxLines {
		fmt.Fprintf(&b, "The last %d of %d lines follow. --html and --output json have more.\n", maxLines, len(list))
	}
	day := ""
	for _, e := range list[max(len(list)-maxLines, 0):] {
		at := style.In(e.Time)
		if today := at.Format(time.DateOnly + " MST"); today != day {
			day = today
			b.WriteString(style.Paint(termtext.Bold, "Timeline, "+day) + "\n")
		}
		ink := termtext.Dim
		if e.Grave {
			ink = termtext.Red
		}
		_ = termtext.Item(&b, style, "  "+at.Format(clock)+"  ", ink, e.Subject+": "+e.Text)
	}
	_, err := w.Write(b.Bytes())
	return err
}
