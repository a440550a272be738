//go:build unix

package notifier

import (
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/notifier/slack/slacktest"
)

func TestAPausedLeaderIsFencedOffAndLeadsAgainLater(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fast)
	w.timing = childTiming
	w.configure(toAlerts)
	a, b, c := warning("a"), warning("b"), warning("c")
	leader, paused := w.spawn(), make(chan struct{})
	pause := sync.OnceFunc(func() {
		_ = leader.Process.Signal(syscall.SIGSTOP)
		close(paused)
	})
	w.slack.Inject(func(slacktest.Call) slacktest.Fault {
		pause()
		return slacktest.NoFault
	})
	w.publish(a, b)
	receive(t, "the leader's first post", paused)

	// The leader sleeps with a post under way and another planned, while a standby does both and more.
	stopStandby := w.start()
	a, b = resolved(a), repeated(b)
	w.publish(a, b)
	w.awaitShown("alerts", a, b)
	require.NoError(t, leader.Process.Signal(syscall.SIGCONT))
	stopStandby()

	w.publish(c)
	w.awaitShown("alerts", a, b, c)
	assert.Len(t, w.slack.Messages("alerts"), 3)
}
