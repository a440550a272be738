package notifier

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
	"github.com/syncsleuth/syncsleuth/services/internal/lease"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/heartbeat"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/receiver"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/store"
	"github.com/syncsleuth/syncsleuth/services/notifier/slacktest"
)

func TestAThreadSurvivesRestartsAndRepeatedRevisions(t *testing.T) {
	t.Parallel()
	h, hook := newHarness(t, fast), newHookServer(t)
	h.configure("destinations: [{name: main, slack: {channel: alerts}}, {name: hook, webhook: {url: %q}}]", hook.URL)
	opened := warning("billing")
	critical := escalated(repeated(opened))
	revisions := []*v1.Finding{opened, repeated(opened), critical, resolved(critical)}
	for i, f := range revisions {
		again := eventOf(revisions[max(i-1, 0)])
		again.ID += "-after-an-analyzer-restart"
		h.publish(f)
		require.NoError(t, h.bus.Publish(h.ctx, again))
		require.NoError(t, h.drain())
		h.shows(t, "alerts", f)
	}
	messages := h.slack.Messages("alerts")
	require.Len(t, messages, 1)
	assert.Equal(t, 3, messages[0].Edits)
	assert.Contains(t, messages[0].Visible, "Fixed: A sync succeeded.")
	require.Len(t, messages[0].Replies, 1)
	assert.Equal(t, "🔴 Now critical: billing failed 3 times", messages[0].Replies[0].Text)
	assert.Equal(t, ids(revisions...), hook.got())
}

func TestWithNoDestinationEachFindingIsPrintedOnceInItsLastState(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	a, b := warning("a"), warning("b")
	b.Severity = v1.Severity_SEVERITY_INFO
	h.publish(a, b, repeated(a))
	require.NoError(t, h.drain())
	assert.Regexp(t, `(?s)^a failed 2 times\n.*Mend the manifest.*\nb failed once\n`, h.terminal.String())
	assert.NotContains(t, h.terminal.String(), "a failed once")

	h.publish(resolved(repeated(a)))
	require.NoError(t, h.drain())
	assert.Regexp(t, `\nResolved  a failed 2 times \(fixed: A sync succeeded\.\)\n\n$`, h.terminal.String())
}

func TestTheEnvironmentAloneIsEnough(t *testing.T) {
	h := newHarness(t, fast)
	t.Setenv(receiver.APIVariable, h.slack.APIURL())
	t.Setenv(receiver.ChannelVariable, "#Alerts")
	assert.ErrorContains(t, h.drain(), "a Slack channel needs a bot token: set SLACK_BOT_TOKEN")
	t.Setenv(receiver.TokenVariable, slacktest.Token+"\n")
	t.Setenv(receiver.WebhookVariable, "hooks.slack.com/"+slacktest.WebhookSecret)
	assert.EqualError(t, h.drain(), "destination slack-webhook: the environment variable SLACK_WEBHOOK_URL: "+
		"expected a URL that starts with http:// or https://")
	t.Setenv(receiver.WebhookVariable, h.slack.WebhookURL("team"))

	f, minor := warning("a"), warning("minor")
	minor.Severity = v1.Severity_SEVERITY_INFO
	for _, revision := range []*v1.Finding{minor, f, repeated(f), resolved(repeated(f))} {
		h.publish(revision)
		require.NoError(t, h.drain())
	}
	assert.Len(t, h.slack.Messages("alerts"), 1)
	viaWebhook := h.slack.Messages("team")
	require.Len(t, viaWebhook, 2)
	assert.Equal(t, []string{"🟠 a failed once", "✅ Resolved: a failed 2 times"},
		[]string{viaWebhook[0].Text, viaWebhook[1].Text})
	assert.Empty(t, h.terminal.String())
}

func TestARouteAndASubscriptionToOneChannelGiveOneMessage(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	h.configure(toAlerts)
	f := warning("a")
	f.Subscriptions = []*v1.Subscription{{Channel: "#Alerts"}, {Channel: "team"}, {Channel: h.slack.WebhookURL("team")}}
	h.publish(f)
	require.NoError(t, h.drain())
	h.shows(t, "alerts", f)
	h.shows(t, "team", f)
	assert.Len(t, h.slack.Calls(), 2)
}

