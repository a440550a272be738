package cli

import (
	"github.com/spf13/cobra"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/replay"
	"github.com/syncsleuth/syncsleuth/services/watcher/recording"
)

func newReplayCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay FILE...",
		Short: "Print the findings in recordings",
		Long: `Merge recordings by time, and run the same translators and rules over them as the live services do.

Text shows each finding once, in its last state. JSON has every finding event, one CloudEvent a line.
Nothing is sent anywhere without --notify.`,
		Example: `  syncsleuth replay incident.jsonl.gz
  syncsleuth replay watch.jsonl.gz audit.jsonl.gz --output json`,
		Args: cobra.MinimumNArgs(1),
	}
	output := outputFlag(cmd, "text", "json")
	g.configFlag(cmd)
	g.partitionFlag(cmd)
	g.clusterFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		cfg, err := g.loadConfig()
		if err != nil {
			return err
		}
		var findings []event.Event
		opts := replay.Options{Partition: g.partition, Cluster: g.cluster, Settings: cfg.Analyzer}
		err = replay.Run(cmd.Context(), recording.Open(files...), opts, func(e event.Event) error {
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
		return err
	}
	return cmd
}
