package pipeline

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/notifier/pagerdutytest"
	"github.com/syncsleuth/syncsleuth/services/notifier/slacktest"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

// everyFeature makes a notifier use each stream and bucket that it can.
const everyFeature = `
notifier:
  destinations:
    - {name: pager, pagerDuty: {url: %q, routingKeyFrom: {env: ROUTING_KEY}}}
  git:
    gitlab: [{url: %q, tokenFrom: {env: GITLAB_TOKEN}, repositories: [acme/shop]}]
`

// startFullNotifier starts a notifier with everyFeature and buttons, and gives it one finding.
func (in *installation) startFullNotifier() (*cluster.Process, *pagerdutytest.Server) {
	pager, gitHost := pagerdutytest.Start(in.t, 1), httptest.NewServer(http.NotFoundHandler())
	in.t.Cleanup(gitHost.Close)
	command := in.service("notifier", slacktest.AppEnv, "ROUTING_KEY="+pagerdutytest.RoutingKey, "GITLAB_TOKEN=unused")
	config := in.Write("syncsleuth.yaml", fmt.Sprintf(everyFeature, pager.URL, gitHost.URL))
	command.Args = append(command.Args, "--config", config)
	process := in.Start(command)
	publish(in.t, in.connect("operator"), shopFinding(1))
	expectOneMessage(in.t, in.slack, "shop loops")
	expectOneAlert(in.t, pager, pagerdutytest.Triggered)
	return process, pager
}

func shopFinding(revision uint32) event.Event {
	e := findingOf("shop", "5e1f09ab")
	e.ID = fmt.Sprint(e.ID, "-", revision)
	e.Finding().Revision, e.Finding().Summary = revision, "shop loops"
	return e
}

func expectOneAlert(t *testing.T, pager *pagerdutytest.Server, state string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		if alerts := pager.Alerts(); len(alerts) != 1 || alerts[0].State != state {
			return fmt.Errorf("want one %s alert, got %+v", state, alerts)
		}
		return nil
	})
}

func TestTheNotifierDeliversWithTheAccountsOfTheFirstRelease(t *testing.T) {
	in := newInstallation(t)
	in.Write("accounts.conf", read(t, "testdata/accounts-first-release.conf"))
	in.Start(in.nats)
	notifier, pager := in.startFullNotifier()
	// By now a request for which it has no permission has timed out.
	expectInLog(t, notifier, "lacks a permission")

	end := shopFinding(2)
	end.Type, end.Finding().Resolution = event.FindingResolved, v1.Resolution_RESOLUTION_FIXED
	publish(t, in.connect("operator"), end)
	expectOneMessage(t, in.slack, "✅")
	expectOneAlert(t, pager, pagerdutytest.Resolved)
	stopCleanly(t, notifier)
}

func TestTheNotifierHasEveryPermissionItNeedsAndAllFitsInSixGiB(t *testing.T) {
	in := newInstallation(t)
	operator := in.withStreams()
	notifier, pager := in.startFullNotifier()
	cluster.Eventually(t, func() error {
		return in.slack.Click("alerts", in.slack.Messages("alerts")[0].TS, "ada", "Acknowledge")
	})
	expectOneMessage(t, in.slack, "ada is on it")
	expectOneAlert(t, pager, pagerdutytest.Acknowledged)
	publish(t, operator, event.Event{
		ID: "deploy", Type: event.DeployStarted, Time: time.Now(), Partition: "default", Cluster: "hub",
		Data: &v1.Deploy{
			Id: "deploy", Sequence: 1, StartedAt: timestamppb.Now(),
			Application: &v1.ApplicationRef{Namespace: "argocd", Name: "shop", Project: "shop"},
		},
	})

	var reserved int64
	cluster.Eventually(t, func() error {
		if len(pager.Changes()) == 0 {
			return errors.New("no change event")
		}
		reserved = 0
		missing := []string{"ACKS", "COMMITS", "DELIVERY_LOG", "GIT", "RESENDS", "SILENCES"}
		streams := operator.ListStreams(t.Context())
		for info := range streams.Info() {
			require.Positive(t, info.Config.MaxBytes, info.Config.Name)
			reserved += info.Config.MaxBytes
			missing = slices.DeleteFunc(missing, func(name string) bool { return strings.HasSuffix(info.Config.Name, name) })
		}
		if len(missing) > 0 {
			return fmt.Errorf("no buckets %v", missing)
		}
		return streams.Err()
	})
	assert.LessOrEqual(t, reserved, int64(6<<30), "the manual asks for 6 GiB of storage")
	stopCleanly(t, notifier)
	assert.NotContains(t, notifier.Log(), "Violation")
}
