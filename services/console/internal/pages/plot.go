package pages

import (
	"math"
	"slices"
)

// plot is a chart with a bar for each day.
type plot struct {
	ID, Title string
	// Summary is the text alternative. The table of days has the figures.
	Summary string
	// Keys name the parts of each bar, from the bottom.
	Keys []notice
	Bars []bar
	// Steps are the distances that the grid lines may have, in rising order. Past the last, it is doubled.
	Steps  []float64
	Format func(float64) string
}

type bar struct {
	Label, Tip string
	// Values has one for each key, or none on a day with nothing to compute them from.
	Values []float64
}

// The plot's bars stand on a line at plotHeight, in pixels. Horizontal positions are percentages, to fill any width.
const plotHeight = 150

// grid returns the values of the grid lines, from zero to one that no bar exceeds.
func (p plot) grid() []float64 {
	const most = 4
	highest := 0.0
	for _, b := range p.Bars {
		highest = max(highest, sum(b.Values))
	}
	step := p.Steps[len(p.Steps)-1]
	if i := slices.IndexFunc(p.Steps, func(step float64) bool { return step*most >= highest }); i >= 0 {
		step = p.Steps[i]
	}
	for step*most < highest {
		step *= 2
	}
	lines := []float64{0}
	for i := range max(int(math.Ceil(highest/step)), 1) {
		lines = append(lines, float64(i+1)*step)
	}
	return lines
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

// heightOf returns the pixels that a value takes.
func heightOf(value float64, grid []float64) float64 {
	return math.Round(10*plotHeight*value/grid[len(grid)-1]) / 10
}

// slot is the share of the width that each day takes.
func (p plot) slot() float64 { return 1 / float64(len(p.Bars)) }

// barWidth leaves a gap between the bars, and keeps a few of them from becoming blocks.
func (p plot) barWidth() float64 { return min(0.72*p.slot(), 0.08) }

func (p plot) middle(i int) float64 { return (float64(i) + 0.5) * p.slot() }

// dated reports whether a bar has its date below it. The last always has.
func (p plot) dated(i int) bool {
	const most = 5
	return (len(p.Bars)-1-i)%((len(p.Bars)+most-1)/most) == 0
}
