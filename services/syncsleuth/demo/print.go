package demo

import (
	"fmt"
	"io"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/replay"
)

// WriteText writes the featured findings in full, and a line for each of the others.
func (d *Demo) WriteText(w io.Writer) error {
	if err := replay.WriteText(w, d.Featured); err != nil {
		return err
	}
	var ids []string
	last := map[string]*v1.Finding{}
	for _, e := range d.Others {
		f := e.Finding()
		if last[f.GetId()] == nil {
			ids = append(ids, f.GetId())
		}
		last[f.GetId()] = f
	}
	table := termtext.NewTable("SEVERITY", "STATE", "RULE", "SUMMARY")
	for _, id := range ids {
		if f := last[id]; !termtext.Withdrawn(f) {
			table.Add(event.EnumName(f.GetSeverity(), "SEVERITY_"), termtext.State(f), f.GetRule(), f.GetSummary())
		}
	}
	if _, err := fmt.Fprintf(w, "\nThe other %d recordings gave:\n\n", len(stories)-featured); err != nil {
		return err
	}
	return table.Write(w, termtext.StyleFor(w))
}
