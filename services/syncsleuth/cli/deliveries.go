package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/syncsleuth/syncsleuth/services/internal/consoleapi"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/backend"
)

func newDeliveriesCommand(g *globals) *cobra.Command {
	var selection deliverylog.Selection
	var all bool
	cmd := &cobra.Command{
		Use:   "deliveries [FINDING...]",
		Short: "Show what could not be delivered, and send it again",
		Long: `Show the findings that have not reached a destination, and why. Name findings, by their ids or
the beginnings of them, to see where those went.

  pending     waits for its turn, or for another attempt
  parked      was refused, or failed for a day; mend the cause and resend it
  silenced    is held back by a silence
  merged      shares the message of a later finding, or of the same channel under another name
  delivered   is up to date`,
		Example: "  syncsleuth deliveries\n  syncsleuth deliveries resend --destination 'slack:#deploys'",
		// No id, being hexadecimal, comes this near to the name of a command.
		SuggestionsMinimumDistance: 2,
	}
	output := outputFlag(cmd, "text", "json")
	cmd.Flags().BoolVar(&all, "all", false, "also show what was delivered, merged or silenced")
	cmd.PersistentFlags().StringVar(&selection.Destination, "destination", "",
		"only this destination, by the `name` that the list shows")
	from := g.backendFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && len(cmd.SuggestionsFor(args[0])) > 0 {
			return unknownCommand(cmd, args[0])
		}
		selection.Findings = args
		return from.with(cmd, func(ctx context.Context, b backend.Backend) error {
			list, err := b.Deliveries(ctx, selection)
			if err != nil {
				return err
			}
			none := "No delivery matches."
			if !all && len(args) == 0 {
				none = "Nothing is pending or parked."
				list = slices.DeleteFunc(list, func(d consoleapi.Delivery) bool {
					waits := d.State == deliverylog.Pending || d.State == deliverylog.Parked
					return !waits && (d.Error == "" || d.State == deliverylog.Dropped)
				})
			}
			slices.SortFunc(list, func(a, b consoleapi.Delivery) int {
				return cmp.Or(a.Updated.Compare(b.Updated), cmp.Compare(a.Destination, b.Destination),
					cmp.Compare(a.Finding, b.Finding))
			})
			return printRows(cmd, *output, list, deliveriesTable(list), none)
		})
	}
	cmd.AddCommand(newResendCommand(from, &selection))
	return cmd
}

func deliveriesTable(list []consoleapi.Delivery) *termtext.Table {
	table := termtext.NewTable("FINDING", "DESTINATION", "STATE", "AGE", "DETAIL")
	for _, d := range list {
		detail := cmp.Or(d.Error, d.Summary)
		if d.ResentBy != "" {
			detail += fmt.Sprintf(" [Resent by %s %s ago]", d.ResentBy, termtext.Age(time.Since(d.ResentAt)))
		}
		table.Add(d.Finding, d.Destination, string(d.State), termtext.Age(time.Since(d.Updated)), detail)
	}
	return table
}

func newResendCommand(from *backendFlags, selection *deliverylog.Selection) *cobra.Command {
	return &cobra.Command{
		Use:   "resend [FINDING...]",
		Short: "Try parked deliveries again: all of them, or those named",
		RunE: func(cmd *cobra.Command, args []string) error {
			selection.Findings = args
			return from.with(cmd, func(ctx context.Context, b backend.Backend) error {
				parked, err := b.Resend(ctx, *selection)
				switch {
				case err != nil:
					return ifNotFound(err, "'syncsleuth deliveries --all' lists them")
				case parked == 0:
					cmd.PrintErrln("Nothing is parked.")
				default:
					fmt.Fprintf(cmd.OutOrStdout(),
						"Asked the notifier to try again: %d parked. 'syncsleuth deliveries' shows how it went.\n", parked)
				}
				return nil
			})
		},
	}
}