func TestAChannelByNameAndByIDGetsOneMessage(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	id := h.slack.SetChannel(slacktest.Channel{Name: "alerts"})
	h.configure("destinations: [{name: name, slack: {channel: alerts}}, {name: id, slack: {channel: %s}}], "+
		"routes: [{match: {minSeverity: critical}, to: [name]}, {to: [id]}]", id)
	byBoth, byIDFirst := escalated(warning("both")), warning("id-first")
	for _, step := range [][]*v1.Finding{
		{byBoth, byIDFirst}, {escalated(byIDFirst)}, {resolved(byBoth), resolved(escalated(byIDFirst))},
	} {
		h.publish(step...)
		require.NoError(t, h.drain())
		h.shows(t, "alerts", step...)
	}
	assert.Len(t, h.slack.Messages("alerts"), 2)

	sample := Sample{Like: config.Match{Severities: []config.Severity{config.Severity(v1.Severity_SEVERITY_CRITICAL)}}}
	results, err := SendSample(h.ctx, h.config.Current().Notifier, sample, io.Discard)
	require.NoError(t, err)
	assert.Equal(t, "the same channel as slack:#alerts", results[1].Detail)
}

func TestSilencingOneApplicationSparesOnlyItsOwnDestinations(t *testing.T) {
	t.Parallel()
	h, mine, theirs, everyone := newHarness(t, fast), newHookServer(t), newHookServer(t), newHookServer(t)
	h.configure("destinations: [{name: a, webhook: {url: %q}}, {name: b, webhook: {url: %q}}, "+
		"{name: c, webhook: {url: %q}}], "+
		"routes: [{match: {applications: [app-0]}, to: [a]}, {match: {applications: [app-55]}, to: [b]}, {to: [c]}]",
		mine.URL, theirs.URL, everyone.URL)
	s, err := silence.New([]string{"application=app-0"}, time.Hour, "testing", "me")
	require.NoError(t, err)
	require.NoError(t, silence.Add(h.ctx, h.bus, s))
	outage := warning("outage")
	var applications []*v1.ApplicationRef
	for i := range 60 {
		applications = append(applications, &v1.ApplicationRef{Namespace: "argocd", Name: fmt.Sprint("app-", i)})
	}
	event.SetApplications(outage, applications)
	outage.Subscriptions = []*v1.Subscription{
		{Channel: "team", Applications: []string{"argocd/app-0"}},
		{Channel: "alerts", Applications: []string{"argocd/app-0", "argocd/app-55"}},
	}
	h.publish(outage)
	require.NoError(t, h.drain())
	assert.Empty(t, mine.got())
	assert.Empty(t, h.slack.Messages("team"))
	assert.Equal(t, ids(outage), theirs.got())
	assert.Equal(t, ids(outage), everyone.got())
	h.shows(t, "alerts", outage)

	require.NoError(t, silence.End(h.ctx, h.bus, s.ID, "me"))
	require.NoError(t, h.drain())
	assert.Equal(t, ids(outage), mine.got())
	h.shows(t, "team", outage)
}

func TestARecreatedStreamIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	h, hook := newHarness(t, fast), newHookServer(t)
	h.configure("destinations: [{name: hook, webhook: {url: %q}}]", hook.URL)
	var all []*v1.Finding
	recreateWith := func(count int) {
		require.NoError(t, h.bus.JS.DeleteStream(h.ctx, event.FindingsStream))
		require.NoError(t, h.bus.EnsureStream(h.ctx, event.FindingsStream))
		for range count {
			all = append(all, warning(fmt.Sprint("app-", len(all))))
			h.publish(all[len(all)-1])
		}
	}
	awaitAll := func() { h.await(func(t *assert.CollectT) { assert.ElementsMatch(t, ids(all...), hook.got()) }) }
	stop := h.start()
	for _, count := range []int{3, 2} {
		recreateWith(count)
		awaitAll()
	}
	stop()

	// By the time that the notifier is back, the new stream has grown past the stored position.
	recreateWith(5)
	require.NoError(t, h.drain())
	assert.ElementsMatch(t, ids(all...), hook.got())
}

