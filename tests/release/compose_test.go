//go:build e2e

package release

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

type composeService struct {
	Command     []string
	NetworkMode string `json:"network_mode"`
	Environment map[string]string
	Volumes     []struct{ Type, Source, Target string }
	Ports       []struct {
		HostIP string `json:"host_ip"`
		Target int
	}
}

// localCommand returns the command with the source of each volume in place of its target.
func (s composeService) localCommand(t *testing.T) []string {
	for _, volume := range s.Volumes {
		if volume.Type == "volume" {
			volume.Source = t.TempDir()
		}
		for i, arg := range s.Command {
			if rest, ok := strings.CutPrefix(arg, volume.Target); ok {
				s.Command[i] = volume.Source + rest
			}
		}
	}
	return s.Command
}

// composeUp runs a profile's commands and environment as processes, changing only host names and volumes. NATS is the
// real server with the file's flags. In place of Jaeger, a receiver keeps what it is sent.
func composeUp(t *testing.T, profile string) (processes map[string]*cluster.Process, traces func() string) {
	env := []string{"KUBECONFIG=" + testCluster(t).Admin.Kubeconfig}
	resolved, err := output(command(env, "docker-compose",
		"--env-file", write(t, ".env", ""), "--profile", profile, "config", "--format", "json"))
	require.NoError(t, err)
	var project struct{ Services map[string]composeService }
	require.NoError(t, json.Unmarshal([]byte(resolved), &project))

	var mu sync.Mutex
	var received strings.Builder
	jaeger := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		_, _ = io.Copy(&received, r.Body)
	}))
	t.Cleanup(jaeger.Close)

	natsArgs := project.Services["nats"].localCommand(t)
	opts, err := server.ConfigureOptions(flag.NewFlagSet("nats", flag.ContinueOnError), natsArgs, nil, nil, nil)
	require.NoError(t, err)
	require.Equal(t, 4222, opts.Port)
	require.Equal(t, "127.0.0.1", opts.Host, "any user of the host can reach a container's other addresses")
	assert.True(t, opts.SyncAlways)
	require.Len(t, project.Services["nats"].Ports, 1)
	assert.Contains(t, project.Services["console-port"].Command[0], fmt.Sprint(project.Services["nats"].Ports[0].Target))
	opts.Port, opts.NoSigs = server.RANDOM_PORT, true
	nats, err := server.NewServer(opts)
	require.NoError(t, err)
	nats.Start()
	t.Cleanup(func() { nats.Shutdown(); nats.WaitForShutdown() })
	require.True(t, nats.ReadyForConnections(cluster.WaitTimeout))

	hosts := strings.NewReplacer(
		"//127.0.0.1:4222", "//"+nats.Addr().String(),
		"//jaeger:4318", "//"+jaeger.Listener.Addr().String(),
	)
	processes = map[string]*cluster.Process{}
	for name, service := range project.Services {
		for _, port := range service.Ports {
			assert.True(t, net.ParseIP(port.HostIP).IsLoopback(), "%s is published to the network", name)
		}
		if name == "nats" || name == "jaeger" || name == "console-port" {
			continue
		}
		assert.Equal(t, "service:nats", service.NetworkMode, name)
		var env []string
		for key, value := range service.Environment {
			local := hosts.Replace(value)
			isURL, isLoopback := strings.Contains(local, "//"), strings.Contains(local, "//127.0.0.1:")
			require.True(t, !isURL || isLoopback, "%s names an unknown host", key)
			env = append(env, key+"="+local)
		}
		processes[name] = start(t, env, binary(t), service.localCommand(t)...)
	}
	return processes, func() string {
		mu.Lock()
		defer mu.Unlock()
		return received.String()
	}
}

func TestComposeDemoShowsAFindingAndItsTrace(t *testing.T) {
	processes, traces := composeUp(t, "demo")
	require.NotContains(t, processes, "watcher", "the demo needs a cluster")
	eventuallyContains(t, processes["notifier"].Log, "run-killed", "Prune=false")
	eventuallyContains(t, traces, "syncsleuth-watcher", "syncsleuth-analyzer", "syncsleuth-notifier")
	eventuallyContains(t, processes["console"].Log, "serving the console")
	assert.False(t, processes["demo"].Exited(), "a watcher that falls silent would add a finding")
}

func TestComposeWatchesTheClusterOfTheKubeconfig(t *testing.T) {
	s := testCluster(t).NewScenario(t, "compose")
	app := s.Deploy(cluster.Manual)
	s.Apply(cluster.Job{Name: "smoke", Labels: app.Tracking()}.YAML())
	s.WaitRunning("smoke", "main")

	processes, traces := composeUp(t, "cluster")
	eventuallyContains(t, traces, "syncsleuth.activity.default.in-cluster.run.observed")
	app.Sync("ana", "{prune: true}")
	eventuallyContains(t, processes["notifier"].Log, "run-killed", s.Name)
}
