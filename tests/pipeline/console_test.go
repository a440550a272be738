package pipeline

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

func TestTheConsoleWorksWithItsOwnNATSUserAndCanDoNoMore(t *testing.T) {
	in := newInstallation(t)
	address, dir := cluster.FreeAddress(), in.Path("console-dir")
	command := in.service("console")
	command.Args = append(command.Args, "--console-listen", address, "--console-dir", dir)
	// It starts before there are streams, which it may not create.
	server, console := in.Start(in.nats), in.Start(command)
	expectInLog(t, console, "serving the console")
	expectInLog(t, in.Start(in.service("analyzer")), "analyzing")
	for _, name := range []string{"notifier", "watcher"} {
		in.Start(in.service(name))
	}
	_, token, _ := strings.Cut(strings.TrimSpace(in.Run(nil, "console", "link", "--console-dir", dir).Stdout), "token=")

	// await repeats a GET, or a call of the API, until the answer matches the pattern. It returns the match.
	await := func(path, request, pattern string) (match []string) {
		t.Helper()
		method := http.MethodGet
		if request != "" {
			method, path = http.MethodPost, "/syncsleuth.console.v1.ConsoleService/"+path
		}
		cluster.Eventually(t, func() error {
			r, err := http.NewRequestWithContext(t.Context(), method, "http://"+address+path, strings.NewReader(request))
			require.NoError(t, err)
			r.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
			reply, err := http.DefaultClient.Do(r)
			require.NoError(t, err)
			defer reply.Body.Close()
			text, err := io.ReadAll(reply.Body)
			if match = regexp.MustCompile(pattern).FindStringSubmatch(string(text)); match == nil || reply.StatusCode != 200 {
				return fmt.Errorf("%s: no %s in %s %s", path, pattern, reply.Status, text)
			}
			return err
		})
		return match
	}
	expectOneMessage(t, in.slack, "Prune=false")
	id := await("/", "", `/findings/(\w+)`)[1]
	await("/findings/"+id, "", "#alerts")
	await(await("/runs", "", `/runs/\w+`)[0], "", "maps")
	await("/status", "", "hub")
	await("Acknowledge", fmt.Sprintf(`{"findingId": %q, "note": "looking into it"}`, id), "looking into it")
	expectOneMessage(t, in.slack, "looking into it")
	silence := await("CreateSilence", `{"matchers": ["rule=sync-loop"], "duration": "3600s", "reason": "known"}`,
		`"id":\s*"(\w+)"`)[1]
	await("ExpireSilence", fmt.Sprintf(`{"id": %q}`, silence), "")
	await("ResendDeliveries", fmt.Sprintf(`{"findingIds": [%q]}`, id), "")
	assert.NotContains(t, server.Log(), "Violation")

	conn, expectRefusal := connectWithRefusalCheck(t, func(opt nats.Option) *nats.Conn {
		return in.connect("console", opt).Conn()
	})
	for _, subject := range []string{
		"syncsleuth.findings.default._.critical.blind", "syncsleuth.activity.default.hub.sync.finished",
		"$KV.SYNCSLEUTH_OPEN.x", "$KV.SYNCSLEUTH_DELIVERY_LOG.x", "$JS.API.STREAM.PURGE.SYNCSLEUTH_FINDINGS",
		"$JS.API.DIRECT.GET.KV_SYNCSLEUTH_DELIVERIES.x", "$JS.API.CONSUMER.CREATE.KV_SYNCSLEUTH_DELIVERIES.x",
	} {
		expectRefusal(subject, conn.Publish(subject, nil))
	}
}
