package notifier

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/store"
	pd "github.com/syncsleuth/syncsleuth/services/notifier/pagerdutytest"
)

const toPager = "destinations: [{name: pager, pagerDuty: {url: %q, routingKeyFrom: {file: %q}}}], "

func (h *harness) pagerDuty(more string) *pd.Server {
	pager := pd.Start(h.t, fast)
	h.configure(toPager+"%s", pager.URL, h.file(pd.RoutingKey), more)
	return pager
}

// awaitAlerts waits until the alerts that were ever opened are in these states.
func (h *harness) awaitAlerts(pager *pd.Server, want ...string) []pd.Alert {
	h.t.Helper()
	h.await(func(t *assert.CollectT) {
		var states []string
		for _, alert := range pager.Alerts() {
			states = append(states, alert.State)
		}
		assert.Equal(t, want, states)
	})
	return pager.Alerts()
}

func TestPagerDutyKeepsOneAlertFromTriggerToResolve(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	pager := h.pagerDuty("")
	lost := false
	pager.SetFaults(func(pd.Event) pd.Fault {
		defer func() { lost = true }()
		return pd.Fault{LoseAnswer: !lost}
	})
	stop := h.start()
	f := warning("shop")
	h.publish(f)
	h.awaitState(f, delivery.Delivered)
	payload := h.awaitAlerts(pager, pd.Triggered)[0].Triggers[0].Payload
	assert.Equal(t, []string{"shop failed once", "prod", "warning", "shop", "default", "sync-failed"},
		[]string{payload.Summary, payload.Source, payload.Severity, payload.Component, payload.Group, payload.Class})
	assert.Equal(t, "Mend the manifest.", payload.CustomDetails["fix"])

	stop()
	h.publish(repeated(f))
	require.NoError(t, h.drain())
	assert.Len(t, pager.Alerts()[0].Triggers, 2, "the lost answer costs a trigger, and a repeat none")

	h.start()
	f = escalated(repeated(f))
	h.publish(f)
	h.await(func(t *assert.CollectT) { assert.Len(t, pager.Alerts()[0].Triggers, 3) })
	_, err := ack.Put(h.ctx, h.bus, ack.Request{Finding: f.GetId(), By: "ada"})
	require.NoError(t, err)
	h.awaitAlerts(pager, pd.Acknowledged)
	h.publish(resolved(f))
	h.awaitAlerts(pager, pd.Resolved)
}

func TestPagerDutyPagesAgainWhenNobodyAttendsAnyMore(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	pager := h.pagerDuty("")
	h.start()
	h.publish(warning("shop"))
	h.awaitAlerts(pager, pd.Triggered)
	s, err := silence.New([]string{"application=shop"}, time.Hour, "known", "ada")
	require.NoError(t, err)
	require.NoError(t, silence.Add(h.ctx, h.bus, s))
	h.awaitAlerts(pager, pd.Acknowledged)
	require.NoError(t, silence.End(h.ctx, h.bus, s.ID, "me"))
	h.awaitAlerts(pager, pd.Resolved, pd.Triggered)
}

func TestPagerDutyPagesNobodyForWhatIsOver(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	pager := h.pagerDuty("")
	f := warning("shop")
	h.publish(f, resolved(f))
	require.NoError(t, h.drain())
	assert.Empty(t, pager.Alerts())
}

func TestPagerDutyGetsAStormAsOneAlert(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	pager := h.pagerDuty("")
	findings, ends := make([]*v1.Finding, 300), make([]*v1.Finding, 300)
	for i := range findings {
		findings[i] = warning(fmt.Sprint("app", i))
		ends[i] = resolved(findings[i])
	}
	h.publish(findings...)
	require.NoError(t, h.drain())
	assert.Contains(t, h.awaitAlerts(pager, pd.Triggered)[0].Triggers[0].Payload.Summary, "300 findings")

	h.publish(ends[:299]...)
	require.NoError(t, h.drain())
	h.awaitAlerts(pager, pd.Triggered)
	h.start()
	h.publish(ends[299])
	h.awaitAlerts(pager, pd.Resolved)
	assert.Zero(t, pager.Throttled())
}

