//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

const (
	consoleSecret = "a-secret-that-only-this-benchmark-uses"
	consoleConfig = `console:
  url: https://syncsleuth.example.com
  proxy: {}
  extension: {cluster: region-0}
  requestsPerSecond: 100000
  access: [{groups: [operator], projects: ["*"]}, {groups: [developer], projects: [team-00, team-01, team-02]}]`

	// samples is how often each question is asked. With 100, the 99th percentile is the second slowest.
	samples = 100
	// questionBudget ends the sampling of a slow question early.
	questionBudget = 3 * time.Second
)

// replica is a running console.
type replica struct {
	*history
	*cluster.Process
	dir, address string
	// startup is the time until it was ready, and work its CPU time by then.
	startup, work time.Duration
}

// startConsole returns when the console has caught up. A second start under one name finds the file of the first.
func (h *history) startConsole(name string) *replica {
	name = fmt.Sprintf("%s-%d", name, h.applications)
	r, health := &replica{history: h, dir: h.Path(name), address: cluster.FreeAddress()}, cluster.FreeAddress()
	began := time.Now()
	r.Process = h.service(name, "console", "--config", h.Write("syncsleuth.yaml", consoleConfig),
		"--console-listen", r.address, "--console-dir", r.dir, "--http-listen", health)
	for _, err := stack.Get(health, "/readyz"); err != nil; _, err = stack.Get(health, "/readyz") {
		require.False(h.t, r.Exited() || time.Since(began) > 10*time.Minute, "%s is not ready: %v", name, err)
		time.Sleep(20 * time.Millisecond)
	}
	r.startup, r.work = time.Since(began), cpuTime(h.t, r.Process)
	return r
}

// ask returns the nth answer to a question, and how long it took to its last byte.
func (r *replica) ask(q question, viewer string, n int) (string, time.Duration) {
	// This is an Application of team-00, and for Argo CD one of region-0.
	stride := historyProjects
	if strings.HasPrefix(q.name, "Argo CD") {
		stride *= historyClusters
	}
	n = n * 7919 % max(r.applications/stride, 1) * stride
	path, body := q.request(r.history, n)
	request, err := http.NewRequest(http.MethodGet, "http://"+r.address+path, strings.NewReader(body))
	require.NoError(r.t, err)
	if body != "" {
		request.Method = http.MethodPost
	}
	for name, value := range map[string]string{
		"Content-Type": "application/json", "Accept-Encoding": "identity",
		"Syncsleuth-Proxy-Secret": consoleSecret, "X-Forwarded-User": viewer, "X-Forwarded-Groups": viewer,
		"Syncsleuth-Extension-Secret": consoleSecret + "-too", "Argocd-Application-Name": "argocd:" + r.name(n),
		"Argocd-Project-Name": projectName(n),
	} {
		request.Header.Set(name, value)
	}
	began := time.Now()
	reply, err := http.DefaultClient.Do(request)
	require.NoError(r.t, err)
	defer reply.Body.Close()
	answer, err := io.ReadAll(reply.Body)
	took := time.Since(began)
	require.NoError(r.t, err)
	require.Equal(r.t, http.StatusOK, reply.StatusCode, "%s %s: %.2000s", path, body, answer)
	return string(answer), took
}

func (r *replica) addSilences() {
	create := call("", "CreateSilence", func(h *history, n int) string {
		const format = `{"matchers": ["project=%s", "application=%s"], "duration": "3600s", "reason": "Known"}`
		return fmt.Sprintf(format, projectName(n), h.name(n))
	})
	for n := range 20 {
		r.ask(create, "operator", n)
	}
}

func (r *replica) fileSize() (sum size) {
	names, err := fs.Glob(os.DirFS(r.dir), "index-*.db")
	require.NoError(r.t, err)
	for _, name := range names {
		info, err := fs.Stat(os.DirFS(r.dir), name)
		require.NoError(r.t, err)
		sum += size(info.Size())
	}
	return sum
}

// comparison is one question's times at both sizes, the sizes of its answers, and the console's CPU time for one.
type comparison struct {
	question
	viewer       string
	small, large []time.Duration
	bytes        [2]int
	cpu          [2]time.Duration
	// short counts the answers whose list ends on its first page at a tenth, and goes on at full size.
	short int
}

func (c comparison) ratio() float64 {
	return percentile(c.large, 50).Seconds() / percentile(c.small, 50).Seconds()
}

func (c comparison) growth() string {
	return fmt.Sprintf("%.2f times, for %.1f times the bytes", c.ratio(), float64(c.bytes[1])/float64(c.bytes[0]))
}

func (c comparison) p99() time.Duration { return percentile(c.large, 99) }

func (c comparison) String() string { return c.name + " as " + c.viewer }

// remark is for a question whose answer is smaller at a tenth, by a tenth or more, because its page is not full.
func (c comparison) remark() string {
	if c.short == 0 || float64(c.bytes[0]) > 0.9*float64(c.bytes[1]) {
		return ""
	}
	return fmt.Sprintf("; at a tenth the list has only one page in %d of %d answers", c.short, len(c.small))
}

func hasNextPage(answer string) bool {
	return strings.Contains(answer, `rel="next"`) || strings.Contains(answer, `"nextPageToken"`) ||
		strings.Contains(answer, "These are the worst ")
}

