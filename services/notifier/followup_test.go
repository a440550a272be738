package notifier

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
	"github.com/syncsleuth/syncsleuth/services/notifier/pagerdutytest"
	"github.com/syncsleuth/syncsleuth/services/notifier/slacktest"
	"github.com/syncsleuth/syncsleuth/services/notifier/teamstest"
)

// skip moves the clock of the next notifier ahead. The waits in these tests are days, which no slow machine reaches.
func (h *harness) skip(d time.Duration) {
	c := h.tuning.clock.(fastClock)
	c.ahead += d
	h.tuning.clock = c
}

const day = 24 * time.Hour

// awaitQuiet lets a running notifier look for what is due several times, and then deliver a marker.
func (h *harness) awaitQuiet(name string) {
	h.t.Helper()
	<-h.tuning.clock.After(45 * time.Second)
	marker := warning(name)
	h.publish(marker, resolved(marker))
	h.awaitShown("alerts", resolved(marker))
}

func (h *harness) logEntry(f *v1.Finding, destination string, state deliverylog.State) (found deliverylog.Entry) {
	h.t.Helper()
	h.await(func(t *assert.CollectT) {
		entries, err := deliverylog.List(h.ctx, h.bus)
		require.NoError(t, err)
		i := slices.IndexFunc(entries, func(e deliverylog.Entry) bool {
			return e.Finding == f.GetId() && e.Destination == destination
		})
		require.GreaterOrEqual(t, i, 0)
		found = entries[i]
		assert.Equal(t, state, found.State)
	})
	return found
}

func (h *harness) replies(channel string) (all []slacktest.Message) {
	for _, m := range h.slack.Messages(channel) {
		all = append(all, m.Replies...)
	}
	return all
}

func TestOnlyWhatNobodyAttendsToIsRemindedOfAndPassedOnOnce(t *testing.T) {
	t.Parallel()
	h, hook := newHarness(t, fast), newHookServer(t)
	h.consoleURL = consoleURL
	h.configure("destinations: [{name: main, slack: {channel: alerts}}, {name: leads, slack: {channel: team}}, "+
		"{name: pager, webhook: {url: %q}}], "+
		"routes: [{match: {applications: [calm]}, to: [main], stop: true}, "+
		"{to: [main], remindAfter: 1d, escalate: {after: 2d, to: [leads, pager]}}]", hook.URL)
	ignored, taken, hushed, over := warning("ignored"), warning("taken"), warning("hushed"), warning("over")
	h.publish(ignored, taken, hushed, over, warning("calm"))
	require.NoError(t, h.drain())
	_, err := ack.Put(h.ctx, h.bus, ack.Request{Finding: taken.GetId(), By: "ada"})
	require.NoError(t, err)
	s, err := silence.New([]string{"application=hushed"}, time.Hour, "testing", "ada")
	require.NoError(t, err)
	require.NoError(t, silence.Add(h.ctx, h.bus, s))
	h.publish(resolved(over))

	h.skip(day + time.Hour)
	stop := h.start()
	h.await(func(t *assert.CollectT) { assert.Len(t, h.replies("alerts"), 1) })
	reminder := h.replies("alerts")[0]
	assert.Regexp(t, "Unacknowledged for .*: ignored failed once", reminder.Visible)
	assert.True(t, reminder.Broadcast)
	assert.Equal(t, []string{consoleURL + "/findings/" + ignored.GetId()}, reminder.Links)
	h.awaitQuiet("first")
	assert.Empty(t, hook.got())
	stop()

	h.skip(day)
	stop = h.start()
	h.awaitText("team", ignored, "Escalated: nobody had acknowledged this for 2 days", true)
	assert.True(t, h.logEntry(ignored, "pager", deliverylog.Delivered).Escalated)
	// To take an acknowledgement back starts the wait anew.
	_, err = ack.Remove(h.ctx, h.bus, ack.Request{Finding: taken.GetId(), By: "ada"})
	require.NoError(t, err)
	h.awaitText("alerts", taken, "is on it", false)
	stop()

	h.skip(time.Hour)
	stop = h.start()
	h.awaitQuiet("second")
	h.publish(resolved(ignored))
	h.awaitShown("team", resolved(ignored))
	h.await(func(t *assert.CollectT) { assert.Equal(t, ids(ignored, resolved(ignored)), hook.got()) })
	assert.Len(t, h.slack.Messages("team"), 1)
	assert.Len(t, h.replies("alerts"), 1)
	stop()

	h.skip(2 * day)
	h.start()
	h.awaitShown("team", taken)
	h.await(func(t *assert.CollectT) { assert.Len(t, h.replies("alerts"), 2) })
}

