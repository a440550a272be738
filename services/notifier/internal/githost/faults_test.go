package githost

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/githosttest"
)

// Every write is cut off twice by a kill: before the host has acted on it, and after.
func TestKillsBetweenTheRequestAndTheRecord(t *testing.T) {
	onEachHost(t, func(w *world) {
		var mu sync.Mutex
		attempts, kills := map[string]int{}, 0
		w.host.SetFaults(func(call githosttest.Call) githosttest.Fault {
			mu.Lock()
			defer mu.Unlock()
			if attempts[call.Path+call.Body]++; !isWrite(call) || attempts[call.Path+call.Body] > 2 {
				return githosttest.Fault{}
			}
			kills++
			w.kill()
			return githosttest.Fault{Hang: true, Applied: attempts[call.Path+call.Body] == 2}
		})
		w.merge(1)
		// Others' comments fill two pages, and some bear the marker.
		for range 205 {
			w.host.AddComment(repo, 1, "mallory", w.r.marker()+"\nNot ours.")
		}
		own := func() (own []string) {
			for _, c := range w.host.Comments(repo, 1) {
				if c.Author == "mallory" {
					require.Zero(w, c.Edits)
				} else {
					own = append(own, c.Body)
				}
			}
			return own
		}
		d := w.begin("shop", 0, 1)
		w.settle()
		d.fails("It crashes")
		w.settle()
		require.Len(w, own(), 1)
		d.recoversBy(d)
		w.settle()
		require.Len(w, own(), 1)
		assert.Contains(w, own()[0], "### Resolved")
		assert.Equal(w, []string{"shop success"}, w.states(1))
		mu.Lock()
		defer mu.Unlock()
		assert.GreaterOrEqual(w, kills, 10)
	})
}

func TestAStatusThatWasNotRecordedDoesNotStayPendingBesideASummary(t *testing.T) {
	onEachHost(t, func(w *world) {
		w.merge(1)
		first := w.begin("shop", 0, 1)
		w.host.SetFaults(func(call githosttest.Call) githosttest.Fault {
			if !isWrite(call) {
				return githosttest.Fault{}
			}
			w.host.SetFaults(nil)
			first.comesUp()
			for i := range maxStatuses {
				w.begin(fmt.Sprint("app", i), 0, 1).comesUp()
			}
			w.kill()
			return githosttest.Fault{Hang: true, Applied: true}
		})
		w.settle()
		assert.ElementsMatch(w, []string{"shop success", "syncsleuth success"}, w.states(1))
	})
}

func TestAnOutageAndLostAnswersLoseAndRepeatNothing(t *testing.T) {
	onEachHost(t, func(w *world) {
		w.merge(1)
		w.host.SetFaults(func(githosttest.Call) githosttest.Fault { return githosttest.Fault{Code: 503} })
		w.begin("shop", 0, 1).fails("It crashes")
		w.run(5 * time.Hour)
		w.r.forgetOld(w.clock.Now())
		assert.Less(w, len(w.host.Calls()), 100, "it backs off")

		var lost atomic.Int32
		w.host.SetFaults(func(call githosttest.Call) githosttest.Fault {
			if isWrite(call) && lost.Add(1) <= 2 {
				return githosttest.Fault{Code: 502, Applied: true}
			}
			return githosttest.Fault{}
		})
		w.run(time.Hour)
		assert.Equal(w, []string{"shop failure"}, w.states(1))
		assert.Contains(w, w.comment(1), "It crashes")
	})
}

func TestAHostThatAsksForAPauseGetsIt(t *testing.T) {
	t.Parallel()
	reset := fmt.Sprint((&testClock{}).Now().Add(20 * time.Minute).Unix())
	for name, fault := range map[string]githosttest.Fault{
		"secondary": {Code: 403, Header: http.Header{"Retry-After": {"1200"}}},
		"primary":   {Code: 403, Header: http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {reset}}},
		"429":       {Code: 429, Header: http.Header{"Retry-After": {"1200"}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "github", githosttest.Options{})
			w.restart()
			w.merge(1)
			w.host.SetFaults(func(githosttest.Call) githosttest.Fault { return fault })
			w.begin("shop", 0, 1)
			w.settle()
			w.host.SetFaults(nil)
			require.NoError(t, w.r.flush(w.life))
			w.restart()
			w.run(14 * time.Minute)
			assert.Len(t, w.host.Calls(), 1)
			w.run(2 * time.Minute)
			assert.Equal(t, []string{"shop pending"}, w.states(1))
		})
	}
}

