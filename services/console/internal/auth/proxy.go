package auth

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

const proxySecretHeader = "Syncsleuth-Proxy-Secret"

// proxyMethod believes the headers of a request that also has the proxy's secret.
type proxyMethod struct {
	config.AuthProxy
	problem ProblemFunc
}

func (m proxyMethod) identify(r *http.Request) (identity, error) {
	secret, err := proxySecret(m.AuthProxy)
	if err != nil {
		return identity{}, err
	}
	if !isSecret(r.Header.Get(proxySecretHeader), secret) {
		return identity{}, fmt.Errorf("%w: the header %s is missing or wrong", errNotSignedIn, proxySecretHeader)
	}
	// A header that comes twice means that the proxy added its own to the client's.
	users := r.Header.Values(cmp.Or(m.UserHeader, "X-Forwarded-User"))
	if len(users) != 1 || users[0] == "" {
		return identity{}, fmt.Errorf("%w: the proxy must name exactly one user", errNotSignedIn)
	}
	groups := r.Header.Values(cmp.Or(m.GroupsHeader, "X-Forwarded-Groups"))
	if len(groups) > 1 {
		return identity{}, fmt.Errorf("%w: the proxy must give the groups in one header", errNotSignedIn)
	}
	who := identity{Name: users[0], Verified: true}
	for group := range strings.SplitSeq(strings.Join(groups, ""), ",") {
		if group = strings.TrimSpace(group); group != "" {
			who.Groups = append(who.Groups, group)
		}
	}
	return who, nil
}

func (m proxyMethod) challenge(w http.ResponseWriter, r *http.Request) {
	m.problem(w, r, http.StatusUnauthorized, "Come through the proxy",
		"This console answers only requests to which its proxy has added the shared secret, one user's name "+
			"and at most one list of groups.")
}

// ServeHTTP has no routes, since the proxy signs people in and out.
func (proxyMethod) ServeHTTP(w http.ResponseWriter, r *http.Request) { http.NotFound(w, r) }