func TestClusterTextStaysTextInPagerDuty(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	pager := h.pagerDuty("")
	f := warning("shop")
	f.Summary = "<!channel> @here https://evil.example WWW.evil.example api@sha256:1f " + strings.Repeat("://", 400)
	f.Evidence[0].Text, f.Fix.Steps[0], f.Applications[0].Link = f.GetSummary(), f.GetSummary(), "javascript:alert(1)"
	h.publish(f)
	require.NoError(t, h.drain())
	trigger := h.awaitAlerts(pager, pd.Triggered)[0].Triggers[0]
	assert.Empty(t, trigger.Links)
	assert.Contains(t, trigger.Payload.Summary, "api@sha256:1f")
	for _, active := range []string{"<!", " @here", "://", "WWW."} {
		assert.NotContains(t, fmt.Sprint(trigger.Payload), active)
	}
}

func TestAWrongRoutingKeyIsNamedButNotShown(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	pager := pd.Start(t, fast)
	wrong := strings.Repeat("ab", 16)
	h.configure(toPager, pager.URL, h.file(wrong))
	results, err := Check(h.ctx, h.config.Current().Notifier)
	require.NoError(t, err)
	refusal := results[len(results)-1].Err
	require.ErrorContains(t, refusal, "Invalid routing key")
	assert.NotContains(t, refusal.Error(), wrong)

	h.configure(toPager, pager.URL, h.file("u+a-REST-API-key"))
	_, err = Check(h.ctx, h.config.Current().Notifier)
	require.ErrorContains(t, err, "does not hold an integration key")
	assert.Empty(t, pager.Alerts())
}

func TestASampleLeavesNoOpenAlert(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	pager := h.pagerDuty("")
	results, err := SendSample(h.ctx, h.config.Current().Notifier, Sample{}, io.Discard)
	require.NoError(t, err)
	assert.Equal(t, []Result{{Subject: "pager", Detail: "sent and resolved"}}, results)
	h.awaitAlerts(pager, pd.Resolved)
}

func TestDeploysBecomeChangeEvents(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	pager := h.pagerDuty("routes: [{match: {projects: [shop], minSeverity: critical}, to: [pager]}]")
	deploy := func(kind event.Type, project, name string) {
		d := &v1.Deploy{
			Id: name, Sequence: 1, StartedAt: timestamppb.Now(),
			Application: &v1.ApplicationRef{Namespace: "argocd", Name: name, Project: project},
			Sources:     []*v1.DeploySource{{Revision: strings.Repeat("9f3c2e1a", 5)}},
		}
		e := event.Event{ID: name, Type: kind, Time: time.Now(), Partition: "default", Cluster: "prod", Data: d}
		require.NoError(t, h.bus.PublishAll(h.ctx, []event.Event{e}))
	}
	deploy(event.DeployStarted, "shop", "before")
	stop := h.start()
	h.await(func(t *assert.CollectT) {
		bucket, err := store.Open(h.ctx, h.bus)
		require.NoError(t, err)
		_, err = bucket.Get(h.ctx, "changes."+event.Hash("pager"))
		assert.NoError(t, err)
	})
	stop()

	failures := []int{http.StatusTooManyRequests, http.StatusBadGateway, 0}
	pager.SetFaults(func(pd.Event) pd.Fault {
		defer func() { failures = failures[min(1, len(failures)-1):] }()
		return pd.Fault{Status: failures[0]}
	})
	deploy(event.DeployStarted, "shop", "api")
	deploy(event.DeployStarted, "bank", "ledger")
	deploy(event.DeployFinished, "shop", "ended")
	deploy(event.DeployStarted, "shop", "web")
	h.start()
	h.await(func(t *assert.CollectT) {
		var summaries []string
		for _, change := range pager.Changes() {
			summaries = append(summaries, change.Payload.Summary)
		}
		assert.Equal(t, []string{
			"Argo CD began to deploy 9f3c2e1 to argocd/api", "Argo CD began to deploy 9f3c2e1 to argocd/web",
		}, summaries)
	})
	assert.Empty(t, pager.Alerts())
}
