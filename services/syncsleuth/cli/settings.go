package cli

import (
	"context"

	"github.com/syncsleuth/syncsleuth/services/analyzer/fold"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rules"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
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

// checkConfig checks what the config package cannot know: the names of rules and of their thresholds.
func checkConfig(cfg *config.Config) error {
	return fold.Check(cfg.Analyzer, rules.All())
}
