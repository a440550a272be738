package cli

import (
	"context"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/console"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/notifier"
	"github.com/syncsleuth/syncsleuth/services/notifier/slacktest"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/datadir"
)

const testToken = "a-token-that-only-these-tests-know"

// connectToStored connects to the NATS that the environment names.
func connectToStored(t *testing.T) *bus.Bus {
	b, err := bus.Connect(withTimeout(t), "test", bus.Options{URL: os.Getenv("SYNCSLEUTH_NATS_URL")})
	require.NoError(t, err)
	t.Cleanup(b.Close)
	return b
}

// serveStored starts a console that takes testToken, and returns its address once it has read what is stored.
func serveStored(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ready, ended := make(chan struct{}), make(chan error, 1)
	opts := console.Options{
		Bus: connectToStored(t), Config: config.Fixed(&config.Config{}), Listener: listener, Token: testToken,
		Ready: func() { close(ready) },
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() { ended <- console.Run(ctx, opts) }()
	select {
	case <-ready:
	case err := <-ended:
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		assert.NoError(t, <-ended)
	})
	t.Setenv(tokenVariable, testToken)
	return "http://" + listener.Addr().String()
}

// ages are what a command counts up to the present, with the padding that their width decides.
var ages = regexp.MustCompile(` +\d+[smh](\d+[sm])?\b| +`)

func TestTheCommandsPrintTheSameThroughAConsole(t *testing.T) {
	storeBadDeploy(t, 0)
	b, slack, now := connectToStored(t), useSlackStandIn(t), time.Now()
	at := func(minutes time.Duration) *timestamppb.Timestamp {
		return timestamppb.New(now.Add(-minutes * time.Minute))
	}
	resolved := func(id string, severity v1.Severity, minutes time.Duration) event.Event {
		return event.Event{ID: id, Type: event.FindingResolved, Time: now, Partition: "default", Data: &v1.Finding{
			Id: id, Revision: 2, Severity: severity, FirstTime: at(30), LastTime: at(20), Summary: "It was broken",
			Resolution: v1.Resolution_RESOLUTION_FIXED, ResolvedAt: at(minutes),
		}}
	}
	require.NoError(t, b.PublishAll(withTimeout(t), []event.Event{
		resolved("eeee01", v1.Severity_SEVERITY_INFO, 2), resolved("eeee02", v1.Severity_SEVERITY_CRITICAL, 3),
		// The run was reported six minutes late.
		{ID: "run", Type: event.RunFinished, Time: now, Partition: "default", Cluster: "prod", Data: &v1.Run{
			Id: "run1", Object: &v1.ObjectRef{Kind: "Job", Namespace: "tests", Name: "smoke"}, Engine: "job",
			Status: v1.RunStatus_RUN_STATUS_FAILED, QueuedAt: at(7), StartedAt: at(7), FinishedAt: at(6),
		}},
	}))
	drained := make(chan struct{})
	go func() {
		// A console knows only what has reached the delivery log.
		defer close(drained)
		assert.Eventually(t, func() bool {
			logged, _ := deliverylog.List(t.Context(), b)
			return len(logged) > 0 && logged[0].State == deliverylog.Parked
		}, time.Minute, 20*time.Millisecond)
	}()
	slack.SetChannel(slacktest.Channel{Name: "alerts", Archived: true})
	require.ErrorContains(t, notifier.Run(withTimeout(t), notifier.Options{Bus: b, Drain: drained}), "is_archived")
	require.Zero(t, runCommand(t, "ack", "4f2a", "--note", "rolling back").status)
	require.Zero(t, runCommand(t, "silence", "add", "application=shop", "--reason", "known").status)
	address, until := serveStored(t), " --until "+now.Add(-time.Minute).Format(time.RFC3339)

	for command, want := range map[string]string{
		"findings":                                   "ago: rolling back]",
		"findings -o json":                           `"acknote":"rolling back"`,
		"findings --open project=retail":             "partial",
		"findings application=none":                  "No findings",
		"explain 4f2a91cf":                           "api has not come up",
		"explain eeee":                               "fits 2 things",
		"explain nothing":                            "list what is",
		"explain argocd/shop":                        "api:2.7",
		"explain argocd/shop -o json":                `"state":"current"`,
		"explain argocd/shop --since 1s":             "Progressing",
		"explain tests/smoke":                        "smoke",
		"explain " + badCommit:                       "not-synced",
		"explain -o json " + badCommit:               `"outcome":"unchanged"`,
		"deploys":                                    "not recovered",
		"deploys --outcome healthy -o json":          "cart",
		"report" + until:                             "50.0%",
		"report --by application -o json" + until:    `"application":"shop"`,
		"report --project none -o json" + until:      `"rows":[]`,
		"report -o csv" + until:                      "retail",
		"runs":                                       "smoke",
		"runs -n tests -o json":                      "run1",
		"runs -n other":                              "No runs",
		"silence list":                               "known",
		"silence list -o json":                       `"reason":"known"`,
		"silence add 4f2a --dry-run --for 1h":        "",
		"silence add project=retail --dry-run":       "It would silence 1 open finding. Nothing was added.",
		"silence add application=shop --dry-run":     "only a part of 1 open finding",
		"silence add abcd --reason x":                "no open or recent finding",
		"silence expire none":                        "no silence in force",
		"deliveries":                                 "is_archived",
		"deliveries 4f2a -o json":                    `"state":"parked"`,
		"deliveries resend 4f2a":                     "1 parked",
		"deliveries resend --destination slack:#nil": "no delivery matches",
		"ack eeee01":                                 "resolved already",
		"ack eeee":                                   "fits 2 things",
		"ack abcd":                                   "no finding is known",
	} {
		direct := runCommand(t, strings.Fields(command)...)
		through := runCommand(t, append(strings.Fields(command), "--console-url", address)...)
		assert.Contains(t, direct.stdout+direct.stderr, want, command)
		direct.stdout, through.stdout = ages.ReplaceAllString(direct.stdout, " "), ages.ReplaceAllString(through.stdout, " ")
		assert.Equal(t, direct, through, command)
	}
}

