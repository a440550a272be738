//go:build chaos

package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/client"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

// streams holds the events of each stream at the end of the test.
type streams struct{ activity, findings, deploys, runs []event.Event }

// latest returns each finding in its last state.
func (stored streams) latest() map[string]*v1.Finding {
	latest := map[string]*v1.Finding{}
	for _, e := range stored.findings {
		f := e.Data.(*v1.Finding)
		latest[f.GetId()] = f
	}
	return latest
}

func (s *system) readStreams() (stored streams, err error) {
	var errs [4]error
	stored.activity, errs[0] = stack.Stored(s.t.Context(), s.js, event.ActivityStream)
	stored.findings, errs[1] = stack.Stored(s.t.Context(), s.js, event.FindingsStream)
	stored.runs, errs[2] = stack.Stored(s.t.Context(), s.js, event.RunsStream)
	stored.deploys, errs[3] = stack.Stored(s.t.Context(), s.js, event.DeploysStream)
	return stored, errors.Join(errs[:]...)
}

// awaitAgreement waits until the stored output equals what a new rule engine makes of the stored activity.
// It polls because heartbeats keep arriving between the reads of the streams. A loss or a duplicate never passes.
func (s *system) awaitAgreement() (stored streams) {
	s.t.Helper()
	cluster.Eventually(s.t, func() (err error) {
		time.Sleep(time.Second)
		if stored, err = s.readStreams(); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
		defer cancel()
		open, err := client.New(s.js).OpenFindings(ctx)
		if err != nil {
			return err
		}
		return errors.Join(stored.matchesOfflineRun(), stored.matchesBucket(open))
	})
	s.save("activity", stored.activity)
	s.save("findings", stored.findings)
	rules := map[string]int{}
	for _, f := range stored.latest() {
		rules[f.GetRule()+"/"+f.GetCause()]++
	}
	s.t.Logf("%d activity events gave the same %d finding events and %d run results as an offline run, none twice: %v",
		len(stored.activity), len(stored.findings), len(stored.runs), rules)
	return stored
}

// save writes events beside the logs, which a failed test keeps.
func (s *system) save(name string, events []event.Event) {
	var lines strings.Builder
	for _, e := range events {
		line, err := event.Marshal(e)
		require.NoError(s.t, err)
		lines.Write(append(line, '\n'))
	}
	s.Write("logs/"+name+".jsonl", lines.String())
}

func (stored streams) matchesOfflineRun() error {
	want := map[string]event.Event{}
	offline := analyzer.NewOffline(analyzer.OfflineOptions{})
	for _, activity := range stored.activity {
		activity.Data = proto.Clone(activity.Data)
		for _, e := range offline.Apply(activity) {
			want[e.ID] = e
		}
	}
	revisions := map[string]uint32{}
	for _, e := range slices.Concat(stored.findings, stored.deploys, stored.runs) {
		if !proto.Equal(want[e.ID].Data, e.Data) {
			return fmt.Errorf("stored twice, or not as in an offline run:\n%v\nwant\n%v", e.Data, want[e.ID].Data)
		}
		delete(want, e.ID)
		if f, ok := e.Data.(*v1.Finding); ok {
			revisions[f.GetId()]++
			if revisions[f.GetId()] != f.GetRevision() {
				return fmt.Errorf("stored out of order: %v", f)
			}
		}
	}
	for _, e := range want {
		return fmt.Errorf("%d events are missing, such as %v", len(want), e.Data)
	}
	return nil
}

func (stored streams) matchesBucket(open []*v1.Finding) error {
	want := stored.latest()
	maps.DeleteFunc(want, func(_ string, f *v1.Finding) bool {
		return f.GetResolution() != v1.Resolution_RESOLUTION_UNSPECIFIED
	})
	differs := func(f *v1.Finding) bool { return !proto.Equal(f, want[f.GetId()]) }
	if len(open) != len(want) || slices.ContainsFunc(open, differs) {
		return fmt.Errorf("the %d findings in the bucket are not the %d that are open", len(open), len(want))
	}
	return nil
}

