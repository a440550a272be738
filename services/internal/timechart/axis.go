package timechart

import (
	"cmp"
	"slices"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

const (
	// A pause is cut out of the axis if it lasts at least minPause, and at least a third of the time that remains.
	minPause  = 8 * time.Second
	maxPauses = 12
	// pauseWidth is what a pause takes of the axis, and tail what is kept free for the last labels, in percent.
	pauseWidth = 2.6
	tail       = 8.0
)

// axis maps time to a position from 0 to 100. It has one scale throughout, and skips the long pauses: that is what
// makes three seconds readable in a recording of five minutes.
type axis struct {
	segments []segment
	// scale is in percent per second.
	scale float64
}

// segment is a part of the axis without a pause.
type segment struct {
	query.Period
	x float64
}

// newAxis covers the instants, of which there is at least one.
func newAxis(instants []time.Time) axis {
	slices.SortFunc(instants, time.Time.Compare)
	cuts, kept := pauses(instants)
	margin := min(max(kept/time.Duration(20*(len(cuts)+1)), 300*time.Millisecond), kept/10+time.Second)
	var a axis
	from := 0
	for _, to := range append(cuts, len(instants)) {
		period := query.Period{Start: instants[from].Add(-margin), End: instants[to-1].Add(margin)}
		a.segments = append(a.segments, segment{Period: period})
		from = to
	}
	total := kept + 2*margin*time.Duration(len(a.segments))
	a.scale = (100 - tail - pauseWidth*float64(len(cuts))) / total.Seconds()
	for i := 1; i < len(a.segments); i++ {
		a.segments[i].x = a.right(i-1) + pauseWidth
	}
	return a
}

// pauses returns the index of each instant that follows a pause, and the time that remains without the pauses.
func pauses(instants []time.Time) (cuts []int, kept time.Duration) {
	gap := func(i int) time.Duration { return instants[i].Sub(instants[i-1]) }
	var longest []int
	for i := 1; i < len(instants); i++ {
		if gap(i) >= minPause {
			longest = append(longest, i)
		}
	}
	slices.SortStableFunc(longest, func(a, b int) int { return cmp.Compare(gap(b), gap(a)) })
	kept = instants[len(instants)-1].Sub(instants[0])
	rest := kept
	for n, i := range longest[:min(len(longest), maxPauses)] {
		rest -= gap(i)
		if 3*gap(i) >= rest {
			cuts, kept = longest[:n+1], rest
		}
	}
	return slices.Sorted(slices.Values(cuts)), kept
}

func (a axis) right(i int) float64 {
	s := a.segments[i]
	return s.x + s.End.Sub(s.Start).Seconds()*a.scale
}

// x returns the position of a time. The zero time, which stands for "not yet", is the right edge.
func (a axis) x(at time.Time) float64 {
	for i, s := range a.segments {
		switch {
		case at.IsZero():
		case at.Before(s.Start):
			return max(s.x-pauseWidth/2, 0)
		case !at.After(s.End):
			return s.x + at.Sub(s.Start).Seconds()*a.scale
		case i == len(a.segments)-1:
			return min(s.x+at.Sub(s.Start).Seconds()*a.scale, 100)
		}
	}
	return 100
}

// zooms are the magnifications that the chart offers.
var zooms = []int{1, 4, 16}

var tickSteps = []time.Duration{
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 15 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour, 7 * 24 * time.Hour, 365 * 24 * time.Hour,
}

// ticks returns times that are round in the zone, and far enough apart to be labelled at that zoom.
func (a axis) ticks(zoom int, zone *time.Location) (ticks []time.Time) {
	room := 7.5 / float64(zoom)
	step := tickSteps[len(tickSteps)-1]
	if i := slices.IndexFunc(tickSteps, func(d time.Duration) bool { return d.Seconds()*a.scale >= room }); i >= 0 {
		step = tickSteps[i]
	}
	next := func(after time.Time) time.Time {
		_, seconds := after.In(zone).Zone()
		offset := time.Duration(seconds) * time.Second
		return after.Add(offset).Truncate(step).Add(step - offset)
	}
	free := 0.0
	for _, s := range a.segments {
		// A segment that is too short to hold a round time still gets one tick.
		first := next(s.Start)
		if first.After(s.End) {
			nextSecond := s.Start.Truncate(time.Second).Add(time.Second)
			middle := s.Start.Add(s.End.Sub(s.Start) / 2)
			first = slices.MinFunc([]time.Time{nextSecond, middle}, time.Time.Compare)
		}
		for at := first; !at.After(s.End); at = next(at) {
			if x := a.x(at); x >= free {
				ticks, free = append(ticks, at), x+room*0.9
			}
		}
	}
	return ticks
}
