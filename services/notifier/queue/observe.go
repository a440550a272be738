package queue

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/syncsleuth/syncsleuth/services/internal/telemetry"
	"github.com/syncsleuth/syncsleuth/services/notifier/send"
)

const (
	resultSent      = "sent"
	resultThrottled = "throttled"
	resultFailed    = "failed"
	resultRefused   = "refused"
)

var (
	attemptsTotal = promauto.With(telemetry.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "syncsleuth_notifier_attempts_total",
		Help: "Requests to destinations, by result: sent, throttled, failed (and retried) or refused (and parked).",
	}, []string{"destination", "result"})
	deliverySeconds = promauto.With(telemetry.Registry).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "syncsleuth_notifier_delivery_seconds",
		Help:    "Time from taking in a finding event to the destination having it.",
		Buckets: []float64{.005, .025, .1, .5, 2, 10, 60, 300},
	}, []string{"destination"})
	droppedTotal = promauto.With(telemetry.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "syncsleuth_notifier_dropped_total",
		Help: "Deliveries that were never made, because they outlived their retention or the queue was full.",
	}, []string{"destination"})
)

func declareMetrics(label string) {
	for _, result := range []string{resultSent, resultThrottled, resultFailed, resultRefused} {
		attemptsTotal.WithLabelValues(label, result)
	}
	deliverySeconds.WithLabelValues(label)
	droppedTotal.WithLabelValues(label)
}

func resultOf(err error) string {
	switch {
	case err == nil:
		return resultSent
	case errors.As(err, new(send.ThrottledError)):
		return resultThrottled
	case errors.Is(err, send.ErrRefused):
		return resultRefused
	}
	return resultFailed
}

// attempt makes one call to the destination, in a span. The span continues the trace of a single finding, and links to
// those of several.
func (q *Queue) attempt(ctx context.Context, verb string, traceParents []string, call func(context.Context) error) error {
	opts := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attribute.String("syncsleuth.destination", q.Name))}
	for _, traceParent := range traceParents {
		if parent := telemetry.SpanContext(traceParent, ""); parent.IsValid() && len(traceParents) == 1 {
			ctx = trace.ContextWithRemoteSpanContext(ctx, parent)
		} else if parent.IsValid() {
			opts = append(opts, trace.WithLinks(trace.Link{SpanContext: parent}))
		}
	}
	ctx, span := telemetry.Tracer().Start(ctx, q.Kind+" "+verb, opts...)
	err := call(ctx)
	telemetry.End(span, err)
	if ctx.Err() == nil && !errors.Is(err, send.ErrGone) {
		q.report(ctx, err)
	}
	return err
}
