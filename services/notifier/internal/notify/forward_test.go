package notify

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

func TestAForwarderSendsEachEventOnce(t *testing.T) {
	simulate(t, asSender, func(h *harness) {
		h.emit("a")
		h.emit("a")
		h.at("1s")
		h.restart()
		h.emit("a", fixed)
		h.pipeline.Offer(h.stream[0], true)
		h.at("1h")
		h.expect("0s send a@1", "0s send a@2", "1s send a@3")
	})
}

func TestABacklogKeepsTheOpeningAndTheLatest(t *testing.T) {
	simulate(t, asSender, func(h *harness) {
		h.failWith(times(3, assert.AnError))
		h.emit("a")
		h.emit("a")
		h.emit("a", fixed)
		h.at("1h")
		h.expect("0s send a@1 failed", "1s send a@1 failed", "3s send a@1 failed", "7s send a@1", "7s send a@3")
	})
}

func TestRetryAfterPausesTheWholeDestination(t *testing.T) {
	simulate(t, asSender, func(h *harness) {
		h.failWith(times(1, send.Throttled(time.Minute)))
		h.emit("a")
		h.emit("b")
		h.at("1h")
		assert.ElementsMatch(t, []string{"0s send a@1 failed", "1m0s send a@1", "1m0s send b@1"}, h.log)
	})
}

func TestWhatFailsForADayIsParked(t *testing.T) {
	simulate(t, asSender, func(h *harness) {
		h.failWith(func(string) error { return assert.AnError })
		h.emit("a")
		h.at("23h")
		assert.Equal(t, 1, h.pipeline.Status().Pending)
		h.at("25h")
		want := Status{Parked: 1, Idle: true, Failing: 25 * time.Hour, Error: assert.AnError.Error()}
		assert.Equal(t, want, h.pipeline.Status())
		h.log, h.fail = nil, nil
		h.pipeline.Queue.Resend(deliverylog.Resend{})
		h.at("26h")
		h.expect("25h0m0s send a@1")
	})
}

func TestAFindingIsKeptUpToDateWhateverTheRoutesSayLater(t *testing.T) {
	simulate(t, asSender, func(h *harness) {
		h.emit("a")
		h.at("1s")
		h.stop()
		h.offer("a", fixed)
		h.offer("never routed")
		h.offer("never routed", fixed)
		later := h.stream[1:]
		h.stream = nil
		h.start()
		h.pipeline.Offer(later[0], false)
		h.pipeline.Offer(later[1], false)
		h.pipeline.Offer(later[2], true)
		h.at("1h")
		h.expect("0s send a@1", "1s send a@2")
	})
}

func TestARefresherIsRefreshedUntilSoonAfterTheEnd(t *testing.T) {
	simulate(t, asRefresher, func(h *harness) {
		h.at("30s")
		h.emit("a")
		h.at("90s")
		h.emit("a", fixed)
		h.at("1h")
		h.expect("30s send a@1", "1m0s refresh a@1", "1m30s send a@2",
			"2m0s refresh a@2", "3m0s refresh a@2", "4m0s refresh a@2", "5m0s refresh a@2", "6m0s refresh a@2")
	})
}

func TestASilenceEndsAnAlertUntilItIsOver(t *testing.T) {
	for name, tt := range map[string]struct {
		as     func(*harness) send.Destination
		change change
		want   []string
	}{
		"an escalation waits": {
			asRefresher,
			critical,
			[]string{"30s send a@1", "1m0s refresh a@1 silenced", "2m0s refresh a@2 silenced", "3m0s refresh a@2"},
		},
		"a resolution goes": {
			asRefresher,
			fixed,
			[]string{"30s send a@1", "1m0s refresh a@1 silenced", "1m30s send a@2", "2m0s refresh a@2", "3m0s refresh a@2"},
		},
		"a webhook is kept up": {asSender, critical, []string{"30s send a@1", "1m30s send a@2"}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, tt.as, func(h *harness) {
				h.at("30s")
				h.emit("a")
				s, err := silence.New([]string{"rule=rule"}, 100*time.Second, "testing", "")
				require.NoError(t, err)
				h.pipeline.Queue.SetSilences(silence.Set{s})
				h.at("90s")
				h.emit("a", tt.change)
				h.at("150s")
				h.pipeline.Queue.GC()
				h.at("190s")
				h.expect(tt.want...)
				assert.True(t, h.pipeline.Status().Idle)
			})
		})
	}
}

func TestAFullQueueGivesUpWhatIsOverFirst(t *testing.T) {
	simulate(t, func(*harness) send.Destination { return send.Destination{} }, func(h *harness) {
		h.offer("oldest")
		h.offer("over")
		h.offer("over", fixed)
		for i := range delivery.MaxDeliveries - 1 {
			h.offer(fmt.Sprint("f", i))
		}
		h.pipeline.Queue.GC()
		assert.Len(t, h.deliveries(), delivery.MaxDeliveries)
		assert.NotNil(t, h.deliveries()["p.oldest"])
		assert.Nil(t, h.deliveries()["p.over"])
	})
}

func TestAFailingRefreshShowsInTheDelivery(t *testing.T) {
	simulate(t, asRefresher, func(h *harness) {
		h.at("30s")
		h.emit("a")
		h.failWith(times(1, assert.AnError))
		h.at("90s")
		assert.Contains(t, h.deliveries()["p.a"].Error, "cannot refresh the alert")
		h.at("150s")
		assert.Empty(t, h.deliveries()["p.a"].Error)
	})
}

func TestStoredTextIsCleanedWhenItIsRead(t *testing.T) {
	simulate(t, func(*harness) send.Destination { return send.Destination{} }, func(h *harness) {
		h.emit("a", func(f *v1.Finding) {
			f.Rule = "sync-failed"
			f.Evidence = []*v1.Evidence{{Text: "The sync failed: no answer from https://ci:hunter2@git.example.com"}}
		})
		h.at("1s")
		h.restart()
		text := h.deliveries()["p.a"].Finding().GetEvidence()[0].GetText()
		assert.Contains(t, text, "git.example.com")
		assert.NotContains(t, text, "hunter2")
	})
}
