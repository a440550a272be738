package notifier

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/slacktest"
)

// childVariable makes the test binary a notifier on the NATS server that it names, so that it can really be killed.
const childVariable = "SYNCSLEUTH_TEST_NOTIFIER"

// epochVariable gives the child the epoch of the test's clock, so that their clocks agree.
const epochVariable = "SYNCSLEUTH_TEST_EPOCH"

// withShortTimeouts is for tests in which requests hang and leaders die.
func withShortTimeouts(opts Options) Options {
	opts.requestTimeout, opts.leaseDuration = time.Second, 600*time.Millisecond
	return opts
}

func runChild(url string) int {
	go func() {
		// The pipe closes if the test dies.
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	epoch, _ := time.Parse(time.RFC3339Nano, os.Getenv(epochVariable))
	b, err := bus.Connect(context.Background(), "notifier", bus.Options{URL: url})
	if err == nil {
		err = Run(context.Background(), withShortTimeouts(Options{Bus: b, clock: fastClock{epoch: epoch, factor: fast}}))
	}
	fmt.Fprintln(os.Stderr, err)
	return 1
}

func (h *harness) spawn() *exec.Cmd {
	child := exec.CommandContext(h.t.Context(), os.Args[0])
	epoch := h.tuning.clock.(fastClock).epoch.Format(time.RFC3339Nano)
	child.Env = append(h.slack.Env("alerts"), childVariable+"="+h.bus.Conn.ConnectedUrl(), epochVariable+"="+epoch)
	child.Stderr, child.WaitDelay = &logs, timeout
	_, err := child.StdinPipe()
	require.NoError(h.t, err)
	require.NoError(h.t, child.Start())
	h.t.Cleanup(func() { _ = child.Wait() })
	return child
}

// The findings come in waves, so that some get messages and some digest entries. Each wave's notifier is killed at the
// worst moment: Slack has taken its second post, and it does not know.
func TestFaultsAndKillsLeaveOneMessageForEachFinding(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	faults := []slacktest.Fault{
		slacktest.HangAfter, slacktest.RateLimit, slacktest.ServerErrorAfter, slacktest.ServerError,
		slacktest.HangUpAfter, slacktest.FatalErrorAfter,
	}
	calls := 0
	misbehave := func(slacktest.Call) slacktest.Fault {
		calls++
		if calls%3 != 1 {
			return slacktest.NoFault
		} else if calls == 1 {
			return slacktest.HangAfter
		}
		// Only the first request hangs, since that takes real time.
		return faults[1+calls/3%(len(faults)-1)]
	}

	var findings []*v1.Finding
	for _, size := range []int{3, 2, 130, 4, 61} {
		var wave []*v1.Finding
		for i, f := range findings {
			change := []func(*v1.Finding) *v1.Finding{repeated, escalated, resolved}[i%3]
			if i%2 == size%2 && f.GetResolvedAt() == nil {
				findings[i] = change(f)
				wave = append(wave, findings[i])
			}
		}
		for i := range size {
			f := warning(fmt.Sprint("app-", len(findings)))
			if i < 2 {
				f.Severity = v1.Severity_SEVERITY_CRITICAL
			}
			findings, wave = append(findings, f), append(wave, f)
		}
		h.publish(wave...)

		child, posts := make(chan *exec.Cmd, 1), 0
		h.slack.Inject(func(call slacktest.Call) slacktest.Fault {
			if call.Method == "chat.postMessage" {
				posts++
				if posts == 2 {
					select {
					case doomed := <-child:
						_ = doomed.Process.Kill()
					case <-t.Context().Done():
					}
					return slacktest.NoFault
				}
			}
			return misbehave(call)
		})
		notifier := h.spawn()
		child <- notifier
		overdue := time.AfterFunc(timeout, func() { _ = notifier.Process.Kill() })
		_ = notifier.Wait()
		require.True(t, overdue.Stop() && len(child) == 0, "the notifier never made its second post")
	}
	h.slack.Inject(misbehave)
	require.Len(t, findings, 200)

	h.tuning = withShortTimeouts(h.tuning)
	h.configure(toAlerts)
	stop := h.start()
	h.await(func(t *assert.CollectT) {
		list, err := Deliveries(h.ctx, h.bus, Selection{})
		assert.NoError(t, err)
		assert.Len(t, slices.DeleteFunc(list, func(d Delivery) bool { return d.State != delivery.Delivered }), len(findings))
	})
	h.awaitShown("alerts", findings...)
	stop()
	h.shows(t, "alerts", findings...)
	met := map[slacktest.Fault]int{}
	for _, call := range h.slack.Calls() {
		met[call.Fault]++
		assert.Contains(t, []string{"", "ratelimited"}, call.Error)
	}
	for _, fault := range faults {
		assert.Positive(t, met[fault], "fault %d", fault)
	}
	t.Logf("%d messages; requests by fault: %v", len(h.slack.Messages("alerts")), met)
}

func TestAStormIsFewMessagesAndADeadWebhookDelaysNothing(t *testing.T) {
	t.Parallel()
	h, live := newHarness(t, 5), newHookServer(t)
	var hanging atomic.Int32
	dead := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		hanging.Add(1)
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
		hanging.Add(-1)
	}))
	t.Cleanup(dead.Close)
	h.configure("destinations: [{name: a, webhook: {url: %q}}, {name: b, slack: {channel: alerts}}, "+
		"{name: c, webhook: {url: %q}}]", dead.URL, live.URL)
	h.start()

	findings := make([]*v1.Finding, 1000)
	for i := range findings {
		findings[i] = warning(fmt.Sprint("app-", i))
		if i%500 == 499 {
			findings[i].Severity = v1.Severity_SEVERITY_CRITICAL
		}
	}
	h.publish(findings...)
	allArrived := func() bool { return len(h.slack.Entries("alerts")) == 1000 && len(live.got()) >= 1000 }
	require.Eventually(t, allArrived, timeout, 5*poll)

	h.shows(t, "alerts", findings...)
	assert.Equal(t, slices.Sorted(slices.Values(ids(findings...))), slices.Sorted(slices.Values(live.got())))
	assert.Positive(t, hanging.Load(), "all of that happened while the dead webhook's first requests hung")
	assert.False(t, h.slack.Entries("alerts")[findings[999].GetId()][0].InDigest,
		"a critical finding gets a message, though it came last")
	messages := 0
	for _, m := range h.slack.Messages("alerts") {
		messages += 1 + len(m.Replies)
	}
	assert.LessOrEqual(t, messages, 20)
	for _, call := range h.slack.Calls() {
		assert.Empty(t, call.Error)
	}
	t.Logf("%d messages, replies included, of which %d in the channel itself", messages, len(h.slack.Messages("alerts")))
}