// compare asks the two in turn, so that whatever else slows the machine slows both.
func compare(small, large *replica, q question, viewer string) comparison {
	c := comparison{question: q, viewer: viewer}
	used := func() [2]time.Duration {
		return [2]time.Duration{cpuTime(small.t, small.Process), cpuTime(large.t, large.Process)}
	}
	before := used()
	for n, began := 0, time.Now(); n < samples && (n < 5 || time.Since(began) < questionBudget); n++ {
		less, took := small.ask(q, viewer, n)
		c.small, c.bytes[0] = append(c.small, took), c.bytes[0]+len(less)
		more, took := large.ask(q, viewer, n)
		c.large, c.bytes[1] = append(c.large, took), c.bytes[1]+len(more)
		if hasNextPage(more) && !hasNextPage(less) {
			c.short++
		}
	}
	for i, after := range used() {
		c.cpu[i] = (after - before[i]) / time.Duration(len(c.large))
	}
	return c
}

func TestConsole(t *testing.T) {
	defer func(before string) { *environment = before }(*environment)
	*environment += " SYNCSLEUTH_PROXY_SECRET=" + consoleSecret + " SYNCSLEUTH_EXTENSION_SECRET=" + consoleSecret + "-too"
	now := time.Now()
	follower := newHistory(newTestEnv(t), scaled(1000), now).startConsole("follower")
	small := follower.fill().startConsole("console")
	small.addSilences()
	awaitIdle(t, follower.Process)
	compareReplicas(t, "at a tenth, one of which followed the events live", small, follower)
	follower.Kill()

	h := newHistory(newTestEnv(t), scaled(10_000), now).fill()
	deploys := h.streamState(event.DeploysStream)
	t.Logf("stored in %s; an event of a deploy takes %d bytes",
		time.Since(now).Round(time.Second), deploys.Bytes/deploys.Msgs)
	cold := h.startConsole("console")
	seconds := func(r *replica) string {
		return fmt.Sprintf("%.1f s (CPU %.1f s)", r.startup.Seconds(), r.work.Seconds())
	}
	note(t, "console: start without its file", seconds(cold), seconds(small)+" at a tenth", "")
	noteMemory := func(what, key string, r *replica) {
		baseline := memory(t, key, small.Process).String() + " at a tenth"
		note(t, "console: "+what, memory(t, key, r.Process).String(), baseline, "")
	}
	noteMemory("peak resident memory of that start", "VmHWM", cold)
	note(t, "console: its file", cold.fileSize().String(), small.fileSize().String()+" at a tenth", "")

	cold.addSilences()
	_, err := cold.Terminate(t.Context())
	require.NoError(t, err)
	large := h.startConsole("console")
	note(t, "console: start with its file", seconds(large), "", "")

	measureQuestions(t, small, large)
	noteMemory("peak resident memory under those requests", "VmHWM", large)
	// The console unmaps its file up to 20 s after the last query.
	rested := time.Now().Add(settleTime + 10*time.Second)
	other := h.startConsole("replica")
	time.Sleep(time.Until(rested))
	noteMemory("resident memory at rest", "VmRSS", large)
	noteMemory("of that, not mapped from a file", "RssAnon", large)
	compareReplicas(t, "one from its file and one from the streams", large, other)
}

func measureQuestions(t *testing.T, small, large *replica) {
	const maxRatio, maxDelay = 1.5, 100 * time.Millisecond
	var all []comparison
	for _, viewer := range []string{"operator", "developer"} {
		for _, q := range questions() {
			c := compare(small, large, q, viewer)
			t.Logf("%-62s %s: %s against %s; CPU %s against %s%s", c, c.growth(),
				formatDelays(c.large), formatDelays(c.small), c.cpu[1], c.cpu[0], c.remark())
			all = append(all, c)
		}
	}
	name := fmt.Sprintf("console: %d pages and queries", len(all))
	worst := slices.MaxFunc(all, func(a, b comparison) int { return cmp.Compare(a.p99(), b.p99()) })
	report(t, name+", worst p99", fmt.Sprintf("%s (%s)", formatDelays(worst.large), worst), formatDelays(worst.small),
		"100 ms", worst.p99() < maxDelay)
	slices.SortFunc(all, func(a, b comparison) int { return cmp.Compare(b.ratio(), a.ratio()) })
	// The worst has a row, and so has every other that misses the target.
	for i, c := range all {
		if i > 0 && c.ratio() <= maxRatio {
			break
		}
		report(t, fmt.Sprintf("%s, worst median %d", name, i+1), fmt.Sprintf("%s (%s%s)", c.growth(), c, c.remark()),
			"a tenth of the data", "1.5 times", c.ratio() <= maxRatio)
	}
}

func compareReplicas(t *testing.T, which string, one, other *replica) {
	asked, equal := 0, 0
	for _, viewer := range []string{"operator", "developer"} {
		for _, q := range questions() {
			var first, second string
			// A page tells the time, so a second may pass between two answers.
			for attempt := 0; attempt == 0 || attempt < 5 && first != second; attempt++ {
				first, _ = one.ask(q, viewer, 1)
				second, _ = other.ask(q, viewer, 1)
			}
			if asked++; assert.True(t, first == second, "%s as %s differs: %s", q.name, viewer, difference(first, second)) {
				equal++
			}
		}
	}
	report(t, "console: two replicas, "+which, fmt.Sprintf("%d of %d answers equal", equal, asked), "", "all",
		equal == asked)
}

// difference shows two texts from where they part.
func difference(a, b string) string {
	i := 0
	for i < min(len(a), len(b)) && a[i] == b[i] {
		i++
	}
	i = max(0, i-80)
	return fmt.Sprintf("%.200q against %.200q", a[i:], b[i:])
}
