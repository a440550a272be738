package cli

import (
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/telemetry"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/demo"
)

func newDemoCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Show the findings and the console on recordings of real Argo CD",
		Long: `Replay recordings of real Argo CD that are built in, print their findings, and serve the console's pages.

It needs no cluster, and sends nothing anywhere. The recordings' times are moved into the last two weeks.`,
		Example: `  syncsleuth demo
  syncsleuth demo --serve=false`,
		Args: onlyFlags,
	}
	c := g.serveFlags(cmd, true)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flags().Changed("log-level") {
			logger, err := telemetry.NewLogger(cmd.ErrOrStderr(), "warn", g.logFormat)
			if err != nil {
				return err
			}
			slog.SetDefault(logger)
		}
		d, err := demo.Replay(cmd.Context(), time.Now())
		if err != nil {
			return err
		}
		if err := d.WriteText(cmd.OutOrStdout()); err != nil || !c.serve {
			return err
		}
		return c.serveRecorded(cmd, &config.Config{}, &d.Events, demo.Notify)
	}
	return cmd
}
