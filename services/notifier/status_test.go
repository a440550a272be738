package notifier

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/store"
	"github.com/syncsleuth/syncsleuth/services/notifier/pagerdutytest"
	"github.com/syncsleuth/syncsleuth/services/notifier/slacktest"
	"github.com/syncsleuth/syncsleuth/services/notifier/teamstest"
)

func TestTheDeliveryLogSaysWhoWasToldAndWhoResent(t *testing.T) {
	t.Parallel()
	h, f, older := newHarness(t, fast), warning("shop"), warning("older")
	h.configure(toBoth)
	h.slack.SetChannel(slacktest.Channel{Name: "team", Archived: true})
	h.publish(f, older)
	stop := h.start()
	assert.NotZero(t, h.logEntry(f, "slack:#alerts", deliverylog.Delivered).Told)
	parked := h.logEntry(f, "slack:#team", deliverylog.Parked)
	assert.Contains(t, parked.Error, "is_archived")
	assert.Equal(t, f.GetSummary(), parked.Summary)
	assert.Zero(t, parked.Told)
	h.logEntry(older, "slack:#team", deliverylog.Parked)

	h.slack.SetChannel(slacktest.Channel{Name: "team"})
	request := deliverylog.Resend{Selection: deliverylog.Selection{Findings: []string{f.GetId()}}, By: "ada"}
	require.NoError(t, deliverylog.RequestResend(h.ctx, h.bus, request))
	resent := h.logEntry(f, "slack:#team", deliverylog.Delivered)
	assert.Equal(t, "ada", resent.ResentBy)
	assert.Empty(t, resent.Error)
	assert.Empty(t, h.slack.Entries("team")[older.GetId()])
	stop()

	// The first release had no log, and kept a request to resend in the notifier's own bucket.
	require.NoError(t, h.bus.JS.DeleteKeyValue(h.ctx, deliverylog.Bucket))
	bucket, err := store.Open(h.ctx, h.bus)
	require.NoError(t, err)
	_, err = bucket.Put(h.ctx, "resend.A", []byte(`{"format":1,"value":{"destination":"slack:#team"}}`))
	require.NoError(t, err)
	h.start()
	h.logEntry(older, "slack:#team", deliverylog.Delivered)
	assert.Equal(t, resent, h.logEntry(f, "slack:#team", deliverylog.Delivered))
}