func TestAckShowsWhoIsOnItUntilItIsTakenBack(t *testing.T) {
	storeBadDeploy(t, 0)
	address := serveStored(t)
	for _, flags := range [][]string{nil, {"--console-url", address}} {
		run := func(args ...string) outcome { return runCommand(t, append(args, flags...)...) }
		before := run("findings").stdout
		assert.Regexp(t, `^\S+ is on 4f2a91cffff\. `, run("ack", "4F2A", "--note", "on it "+hostile).stdout)

		var attributes struct{ Ackby, Acknote, Acktime string }
		require.NoError(t, json.Unmarshal([]byte(run("findings", "-o", "json").stdout), &attributes))
		assert.NotEmpty(t, attributes.Acktime)
		after := run("findings").stdout
		assert.Contains(t, after, "[Acknowledged by "+attributes.Ackby)
		assert.NotContains(t, after, "\x1b")
		assert.Equal(t, strings.Fields(before)[:18], strings.Fields(after)[:18], "the columns stay where they are")

		assert.Equal(t, outcome{stdout: "Nobody is on 4f2a now.\n"}, run("ack", "4f2a", "--undo"))
		assert.NotContains(t, run("findings").stdout, "Acknowledged")
		assert.Contains(t, run("ack", "4f2a", "--undo").stderr, "nobody has acknowledged")
		assert.Contains(t, run("ack", "4f2a", "--note", strings.Repeat("x", 501)).stderr, "at most 500")

		assert.Contains(t, run("silence", "add", "project=retail", "--dry-run").stdout, "4f2a91cf")
		assert.Empty(t, run("silence", "list").stdout)
		var added struct{ ID string }
		text := run("silence", "add", "project=retail", "--reason", "x", "-o", "json").stdout
		require.NoError(t, json.Unmarshal([]byte(text), &added))
		assert.Contains(t, run("findings").stdout, " whole ")
		assert.Zero(t, run("silence", "expire", added.ID).status)
	}
}

func TestWhereTheConsoleAndItsTokenComeFrom(t *testing.T) {
	storeBadDeploy(t, 0)
	address, dir := serveStored(t), t.TempDir()
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("SYNCSLEUTH_CONSOLE_URL", address)
	assert.Zero(t, runCommand(t, "findings").status)

	t.Setenv(tokenVariable, "")
	assert.Contains(t, runCommand(t, "findings").stderr, tokenVariable, "the environment's console wins over its NATS")
	assert.Zero(t, runCommand(t, "findings", "--nats-url", os.Getenv("SYNCSLEUTH_NATS_URL")+",").status)
	assert.Contains(t, runCommand(t, "findings", "--nats-url", "a", "--console-url", "b").stderr, "not both")

	file := filepath.Join(dir, "token")
	require.NoError(t, os.WriteFile(file, []byte("\ufeff"+testToken+"\r\n"), 0o600))
	assert.Zero(t, runCommand(t, "findings", "--console-token-file", file).status)
	mistake := runCommand(t, "findings", "--console-token-file", testToken)
	assert.Equal(t, 1, mistake.status)
	assert.NotContains(t, mistake.stderr, testToken)

	release, err := datadir.Lock(dir)
	require.NoError(t, err)
	defer release()
	withdraw, err := datadir.AnnounceConsole(dir, datadir.Console{URL: address, Token: testToken})
	require.NoError(t, err)
	defer withdraw()
	assert.Zero(t, runCommand(t, "findings").status, "the user of a console needs no token")
}
