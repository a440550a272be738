package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/recorded"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/scan"
)

// statusFindings is the exit status of a scan that --fail-on fails.
const statusFindings = 3

type scanFlags struct {
	*globals
	reads           *readFlags
	contexts, files []string
	output          *string
	failOn          choice
	only            config.ApplicationSelector
	console         *consoleFlags
}

func newScanCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan [DUMP...]",
		Short: "Report what is wrong or at risk in a cluster now",
		Long: `Take one look at a cluster, or at the output of kubectl get, and report what is wrong or at risk.
It installs nothing, needs no NATS, and only reads. It says what it was not allowed to read.

Several contexts are judged together, each as a cluster of that name.

Exit status: 0 done, 1 a cluster or a file could not be scanned, 3 a finding reached --fail-on.`,
		Example: `  syncsleuth scan
  syncsleuth scan --application shop
  syncsleuth scan --serve
  syncsleuth scan --context hub --context production --fail-on warning -o markdown
  kubectl get applications,deployments,replicasets,pods,jobs,events -A -o json | syncsleuth scan -f -`,
	}
	g.configFlag(cmd)
	s := &scanFlags{globals: g, reads: declareReadFlags(cmd, true), output: outputFlag(cmd, "text", "json", "markdown")}
	s.failOn.allowed = []string{"info", "warning", "critical"}
	s.console = g.serveFlags(cmd, false)
	flags := cmd.Flags()
	flags.StringVar(&g.kubeconfig, "kubeconfig", "", kubeconfigUsage)
	flags.StringArrayVar(&s.contexts, "context", nil,
		"`name` of a kubeconfig context; repeat it for more (default the current one)")
	flags.StringSliceVarP(&g.namespaces, "namespace", "n", nil, namespaceUsage)
	flags.StringArrayVarP(&s.files, "filename", "f", nil,
		"`file` from kubectl get -o yaml or -o json to read in place of a cluster, or -; repeat it for more")
	flags.StringSliceVar(&s.only.Names, "application", nil,
		"report only on the Application of this `[NAMESPACE/]NAME`, which may hold * and ?; repeat it for more")
	flags.StringSliceVar(&s.only.Projects, "project", nil,
		"report only on the Applications of the project of this `name`, which may hold * and ?; repeat it for more")
	flags.Var(&s.failOn, "fail-on",
		"exit with status 3 if a finding has at least this `severity`: info, warning or critical")
	completeWith(cmd, "fail-on", s.failOn.allowed...)
	cmd.RunE = func(cmd *cobra.Command, dumps []string) error {
		s.files = append(s.files, dumps...)
		if len(s.files) > 0 && len(s.contexts)+len(g.namespaces) > 0 {
			return errors.New("a dump is read whole and in place of a cluster: leave out --context and --namespace")
		}
		return s.run(cmd)
	}
	return cmd
}

func (s *scanFlags) run(cmd *cobra.Command) error {
	cfg, err := s.loadConfig()
	if err != nil {
		return err
	}
	sources, err := s.sources(cfg)
	if err != nil {
		return err
	}
	var seen recorded.Events
	report := scan.RunEach(cmd.Context(), cfg.Analyzer, s.only, sources, func(e event.Event) {
		if s.console.serve {
			seen.Add(e)
		}
	})
	var failures []error
	for _, c := range report.Clusters {
		if c.Error != "" && len(sources) == 1 {
			return errors.New(c.Error)
		} else if c.Error != "" {
			failures = append(failures, fmt.Errorf("%s: %s", c.Name, c.Error))
		}
	}
	if len(failures) == len(sources) {
		// Nothing was scanned, so "No findings" would be wrong.
		return errors.Join(failures...)
	}
	narrowed := s.only.Names != nil || s.only.Projects != nil
	if narrowed && report.Applications() == 0 {
		// A misspelt name must not pass for a healthy Application.
		return errors.Join(append(failures, errors.New("no Application matches --application and --project"))...)
	}
	write := report.WriteText
	switch *s.output {
	case "json":
		write = report.WriteJSON
	case "markdown":
		write = report.WriteMarkdown
	}
	err = write(cmd.OutOrStdout())
	if err == nil && s.console.serve {
		seen.Warnings = report.Gaps()
		err = s.console.serveRecorded(cmd, cfg, &seen, nil)
	}
	if err := cmp.Or(err, errors.Join(failures...)); err != nil {
		return err
	}
	if s.failOn.value == "" {
		return nil
	}
	var least config.Severity
	if err := least.UnmarshalText([]byte(s.failOn.value)); err != nil {
		return err
	}
	if n := report.AtLeast(v1.Severity(least)); n > 0 {
		err := fmt.Errorf("%s of severity %s or above", termtext.Count(n, "finding"), s.failOn.value)
		return exitWith(statusFindings, err)
	}
	return nil
}

func (s *scanFlags) sources(cfg *config.Config) ([]scan.Source, error) {
	if len(s.files) > 0 {
		return []scan.Source{scan.Dump(s.files...)}, nil
	}
	if len(s.contexts) == 0 {
		s.contexts = []string{""}
	}
	var sources []scan.Source
	for _, kubeContext := range slices.Compact(slices.Sorted(slices.Values(s.contexts))) {
		access, err := s.reads.access(s.kubeconfig, kubeContext, s.namespaces)
		if err != nil {
			return nil, err
		}
		sources = append(sources, scan.Cluster(cmp.Or(access.Context, config.DefaultCluster), access, cfg))
	}
	return sources, nil
}
