package consoleapi

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Dial sends nothing by itself, so these addresses are never reached.
func TestATokenIsForTLSOrThisHost(t *testing.T) {
	for address, want := range map[string]string{
		"https://console.example.com":        "",
		"http://127.0.0.1:8484":              "",
		"http://localhost:8484/":             "",
		"http://[::1]:8484":                  "",
		"http://console.example.com":         "in the clear",
		"HTTP://localhost.example.com":       "in the clear",
		"http://127.0.0.1.example.com":       "in the clear",
		"console.example.com":                "must be a URL",
		"https://me:pw@console.example.com":  "no password",
		"https://console.example.com?t=word": "query",
	} {
		if _, err := Dial(address, "token"); want == "" {
			assert.NoError(t, err, address)
		} else {
			assert.ErrorContains(t, err, want, address)
		}
	}
}

func TestATokenFollowsNoRedirect(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("followed") }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	client, err := Dial(server.URL, "token")
	require.NoError(t, err)
	_, err = client.Warnings(t.Context())
	assert.ErrorContains(t, err, "redirects")
}

func TestARequestOverTheRateLimitIsRepeatedWhole(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Contains(t, string(body), "abcd")
		assert.Equal(t, "Bearer token", r.Header.Get("Authorization"))
		w.Header().Set("Content-Type", "application/proto")
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer server.Close()
	client, err := Dial(server.URL, "token")
	require.NoError(t, err)
	require.NoError(t, client.EndSilence(t.Context(), "abcd"))
	assert.EqualValues(t, 2, requests.Load())
}
