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

// fault is one blow, as it fell.
type fault struct {
	group, kind string
	// leader says that it struck the NATS node that led a stream, and both that it struck a second member too.
	leader, both bool
	from, to     time.Time
}

// groups are struck independently, so their faults overlap in every combination.
var groups = []string{"nats", "watcher", "analyzer", "notifier"}

var ledStreams = []string{event.ActivityStream, event.FindingsStream, "KV_SYNCSLEUTH_PARTITIONS", "KV_SYNCSLEUTH_DELIVERIES"}

// strike deals out the faults, and returns once the last is mended. The seed fixes what each group suffers, in which
// order and for how long.
func (s *system) strike(seed uint64, count int) (faults []fault) {
	var mu sync.Mutex
	var striking sync.WaitGroup
	for i, group := range groups {
		random := rand.New(rand.NewPCG(seed, uint64(i)))
		striking.Go(func() {
			for n := i; n < count; n += len(groups) {
				time.Sleep(between(random, 1, 4))
				f := s.strikeOnce(group, n/len(groups), random)
				mu.Lock()
				faults = append(faults, f)
				mu.Unlock()
			}
		})
	}
	striking.Wait()
	return faults
}

func (s *system) strikeOnce(group string, turn int, random *rand.Rand) fault {
	members := s.groups[group]
	kinds := []string{"SIGKILL", "SIGSTOP", "cut"}
	if group == "nats" {
		kinds = kinds[:2]
	}
	f := fault{group: group, kind: kinds[turn%len(kinds)], both: random.IntN(5) == 0}
	first, duration := random.IntN(len(members)), between(random, 0, 4)
	if random.IntN(5) == 0 {
		// Longer than any lease.
		duration = between(random, 9, 12)
	}
	if stream := ledStreams[random.IntN(len(ledStreams))]; group == "nats" && turn%3 != 2 {
		if node := s.leader(stream); node >= 0 {
			first, f.leader = node, true
		}
	}
	victims := []*member{members[first]}
	if f.both {
		victims = append(victims, members[(first+1)%len(members)])
	}

	f.from = time.Now()
	var mends []func()
	for _, m := range victims {
		mends = append(mends, s.harm(m, f.kind))
	}
	time.Sleep(duration)
	for _, mend := range mends {
		mend()
	}
	f.to = time.Now()
	return f
}

func (s *system) harm(m *member, kind string) (mend func()) {
	assert.False(s.t, m.process.Exited(), "%s ended by itself", m.command.Name)
	switch kind {
	case "SIGKILL":
		m.process.Kill()
		return func() { m.process = s.Start(m.command) }
	case "SIGSTOP":
		assert.NoError(s.t, m.process.Signal(syscall.SIGSTOP))
		return func() { assert.NoError(s.t, m.process.Signal(syscall.SIGCONT)) }
	default:
		m.link.setCut(true)
		return func() { m.link.setCut(false) }
	}
}

func between(random *rand.Rand, fromSeconds, toSeconds float64) time.Duration {
	return time.Duration((fromSeconds + random.Float64()*(toSeconds-fromSeconds)) * float64(time.Second))
}
