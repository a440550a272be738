//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/notifier/slacktest"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/eventlog"
)

const slackChannel = "alerts"

var services = []string{"watcher", "analyzer", "notifier"}

type pipelineSpec struct {
	name, config            string
	watcherArgs, watcherEnv []string
}

// A pipeline is the three services as separate processes, on a NATS server and a Slack stand-in of their own.
type pipeline struct {
	pipelineSpec
	configFile string
	nats       *cluster.NATS
	slack      *slacktest.Server
	processes  map[string]*cluster.Process
	events     *eventlog.Log
}

// startPipeline returns once the watcher has listed everything, so that what a test does next is seen as it happens.
func startPipeline(ctx context.Context, spec pipelineSpec) (*pipeline, error) {
	dir := filepath.Join(testCluster.Dir, spec.name)
	p := &pipeline{
		pipelineSpec: spec,
		configFile:   dir + ".yaml",
		slack:        slacktest.New(slacktest.Options{}),
		processes:    map[string]*cluster.Process{},
	}
	err := os.WriteFile(p.configFile, []byte(spec.config), 0o600)
	if err != nil {
		return nil, err
	}
	if p.nats, err = cluster.StartNATS(cluster.FreeAddress(), dir); err != nil {
		return nil, err
	}
	for _, service := range services {
		if err := p.start(ctx, service); err != nil {
			return nil, err
		}
	}
	eventsFile := filepath.Join(testCluster.LogDir(), spec.name+"-events.jsonl")
	if p.events, err = eventlog.Consume(ctx, p.nats.ClientURL(), eventsFile); err != nil {
		return nil, err
	}
	return p, cluster.Poll(ctx, func() error {
		for _, beat := range dataOf[*v1.Heartbeat](p.events, event.SourceReported) {
			if beat.GetSynced() {
				return nil
			}
		}
		return fmt.Errorf("the watcher of %s has not finished its first lists", spec.name)
	})
}

// ownPipeline starts a pipeline that ends with the test.
func ownPipeline(t *testing.T, spec pipelineSpec) *pipeline {
	t.Helper()
	p, err := startPipeline(t.Context(), spec)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.close()) })
	return p
}

// confinedTo returns the watcher's flags for seeing one scenario and its instance, and nothing of other tests. They
// give it what the chart's namespaced mode grants, without opt-ins.
func confinedTo(t *testing.T, s *cluster.Scenario, instance *cluster.Instance) []string {
	t.Helper()
	namespaces := fmt.Sprintf("--set=watcher.namespaces={%s,%s}", s.Name, instance.Namespace)
	account, err := chartAccount(t.Context(), s.Name, namespaces)
	require.NoError(t, err)
	return []string{"--kubeconfig", account.Kubeconfig, "--namespace", s.Name, "--namespace", instance.Namespace}
}

func (p *pipeline) start(ctx context.Context, service string) error {
	address := cluster.FreeAddress()
	command := cluster.Command{Name: p.name + "-" + service, Path: binary, Args: []string{
		service, "--nats-url", p.nats.ClientURL(), "--config", p.configFile, "--http-listen", address,
	}}
	switch service {
	case "watcher":
		command.Args, command.Env = append(command.Args, p.watcherArgs...), p.watcherEnv
	case "notifier":
		command.Env = p.slack.Env(slackChannel)
	}
	process, err := testCluster.Run(command)
	if err != nil {
		return err
	}
	p.processes[service] = process
	return process.WaitReady(ctx, testCluster.Serving("http://"+address+"/readyz"))
}

// stop fails if the service has died, or does not end cleanly on SIGTERM.
func (p *pipeline) stop(ctx context.Context, service string) error {
	process := p.processes[service]
	status, err := process.Terminate(ctx)
	if err == nil && status != 0 {
		err = fmt.Errorf("the %s of %s exited with %d on SIGTERM", service, p.name, status)
	}
	if strings.Contains(process.Log(), "panic") {
		err = errors.Join(err, fmt.Errorf("the %s of %s logged a panic", service, p.name))
	}
	return err
}

// without runs the steps while one service is down.
func (p *pipeline) without(t *testing.T, service string, steps func()) {
	t.Helper()
	require.NoError(t, p.stop(t.Context(), service))
	steps()
	require.NoError(t, p.start(t.Context(), service))
}

// close stops the pipeline, and returns an error if a service died or Slack refused a message.
func (p *pipeline) close() error {
	var problems []error
	for _, service := range services {
		problems = append(problems, p.stop(context.Background(), service))
	}
	for _, call := range p.slack.Calls() {
		if call.Error != "" && call.Error != "ratelimited" {
			problems = append(problems, fmt.Errorf("Slack refused %s from %s: %s", call.Method, p.name, call.Error))
		}
	}
	problems = append(problems, p.events.Close())
	p.slack.Close()
	p.nats.Stop()
	return errors.Join(problems...)
}

// onlyMessage waits until the channel holds one message, which has all those words.
func (p *pipeline) onlyMessage(t *testing.T, words ...string) (message slacktest.Message) {
	t.Helper()
	cluster.Eventually(t, func() error {
		messages := p.slack.Messages(slackChannel)
		require.LessOrEqual(t, len(messages), 1, "%s posted more than one message: %+v", p.name, messages)
		if len(messages) == 0 {
			return fmt.Errorf("%s has posted nothing", p.name)
		}
		message = messages[0]
		return mentions(message.Visible, words)
	})
	return message
}

func mentions(text string, words []string) error {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return fmt.Errorf("%q is missing from:\n%s", word, text)
		}
	}
	return nil
}
