//go:build chaos

package chaos

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/notifier/pagerdutytest"
	"github.com/syncsleuth/syncsleuth/services/notifier/slacktest"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

// pagedFindings is few enough for each to get a message and an alert of its own, and no digest.
const pagedFindings = 5

// onCall is NATS, two notifiers with buttons, Slack and PagerDuty.
type onCall struct {
	*stack.Stack
	t     *testing.T
	js    jetstream.JetStream
	slack *slacktest.Server
	pager *pagerdutytest.Server

	mu        sync.Mutex
	notifiers [2]replica
	kills     int
}

func TestKillsLeaveOneAlertForAFindingAndLoseNoClick(t *testing.T) {
	rounds := uint64(4)
	if testing.Short() {
		rounds = 1
	}
	for round := range rounds {
		t.Run(fmt.Sprint("round ", round), func(t *testing.T) {
			random := rand.New(rand.NewPCG(*seed, round))
			o := startOnCall(t)
			o.killBeforeAnswers(random)
			o.publishAll(event.FindingOpened)
			o.awaitAlerts(pagerdutytest.Triggered)

			// The first click reaches a leader. The others come while its lease runs out, so they can only be stored.
			want := make([]string, pagedFindings)
			for i := range want {
				user, label := fmt.Sprint("user", i), "Acknowledge"
				want[i] = user + " is on it"
				if i%2 == 1 {
					label, want[i] = "Silence for 1 hour", "Silenced by "+user
				}
				o.click(i, user, label)
				time.Sleep(between(random, 0, 0.005))
				o.killNotifiers()
			}
			o.awaitShown(func(i int, e slacktest.Entry) bool { return strings.Contains(e.Text, want[i]) })
			o.awaitAlerts(pagerdutytest.Acknowledged)

			o.publishAll(event.FindingResolved)
			o.awaitShown(func(_ int, e slacktest.Entry) bool { return e.Resolved })
			o.awaitAlerts(pagerdutytest.Resolved)
			o.mu.Lock()
			defer o.mu.Unlock()
			assert.Equal(t, pagedFindings+3, o.kills, "one for each click and for each kind of PagerDuty event")
		})
	}
}

func startOnCall(t *testing.T) *onCall {
	o := &onCall{t: t, slack: slacktest.Start(t, slacktest.Options{}), pager: pagerdutytest.Start(t, 1)}
	o.Stack = stack.New(t)
	address := cluster.FreeAddress()
	o.Start(o.NATS("nats", address, ""))
	o.js = stack.Connect(t, address)
	const settings = "notifier: {destinations: [{name: pager, pagerDuty: {url: %q, routingKeyFrom: {env: KEY}}}]}"
	config := o.Write("syncsleuth.yaml", fmt.Sprintf(settings, o.pager.URL))
	for i := range o.notifiers {
		m := &o.notifiers[i]
		m.command = cluster.Command{
			Name: fmt.Sprint("notifier-", i),
			Args: []string{"notifier", "--nats-url", "nats://" + address, "--config", config},
			Env:  append(o.slack.Env("alerts"), slacktest.AppEnv, "KEY="+pagerdutytest.RoutingKey),
		}
		m.process = o.Start(m.command)
	}
	return o
}

// killNotifiers kills both, so that no memory of either survives, and starts them again.
func (o *onCall) killNotifiers() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.kills++
	for _, m := range o.notifiers {
		assert.False(o.t, m.process.Exited(), "%s ended by itself", m.command.Name)
		m.process.Kill()
	}
	for i, m := range o.notifiers {
		o.notifiers[i].process = o.Start(m.command)
	}
}

// killBeforeAnswers picks one event of each kind. PagerDuty takes it, and the notifiers die before they learn that.
func (o *onCall) killBeforeAnswers(random *rand.Rand) {
	left := map[string]int{}
	for _, action := range []string{"trigger", "acknowledge", "resolve"} {
		left[action] = 1 + random.IntN(pagedFindings)
	}
	o.pager.SetFaults(func(e pagerdutytest.Event) pagerdutytest.Fault {
		if left[e.Action]--; left[e.Action] == 0 {
			o.killNotifiers()
		}
		return pagerdutytest.Fault{}
	})
}

func pagedID(i int) string { return event.Hash("paged", fmt.Sprint(i)) }

func (o *onCall) publishAll(kind event.Type) {
	for i := range pagedFindings {
		name := fmt.Sprint("shop-", i)
		f := &v1.Finding{
			Id: pagedID(i), Fingerprint: event.Hash(name), Revision: 1, Rule: "sync-failed", Cluster: "hub",
			Severity: v1.Severity_SEVERITY_CRITICAL, Summary: name + " does not sync",
			Applications: []*v1.ApplicationRef{{Namespace: "argocd", Name: name, Project: "default"}},
		}
		if kind == event.FindingResolved {
			f.Revision, f.Resolution = 2, v1.Resolution_RESOLUTION_FIXED
		}
		e := event.Event{
			ID: fmt.Sprint(f.GetId(), "-", f.GetRevision()), Type: kind, Time: time.Now(), Partition: "default", Data: f,
		}
		data, err := event.Marshal(e)
		require.NoError(o.t, err)
		cluster.Eventually(o.t, func() error {
			_, err := o.js.Publish(o.t.Context(), e.Subject(), data, jetstream.WithMsgID(e.ID))
			return err
		})
	}
}

// click returns as soon as a notifier has acknowledged a click on a finding's message.
func (o *onCall) click(finding int, user, label string) {
	o.t.Helper()
	o.awaitShown(func(int, slacktest.Entry) bool { return true })
	c, err := o.slack.NewClick("alerts", o.slack.Entries("alerts")[pagedID(finding)][0].TS, user, label)
	require.NoError(o.t, err)
	cluster.Eventually(o.t, func() error { return o.slack.Send(c) })
}

// awaitShown waits until Slack has each finding in one place, and as wanted.
func (o *onCall) awaitShown(wanted func(finding int, e slacktest.Entry) bool) {
	o.t.Helper()
	cluster.Eventually(o.t, func() error {
		entries := o.slack.Entries("alerts")
		var problems []error
		for i := range pagedFindings {
			places := entries[pagedID(i)]
			require.LessOrEqual(o.t, len(places), 1, "%+v", places)
			if len(places) == 0 || !wanted(i, places[0]) {
				problems = append(problems, fmt.Errorf("finding %d shows as %+v", i, places))
			}
		}
		return errors.Join(problems...)
	})
}

// awaitAlerts waits until each finding has an alert in a state. A second alert for one fails the test at once.
func (o *onCall) awaitAlerts(state string) {
	o.t.Helper()
	cluster.Eventually(o.t, func() error {
		states := map[string]string{}
		for _, alert := range o.pager.Alerts() {
			id := alert.Triggers[0].Payload.CustomDetails["finding"]
			require.NotContains(o.t, states, id, "a second alert: %+v", alert)
			states[id] = alert.State
		}
		require.NotContains(o.t, states, "", "an alert for a digest")
		for i := range pagedFindings {
			if states[pagedID(i)] != state {
				return fmt.Errorf("the alerts are %v, and not all %s", states, state)
			}
		}
		return nil
	})
}
