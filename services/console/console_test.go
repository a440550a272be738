package console

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus/bustest"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

const service = "/syncsleuth.console.v1.ConsoleService/"

var (
	proxySecret     = strings.Repeat("p", 32)
	extensionSecret = strings.Repeat("e", 32)
)

// site is the address of a running console.
type site string

// start serves three findings behind a proxy: of cart and till in the project shop, and of ledger in payments.
func start(t *testing.T) site {
	t.Setenv("SYNCSLEUTH_PROXY_SECRET", proxySecret)
	t.Setenv("SYNCSLEUTH_EXTENSION_SECRET", extensionSecret)
	cfg, err := config.Parse("test", []byte(`
console:
  url: https://syncsleuth.example.com
  proxy: {}
  extension: {}
  access: [{groups: [sellers], projects: [shop]}]`))
	require.NoError(t, err)
	b := bustest.Start(t)
	for name, project := range map[string]string{"cart": "shop", "till": "shop", "ledger": "payments"} {
		app := &v1.ApplicationRef{Cluster: config.DefaultCluster, Namespace: "argocd", Name: name, Project: project}
		require.NoError(t, b.Publish(t.Context(), event.Event{
			ID: name, Type: event.FindingOpened, Time: time.Now(), Partition: config.DefaultPartition,
			Cluster: config.DefaultCluster,
			Data: &v1.Finding{
				Id: event.Hash(name), Revision: 1, Rule: "sync-failed", Severity: v1.Severity_SEVERITY_WARNING,
				Summary: "The sync of " + name + " failed", Cluster: config.DefaultCluster,
				Applications: []*v1.ApplicationRef{app},
			},
		}))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(context.Background())
	ready, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		opts := Options{Bus: b, Config: config.Fixed(cfg), Listener: listener, Ready: func() { close(ready) }}
		assert.NoError(t, Run(ctx, opts))
	}()
	t.Cleanup(func() { stop(); <-done })
	select {
	case <-ready:
	case <-done:
		t.FailNow()
	}
	return site("http://" + listener.Addr().String())
}

// ask sends a GET, or a POST if there is a body. The headers are names and values in turn.
func (s site) ask(t *testing.T, path, body string, headers ...string) (*http.Response, string) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, string(s)+path, strings.NewReader(body))
	require.NoError(t, err)
	if body != "" {
		r.Method = http.MethodPost
		r.Header.Set("Content-Type", "application/json")
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	reply, err := http.DefaultTransport.RoundTrip(r)
	require.NoError(t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	return reply, string(text)
}

func memberOf(group string, more ...string) []string {
	return append(more, "Syncsleuth-Proxy-Secret", proxySecret, "X-Forwarded-User", "ana", "X-Forwarded-Groups", group)
}

func TestItRefusesTheNetworkUntilItCanTellWhoIsAsking(t *testing.T) {
	for _, listen := range []string{"127.0.0.1:8484", "localhost:0", "[::1]:8484"} {
		assert.NoError(t, Check(config.Console{}, listen))
	}
	for _, listen := range []string{":8484", "0.0.0.0:8484", "[::]:8484", "192.0.2.1:8484", "localhost.example.com:1"} {
		assert.ErrorContains(t, Check(config.Console{}, listen), "set console.oidc", listen)
	}
	assert.ErrorContains(t, Check(config.Console{}, "8484"), "write host:port")
	t.Setenv("SYNCSLEUTH_PROXY_SECRET", "")
	assert.ErrorContains(t, Check(config.Console{Proxy: &config.AuthProxy{}}, ":8484"), "SYNCSLEUTH_PROXY_SECRET")
	t.Setenv("SYNCSLEUTH_PROXY_SECRET", proxySecret)
	assert.NoError(t, Check(config.Console{Proxy: &config.AuthProxy{}}, ":8484"))
}

func TestEveryRouteIsGuardedAndHasTheHeaders(t *testing.T) {
	s := start(t)
	for _, path := range []string{
		"/", "/findings/" + event.Hash("cart"), "/live", "/status", "/nowhere", "/argocd/", "/mcp", "/openapi.json",
		service + "ListFindings",
	} {
		// Argo CD's secret opens only Argo CD's route.
		reply, text := s.ask(t, path, "", "X-Forwarded-User", "ana", "Syncsleuth-Extension-Secret", extensionSecret)
		assert.Equal(t, http.StatusUnauthorized, reply.StatusCode, path)
		assert.NotContains(t, text, "The sync of", path)
		assert.Equal(t, contentPolicy, reply.Header.Get("Content-Security-Policy"), path)
	}
	reply, _ := s.ask(t, "/", "", memberOf("sellers")...)
	assert.Equal(t, contentPolicy, reply.Header.Get("Content-Security-Policy"))
	assert.Equal(t, "nosniff", reply.Header.Get("X-Content-Type-Options"))
	assert.Contains(t, reply.Header.Get("Cache-Control"), "no-store")

	// The connection is then reset, so there is no body to read.
	padded, err := http.NewRequestWithContext(t.Context(), http.MethodGet, string(s), nil)
	require.NoError(t, err)
	padded.Header.Set("X-Padding", strings.Repeat("x", 2*maxHeaderBytes))
	reply, err = http.DefaultTransport.RoundTrip(padded)
	require.NoError(t, err)
	defer reply.Body.Close()
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, reply.StatusCode)
}

