package auth

import (
	"crypto/rand"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

// startOIDC starts a site and its provider. As a real one would, the provider insists on PKCE and on the redirect URI
// that was registered.
func startOIDC(t *testing.T) (*site, *mockoidc.MockOIDC) {
	s := newSite(t, config.Fixed(nil), ana)
	provider, err := mockoidc.NewServer(nil)
	require.NoError(t, err)
	require.NoError(t, provider.AddMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			authorize := r.URL.Path == mockoidc.AuthorizationEndpoint
			if (authorize || r.URL.Path == mockoidc.TokenEndpoint) && r.FormValue("redirect_uri") != s.URL+callbackPath ||
				authorize && (r.FormValue("code_challenge_method") != "S256" || r.FormValue("nonce") == "") {
				http.Error(w, "invalid_request", http.StatusBadRequest)
				return
			}
			next.ServeHTTP(w, r)
		})
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, provider.Start(listener, nil))
	t.Cleanup(func() { _ = provider.Server.Close() })
	t.Setenv("SYNCSLEUTH_OIDC_CLIENT_SECRET", provider.ClientSecret)
	t.Setenv("SYNCSLEUTH_SESSION_KEY", longSecret)
	s.config.Set(parse(t, "console:\n  url: %s/\n  oidc: {issuer: %q, clientID: %q, audiences: [cli]}"+grants,
		s.URL, provider.Issuer(), provider.ClientID))
	return s, provider
}

func member(groups ...string) *mockoidc.MockUser {
	return &mockoidc.MockUser{Subject: "1", Email: "bo@example.com", EmailVerified: true, Groups: groups}
}

func TestSigningInLeadsBackToThePageWithThePersonsProjects(t *testing.T) {
	s, provider := startOIDC(t)
	var many []string
	for range 300 {
		many = append(many, rand.Text())
	}
	for want, user := range map[string]*mockoidc.MockUser{
		"bo@example.com sees [pay-* payments]": member("payments"),
		"bo@example.com sees []":               member("interns"),
		"bo@example.com sees [*]":              member(append(many, "platform")...),
		"kim@example.com sees [shop]":          {Subject: "2", Email: "kim@example.com", EmailVerified: true},
		"kim@example.com sees []":              {Subject: "kim@example.com", Email: "kim@example.com"},
	} {
		provider.QueueUser(user)
		assert.Equal(t, "200 "+want+" at /findings/a?q=b", newBrowser(t).get(s.URL+"/findings/a?q=b"))
	}
}

func TestReplicasShareSignInsAndSessionsUntilTheyEnd(t *testing.T) {
	first, provider := startOIDC(t)
	second, b := newSite(t, first.config, Local{}), newBrowser(t)
	provider.QueueUser(member("platform"))
	callback := b.next(b.next(b.next(first.URL + "/trends")))
	assert.Equal(t, "200 bo@example.com sees [*] at /trends", b.get(strings.Replace(callback, first.URL, second.URL, 1)))
	assert.Contains(t, b.get(first.URL+"/api"), "200")
	assert.Contains(t, b.get(callback), "400 This sign-in has expired", "a callback works once")

	second.ahead.Store(int64(defaultSessionLifetime - time.Minute))
	assert.Contains(t, b.get(second.URL+"/api"), "200")
	second.ahead.Store(int64(defaultSessionLifetime))
	assert.Contains(t, b.get(second.URL+"/api"), "401")

	t.Setenv("SYNCSLEUTH_SESSION_KEY", longSecret+"new")
	assert.Contains(t, b.get(first.URL+"/api"), "401", "a new key ends every session")
	t.Setenv("SYNCSLEUTH_SESSION_KEY", longSecret)
	assert.Contains(t, b.read(b.open(http.MethodPost, first.URL+"/auth/sign-out")), "200 You are signed out")
	assert.Contains(t, b.get(first.URL+"/api"), "401")
}

func TestOnlyANavigationIsSentToTheProvider(t *testing.T) {
	s, _ := startOIDC(t)
	b := newBrowser(t)
	assert.Contains(t, b.get(s.URL+"/api"), "401")
	assert.Contains(t, b.get(s.URL+"/stream", "Sec-Fetch-Mode", "cors"), "401")
	assert.Contains(t, b.read(b.open(http.MethodPost, s.URL+"/silences")), "401 Your session has ended")
	search := b.open(http.MethodGet, s.URL+"/?q=a", "Sec-Fetch-Mode", "navigate", "Sec-Fetch-Site", "same-origin")
	assert.Equal(t, "0; url="+s.URL+"/auth/sign-in?next=%2F%3Fq%3Da", search.Header.Get("Refresh"))
	assert.Contains(t, b.get(SignInLink(s.URL, ana.Token)), "404", "the local token is off")
}

