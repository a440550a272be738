package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/datadir"
)

// background is a command that runs until it is stopped. It collects the command's output and log.
type background struct {
	t    *testing.T
	stop func() (status int)

	mu      sync.Mutex
	printed strings.Builder
}

func (b *background) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.printed.Write(p)
}

func (b *background) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.printed.String()
}

func startInBackground(t *testing.T, args ...string) *background {
	ctx, cancel := context.WithCancel(t.Context())
	b, status := &background{t: t}, make(chan int)
	b.stop = sync.OnceValue(func() int { cancel(); return <-status })
	go func() { status <- Main(ctx, "test", args, strings.NewReader(""), b, b) }()
	t.Cleanup(func() { assert.Zero(t, b.stop(), b.String()) })
	return b
}

// await waits for the pattern to be printed, and returns its first group.
func (b *background) await(pattern string) string {
	b.t.Helper()
	wanted := regexp.MustCompile(pattern)
	printed := func() bool { return wanted.MatchString(b.String()) }
	require.Eventually(b.t, printed, time.Minute, 20*time.Millisecond, "%s", b)
	return wanted.FindStringSubmatch(b.String())[1]
}

// signedIn opens a sign-in link, and returns a function that reads that console's pages.
func signedIn(t *testing.T, link string) (page func(path string) string) {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	client := &http.Client{Jar: jar, Timeout: time.Minute}
	address, signIn, _ := strings.Cut(strings.TrimSpace(link), "/auth/")
	page = func(path string) string {
		t.Helper()
		reply, err := client.Get(address + path)
		require.NoError(t, err)
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, reply.StatusCode, path)
		return string(text)
	}
	page("/auth/" + signIn)
	return page
}

func usePrivateCache(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("XDG_CACHE_HOME", dir)
}

const printedLink = `Open the console: (\S+)`

func TestTheDemoFillsThePagesAndCallsNobody(t *testing.T) {
	usePrivateCache(t)
	var calls atomic.Int32
	outside := httptest.NewUnstartedServer(http.NotFoundHandler())
	outside.Config.ConnState = func(net.Conn, http.ConnState) { calls.Add(1) }
	outside.Start()
	defer outside.Close()
	for name, value := range map[string]string{
		"SLACK_BOT_TOKEN": "xoxb-1", "SLACK_APP_TOKEN": "xapp-1", "SLACK_CHANNEL": "alerts", "SLACK_API_URL": outside.URL,
		"SLACK_WEBHOOK_URL": outside.URL, "OTEL_EXPORTER_OTLP_ENDPOINT": outside.URL,
		"SYNCSLEUTH_NATS_URL": outside.Listener.Addr().String(), "SYNCSLEUTH_CONFIG": "missing.yaml",
	} {
		t.Setenv(name, value)
	}
	t.Chdir(t.TempDir())

	demo := startInBackground(t, "demo", "--console-listen", "127.0.0.1:0")
	page := signedIn(t, demo.await(printedLink))
	for path, want := range map[string]string{
		"/": "nectar", "/applications": "identity", "/deploys": "tariff", "/runs": "maps", "/trends": "deploy-failed",
		"/status": "staging",
	} {
		assert.Contains(t, page(path), want, path)
	}
	assert.NotContains(t, strings.ToLower(page("/status")), "silent")
	require.Eventually(t, func() bool { return strings.Contains(page("/deliveries?show=all"), ">demo<") },
		time.Minute, 100*time.Millisecond)
	assert.Zero(t, demo.stop())
	assert.Zero(t, calls.Load())
}

func TestReplayServesARecordingWithItsOwnTimes(t *testing.T) {
	usePrivateCache(t)
	config := filepath.Join(t.TempDir(), "syncsleuth.yaml")
	require.NoError(t, os.WriteFile(config, []byte("console: {proxy: {}}"), 0o600))
	replay := startInBackground(t, "replay", "../../../testdata/recordings/test-jobs-pruned-argocd2/watch.jsonl.gz",
		"--serve", "--console-listen", "127.0.0.1:0", "--config", config)
	page := signedIn(t, replay.await(printedLink))
	finding := regexp.MustCompile(`/findings/\w+`).FindString(page("/"))
	require.NotEmpty(t, finding)
	assert.Contains(t, page(finding), "2026-12-25T14:03")
	assert.Contains(t, page("/runs"), "maps")
}

func TestScanServesWhatItFound(t *testing.T) {
	usePrivateCache(t)
	scan := startInBackground(t, "scan", "-f", jobAtRisk, "--serve", "--console-listen", "127.0.0.1:0")
	page := signedIn(t, scan.await(printedLink))
	finding := regexp.MustCompile(`/findings/\w+`).FindString(page("/applications"))
	require.NotEmpty(t, finding)
	assert.Contains(t, page(finding), "Prune=false")
	assert.NotContains(t, page("/"), "Something may be missing")
}

func TestRunHasAConsoleWhoseTokenIsInNoLog(t *testing.T) {
	usePrivateCache(t)
	// The console must do without its default port, whether this test or another program has taken it.
	if taken, err := net.Listen("tcp", consoleurl.DefaultListen); err == nil {
		defer taken.Close()
	}
	cluster := httptest.NewServer(http.NotFoundHandler())
	defer cluster.Close()
	dir, kubeconfig := t.TempDir(), filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `{current-context: a,
contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}`, cluster.URL), 0o600))
	args := []string{"run", "--kubeconfig", kubeconfig, "--data-dir", dir, "--nats-listen", "127.0.0.1:0"}

	run := startInBackground(t, append(args, "--log-level", "debug")...)
	address := run.await(`serving the console" url=(\S+)`)
	local, err := datadir.FindConsole("", address)
	require.NoError(t, err)
	require.NotNil(t, local)
	link := address + "/auth/token?token=" + local.Token
	signedIn(t, link)("/status")
	assert.NotContains(t, run.String(), local.Token)
	info, err := os.Stat(filepath.Join(datadir.ConsoleDir(dir), "syncsleuth.console"))
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())
	assert.Equal(t, link+"\n", runCommand(t, "console", "link", "--data-dir", dir).stdout)

	require.Zero(t, run.stop())
	assert.Contains(t, runCommand(t, "console", "link", "--console-url", address).stderr, "you run no console there")
	// Refusing comes before listening, so nothing is opened to the network.
	assert.Contains(t, runCommand(t, append(args, "--console-listen", ":0")...).stderr, "will not listen on :0")
}
