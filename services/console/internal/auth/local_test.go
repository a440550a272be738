package auth

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

var ana = Local{User: "ana", Token: "the-token", SessionKey: longSecret}

func TestTheLinkBecomesASessionThatEnds(t *testing.T) {
	s, b := newSite(t, config.Fixed(nil), ana), newBrowser(t)
	assert.Contains(t, b.get(s.URL), "401 Sign in with the link")
	assert.Contains(t, b.get(SignInLink(s.URL, "another")), "401")
	assert.Contains(t, b.get(SignInLink(s.URL, "")), "401")

	cookie := b.stepwise().open(http.MethodGet, SignInLink(s.URL, ana.Token)).Cookies()[0]
	assert.True(t, cookie.HttpOnly)
	assert.Equal(t, http.SameSiteLaxMode, cookie.SameSite)
	assert.Equal(t, "200 ana sees [*] at /trends", b.get(s.URL+"/trends"))
	assert.Contains(t, newBrowser(t).get(s.URL+"/api", "Authorization", "Bearer "+cookie.Value), "401")

	s.ahead.Store(int64(localSessionLifetime))
	assert.Contains(t, b.get(s.URL), "401")
	assert.Equal(t, "200 ana sees [*] at /", b.get(SignInLink(s.URL, ana.Token)))
	assert.Contains(t, b.read(b.open(http.MethodPost, s.URL+"/auth/sign-out")), "signed out")
	assert.Contains(t, b.get(s.URL), "401")
}

func TestTheTokenWorksOnlyAtLoopback(t *testing.T) {
	s, b := newSite(t, config.Fixed(nil), ana), newBrowser(t)
	for host, want := range map[string]string{
		"localhost:9000": "200", "[::1]:8484": "200", "127.0.0.1": "200",
		"rebound.example.com": "401", "localhost.example.com": "401", "127.0.0.1.example.com:8484": "401",
	} {
		assert.Equal(t, want, b.get(s.URL+"/api", "Authorization", "bearer "+ana.Token, "Host", host)[:3], host)
	}
	assert.Contains(t, b.get(SignInLink(s.URL, ana.Token), "Host", "rebound.example.com"), "403")
	assert.Contains(t, b.get(s.URL+"/api", "Authorization", "Bearer wrong"), "401")

	// A console that listens for Argo CD alone can be reached from the network.
	remote, w := httptest.NewRequest(http.MethodGet, "http://127.0.0.1/api", nil), httptest.NewRecorder()
	remote.Header.Set("Authorization", "Bearer "+ana.Token)
	s.Config.Handler.ServeHTTP(w, remote)
	assert.Equal(t, http.StatusUnauthorized, w.Code)

	assert.Contains(t, b.get(newSite(t, config.Fixed(nil), Local{}).URL+"/api", "Authorization", "Bearer "), "401")
}

func TestTwoConsolesOnOneHostKeepTheirSessionsApart(t *testing.T) {
	first, second, b := newSite(t, config.Fixed(nil), ana), newSite(t, config.Fixed(nil), ana), newBrowser(t)
	b.get(SignInLink(first.URL, ana.Token))
	assert.Contains(t, b.get(second.URL), "401")
	b.get(SignInLink(second.URL, ana.Token))
	assert.Contains(t, b.get(first.URL), "200")
	assert.Contains(t, b.get(second.URL), "200")
}

func TestACookieIsOfNoUseToAnotherUserOfTheHost(t *testing.T) {
	s := newSite(t, config.Fixed(nil), ana)
	as := func(uid, url string, cookies ...*http.Cookie) *httptest.ResponseRecorder {
		ctx := context.WithValue(t.Context(), peerKey{}, func() string { return uid })
		r, w := httptest.NewRequestWithContext(ctx, http.MethodGet, url, nil), httptest.NewRecorder()
		r.RemoteAddr = "127.0.0.1:50000"
		for _, cookie := range cookies {
			r.AddCookie(cookie)
		}
		s.Config.Handler.ServeHTTP(w, r)
		return w
	}
	session := as("1000", SignInLink(s.URL, ana.Token)).Result().Cookies()
	for uid, want := range map[string]int{"1000": 200, "1001": 401, "": 401} {
		assert.Equal(t, want, as(uid, s.URL+"/", session...).Code, uid)
	}
}

func TestTheKernelNamesTheUserOfAConnection(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has the tables")
	}
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		listener, err := net.Listen("tcp", address)
		if err != nil && address == "[::1]:0" {
			continue
		}
		require.NoError(t, err)
		defer listener.Close()
		client, err := net.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		conn, err := listener.Accept()
		require.NoError(t, err)
		defer conn.Close()
		owner := func() string { return peerUID(new(http.Request).WithContext(ConnContext(t.Context(), conn))) }
		assert.Equal(t, strconv.Itoa(os.Getuid()), owner(), address)
		require.NoError(t, client.Close())
		assert.Empty(t, owner(), "a closed socket is listed as root's")
	}
}

func TestTheSessionKeyIsKeptPrivately(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "console")
	first, err := NewLocal(dir, "one")
	require.NoError(t, err)
	second, err := NewLocal(dir, "two")
	require.NoError(t, err)
	assert.Equal(t, first.SessionKey, second.SessionKey)
	info, err := os.Stat(filepath.Join(dir, "session.key"))
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())
}

func TestASignInLeadsOnlyToThisSite(t *testing.T) {
	for _, next := range []string{"/", "/findings/abc?q=a+b%2Fc", "/?q=https://example.com"} {
		assert.Equal(t, next, localPath(next))
	}
	for _, next := range []string{
		"", "https://example.com", "//example.com", `/\example.com`, "/\t/example.com", "javascript:1", "*",
		`/a/../\example.com`,
	} {
		assert.Equal(t, "/", localPath(next), next)
	}
}
