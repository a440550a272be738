package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/syncsleuth/syncsleuth/services/console"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/recorded"
)

// serveFlags declares the flags of a command that can end by showing its results in a console.
func (g *globals) serveFlags(cmd *cobra.Command, byDefault bool) *consoleFlags {
	c := g.consoleListenFlag(cmd)
	cmd.Flags().BoolVar(&c.serve, "serve", byDefault, "then serve the console's pages, until you interrupt it")
	return c
}

// serveRecorded serves a console until the command is interrupted, and runs another service beside it if one is given.
// Their NATS server has no port and lasts as long as the call, so what people do on the pages reaches no installation.
func (c *consoleFlags) serveRecorded(
	cmd *cobra.Command, cfg *config.Config, events *recorded.Events, beside func(context.Context, *bus.Bus) error,
) error {
	settings := *cfg
	if host, _, _ := net.SplitHostPort(c.listen); config.IsLoopback(host) {
		// The file's address and sign-in are those of the installation's own console.
		settings.Console = config.Console{ArgoCDURL: cfg.Console.ArgoCDURL}
	}
	if events.Until.IsZero() {
		events.Until = time.Now()
	}
	err := c.g.withEmbeddedNATS(cmd, "", "", func() error {
		b, err := bus.Connect(cmd.Context(), "console", c.g.nats)
		if err != nil {
			return err
		}
		defer b.Close()
		if err := events.Store(cmd.Context(), b); err != nil {
			return err
		}
		group, ctx := errgroup.WithContext(cmd.Context())
		if beside != nil {
			group.Go(func() error { return beside(ctx, b) })
		}
		var link string
		opts := console.Options{
			Bus: b, Config: config.Fixed(&settings), RecordedUntil: events.Until, Warnings: events.Warnings,
			Ready: func() { fmt.Fprintf(cmd.ErrOrStderr(), "\nOpen the console: %s\nPress Ctrl-C to stop it.\n", link) },
		}
		group.Go(func() error {
			return c.start(ctx, cmd, opts, func(address, signIn string) { link = cmp.Or(signIn, address) })
		})
		return group.Wait()
	})
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
