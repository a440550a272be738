package auth

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
)

const (
	signInPath   = "/auth/sign-in"
	callbackPath = "/auth/callback"

	defaultSessionLifetime = 8 * time.Hour
	// attemptLifetime is how long a person may take at the provider.
	attemptLifetime = 10 * time.Minute
)

// attempt is a sign-in that is under way. The browser keeps it, in a cookie that is named after the OAuth state. So
// any replica can finish it, no other browser can, and two tabs do not disturb each other.
type attempt struct {
	Nonce    string    `json:"nonce"`
	Verifier string    `json:"verifier"`
	Next     string    `json:"next"`
	Expires  time.Time `json:"expires"`
}

func attemptCookie(state string) string { return "sign-in-" + state }

// oidcMethod signs browsers in by the authorization code flow with PKCE, and takes ID tokens as bearer tokens.
type oidcMethod struct {
	Options
	*http.ServeMux
	origin   *url.URL
	provider *provider
}

func newOIDCMethod(opts Options, address string, cfg config.OIDC) *oidcMethod {
	// The configuration's loader has checked the address.
	origin, _ := url.Parse(strings.TrimRight(address, "/"))
	m := &oidcMethod{opts, http.NewServeMux(), origin, &provider{OIDC: cfg, now: opts.Now}}
	route := func(pattern string, handle func(http.ResponseWriter, *http.Request, cookies) error) {
		m.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			jar, err := m.cookies()
			if err == nil {
				err = handle(w, r, jar)
			}
			if err != nil {
				cannotSignIn(m.Problem, w, r, err)
			}
		})
	}
	route("GET "+signInPath, m.signIn)
	route("GET "+callbackPath, m.callback)
	route("POST "+consoleurl.SignOut, m.signOut)
	return m
}

func (m *oidcMethod) cookies() (cookies, error) {
	key, err := sessionKey(m.provider.OIDC)
	if err != nil {
		return cookies{}, err
	}
	return newCookies(key, m.provider.Issuer+" "+m.provider.ClientID, m.origin)
}

func (m *oidcMethod) identify(r *http.Request) (identity, error) {
	if token, ok := bearerToken(r); ok {
		audiences := append([]string{m.provider.ClientID}, m.provider.Audiences...)
		who, _, err := m.provider.verify(r.Context(), token, audiences...)
		return who, err
	}
	jar, err := m.cookies()
	if err != nil {
		return identity{}, err
	}
	return jar.session(r, m.Now())
}

func (m *oidcMethod) challenge(w http.ResponseWriter, r *http.Request) {
	// The sign-in begins at the public address, since the provider sends the browser back there.
	signIn := m.origin.String() + signInPath + "?next=" + url.QueryEscape(localPath(r.URL.RequestURI()))
	mode := r.Header.Get("Sec-Fetch-Mode")
	switch {
	case r.Method != http.MethodGet || mode != "" && mode != "navigate":
		m.Problem(w, r, http.StatusUnauthorized, "Your session has ended",
			"Nothing was changed. Go back and reload the page to sign in again.")
	case r.Header.Get("Sec-Fetch-Site") == "same-origin":
		// This may be a search form, and the content policy keeps a form's redirects on this site.
		w.Header().Set("Refresh", "0; url="+signIn)
		m.Problem(w, r, http.StatusUnauthorized, "Signing you in", "You are being sent to your identity provider.")
	default:
		http.Redirect(w, r, signIn, http.StatusSeeOther)
	}
}

func (m *oidcMethod) client(found *discovery) *oauth2.Config {
	scopes := m.provider.Scopes
	if len(scopes) == 0 {
		scopes = []string{"profile", "email", "groups"}
	}
	return &oauth2.Config{
		ClientID: m.provider.ClientID, Endpoint: found.Endpoint(), RedirectURL: m.origin.String() + callbackPath,
		Scopes: append([]string{oidc.ScopeOpenID}, scopes...),
	}
}