func TestAFailingDestinationShowsInTheLogAndInEveryDelivery(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	h.slack.Inject(func(slacktest.Call) slacktest.Fault { return slacktest.RateLimit })
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "900")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	t.Cleanup(busy.Close)
	closed := httptest.NewServer(nil)
	closed.Close()
	h.configure("destinations: [{name: main, slack: {channel: team}}, {name: busy, webhook: {url: %q}}, "+
		"{name: closed, webhook: {url: %q}}]", busy.URL, closed.URL)
	h.start()
	h.publish(warning("first"))
	h.awaitLog(`retrying" destination=busy error="rate limited (HTTP 429)`)
	h.awaitLog(`retrying" destination=slack:#team error="rate limited (HTTP 429)`)
	h.awaitLog(`retrying" destination=closed error=`)
	h.publish(warning("behind"))
	h.await(func(t *assert.CollectT) {
		list, err := Deliveries(h.ctx, h.bus, Selection{})
		require.NoError(t, err)
		require.Len(t, list, 6)
		for _, d := range list {
			assert.Contains(t, d.Error, map[bool]string{true: "refused", false: "429"}[d.Destination == "closed"])
			assert.NotZero(t, d.FailingSince)
		}
	})
}

func TestADryRunReadsNoSecret(t *testing.T) {
	t.Parallel()
	cfg, err := config.Parse("test", []byte("notifier: {destinations: [{name: main, slack: {channel: alerts}}, "+
		"{name: hook, webhook: {urlFrom: {env: SYNCSLEUTH_TEST_MISSING}}}]}"))
	require.NoError(t, err)
	results, err := SendSample(t.Context(), cfg.Notifier, Sample{DryRun: true}, io.Discard)
	require.NoError(t, err)
	assert.Equal(t, []Result{{"hook", "would be sent", nil}, {"slack:#alerts", "would be sent", nil}}, results)
}

func TestWhatIsRefusedIsParkedUntilItIsResent(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	h.configure(toAlerts)
	h.slack.SetRevoked(true)
	a, b := warning("a"), warning("b")
	h.publish(a)
	assert.ErrorContains(t, h.drain(), "1 finding did not reach slack:#alerts: refused: token_revoked")
	stop := h.start()
	h.publish(b)
	assert.Contains(t, h.awaitState(b, delivery.Parked).Error, "token_revoked")
	h.awaitState(a, delivery.Parked)
	stop()

	h.slack.SetRevoked(false)
	require.NoError(t, h.resend(Selection{Findings: []string{a.GetId()[:6]}}))
	h.start()
	h.awaitState(a, delivery.Delivered)
	h.awaitState(b, delivery.Parked)
	require.NoError(t, h.resend(Selection{Destination: "slack:#alerts"}))
	h.awaitShown("alerts", a, b)
}

func TestAFindingGoesOutWhenItsSilenceEnds(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	h.configure(toAlerts)
	s, err := silence.New([]string{"application=hushed"}, time.Hour, "testing", "me")
	require.NoError(t, err)
	require.NoError(t, silence.Add(h.ctx, h.bus, s))
	h.start()
	hushed, other := warning("hushed"), warning("other")
	h.publish(hushed, other)
	h.awaitShown("alerts", other)
	assert.Equal(t, s.ID, h.awaitState(hushed, delivery.Silenced).Silence)
	assert.Len(t, h.slack.Messages("alerts"), 1)

	require.NoError(t, silence.End(h.ctx, h.bus, s.ID, "me"))
	h.awaitShown("alerts", hushed)
}