// awaitFindings returns the stored findings, without the other streams, once they pass a check.
func (s *system) awaitFindings(check func(streams) error) (stored streams) {
	s.t.Helper()
	cluster.Eventually(s.t, func() (err error) {
		if stored.findings, err = stack.Stored(s.t.Context(), s.js, event.FindingsStream); err != nil {
			return err
		}
		return check(stored)
	})
	return stored
}

// awaitMessage waits until Slack shows an incident's finding.
func (s *system) awaitMessage(in incident) {
	s.t.Helper()
	s.awaitFindings(func(stored streams) error {
		if ids := kills(stored.findings)[in.name]; len(ids) == 0 || len(s.slack.Entries("alerts")[ids[0]]) == 0 {
			return fmt.Errorf("no message for %s", in.name)
		}
		return nil
	})
}

// awaitReplicas waits until every node's copy of a stream is up to date.
func (s *system) awaitReplicas(name string) {
	s.t.Helper()
	cluster.Eventually(s.t, func() error {
		stream, err := s.js.Stream(s.t.Context(), name)
		if err != nil {
			return err
		}
		behind := func(peer *jetstream.PeerInfo) bool { return !peer.Current }
		if info := stream.CachedInfo().Cluster; info.Leader == "" || slices.ContainsFunc(info.Replicas, behind) {
			return fmt.Errorf("a replica of %s is behind", name)
		}
		return nil
	})
}

// checkFindings requires each finding's revisions to follow each other, with none twice, and no finding but those of
// the incidents and of the given rules.
func (stored streams) checkFindings(t *testing.T, rules ...string) {
	t.Helper()
	revisions := map[string]uint32{}
	for _, e := range stored.findings {
		f := e.Finding()
		revisions[f.GetId()]++
		assert.Equal(t, revisions[f.GetId()], f.GetRevision(), "lost or repeated: %s", f.GetSummary())
		assert.Contains(t, append(rules, "run-killed"), f.GetRule(), "a wrong finding: %s", f.GetSummary())
	}
}

// checkNoFalseAlarm requires that no finding was retracted, and that the analyzer reported no loss of activity. Only a
// watcher's gap names a cluster.
func (stored streams) checkNoFalseAlarm(t *testing.T) {
	t.Helper()
	for _, f := range stored.latest() {
		assert.NotEqual(t, v1.Resolution_RESOLUTION_RETRACTED, f.GetResolution(), f.GetSummary())
	}
	for _, e := range stored.activity {
		assert.False(t, e.Type == event.SourceInterrupted && e.Cluster == "", "nothing was lost, but: %v", e.Data)
	}
}

// checkWhole waits for a last incident, and then requires that no earlier one was missed or repeated.
func (s *system) checkWhole(incidents []incident, faults []fault, rules ...string) streams {
	s.t.Helper()
	s.awaitKill(s.createIncident("last"))
	stored := s.awaitAgreement()
	_, err := stored.checkIncidents(incidents, faults)
	assert.NoError(s.t, err)
	stored.checkFindings(s.t, rules...)
	s.checkSlack(stored)
	s.checkAllRun()
	return stored
}

func (s *system) checkAllRun() {
	s.t.Helper()
	for _, group := range s.groups {
		for _, m := range group {
			assert.False(s.t, m.process.Exited(), "%s ended by itself", m.command.Name)
		}
	}
}

func (s *system) checkSlack(stored streams) {
	s.t.Helper()
	cluster.Eventually(s.t, func() error {
		time.Sleep(time.Second)
		entries := s.slack.Entries("alerts")
		var problems []error
		for id, f := range stored.latest() {
			// A finding that is superseded before it is sent is never sent.
			superseded := f.GetResolution() == v1.Resolution_RESOLUTION_SUPERSEDED
			optional := superseded || f.GetSeverity() < v1.Severity_SEVERITY_WARNING
			if places := len(entries[id]); places > 1 || places == 0 && !optional {
				problems = append(problems, fmt.Errorf("finding %s (%s) shows in %d places", id, f.GetRule(), places))
			}
		}
		return errors.Join(problems...)
	})
	s.t.Logf("each finding shows once, in %d Slack messages", len(s.slack.Messages("alerts")))
}
