package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleapi"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/backend"
)

func newDeploysCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "deploys",
		Short: "List deploys, and how each ended",
		Long: `List the deploys that started in a period, the latest first. A deploy is one Application reaching one
revision: a rollback is one, and a self-heal or a retry is not. TOOK runs from the revision being seen to healthy.
JSON has the last event of each deploy, one CloudEvent a line.`,
		Example: `  syncsleuth deploys --project payments
  syncsleuth deploys --application argocd/shop --outcome failed --since 30d`,
	}
	output := outputFlag(cmd, "text", "json")
	outcome := &choice{allowed: consoleapi.DeployOutcomes}
	cmd.Flags().Var(outcome, "outcome", "only deploys with this `outcome`: "+outcome.alternatives())
	completeWith(cmd, "outcome", outcome.allowed...)
	return g.aboutDeploys(cmd, "7d", func(ctx context.Context, b backend.Backend, filter query.DeployFilter) error {
		filter.Outcome = outcome.value
		events, err := b.Deploys(ctx, filter, 0)
		if err != nil {
			return err
		}
		if *output == "json" {
			return writeEvents(cmd.OutOrStdout(), events)
		}
		return writeDeploysTable(cmd.OutOrStdout(), events)
	})
}

// aboutDeploys completes a command that selects deploys: it declares the filter's flags, checks them, and calls run.
func (g *globals) aboutDeploys(
	cmd *cobra.Command, since string, run func(context.Context, backend.Backend, query.DeployFilter) error,
) *cobra.Command {
	var filter query.DeployFilter
	from, flags := g.backendFlags(cmd), cmd.Flags()
	flags.StringVar(&filter.Project, "project", "", "only this Argo CD `project`")
	flags.StringVar(&filter.Application, "application", "", "only the Application with this `[NAMESPACE/]NAME`")
	flags.StringVar(&filter.Partition, "partition", "", "only the partition with this `name` (default all)")
	timeFlag(cmd, &filter.Since, "since", since, "start of the period: a `time` such as 2026-03-01, or an age such as 7d")
	timeFlag(cmd, &filter.Until, "until", "", "end of the period, not included: a `time` or an age (default now)")
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !filter.Until.IsZero() && !filter.Since.Before(filter.Until) {
			return fmt.Errorf("--until must be later than --since, which is %s", filter.Since.Format(time.RFC3339))
		}
		return from.with(cmd, func(ctx context.Context, b backend.Backend) error { return run(ctx, b, filter) })
	}
	return cmd
}

// timeFlag declares a flag that takes an age, a local date or an RFC 3339 time. An empty initial value is zero.
func timeFlag(cmd *cobra.Command, value *time.Time, name, initial, usage string) {
	flag := &moment{value: value}
	if initial != "" {
		if err := flag.Set(initial); err != nil {
			panic(err)
		}
	}
	cmd.Flags().Var(flag, name, usage)
}

type moment struct {
	text  string
	value *time.Time
}

func (m *moment) String() string { return m.text }
func (m *moment) Type() string   { return "time" }

func (m *moment) Set(text string) error {
	m.text = text
	var age duration
	if err := age.Set(text); err == nil {
		*m.value = time.Now().Add(-age.value)
		return nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if parsed, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			*m.value = parsed
			return nil
		}
	}
	return errors.New("use an age such as 8h or 7d, a date such as 2026-03-01, or a time such as 2026-03-01T09:00:00Z")
}

func writeDeploysTable(w io.Writer, events []event.Event) error {
	if len(events) == 0 {
		_, err := fmt.Fprintln(w, "No deploys.")
		return err
	}
	style := termtext.StyleFor(w)
	table := termtext.NewTable("STARTED", "PROJECT", "APPLICATION", "REVISION", "BY", "OUTCOME", "TOOK", "DETAIL")
	for _, e := range events {
		d := e.Deploy()
		var took string
		if duration, known := event.TimeToHealthy(d); known && d.GetFailure() == nil {
			took = shortDuration(duration)
		}
		by := d.GetUsername()
		if by == "" {
			by = event.EnumName(d.GetInitiator(), "INITIATOR_")
		}
		table.AddCells(
			termtext.Cell{Text: style.In(d.GetStartedAt().AsTime()).Format("2006-01-02T15:04")},
			termtext.Cell{Text: d.GetApplication().GetProject()},
			termtext.Cell{Text: d.GetApplication().GetNamespace() + "/" + d.GetApplication().GetName()},
			termtext.Cell{Text: commitID.ReplaceAllString(strings.Join(event.Revisions(d), ","), "$1")},
			termtext.Cell{Text: by},
			termtext.Cell{Text: event.OutcomeName(d.GetOutcome()), Color: outcomeColors[d.GetOutcome()]},
			termtext.Cell{Text: took},
			termtext.Cell{Text: deployDetail(d)},
		)
	}
	return table.Write(w, style)
}

// commitID matches a commit or a digest in full, and captures the start by which Git abbreviates it.
var commitID = regexp.MustCompile(`\b([0-9a-f]{7})[0-9a-f]{33,}\b`)

var outcomeColors = map[v1.DeployOutcome]termtext.Color{
	v1.DeployOutcome_DEPLOY_OUTCOME_UNSPECIFIED: termtext.Yellow,
	v1.DeployOutcome_DEPLOY_OUTCOME_HEALTHY:     termtext.Green,
	v1.DeployOutcome_DEPLOY_OUTCOME_FAILED:      termtext.Red,
	v1.DeployOutcome_DEPLOY_OUTCOME_OVERTAKEN:   termtext.Dim,
}

// deployDetail says why a deploy failed and whether that is over, or else which images it brought.
func deployDetail(d *v1.Deploy) string {
	var parts []string
	failure := d.GetFailure()
	switch {
	case d.GetApplicationDeleted():
		parts = append(parts, "Application deleted")
	case failure.GetRecoveredAt() != nil:
		parts = append(parts, "recovered after "+shortDuration(event.TimeToRecover(d)))
	case failure != nil:
		parts = append(parts, "not recovered")
	}
	if id := failure.GetFindingId(); id != "" {
		parts = append(parts, "finding "+id[:min(len(id), shortFindingID)])
	}
	if failure != nil {
		parts = append(parts, failure.GetSummary())
	} else if len(d.GetNewImages()) > 0 {
		parts = append(parts, strings.Join(d.GetNewImages(), ", "))
	}
	return strings.Join(parts, "; ")
}

// shortDuration writes a duration to the second, or from an hour on to the minute: 45s, 2m11s, 3h5m.
func shortDuration(d time.Duration) string {
	if d < time.Hour {
		return d.Round(time.Second).String()
	}
	return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
}