func TestAMessageGetsItsCommitWithoutWaitingForIt(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	h.slack = slacktest.Start(t, slacktest.Options{Speed: fast, Scopes: []string{"chat:write", "users:read.email"}})
	ada := h.slack.AddMember("ada", "ada@example.com")
	gitHost := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(gitHost.Close)
	configure := func(mentions string) {
		h.configure(toAlerts+", slack: {mentionAuthors: {%s}}, "+
			"git: {gitlab: [{url: %q, tokenFrom: {file: %q}, repositories: [acme/shop]}]}",
			mentions, gitHost.URL, h.file("token"))
	}
	bucket, err := commits.Open(h.ctx, h.bus)
	require.NoError(t, err)
	const repository, hostile = "https://git.example.com/acme/shop", "<!channel> <@U0BOSS> <https://example.net|x>"
	show := func(digit, login, email string) slacktest.Message {
		f, revision := warning("app-"+digit), strings.Repeat(digit, 40)
		f.Sources = []*v1.SourceRevision{
			{Repository: repository, Revision: strings.Repeat("f", 40), LastHealthyRevision: strings.Repeat("f", 40)},
			{Repository: repository, Revision: revision},
		}
		stop := h.start()
		defer stop()
		h.publish(f)
		h.awaitText("alerts", f, "Commit", false)
		require.NoError(t, bucket.Put(h.ctx, commits.Commit{
			RepoURL: repository, Revision: revision, Title: hostile, Author: "@here", AuthorLogin: login, AuthorEmail: email,
			URL:         repository + "/commit",
			PullRequest: &commits.PullRequest{Number: 7, Reference: "#7", Title: hostile, URL: repository + "/pull/7"},
		}))
		h.awaitText("alerts", f, "Commit "+revision[:7]+" by @here: "+hostile+" · Pull request #7", true)
		_, err := ack.Put(h.ctx, h.bus, ack.Request{Finding: f.GetId(), By: "<!here>", Note: hostile})
		require.NoError(t, err)
		h.awaitText("alerts", f, "<!here> is on it: "+hostile, true)
		all := h.slack.Messages("alerts")
		assert.Equal(t, []string{repository + "/commit", repository + "/pull/7"}, all[len(all)-1].Links)
		return all[len(all)-1]
	}

	configure("")
	assert.Empty(t, show("1", "ada", "ada@example.com").Mentions)
	configure("byEmail: true, users: {Bob: U0BOB}")
	assert.Equal(t, []string{"<@" + ada + ">"}, show("2", "ada", "Ada@example.com").Mentions)
	assert.Equal(t, []string{"<@U0BOB>"}, show("3", "bob", "ada@example.com").Mentions)
	assert.Empty(t, show("4", "U0BOSS", "stranger@example.com").Mentions)

	// The edit that adds a mention notifies nobody, so a reply does.
	require.NoError(t, h.drain())
	var mentions []string
	for _, reply := range h.replies("alerts") {
		assert.Contains(t, reply.Visible, "While deploying this commit")
		mentions = append(mentions, strings.Join(reply.Mentions, ""))
	}
	assert.Equal(t, []string{"<@" + ada + ">", "<@U0BOB>"}, mentions)

	// A restart finds each message as it should be.
	calls := len(h.slack.Calls())
	require.NoError(t, h.drain())
	assert.Len(t, h.slack.Calls(), calls)
}

func TestEverySenderLinksToThePage(t *testing.T) {
	t.Parallel()
	h, f := newHarness(t, fast), warning("shop")
	var alerts, events lockedBuffer
	serve := func(to io.Writer) string {
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(to, r.Body)
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	h.consoleURL = consoleURL + "/"
	teams, pager := teamstest.Start(t, fast), pagerdutytest.Start(t, fast)
	h.configure("destinations: [{name: a, slack: {channel: alerts}}, {name: b, slackWebhook: {urlFrom: {file: %q}}}, "+
		"{name: c, alertmanager: {url: %q}}, {name: d, webhook: {url: %q}}, {name: e, terminal: {}}, "+
		"{name: f, teams: {urlFrom: {file: %q}}}, {name: g, pagerDuty: {url: %q, routingKeyFrom: {file: %q}}}]",
		h.file(h.slack.WebhookURL("team")), serve(&alerts), serve(&events),
		h.file(teams.URL), pager.URL, h.file(pagerdutytest.RoutingKey))
	h.publish(f)
	require.NoError(t, h.drain())
	page := consoleURL + "/findings/" + f.GetId()
	assert.Contains(t, alerts.String(), `"generatorURL":"`+page+`"`)
	assert.Contains(t, events.String(), `"pageurl":"`+page+`"`)
	e, err := event.Unmarshal([]byte(events.String()))
	require.NoError(t, err)
	assert.Equal(t, f.GetSummary(), e.Finding().GetSummary())
	assert.Contains(t, h.terminal.String(), page)

	h.publish(escalated(f))
	require.NoError(t, h.drain())
	messages := append(append(h.slack.Messages("alerts"), h.replies("alerts")...), h.slack.Messages("team")...)
	require.Len(t, messages, 4)
	for _, m := range messages {
		assert.Equal(t, []string{page}, m.Links, m.Visible)
	}
	for _, card := range h.awaitCards(teams, 2) {
		assert.Equal(t, map[string]string{"Open the finding": page}, card.Links, card.Text)
	}
	triggers := h.awaitAlerts(pager, pagerdutytest.Triggered)[0].Triggers
	require.Len(t, triggers, 2)
	for _, trigger := range triggers {
		assert.Equal(t, []pagerdutytest.Link{{Href: page, Text: "Open the finding"}}, trigger.Links)
	}
}