func TestATokenThatIsRevokedIsReplaced(t *testing.T) {
	onEachHost(t, func(w *world) {
		w.merge(1)
		d := w.begin("shop", 0, 1)
		w.settle()
		w.host.SetToken("the-next-token")
		d.comesUp()
		w.settle()
		if w.kind != "app" {
			assert.Equal(w, []string{"shop pending"}, w.states(1))
			require.NoError(w, os.WriteFile(w.tokenFile, []byte("the-next-token"), 0o600))
			w.run(time.Hour)
		}
		assert.Equal(w, []string{"shop success"}, w.states(1))
	})
}

func TestAnInstallationTokenIsRenewedBeforeItExpires(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "app", githosttest.Options{TokenLifetime: 50 * time.Second})
	w.restart()
	w.merge(1)
	w.begin("shop", 0, 1)
	w.settle()
	renewals := 0
	for _, call := range w.host.Calls() {
		renewals += strings.Count(call.Path, "/access_tokens")
	}
	assert.Greater(t, renewals, 1)
	w.requireNoRefusal()
}

func TestADeletedCommentComesBackOnlyWithNewsOfAFailure(t *testing.T) {
	onEachHost(t, func(w *world) {
		w.merge(1)
		first := w.begin("shop", 0, 1).fails("First")
		w.settle()
		w.host.DeleteComment(repo, w.host.Comments(repo, 1)[0].ID)
		second := w.begin("web", 0, 1).fails("Second")
		w.settle()
		assert.Contains(w, w.comment(1), "Second")
		w.host.DeleteComment(repo, w.host.Comments(repo, 1)[0].ID)
		first.recoversBy(first)
		second.recoversBy(second)
		w.settle()
		assert.Empty(w, w.host.Comments(repo, 1))
	})
}

type heldLease struct{}

func (heldLease) Check() error                    { return nil }
func (heldLease) Await(ctx context.Context) error { return ctx.Err() }

func TestOnlyWhatIsDeployedWhileItIsOnIsReported(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "github", githosttest.Options{})
	for n := 1; n <= 5; n++ {
		w.merge(n)
	}
	live := config.Fixed(&config.Config{})
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		Run(ctx, Options{Bus: w.bus, Config: live, Lease: heldLease{}, Clock: w.clock, RequestTimeout: time.Minute})
	})
	await := func(condition func() bool) {
		t.Helper()
		tick := func() bool { w.clock.advance(time.Second); return condition() }
		require.Eventually(t, tick, time.Minute, 5*time.Millisecond)
	}
	set := func(cfg *config.Config, off bool) {
		live.Set(cfg)
		await(func() bool {
			bucket, err := w.bus.JS.KeyValue(ctx, Bucket)
			if err != nil {
				return false
			}
			stored, err := bucket.Get(ctx, progressKey)
			return err == nil && strings.Contains(string(stored.Value()), `"off":true`) == off
		})
	}
	shows := func(n int, state string) { await(func() bool { return fmt.Sprint(w.states(n)) == "["+state+"]" }) }

	old := w.begin("old", 0, 1)
	set(w.config, false)
	old.fails("From before")
	begun := w.begin("shop", 1, 2)
	shows(2, "shop pending")

	shadow := *w.config
	shadow.Notifier.Shadow = true
	set(&shadow, true)
	calls := len(w.host.Calls())
	begun.comesUp()
	w.begin("shadowed", 2, 3).fails("In the shadow")
	assert.Never(t, func() bool { w.clock.advance(time.Second); return len(w.host.Calls()) > calls },
		100*time.Millisecond, 5*time.Millisecond)

	set(w.config, false)
	w.begin("web", 3, 4)
	shows(4, "web pending")
	shows(2, "shop success")
	for _, call := range w.host.Calls() {
		assert.NotRegexp(t, sha(1)+"|"+sha(3)+"|/issues/", call.Path)
	}
}
