// Package chaos runs the services and NATS as processes, while incidents flow through a real API server. It kills,
// freezes, disconnects and upgrades them, and fails their disks, their clocks and the cluster. Run it with
// `make chaos`.
package chaos
