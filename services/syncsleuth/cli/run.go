package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/datadir"
)

func newRunCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the watcher, the analyzer, the notifier and the console in one process",
		Long: `Run the watcher, the analyzer, the notifier and the console in one process, on the current kubeconfig.

Without --nats-url it embeds a NATS server. Without a destination, such as SLACK_BOT_TOKEN and SLACK_CHANNEL,
it prints findings here. With --recording it plays that in place of a cluster, and ends when all is delivered.

The console listens on loopback, and on a free port if the default one is taken.`,
		Example: `  syncsleuth run
  syncsleuth run --config syncsleuth.yaml --data-dir /var/lib/syncsleuth --http-listen :9090
  syncsleuth run --recording incident.jsonl.gz`,
		Args: onlyFlags,
	}
	g.serviceFlags(cmd)
	w := g.watcherFlags(cmd)
	c := g.consoleFlags(cmd)
	cmd.Flag("console-listen").Usage += ", and off turns it off"
	cmd.Flag("data-dir").Usage =
		"`directory` for the embedded NATS server (default one for each cluster in the user's cache)"
	listen := cmd.Flags().String("nats-listen", "127.0.0.1:4222",
		"`address` of the embedded NATS server; port 0 picks a free one")
	cmd.Flag("nats-url").Usage = "NATS server `URLs`, separated by commas (default an embedded server)"

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		opts, err := w.options()
		if err != nil {
			return err
		}
		serve := func() error {
			return g.serve(cmd, "run", func(ctx context.Context, s service) error {
				return c.alongside(ctx, cmd, s, func(ctx context.Context) error { return runAll(ctx, cmd, w, s) })
			})
		}
		if len(w.recording) > 0 && !cmd.Flags().Changed("console-listen") {
			// The process ends with the recording. 'syncsleuth replay --serve' stays to show one.
			c.listen = consoleOff
		}
		switch {
		case g.nats.URL != "":
			return serve()
		case len(w.recording) > 0 && !cmd.Flags().Changed("nats-listen"):
			// A replay should not need the port, and other commands must not take it for the real cluster.
			*listen = ""
		case len(w.recording) == 0 && g.dataDir == "":
			cache, err := os.UserCacheDir()
			if err != nil {
				return fmt.Errorf("give --data-dir: %w", err)
			}
			// Each cluster gets its own directory, since one's stored state does not fit another's events.
			g.dataDir = filepath.Join(cache, "syncsleuth", "data", event.Hash(opts.Access.REST.Host))
		}
		if c.dir == "" && g.dataDir != "" {
			c.dir = datadir.ConsoleDir(g.dataDir)
		}
		return g.withEmbeddedNATS(cmd, g.dataDir, *listen, serve)
	}
	return cmd
}

// runAll runs the watcher, the analyzer and the notifier. When the watcher's input ends, each drains in turn.
func runAll(ctx context.Context, cmd *cobra.Command, w *watcherFlags, s service) error {
	var starting atomic.Int32
	starting.Store(3)
	// newService returns what one of the three gets. The process is ready once all of them are.
	newService := func(onReady func()) service {
		return service{Bus: s.Bus, Config: s.Config, Ready: sync.OnceFunc(func() {
			onReady()
			left := starting.Add(-1)
			if left == 0 {
				s.Ready()
			}
		})}
	}
	var watcherDone, analyzerDone chan struct{}
	if len(w.recording) > 0 {
		watcherDone, analyzerDone = make(chan struct{}), make(chan struct{})
	}
	group, ctx := errgroup.WithContext(ctx)
	// start runs a service, and closes done if it ends well.
	start := func(done chan struct{}, run func() error) {
		group.Go(func() error {
			err := run()
			if err == nil && done != nil {
				close(done)
			}
			return err
		})
	}
	analyzerReady := make(chan struct{})
	start(watcherDone, func() error {
		// The settings go into the stream ahead of the first event.
		select {
		case <-analyzerReady:
			return w.run(ctx, newService(func() {}))
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	start(analyzerDone, func() error {
		ready := newService(func() { close(analyzerReady) }).Ready
		return runAnalyzer(ctx, analyzer.Options{
			Bus:       s.Bus,
			Config:    s.Config,
			Ready:     ready,
			Drain:     watcherDone,
			Partition: w.g.partition,
		})
	})
	start(nil, func() error { return runNotifier(ctx, cmd, newService(func() {}), analyzerDone) })
	return group.Wait()
}
