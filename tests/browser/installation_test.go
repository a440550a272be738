//go:build e2e

package browser

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/notifier/slacktest"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

// recordings has what the watcher of each cluster plays.
var recordings = map[string]string{"prod": "image-missing-argocd3", "ci": "test-jobs-pruned-argocd2"}

var signingKey = "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))

const settings = `
console:
  argocdURL: https://argocd.example.com
notifier:
  destinations:
    - name: alerts
      slack: {channel: alerts}
    - name: tickets
      webhook: {url: %q, signingKeysFrom: [{env: TICKETS_KEY}]}
  routes:
    - to: [alerts, tickets]
`

// installation is NATS, the four services, a Slack workspace, a webhook, and a browser that is signed in.
type installation struct {
	*stack.Stack
	site, natsURL string
	js            jetstream.JetStream
	slack         *slacktest.Server
	console       *cluster.Process
	chromium      context.Context
	// The webhook refuses every message until accepting is set.
	accepting atomic.Bool
	accepted  atomic.Int32
}

func install(t *testing.T) *installation {
	address := cluster.FreeAddress()
	in := &installation{
		Stack: stack.New(t), site: "http://" + cluster.FreeAddress(), natsURL: "nats://" + address,
		slack: slacktest.Start(t, slacktest.Options{}),
	}
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !in.accepting.Load() {
			http.Error(w, "no such queue", http.StatusBadRequest)
			return
		}
		in.accepted.Add(1)
	}))
	t.Cleanup(webhook.Close)
	in.Write("syncsleuth.yaml", fmt.Sprintf(settings, webhook.URL))
	in.Start(in.NATS("nats", address, ""))
	in.js = stack.Connect(t, in.natsURL)
	in.Start(in.service("analyzer"))
	in.Start(in.service("notifier"))
	in.startConsole()
	in.chromium = startChromium(t)
	return in
}

func (in *installation) service(name string, args ...string) cluster.Command {
	return cluster.Command{
		Name: name, Args: append([]string{name, "--nats-url", in.natsURL, "--config", in.Path("syncsleuth.yaml")}, args...),
		Env: append(in.slack.Env("alerts"), "SYNCSLEUTH_DATA_DIR="+in.Path("data"), "TICKETS_KEY="+signingKey),
	}
}

func (in *installation) startConsole() {
	in.console = in.Start(in.service("console", "--console-listen", strings.TrimPrefix(in.site, "http://")))
}

func (in *installation) signInPath(t *testing.T) (path string) {
	cluster.Eventually(t, func() error {
		result := in.Run([]string{"SYNCSLEUTH_DATA_DIR=" + in.Path("data")}, "console", "link", "--console-url", in.site)
		if result.Status != 0 {
			return fmt.Errorf("console link: %s", result.Stderr)
		}
		path = strings.TrimPrefix(strings.TrimSpace(result.Stdout), in.site)
		return nil
	})
	return path
}

// watch starts the watchers. A recording's heartbeats end with it, so more are sent until the test ends.
func (in *installation) watch(t *testing.T) {
	for name, recording := range recordings {
		file := filepath.Join(cluster.RepositoryRoot(), "testdata/recordings", recording, "watch.jsonl.gz")
		watcher := in.service("watcher", "--cluster", name, "--recording", file)
		watcher.Name += "-" + name
		in.Start(watcher)
	}
	go func() {
		for {
			select {
			case <-t.Context().Done():
				return
			case <-time.After(20 * time.Second):
			}
			for name := range recordings {
				// A heartbeat that is lost shows as a warning on the pages.
				_ = in.tryPublish(t.Context(), name, event.SourceReported, &v1.Heartbeat{Synced: true})
			}
		}
	}()
}

func (in *installation) tryPublish(ctx context.Context, clusterName string, kind event.Type, data proto.Message) error {
	e := event.Event{
		ID: rand.Text(), Type: kind, Time: time.Now(), Partition: "default", Cluster: clusterName, Data: data,
	}
	encoded, err := event.Marshal(e)
	if err != nil {
		return err
	}
	// With the headers of a service's own event, the text counts as redacted and reaches the pages as it is.
	activity, err := in.js.Stream(ctx, event.ActivityStream)
	if err != nil {
		return err
	}
	model, err := activity.GetMsg(ctx, 1)
	if err != nil {
		return err
	}
	maps.DeleteFunc(model.Header, func(name string, _ []string) bool { return !strings.HasPrefix(name, "Syncsleuth-") })
	_, err = in.js.PublishMsg(ctx, &nats.Msg{Subject: e.Subject(), Header: model.Header, Data: encoded})
	return err
}

// publish adds an event of the cluster prod that no recording has.
func (in *installation) publish(t *testing.T, kind event.Type, data proto.Message) {
	t.Helper()
	require.NoError(t, in.tryPublish(t.Context(), "prod", kind, data))
}

func (in *installation) expectInSlack(t *testing.T, text string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		for _, message := range in.slack.Messages("alerts") {
			if strings.Contains(message.Visible, text) {
				return nil
			}
		}
		return fmt.Errorf("no message with %q in %+v", text, in.slack.Messages("alerts"))
	})
}
