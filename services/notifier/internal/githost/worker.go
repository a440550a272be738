package githost

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/syncsleuth/syncsleuth/services/notifier/internal/githost/api"
)

const (
	// gatherFor lets the Applications that one commit reaches be counted before anything is written.
	gatherFor = 3 * time.Second

	minBackoff        = 2 * time.Second
	minRefusedBackoff = 30 * time.Second
	maxBackoff        = 10 * time.Minute
	giveUpAfter       = 24 * time.Hour

	minPace = 5 * time.Second
	maxPace = time.Minute
)

// action is what a task does. It is also a label of the metrics.
type action string

const (
	describe     action = "lookup"
	attribute    action = "history"
	writeStatus  action = "status"
	writeComment action = "comment"
)

// priority orders the tasks that are due, lowest first.
type priority int

const (
	reading priority = iota
	// urgent is for a write about a failure.
	urgent
	routine
)

// task brings one side of one commit up to date. It works from the state as it is when it runs.
type task struct {
	action action
	commit *commit
}

type schedule struct {
	due      time.Time
	priority priority
	// backoff and failingSince are set after a failure.
	backoff      time.Duration
	failingSince time.Time
}

// pace spaces out the rewrites of something that changes with every Application, further with each one.
type pace struct {
	next     time.Time
	interval time.Duration
}

func (p *pace) wrote(now time.Time) {
	if now.Sub(p.next) > maxPace {
		p.interval = 0
	}
	p.interval = min(max(2*p.interval, minPace), maxPace)
	p.next = now.Add(p.interval)
}

// enqueue asks for a task, unless the commit's repository is no longer listed.
func (r *reporter) enqueue(a action, c *commit, p priority) {
	h := r.hosts.serving(c.Repository)
	if h == nil {
		return
	}
	due := r.Clock.Now()
	if p != reading {
		due = due.Add(gatherFor)
	}
	h.add(task{a, c}, schedule{due: due, priority: p})
}

// add merges a schedule with the one that the task may have. News does not cut a backoff short.
func (h *host) add(t task, s schedule) {
	if known := h.queue[t]; known != nil {
		s.priority = min(s.priority, known.priority)
		if s.backoff == 0 && (known.backoff > 0 || known.due.Before(s.due)) {
			s.due, s.backoff, s.failingSince = known.due, known.backoff, known.failingSince
		}
	}
	h.queue[t] = &s
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

// work runs a host's tasks one at a time, as GitHub asks of its clients.
func (r *reporter) work(ctx context.Context, h *host) error {
	waiting := waitingGauge.WithLabelValues(h.web.Host)
	counted := 0
	defer func() { waiting.Sub(float64(counted)) }()
	for r.Lease.Await(ctx) == nil {
		queued, wait := r.step(ctx, h)
		waiting.Add(float64(queued - counted))
		if counted = queued; wait > 0 {
			select {
			case <-ctx.Done():
			case <-h.wake:
			case <-r.Clock.After(wait):
			}
		}
	}
	return nil
}

// step runs one task, or says how long to wait for one. It also returns how many there were.
func (r *reporter) step(ctx context.Context, h *host) (queued int, wait time.Duration) {
	r.mu.Lock()
	queued = len(h.queue)
	t, s, wait := h.take(r.Clock.Now())
	r.mu.Unlock()
	if s == nil {
		return queued, wait
	}
	again, err := r.perform(ctx, h, t)
	if ctx.Err() == nil {
		r.settle(ctx, h, t, *s, again, err)
	}
	return queued, 0
}

// take removes the task to run now from the queue. If there is none, it says how long to wait.
func (h *host) take(now time.Time) (next task, found *schedule, wait time.Duration) {
	wait = time.Hour
	held := [...]time.Duration{h.budget.wait(now, reading), h.budget.wait(now, urgent), h.budget.wait(now, routine)}
	for t, s := range h.queue {
		if left := max(s.due.Sub(now), held[s.priority]); left > 0 {
			wait = min(wait, left)
		} else if found == nil || cmp.Or(cmp.Compare(s.priority, found.priority), s.due.Compare(found.due)) < 0 {
			next, found = t, s
		}
	}
	delete(h.queue, next)
	return next, found, wait
}

// perform runs a task, which makes at most one write. It returns when to run it again, or the zero time.
func (r *reporter) perform(ctx context.Context, h *host, t task) (again time.Time, err error) {
	switch t.action {
	case describe:
		return again, r.describe(ctx, h, t.commit)
	case attribute:
		return again, r.attribute(ctx, h, t.commit)
	case writeStatus:
		return r.writeStatus(ctx, h, t.commit)
	default:
		return r.writeComment(ctx, h, t.commit)
	}
}

// settle queues a task again if it has more to do, or has failed.
func (r *reporter) settle(ctx context.Context, h *host, t task, s schedule, again time.Time, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		if !again.IsZero() {
			h.add(t, schedule{due: again, priority: s.priority})
		}
		return
	}
	now, reason := r.Clock.Now(), "unavailable"
	s.failingSince = cmp.Or(s.failingSince, now)
	s.backoff = min(max(2*s.backoff, minBackoff), maxBackoff)
	if pause := api.Pause(err); pause > 0 {
		reason = "rate-limited"
		h.budget.pauseUntil(now.Add(pause))
		r.dirty[h.budgetKey()] = h.budget.snapshot()
	} else if api.Refused(err) {
		reason, s.backoff = "refused", max(s.backoff, minRefusedBackoff)
	}
	failures.WithLabelValues(h.web.Host, string(t.action), reason).Inc()
	log := slog.With("host", h.web.Host, "repository", t.commit.Repository.Path, "commit", t.commit.SHA,
		"action", t.action, "error", err)
	if now.Sub(s.failingSince) > giveUpAfter {
		dropped.WithLabelValues(h.web.Host, string(t.action)).Inc()
		log.ErrorContext(ctx, "a request to a Git host has failed for a day, giving up")
		return
	}
	log.WarnContext(ctx, "a request to a Git host failed, retrying", "after", s.backoff)
	s.due = now.Add(s.backoff)
	h.add(t, s)
}

// write stores the state, which must say that the write is under way, and then makes the request. After a kill in
// between, the next leader knows that the host may have either version.
func (r *reporter) write(ctx context.Context, h *host, a action, request func() error) error {
	r.mu.Lock()
	h.budget.countWrite(r.Clock.Now())
	r.dirty[h.budgetKey()] = h.budget.snapshot()
	r.mu.Unlock()
	if err := r.flush(ctx); err != nil {
		return err
	}
	err := request()
	if err == nil {
		writes.WithLabelValues(h.web.Host, string(a)).Inc()
	}
	return err
}

// didNothing reports whether an error shows that the host did not act on a request.
func didNothing(err error) bool { return api.Refused(err) || api.Pause(err) > 0 }
