package cli

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/syncsleuth/syncsleuth/services/analyzer/fold"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rules"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/telemetry"
)

// loadConfig reads --config once. Without the flag it gives the defaults.
func (g *globals) loadConfig() (*config.Config, error) {
	return config.Load(g.configFile, checkConfig)
}

// watchConfig reads --config, and again whenever it changes.
func (g *globals) watchConfig(ctx context.Context) (*config.Live, error) {
	if g.configFile == "" {
		return config.Fixed(&config.Config{}), nil
	}
	return config.Watch(ctx, g.configFile, checkConfig)
}

// exportValidity shows in the metrics whether the file on disk is the configuration in force.
func exportValidity(live *config.Live) (stop func()) {
	valid := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "syncsleuth_config_valid", Help: "0 while the last edit of the configuration file is refused.",
	}, func() float64 {
		if live.Err() != nil {
			return 0
		}
		return 1
	})
	_ = telemetry.Registry.Register(valid)
	return func() { telemetry.Registry.Unregister(valid) }
}

// checkConfig checks what the config package cannot know: the names of rules and of their thresholds.
func checkConfig(cfg *config.Config) error {
	return errors.Join(fold.Check(cfg.Analyzer, rules.All()), checkRoutes(cfg.Notifier.Routes))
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
	names := ruleNames()
	for _, pattern := range match.Rules {
		if !slices.ContainsFunc(names, func(name string) bool { matched, _ := path.Match(pattern, name); return matched }) {
			return fmt.Errorf("no rule is named %q: %s", pattern, config.Suggest(pattern, names))
		}
	}
	return nil
}

func ruleNames() (names []string) {
	for _, r := range rules.All() {
		names = append(names, r.Name)
	}
	return names
}
