package cli

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"github.com/syncsleuth/syncsleuth/services/analyzer/rules"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/config/schema"
)

func newConfigCommand(g *globals) *cobra.Command {
	check := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Check a configuration file",
		Long: `Report every mistake in a configuration file, each with its line.

It reads no secret and calls nothing, so it suits CI. 'syncsleuth doctor' tries the secrets.`,
		Example: "  syncsleuth config check syncsleuth.yaml",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				g.configFile = args[0]
			}
			if g.configFile == "" {
				return errors.New("name the file to check")
			}
			if _, err := g.loadConfig(); err != nil {
				// Without the program's name before it, an editor can jump to each line.
				cmd.PrintErrln(err)
				return exitWith(1, nil)
			}
			fmt.Fprintln(cmd.OutOrStdout(), g.configFile, "is valid")
			return nil
		},
	}
	g.configFlag(check)
	return parent("config", "Check the configuration file, or print its schema", check, &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of the configuration file",
		Example: "  syncsleuth config schema > syncsleuth.schema.json",
		Args:    cobra.NoArgs,
		Run:     func(cmd *cobra.Command, _ []string) { fmt.Fprint(cmd.OutOrStdout(), schema.JSON) },
	})
}

// parent returns a command that only holds others. It can run, since cobra would otherwise answer a misspelt
// subcommand with help and success.
func parent(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(children...)
	return cmd
}

// checkRoutes refuses a misspelt rule, which would silently match nothing.
func checkRoutes(routes []config.Route) error {
	for i, route := range routes {
		if err := checkRuleNames(route.Match); err != nil {
			return fmt.Errorf("notifier.routes[%d].match.rules: %w", i, err)
		}
	}
	return nil
}

func checkRuleNames(match config.Match) error {
	var names []string
	for _, r := range rules.All() {
		names = append(names, r.Name)
	}
	for _, pattern := range match.Rules {
		if !slices.ContainsFunc(names, func(name string) bool { matched, _ := path.Match(pattern, name); return matched }) {
			return fmt.Errorf("no rule is named %q: %s", pattern, config.Suggest(pattern, names))
		}
	}
	return nil
}
