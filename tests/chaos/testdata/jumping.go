// Package jumping is a wall clock that a test can set. The test of clock jumps compiles it into syncsleuth.
package jumping

import (
	"os"
	"sync/atomic"
	"time"
	"unsafe"
)

var offset atomic.Int64

// The file that CLOCK_OFFSET_FILE names holds how far the wall clock is ahead, as a duration.
func init() {
	go func() {
		for ; ; time.Sleep(50 * time.Millisecond) {
			text, _ := os.ReadFile(os.Getenv("CLOCK_OFFSET_FILE"))
			if d, err := time.ParseDuration(string(text)); err == nil {
				offset.Store(int64(d))
			}
		}
	}()
}

// layout is that of time.Time, which has no other way to move the wall clock and leave the monotonic one.
type layout struct {
	wall      uint64
	monotonic int64
	location  *time.Location
}

// Now is time.Now on a machine whose clock has been set.
func Now() time.Time {
	now := time.Now()
	moved := now.Add(time.Duration(offset.Load()))
	(*layout)(unsafe.Pointer(&moved)).monotonic = (*layout)(unsafe.Pointer(&now)).monotonic
	return moved
}

// Since is time.Since.
func Since(t time.Time) time.Duration { return Now().Sub(t) }

// Until is time.Until.
func Until(t time.Time) time.Duration { return t.Sub(Now()) }
