package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/backend"
)

func newAckCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ack FINDING",
		Short: "Say that you are on a finding, or take that back",
		Long: `Acknowledge an open finding, by its id or the beginning of it. Your name and note show in its messages,
in the console and in 'syncsleuth findings', in place of whoever was on it.`,
		Example: "  syncsleuth ack 3f9a1c07 --note 'rolling back'\n  syncsleuth ack 3f9a1c07 --undo",
		Args:    oneArg("finding, by the id that 'syncsleuth findings' shows"),
	}
	from := g.backendFlags(cmd)
	note := cmd.Flags().String("note", "", "`text` that says what you are doing about it")
	undo := cmd.Flags().Bool("undo", false, "take the acknowledgement back, whoever gave it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *undo && *note != "" {
			return errors.New("--undo takes no --note")
		}
		err := from.with(cmd, func(ctx context.Context, b backend.Backend) error {
			if *undo {
				err := b.Unacknowledge(ctx, args[0])
				if err == nil {
					fmt.Fprintf(cmd.OutOrStdout(), "Nobody is on %s now.\n", termtext.Clean(args[0]))
				}
				return err
			}
			stored, err := b.Acknowledge(ctx, args[0], *note)
			if err == nil {
				id := termtext.Clean(stored.Finding)
				fmt.Fprintf(cmd.OutOrStdout(), "%s is on %s. To take that back: syncsleuth ack %s --undo\n",
					termtext.Clean(stored.By), id, id)
			}
			return err
		})
		return ifNotFound(err, "'syncsleuth findings' lists what is")
	}
	return cmd
}
