package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/mcptools"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/scan"
)

func newMCPCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Give a coding assistant findings, explanations, deploys and scans",
		Long: `Serve the Model Context Protocol on standard input and output. The tools only read: list_findings, explain
and list_deploys ask NATS or a console, and scan looks at a cluster with your own kubeconfig.
Only these flags say what is scanned. The assistant cannot name a file or a context.`,
		Example: "  syncsleuth mcp --console-url https://syncsleuth.example.com --context staging",
		Args:    onlyFlags,
	}
	from := g.backendFlags(cmd)
	g.configFlag(cmd)
	g.kubeFlags(cmd)
	s := &scanFlags{globals: g, reads: declareReadFlags(cmd, true)}
	cmd.Flags().StringArrayVarP(&s.files, "filename", "f", nil,
		"`file` from kubectl get for scan to read in place of a cluster; repeat it for more")
	noScan := cmd.Flags().Bool("no-scan", false, "leave out the tool scan")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if slices.Contains(s.files, "-") {
			return errors.New("standard input carries the protocol, so it cannot be a dump")
		}
		if _, err := from.usesConsole(); err != nil {
			return err
		}
		s.contexts = []string{g.kubeContext}
		opts := mcptools.Options{
			Version: g.version,
			Open:    func(ctx context.Context) (mcptools.Source, error) { return from.open(ctx, cmd) },
		}
		if !*noScan {
			opts.Scan = s.forAssistant
		}
		transport := &mcp.IOTransport{Reader: io.NopCloser(cmd.InOrStdin()), Writer: unclosed{cmd.OutOrStdout()}}
		if err := mcptools.NewServer(opts).Run(cmd.Context(), transport); cmd.Context().Err() == nil {
			return err
		}
		return nil
	}
	return cmd
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

// forAssistant scans the one cluster, or the dump, that the flags name.
func (s *scanFlags) forAssistant(ctx context.Context, in mcptools.ScanInput) (found mcptools.Scan, _ error) {
	cfg, err := s.loadConfig()
	if err != nil {
		return found, err
	}
	sources, err := s.sources(cfg)
	if err != nil {
		return found, err
	}
	var only config.ApplicationSelector
	if in.Application != "" {
		only.Names = []string{in.Application}
	}
	if in.Project != "" {
		only.Projects = []string{in.Project}
	}
	report := scan.Run(ctx, cfg.Analyzer, only, sources...)
	coverage := report.Clusters[0]
	switch {
	case coverage.Error != "":
		return found, errors.New(coverage.Error)
	case in != mcptools.ScanInput{} && coverage.Applications == 0:
		// A misspelt name must not pass for a healthy Application.
		return found, errors.New("no Application matches application and project")
	}
	found = mcptools.Scan{Findings: report.Findings, Applications: coverage.Applications, Warnings: coverage.Unread}
	for _, app := range coverage.Unexplained {
		found.Warnings = append(found.Warnings, fmt.Sprintf("%s is %s, and has no finding", app.Application, app.State))
	}
	return found, nil
}
