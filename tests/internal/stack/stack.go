// Package stack runs the syncsleuth binary and NATS servers as real processes on loopback, for the suites that need
// no Argo CD.
package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

var (
	scratch string
	build   = sync.OnceValues(func() (string, error) {
		// With a cold cache, this compiles everything.
		ctx, cancel := context.WithTimeout(context.Background(), 2*cluster.WaitTimeout)
		defer cancel()
		return cluster.BuildBinary(ctx, scratch)
	})
)

// Main is the TestMain of a package that uses a Stack.
func Main(m *testing.M) {
	if config := os.Getenv(natsConfigVariable); config != "" {
		serveNATS(config)
	}
	var err error
	if scratch, err = os.MkdirTemp("", "syncsleuth-stack-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// Stack is the processes of one test. They end with it.
type Stack struct {
	t    *testing.T
	host *cluster.Cluster

	mu        sync.Mutex
	processes map[string]*cluster.Process
}

// New returns an empty Stack. If the test fails, it shows the end of each process's log, and keeps the folder "logs".
func New(t *testing.T) *Stack {
	t.Helper()
	s := &Stack{t: t, host: &cluster.Cluster{Dir: t.TempDir()}, processes: map[string]*cluster.Process{}}
	require.NoError(t, errors.Join(os.Mkdir(s.Path("logs"), 0o700), os.Mkdir(s.Path("tmp"), 0o700)))
	t.Cleanup(func() {
		s.host.Stop()
		if !t.Failed() {
			return
		}
		for name, process := range s.processes {
			log := process.Log()
			t.Logf("the log of %s ends:\n%s", name, log[max(0, len(log)-4000):])
		}
		kept, err := os.MkdirTemp("", "syncsleuth-logs-")
		require.NoError(t, err)
		require.NoError(t, os.CopyFS(kept, os.DirFS(s.Path("logs"))))
		t.Logf("the whole logs are in %s", kept)
	})
	return s
}

// Path names a file in the Stack's own directory.
func (s *Stack) Path(name string) string { return filepath.Join(s.host.Dir, name) }

// Write creates a file in the Stack's own directory, and returns its path.
func (s *Stack) Write(name, text string) string {
	s.t.Helper()
	require.NoError(s.t, os.WriteFile(s.Path(name), []byte(text), 0o600))
	return s.Path(name)
}

// Binary builds syncsleuth, once for all tests.
func (s *Stack) Binary() string {
	s.t.Helper()
	path, err := build()
	require.NoError(s.t, err)
	return path
}

// Start starts a command, which is syncsleuth unless it has a Path. Processes of one name share a log.
func (s *Stack) Start(command cluster.Command) *cluster.Process {
	s.t.Helper()
	if command.Path == "" {
		command.Path = s.Binary()
	}
	process, err := s.host.Run(command)
	require.NoError(s.t, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.processes[command.Name] = process
	return process
}

// Result is how a command ended.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Run runs syncsleuth to its end.
func (s *Stack) Run(env []string, args ...string) Result {
	s.t.Helper()
	name := args[0] + "-" + filepath.Base(s.t.TempDir())
	process := s.Start(cluster.Command{Name: name, Args: args, Env: env, Stdout: s.Path(name)})
	status, err := process.Wait(s.t.Context())
	require.NoError(s.t, err)
	stdout, err := os.ReadFile(s.Path(name))
	require.NoError(s.t, err)
	return Result{status, string(stdout), process.Log()}
}

// Get returns the body of a reply, and an error unless its status is 200.
func Get(address, path string) (string, error) {
	reply, err := (&http.Client{Timeout: time.Minute}).Get("http://" + address + path)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", reply.Status, body)
	}
	return string(body), err
}
