// Package config reads the one YAML file that all services share.
package config

// The names that apply when the file and the flags give none.
const (
	DefaultPartition = "default"
	DefaultCluster   = "in-cluster"
)

// Config is the whole file. Its zero value is a working configuration.
type Config struct {
	// Version is the format of this file. Leave it out, or write 1.
	Version int `yaml:"version" json:"version,omitempty"`
	// Watcher says what to observe.
	Watcher Watcher `yaml:"watcher" json:"watcher,omitzero"`
	// Logs says whose pod logs to follow.
	Logs Logs `yaml:"logs" json:"logs,omitzero"`
	// Ingest sets up the watcher's HTTP endpoints.
	Ingest Ingest `yaml:"ingest" json:"ingest,omitzero"`
	// Analyzer maps destinations to clusters, and tunes the rules.
	Analyzer Analyzer `yaml:"analyzer" json:"analyzer,omitzero"`
	// Notifier says who hears of which finding.
	Notifier Notifier `yaml:"notifier" json:"notifier,omitzero"`
	// Console says where the console is, and who may see what in it.
	Console Console `yaml:"console" json:"console,omitzero"`
}
