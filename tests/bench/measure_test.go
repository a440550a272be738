//go:build bench

package bench

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

type size float64

func (s size) String() string {
	if s < 1<<20 {
		return fmt.Sprintf("%.0f KiB", s/(1<<10))
	}
	if s < 100<<20 {
		return fmt.Sprintf("%.1f MiB", s/(1<<20))
	}
	return fmt.Sprintf("%.0f MiB", s/(1<<20))
}

func procValue(path, key string) string {
	text, _ := os.ReadFile(path)
	if match := regexp.MustCompile(`(?m)^` + key + `\s*:\s*(.*)$`).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}

func processor() string { return procValue("/proc/cpuinfo", "model name") }

// memory sums one of /proc's figures: VmRSS is resident now, and VmHWM at the peak. Pss is VmRSS with each page divided
// among the processes that share it.
func memory(t *testing.T, key string, processes ...*cluster.Process) (sum size) {
	file := "status"
	if key == "Pss" {
		file = "smaps_rollup"
	}
	for _, p := range processes {
		kib, err := strconv.Atoi(strings.TrimSuffix(procValue(fmt.Sprintf("/proc/%d/%s", p.Pid(), file), key), " kB"))
		require.NoError(t, err)
		sum += size(kib << 10)
	}
	return sum
}

func cpuTime(t *testing.T, processes ...*cluster.Process) (sum time.Duration) {
	for _, p := range processes {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Pid()))
		require.NoError(t, err)
		_, rest, _ := strings.Cut(string(stat), ") ")
		// utime and stime, in hundredths of a second.
		for _, field := range strings.Fields(rest)[11:13] {
			ticks, err := strconv.Atoi(field)
			require.NoError(t, err)
			sum += time.Duration(ticks) * 10 * time.Millisecond
		}
	}
	return sum
}

// threadTime is the CPU time of the calling thread, which other work on the machine hardly changes.
func threadTime() time.Duration {
	const rusageThread = 1
	var usage syscall.Rusage
	_ = syscall.Getrusage(rusageThread, &usage) // It fails only for a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// settleTime is how long an idle process gets before its memory is read. A service returns the garbage of a burst to
// the system once it has been quiet for some seconds.
const settleTime = 15 * time.Second

// awaitIdle returns once the processes have used less than a tenth of a core for two seconds.
func awaitIdle(t *testing.T, processes ...*cluster.Process) {
	cluster.Eventually(t, func() error {
		before := cpuTime(t, processes...)
		time.Sleep(2 * time.Second)
		if used := cpuTime(t, processes...) - before; used > 200*time.Millisecond {
			return fmt.Errorf("still busy: %s of CPU in 2 s", used)
		}
		return nil
	})
}

func liveHeap() size {
	var stats runtime.MemStats
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return size(stats.HeapAlloc)
}

func percentile(samples []time.Duration, p float64) time.Duration {
	return slices.Sorted(slices.Values(samples))[int(math.Ceil(p/100*float64(len(samples))))-1]
}

// formatDelays formats the 99th percentile, with the median.
func formatDelays(samples []time.Duration) string {
	format := func(d time.Duration) string {
		if d >= time.Second {
			return fmt.Sprintf("%.1f s", d.Seconds())
		}
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%s (median %s)", format(percentile(samples, 99)), format(percentile(samples, 50)))
}

// pace calls step at that rate per second, and catches up after a delay, so that a stall cannot hide its own cost.
func pace(rate float64, duration time.Duration, step func(n int)) {
	began := time.Now()
	for n := range int(rate * duration.Seconds()) {
		time.Sleep(time.Until(due(began, rate, n)))
		step(n)
	}
}

func due(began time.Time, rate float64, n int) time.Time {
	return began.Add(time.Duration(float64(n) / rate * float64(time.Second)))
}
