package auth

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
)

const (
	tokenPath            = "/auth/token"
	localSessionLifetime = 7 * 24 * time.Hour
)

// Local holds the credentials of the user who started the console.
type Local struct {
	// User is the name that their actions record.
	User string
	// Token is a bearer token, and what the sign-in link holds. It is new at each start.
	Token string
	// SessionKey protects sessions. They survive a restart if it does.
	SessionKey string
}

// NewLocal returns the credentials of this process's user. It keeps the session key in dir, unless that is empty.
func NewLocal(dir, token string) (Local, error) {
	local := Local{User: "local", Token: token, SessionKey: rand.Text() + rand.Text()}
	if me, err := user.Current(); err == nil {
		local.User = me.Username
	}
	if dir == "" {
		return local, nil
	}
	file := filepath.Join(dir, "session.key")
	if kept, _ := os.ReadFile(file); len(kept) >= minSecretLength {
		local.SessionKey = string(kept)
		return local, nil
	}
	return local, errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(file, []byte(local.SessionKey), 0o600))
}

// SignInLink returns the link that trades a local console's token for a session.
func SignInLink(address, token string) string {
	return consoleurl.Absolute(address, tokenPath+"?token="+url.QueryEscape(token))
}

// localMethod admits only those who have the token, and only over loopback.
type localMethod struct {
	Options
	*http.ServeMux
}

func newLocalMethod(opts Options) *localMethod {
	m := &localMethod{opts, http.NewServeMux()}
	m.HandleFunc("GET "+tokenPath, m.signIn)
	m.HandleFunc("POST "+consoleurl.SignOut, m.signOut)
	return m
}

// isLocal reports whether a request came over loopback, and was addressed to it. A site whose name has been made to
// resolve to 127.0.0.1 passes only the first test.
func isLocal(r *http.Request) bool {
	peer, _, _ := net.SplitHostPort(r.RemoteAddr)
	return config.IsLoopback(peer) && config.IsLoopback((&url.URL{Host: r.Host}).Hostname())
}

func (m *localMethod) cookies(r *http.Request) (cookies, error) {
	return newCookies(m.Local.SessionKey, "local", &url.URL{Scheme: "http", Host: r.Host})
}

func (m *localMethod) identify(r *http.Request) (identity, error) {
	if !isLocal(r) {
		return identity{}, fmt.Errorf("%w: the request is not from and to loopback", errNotSignedIn)
	}
	if token, ok := bearerToken(r); ok {
		if !isSecret(token, m.Local.Token) {
			return identity{}, fmt.Errorf("%w: the token is wrong", errNotSignedIn)
		}
		return identity{Name: m.Local.User, owner: true}, nil
	}
	jar, err := m.cookies(r)
	if err != nil {
		return identity{}, err
	}
	who, err := jar.session(r, m.Now())
	if err != nil {
		return identity{}, err
	}
	// The browser also sends the cookie to any server that another user of this host runs, on any port.
	if who.PeerUID != peerUID(r) {
		return identity{}, fmt.Errorf("%w: the session belongs to another user of this host", errNotSignedIn)
	}
	who.owner = true
	return who, nil
}

func (m *localMethod) challenge(w http.ResponseWriter, r *http.Request) {
	if !isLocal(r) {
		m.Problem(w, r, http.StatusForbidden, "This console is for its own host",
			"It answers only at 127.0.0.1 or localhost. To serve other addresses, set console.oidc or console.proxy.")
		return
	}
	m.Problem(w, r, http.StatusUnauthorized, "Sign in with the link",
		"Open the link that the console printed when it started. To print it again, run: syncsleuth console link")
}

func (m *localMethod) signIn(w http.ResponseWriter, r *http.Request) {
	if !isLocal(r) || !isSecret(r.URL.Query().Get("token"), m.Local.Token) {
		m.challenge(w, r)
		return
	}
	jar, err := m.cookies(r)
	if err == nil {
		who := identity{Name: m.Local.User, Expires: m.Now().Add(localSessionLifetime), PeerUID: peerUID(r)}
		err = jar.set(w, sessionCookie, who, localSessionLifetime)
	}
	if err != nil {
		cannotSignIn(m.Problem, w, r, err)
		return
	}
	http.Redirect(w, r, localPath(r.URL.Query().Get("next")), http.StatusSeeOther)
}

func (m *localMethod) signOut(w http.ResponseWriter, r *http.Request) {
	if jar, err := m.cookies(r); err == nil {
		jar.remove(w, sessionCookie)
	}
	m.Problem(w, r, http.StatusOK, "You are signed out", "To get a link that signs you in, run: syncsleuth console link")
}
