//go:build chaos

package chaos

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
)

// startUp is how long a watcher may take to watch again after a fault.
const startUp = 10 * time.Second

// accountsFor wants one finding for each incident. It lets one be missed only if both watchers were struck then, and a
// gap was reported for it.
func (o outcome) accountsFor(incidents []incident, faults []fault) (missed int, err error) {
	found := kills(o.findings)
	for _, in := range incidents {
		during := func(from, to time.Time) bool { return in.to.After(from) && in.from.Before(to) }
		unwatched := func(f fault) bool {
			return f.group == "watcher" && f.both && during(f.from.Add(-startUp), f.to.Add(startUp))
		}
		reported := func(e event.Event) bool {
			gap, ok := e.Data.(*v1.Gap)
			return ok && during(gap.GetFrom().AsTime(), gap.GetTo().AsTime())
		}
		problem := ""
		switch n := len(found[in.name]); {
		case n > 1:
			problem = fmt.Sprintf("has %d findings", n)
		case n == 1:
		case !slices.ContainsFunc(faults, unwatched):
			problem = "was missed while a watcher lived"
		case !slices.ContainsFunc(o.activity, reported):
			problem = "was missed in no reported gap"
		}
		if len(found[in.name]) == 0 {
			missed++
		}
		if problem != "" {
			err = errors.Join(err, fmt.Errorf("%s at %s %s", in.name, in.from.Format(time.StampMilli), problem))
		}
	}
	return missed, err
}

// A watcher resumes where the last one stopped, so the faults alone hardly ever give the check a miss to judge.
func TestOnlyAReportedOutageExcusesAMiss(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	gap := func(from, to int64) []event.Event {
		return []event.Event{{Data: &v1.Heartbeat{}}, {Data: &v1.Gap{From: timestamppb.New(at(from)), To: timestamppb.New(at(to))}}}
	}
	struck := func(group string, both bool, from, to int64) []fault {
		return []fault{{group: group, both: both, from: at(from), to: at(to)}}
	}
	kill := func(name string) event.Event {
		return event.Event{Type: event.FindingOpened, Data: &v1.Finding{Rule: "run-killed", Applications: []*v1.ApplicationRef{{Name: name}}}}
	}
	outage := struck("watcher", true, 95, 105)
	for name, tt := range map[string]struct {
		outcome outcome
		faults  []fault
		missed  int
		want    string
	}{
		"found":                     {outcome{findings: []event.Event{kill("shop")}}, nil, 0, ""},
		"found twice":               {outcome{findings: []event.Event{kill("shop"), kill("shop")}}, nil, 0, "has 2 findings"},
		"only another was found":    {outcome{findings: []event.Event{kill("other")}}, nil, 1, "while a watcher lived"},
		"missed in a gap":           {outcome{activity: gap(95, 105)}, outage, 1, ""},
		"no gap was reported":       {outcome{}, outage, 1, "in no reported gap"},
		"the gap ended before":      {outcome{activity: gap(90, 99)}, outage, 1, "in no reported gap"},
		"the gap began after":       {outcome{activity: gap(102, 110)}, outage, 1, "in no reported gap"},
		"one watcher was struck":    {outcome{activity: gap(95, 105)}, struck("watcher", false, 95, 105), 1, "while a watcher lived"},
		"the analyzers were struck": {outcome{activity: gap(95, 105)}, struck("analyzer", true, 95, 105), 1, "while a watcher lived"},
		"the outage was long over":  {outcome{activity: gap(95, 105)}, struck("watcher", true, 70, 80), 1, "while a watcher lived"},
	} {
		t.Run(name, func(t *testing.T) {
			missed, err := tt.outcome.accountsFor([]incident{{"shop", at(100), at(101)}}, tt.faults)
			assert.Equal(t, tt.missed, missed)
			if tt.want == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, tt.want)
			}
		})
	}
}
