package timechart

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

// rowSize is where a row puts its shapes, in pixels from its top.
type rowSize struct{ Height, Middle, Thick int }

func sizeOf(g group, row []shape) rowSize {
	switch {
	case g.Compact:
		return rowSize{Height: 24, Middle: 11, Thick: 10}
	case len(row) > 0 && row[0].is("stood"):
		return rowSize{Height: 44, Middle: 22, Thick: 16}
	}
	return rowSize{Height: 46, Middle: 29, Thick: 16}
}

// band returns the top and the height of a shape that is drawn as a rectangle.
func (r rowSize) band(s shape) (y, height int) {
	switch {
	case s.is("health"):
		return r.Middle + r.Thick/2 + 3, 3
	case s.is("drift"), s.is("stood"):
		return r.Middle - 2, 3
	}
	return r.Middle - r.Thick/2, r.Thick
}

func percent(x float64) string { return fmt.Sprintf("%.3f%%", x) }

// visible keeps a width above zero, since SVG does not draw the outline of an empty rectangle.
func visible(width float64) string { return percent(max(width, 0.001)) }

// pinWidth is the width of an evidence's number, in pixels.
func pinWidth(s shape) int { return 11 + 7*utf8.RuneCountInString(s.Text) }

// label is a shape's text, shortened to what fits at some zooms.
type label struct{ Class, Text string }

// labels returns the text for each zoom that has room for a few letters of it.
func labels(s shape) (list []label) {
	// The axis is at least 880 pixels wide, and a letter about 6.5.
	const lettersPerPercent, fewest = 8.8 / 6.5, 6
	text := termtext.Clean(s.Text)
	for _, zoom := range zooms {
		room := int(s.Width*float64(zoom)*lettersPerPercent) - 1
		if text == "" || room < min(fewest, len(text)) {
			continue
		}
		fitted, class := termtext.Fit(text, room), fmt.Sprint("z", zoom)
		if last := len(list) - 1; last >= 0 && list[last].Text == fitted {
			list[last].Class += " " + class
		} else {
			list = append(list, label{"zoomed " + class, fitted})
		}
	}
	return list
}

// tip cleans a tooltip line by line.
func tip(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = termtext.Clean(line)
	}
	return strings.Join(lines, "\n")
}

var keys = []shape{
	{Class: "bar sync", Text: "sync"},
	{Class: "drift", Text: "OutOfSync"},
	{Class: "health Progressing", Text: "Progressing"},
	{Class: "health Degraded", Text: "Degraded, or pods failing"},
	{Class: "bar passed", Text: "passed"},
	{Class: "bar running", Text: "running"},
	{Class: "bar unhealthy", Text: "synced, but unhealthy"},
	{Class: "bar failed", Text: "failed"},
	{Class: "bar aborted", Text: "aborted"},
	{Class: "mark prune", Text: "prune"},
	{Class: "mark image", Text: "new image"},
	{Class: "mark problem", Text: "problem or retry"},
	{Class: "mark created", Text: "created"},
	{Class: "mark generated", Text: "generated"},
	{Class: "mark ended", Text: "deleted or ended badly"},
}

// legend returns the keys of the shapes that the chart has.
func (c *Chart) legend() []shape {
	drawn := map[string]bool{}
	for _, g := range c.groups {
		for _, lane := range g.Lanes {
			for _, s := range slices.Concat(lane.Rows...) {
				classes := strings.Fields(s.Class)
				drawn[s.Class], drawn[classes[0]+" "+classes[len(classes)-1]] = true, true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(keys), func(key shape) bool { return !drawn[key.Class] })
}

func (c *Chart) zoneName() string { return c.Period.End.In(c.options.Zone).Format("MST") }
