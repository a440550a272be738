package notifier

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/click"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/store"
	"github.com/syncsleuth/syncsleuth/services/notifier/slacktest"
)

const (
	toBoth     = "destinations: [{name: main, slack: {channel: alerts}}, {name: team, slack: {channel: team}}]"
	consoleURL = "https://sleuth.example.com"
)

func withButtons(t *testing.T, settings string) *harness {
	h := newHarness(t, fast)
	h.appToken, h.consoleURL = slacktest.AppToken, consoleURL
	h.configure("%s", settings)
	return h
}

// awaitText waits until a channel's one entry of a finding shows a text, or until it does not.
func (h *harness) awaitText(channel string, f *v1.Finding, text string, shown bool) (entry slacktest.Entry) {
	h.t.Helper()
	h.await(func(t *assert.CollectT) {
		places := h.slack.Entries(channel)[f.GetId()]
		require.Len(t, places, 1)
		if entry = places[0]; shown {
			assert.Contains(t, entry.Text, text)
		} else {
			assert.NotContains(t, entry.Text, text)
		}
	})
	return entry
}

// button waits until a finding's message has a button, and returns a click on it that has not been sent.
func (h *harness) button(channel string, f *v1.Finding, user, label string) (c slacktest.Click) {
	h.t.Helper()
	ts := h.awaitText(channel, f, "", true).TS
	h.await(func(t *assert.CollectT) {
		var err error
		c, err = h.slack.NewClick(channel, ts, user, label)
		assert.NoError(t, err)
	})
	return c
}

// send sends a click until it is acknowledged.
func (h *harness) send(c slacktest.Click) {
	h.t.Helper()
	h.await(func(t *assert.CollectT) { assert.NoError(t, h.slack.Send(c)) })
}

func (h *harness) click(channel string, f *v1.Finding, user, label string) slacktest.Click {
	h.t.Helper()
	c := h.button(channel, f, user, label)
	h.send(c)
	return c
}

func (h *harness) whoIsOn() map[string]string {
	acks, err := ack.List(h.ctx, h.bus)
	require.NoError(h.t, err)
	names := map[string]string{}
	for id, a := range acks {
		names[id] = a.By
	}
	return names
}

func TestAClickShowsInEveryChannelAndARepeatedOneDoesNothing(t *testing.T) {
	t.Parallel()
	h, f, other := withButtons(t, toBoth), warning("shop"), warning("other")
	h.start()
	h.publish(f, other)
	first := h.click("alerts", f, "ada", "Acknowledge")
	h.awaitText("alerts", f, "👀 ada is on it", true)
	h.awaitText("team", f, "👀 ada is on it", true)

	back := h.click("team", f, "bob", "Take back")
	h.awaitText("alerts", f, "is on it", false)
	stored, err := ack.Get(h.ctx, h.bus, f.GetId())
	require.NoError(t, err)
	assert.Equal(t, "bob", stored.RemovedBy)

	h.send(first)
	h.click("alerts", f, "cy", "Acknowledge")
	h.awaitText("team", f, "👀 cy is on it", true)
	h.send(back)
	assert.Equal(t, consoleURL+"/findings/"+f.GetId(), h.click("alerts", f, "ada", "Open the finding").URL)
	h.click("alerts", other, "dee", "Acknowledge")
	h.awaitText("team", other, "dee is on it", true)
	assert.Equal(t, map[string]string{f.GetId(): "cy", other.GetId(): "dee"}, h.whoIsOn())

	h.publish(resolved(f))
	h.awaitText("alerts", f, "cy was on it", true)
	for _, m := range h.slack.Messages("alerts") {
		assert.Equal(t, m.Metadata.EventPayload["finding"] == f.GetId(), len(m.Buttons) == 0, "only open ones have buttons")
		assert.Empty(t, m.Replies)
	}
}

func TestAClickActsOnlyOnTheFindingOfItsMessage(t *testing.T) {
	t.Parallel()
	h, mine, theirs, last := withButtons(t, toAlerts), warning("mine"), warning("theirs"), warning("last")
	h.start()
	h.publish(mine, theirs, last)
	h.awaitShown("alerts", mine, theirs, last)
	for label, values := range map[string][]string{
		"Acknowledge":        {theirs.GetId(), "", "*", mine.GetId()[:8]},
		"Silence for 1 hour": {theirs.GetId() + " 1h0m0s", mine.GetId() + " 8000h", mine.GetId()},
	} {
		for _, value := range values {
			c := h.button("alerts", mine, "ada", label)
			c.Value = value
			h.send(c)
		}
	}
	unknown := h.button("alerts", mine, "ada", "Acknowledge")
	unknown.TS = "1700000000.000001"
	h.send(unknown)

	h.click("alerts", last, "ada", "Acknowledge")
	h.awaitText("alerts", last, "ada is on it", true)
	assert.Equal(t, map[string]string{last.GetId(): "ada"}, h.whoIsOn())
	silences, err := silence.List(h.ctx, h.bus)
	require.NoError(t, err)
	assert.Empty(t, silences)
}

