// Package gctuner sets GOGC from the rate at which the process allocates.
//
// A fixed GOGC is wrong for a service twice. While it is quiet, which is most of the time, it holds twice its live heap
// to save collections that would cost next to nothing. While it is busy with a small heap, it collects several times a
// second, and each collection delays the events that arrive during it. And when a burst such as a first list is over,
// Go keeps its garbage until the next collection, which a quiet process starts only after two minutes.
package gctuner

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
)

const (
	interval = time.Second
	// intervalsPerCollection is how long the heap should last between two collections.
	intervalsPerCollection = 20
	// minPercent is the least that the heap may grow by.
	minPercent = 10
	// percentStep is the smallest change above that. Each one stops the world for a moment.
	percentStep = 25
	// The heap may grow by Go's default of 100%, or by maxHeadroom bytes if that is more.
	defaultPercent = 100
	maxHeadroom    = 64 << 20
	// minHeap is the size that Go's collector takes a smaller heap to have.
	minHeap = 4 << 20
)

// Run adjusts the collector until ctx ends. It does nothing if the variable GOGC is set.
func Run(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	defer debug.SetGCPercent(defaultPercent)
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	var allocated, allocatedAtLastRelease uint64
	for current := defaultPercent; ctxtime.Sleep(ctx, interval); {
		metrics.Read(samples)
		total, live := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		next := nextPercent(current, total-allocated, live)
		if next != current {
			debug.SetGCPercent(next)
		}
		// The second condition keeps the cost below that of the collections that the allocations cause anyway.
		if next == minPercent && total-allocatedAtLastRelease > max(live/4, minHeap) {
			release()
			allocatedAtLastRelease = total
		}
		allocated, current = total, next
	}
}

// release returns the garbage to the system. It takes two collections to empty a sync.Pool.
func release() {
	runtime.GC()
	debug.FreeOSMemory()
}

// nextPercent returns GOGC for a process that has allocated that many bytes in the last interval. It rises at once and
// falls by half, so that a short lull does not start a collection.
func nextPercent(current int, allocated, live uint64) int {
	live = max(live, minHeap)
	headroom := min(allocated*intervalsPerCollection, max(live, maxHeadroom))
	highest := int(100 * max(live, maxHeadroom) / live)
	percent := min(max(int(100*headroom/live), current/2), highest)
	return max(percent/percentStep*percentStep, minPercent)
}
