package cli

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/backend"
)

func newFindingsCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "findings [KEY=VALUE...]",
		Short: "List open and recent findings",
		Long: `List every open finding, and those that were resolved lately. The matchers are those of 'silence add':
a finding that concerns several Applications is listed if any one of them matches.
In a pipe each finding is one row of a table. JSON has the last event of each, one CloudEvent a line.`,
		Example: `  syncsleuth findings
  syncsleuth findings --open severity=critical project=payments`,
	}
	from := g.backendFlags(cmd)
	output := outputFlag(cmd, "text", "json")
	since := durationFlag(cmd, "since", "24h", "how far back to list resolved findings")
	onlyOpen := cmd.Flags().Bool("open", false, "leave out resolved findings")
	cmd.RunE = func(cmd *cobra.Command, matchers []string) error {
		if _, err := parseMatchers(matchers); err != nil {
			return err
		}
		var resolvedSince time.Time
		if !*onlyOpen {
			resolvedSince = time.Now().Add(-*since)
		}
		return from.with(cmd, func(ctx context.Context, b backend.Backend) error {
			findings, err := b.Findings(ctx, matchers, resolvedSince, 0)
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			if *output == "json" {
				return writeFindingsJSON(out, findings)
			}
			return writeFindings(out, findings, termtext.StyleFor(out), time.Now())
		})
	}
	return cmd
}

func writeFindingsJSON(w io.Writer, findings []query.Finding) error {
	for _, f := range findings {
		var ids []string
		for _, s := range f.Silences {
			ids = append(ids, s.ID)
		}
		extensions := map[string]string{"silence": silenceExtent(f), "silenceids": strings.Join(ids, ",")}
		if a := f.Ack; a != nil {
			extensions["ackby"], extensions["acknote"] = a.By, a.Note
			extensions["acktime"] = a.At.UTC().Format(time.RFC3339)
		}
		if err := writeExtended(w, f.Event, extensions); err != nil {
			return err
		}
	}
	return nil
}
