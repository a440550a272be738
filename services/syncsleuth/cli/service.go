package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/gctuner"
	"github.com/syncsleuth/syncsleuth/services/internal/telemetry"
)

// service is what serve hands to a long-running command.
type service struct {
	Bus    *bus.Bus
	Config *config.Live
	// Ready makes /readyz succeed, for as long as NATS is connected.
	Ready func()
}

// serviceFlags declares the flags that serve reads.
func (g *globals) serviceFlags(cmd *cobra.Command) {
	g.natsFlags(cmd)
	g.configFlag(cmd)
	cmd.Flags().StringVar(&g.httpListen, "http-listen", "",
		"`address` for /metrics, /healthz and /readyz, such as :9090 (default off)")
}

// serve sets up what every service needs, and calls run. Being asked to stop is no error. The identity is the name
// that bus.Connect takes.
func (g *globals) serve(cmd *cobra.Command, identity string, run func(context.Context, service) error) error {
	ctx, cancel := context.WithCancelCause(cmd.Context())
	defer cancel(nil)
	live, err := g.watchConfig(ctx)
	if err != nil {
		return err
	}
	defer exportValidity(live)()
	name := "syncsleuth-" + cmd.Name()
	if cmd.Name() == "run" {
		name = "syncsleuth"
	}
	defer telemetry.StartTracing(ctx, name, g.version)()

	go gctuner.Run(ctx)

	var health readiness
	if g.httpListen != "" {
		server, err := telemetry.Serve(g.httpListen, health.check)
		if err != nil {
			return err
		}
		defer server.Close()
	}
	b, err := bus.Connect(ctx, identity, g.nats)
	if err == nil {
		defer b.Close()
		health.bus.Store(b)
		// The client gives up, despite its settings, on an error from the server that it does not know.
		b.Conn.SetClosedHandler(func(c *nats.Conn) { cancel(fmt.Errorf("%w: %w", nats.ErrConnectionClosed, c.LastError())) })
		err = run(ctx, service{Bus: b, Config: live, Ready: func() {
			if !health.started.Swap(true) {
				slog.Debug("ready", "service", name, "version", g.version)
			}
		}})
	}
	if cmd.Context().Err() == nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

type readiness struct {
	bus     atomic.Pointer[bus.Bus]
	started atomic.Bool
}

func (r *readiness) check() error {
	if b := r.bus.Load(); b == nil || !b.Conn.IsConnected() {
		return errors.New("not connected to NATS")
	}
	if !r.started.Load() {
		return errors.New("starting")
	}
	return nil
}
