package index

import (
	"context"
	"slices"
	"sync"

	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// notice is a change, with a test of whether someone sees it.
type notice struct {
	kind   query.Change
	isSeen func(*viewer) bool
}

// notice tells those who see any of the records, which may be nil.
func (t *transaction) notice(kind query.Change, records ...*record) {
	t.notices = append(t.notices, notice{kind, func(v *viewer) bool {
		return slices.ContainsFunc(records, func(r *record) bool { return r != nil && v.share(r.Event) != none })
	}})
}

// subscribers holds the channel of each caller of Changes, with its Access.
type subscribers struct {
	mutex    sync.Mutex
	channels map[chan query.Change]query.Access
}

func (s *subscribers) tell(x *Index, notices []notice) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for channel, access := range s.channels {
		v := viewer{x: x, access: access}
		var change query.Change
		for _, n := range notices {
			if change&n.kind == 0 && n.isSeen(&v) {
				change |= n.kind
			}
		}
		if change != 0 {
			signal(channel, change)
		}
	}
}

// signal merges a change with the one that waits in a channel. The caller must hold the subscribers' lock.
func signal(channel chan query.Change, change query.Change) {
	select {
	case waiting := <-channel:
		change |= waiting
	default:
	}
	channel <- change
}

func (r reader) Changes(ctx context.Context) <-chan query.Change {
	s, channel := &r.x.subscribers, make(chan query.Change, 1)
	locked := func(fn func()) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		fn()
	}
	locked(func() {
		if s.channels == nil {
			s.channels = map[chan query.Change]query.Access{}
		}
		s.channels[channel] = r.access
	})
	// The status changes with the passing of time, which no event announces.
	known, _ := r.Status(ctx)
	go func() {
		for ctxtime.Sleep(ctx, r.x.pollInterval) {
			if status, err := r.Status(ctx); err == nil && !slices.Equal(status.Warnings, known.Warnings) {
				known = status
				locked(func() { signal(channel, query.StatusChanged) })
			}
		}
		locked(func() { delete(s.channels, channel) })
		close(channel)
	}()
	return channel
}
