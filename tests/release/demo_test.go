//go:build e2e

package release

import (
	"bufio"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

// ownAddress matches a link to the console itself, or the address of one of its files.
var ownAddress = regexp.MustCompile(`(?:href|src)="(/[^"#]*)`)

// tryDemo signs in to an installed binary's demo, and opens every page and file that its lists lead to.
func tryDemo(t *testing.T, binary string) {
	temporary := t.TempDir()
	cmd := command(nil, binary, "demo", "--console-listen", "127.0.0.1:0")
	cmd.Dir, cmd.Env = t.TempDir(), []string{"TMPDIR=" + temporary}
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() }) // This fails if it has ended, as it should have.
	link := signInLink(t, stderr)

	_, err = get("http://" + link.Host)
	assert.ErrorContains(t, err, "401")

	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	browser := &http.Client{Jar: jar, Timeout: cluster.WaitTimeout}
	open := func(path string) string {
		reply, err := browser.Get("http://" + link.Host + path)
		require.NoError(t, err)
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, reply.StatusCode, "%s: %s", path, body)
		return string(body)
	}
	open(link.RequestURI())
	linked := map[string]string{}
	for path, text := range map[string]string{
		"/": "api:2.7", "/applications": "nectar", "/deploys": "a4d8928", "/runs": "Aborted", "/trends": "image-pull",
	} {
		page := open(path)
		assert.Contains(t, page, text, path)
		for _, match := range ownAddress.FindAllStringSubmatch(page, -1) {
			if address := html.UnescapeString(match[1]); linked[address] == "" {
				linked[address] = open(address)
			}
		}
	}
	for prefix, text := range map[string]string{
		"/findings/": "git revert", "/applications/": "Latest deploys", "/commits/": "Where it has arrived",
		"/runs/": "Steps", "/status": "production", "/static/console.css": ".timechart", "/static/console.js": "EventSource",
	} {
		found := false
		for address, page := range linked {
			found = found || strings.HasPrefix(address, prefix) && strings.Contains(page, text)
		}
		assert.True(t, found, "no page under %s has %q", prefix, text)
	}

	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.NoError(t, cmd.Wait())
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	assert.Empty(t, left, "the demo removes its files")
}

func signInLink(t *testing.T, stderr io.Reader) *url.URL {
	var printed strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(stderr, &printed)); lines.Scan(); {
		if address, ok := strings.CutPrefix(lines.Text(), "Open the console: "); ok {
			link, err := url.Parse(address)
			require.NoError(t, err)
			return link
		}
	}
	require.FailNow(t, "the demo ended without a link", printed.String())
	return nil
}