func TestTeamsIsRemindedAndSummedUpAndPagerDutyIsEscalatedTo(t *testing.T) {
	t.Parallel()
	h, f := newHarness(t, fast), warning("shop")
	teams, pager := teamstest.Start(t, fast), pagerdutytest.Start(t, fast)
	due := time.Now().Add(2 * day).UTC()
	h.configure("destinations: [{name: shop, teams: {urlFrom: {file: %q}}}, "+
		"{name: pager, pagerDuty: {url: %q, routingKeyFrom: {file: %q}}}], "+
		"routes: [{to: [shop], remindAfter: 1d, escalate: {after: 1d, to: [pager]}}], "+
		"summaries: [{name: shop, to: [shop], day: %s, time: %q}]",
		h.file(teams.URL), pager.URL, h.file(pagerdutytest.RoutingKey), due.Weekday(), due.Format("15:04"))
	_, err := h.bus.KeyValue(h.ctx, jetstream.KeyValueConfig{Bucket: event.OpenFindingsBucket})
	require.NoError(t, err)
	h.publish(f)
	require.NoError(t, h.drain())
	assert.Empty(t, pager.Alerts())

	h.skip(day + time.Hour)
	stop := h.start()
	assert.Regexp(t, "Unacknowledged for .*shop failed once", h.awaitCards(teams, 2)[1].Text)
	h.awaitAlerts(pager, pagerdutytest.Triggered)
	_, err = ack.Put(h.ctx, h.bus, ack.Request{Finding: f.GetId(), By: "ada"})
	require.NoError(t, err)
	h.awaitAlerts(pager, pagerdutytest.Acknowledged)
	stop()

	h.skip(day)
	h.start()
	summary := h.awaitCards(teams, 3)[2].Text
	assert.Contains(t, summary, "Weekly summary for shop")
	assert.Contains(t, summary, "No open findings")
	h.publish(resolved(f))
	h.awaitAlerts(pager, pagerdutytest.Resolved)
	assert.Contains(t, h.awaitCards(teams, 4)[3].Text, "Resolved")
	assert.NoError(t, teams.Lost())
}

func TestOneTeamsSilenceDoesNotKeepAnotherTeamsShareFromBeingPassedOn(t *testing.T) {
	t.Parallel()
	h, shopPager, bankPager := newHarness(t, fast), newHookServer(t), newHookServer(t)
	h.configure("destinations: [{name: main, slack: {channel: alerts}}, "+
		"{name: a, webhook: {url: %q}}, {name: b, webhook: {url: %q}}], routes: ["+
		"{match: {projects: [shop]}, to: [main], escalate: {after: 1d, to: [a]}}, "+
		"{match: {projects: [bank]}, to: [main], escalate: {after: 1d, to: [b]}}]", shopPager.URL, bankPager.URL)
	symptom, outage := warning("symptom"), warning("outage")
	outage.Applications = []*v1.ApplicationRef{{Name: "cart", Project: "shop"}, {Name: "ledger", Project: "bank"}}
	symptom.Applications, outage.Supersedes = outage.GetApplications(), []string{symptom.GetId()}
	s, err := silence.New([]string{"project=shop"}, time.Hour, "testing", "ada")
	require.NoError(t, err)
	require.NoError(t, silence.Add(h.ctx, h.bus, s))
	h.publish(symptom)
	require.NoError(t, h.drain())

	// The cause goes on with the symptom's wait.
	h.skip(day)
	h.publish(outage, resolved(symptom))
	stop := h.start()
	h.await(func(t *assert.CollectT) { assert.Equal(t, ids(outage), bankPager.got()) })
	stop()
	assert.Empty(t, shopPager.got())
}

