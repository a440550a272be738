package console

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/syncsleuth/syncsleuth/services/console/internal/auth"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

// The limits of one replica. docs/console-setup.md states them.
const (
	maxBodyBytes   = 1 << 20
	maxHeaderBytes = 64 << 10
	maxConnections = 2000

	headerTimeout  = 10 * time.Second
	requestTimeout = 30 * time.Second
	// streamTimeout ends a stream, whose client then connects again.
	streamTimeout = 15 * time.Minute
	// answerTimeout is left for saying that a request ran out of time.
	answerTimeout = 5 * time.Second
	idleTimeout   = 2 * time.Minute

	defaultRequestsPerSecond = 50
	burstSeconds             = 5
	maxStreamsEach           = 32
	maxStreams               = 1000
)

// limiter bounds each caller's rate and open streams, and each request's time and body. A caller is a Viewer, or an
// address that has yet to sign in.
type limiter struct {
	config *config.Live
	now    func() time.Time

	mu      sync.Mutex
	callers map[string]*caller
	streams int
	swept   time.Time
}

type caller struct {
	rate    *rate.Limiter
	streams int
}

func newLimiter(cfg *config.Live) *limiter {
	return &limiter{config: cfg, now: time.Now, callers: map[string]*caller{}}
}

func (l *limiter) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > maxBodyBytes {
			http.Error(w, "the request is larger than the limit of 1 MiB", http.StatusRequestEntityTooLarge)
			return
		}
		stream := isStream(r)
		c, err := l.admit(callerName(r), stream)
		if err != nil {
			w.Header().Set("Retry-After", "1")
			http.Error(w, err.Error(), http.StatusTooManyRequests)
			return
		}
		timeout := requestTimeout
		if stream {
			defer l.endStream(c)
			timeout = streamTimeout
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(timeout + answerTimeout))
		}
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		r = r.WithContext(ctx)
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
		next.ServeHTTP(w, r)
	})
}

func callerName(r *http.Request) string {
	if viewer := auth.FromContext(r.Context()); viewer.Name != "" {
		return "viewer " + cmp.Or(viewer.Subject, viewer.Name)
	}
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return "address " + host
}

// isStream reports whether a request may stay open: server-sent events, a Connect stream, or gRPC.
func isStream(r *http.Request) bool {
	kind := r.Header.Get("Content-Type")
	return strings.Contains(r.Header.Get("Accept"), "text/event-stream") ||
		strings.HasPrefix(kind, "application/connect+") || strings.HasPrefix(kind, "application/grpc")
}

func (l *limiter) admit(name string, stream bool) (*caller, error) {
	perSecond := cmp.Or(l.config.Current().Console.RequestsPerSecond, defaultRequestsPerSecond)
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now()
	l.forgetIdle(now)
	c := l.callers[name]
	if c == nil {
		c = &caller{}
		l.callers[name] = c
	}
	if c.rate == nil || c.rate.Limit() != rate.Limit(perSecond) {
		c.rate = rate.NewLimiter(rate.Limit(perSecond), burstSeconds*perSecond)
	}
	switch {
	case !c.rate.AllowN(now, 1):
		return nil, fmt.Errorf("more than the limit of %d requests a second", perSecond)
	case !stream:
		return c, nil
	case c.streams >= maxStreamsEach:
		return nil, fmt.Errorf("you have the limit of %d streams open: close some tabs", maxStreamsEach)
	case l.streams >= maxStreams:
		return nil, fmt.Errorf("the console has its limit of %d streams open", maxStreams)
	}
	c.streams++
	l.streams++
	openStreams.Inc()
	return c, nil
}

func (l *limiter) endStream(c *caller) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c.streams--
	l.streams--
	openStreams.Dec()
}

// forgetIdle drops the callers who are no different from new ones.
func (l *limiter) forgetIdle(now time.Time) {
	if now.Sub(l.swept) < burstSeconds*time.Second {
		return
	}
	l.swept = now
	maps.DeleteFunc(l.callers, func(_ string, c *caller) bool {
		return c.streams == 0 && c.rate.TokensAt(now) >= float64(c.rate.Burst())
	})
}
