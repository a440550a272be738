package alertmanager

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/send"
)

func TestAnEscalationAndASilenceEndAnAlert(t *testing.T) {
	requests := make(chan []alert, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var alerts []alert
		assert.Equal(t, "/api/v2/alerts", r.URL.Path)
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&alerts))
		requests <- alerts
	}))
	defer server.Close()
	sender, err := New(send.NewClient(time.Minute, nil), config.Alertmanager{Address: config.Address{URL: server.URL}})
	require.NoError(t, err)
	got := func(err error) (lines []string) {
		require.NoError(t, err)
		require.Len(t, requests, 1)
		for _, a := range <-requests {
			lines = append(lines, fmt.Sprintf("%s firing=%t %s", a.Labels["severity"], a.EndsAt.After(time.Now()), a.Annotations["resolution"]))
		}
		return lines
	}

	e := event.Event{Data: &v1.Finding{Id: "a", Revision: 2, Rule: "sync-loop", Severity: v1.Severity_SEVERITY_CRITICAL}}
	before := send.MarkOf(send.Finding(e))
	assert.Equal(t, []string{"critical firing=true "}, got(sender.Send(t.Context(), e, before)))
	before.Severity = v1.Severity_SEVERITY_WARNING
	assert.Equal(t, []string{"critical firing=true ", "warning firing=false "}, got(sender.Send(t.Context(), e, before)))
	assert.Equal(t, []string{"critical firing=false not fixed, but held back by the syncsleuth silence 5e1f", "critical firing=true "},
		got(sender.Refresh(t.Context(), []send.Reminder{{Event: e, SilencedBy: "5e1f"}, {Event: e}})))
}
