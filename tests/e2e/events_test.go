//go:build e2e

package e2e

import (
	"google.golang.org/protobuf/proto"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/internal/eventlog"
)

// Short names for what nearly every test uses.
var (
	about    = eventlog.About
	describe = eventlog.Describe
	kindOf   = eventlog.KindOf
	latest   = eventlog.Latest
	textOf   = eventlog.TextOf
)

func dataOf[T proto.Message](log *eventlog.Log, types ...event.Type) []T {
	return eventlog.DataOf[T](log, types...)
}
