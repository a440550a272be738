package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleapi"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/backend"
)

const matchersHelp = `A matcher is KEY=VALUE. The keys are cluster, namespace, project, application, label.NAME, rule,
cause, severity and fingerprint.`

func newSilenceCommand(g *globals) *cobra.Command {
	from := &backendFlags{globals: g}
	cmd := parentCommand("silence", "Hold back notifications for a while",
		newSilenceAddCommand(from), newSilenceListCommand(from), newSilenceExpireCommand(from))
	g.natsFlags(cmd)
	from.declareConsole(cmd)
	return cmd
}

func newSilenceAddCommand(from *backendFlags) *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:   "add MATCHER|FINDING... --reason TEXT",
		Short: "Add a silence",
		Long: `Hold back new messages about the findings that meet every matcher. What was already sent is still
kept up to date and resolved, but a firing Alertmanager alert ends. A finding that is still open when
the silence ends goes out then. A finding that also concerns other Applications or namespaces still
goes to their destinations.

A finding's id, or the beginning of one, stands for its fingerprint: that problem and its recurrences.

` + matchersHelp + ` Values may hold * and ?. A key given twice matches either value.`,
		Example: `  syncsleuth silence add rule=sync-loop application=billing --for 2d --reason 'fix in review'
  syncsleuth silence add 3f9a1c07 --reason 'known issue'
  syncsleuth silence add project=payments --dry-run`,
	}
	output := outputFlag(cmd, "text", "json")
	length := durationFlag(cmd, "for", "2h", "`duration` of the silence, such as 90m, 8h or 7d")
	cmd.Flags().StringVar(&reason, "reason", "", "`text` that says why")
	dryRun := cmd.Flags().Bool("dry-run", false, "list the open findings that it would match, and add nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// A mistake in the arguments shows before any wait for an answer.
		matchers, ids := splitFindingIDs(args)
		if _, err := parseMatchers(matchers); err != nil {
			return err
		}
		if *dryRun {
			reason = "A preview needs no reason."
		}
		if _, err := silence.New(matchers, *length, reason, ""); err != nil && len(ids) == 0 {
			return err
		}
		return from.with(cmd, func(ctx context.Context, b backend.Backend) error {
			fingerprints, err := fingerprintMatchers(ctx, b, ids)
			if err != nil {
				return err
			}
			matchers = append(matchers, fingerprints...)
			if *dryRun {
				return previewSilence(cmd, b, matchers, *output)
			}
			effect := silenceEffect(ctx, b, matchers)
			s, err := b.AddSilence(ctx, matchers, *length, reason)
			if err != nil {
				return err
			}
			effect += confinement(matchers, s.Matchers)
			if *output == "json" {
				cmd.PrintErrln(effect)
				return json.NewEncoder(cmd.OutOrStdout()).Encode(s)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s\nIt lasts until %s. To end it sooner: syncsleuth silence expire %s\n",
				effect, s.Until.Local().Format(time.DateTime+" MST"), termtext.Clean(s.ID))
			return nil
		})
	}
	return cmd
}

// lookupTimeout keeps a NATS user who may add silences, and may not read findings, from waiting for ever.
const lookupTimeout = 30 * time.Second

// silenceEffect says what a silence that is about to be added does to the findings that are open.
func silenceEffect(ctx context.Context, b backend.Backend, matchers []string) string {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	preview, err := b.PreviewSilence(ctx, matchers)
	if err != nil {
		return termtext.Clean("Added a silence. Which findings it matches is not known: " + withQueryHint(err).Error() + ".")
	}
	return describeSilence(preview, "Silenced")
}

