package notifier

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/syncsleuth/syncsleuth/services/internal/telemetry"
	"github.com/syncsleuth/syncsleuth/services/notifier/queue"
)

const (
	reasonMalformed = "malformed"
	reasonUnknown   = "unknown_type"
)

var (
	activeGauge = promauto.With(telemetry.Registry).NewGauge(prometheus.GaugeOpts{
		Name: "syncsleuth_notifier_active", Help: "1 on the replica that delivers, and 0 on a standby.",
	})
	lagGauge = promauto.With(telemetry.Registry).NewGauge(prometheus.GaugeOpts{
		Name: "syncsleuth_notifier_lag_events", Help: "Finding events that are stored and not yet routed.",
	})
	eventsTotal = promauto.With(telemetry.Registry).NewCounter(prometheus.CounterOpts{
		Name: "syncsleuth_notifier_events_total", Help: "Finding events that were routed.",
	})
	setAsideTotal = promauto.With(telemetry.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "syncsleuth_notifier_set_aside_events_total", Help: "Messages in the findings stream that could not be read.",
	}, []string{"reason"})
	deliveriesDesc = prometheus.NewDesc("syncsleuth_notifier_deliveries", "Deliveries that are pending or parked.", []string{"destination", "state"}, nil)

	// watched is the session whose queues a scrape counts.
	watched atomic.Pointer[session]
)

func init() {
	setAsideTotal.WithLabelValues(reasonMalformed)
	setAsideTotal.WithLabelValues(reasonUnknown)
	telemetry.Registry.MustRegister(prometheus.CollectorFunc(collectDeliveries))
}

func collectDeliveries(metrics chan<- prometheus.Metric) {
	s := watched.Load()
	if s == nil {
		return
	}
	type series struct {
		label string
		state queue.State
	}
	counts := map[series]int{}
	for _, q := range s.allQueues() {
		if q.Usable() {
			status := q.Status()
			counts[series{q.Label, queue.Pending}] += status.Pending
			counts[series{q.Label, queue.Parked}] += status.Parked
		}
	}
	for key, count := range counts {
		metrics <- prometheus.MustNewConstMetric(deliveriesDesc, prometheus.GaugeValue, float64(count), key.label, string(key.state))
	}
}
