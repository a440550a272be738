//go:build bench

package bench

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

// The load of a large fleet.
const (
	day                      = 24 * time.Hour
	deploysPerApplicationDay = 10
	runsPerApplicationDay    = 2
	comparisonInterval       = 3 * time.Minute
	podsPerApplication       = 3
	killInterval             = 5 * time.Second
)

const hubName = "hub"

// TestHundredClusters runs a watcher process for each of a hundred simulated clusters, on three NATS nodes. The hub
// holds the Applications, and the other clusters their Deployments, pods and runs.
func TestHundredClusters(t *testing.T) {
	const measured = 2 * time.Minute
	clusters, applications := max(scaled(100), 2), scaled(50_000)
	r, nodes := newReplicatedEnv(t)
	f := newFleet(fleetSpec{applications: applications, runs: applications / 25, spokes: clusters - 1}, time.Now())
	servers, hook := serveClusters(t, f), newReceiver(t, applicationOfFinding("run-killed"))

	config := r.webhookConfig(hook.URL)
	replicated := func(args ...string) []string { return append(args, "--config", config, "--nats-replicas", "3") }
	watch := func(name string) []string {
		return replicated("watcher", "--cluster", name, "--kubeconfig", r.Write(name, servers[name].kubeconfig()))
	}
	services := r.startReady(replicated("analyzer"), replicated("notifier"),
		replicated("console", "--console-listen", "127.0.0.1:0", "--console-dir", r.Path("console")))
	began := time.Now()
	hub := r.startListening(watch(hubName))
	var spokes []*cluster.Process
	for names := range slices.Chunk(f.spokeNames(), 10) {
		var commands [][]string
		for _, name := range names {
			commands = append(commands, watch(name))
		}
		spokes = append(spokes, r.startListening(commands...)...)
	}
	awaitIdle(t, services...)
	note(t, fmt.Sprintf("%d clusters, %d Applications: from the first watcher's start to idle", clusters, applications),
		fmt.Sprintf("%.0f s, %d events", time.Since(began).Seconds(), r.streamState(event.ActivityStream).LastSeq), "", "")
	defer r.stop(slices.Concat(hub, spokes, services, nodes)...)
	// Each watcher counts the clusters anew within 30 s.
	time.Sleep(32 * time.Second)

	parts := []struct {
		name      string
		processes []*cluster.Process
		cpu       time.Duration
	}{
		{name: "the hub's watcher", processes: hub}, {name: "each other watcher", processes: spokes},
		{name: "analyzer", processes: services[:1]}, {name: "notifier", processes: services[1:2]},
		{name: "console", processes: services[2:]}, {name: "each NATS node", processes: nodes},
	}
	runtime.GC()
	for i := range parts {
		parts[i].cpu = cpuTime(t, parts[i].processes...)
	}
	from := r.streamState(event.ActivityStream).LastSeq
	runFleet(f, servers, hook, measured)
	to := r.streamState(event.ActivityStream).LastSeq
	for _, p := range parts {
		n := float64(len(p.processes))
		each := func(key string) size { return memory(t, key, p.processes...) / size(n) }
		cores := (cpuTime(t, p.processes...) - p.cpu).Seconds() / measured.Seconds() / n
		note(t, "  "+p.name, fmt.Sprintf("%.3f cores, %s (%s without files, peak %s)",
			cores, each("VmRSS"), each("RssAnon"), each("VmHWM")), "", "")
	}

	delays, repeats := hook.delays(t)
	assert.Zero(t, repeats)
	note(t, fmt.Sprintf("  %d kills, last change to webhook, p99", len(delays)), formatDelays(delays), "", "")
	findings, err := stack.Stored(t.Context(), r.js, event.FindingsStream)
	require.NoError(t, err)
	for _, e := range findings {
		assert.Contains(t, []string{"run-killed", "runtime-object-pruned", "run-failed", "prune-risk"},
			e.Finding().GetRule(), e.Finding().GetSummary())
	}
	reportTraffic(t, r.js, from, to, clusters, measured)
}

// newReplicatedEnv starts three NATS nodes. The first is also the testEnv's own.
func newReplicatedEnv(t *testing.T) (r *testEnv, nodes []*cluster.Process) {
	r = &testEnv{Stack: stack.New(t), t: t}
	r.Binary()
	peers := []string{cluster.FreeAddress(), cluster.FreeAddress(), cluster.FreeAddress()}
	var urls []string
	for i, peer := range peers {
		address := cluster.FreeAddress()
		config := fmt.Sprintf(`cluster { name: bench, listen: %q, routes: ["nats://%s"] }`,
			peer, strings.Join(peers, `", "nats://`))
		nodes = append(nodes, r.Start(r.NATS(fmt.Sprint("nats-", i), address, config)))
		urls = append(urls, "nats://"+address)
	}
	r.nats, r.url = nodes[0], strings.Join(urls, ",")
	r.js = stack.Connect(t, r.url)
	return r, nodes
}

