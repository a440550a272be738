package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/backend"
)

func newReportCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Report deploy frequency, failure rate and time to recover",
		Long: `Report on the deploys that started in a period, by project or by Application.

PER-DAY is deploys over the days for which there are records. FAILURE-RATE is the share of finished deploys that
failed, at once or later. TO-HEALTHY is the median time from a revision being seen to healthy. TO-RECOVER is the
median time from a failure until the Application was healthy, and UNRECOVERED counts those that are not yet.`,
		Example: `  syncsleuth report
  syncsleuth report --by application --project payments
  syncsleuth report --since 2026-03-01 --until 2026-04-01 -o csv > march.csv`,
	}
	output := outputFlag(cmd, "text", "json", "csv")
	by := &choice{value: string(query.ByProject), allowed: []string{string(query.ByProject), string(query.ByApplication)}}
	cmd.Flags().Var(by, "by", "`group` that each row is about: "+by.alternatives())
	completeWith(cmd, "by", by.allowed...)
	return g.aboutDeploys(cmd, "30d", func(ctx context.Context, b backend.Backend, filter query.DeployFilter) error {
		report, err := b.Report(ctx, filter, query.GroupBy(by.value))
		if err != nil {
			return err
		}
		switch *output {
		case "json":
			return json.NewEncoder(cmd.OutOrStdout()).Encode(report)
		case "csv":
			return report.WriteCSV(cmd.OutOrStdout())
		default:
			return writeReportTable(cmd.OutOrStdout(), report, query.GroupBy(by.value))
		}
	})
}

func writeReportTable(w io.Writer, report *query.Report, by query.GroupBy) error {
	style := termtext.StyleFor(w)
	const layout = "2006-01-02 15:04 MST"
	period := "from " + style.In(report.Since).Format(layout) + " to " + style.In(report.Until).Format(layout)
	if len(report.Rows) == 0 {
		_, err := fmt.Fprintf(w, "No deploys %s.\n", period)
		return err
	}
	// names returns the cells that come before the figures.
	names := func(project, application, cluster string) []string {
		if by == query.ByProject {
			return []string{project}
		}
		return []string{project, application, cluster}
	}
	table := termtext.NewTable(append(names("PROJECT", "APPLICATION", "CLUSTER"),
		"DEPLOYS", "PER-DAY", "FAILED", "FAILURE-RATE", "TO-HEALTHY", "TO-RECOVER", "UNRECOVERED")...)
	for _, row := range report.Rows {
		table.Add(append(names(row.Project, row.Namespace+"/"+row.Application, row.Cluster), figureCells(row.Figures)...)...)
	}
	if len(report.Rows) > 1 {
		table.Add(append(names("(all)", "", ""), figureCells(report.Total)...)...)
	}
	if _, err := fmt.Fprintf(w, "Deploys %s\n\n", period); err != nil {
		return err
	}
	return table.Write(w, style)
}

func figureCells(f query.Figures) []string {
	var rate string
	if f.FailureRate != nil {
		rate = fmt.Sprintf("%.1f%%", *f.FailureRate*100)
	}
	return []string{
		strconv.Itoa(f.Deploys),
		fmt.Sprintf("%.2f", f.PerDay),
		strconv.Itoa(f.Failed),
		rate,
		secondsCell(f.MedianDurationSeconds),
		secondsCell(f.MedianRecoverySeconds),
		strconv.Itoa(f.Unrecovered),
	}
}

func secondsCell(seconds *float64) string {
	if seconds == nil {
		return ""
	}
	return shortDuration(time.Duration(*seconds * float64(time.Second)))
}
