package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
)

const (
	initialBackoff = 25 * time.Millisecond
	maxBackoff     = time.Second
	// logInterval spaces out the log lines of one lasting failure.
	logInterval = 15 * time.Second
)

// errCannotCreateStream is also what JetStream answers for a stream whose files it could not open at its start.
const errCannotCreateStream jetstream.ErrorCode = 10049

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that Retry returns at once.
func Permanent(err error) error { return permanentError{err} }

// Retry calls try until it succeeds, fails permanently, or ctx ends, and logs why it fails. Each attempt's context
// ends after RequestTimeout, so do not tie a watch or a consumer to it. what names the action in
// messages, after the word "cannot".
func (b *Bus) Retry(ctx context.Context, what string, try func(context.Context) error) error {
	var warned time.Time
	for backoff := initialBackoff; ; backoff = min(2*backoff, maxBackoff) {
		attempt, cancel := context.WithTimeout(ctx, RequestTimeout)
		err := clarify(try(attempt))
		cancel()
		b.RecordAnswer(ctx, err)
		switch {
		case err == nil:
			return nil
		case b.failFast || b.Conn != nil && b.Conn.IsClosed() || errors.As(err, new(permanentError)):
			return fmt.Errorf("cannot %s: %w", what, err)
		case ctx.Err() == nil && time.Since(warned) > logInterval:
			warned = time.Now()
			slog.WarnContext(ctx, "cannot "+what+", retrying", "error", err)
		}
		if !ctxtime.Sleep(ctx, backoff) {
			return fmt.Errorf("cannot %s: %w (last error: %w)", what, ctx.Err(), err)
		}
	}
}

// clarify rewords the errors whose own text would mislead.
func clarify(err error) error {
	switch api, _ := errors.AsType[*jetstream.APIError](err); {
	case api != nil && api.ErrorCode == errCannotCreateStream && strings.Contains(api.Description, "creating store"):
		return fmt.Errorf("%w: NATS's log says why. If the files are corrupt, stop NATS, move the stream's directory "+
			"out of its store, and start it again. What the stream held is then lost", err)
	case errors.Is(err, nats.ErrReconnectBufExceeded):
		return nats.ErrDisconnected
	case errors.Is(err, nats.ErrNoResponders):
		return fmt.Errorf("%w: is JetStream enabled for this account?", err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w: JetStream has no leader, or this user lacks a permission", err)
	}
	return err
}