func TestAnAnswerMustBelongToThisBrowsersSignIn(t *testing.T) {
	s, _ := startOIDC(t)
	b := newBrowser(t)
	begin := func() string { return b.next(s.URL + signInPath) }
	with := func(address, key, value string) string {
		u, err := url.Parse(address)
		require.NoError(t, err)
		values := u.Query()
		values.Set(key, value)
		u.RawQuery = values.Encode()
		return u.String()
	}
	assert.Contains(t, newBrowser(t).get(b.next(begin())), "400", "another browser")
	assert.Contains(t, b.get(with(b.next(begin()), "state", "other")), "400")
	assert.Contains(t, b.get(with(begin(), "nonce", "other")), "502")
	assert.Contains(t, b.get(with(begin(), "code_challenge", "other")), "502")
	assert.Contains(t, b.get(with(b.next(begin()), "error", "access_denied")), "403")
	late := b.next(begin())
	s.ahead.Store(int64(attemptLifetime))
	assert.Contains(t, b.get(late), "400")
	s.ahead.Store(0)
	assert.Contains(t, b.get(s.URL+"/api"), "401")

	oneTab, anotherTab := begin(), begin()
	assert.Contains(t, b.get(oneTab), "200")
	assert.Contains(t, b.get(anotherTab), "200")
}

func TestBearerTokens(t *testing.T) {
	s, provider := startOIDC(t)
	b := newBrowser(t)
	claims := func(changes jwt.MapClaims) jwt.MapClaims {
		all := jwt.MapClaims{
			"iss": provider.Issuer(), "aud": provider.ClientID, "sub": "ci", "exp": time.Now().Add(time.Hour).Unix(),
			"groups": []string{"platform"},
		}
		maps.Copy(all, changes)
		return all
	}
	bearer := func(token string, err error) []string {
		require.NoError(t, err)
		return []string{"Authorization", "Bearer " + token}
	}
	for _, tt := range []struct {
		changes jwt.MapClaims
		want    string
	}{
		{nil, "200 ci sees [*]"},
		{jwt.MapClaims{"aud": []string{"other", "cli"}}, "200 ci sees [*]"},
		{jwt.MapClaims{"groups": "payments"}, "200 ci sees [pay-* payments]"},
		{jwt.MapClaims{"groups": map[string]int{"platform": 1}}, "200 ci sees []"},
		{jwt.MapClaims{"aud": "other"}, "401"},
		{jwt.MapClaims{"iss": "https://other.example.com"}, "401"},
		{jwt.MapClaims{"exp": time.Now().Add(-time.Second).Unix()}, "401"},
		{jwt.MapClaims{"exp": nil}, "401"},
		{jwt.MapClaims{"sub": ""}, "401"},
	} {
		got := b.get(s.URL+"/api", bearer(provider.Keypair.SignJWT(claims(tt.changes)))...)
		assert.True(t, strings.HasPrefix(got, tt.want), "%v: %s", tt.changes, got)
	}
	stranger, err := mockoidc.RandomKeypair(2048)
	require.NoError(t, err)
	assert.Contains(t, b.get(s.URL+"/api", bearer(stranger.SignJWT(claims(nil)))...), "401")
	unsigned := jwt.NewWithClaims(jwt.SigningMethodNone, claims(nil))
	assert.Contains(t, b.get(s.URL+"/api", bearer(unsigned.SignedString(jwt.UnsafeAllowNoneSignatureType))...), "401")

	// The Guard's clock stands a moment before the token's end.
	ending := bearer(provider.Keypair.SignJWT(claims(nil)))
	s.ahead.Store(int64(time.Hour - 3*time.Second))
	assert.Regexp(t, "^(200 ci sees|401)", b.get(s.URL+"/stream", ending...), "the stream ends with the token")
}

func TestAProviderThatIsDownIsTriedAgain(t *testing.T) {
	s, provider := startOIDC(t)
	provider.QueueError(&mockoidc.ServerError{Code: http.StatusServiceUnavailable})
	assert.Contains(t, newBrowser(t).get(s.URL), "502 You could not be signed in")
	assert.Contains(t, newBrowser(t).get(s.URL), "200")
}

func TestCookiesOverHTTPSAreSecureAndForOneHost(t *testing.T) {
	jar, err := newCookies(longSecret, "test", &url.URL{Scheme: "https", Host: "syncsleuth.example.com"})
	require.NoError(t, err)
	assert.Equal(t, "__Host-syncsleuth-session=; Path=/; HttpOnly; Secure; SameSite=Lax", jar.cookie("session").String())
}
