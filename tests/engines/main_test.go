//go:build engines

package engines

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/eventlog"
)

var (
	testCluster *cluster.Cluster
	// byLabel is an instance that tracks by label. The cluster's own has its release's default.
	byLabel *cluster.Instance
	// sleuths must both tell the same story. One has only the default inputs, and one the audit log and pod logs too.
	sleuths []*sleuth
)

const (
	shortThresholds = `
analyzer:
  rules:
    - {rule: run-failed, durations: {cannot-start: 45s}}
    - {rule: deploy-failed, durations: {failing: 20s}}
`
	allLogs = `logs: {engines: ["*"], namespaces: ["*"]}`
)

func TestMain(m *testing.M) {
	ingest, token := cluster.FreeAddress(), rand.Text()
	audit := &cluster.AuditWebhook{URL: "https://" + ingest + "/v1/audit", Token: token}
	cluster.Suite{
		Start:   cluster.StartAll,
		Options: cluster.Options{AuditWebhook: audit, DefaultTracking: true, Engines: cluster.Engines},
		SetUp: func(ctx context.Context, c *cluster.Cluster, binary string) (err error) {
			testCluster = c
			if byLabel, err = c.StartLabelInstance(ctx, "argocd-by-label"); err != nil {
				return err
			}
			return startSleuths(ctx, binary, ingest, token)
		},
		TearDown: func() (err error) {
			for _, s := range sleuths {
				err = errors.Join(err, s.stop())
			}
			return err
		},
	}.Main(m)
}

// A sleuth is one `syncsleuth run`, with what it has published.
type sleuth struct {
	name    string
	process *cluster.Process
	events  *eventlog.Log
}

func startSleuths(ctx context.Context, binary, ingest, token string) error {
	if err := testCluster.Admin.Apply(ctx, "", cluster.Namespace("syncsleuth")); err != nil {
		return err
	}
	account, err := testCluster.ChartAccount(ctx, "syncsleuth", "--set=watcher.readLogs=true")
	if err != nil {
		return err
	}
	serving, err := testCluster.CA.Issue("syncsleuth-ingest")
	if err != nil {
		return err
	}
	run := []string{"run", "--kubeconfig", account.Kubeconfig}
	return errors.Join(
		startSleuth(ctx, cluster.Command{Name: "plain", Path: binary, Args: run}, shortThresholds),
		startSleuth(ctx, cluster.Command{
			Name: "audited", Path: binary, Env: []string{"SYNCSLEUTH_INGEST_TOKEN=" + token},
			Args: slices.Concat(run, []string{
				"--ingest-listen", ingest, "--ingest-tls-cert", serving.CertFile, "--ingest-tls-key", serving.KeyFile,
			}),
		}, shortThresholds+allLogs))
}

// startSleuth returns once the watcher has listed everything.
func startSleuth(ctx context.Context, command cluster.Command, config string) (err error) {
	s := &sleuth{name: command.Name}
	dir, address := filepath.Join(testCluster.Dir, s.name), cluster.FreeAddress()
	if err := os.WriteFile(dir+".yaml", []byte(config), 0o600); err != nil {
		return err
	}
	command.Args = append(command.Args, "--config", dir+".yaml", "--data-dir", dir,
		"--nats-listen", address, "--http-listen", cluster.FreeAddress(), "--console-listen", "off")
	if s.process, err = testCluster.Run(command); err != nil {
		return err
	}
	eventsFile := filepath.Join(testCluster.LogDir(), s.name+"-events.jsonl")
	sleuths = append(sleuths, s)
	return s.process.WaitReady(ctx, func() error {
		if s.events == nil {
			key, err := nats.NkeyOptionFromSeed(filepath.Join(dir, "credentials", "owner.nk"))
			if err != nil {
				return err
			}
			if s.events, err = eventlog.Consume(ctx, "nats://"+address, eventsFile, key); err != nil {
				return err
			}
		}
		if !slices.ContainsFunc(eventlog.DataOf[*v1.Heartbeat](s.events, event.SourceReported), (*v1.Heartbeat).GetSynced) {
			return errors.New("the watcher has not finished its first lists")
		}
		return nil
	})
}

func (s *sleuth) stop() error {
	problems := s.events.Close()
	status, err := s.process.Terminate(context.Background())
	if err == nil && (status != 0 || strings.Contains(s.process.Log(), "panic")) {
		err = fmt.Errorf("%s logged a panic, or exited with %d on SIGTERM", s.name, status)
	}
	return errors.Join(problems, err)
}

// start runs an engine's controller until the test and its parallel subtests have ended.
func start(t *testing.T, engine *cluster.Engine) {
	t.Helper()
	t.Parallel()
	controller, err := testCluster.StartEngine(t.Context(), engine)
	require.NoError(t, err)
	t.Cleanup(controller.Kill)
	t.Run("listens on loopback only", func(t *testing.T) { assertLoopbackOnly(t, controller) })
}

// scenario runs a parallel subtest in a namespace that is named after it.
func scenario(t *testing.T, name string, test func(*testing.T, *cluster.Scenario)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t, testCluster.NewScenario(t, name))
	})
}