func TestReloadAndShadowMode(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	h.configure("shadow: true, " + toAlerts)
	h.start()
	shadowed, first, second := warning(rand.Text()), warning("first"), warning("second")
	h.publish(shadowed)
	h.awaitLog(`msg="would send" destination=slack:#alerts event=finding.opened finding=` + shadowed.GetId())
	assert.Empty(t, h.slack.Calls())

	reload := func(text string) {
		term := func() uint64 {
			kv, err := store.Open(h.ctx, h.bus)
			require.NoError(t, err)
			entry, err := kv.Get(h.ctx, "term")
			require.NoError(t, err)
			return entry.Revision()
		}
		before := term()
		h.configure("%s", text)
		require.Eventually(t, func() bool { return term() > before }, timeout, poll)
	}
	reload(toAlerts)
	h.publish(first)
	h.awaitShown("alerts", first)

	h.configure("destinations: [{name: a, webhook: {urlFrom: {env: SYNCSLEUTH_TEST_MISSING}}}]")
	h.awaitLog(`the last good one stays in force" error="destination a: the environment variable SYNCSLEUTH_TEST_MISSING`)
	h.publish(repeated(first))
	h.awaitShown("alerts", repeated(first))

	reload("destinations: [{name: main, slack: {channel: team}}]")
	h.publish(second, resolved(repeated(first)))
	h.awaitShown("team", second)
	h.awaitShown("alerts", resolved(repeated(first)))
	assert.Len(t, h.slack.Messages("alerts"), 1)
	assert.Len(t, h.slack.Messages("team"), 1)
}

func TestBadEventsAreSetAside(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	h.configure(toAlerts)
	good := warning("good")
	raw, err := event.Marshal(eventOf(warning("bad")))
	require.NoError(t, err)
	unknownType := strings.Replace(string(raw), "opened.v1", "opened.v9", 1)
	noRevision := strings.Replace(string(raw), `"revision"`, `"other"`, 1)
	for _, bad := range []string{"", "{", unknownType, noRevision} {
		_, err := h.bus.JS.Publish(h.ctx, eventOf(good).Subject(), []byte(bad))
		require.NoError(t, err)
	}
	h.publish(good)
	require.NoError(t, h.drain())
	h.shows(t, "alerts", good)
	assert.Len(t, h.slack.Calls(), 1)
	assert.GreaterOrEqual(t, strings.Count(logs.String(), "set an event aside"), 4)
}

func TestStateOfANewerReleaseIsRefused(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	kv, err := store.Open(h.ctx, h.bus)
	require.NoError(t, err)
	_, err = kv.PutString(h.ctx, store.PositionKey, `{"format":2,"value":1}`)
	require.NoError(t, err)
	assert.ErrorIs(t, h.drain(), kvrecord.ErrNewerFormat)
}

func TestTheSlackCallContinuesTheTrace(t *testing.T) {
	t.Parallel()
	h := newHarness(t, fast)
	h.configure("traceURL: 'https://jaeger.example.com/trace/{traceId}', " + toAlerts)
	traceID := event.Hash(t.TempDir()) + "0123456789ab"
	e := eventOf(warning("a"))
	e.TraceParent = "00-" + traceID + "-00f067aa0ba902b7-01"
	require.NoError(t, h.bus.Publish(h.ctx, e))
	require.NoError(t, h.drain())

	trace := slices.DeleteFunc(spans.Ended(), func(s sdktrace.ReadOnlySpan) bool {
		return s.SpanContext().TraceID().String() != traceID
	})
	require.Len(t, trace, 2)
	assert.Equal(t, "00f067aa0ba902b7", trace[0].Parent().SpanID().String())
	assert.Equal(t, "slack post", trace[1].Name())
	assert.Equal(t, trace[0].SpanContext().SpanID(), trace[1].Parent().SpanID())
	assert.Equal(t, []string{"https://jaeger.example.com/trace/" + traceID}, h.slack.Messages("alerts")[0].Links)
}

func TestNoSecretReachesALogASpanAnErrorOrTheBucket(t *testing.T) {
	t.Parallel()
	h := newHarness(t, 200)
	h.slack.Inject(func(slacktest.Call) slacktest.Fault { return slacktest.HangUpAfter })
	h.configure("destinations: [{name: a, slack: {channel: alerts}}, {name: b, slackWebhook: {urlFrom: {file: %[1]q}}}, "+
		"{name: c, webhook: {urlFrom: {file: %[1]q}}}, {name: d, alertmanager: {urlFrom: {file: %[1]q}}}]",
		h.file(h.slack.WebhookURL("team")))
	h.publish(warning("a"))
	err := h.drain()
	require.Error(t, err)
	assert.Equal(t, 4, strings.Count(err.Error(), "1 finding did not reach"))

	told := err.Error() + logs.String()
	for _, span := range spans.Ended() {
		told += fmt.Sprint(span.Name(), span.Status(), span.Attributes(), span.Events())
	}
	err = kvrecord.Watch(h.ctx, h.bus, store.Bucket, ">", bus.StopWhenCaughtUp, func(r kvrecord.Record) error {
		told += string(r.Value)
		return nil
	})
	require.NoError(t, err)
	assert.False(t, strings.Contains(told, slacktest.WebhookSecret) || strings.Contains(told, slacktest.Token))
}

