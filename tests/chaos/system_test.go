//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/notifier/slacktest"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

const natsNodes = 3

// replica is one process of a service or one NATS node. Faults are injected into it.
type replica struct {
	command cluster.Command
	process *cluster.Process
	// proxy and health, the address of /readyz and /metrics, are unset for a NATS node.
	proxy  *proxy
	health string
	// address is where a NATS node takes clients.
	address string
}

// system is an API server, three NATS nodes, two replicas of each service, and Slack.
type system struct {
	*stack.Stack
	t       *testing.T
	cluster *cluster.Cluster
	slack   *slacktest.Server
	js      jetstream.JetStream
	// groups holds the replicas under nats, watcher, analyzer and notifier.
	groups map[string][]*replica
	routes *routes
}

// setup says how a system departs from the usual one.
type setup struct {
	// single runs one NATS server, and one replica of each service.
	single bool
	// beforeNATS, if set, prepares the servers' directories.
	beforeNATS func(*system)
	// edit, if set, changes each service's command.
	edit func(*system, *cluster.Command)
}

func startSystem(t *testing.T) *system {
	t.Helper()
	return setup{}.start(t)
}

func (o setup) start(t *testing.T) *system {
	t.Helper()
	s := &system{t: t, slack: slacktest.Start(t, slacktest.Options{}), groups: map[string][]*replica{}}
	s.cluster = startCluster(t)
	s.Stack = stack.New(t)
	if o.beforeNATS != nil {
		o.beforeNATS(s)
	}
	start, replicas := s.startNATS, 2
	if o.single {
		start, replicas = s.startSingleNATS, 1
	}
	nodes := start()
	for _, service := range []string{"watcher", "analyzer", "notifier"} {
		for i := range replicas {
			m := &replica{proxy: newProxy(t, nodes), health: cluster.FreeAddress()}
			m.command = cluster.Command{
				Name: fmt.Sprint(service, "-", i),
				Args: []string{
					service, "--nats-url", strings.Join(m.proxy.urls, ","), "--nats-replicas", strconv.Itoa(len(nodes)),
					"--http-listen", m.health,
				},
				Env: append(s.slack.Env("alerts"), "KUBECONFIG="+s.cluster.Admin.Kubeconfig),
			}
			if o.edit != nil {
				o.edit(s, &m.command)
			}
			m.process = s.Start(m.command)
			s.groups[service] = append(s.groups[service], m)
		}
	}
	s.awaitReady()
	return s
}

func startCluster(t *testing.T) *cluster.Cluster {
	t.Helper()
	c, err := cluster.Start(t.Context(), cluster.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Remove()) })
	require.NoError(t, c.InstallArgoCRDs(t.Context()))
	_, err = c.InstallInstance(t.Context(), "argocd")
	require.NoError(t, err)
	require.NoError(t, c.Admin.Apply(t.Context(), "", cluster.Namespace(namespace)))
	return c
}

func (s *system) startNATS() (nodes []string) {
	s.routes = &routes{cut: map[pair]bool{}, conns: map[pair][]net.Conn{}}
	var own, advertised, urls []string
	for i := range natsNodes {
		nodes, own = append(nodes, cluster.FreeAddress()), append(own, cluster.FreeAddress())
		advertised = append(advertised, s.routes.listen(s.t, i, own[i]))
		urls = append(urls, strconv.Quote("nats://"+advertised[i]))
	}
	for i, node := range nodes {
		// A node or a service that learnt the nodes' own addresses would bypass its proxy.
		others := slices.Delete(slices.Clone(urls), i, i+1)
		s.startNode(node, fmt.Sprintf("cluster { name: chaos, listen: %q, advertise: %q, routes: [%s], no_advertise: true }",
			own[i], advertised[i], strings.Join(others, ",")))
	}
	s.js = stack.Connect(s.t, strings.Join(nodes, ","), nats.PingInterval(time.Second))
	return nodes
}

func (s *system) startSingleNATS() (nodes []string) {
	node := cluster.FreeAddress()
	s.startNode(node, "")
	s.js = stack.Connect(s.t, node)
	return []string{node}
}

func (s *system) startNode(address, config string) {
	m := &replica{command: s.NATS(fmt.Sprint("nats-", len(s.groups["nats"])), address, config), address: address}
	m.process = s.Start(m.command)
	s.groups["nats"] = append(s.groups["nats"], m)
}

// stop ends a replica as Kubernetes would, and returns a function that starts it again.
func (s *system) stop(m *replica) (start func()) {
	s.t.Helper()
	_, err := m.process.Terminate(s.t.Context())
	assert.NoError(s.t, err)
	return func() { m.process = s.Start(m.command) }
}

// awaitLog waits until a replica has logged a text.
func (s *system) awaitLog(m *replica, text string) {
	s.t.Helper()
	cluster.Eventually(s.t, func() error {
		if !strings.Contains(m.process.Log(), text) {
			return fmt.Errorf("%s has not logged %q", m.command.Name, text)
		}
		return nil
	})
}

func (s *system) awaitReady() {
	s.t.Helper()
	for _, group := range s.groups {
		for _, m := range group {
			if m.health != "" {
				require.NoError(s.t, m.process.WaitReady(s.t.Context(), func() error {
					_, err := stack.Get(m.health, "/readyz")
					return err
				}))
			}
		}
	}
}

// leader returns the index of the node that leads a stream, or -1 during an election.
func (s *system) leader(name string) int {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Second)
	defer cancel()
	node := -1
	if stream, err := s.js.Stream(ctx, name); err == nil {
		_, _ = fmt.Sscanf(stream.CachedInfo().Cluster.Leader, "nats-%d", &node)
	}
	return node
}
