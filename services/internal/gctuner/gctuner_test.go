package gctuner

import (
	"context"
	"runtime"
	"runtime/metrics"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheHeapGrowsWithTheRateOfAllocation(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		current         int
		allocated, live uint64
		want            int
	}{
		"quiet":                        {25, mib / 10, 100 * mib, 10},
		"steady":                       {25, 3 * mib, 100 * mib, 50},
		"busy with a large heap":       {25, 200 * mib, 500 * mib, 100},
		"busy with a small heap":       {25, 200 * mib, 16 * mib, 400},
		"a lull":                       {400, 0, 16 * mib, 200},
		"a small heap has grown large": {1600, 0, 500 * mib, 100},
		"before the first collection":  {100, 200 * mib, 0, 1600},
	} {
		assert.Equal(t, c.want, nextPercent(c.current, c.allocated, c.live), name)
	}
}

func read(metric string) uint64 {
	samples := []metrics.Sample{{Name: metric}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}

var burst []byte

func TestTheGarbageOfABurstIsReleasedOnce(t *testing.T) {
	t.Setenv("GOGC", "")
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go Run(ctx)
		burst = make([]byte, 64<<20)
		runtime.GC()
		held := uint64(len(burst))
		burst = nil
		time.Sleep(time.Minute)
		assert.Less(t, read("/memory/classes/heap/objects:bytes")+read("/memory/classes/heap/free:bytes"), held/4)

		forced := read("/gc/cycles/forced:gc-cycles")
		time.Sleep(time.Hour)
		assert.Equal(t, forced, read("/gc/cycles/forced:gc-cycles"))
	})
}

func TestTheVariableGOGCWins(t *testing.T) {
	percent := func() uint64 { return read("/gc/gogc:percent") }
	afterAQuietMinute := func(variable string) (reached uint64) {
		t.Setenv("GOGC", variable)
		synctest.Test(t, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			go Run(ctx)
			time.Sleep(time.Minute)
			reached = percent()
		})
		return reached
	}
	assert.Equal(t, percent(), afterAQuietMinute("100"))
	assert.EqualValues(t, minPercent, afterAQuietMinute(""))
}
