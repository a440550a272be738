package bus

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// leaveAfter is how long JetStream may answer nothing through one node of a cluster. An election takes less.
const leaveAfter = 10 * time.Second

// silence is a span in which no request to JetStream has had an answer.
type silence struct {
	mu           sync.Mutex
	since, until time.Time
}

// RecordAnswer takes the result of a request to JetStream, and has the connection try another node if none has had an
// answer for a while. A node that is cut off from the others still answers pings, so the client alone would stay on it.
func (b *Bus) RecordAnswer(ctx context.Context, err error) {
	if b.silence.record(unanswered(err), time.Now()) && b.Conn != nil && b.Conn.ConnectedClusterName() != "" {
		slog.WarnContext(ctx, "JetStream does not answer through this node, trying another",
			"server", b.Conn.ConnectedServerName())
		_ = b.Conn.ForceReconnect() // It fails only if the connection is closed.
	}
}

// record reports whether the silence has lasted for leaveAfter, and then starts it again.
func (s *silence) record(unanswered bool, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !unanswered || now.Sub(s.until) > leaveAfter {
		s.since = now
	}
	s.until = now
	if now.Sub(s.since) < leaveAfter {
		return false
	}
	s.since = now
	return true
}

// errNoLeader is JetStream's code for a node that knows of no leader.
const errNoLeader jetstream.ErrorCode = 10008

func unanswered(err error) bool {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.ErrorCode == errNoLeader
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders) ||
		errors.Is(err, jetstream.ErrNoStreamResponse) || errors.Is(err, jetstream.ErrAsyncPublishTimeout)
}