func TestTheHeartbeatNeedsTheWholePipeline(t *testing.T) {
	t.Parallel()
	h, deadMan := newHarness(t, 1), newHookServer(t)
	h.configure(toAlerts)
	n := &notifier{Options: h.options()}
	check := func() error { return heartbeat.CheckPartitions(h.ctx, h.bus, n.partitions()) }
	hear := func(eventType event.Type) {
		e := event.Event{
			ID:        time.Now().String(),
			Type:      eventType,
			Time:      time.Now(),
			Partition: "default",
			Data:      eventType.NewData(),
		}
		assert.NoError(t, h.bus.Publish(h.ctx, e))
	}
	kv, err := h.bus.KeyValue(h.ctx, jetstream.KeyValueConfig{Bucket: lease.PartitionsBucket})
	require.NoError(t, err)
	checkpoint := func(age time.Duration) {
		stored := time.Now().Add(-age).Format(time.RFC3339)
		_, err := kv.PutString(h.ctx, "default", fmt.Sprintf(`{"checkpoint":{"stored":%q}}`, stored))
		require.NoError(t, err)
	}

	assert.ErrorContains(t, check(), "no watcher was heard")
	hear(event.SourceReported)
	assert.ErrorContains(t, check(), "no analyzer was heard")
	hear(event.ClockTicked)
	checkpoint(time.Hour)
	assert.ErrorContains(t, check(), "no checkpoint of activity")
	checkpoint(0)
	assert.NoError(t, check())
	n.Partition = "hub"
	assert.ErrorContains(t, check(), "partition hub: no watcher was heard")

	h.tuning.clock = fastClock{epoch: time.Now(), factor: 300}
	h.configure("heartbeat: {url: %q}, "+toAlerts, deadMan.URL)
	h.start()
	busyUntil := func(done func() bool) {
		require.Eventually(t, func() bool {
			hear(event.SourceReported)
			hear(event.ClockTicked)
			return done()
		}, timeout, poll)
	}
	busyUntil(func() bool { return len(deadMan.got()) > 0 })
	h.slack.SetRevoked(true)
	h.publish(warning("a"))
	withheld := func() int {
		return strings.Count(logs.String(), `withheld the heartbeat" reason="slack:#alerts keeps failing`)
	}
	before := withheld()
	busyUntil(func() bool { return withheld() > before })
	pings := len(deadMan.got())
	busyUntil(func() bool { return withheld() > before+2 })
	assert.Len(t, deadMan.got(), pings)
}

func TestASampleGoesDownTheRoutes(t *testing.T) {
	t.Parallel()
	h, hook := newHarness(t, fast), newHookServer(t)
	h.configure("destinations: [{name: main, slack: {channel: alerts}}, {name: hook, webhook: {url: %q}}], "+
		"routes: [{name: payments, match: {projects: [payments]}, to: [main, hook]}]", hook.URL)
	try := func(sample Sample) ([]Result, error) {
		return SendSample(h.ctx, h.config.Current().Notifier, sample, io.Discard)
	}
	_, err := try(Sample{})
	assert.EqualError(t, err, "no route takes such a finding anywhere")
	_, err = try(Sample{Route: "payment"})
	assert.ErrorContains(t, err, `did you mean "payments"?`)

	results, err := try(Sample{Like: config.Match{Projects: []string{"payments"}}, DryRun: true})
	require.NoError(t, err)
	assert.Len(t, results, 2)
	assert.Empty(t, h.slack.Calls())

	results, err = try(Sample{Route: "payments"})
	require.NoError(t, err)
	assert.Equal(t, []Result{{"hook", "sent and resolved", nil}, {"slack:#alerts", "sent", nil}}, results)
	assert.Len(t, hook.got(), 2)
	assert.Contains(t, h.slack.Messages("alerts")[0].Visible, "This is a test")
}