func TestOneTeamsButtonSilencesOnlyItsOwnShare(t *testing.T) {
	t.Parallel()
	h := withButtons(t, toBoth+
		", routes: [{match: {projects: [shop]}, to: [team]}, {match: {projects: [bank]}, to: [main]}]")
	outage := warning("outage")
	outage.Applications = []*v1.ApplicationRef{
		{Namespace: "argocd", Name: "cart", Project: "shop"}, {Namespace: "argocd", Name: "ledger", Project: "bank"},
	}
	h.start()
	h.publish(outage)
	c := h.click("team", outage, "ada", "Silence for 4 hours")
	h.awaitText("team", outage, "🔕 Silenced by ada until", true)
	silences, err := silence.List(h.ctx, h.bus)
	require.NoError(t, err)
	require.Len(t, silences, 1)
	assert.Equal(t, []string{"fingerprint=" + outage.GetFingerprint(), "application=argocd/cart"}, silences[0].Matchers)
	assert.Equal(t, 4*time.Hour, silences[0].Until.Sub(silences[0].Created))
	outage = repeated(outage)
	h.publish(outage)
	assert.NotContains(t, h.awaitText("alerts", outage, "2 times", true).Text, "Silenced")

	require.NoError(t, silence.End(h.ctx, h.bus, silences[0].ID, "bob"))
	h.awaitText("team", outage, "Silenced", false)
	h.send(c)

	// The team's Application has recovered, so nothing of the finding is the team's to silence.
	outage = repeated(outage)
	outage.Applications = outage.GetApplications()[1:]
	h.publish(outage)
	h.awaitText("team", outage, "3 times", true)
	h.click("team", outage, "ada", "Silence for 1 hour")
	h.click("team", outage, "ada", "Acknowledge")
	h.awaitText("alerts", outage, "ada is on it", true)
	silences, err = silence.List(h.ctx, h.bus)
	require.NoError(t, err)
	assert.Empty(t, silences)
}

func TestEitherReplicaTakesAClickAcrossDisconnects(t *testing.T) {
	t.Parallel()
	h, f := withButtons(t, toAlerts), warning("shop")
	stopLeader := h.start()
	h.publish(f)
	h.awaitShown("alerts", f)
	h.start()
	for i, reason := range []string{slacktest.Warning, slacktest.RefreshRequested, ""} {
		h.await(func(t *assert.CollectT) { assert.Equal(t, 2, h.slack.Connections()) })
		// Two clicks in a row go to one replica each.
		user := fmt.Sprint("user", i)
		h.click("alerts", f, user, "Acknowledge")
		h.awaitText("alerts", f, user+" is on it", true)
		h.click("alerts", f, user, "Take back")
		h.awaitText("alerts", f, "is on it", false)
		h.slack.Disconnect(reason)
	}
	h.click("alerts", f, "ada", "Acknowledge")
	stopLeader()
	h.awaitText("alerts", f, "ada is on it", true)
}

func TestAClickThatWasOnlyStoredIsCarriedOutAfterARestart(t *testing.T) {
	t.Parallel()
	h, f := withButtons(t, toAlerts), warning("shop")
	stop := h.start()
	h.publish(f)
	c := h.button("alerts", f, "ada", "Acknowledge")
	stop()
	bucket, err := store.Open(h.ctx, h.bus)
	require.NoError(t, err)
	require.NoError(t, click.Store(h.ctx, bucket, click.Click{
		ID: "1", Action: click.Acknowledge, By: "ada", Finding: c.Value,
		Message: send.Ref{"channel": c.ChannelID, "ts": c.TS},
	}))
	h.start()
	h.awaitText("alerts", f, "ada is on it", true)
}

func TestAClickThatCannotBeStoredIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	h, f := withButtons(t, toAlerts), warning("shop")
	h.start()
	h.publish(f)
	h.click("alerts", f, "ada", "Open the finding")
	c := h.button("alerts", f, "ada", "Acknowledge")
	stream, err := h.bus.JS.Stream(h.ctx, "KV_"+store.Bucket)
	require.NoError(t, err)
	resize := func(size int32) {
		settings := stream.CachedInfo().Config
		settings.MaxMsgSize = size
		_, err := h.bus.JS.UpdateStream(h.ctx, settings)
		require.NoError(t, err)
	}
	// The lease still fits, and a click does not.
	resize(200)
	require.ErrorIs(t, h.slack.Send(c), slacktest.ErrNotAcknowledged)
	resize(-1)
	h.send(c)
	h.awaitText("alerts", f, "ada is on it", true)
}

