package auth

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

var longSecret = strings.Repeat("s3cr3t", 6)

// site is a Guard in front of handlers that say who is asking.
type site struct {
	*httptest.Server
	config *config.Live
	// ahead is how far the Guard's clock runs ahead.
	ahead atomic.Int64
}

func newSite(t *testing.T, cfg *config.Live, local Local) *site {
	s := &site{config: cfg}
	guard := NewGuard(Options{
		Config: cfg, Local: local,
		Now: func() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())) },
		Problem: func(w http.ResponseWriter, _ *http.Request, status int, title, text string) {
			http.Error(w, title+". "+text, status)
		},
	})
	whoIsAsking := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := FromContext(r.Context())
		fmt.Fprintf(w, "%s sees %v at %s", v.Name, v.Access.Projects(), r.URL.RequestURI())
		if app, narrowed := v.Access.Application(); narrowed {
			fmt.Fprintf(w, ", only %v", app)
		}
		if r.URL.Path == "/stream" {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	})
	mux := http.NewServeMux()
	mux.Handle("/", guard.Pages(whoIsAsking))
	mux.Handle("/api", guard.API(whoIsAsking))
	mux.Handle("/argocd", guard.Extension(whoIsAsking))
	mux.Handle("/auth/", guard.Routes())
	s.Server = httptest.NewUnstartedServer(mux)
	s.Config.ConnContext = ConnContext
	s.Start()
	t.Cleanup(s.Close)
	return s
}

func parse(t *testing.T, format string, args ...any) *config.Config {
	t.Helper()
	cfg, err := config.Parse("test", fmt.Appendf(nil, format, args...))
	require.NoError(t, err)
	return cfg
}

// browser keeps cookies and follows redirects.
type browser struct {
	*http.Client
	t *testing.T
}

func newBrowser(t *testing.T) browser {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	return browser{&http.Client{Jar: jar, Timeout: time.Minute}, t}
}

// stepwise returns the same browser, except that it stops at each redirect.
func (b browser) stepwise() browser {
	client := *b.Client
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return browser{&client, b.t}
}

// open sends a request with headers, given as names and values in turn.
func (b browser) open(method, url string, headers ...string) *http.Response {
	b.t.Helper()
	r, err := http.NewRequestWithContext(b.t.Context(), method, url, nil)
	require.NoError(b.t, err)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	reply, err := b.Do(r)
	require.NoError(b.t, err)
	b.t.Cleanup(func() { _ = reply.Body.Close() })
	return reply
}

// get returns the status and the body, such as "200 ana sees [shop] at /".
func (b browser) get(url string, headers ...string) string {
	b.t.Helper()
	return b.read(b.open(http.MethodGet, url, headers...))
}

func (b browser) read(reply *http.Response) string {
	b.t.Helper()
	body, err := io.ReadAll(reply.Body)
	require.NoError(b.t, err)
	return fmt.Sprint(reply.StatusCode, " ", strings.TrimSpace(string(body)))
}

// next returns where a URL redirects to.
func (b browser) next(url string) string {
	b.t.Helper()
	location, err := b.stepwise().open(http.MethodGet, url).Location()
	require.NoError(b.t, err)
	return location.String()
}
