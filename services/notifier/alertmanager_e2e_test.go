//go:build e2e

package notifier

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

type seenAlert struct {
	Status      string
	Labels      map[string]string
	Annotations map[string]string
	EndsAt      time.Time
}

func TestARealAlertmanagerFiresAndResolves(t *testing.T) {
	h := newHarness(t, fast)
	var paged lockedBuffer
	pager := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var notification struct{ Alerts []seenAlert }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&notification))
		for _, a := range notification.Alerts {
			fmt.Fprintln(&paged, a.Status, a.Labels["severity"])
		}
	}))
	t.Cleanup(pager.Close)
	address := startAlertmanager(h, pager.URL)
	h.configure("destinations: [{name: pager, alertmanager: {url: %q, labels: {team: platform}}}]", address)
	h.start()
	expect := func(page string, severities ...string) (active []seenAlert) {
		h.await(func(t *assert.CollectT) {
			response, err := (&http.Client{Timeout: timeout}).Get(address + "/api/v2/alerts")
			require.NoError(t, err)
			defer response.Body.Close()
			var alerts []struct {
				seenAlert
				Status json.RawMessage
			}
			require.NoError(t, json.NewDecoder(response.Body).Decode(&alerts))
			require.Len(t, alerts, len(severities))
			active = nil
			for i, a := range alerts {
				assert.Equal(t, severities[i], a.Labels["severity"])
				active = append(active, a.seenAlert)
			}
			assert.Contains(t, paged.String(), page)
		})
		return active
	}

	f := warning("billing")
	h.publish(f)
	firing := expect("firing warning", "warning")[0]
	assert.Equal(t, map[string]string{
		"alertname": "sync-failed", "severity": "warning", "source": "syncsleuth", "team": "platform", "project": "default",
		"application": "billing", "namespace": "argocd",
		"cluster": "prod", "partition": "default", "finding": f.GetId(), "fingerprint": f.GetFingerprint(),
	}, firing.Labels)
	assert.Contains(t, firing.Annotations["description"], "Mend the manifest.")
	refreshed := func() bool { return expect("", "warning")[0].EndsAt.After(firing.EndsAt) }
	require.Eventually(t, refreshed, timeout, poll, "a refresh moves the end")

	h.publish(escalated(f))
	expect("resolved warning", "critical")
	expect("firing critical", "critical")

	s, err := silence.New([]string{"application=billing"}, time.Hour, "testing", "")
	require.NoError(t, err)
	require.NoError(t, silence.Add(h.ctx, h.bus, s))
	expect("resolved critical")
	require.NoError(t, silence.End(h.ctx, h.bus, s.ID, "me"))
	expect("resolved critical\nfiring critical\n", "critical")

	h.publish(resolved(escalated(f)))
	expect("resolved critical\nfiring critical\nresolved critical\n")
	t.Log("Alertmanager notified:\n" + paged.String())
}

func startAlertmanager(h *harness, receiverURL string) (address string) {
	program, err := exec.LookPath("prometheus-alertmanager")
	if err != nil {
		program, err = exec.LookPath("alertmanager")
	}
	require.NoError(h.t, err, "this test needs Alertmanager on PATH: Debian's package is prometheus-alertmanager")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(h.t, err)
	require.NoError(h.t, free.Close())

	settings := h.file(fmt.Sprintf(`
route: {receiver: pager, group_by: [finding], group_wait: 0s, group_interval: 1s}
receivers: [{name: pager, webhook_configs: [{url: %q}]}]`, receiverURL))
	// The empty address turns clustering off, which would listen on every interface.
	cmd := exec.CommandContext(h.t.Context(), program, "--config.file="+settings, "--storage.path="+h.t.TempDir(),
		"--web.listen-address="+free.Addr().String(), "--cluster.listen-address=")
	var output lockedBuffer
	cmd.Stderr = &output
	require.NoError(h.t, cmd.Start())
	h.t.Cleanup(func() {
		_ = cmd.Wait()
		if h.t.Failed() {
			h.t.Log(output.String())
		}
	})
	return "http://" + free.Addr().String()
}