// previewSilence prints the findings as the command findings does.
func previewSilence(cmd *cobra.Command, b backend.Backend, matchers []string, format string) error {
	preview, err := b.PreviewSilence(cmd.Context(), matchers)
	if err != nil {
		return err
	}
	effect := describeSilence(preview, "It would silence") + confinement(matchers, preview.Matchers)
	if shown := len(preview.Findings); shown < preview.Whole+preview.Partial {
		effect += fmt.Sprintf(" These are the first %d.", shown)
	}
	defer cmd.PrintErrln(effect, "Nothing was added.")
	out := cmd.OutOrStdout()
	if format == "json" || len(preview.Findings) == 0 {
		return writeFindingsJSON(out, preview.Findings)
	}
	return writeFindings(out, preview.Findings, termtext.StyleFor(out), time.Now())
}

// confinement says so if a console has changed the matchers.
func confinement(asked, stored []string) string {
	if slices.Equal(asked, stored) {
		return ""
	}
	return " It is kept to your projects: " + termtext.Clean(strings.Join(stored, " ")) + "."
}

// findingID is a finding's id or its beginning, alone or as the value of the key finding or id.
var findingID = regexp.MustCompile(`^(?:finding=|id=)?([0-9a-f]{4,})$`)

func splitFindingIDs(args []string) (matchers, ids []string) {
	for _, arg := range args {
		if found := findingID.FindStringSubmatch(strings.ToLower(arg)); found != nil {
			ids = append(ids, found[1])
		} else {
			matchers = append(matchers, arg)
		}
	}
	return matchers, ids
}

// fingerprintMatchers returns a matcher for the fingerprint of each finding.
func fingerprintMatchers(ctx context.Context, b backend.Backend, ids []string) (matchers []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	for _, id := range ids {
		e, err := b.Finding(ctx, id)
		if isNotFound(err) {
			return nil, fmt.Errorf("no open or recent finding has the id %s; 'syncsleuth findings' lists them", id)
		} else if err != nil {
			return nil, err
		}
		matchers = append(matchers, "fingerprint="+e.Finding().GetFingerprint())
	}
	return matchers, nil
}

func describeSilence(preview consoleapi.Preview, verb string) string {
	var sentences []string
	if preview.Whole > 0 {
		sentences = append(sentences, verb+" "+termtext.Count(preview.Whole, "open finding")+".")
	}
	if preview.Partial > 0 {
		sentences = append(sentences, "The silence covers only a part of "+termtext.Count(preview.Partial, "open finding")+
			": the destinations of the other Applications and namespaces are still told.")
	}
	if len(sentences) == 0 {
		return "The silence matches no open finding, so it holds back only those that come later."
	}
	return strings.Join(sentences, " ")
}

func parseMatchers(matchers []string) (config.Match, error) {
	matcher, err := match.Parse(matchers)
	if err != nil {
		return matcher, err
	}
	return matcher, checkRuleNames(matcher)
}

func newSilenceListCommand(from *backendFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the silences in force", Args: onlyFlags}
	output := outputFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return from.with(cmd, func(ctx context.Context, b backend.Backend) error {
			silences, err := b.Silences(ctx)
			if err != nil {
				return err
			}
			table := termtext.NewTable("ID", "ENDS IN", "MATCHERS", "AUTHOR", "REASON")
			for _, s := range silences {
				table.Add(s.ID, termtext.Age(time.Until(s.Until)), strings.Join(s.Matchers, ","), s.Author, s.Reason)
			}
			return printRows(cmd, *output, silences, table, "No silence is in force.")
		})
	}
	return cmd
}

func newSilenceExpireCommand(from *backendFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "expire ID...",
		Short: "End silences now",
		Args:  atLeastOneArg("silence, by the id that 'syncsleuth silence list' shows"),
		RunE: func(cmd *cobra.Command, ids []string) error {
			return from.with(cmd, func(ctx context.Context, b backend.Backend) error {
				var problems []error
				for _, id := range ids {
					if err := b.EndSilence(ctx, id); err != nil {
						problems = append(problems, err)
					} else {
						fmt.Fprintln(cmd.OutOrStdout(), "Expired", id)
					}
				}
				return errors.Join(problems...)
			})
		},
	}
}