func TestGroupsDecideWhatPagesAndTheAPIShow(t *testing.T) {
	s := start(t)
	for path, body := range map[string]string{"/": "", service + "ListFindings": "{}"} {
		_, text := s.ask(t, path, body, memberOf("sellers")...)
		assert.Contains(t, text, "The sync of cart failed", path)
		assert.NotContains(t, text, "ledger", path)
		reply, text := s.ask(t, path, body, memberOf("interns")...)
		assert.Equal(t, http.StatusOK, reply.StatusCode, path)
		assert.NotContains(t, text, "The sync of", path)
	}
}

func TestAnotherSiteCannotWrite(t *testing.T) {
	s, id := start(t), event.Hash("cart")
	const form = "application/x-www-form-urlencoded"
	acknowledge := func(headers ...string) int {
		headers = memberOf("sellers", append(headers, "Content-Type", form)...)
		reply, _ := s.ask(t, "/findings/"+id+"/acknowledge", "note=mine", headers...)
		return reply.StatusCode
	}
	assert.Equal(t, http.StatusForbidden, acknowledge("Sec-Fetch-Site", "cross-site"))
	assert.Equal(t, http.StatusForbidden, acknowledge("Sec-Fetch-Site", "same-site"), "another port of this host")
	assert.Equal(t, http.StatusForbidden, acknowledge("Origin", "http://127.0.0.1:1"))
	assert.Equal(t, http.StatusSeeOther, acknowledge("Sec-Fetch-Site", "same-origin"))
}

func TestArgoCDGetsOneApplication(t *testing.T) {
	s := start(t)
	ask := func(app, project string) string {
		reply, text := s.ask(t, "/argocd/application", "", "Syncsleuth-Extension-Secret", extensionSecret,
			"Argocd-Application-Name", app, "Argocd-Project-Name", project)
		require.Equal(t, http.StatusOK, reply.StatusCode, text)
		return text
	}
	text := ask("argocd:cart", "shop")
	assert.Contains(t, text, `"openCount":1`)
	assert.Contains(t, text, "https://syncsleuth.example.com/findings/"+event.Hash("cart"))
	assert.NotContains(t, text, "till")
	for app, project := range map[string]string{"argocd:ledger": "shop", "other:cart": "shop", "argocd:*": "shop"} {
		text := ask(app, project)
		assert.NotContains(t, text, "The sync of", app)
		assert.Contains(t, text, `"known":false`, app)
	}
}
