package kube

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
)

const (
	// minJump is the least difference between the wall clock and the monotonic clock that counts as a jump.
	minJump = time.Second
	// clockCheckInterval is how often the API server is asked for its time while the wall clock is in doubt.
	clockCheckInterval = 5 * time.Second
)

// clock gives a Source its times. The analyzer measures every duration by them, so a wall clock that jumped ahead would
// end its waits early, and one that jumped back would stop them. A jump therefore counts only as far as the API server
// confirms it, as it does after the machine has slept or NTP has put it right.
type clock struct {
	mu sync.Mutex
	// last is the last time given out, and read is what time.Now returned then.
	last, read time.Time
}

// now returns a time that is later than the last. server returns the API server's time, or zero.
func (c *clock) now(server func() time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	read := time.Now()
	if c.last.IsZero() {
		c.last = read.UTC()
	} else {
		c.last = nextTime(c.last, read.Sub(c.read), read.UTC(), server)
	}
	c.read = read
	return c.last
}

// nextTime returns the time that follows last, when the monotonic clock has moved by elapsed.
func nextTime(last time.Time, elapsed time.Duration, wall time.Time, server func() time.Time) time.Time {
	next := wall
	if steady := last.Add(elapsed); wall.Sub(steady).Abs() > minJump {
		if third := server(); !third.IsZero() {
			next = slices.SortedFunc(slices.Values([]time.Time{wall, steady, third.UTC()}), time.Time.Compare)[1]
		}
	}
	// Time that must go back runs at half speed until it is right.
	if slowest := last.Add(max(elapsed/2, time.Nanosecond)); next.Before(slowest) {
		return slowest
	}
	return next
}

// time returns the source's time. It does not need mu.
func (s *Source) time() time.Time { return s.clock.now(s.Client.serverTime) }

// clockError returns how far the wall clock is ahead of the source's time, or zero if it has not jumped.
func (s *Source) clockError() time.Duration {
	s.time()
	s.clock.mu.Lock()
	defer s.clock.mu.Unlock()
	if ahead := s.clock.read.Sub(s.clock.last); ahead.Abs() > minJump {
		return ahead
	}
	return 0
}

// checkClock keeps the API server's time fresh for as long as the wall clock is in doubt.
func (s *Source) checkClock(ctx context.Context) {
	for warned := false; ctxtime.Sleep(ctx, clockCheckInterval); {
		if s.clockError() == 0 {
			warned = false
			continue
		}
		if err := s.Client.Ping(ctx); err != nil || warned {
			continue
		}
		if ahead := s.clockError(); ahead != 0 {
			warned = true
			slog.WarnContext(ctx, "this machine's clock has jumped, and the times of events do not follow it",
				"by", ahead.Round(time.Second))
		}
	}
}

// serverDate is the Date header of a response, and when that arrived.
type serverDate struct{ date, received time.Time }

func (c *Client) recordDate(response *http.Response) {
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		// The header has whole seconds.
		c.date.Store(&serverDate{date.Add(time.Second / 2), time.Now()})
	}
}

// serverTime estimates the API server's time from its last response. It is zero if there has been none.
func (c *Client) serverTime() time.Time {
	if last := c.date.Load(); last != nil {
		return last.date.Add(time.Since(last.received))
	}
	return time.Time{}
}
