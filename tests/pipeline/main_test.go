package pipeline

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/notifier/slacktest"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

// threeKills is a recording in which self-heal of the Application argocd/maps prunes three Testkube Jobs in turn.
var threeKills = inRepository("testdata/recordings/test-jobs-pruned-argocd2/watch.jsonl.gz")

func TestMain(m *testing.M) {
	// These tests mostly wait, so run more of them than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	stack.Main(m)
}

func inRepository(path string) string { return filepath.Join(cluster.RepositoryRoot(), path) }

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// installation is a NATS server with the shipped accounts, not yet started, and a Slack workspace.
type installation struct {
	*stack.Stack
	t     *testing.T
	url   string
	nats  cluster.Command
	slack *slacktest.Server
}

func newInstallation(t *testing.T) *installation {
	t.Helper()
	t.Parallel()
	address := cluster.FreeAddress()
	in := &installation{
		Stack: stack.New(t),
		t:     t,
		url:   "nats://" + address,
		slack: slacktest.Start(t, slacktest.Options{}),
	}
	in.Write("accounts.conf", read(t, inRepository("deploy/nats/accounts.conf")))
	in.nats = in.NATS("nats", address, "include accounts.conf")
	for _, user := range []string{"watcher_hub", "analyzer", "notifier", "console", "operator", "billing"} {
		pair, err := nkeys.CreateUser()
		require.NoError(t, err)
		seed, err := pair.Seed()
		require.NoError(t, err)
		public, err := pair.PublicKey()
		require.NoError(t, err)
		in.Write(user+".nk", string(seed))
		in.nats.Env = append(in.nats.Env, strings.ToUpper(user)+"_NKEY="+public)
	}
	return in
}

// service returns the command for a service with its own credentials. The watcher plays threeKills.
func (in *installation) service(name string, env ...string) cluster.Command {
	command := cluster.Command{Name: name, Args: []string{name, "--nats-url", in.url}}
	user := name
	if name == "watcher" {
		user, command.Args = "watcher_hub", append(command.Args, "--cluster", "hub", "--recording", threeKills)
	}
	command.Env = append(append(in.slack.Env("alerts"), "SYNCSLEUTH_NATS_NKEY="+in.Path(user+".nk")), env...)
	return command
}

func (in *installation) connect(user string, opts ...nats.Option) jetstream.JetStream {
	in.t.Helper()
	key, err := nats.NkeyOptionFromSeed(in.Path(user + ".nk"))
	require.NoError(in.t, err)
	return stack.Connect(in.t, in.url, append(opts, key)...)
}

// expectOneMessage waits until the channel has a single message, and it has that text.
func expectOneMessage(t *testing.T, slack *slacktest.Server, text string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		messages := slack.Messages("alerts")
		require.LessOrEqual(t, len(messages), 1, "%+v", messages)
		if len(messages) == 0 || !strings.Contains(messages[0].Visible, text) {
			return fmt.Errorf("no message with %q in %+v", text, messages)
		}
		return nil
	})
}

func expectInLog(t *testing.T, process *cluster.Process, text string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		if !strings.Contains(process.Log(), text) {
			return fmt.Errorf("no %q in the log", text)
		}
		return nil
	})
}

func expectReady(t *testing.T, address string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		_, err := stack.Get(address, "/readyz")
		return err
	})
}

func stopCleanly(t *testing.T, process *cluster.Process) {
	t.Helper()
	status, err := process.Terminate(t.Context())
	require.NoError(t, err)
	require.Zero(t, status, process.Log())
}
