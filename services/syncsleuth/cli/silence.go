package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/user"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/notifier/route"
	"github.com/syncsleuth/syncsleuth/services/notifier/silence"
)

const matchersHelp = `A matcher is KEY=VALUE. The keys are cluster, namespace, project, application, label.NAME, rule,
cause, severity and fingerprint.`

func newSilenceCommand(g *globals) *cobra.Command {
	cmd := parent("silence", "Hold back notifications for a while", newSilenceAddCommand(g), newSilenceListCommand(g), newSilenceExpireCommand(g))
	g.natsFlags(cmd)
	return cmd
}

func newSilenceAddCommand(g *globals) *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:   "add MATCHER... --reason TEXT",
		Short: "Add a silence",
		Long: `Hold back new messages about the findings that meet every matcher. What was already sent is still
kept up to date and resolved, but a firing Alertmanager alert ends. A finding that is still open when
the silence ends goes out then.

` + matchersHelp + ` Values may hold * and ?. A key given twice matches either value.`,
		Example: "  syncsleuth silence add rule=sync-loop application=billing --for 2d --reason 'fix in review'",
	}
	output := outputFlag(cmd, "text", "json")
	length := durationFlag(cmd, "for", "2h", "`duration` of the silence, such as 90m, 8h or 7d")
	cmd.Flags().StringVar(&reason, "reason", "", "`text` that says why")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := newSilence(args, *length, reason)
		if err != nil {
			return err
		}
		b, err := g.connect(cmd.Context())
		if err != nil {
			return err
		}
		defer b.Close()
		if err := silence.Add(cmd.Context(), b, s); err != nil {
			return err
		}
		if *output == "json" {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(s)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Silenced until %s. To end it sooner: syncsleuth silence expire %s\n", s.Until.Local().Format(time.DateTime+" MST"), s.ID)
		return nil
	}
	return cmd
}

func newSilence(matchers []string, length time.Duration, reason string) (silence.Silence, error) {
	if _, err := parseMatchers(matchers); err != nil {
		return silence.Silence{}, err
	}
	author := ""
	if me, err := user.Current(); err == nil {
		author = me.Username
	}
	return silence.New(matchers, length, reason, author)
}

func parseMatchers(matchers []string) (config.Match, error) {
	match, err := route.ParseMatchers(matchers)
	if err != nil {
		return match, err
	}
	return match, checkRuleNames(match)
}

func newSilenceListCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the silences in force", Args: onlyFlags}
	output := outputFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		b, err := g.connect(cmd.Context())
		if err != nil {
			return err
		}
		defer b.Close()
		silences, err := silence.List(cmd.Context(), b)
		if err != nil {
			return err
		}
		table := termtext.NewTable("ID", "ENDS IN", "MATCHERS", "AUTHOR", "REASON")
		for _, s := range silences {
			table.Add(s.ID, termtext.Age(time.Until(s.Until)), strings.Join(s.Matchers, ","), s.Author, s.Reason)
		}
		return printRows(cmd, *output, silences, table, "No silence is in force.")
	}
	return cmd
}

func newSilenceExpireCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "expire ID...",
		Short: "End silences now",
		Args:  some("silence, by the id that 'syncsleuth silence list' shows"),
		RunE: func(cmd *cobra.Command, ids []string) error {
			b, err := g.connect(cmd.Context())
			if err != nil {
				return err
			}
			defer b.Close()
			var problems []error
			for _, id := range ids {
				if err := silence.Expire(cmd.Context(), b, id); err != nil {
					problems = append(problems, err)
				} else {
					fmt.Fprintln(cmd.OutOrStdout(), "Expired", id)
				}
			}
			return errors.Join(problems...)
		},
	}
}
