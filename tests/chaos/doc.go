// Package chaos runs replicas of each service on a three-node NATS cluster, and kills, freezes and disconnects them
// while incidents flow through a real API server. Run it with `make chaos`.
package chaos