func TestAWeeklySummaryIsSentOnce(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	h.consoleURL = consoleURL
	zone, err := time.LoadLocation("Asia/Kolkata")
	require.NoError(t, err)
	due := time.Now().Add(day).In(zone)
	h.configure(toBoth+", routes: [{to: [main]}], summaries: [{name: shop, match: {projects: [shop]}, to: [team], "+
		"day: %s, time: %q, timeZone: Asia/Kolkata}]", due.Weekday(), due.Format("15:04"))

	deploy := func(id, project string, age time.Duration, outcomes ...v1.DeployOutcome) {
		for i, outcome := range outcomes {
			require.NoError(t, h.bus.PublishAll(h.ctx, []event.Event{{
				ID: fmt.Sprint(id, i), Type: event.DeployUpdated, Time: time.Now(), Partition: "default", Cluster: "prod",
				Data: &v1.Deploy{
					Id: id, Sequence: uint32(i + 1), Outcome: outcome, StartedAt: timestamppb.New(time.Now().Add(-age)),
					Application: &v1.ApplicationRef{Name: "cart", Project: project},
				},
			}}))
		}
	}
	const healthy, failed = v1.DeployOutcome_DEPLOY_OUTCOME_HEALTHY, v1.DeployOutcome_DEPLOY_OUTCOME_FAILED
	deploy("good", "shop", time.Hour, healthy)
	deploy("blamed", "shop", time.Hour, healthy, failed)
	deploy("old", "shop", 8*day, failed)
	deploy("theirs", "bank", time.Hour, failed)
	open, err := h.bus.KeyValue(h.ctx, jetstream.KeyValueConfig{Bucket: event.OpenFindingsBucket})
	require.NoError(t, err)
	for name, project := range map[string]string{"cart": "shop", "<!channel>": "shop", "ledger": "bank"} {
		f := warning(name)
		f.Applications[0].Project = project
		value, err := event.Marshal(eventOf(f))
		require.NoError(t, err)
		_, err = open.Put(h.ctx, f.GetId(), value)
		require.NoError(t, err)
	}
	_, err = ack.Put(h.ctx, h.bus, ack.Request{Finding: warning("cart").GetId(), By: "ada"})
	require.NoError(t, err)

	stop := h.start()
	h.awaitQuiet("early")
	require.Empty(t, h.slack.Messages("team"))
	stop()

	// Slack takes the first post, and the notifier does not learn of it.
	h.slack.Inject(func(c slacktest.Call) slacktest.Fault {
		if c.Method == "chat.postMessage" && c.Channel == "#team" {
			return slacktest.HangUpAfter
		}
		return slacktest.NoFault
	})
	h.skip(day + time.Hour)
	stop = h.start()
	h.await(func(t *assert.CollectT) { assert.NotEmpty(t, h.slack.Messages("team")) })
	stop()
	h.slack.Inject(nil)
	for _, name := range []string{"second", "third"} {
		stop = h.start()
		h.awaitQuiet(name)
		stop()
	}
	require.Len(t, h.slack.Messages("team"), 1)
	m := h.slack.Messages("team")[0]
	lines := strings.Split(m.Visible, "\n")
	assert.Equal(t, []string{
		"📅 Weekly summary for shop, " + due.AddDate(0, 0, -7).Format("2 Jan") + " to " + due.Format("2 Jan"),
		"2 deploys, of which 1 failed", "Failed most: cart (1)", "2 open findings · 1 with nobody on it",
	}, lines[:4])
	assert.Regexp(t, `cart failed once · \w+ · 👀 ada`, m.Visible)
	assert.NotContains(t, m.Visible, "ledger")
	assert.Empty(t, m.Mentions)
	assert.Equal(t, []string{consoleURL + "/"}, m.Links)

	h.skip(7 * day)
	h.start()
	h.await(func(t *assert.CollectT) { assert.Len(t, h.slack.Messages("team"), 2) })
}