// serveClusters starts a fake API server for each of the fleet's clusters. Only the hub serves Argo CD's kinds.
func serveClusters(t *testing.T, f *fleet) map[string]*fakeAPIServer {
	servers := map[string]*fakeAPIServer{hubName: {lists: map[string][][]byte{}}}
	deployed := map[string][]*application{}
	for _, a := range f.apps {
		deployed[a.cluster] = append(deployed[a.cluster], a)
	}
	for _, name := range f.spokeNames() {
		servers[name] = &fakeAPIServer{lists: servingObjects(deployed[name], podsPerApplication)}
	}
	for c := range f.list {
		lists := servers[c.clusterName()].lists
		lists[c.resource] = append(lists[c.resource], c.raw)
	}
	for name, s := range servers {
		s.version, s.watches = f.version, map[string]chan []byte{}
		for _, resource := range []string{"applications", "jobs", "pods"} {
			s.watches[resource] = make(chan []byte, 1024)
		}
		s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if name != hubName && strings.HasPrefix(r.URL.Path, "/apis/argoproj.io/") {
				http.NotFound(w, r)
				return
			}
			s.ServeHTTP(w, r)
		}))
		t.Cleanup(func() { s.CloseClientConnections(); s.Close() })
	}
	return servers
}

// runFleet starts deploys, runs, comparisons and kills at a large fleet's rates. The changes of each come 100 ms apart.
func runFleet(f *fleet, servers map[string]*fakeAPIServer, hook *receiver, duration time.Duration) {
	const stepsPerSecond = 10
	perApplication := func(every time.Duration) float64 { return float64(len(f.apps)) / every.Seconds() }
	activities := []struct {
		rate    float64
		start   func() sequence
		started int
	}{
		{rate: deploysPerApplicationDay * perApplication(day), start: func() sequence {
			return f.deploy(f.nextIdleApplication())
		}},
		{rate: runsPerApplicationDay * perApplication(day), start: f.test},
		{rate: perApplication(comparisonInterval), start: f.compare},
		{rate: 1 / killInterval.Seconds(), start: func() sequence { return f.kill(f.nextIdleApplication()) }},
	}
	var running []sequence
	advance := func() {
		f.now = time.Now()
		for i, s := range running {
			c := s[0]()
			if c.provesKillBy != "" {
				hook.expect(c.provesKillBy, time.Now())
			}
			servers[c.clusterName()].watches[c.resource] <- watchLine(c)
			running[i] = s[1:]
		}
		running = slices.DeleteFunc(running, func(s sequence) bool { return len(s) == 0 })
	}
	pace(stepsPerSecond, duration, func(step int) {
		for i := range activities {
			for a := &activities[i]; float64(a.started) < a.rate*float64(step)/stepsPerSecond; a.started++ {
				running = append(running, a.start())
			}
		}
		advance()
	})
	for len(running) > 0 {
		time.Sleep(time.Second / stepsPerSecond)
		advance()
	}
}

// reportTraffic reports the share of heartbeats and ticks in a span of the activity stream. The hub's watcher keeps to
// the shortest interval, so the baseline is what they would be if every watcher did.
func reportTraffic(t *testing.T, js jetstream.JetStream, from, to uint64, clusters int, duration time.Duration) {
	consumer, err := js.OrderedConsumer(t.Context(), event.ActivityStream,
		jetstream.OrderedConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from + 1})
	require.NoError(t, err)
	messages, err := consumer.Messages()
	require.NoError(t, err)
	defer messages.Stop()
	var all, beats, hubBeats, bytes, beatBytes float64
	heard := map[string]bool{}
	for range to - from {
		m, err := messages.Next()
		require.NoError(t, err)
		e, err := event.Unmarshal(m.Data())
		require.NoError(t, err)
		all, bytes = all+1, bytes+float64(len(m.Data()))
		if e.Type == event.SourceReported || e.Type == event.ClockTicked {
			beats, beatBytes, heard[e.Cluster] = beats+1, beatBytes+float64(len(m.Data())), true
		}
		if e.Type == event.SourceReported && e.Cluster == hubName {
			hubBeats++
		}
	}
	delete(heard, "")
	assert.Len(t, slices.Collect(maps.Keys(heard)), clusters)
	shortest := hubBeats * float64(clusters)
	report(t, "  heartbeats and ticks among the events",
		fmt.Sprintf("%.1f%% (%.1f%% of the bytes)", 100*beats/all, 100*beatBytes/bytes),
		fmt.Sprintf("%.1f%%, with one every 2 s", 100*shortest/(all-beats+shortest)), "10%", beats < all/10)
	note(t, "  activity", fmt.Sprintf("%.0f events a second, %.1f GiB a day",
		all/duration.Seconds(), bytes/duration.Seconds()*day.Seconds()/(1<<30)), "", "")
}
