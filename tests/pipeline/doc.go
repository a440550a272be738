// Package pipeline tests the syncsleuth binary on a real NATS server, with recordings in place of a cluster.
package pipeline
