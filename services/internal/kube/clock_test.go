package kube

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAJumpOfTheClockCountsOnlyIfTheAPIServerConfirmsIt(t *testing.T) {
	const elapsed, hour = 2 * time.Second, time.Hour
	last := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	// Each value is how far that clock has moved since the last reading.
	for name, tt := range map[string]struct{ wall, server, want time.Duration }{
		"no jump":                      {elapsed, elapsed, elapsed},
		"NTP slews the clock":          {elapsed + time.Millisecond, elapsed, elapsed + time.Millisecond},
		"the clock jumps ahead":        {hour, elapsed, elapsed},
		"the clock jumps back":         {-hour, elapsed, elapsed},
		"the API server's jumps ahead": {elapsed, hour, elapsed},
		"the API server's jumps back":  {elapsed, -hour, elapsed},
		"the machine slept":            {hour, hour, hour},
		"the clock had been ahead":     {-hour, -hour, elapsed / 2},
	} {
		got := nextTime(last, elapsed, last.Add(tt.wall), func() time.Time { return last.Add(tt.server) })
		assert.Equal(t, tt.want, got.Sub(last), name)
	}
	assert.Equal(t, hour, nextTime(last, elapsed, last.Add(hour), new(Client).serverTime).Sub(last),
		"the API server has never answered")
	assert.True(t, nextTime(last, 0, last, nil).After(last), "two inputs never have one time")
}
