package fixes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/eventlog"
)

// thresholds shortens the rules' waits. An Application is named after its scenario's rule and cause, so most entries
// apply only where the finding is expected.
const thresholds = `
analyzer:
  rules:
    - rule: deploy-failed
      counts: {ends: 2}
      durations: {failing: 10s, waiting: 20s}
    - rule: app-unhealthy
      counts: {ends: 2, applications: 1000}
    - rule: app-unhealthy
      match: {names: ["app-unhealthy-*"]}
      durations: {failing: 10s, waiting: 20s, unhealthy: 15s}
    - {rule: deploy-blocked, match: {names: ["deploy-blocked-*"]}, durations: {blocked: 20s}}
    - {rule: deploy-blocked, match: {names: ["deploy-blocked-revision-*"]}, durations: {blocked: 60s}}
    - {rule: run-killed, durations: {quiet: 45s}}
    - {rule: applicationset-stalled, durations: {for: 30s, rollout: 20s}}
    - {rule: mass-deletion, match: {names: ["mass-deletion-*"]}, counts: {objects: 3}}
    - {rule: deletion-stuck, match: {names: ["deletion-stuck-*"]}, durations: {after: 15s}}
    - {rule: sync-stuck, match: {names: ["sync-stuck-wave-*"]}, durations: {wave: 10s}}
    - {rule: sync-stuck, match: {names: ["sync-stuck-unknown-*"]}, durations: {operation: 15s}}
    - {rule: sync-failed, durations: {render: 5s, retry: 5s}}
    - {rule: sync-loop, match: {names: ["sync-loop-*"]}, counts: {heals: 2}, durations: {outOfSync: 30s}}
    - {rule: argocd-degraded, match: {names: ["argocd-degraded-*"]}, durations: {for: 10s}}
    - {rule: blind, durations: {unreachable: 10s, gap: 1s}}
`

// suite is what all scenarios share.
type suite struct {
	cluster *cluster.Cluster
	binary  string
	sleuth  *sleuth
}

// A sleuth is one `syncsleuth run`, with what it has published.
type sleuth struct {
	command cluster.Command
	nats    *cluster.NATS
	process *cluster.Process
	events  *eventlog.Log
}

// startSleuth returns once the watcher has listed all that it may.
func (s suite) startSleuth(ctx context.Context, name, config string, flags, env []string) (*sleuth, error) {
	dir := filepath.Join(s.cluster.Dir, name)
	if err := os.WriteFile(dir+".yaml", []byte(config), 0o600); err != nil {
		return nil, err
	}
	nats, err := cluster.StartNATS(cluster.FreeAddress(), dir)
	if err != nil {
		return nil, err
	}
	args := append([]string{"run", "--config", dir + ".yaml", "--nats-url", nats.ClientURL(),
		"--http-listen", cluster.FreeAddress(), "--console-listen", "off"}, flags...)
	started := &sleuth{nats: nats, command: cluster.Command{Name: name, Path: s.binary, Args: args, Env: env}}
	if started.process, err = s.cluster.Run(started.command); err != nil {
		return nil, err
	}
	return started, started.process.WaitReady(ctx, func() error {
		if started.events == nil {
			events, err := eventlog.Consume(ctx, nats.ClientURL(), filepath.Join(s.cluster.LogDir(), name+"-events.jsonl"))
			if err != nil {
				return err
			}
			started.events = events
		}
		beats := eventlog.DataOf[*v1.Heartbeat](started.events, event.SourceReported)
		if !slices.ContainsFunc(beats, (*v1.Heartbeat).GetSynced) {
			return errors.New("the watcher has not finished its first lists")
		}
		return nil
	})
}

// terminate fails if the process has died, or does not end cleanly.
func (s *sleuth) terminate() error {
	status, err := s.process.Terminate(context.Background())
	if err == nil && (status != 0 || strings.Contains(s.process.Log(), "panic")) {
		err = fmt.Errorf("%s logged a panic, or exited with %d on SIGTERM", s.command.Name, status)
	}
	return err
}

func (s *sleuth) stop() error {
	defer s.nats.Stop()
	return errors.Join(s.terminate(), s.events.Close())
}
