package notifier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/notifier/queue"
)

const (
	drainPoll = 10 * time.Millisecond
	// drainPatience is how long a drain waits for a destination that keeps failing.
	drainPatience = 20 * time.Second
)

var errDrained = errors.New("drained")

// drain ends the session once Options.Drain is closed and no queue has anything left that it can send.
func (s *session) drain(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-s.Drain:
	}
	last, empty, err := s.lastSequence(ctx)
	if err != nil {
		return err
	}
	busy := func(q *queue.Queue) bool {
		status := q.Status()
		return !status.Idle && status.Failing < s.Timing.scale(drainPatience)
	}
	for !empty && s.taken.Load() < last || slices.ContainsFunc(s.allQueues(), busy) {
		if !ctxtime.Sleep(ctx, drainPoll) {
			return nil
		}
	}
	return errDrained
}

func (s *session) undelivered() error {
	var problems []error
	for _, q := range s.allQueues() {
		if status := q.Status(); status.Failing > 0 && status.Pending+status.Parked > 0 {
			problems = append(problems, fmt.Errorf("%s did not reach %s: %s", termtext.Count(status.Pending+status.Parked, "finding"), q.Name, status.Error))
		}
	}
	return errors.Join(problems...)
}
