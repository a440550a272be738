package commits_test

import (
	"net"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/commits"
)

// The result goes into the path of a request that carries a token, so it must not be able to lead anywhere else.
func FuzzParseRepository(f *testing.F) {
	for _, seed := range []string{
		"https://bob:secret@GitHub.com:8443/Acme/shop.git/", "git@example.com:acme/group/shop.git", "ssh://[::1]:22/a/b",
		"https://example.com/acme/%2e%2e/shop", "git://example.com/a/../b",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, repoURL string) {
		r, ok := commits.ParseRepository(repoURL)
		if !ok {
			require.Zero(t, r)
			return
		}
		require.Equal(t, "/"+r.Path, path.Clean("/"+r.Path))
		require.Contains(t, r.Path, "/")
		require.Equal(t, r.Path, (&url.URL{Path: r.Path}).EscapedPath())
		require.False(t, strings.ContainsAny(r.Host+r.WebPort+r.Path, "@?#% \\"), "%+v", r)
		if r.WebPort != "" && !strings.Contains(r.Host, ":") {
			again, _ := commits.ParseRepository("https://" + net.JoinHostPort(r.Host, r.WebPort) + "/" + r.Path + ".git")
			require.Equal(t, r, again)
		}
	})
}
