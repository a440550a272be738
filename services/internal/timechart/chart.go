// Package timechart draws findings, runs, syncs and health on one time axis that can be zoomed. The drawing is HTML
// and SVG with no script and no style attribute, so it suits both a file and a page under a strict content policy.
package timechart

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

//go:generate env GOWORK=off go tool -modfile=../../../tools/templ/go.mod templ generate -log-level warn

// CSS styles the drawing. The page supplies the colours: --card, --text, --quiet, --line, --on, --blue, --green, --red,
// --amber, --drift and --grey.
//
//go:embed chart.css
var CSS string

const (
	// These limits keep the page of a whole fleet quick to open.
	maxLanes = 200
	maxSpans = 300
	// maxLabelledLanes is the most lanes of one kind that are drawn with labels.
	maxLabelledLanes = 12
)

// Options says how the chart fits into its page.
type Options struct {
	// Zone is the time zone of the times shown.
	Zone *time.Location
	// FindingLink returns the address of a finding.
	FindingLink func(*v1.Finding) string
	// LaneLink returns the address of a lane, or "". It may be nil.
	LaneLink func(query.LaneKey) string
}

// Chart is the drawing. Positions and widths are percentages of the axis.
type Chart struct {
	// Period is the time that the chart covers. It is zero if there is nothing to draw.
	Period query.Period
	// Entries lists what is drawn in the lanes, in order of time. It is the chart's text alternative.
	Entries []query.Entry
	// Omitted says what did not fit.
	Omitted []string

	options Options
	axis    axis
	groups  []group
	ticks   []tick
	pauses  []shape
	// guides are lines through all lanes, where a finding began.
	guides []shape
}

// New lays out the lanes, below the findings.
func New(all []query.Lane, findings []*v1.Finding, o Options) *Chart {
	c := &Chart{options: o}
	if len(all) > maxLanes {
		c.Omitted = append(c.Omitted, fmt.Sprintf("%d of %d lanes", len(all)-maxLanes, len(all)))
	}
	for _, lane := range all {
		if n := len(lane.Spans); n > maxSpans {
			c.Omitted = append(c.Omitted, fmt.Sprintf("%d of %d syncs or runs of %s", n-maxSpans, n, lane.Name))
		}
	}
	lanes, named := limitLanes(slices.Clone(all), findings)
	c.Entries = query.Entries(lanes)
	if times := instants(c.Entries, findings); len(times) > 0 {
		c.Period.Start, c.Period.End = slices.MinFunc(times, time.Time.Compare), slices.MaxFunc(times, time.Time.Compare)
		c.axis = newAxis(times)
		c.drawLanes(lanes, named, findings)
		c.drawAxis()
	}
	return c
}

// Empty reports whether there is nothing to draw.
func (c *Chart) Empty() bool { return len(c.groups) == 0 }

type group struct {
	Title   string
	Compact bool
	Lanes   []laneView
}

type laneView struct {
	Name, Note, Link string
	// Named reports whether a finding is about the lane.
	Named bool
	// Rows has more than one where runs overlap.
	Rows [][]shape
}

type shape struct {
	Class, Text, Tip string
	X, Width         float64
}

// is reports whether the first of the shape's classes is that one.
func (s shape) is(class string) bool {
	first, _, _ := strings.Cut(s.Class, " ")
	return first == class
}

type tick struct {
	Zoom int
	X    float64
	Text string
}

// limitLanes keeps as many lanes as can be drawn, and prefers those that a finding names. named marks those.
func limitLanes(lanes []query.Lane, findings []*v1.Finding) (kept []query.Lane, named map[query.LaneKey]bool) {
	names := map[query.ObjectKey]bool{}
	for _, f := range findings {
		for _, app := range event.Applications(f) {
			names[query.ObjectKey{Kind: "Application", Namespace: app.GetNamespace(), Name: app.GetName()}] = true
		}
		for _, o := range f.GetAffected() {
			names[query.ObjectKey{Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}] = true
		}
	}
	named = map[query.LaneKey]bool{}
	for i, lane := range lanes {
		lanes[i].Spans = lane.Spans[max(len(lane.Spans)-maxSpans, 0):]
		named[lane.LaneKey] = names[query.ObjectKey{Kind: lane.Kind.String(), Namespace: lane.Namespace, Name: lane.Name}] ||
			slices.ContainsFunc(lane.Spans, func(s query.Span) bool { return names[s.Object] })
	}
	if len(lanes) > maxLanes {
		rank := map[bool]int{false: 1}
		slices.SortStableFunc(lanes, func(a, b query.Lane) int {
			return rank[named[a.LaneKey]] - rank[named[b.LaneKey]]
		})
	}
	return lanes[:min(len(lanes), maxLanes)], named
}

// instants lists every time that must be on the axis.
func instants(entries []query.Entry, findings []*v1.Finding) (times []time.Time) {
	for _, e := range entries {
		times = append(times, e.Time)
	}
	for _, f := range findings {
		for _, e := range f.GetEvidence() {
			if e.GetTime() != nil {
				times = append(times, e.GetTime().AsTime())
			}
		}
		if f.GetFirstTime() != nil {
			times = append(times, f.GetFirstTime().AsTime())
		}
		if f.GetResolvedAt() != nil {
			times = append(times, f.GetResolvedAt().AsTime())
		}
	}
	return times
}

func (c *Chart) drawLanes(lanes []query.Lane, named map[query.LaneKey]bool, findings []*v1.Finding) {
	c.groups = []group{{Title: "Findings"}, {Title: "Runs"}, {Title: "ApplicationSets"}, {Title: "Applications"}}
	for _, f := range findings {
		c.groups[0].Lanes = append(c.groups[0].Lanes, c.findingLane(f))
		if len(findings) <= maxLabelledLanes {
			began := c.axis.x(f.GetFirstTime().AsTime())
			c.guides = append(c.guides, shape{Class: event.SeverityName(f.GetSeverity()), X: began})
		}
	}
	clusters := slices.ContainsFunc(lanes, func(lane query.Lane) bool { return lane.Cluster != lanes[0].Cluster })
	for _, lane := range lanes {
		view := laneView{Name: lane.Name, Note: lane.Namespace, Named: named[lane.LaneKey], Rows: c.rows(lane)}
		if clusters {
			view.Note += " on " + lane.Cluster
		}
		if c.options.LaneLink != nil {
			view.Link = c.options.LaneLink(lane.LaneKey)
		}
		c.groups[lane.Kind+1].Lanes = append(c.groups[lane.Kind+1].Lanes, view)
	}
	c.groups = slices.DeleteFunc(c.groups, func(g group) bool { return len(g.Lanes) == 0 })
	for i, g := range c.groups {
		c.groups[i].Compact = len(g.Lanes) > maxLabelledLanes
	}
}

func (c *Chart) drawAxis() {
	a := c.axis
	for i, s := range a.segments[1:] {
		skipped := s.Start.Sub(a.segments[i].End)
		c.pauses = append(c.pauses, shape{
			X:     a.right(i),
			Width: pauseWidth,
			Text:  termtext.Age(skipped),
			Tip:   query.FormatDuration(skipped) + " skipped",
		})
	}
	layout := time.TimeOnly
	if a.segments[len(a.segments)-1].End.Sub(a.segments[0].Start) > 24*time.Hour {
		layout = "Jan 2 15:04"
	}
	for _, zoom := range zooms {
		for _, at := range a.ticks(zoom, c.options.Zone) {
			c.ticks = append(c.ticks, tick{zoom, a.x(at), at.In(c.options.Zone).Format(layout)})
		}
	}
}
