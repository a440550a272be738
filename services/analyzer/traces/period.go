package traces

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// period is a span's extent. Its end is never before its start.
type period struct{ start, end time.Time }

// between makes a period of two times that may be missing.
func between(now time.Time, start, end *timestamppb.Timestamp) period {
	p := period{now, now}
	if end != nil {
		p = period{end.AsTime(), end.AsTime()}
	}
	if start != nil && start.AsTime().Before(p.end) {
		p.start = start.AsTime()
	}
	return p
}

// clip fits times that were taken by another clock into p. A zero end means p's end.
func (p period) clip(start, end time.Time) period {
	if end.IsZero() {
		end = p.end
	}
	return period{p.nearest(start), p.nearest(end)}
}

func (p period) nearest(t time.Time) time.Time {
	if t.Before(p.start) {
		return p.start
	} else if t.After(p.end) {
		return p.end
	}
	return t
}
