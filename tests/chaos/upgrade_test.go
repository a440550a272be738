//go:build chaos

package chaos

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/client"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

// The replicas of the last release are replaced one by one, in the changelog's order, while incidents go on.
func TestARollingUpgradeFromTheLastRelease(t *testing.T) {
	if testing.Short() {
		t.Skip("only in the long run, since it builds the release")
	}
	t.Parallel()
	release := stack.Release(t)
	s := setup{edit: func(_ *system, command *cluster.Command) { command.Path = release }}.start(t)
	s.Binary()
	natsURL := "--nats-url=nats://" + s.groups["nats"][0].address
	incidents := s.createFound("before")
	s.awaitMessage(incidents[len(incidents)-1])
	const reason = "stored by the release"
	status, err := s.Start(cluster.Command{Name: "silence", Path: release, Args: []string{
		"silence", "add", "application=muted", "--for", "2h", "--reason", reason, natsURL,
	}}).Wait(t.Context())
	require.NoError(t, err)
	require.Zero(t, status)

	upgraded := make(chan struct{})
	go func() {
		defer close(upgraded)
		for _, m := range slices.Concat(s.groups["analyzer"], s.groups["notifier"], s.groups["watcher"]) {
			time.Sleep(5 * time.Second)
			m.command.Path = s.Binary()
			s.stop(m)()
			assert.NoError(t, m.process.WaitReady(t.Context(), func() error {
				_, err := stack.Get(m.health, "/readyz")
				return err
			}))
		}
	}()
	defer func() { <-upgraded }()
	for done := false; !done; {
		select {
		case <-upgraded:
			done = true
		case <-time.After(200 * time.Millisecond):
		}
		incidents = append(incidents, s.createIncident(fmt.Sprint("shop-", len(incidents))))
	}
	muted, last := s.createIncident("muted"), s.createIncident("last")
	s.awaitMessage(last)

	// An offline run would differ in what the release's rules wrote, so each promise is checked by itself.
	var stored streams
	cluster.Eventually(t, func() (err error) {
		if stored, err = s.readStreams(); err != nil {
			return err
		}
		open, err := client.New(s.js).OpenFindings(t.Context())
		return errors.Join(err, stored.matchesBucket(open), stored.hasResults(incidents))
	})
	_, err = stored.checkIncidents(append(incidents, muted, last), nil)
	require.NoError(t, err)
	stored.checkFindings(t)
	ids := map[string]bool{}
	for _, e := range slices.Concat(stored.findings, stored.deploys, stored.runs) {
		assert.False(t, ids[e.ID], "stored twice: %v", e.Data)
		ids[e.ID] = true
	}
	for _, e := range stored.activity {
		assert.NotEqual(t, event.SourceInterrupted, e.Type, "a gap, or a checkpoint that did not load: %v", e.Data)
	}

	mutedID := kills(stored.findings)[muted.name][0]
	isMuted := func(e event.Event) bool { return e.Finding().GetId() == mutedID }
	stored.findings = slices.DeleteFunc(stored.findings, isMuted)
	s.checkSlack(stored)
	assert.Empty(t, s.slack.Entries("alerts")[mutedID], "the release's silence no longer holds")
	assert.Contains(t, s.Run(nil, "silence", "list", natsURL).Stdout, reason)
	assert.Contains(t, s.Run(nil, "explain", "application/argocd/"+incidents[0].name, natsURL).Stdout, "run-killed")
	s.checkAllRun()
	t.Logf("%d incidents, %d finding events and %d run results", len(incidents), len(stored.findings), len(stored.runs))
}

// hasResults requires a final result for each incident's run.
func (stored streams) hasResults(incidents []incident) error {
	finished := map[string]bool{}
	for _, e := range stored.runs {
		if e.Type == event.RunFinished {
			finished[e.Data.(*v1.Run).GetObject().GetName()] = true
		}
	}
	for _, in := range incidents {
		if !finished[in.name] {
			return fmt.Errorf("the run of %s has no result", in.name)
		}
	}
	return nil
}
