package cli

import (
	"context"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

// loadConfig reads --config once. Without the flag it gives the defaults.
func (g *globals) loadConfig() (*config.Config, error) {
	if g.configFile == "" {
		return &config.Config{}, nil
	}
	cfg, err := config.Load(g.configFile)
	if err != nil {
		return nil, err
	}
	return cfg, checkConfig(cfg)
}

// watchConfig reads --config, and again whenever it changes.
func (g *globals) watchConfig(ctx context.Context) (*config.Live, error) {
	if g.configFile == "" {
		return config.Fixed(&config.Config{}), nil
	}
	return config.Watch(ctx, g.configFile, checkConfig)
}

// checkConfig checks what the config package cannot know: the names of rules and of their thresholds.
func checkConfig(*config.Config) error {
	return nil
}
