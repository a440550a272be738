package timechart

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

func (a axis) bar(class string, p query.Period, text, tip string) shape {
	return shape{Class: class, Text: text, Tip: tip, X: a.x(p.Start), Width: max(a.x(p.End)-a.x(p.Start), 0)}
}

// momentTip is a moment's line in a tooltip.
func (c *Chart) momentTip(m query.Moment) string {
	return m.Time.In(c.options.Zone).Format(clockLayout) + "  " + termtext.Clean(m.Text)
}

// spanClass returns the CSS classes of a span's bar.
func spanClass(s query.Span) string {
	if s.Kind == query.SyncSpan {
		return "bar " + cmp.Or(s.Status, string(s.Kind))
	}
	return "bar " + string(s.Kind) + " " + s.Status
}

const clockLayout = "15:04:05.0"

// rows puts each span into the first row where it overlaps no other.
func (c *Chart) rows(lane query.Lane) [][]shape {
	rows, ends, labels := [][]shape{nil}, []float64{0}, []int{-1}
	for _, p := range lane.OutOfSync {
		rows[0] = append(rows[0], c.axis.bar("drift", p, "", "OutOfSync"))
	}
	for _, p := range lane.Unhealthy {
		rows[0] = append(rows[0], c.axis.bar("health "+p.Health, p.Period, "", termtext.Clean(p.Text)))
	}
	for _, s := range lane.Spans {
		bar := c.axis.bar(spanClass(s), s.Period, "", c.spanTip(s))
		row := slices.IndexFunc(ends, func(end float64) bool { return end <= bar.X || lane.Kind == query.ApplicationLane })
		if row < 0 {
			row, rows, ends, labels = len(rows), append(rows, nil), append(ends, 0), append(labels, -1)
		}
		// A label may reach as far as the next one.
		if previous := labels[row]; previous >= 0 {
			rows[row][previous].Width = bar.X - rows[row][previous].X
		}
		ends[row], labels[row] = bar.X+bar.Width, len(rows[row])
		rows[row] = append(rows[row], shape{Class: "label", Text: s.Label, Tip: bar.Tip, X: bar.X, Width: 100 - bar.X}, bar)
		for _, part := range s.Steps {
			step := c.axis.bar(spanClass(part), part.Period, part.Label, part.Label+"\n\n"+bar.Tip)
			rows[row] = append(rows[row], step)
		}
		rows[row] = append(rows[row], c.marks(s.Moments)...)
	}
	rows[0] = append(rows[0], c.marks(lane.Moments)...)
	return rows
}

// marks joins moments of one class that would cover each other at any zoom.
func (c *Chart) marks(moments []query.Moment) (marks []shape) {
	const together = 0.02
	for _, m := range moments {
		if m.Kind == "" {
			continue
		}
		mark := shape{Class: "mark " + string(m.Kind), Tip: c.momentTip(m), X: c.axis.x(m.Time)}
		if last := len(marks) - 1; last >= 0 && marks[last].Class == mark.Class && mark.X-marks[last].X < together {
			marks[last].Tip += "\n" + mark.Tip
		} else {
			marks = append(marks, mark)
		}
	}
	return marks
}

func (c *Chart) spanTip(s query.Span) string {
	const most = 12
	var lines []string
	for i, m := range s.Moments {
		if i < most || i == len(s.Moments)-1 {
			lines = append(lines, c.momentTip(m))
		} else if i == most {
			lines = append(lines, "…")
		}
	}
	return strings.Join(lines, "\n")
}

// findingLane draws how long a finding was open, and its evidence by the numbers that it has on its card.
func (c *Chart) findingLane(f *v1.Finding) laneView {
	open := query.Period{Start: f.GetFirstTime().AsTime()}
	if f.GetResolvedAt() != nil {
		open.End = f.GetResolvedAt().AsTime()
	}
	severity := event.SeverityName(f.GetSeverity())
	row := []shape{c.axis.bar("stood "+severity, open, "", f.GetSummary()+" ("+termtext.State(f)+")")}
	const pinWidth = 2.2
	from := 0
	for i, e := range f.GetEvidence() {
		if e.GetTime() == nil {
			continue
		}
		m := query.Moment{Time: e.GetTime().AsTime(), Text: e.GetText()}
		if last := &row[len(row)-1]; len(row) > 1 && c.axis.x(m.Time)-last.X < pinWidth {
			last.Text, last.Tip = fmt.Sprintf("%d–%d", from, i+1), last.Tip+"\n"+c.momentTip(m)
		} else {
			from = i + 1
			pin := shape{Class: "pin " + severity, Text: fmt.Sprint(from), Tip: c.momentTip(m), X: c.axis.x(m.Time)}
			row = append(row, pin)
		}
	}
	return laneView{
		Name: f.GetRule(), Note: cmp.Or(f.GetCause(), severity), Link: c.options.FindingLink(f), Named: true,
		Rows: [][]shape{row},
	}
}
