package timechart

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func at(seconds float64) time.Time {
	return time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC).Add(time.Duration(seconds * float64(time.Second)))
}

func TestThreeSecondsInFiveMinutesGetRoom(t *testing.T) {
	a := newAxis([]time.Time{at(0), at(1), at(150), at(151), at(153), at(300)})
	assert.Len(t, a.segments, 3)
	assert.Greater(t, a.x(at(153))-a.x(at(150)), 30.0)

	var steady []time.Time
	for i := range 30 {
		steady = append(steady, at(float64(10*i)))
	}
	assert.Len(t, newAxis(steady).segments, 1, "an even pace has no pause")
}

func TestTheAxisKeepsOrderAndStaysOnThePage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var times []time.Time
		for _, seconds := range rapid.SliceOfN(rapid.Float64Range(0, 3e7), 1, 40).Draw(t, "seconds") {
			times = append(times, at(seconds))
		}
		a, last := newAxis(times), 0.0
		for _, instant := range times {
			require.GreaterOrEqual(t, a.x(instant), last)
			last = a.x(instant)
		}
		require.Less(t, last, 100.0)
		require.NotEmpty(t, a.ticks(1, time.UTC))
		require.LessOrEqual(t, len(a.ticks(16, time.UTC)), 250)
	})
}

func TestTicksAreRoundInTheReadersZone(t *testing.T) {
	var steady []time.Time
	for i := range 61 {
		steady = append(steady, at(float64(600*i)))
	}
	india := time.FixedZone("IST", 5*3600+1800)
	ticks := newAxis(steady).ticks(1, india)
	require.NotEmpty(t, ticks)
	for _, tick := range ticks {
		assert.Zero(t, tick.In(india).Minute(), tick)
	}
}
