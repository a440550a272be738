package githost

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/syncsleuth/syncsleuth/services/internal/telemetry"
)

var (
	writes = promauto.With(telemetry.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "syncsleuth_git_writes_total", Help: "Commit statuses and comments that a Git host has taken.",
	}, []string{"host", "action"})
	failures = promauto.With(telemetry.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "syncsleuth_git_failures_total", Help: "Attempts on a Git host that failed.",
	}, []string{"host", "action", "reason"})
	dropped = promauto.With(telemetry.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "syncsleuth_git_dropped_total", Help: "Lookups, statuses and comments that were given up after a day.",
	}, []string{"host", "action"})
	waitingGauge = promauto.With(telemetry.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "syncsleuth_git_waiting", Help: "Lookups, statuses and comments that wait for a Git host.",
	}, []string{"host"})
)
