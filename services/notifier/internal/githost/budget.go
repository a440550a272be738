package githost

import (
	"slices"
	"sync"
	"time"
)

// These stay under GitHub's limits: 80 writes a minute and 500 an hour, 900 points a minute where a write costs 5, and
// 5,000 requests an hour. GitLab's depend on the instance. gitlab.com takes 60 notes a minute.
const (
	writesPerMinute = 50
	writesPerHour   = 450
	// routineWritesPerHour leaves the rest of the hour's writes for failures.
	routineWritesPerHour = 350
	// plentyWritesPerHour is where new commits begin to get a summary in place of a status for each Application.
	plentyWritesPerHour = 200
	requestsPerMinute   = 300
	requestsPerHour     = 4000
)

// budget keeps the requests to one host inside its rate limits.
type budget struct {
	// hourly is false for a host that has no limits by the hour.
	hourly bool

	mu       sync.Mutex
	spent    spent
	requests window
}

// spent is the part of a budget that outlasts a restart. Its JSON is a stored format.
type spent struct {
	Writes      window    `json:"writes,omitempty"`
	PausedUntil time.Time `json:"pausedUntil,omitzero"`
}

// window holds the times of the last hour's requests, in Unix milliseconds and in order.
type window []int64

func (w window) with(now time.Time) window {
	expired, _ := slices.BinarySearch(w, now.Add(-time.Hour).UnixMilli())
	return append(w[expired:], now.UnixMilli())
}

// wait returns how long it is until the last period has fewer requests than the limit.
func (w window) wait(now time.Time, limit int, period time.Duration) time.Duration {
	if len(w) < limit {
		return 0
	}
	return time.UnixMilli(w[len(w)-limit]).Add(period).Sub(now)
}

func (b *budget) countRequest(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests = b.requests.with(now)
}

func (b *budget) countWrite(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent.Writes = b.spent.Writes.with(now)
}

func (b *budget) pauseUntil(at time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent.PausedUntil = at
}

func (b *budget) snapshot() spent {
	b.mu.Lock()
	defer b.mu.Unlock()
	return spent{Writes: slices.Clone(b.spent.Writes), PausedUntil: b.spent.PausedUntil}
}

// wait returns how long a task of a priority must wait. It is not positive if the task may run.
func (b *budget) wait(now time.Time, p priority) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	wait := max(b.spent.PausedUntil.Sub(now), b.requests.wait(now, requestsPerMinute, time.Minute))
	if p != reading {
		wait = max(wait, b.spent.Writes.wait(now, writesPerMinute, time.Minute))
	}
	if !b.hourly {
		return wait
	}
	if limit, writes := map[priority]int{urgent: writesPerHour, routine: routineWritesPerHour}[p]; writes {
		wait = max(wait, b.spent.Writes.wait(now, limit, time.Hour))
	}
	return max(wait, b.requests.wait(now, requestsPerHour, time.Hour))
}

// tight reports whether writes should be saved.
func (b *budget) tight(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.hourly && b.spent.Writes.wait(now, plentyWritesPerHour, time.Hour) > 0
}
