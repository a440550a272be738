package syncwindow_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/syncwindow"
)

func FuzzWindow(f *testing.F) {
	f.Add(true, "0 22 * * 1-5", "8h", "Europe/Berlin", "*", uint32(0))
	f.Add(false, "* * * * *", "1m", "", "{shop,cart}", uint32(7_000_000))
	f.Add(true, "0 0 30 2 *", "-1h", "Local", "s[a-z]?p", uint32(1))
	f.Add(false, "TZ=UTC */5 1,2 ? JAN sun", "2562047h", "../x", "sh**", uint32(1))
	f.Fuzz(func(t *testing.T, deny bool, schedule, duration, zone, pattern string, seconds uint32) {
		window := &v1.SyncWindow{
			Kind: "allow", Schedule: schedule, Duration: duration, TimeZone: zone, Applications: []string{pattern, "shop"},
		}
		if deny {
			window.Kind = "deny"
		}
		app := &v1.Application{Object: &v1.Object{Ref: &v1.ObjectRef{Name: "shop"}}}
		windows := syncwindow.Of(&v1.AppProject{SyncWindows: []*v1.SyncWindow{window}}, app)
		require.Len(t, windows, 1)

		at := time.Date(2026, 1, 1, 0, 0, int(seconds%(1<<26)), 0, time.UTC)
		change := windows.NextChange(at)
		require.True(t, change.IsZero() || change.After(at), "a timer for %s would never let time pass", change)
		if opening := windows.NextOpening(at); !opening.IsZero() {
			require.False(t, opening.Before(at))
			require.Empty(t, windows.Blocking(opening))
			require.NoError(t, windows[0].Err, "Argo CD allows no sync under a window that it cannot parse")
		}
	})
}
