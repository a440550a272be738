package config

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/textfile"
)

// pollInterval is how often Watch reads the file. Reading by name sees a ConfigMap's symlink swap and an editor's
// rename, both of which a watch on the file's inode misses.
const pollInterval = time.Second

// Live is a configuration that may change while the services run.
type Live struct {
	mu      sync.Mutex
	current *Config
	changed chan struct{}
	err     error
}

// Fixed returns a configuration that follows no file. Nil stands for the default one.
func Fixed(cfg *Config) *Live {
	if cfg == nil {
		cfg = &Config{}
	}
	return &Live{current: cfg, changed: make(chan struct{})}
}

// Watch loads a file and follows it until ctx ends. Only the first load can fail: a bad edit is logged, and the last
// good configuration stays. An empty path gives the default configuration.
func Watch(ctx context.Context, path string, checks ...Check) (*Live, error) {
	if path == "" {
		return Fixed(nil), nil
	}
	first := read(path)
	cfg, err := first.parse(path, checks)
	if err != nil {
		return nil, err
	}
	live := Fixed(cfg)
	go live.follow(ctx, path, checks, first)
	return live, nil
}

// Current returns the configuration in force. Do not modify it.
func (l *Live) Current() *Config {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.current
}

// Changed returns a channel that the next change closes. Call it before Current, or a change between the two calls is
// missed, and call it again after each change.
func (l *Live) Changed() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changed
}

// Err says why the file on disk is not the configuration in force. It is nil when it is.
func (l *Live) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// Set puts a configuration in force.
func (l *Live) Set(cfg *Config) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.changed)
	l.current, l.changed, l.err = cfg, make(chan struct{}), nil
}

func (l *Live) follow(ctx context.Context, path string, checks []Check, handled reading) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for previous := handled; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// A file that is being written may be empty or cut short, and still valid. So it must read the same twice.
		latest := read(path)
		if latest.equal(previous) && !latest.equal(handled) {
			handled = latest
			l.reload(ctx, path, checks, latest)
		}
		previous = latest
	}
}

func (l *Live) reload(ctx context.Context, path string, checks []Check, r reading) {
	cfg, err := r.parse(path, checks)
	if err != nil {
		slog.ErrorContext(ctx, "the edited configuration is not valid, so the last good one stays in force", "error", err)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.err = err
		return
	}
	l.Set(cfg)
	slog.InfoContext(ctx, "reloaded the configuration", "file", path)
}

// reading is one look at the file.
type reading struct {
	text []byte
	err  error
}

func read(path string) reading {
	text, err := textfile.Read(path, maxBytes)
	return reading{text, err}
}

func (r reading) equal(other reading) bool {
	return (r.err == nil) == (other.err == nil) && bytes.Equal(r.text, other.text)
}

func (r reading) parse(path string, checks []Check) (*Config, error) {
	if r.err != nil {
		return nil, r.err
	}
	return Parse(path, r.text, checks...)
}
