//go:build chaos

package chaos

import (
	"math/rand/v2"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/syncsleuth/syncsleuth/pkg/event"
)

// fault records one injected fault.
type fault struct {
	group, kind string
	// leader is true if it hit the NATS node that led a stream. both is true if it hit two replicas at once.
	leader, both bool
	from, to     time.Time
}

// groups get their faults independently, so the faults overlap in every combination.
var groups = []string{"nats", "watcher", "analyzer", "notifier"}

// leaderStreams are the streams whose leader a fault may aim at.
var leaderStreams = []string{
	event.ActivityStream,
	event.FindingsStream,
	"KV_SYNCSLEUTH_PARTITIONS",
	"KV_SYNCSLEUTH_DELIVERIES",
}

// injectFaults spreads the faults over the groups, and returns once the last is over. The seed determines each group's
// faults, their order and their durations.
func (s *system) injectFaults(seed uint64, count int) (faults []fault) {
	var mu sync.Mutex
	var injecting sync.WaitGroup
	for i, group := range groups {
		random := rand.New(rand.NewPCG(seed, uint64(i)))
		injecting.Go(func() {
			for n := i; n < count; n += len(groups) {
				time.Sleep(between(random, 1, 4))
				f := s.injectFault(group, n/len(groups), random)
				mu.Lock()
				faults = append(faults, f)
				mu.Unlock()
			}
		})
	}
	injecting.Wait()
	return faults
}

func (s *system) injectFault(group string, turn int, random *rand.Rand) fault {
	replicas := s.groups[group]
	kinds := []string{"SIGKILL", "SIGSTOP", "cut"}
	if group == "nats" {
		kinds = []string{"SIGKILL", "SIGSTOP", "cut off", "one route cut"}
	}
	f := fault{group: group, kind: kinds[turn%len(kinds)], both: random.IntN(5) == 0}
	first, duration := random.IntN(len(replicas)), between(random, 0, 4)
	if random.IntN(5) == 0 {
		// Longer than any lease.
		duration = between(random, 9, 12)
	}
	stream := leaderStreams[random.IntN(len(leaderStreams))]
	if group == "nats" && turn%3 != 2 {
		if node := s.leader(stream); node >= 0 {
			first, f.leader = node, true
		}
	}
	targets := []*replica{replicas[first]}
	if f.both {
		targets = append(targets, replicas[(first+1)%len(replicas)])
	}

	f.from = time.Now()
	var restores []func()
	for _, m := range targets {
		restores = append(restores, s.disrupt(m, f.kind))
	}
	time.Sleep(duration)
	for _, restore := range restores {
		restore()
	}
	f.to = time.Now()
	return f
}

func (s *system) disrupt(m *replica, kind string) (restore func()) {
	assert.False(s.t, m.process.Exited(), "%s ended by itself", m.command.Name)
	switch kind {
	case "SIGKILL":
		m.process.Kill()
		return func() { m.process = s.Start(m.command) }
	case "SIGSTOP":
		assert.NoError(s.t, m.process.Signal(syscall.SIGSTOP))
		return func() { assert.NoError(s.t, m.process.Signal(syscall.SIGCONT)) }
	case "cut off":
		return s.cutRoutes(m, 2)
	case "one route cut":
		return s.cutRoutes(m, 1)
	default:
		m.proxy.setCut(true)
		return func() { m.proxy.setCut(false) }
	}
}

func between(random *rand.Rand, fromSeconds, toSeconds float64) time.Duration {
	return time.Duration((fromSeconds + random.Float64()*(toSeconds-fromSeconds)) * float64(time.Second))
}
