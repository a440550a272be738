// Package backend is what the commands that ask the services read and write: NATS itself, or a console's API.
package backend

import (
	"context"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleapi"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/mcptools"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

// Backend is a NATS or a consoleapi.Client, which documents the methods.
type Backend interface {
	mcptools.Source
	Finding(ctx context.Context, id string) (event.Event, error)
	Report(ctx context.Context, filter query.DeployFilter, by query.GroupBy) (*query.Report, error)

	Acknowledge(ctx context.Context, id, note string) (ack.Ack, error)
	Unacknowledge(ctx context.Context, id string) error

	Silences(ctx context.Context) ([]silence.Silence, error)
	PreviewSilence(ctx context.Context, matchers []string) (consoleapi.Preview, error)
	AddSilence(ctx context.Context, matchers []string, length time.Duration, reason string) (silence.Silence, error)
	EndSilence(ctx context.Context, id string) error

	Deliveries(ctx context.Context, selection deliverylog.Selection) ([]consoleapi.Delivery, error)
	Resend(ctx context.Context, selection deliverylog.Selection) (int, error)
}
