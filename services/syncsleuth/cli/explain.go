package cli

import (
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/backend"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/timeline"
)

func newExplainCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain ID|RUN|APPLICATION|COMMIT",
		Short: "Print the timeline of a finding, a run, an Application or a commit",
		Long: `Print the findings, syncs, runs and changes of health around a finding, a run, an Application or a commit.
An Application's state now comes first. For a commit, that is how it fared in each Application that it reached.

Give the id of a finding or a run, or its first characters; a [NAMESPACE/]NAME; or at least 7 digits of a commit.
Where that fits several things, put finding/, run/, application/ or commit/ before it. JSON has the events, one
CloudEvent a line.`,
		Example: `  syncsleuth explain 4be1c07d
  syncsleuth explain argocd/billing --since 2h --html billing.html
  syncsleuth explain "$(git rev-parse HEAD)"`,
		Args: oneArg("finding, run or Application, or one commit"),
	}
	from := g.backendFlags(cmd)
	output := outputFlag(cmd, "text", "json")
	since := durationFlag(cmd, "since", "24h", "how far back an Application's timeline goes")
	html := cmd.Flags().String("html", "", "also write the timeline as a self-contained page to this `file`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var history *query.History
		err := from.with(cmd, func(ctx context.Context, b backend.Backend) (err error) {
			history, err = b.Explain(ctx, args[0], time.Now().Add(-*since))
			return err
		})
		if err != nil {
			return ifNotFound(err, "'syncsleuth findings' and 'syncsleuth runs' list what is")
		}
		t := timeline.Of(history, time.Now())
		if *html != "" {
			if err := t.WriteFile(*html, history.Title); err != nil {
				return err
			}
		}
		if *output == "json" {
			return writeHistoryJSON(cmd.OutOrStdout(), history)
		}
		return t.WriteText(cmd.OutOrStdout(), termtext.StyleFor(cmd.OutOrStdout()))
	}
	return cmd
}

func writeHistoryJSON(w io.Writer, history *query.History) error {
	for _, e := range history.Events {
		extensions := map[string]string{"outcome": string(history.Outcome(e))}
		if history.IsCurrent(e) {
			extensions["state"] = "current"
		}
		if err := writeExtended(w, e, extensions); err != nil {
			return err
		}
	}
	return nil
}
