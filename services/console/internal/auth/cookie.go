package auth

import (
	"crypto/hkdf"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/securecookie"

	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
)

const (
	sessionCookie = "session"
	// maxCookieValue leaves room for the name and attributes in the 4,096 bytes that a browser keeps.
	maxCookieValue = 3900
	// cookieFormat goes into the keys, so a new format ends the sessions of the old one.
	cookieFormat = "syncsleuth cookie 1"
)

// cookies writes and reads cookies that are encrypted and signed. The server stores nothing, so replicas that have the
// same secret share their sessions.
type cookies struct {
	codec  *securecookie.SecureCookie
	origin *url.URL
}

// newCookies derives keys that are good for one origin and one purpose only.
func newCookies(secret, purpose string, origin *url.URL) (cookies, error) {
	keys, err := hkdf.Key(sha256.New, []byte(secret), nil, cookieFormat+"\n"+purpose+"\n"+origin.Host, 64)
	if err != nil {
		return cookies{}, err
	}
	// Each value holds its own end, which is checked against the injected clock.
	codec := securecookie.New(keys[:32], keys[32:]).MaxAge(0).MaxLength(maxCookieValue)
	return cookies{codec.SetSerializer(securecookie.JSONEncoder{}), origin}, nil
}

func (c cookies) cookie(name string) *http.Cookie {
	// A browser sends a host's cookies to all its ports, so the name keeps two consoles on one host apart.
	cookie := &http.Cookie{
		Name: "syncsleuth-" + name + c.origin.Port(), Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
	}
	if c.origin.Scheme == "https" {
		// The prefix keeps a neighbouring subdomain from setting it.
		cookie.Name, cookie.Secure = "__Host-"+cookie.Name, true
	}
	return cookie
}

func (c cookies) set(w http.ResponseWriter, name string, value any, lifetime time.Duration) (err error) {
	cookie := c.cookie(name)
	cookie.MaxAge = int(lifetime.Seconds())
	if cookie.Value, err = c.codec.Encode(name, value); err == nil {
		http.SetCookie(w, cookie)
	}
	return err
}

func (c cookies) get(r *http.Request, name string, value any) error {
	cookie, err := r.Cookie(c.cookie(name).Name)
	if err != nil {
		return err
	}
	return c.codec.Decode(name, cookie.Value, value)
}

func (c cookies) remove(w http.ResponseWriter, name string) {
	cookie := c.cookie(name)
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
}

// session returns the identity in the session's cookie.
func (c cookies) session(r *http.Request, now time.Time) (identity, error) {
	who := identity{hasSession: true}
	if err := c.get(r, sessionCookie, &who); err != nil {
		return identity{}, fmt.Errorf("%w: %w", errNotSignedIn, err)
	}
	if !now.Before(who.Expires) {
		return identity{}, fmt.Errorf("%w: the session has ended", errNotSignedIn)
	}
	return who, nil
}

// localPath returns next if it is a path on this site, and else the first page. Browsers take //host and /\host for
// other sites, and drop tabs and line breaks before they look.
func localPath(next string) string {
	const maxLength = 1500
	u, err := url.ParseRequestURI(next)
	if err != nil || u.Scheme != "" || len(next) > maxLength || strings.HasPrefix(next, "//") ||
		!strings.HasPrefix(next, "/") || strings.Contains(u.Path, `\`) {
		return consoleurl.Home
	}
	return next
}
