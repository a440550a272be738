//go:build bench

package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

// testEnv is a NATS server with file storage, and whatever a test starts beside it.
type testEnv struct {
	*stack.Stack
	t    *testing.T
	url  string
	nats *cluster.Process
	js   jetstream.JetStream
	// binary, if set, is run in place of this checkout's build.
	binary string
}

func newTestEnv(t *testing.T) *testEnv {
	address := cluster.FreeAddress()
	r := &testEnv{Stack: stack.New(t), t: t, url: "nats://" + address}
	r.Binary()
	r.nats = r.Start(r.NATS("nats", address, ""))
	r.js = stack.Connect(t, r.url)
	return r
}

// stop ends the processes, and then NATS.
func (r *testEnv) stop(processes ...*cluster.Process) {
	for _, p := range append(processes, r.nats) {
		r.end(p)
	}
}

// end kills a process, but first lets it write its profiles if those are wanted.
func (r *testEnv) end(p *cluster.Process) {
	if *profiles != "" {
		_, _ = p.Terminate(r.t.Context())
	}
	p.Kill()
}

func (r *testEnv) service(name string, args ...string) *cluster.Process {
	command := cluster.Command{Name: name, Path: r.binary, Args: append(args, "--nats-url", r.url)}
	if *profiles != "" && r.binary == "" {
		command = asRole(r.t, name, "profile", append([]string{profilePath(r.t, name)}, command.Args...)...)
	}
	command.Env = append(command.Env, strings.Fields(*environment)...)
	return r.Start(command)
}

// webhookConfig writes a configuration that sends every finding to the URL, and returns its path.
func (r *testEnv) webhookConfig(url string) string {
	return r.Write("syncsleuth.yaml", fmt.Sprintf("notifier: {destinations: [{name: bench, webhook: {url: %q}}]}", url))
}

// services starts the watcher, the analyzer and the notifier as processes, and returns once they are ready and idle.
func (r *testEnv) services(kubeconfig, webhook string) []*cluster.Process {
	config := r.webhookConfig(webhook)
	return r.startReady(
		[]string{"watcher", "--config", config, "--kubeconfig", kubeconfig},
		[]string{"analyzer", "--config", config},
		[]string{"notifier", "--config", config},
	)
}

// console starts one beside the other services, and returns once it has indexed all that they have published.
func (r *testEnv) console() *cluster.Process {
	return r.startReady([]string{"console", "--console-listen", "127.0.0.1:0", "--console-dir", r.Path("console")})[0]
}

// startReady starts a service for each command line, and returns once all are ready and idle.
func (r *testEnv) startReady(commands ...[]string) []*cluster.Process {
	processes := r.startListening(commands...)
	awaitIdle(r.t, processes...)
	return processes
}

// startListening is startReady for services that may stay busy.
func (r *testEnv) startListening(commands ...[]string) (processes []*cluster.Process) {
	var addresses []string
	for _, args := range commands {
		health := cluster.FreeAddress()
		addresses = append(addresses, health)
		processes = append(processes, r.service(args[0], append(args, "--http-listen", health)...))
	}
	for i, p := range processes {
		require.NoError(r.t, p.WaitReady(r.t.Context(), func() error {
			_, err := stack.Get(addresses[i], "/readyz")
			return err
		}))
	}
	return processes
}

func (r *testEnv) createStream(name, subjects string) {
	_, err := r.js.CreateStream(r.t.Context(), jetstream.StreamConfig{
		Name:     name,
		Subjects: []string{subjects},
		Storage:  jetstream.FileStorage,
	})
	require.NoError(r.t, err)
}

func (r *testEnv) streamState(name string) jetstream.StreamState {
	stream, err := r.js.Stream(r.t.Context(), name)
	require.NoError(r.t, err)
	return stream.CachedInfo().State
}

// message has the headers that the services set, so that a baseline's messages cost NATS as much.
func message(t *testing.T, e event.Event) *nats.Msg {
	data, err := event.Marshal(e)
	require.NoError(t, err)
	header := nats.Header{
		"Content-Type":         {event.ContentType},
		jetstream.MsgIDHeader:  {e.Partition + "/" + e.Cluster + "/" + e.ID},
		"Syncsleuth-Redaction": {"1"},
	}
	return &nats.Msg{Subject: e.Subject(), Header: header, Data: data}
}

// receiver is a webhook that records, for each Application, when its change was sent and when each notification
// arrived.
type receiver struct {
	*httptest.Server
	mu       sync.Mutex
	sent     map[string]time.Time
	received map[string][]time.Time
}

// newReceiver takes a function that finds the Application's name in a request, or "" in one that does not count.
func newReceiver(t *testing.T, name func(body []byte) string) *receiver {
	r := &receiver{sent: map[string]time.Time{}, received: map[string][]time.Time{}}
	r.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		now := time.Now()
		body, _ := io.ReadAll(request.Body)
		app := name(body)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.received[app] = append(r.received[app], now)
	}))
	t.Cleanup(r.Close)
	return r
}

func wholeBody(body []byte) string { return string(body) }

// applicationOfFinding returns a function for newReceiver that counts only the opening of a proven finding of the rule.
func applicationOfFinding(rule string) func([]byte) string {
	return func(body []byte) string {
		e, _ := event.Unmarshal(body)
		f, _ := e.Data.(*v1.Finding)
		proven := f.GetConfidence() == v1.Confidence_CONFIDENCE_PROVEN
		if e.Type != event.FindingOpened || f.GetRule() != rule || !proven {
			return ""
		}
		return f.GetApplications()[0].GetName()
	}
}

func (r *receiver) expect(app string, from time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sent[app] = from
}

func (r *receiver) missing() (apps []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for app := range r.sent {
		if len(r.received[app]) == 0 {
			apps = append(apps, app)
		}
	}
	return apps
}

// delays waits for every expected notification, as long as more keep arriving. It also counts the duplicates.
func (r *receiver) delays(t *testing.T) (delays []time.Duration, repeats int) {
	for last, since := -1, time.Now(); last != 0; time.Sleep(100 * time.Millisecond) {
		if lost := r.missing(); len(lost) != last {
			last, since = len(lost), time.Now()
		} else if time.Since(since) > cluster.WaitTimeout {
			t.Fatalf("no notification arrived for %d of %d: %v", len(lost), len(r.sent), lost[:min(len(lost), 10)])
		}
	}
	time.Sleep(2 * time.Second) // Leave time for duplicates to arrive.
	r.mu.Lock()
	defer r.mu.Unlock()
	for app, sent := range r.sent {
		delays, repeats = append(delays, r.received[app][0].Sub(sent)), repeats+len(r.received[app])-1
		assert.True(t, r.received[app][0].After(sent), "%s was reported before its last change", app)
	}
	require.NotEmpty(t, delays)
	return delays, repeats
}
