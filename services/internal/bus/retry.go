package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
)

const (
	firstPause = 25 * time.Millisecond
	longPause  = time.Second
	// complainEvery spaces out the log lines of one lasting failure.
	complainEvery = 15 * time.Second
)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that Retry returns at once.
func Permanent(err error) error { return permanentError{err} }

// Retry calls try until it succeeds, fails permanently, or ctx ends, and logs why it fails. Each attempt's context
// ends after RequestTimeout, so do not tie a watch or a consumer to it. What completes "cannot …".
func (b *Bus) Retry(ctx context.Context, what string, try func(context.Context) error) error {
	var complained time.Time
	for pause := firstPause; ; pause = min(2*pause, longPause) {
		attempt, cancel := context.WithTimeout(ctx, RequestTimeout)
		err := explain(try(attempt))
		cancel()
		switch {
		case err == nil:
			return nil
		case b.failFast || b.Conn != nil && b.Conn.IsClosed() || errors.As(err, new(permanentError)):
			return fmt.Errorf("cannot %s: %w", what, err)
		case ctx.Err() == nil && time.Since(complained) > complainEvery:
			complained = time.Now()
			slog.WarnContext(ctx, "cannot "+what+", retrying", "error", err)
		}
		if !ctxtime.Sleep(ctx, pause) {
			return fmt.Errorf("cannot %s: %w (last error: %w)", what, ctx.Err(), err)
		}
	}
}

// explain rewords the errors whose own text would mislead.
func explain(err error) error {
	switch {
	case errors.Is(err, nats.ErrReconnectBufExceeded):
		return nats.ErrDisconnected
	case errors.Is(err, nats.ErrNoResponders):
		return fmt.Errorf("%w: is JetStream enabled for this account?", err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w: JetStream has no leader, or this user lacks a permission", err)
	}
	return err
}
