//go:build chaos

package chaos

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

var (
	seed          = flag.Uint64("seed", 1, "seed of the faults")
	faultCount    = flag.Int("faults", 200, "number of faults; a tenth of it with -short")
	incidentCount = flag.Int("incidents", 1000, "least number of incidents; a tenth of it with -short")
)

// faultInterval is about how long the suite takes for each fault.
const faultInterval = 1400 * time.Millisecond

func TestFaults(t *testing.T) {
	wantFaults, wantIncidents := *faultCount, *incidentCount
	if testing.Short() {
		wantFaults, wantIncidents = wantFaults/10, wantIncidents/10
	}
	s := startSystem(t)
	s.checkAnalyzerFailover()
	s.checkCutOffNodes()

	var faults []fault
	injected := make(chan struct{})
	go func() {
		defer close(injected)
		faults = s.injectFaults(*seed, wantFaults)
	}()
	defer func() { <-injected }()
	var incidents []incident
	pace := time.NewTicker(time.Duration(wantFaults) * faultInterval / time.Duration(wantIncidents))
	defer pace.Stop()
	for done := false; !done || len(incidents) < wantIncidents; {
		select {
		case <-injected:
			done = true
		case <-pace.C:
		}
		incidents = append(incidents, s.createIncident(fmt.Sprint("shop-", len(incidents))))
	}
	t.Logf("seed %d: %d incidents, %s", *seed, len(incidents), summary(faults))

	s.awaitReady()
	s.awaitKill(s.createIncident("last"))
	stored := s.awaitAgreement()
	missed, err := stored.checkIncidents(incidents, faults)
	assert.NoError(t, err)
	t.Logf("%d of %d incidents were missed", missed, len(incidents))
	stored.checkNoFalseAlarm(t)
	s.checkSlack(stored)
	s.checkAllRun()
}

// checkCutOffNodes parts each NATS node from the others in turn, until an incident has reached Slack. So each service
// is on a node that is cut off at some time. The short run takes only the activity stream's leader.
func (s *system) checkCutOffNodes() {
	nodes := s.groups["nats"]
	first := max(s.leader(event.ActivityStream), 0)
	for i := range nodes {
		node := (first + i) % len(nodes)
		restore, cut := s.disrupt(nodes[node], "cut off"), time.Now()
		healthy := s.js
		s.js = stack.Connect(s.t, nodes[(node+1)%len(nodes)].address)
		in := s.createIncident(fmt.Sprint("without-node-", node))
		s.awaitKill(in)
		took := time.Since(cut)
		s.awaitMessage(in)
		s.t.Logf("with node %d cut off, the next finding came after %.1f s", node, took.Seconds())
		assert.NotEqual(s.t, node, s.leader(event.ActivityStream), "the node is not cut off")
		s.js = healthy
		restore()
		s.awaitReplicas(event.ActivityStream)
		if testing.Short() {
			return
		}
	}
}

// checkAnalyzerFailover freezes the analyzer that owns the partition, and requires the other to take over in time.
func (s *system) checkAnalyzerFailover() {
	s.awaitKill(s.createIncident("first"))
	i := slices.IndexFunc(s.groups["analyzer"], func(m *replica) bool {
		metrics, _ := stack.Get(m.health, "/metrics")
		return strings.Contains(metrics, `syncsleuth_analyzer_partition_owned{partition="default"} 1`)
	})
	require.GreaterOrEqual(s.t, i, 0, "no analyzer owns the partition")
	owner := s.groups["analyzer"][i].process

	require.NoError(s.t, owner.Signal(syscall.SIGSTOP))
	frozen := time.Now()
	s.awaitKill(s.createIncident("during-the-takeover"))
	took := time.Since(frozen)
	s.t.Logf("the next finding came %.1f s after the partition's owner froze", took.Seconds())
	require.NoError(s.t, owner.Signal(syscall.SIGCONT))
	cluster.Eventually(s.t, func() error {
		if !strings.Contains(owner.Log(), "another replica took the partition") {
			return errors.New("the old owner has not noticed")
		}
		return nil
	})
	// The short run may share its machine with other work, so it does not check the time.
	if !testing.Short() {
		assert.Less(s.t, took, 15*time.Second)
	}
}

// awaitKill waits for an incident's finding.
func (s *system) awaitKill(in incident) {
	s.t.Helper()
	cluster.Eventually(s.t, func() error {
		findings, err := stack.Stored(s.t.Context(), s.js, event.FindingsStream)
		if err == nil && len(kills(findings)[in.name]) == 0 {
			time.Sleep(200 * time.Millisecond)
			err = fmt.Errorf("no finding for %s", in.name)
		}
		return err
	})
}

// kills returns the ids of the run-killed findings of each Application.
func kills(findings []event.Event) map[string][]string {
	ids := map[string][]string{}
	for _, e := range findings {
		if f := e.Data.(*v1.Finding); e.Type == event.FindingOpened && f.GetRule() == "run-killed" {
			name := f.GetApplications()[0].GetName()
			ids[name] = append(ids[name], f.GetId())
		}
	}
	return ids
}

func summary(faults []fault) string {
	counts := map[string]int{}
	for _, f := range faults {
		counts[f.group+" "+f.kind]++
		if f.leader {
			counts["of a stream's leader"]++
		}
		if f.both {
			counts["of two at once"]++
		}
	}
	return fmt.Sprintf("%d faults %v", len(faults), counts)
}
