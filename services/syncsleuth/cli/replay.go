package cli

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/recorded"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/replay"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/timeline"
	"github.com/syncsleuth/syncsleuth/services/watcher"
)

func newReplayCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay FILE...",
		Short: "Print the findings in recordings",
		Long: `Merge recordings by time, and run the same translators and rules over them as the live services do.

Text shows each finding once, in its last state. JSON has every finding event, one CloudEvent a line.
Nothing is sent anywhere without --notify.`,
		Example: `  syncsleuth replay incident.jsonl.gz
  syncsleuth replay watch.jsonl.gz audit.jsonl.gz --output json
  syncsleuth replay incident.jsonl.gz --html incident.html
  syncsleuth replay incident.jsonl.gz --serve`,
		Args: atLeastOneArg("recording"),
	}
	output := outputFlag(cmd, "text", "json")
	notify := cmd.Flags().Bool("notify", false, "also send the findings to the configured destinations")
	page := cmd.Flags().String("html", "", "also write the timeline to this `file`, as one self-contained page")
	c := g.serveFlags(cmd, false)
	g.configFlag(cmd)
	g.partitionFlag(cmd)
	g.clusterFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		cfg, err := g.loadConfig()
		if err != nil {
			return err
		}
		var findings []event.Event
		var seen recorded.Events
		events := timeline.New()
		opts := replay.Options{Partition: g.partition, Cluster: g.cluster, Settings: cfg.Analyzer}
		err = replay.Run(cmd.Context(), watcher.OpenRecording(files...), opts, func(e event.Event) error {
			if *page != "" {
				events.Add(e)
			}
			if c.serve {
				seen.Add(e)
			}
			if e.Type.Stream() != event.FindingsStream {
				return nil
			}
			findings = append(findings, e)
			if *output == "json" {
				return replay.WriteJSON(cmd.OutOrStdout(), e)
			}
			return nil
		})
		if err == nil && *output == "text" {
			err = replay.WriteText(cmd.OutOrStdout(), findings)
		}
		if err == nil && *page != "" {
			err = events.WriteFile(*page, filepath.Base(files[0]))
		}
		if err == nil && *notify {
			err = g.deliver(cmd, findings)
		}
		if err == nil && c.serve {
			err = c.serveRecorded(cmd, cfg, &seen, nil)
		}
		return err
	}
	return cmd
}

// deliver passes findings through a notifier of its own, on a NATS server that lasts as long as the call.
func (g *globals) deliver(cmd *cobra.Command, findings []event.Event) error {
	// The notifier prints what it has nowhere to send.
	var unsent bytes.Buffer
	defer cmd.SetOut(cmd.OutOrStdout())
	defer cmd.SetContext(cmd.Context())
	cmd.SetOut(&unsent)
	return g.withEmbeddedNATS(cmd, "", "", func() error {
		return g.serve(cmd, "replay", func(ctx context.Context, s service) error {
			if err := s.Bus.EnsureStream(ctx, event.FindingsStream); err != nil {
				return err
			}
			if err := s.Bus.PublishAll(ctx, findings); err != nil {
				return err
			}
			drain := make(chan struct{})
			close(drain)
			if err := runNotifier(ctx, cmd, s, drain); err != nil || unsent.Len() == 0 {
				return err
			}
			return errors.New("--notify has no destination: set SLACK_BOT_TOKEN and SLACK_CHANNEL, or give --config")
		})
	})
}
