package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// flushLimit keeps a dead collector from holding up a shutdown.
const flushLimit = 3 * time.Second

var exporting atomic.Bool

// Exporting reports whether spans go anywhere. Use it to skip work that only a trace needs.
func Exporting() bool { return exporting.Load() }

// Tracer returns the tracer for syncsleuth's spans.
func Tracer() trace.Tracer { return otel.Tracer("github.com/syncsleuth/syncsleuth") }

// StartTracing sets up tracing from the OTEL_* variables. Call stop before exit, to send the last spans.
//
// With no variable set nothing is recorded or sent, but spans still get ids, so that the log lines of one incident can
// be joined across services.
func StartTracing(ctx context.Context, service, version string) (stop func(), err error) {
	exporter, err := newExporter(ctx)
	if err != nil {
		return nil, fmt.Errorf("set up tracing: %w", err)
	}
	if exporter == nil {
		otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.NeverSample())))
		return func() {}, nil
	}
	res, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", service), attribute.String("service.version", version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("set up tracing: %w", err)
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("cannot export traces", "error", err) }))
	otel.SetTextMapPropagator(propagation.TraceContext{})
	return Install(sdktrace.WithBatcher(exporter), sdktrace.WithResource(res)), nil
}

// Install makes the process record spans, with a provider built from opts.
func Install(opts ...sdktrace.TracerProviderOption) (stop func()) {
	provider := sdktrace.NewTracerProvider(append(opts, sdktrace.WithIDGenerator(idGenerator{}))...)
	otel.SetTracerProvider(provider)
	exporting.Store(true)
	return func() {
		exporting.Store(false)
		ctx, cancel := context.WithTimeout(context.Background(), flushLimit)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			slog.Warn("cannot export the last traces", "error", err)
		}
	}
}

// newExporter returns nil unless a variable asks for one. The SDK's own default would send to localhost.
func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	name := setting("OTEL_TRACES_EXPORTER")
	if name == "" && setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT") != "" {
		name = "otlp"
	}
	switch {
	case name == "" || name == "none" || setting("OTEL_SDK_DISABLED") == "true":
		return nil, nil
	case name == "console":
		// Standard output carries findings.
		return stdouttrace.New(stdouttrace.WithWriter(os.Stderr))
	case name != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q: use otlp, console or none", name)
	}
	switch setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL") {
	case "", "http/protobuf":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	}
	return nil, errors.New("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc")
}

// setting returns the first of the variables that is set, in lower case.
func setting(names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, strings.ToLower(strings.TrimSpace(os.Getenv(name))))
	}
	return value
}