func (m *oidcMethod) signIn(w http.ResponseWriter, r *http.Request, jar cookies) error {
	found, err := m.provider.discover(r.Context())
	if err != nil {
		return err
	}
	state := rand.Text()
	a := attempt{
		Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Next: localPath(r.URL.Query().Get("next")),
		Expires: m.Now().Add(attemptLifetime),
	}
	if err := jar.set(w, attemptCookie(state), a, attemptLifetime); err != nil {
		return err
	}
	target := m.client(found).AuthCodeURL(state, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier))
	http.Redirect(w, r, target, http.StatusSeeOther)
	return nil
}

func (m *oidcMethod) callback(w http.ResponseWriter, r *http.Request, jar cookies) error {
	answer := r.URL.Query()
	name := attemptCookie(answer.Get("state"))
	var a attempt
	if jar.get(r, name, &a) != nil || !m.Now().Before(a.Expires) {
		m.Problem(w, r, http.StatusBadRequest, "This sign-in has expired",
			"It was begun more than ten minutes ago, or in another browser. Open any page to sign in again.")
		return nil
	}
	jar.remove(w, name)
	if refusal := answer.Get("error"); refusal != "" {
		m.Problem(w, r, http.StatusForbidden, "Your identity provider did not sign you in",
			fmt.Sprintf("It answered: %.100s %.300s", refusal, answer.Get("error_description")))
		return nil
	}
	who, err := m.redeem(r, answer.Get("code"), a)
	if err != nil {
		return err
	}
	lifetime := m.provider.SessionLifetime.Or(defaultSessionLifetime)
	who.Expires = m.Now().Add(lifetime)
	if jar.set(w, sessionCookie, who, lifetime) != nil {
		// The person is in more groups than a cookie holds.
		who.Groups = grantedGroups(who.Groups, m.Config.Current().Console.Access)
		if err := jar.set(w, sessionCookie, who, lifetime); err != nil {
			return fmt.Errorf("the %d groups of %s that console.access names do not fit in a cookie: %w",
				len(who.Groups), who.Name, err)
		}
	}
	slog.Info("signed in", "user", who.Name)
	http.Redirect(w, r, a.Next, http.StatusSeeOther)
	return nil
}

// redeem trades the code for an ID token, and checks that it answers this attempt.
func (m *oidcMethod) redeem(r *http.Request, code string, a attempt) (identity, error) {
	found, err := m.provider.discover(r.Context())
	if err != nil {
		return identity{}, err
	}
	client := m.client(found)
	if client.ClientSecret, err = clientSecret(m.provider.OIDC); err != nil {
		return identity{}, err
	}
	token, err := client.Exchange(oidc.ClientContext(r.Context(), found.client), code, oauth2.VerifierOption(a.Verifier))
	var refused *oauth2.RetrieveError
	if errors.As(err, &refused) {
		// The provider's description can quote the client's secret.
		return identity{}, fmt.Errorf("the provider refused the code: %s %s", refused.Response.Status, refused.ErrorCode)
	} else if err != nil {
		return identity{}, err
	}
	raw, _ := token.Extra("id_token").(string)
	who, nonce, err := m.provider.verify(r.Context(), raw, m.provider.ClientID)
	if err == nil && !isSecret(nonce, a.Nonce) {
		return identity{}, errors.New("the ID token answers another sign-in")
	}
	return who, err
}

func (m *oidcMethod) signOut(w http.ResponseWriter, r *http.Request, jar cookies) error {
	jar.remove(w, sessionCookie)
	// A redirect would sign the person in again at once, since the provider's own session goes on.
	m.Problem(w, r, http.StatusOK, "You are signed out", "Open any page to sign in again.")
	return nil
}

func cannotSignIn(problem ProblemFunc, w http.ResponseWriter, r *http.Request, err error) {
	slog.Error("cannot sign a person in", "error", err)
	problem(w, r, http.StatusBadGateway, "You could not be signed in",
		"Try again in a moment. If this goes on, the console's log says why.")
}
