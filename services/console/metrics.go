package console

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/syncsleuth/syncsleuth/services/internal/telemetry"
)

var (
	requests = promauto.With(telemetry.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "syncsleuth_console_requests_total",
		Help: "Requests that the console answered, by handler and status code.",
	}, []string{"handler", "code"})
	requestSeconds = promauto.With(telemetry.Registry).NewHistogramVec(prometheus.HistogramOpts{
		Name: "syncsleuth_console_request_duration_seconds",
		Help: "Time to answer a request that is not a stream, by handler.",
	}, []string{"handler"})
	openStreams = promauto.With(telemetry.Registry).NewGauge(prometheus.GaugeOpts{
		Name: "syncsleuth_console_open_streams",
		Help: "Live pages, logs and API streams that are open.",
	})
)

// measured counts and times a handler's requests.
func measured(name string, next http.Handler) http.Handler {
	labels := prometheus.Labels{"handler": name}
	// A rate needs a series from before the first failure.
	requests.WithLabelValues(name, "500")
	requestSeconds.With(labels)
	counted := promhttp.InstrumentHandlerCounter(requests.MustCurryWith(labels), next)
	timed := promhttp.InstrumentHandlerDuration(requestSeconds.MustCurryWith(labels), counted)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isStream(r) {
			counted(w, r)
		} else {
			timed(w, r)
		}
	})
}
