// Package watcher tests the watcher's process against a real API server and a real NATS server, through faults of
// both. Run it with the build tag e2e.
package watcher