func TestADigestShowsWhoIsOnEachFinding(t *testing.T) {
	t.Parallel()
	h := withButtons(t, toAlerts)
	var storm []*v1.Finding
	for i := range 90 {
		storm = append(storm, warning(fmt.Sprint("app-", i)))
	}
	h.publish(storm...)
	stop := h.start()
	h.awaitShown("alerts", storm...)
	stop()

	_, err := ack.Put(h.ctx, h.bus, ack.Request{Finding: storm[85].GetId(), By: "bob"})
	require.NoError(t, err)
	s, err := silence.New([]string{"application=app-1"}, time.Hour, "testing", "bob")
	require.NoError(t, err)
	require.NoError(t, silence.Add(h.ctx, h.bus, s))
	h.start()
	h.awaitText("alerts", storm[85], "👀 bob", true)
	h.awaitText("alerts", storm[1], "🔕", true)

	h.click("alerts", storm[85], "ada", "Acknowledge these")
	h.await(func(t *assert.CollectT) {
		assert.Contains(t, h.slack.Messages("alerts")[0].Visible, "90 open · 10 acknowledged · 1 silenced")
	})
	h.click("alerts", storm[85], "ada", "Take back mine")
	h.await(func(t *assert.CollectT) {
		assert.Contains(t, h.slack.Messages("alerts")[0].Visible, "90 open · 1 acknowledged · 1 silenced")
	})
	assert.Equal(t, map[string]string{storm[85].GetId(): "bob"}, h.whoIsOn())
	h.shows(t, "alerts", storm...)
}

func TestThereAreNoButtonsThatNobodyWouldAnswer(t *testing.T) {
	t.Parallel()
	h, drained, plain, live := withButtons(t, toAlerts), warning("drained"), warning("plain"), warning("live")
	h.publish(drained)
	require.NoError(t, h.drain())

	h.appToken = ""
	h.configure(toAlerts)
	stop := h.start()
	h.publish(plain)
	h.awaitShown("alerts", drained, plain)
	for i, f := range []*v1.Finding{drained, plain} {
		assert.Empty(t, h.slack.Messages("alerts")[i].Buttons)
		assert.Contains(t, h.slack.Messages("alerts")[i].Links, consoleURL+"/findings/"+f.GetId())
	}
	stop()

	h.appToken = slacktest.AppToken
	h.configure(toAlerts)
	h.start()
	h.publish(live)
	h.click("alerts", live, "ada", "Acknowledge")
	h.configure(toAlerts + ", shadow: true")
	h.await(func(t *assert.CollectT) { assert.Zero(t, h.slack.Connections()) })
}

func TestAlertsGoOutWhenTheOtherBucketsCannotBeMade(t *testing.T) {
	t.Parallel()
	h, f := withButtons(t, toAlerts), warning("shop")
	// A stream that takes a bucket's subjects makes NATS refuse the bucket, as a lack of space or of rights does.
	_, err := h.bus.JS.CreateStream(h.ctx, jetstream.StreamConfig{Name: "IN_THE_WAY", Subjects: []string{
		"$KV.SYNCSLEUTH_ACKS.>", "$KV.SYNCSLEUTH_DELIVERY_LOG.>", "$KV.SYNCSLEUTH_RESENDS.>",
	}})
	require.NoError(t, err)
	h.start()
	h.publish(f)
	h.awaitShown("alerts", f)
	h.publish(resolved(f))
	h.awaitShown("alerts", resolved(f))
}

func TestCheckTriesTheAppTokenWithoutConnecting(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	check := func(token string) error {
		h.appToken = token
		h.configure(toAlerts)
		results, err := Check(h.ctx, h.config.Current().Notifier)
		if err != nil {
			return err
		}
		require.Equal(t, "Slack app token", results[1].Subject)
		return results[1].Err
	}
	assert.NoError(t, check(slacktest.AppToken+"\r\n"))
	assert.Zero(t, h.slack.Connections())
	for token, want := range map[string]string{
		"xapp-s3cr3t": "invalid_auth (in the app's settings", "xoxb-s3cr3t": "xapp-",
	} {
		err := check(token)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cr3t")
	}
}

func TestButtonsComeBackWhenSlackAcceptsTheAppAgain(t *testing.T) {
	t.Parallel()
	h, f := withButtons(t, toAlerts), warning("shop")
	h.start()
	h.publish(f)
	h.click("alerts", f, "ada", "Open the finding")
	h.slack.SetRevoked(true)
	h.slack.SetSocketMode(false)
	h.awaitLog("Slack's buttons do not work")
	assert.ErrorIs(t, h.slack.Send(h.button("alerts", f, "ada", "Acknowledge")), slacktest.ErrNoConnection)
	h.slack.SetSocketMode(true)
	h.slack.SetRevoked(false)
	h.click("alerts", f, "ada", "Acknowledge")
	h.awaitText("alerts", f, "ada is on it", true)
}
