package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	consolev1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/console/v1"
	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/console/internal/actions"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleapi"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

var hour = durationpb.New(time.Hour)

func TestEveryMethodInTheOpenAPIDocumentAnswersJSON(t *testing.T) {
	f := start(t)
	response, err := f.httpClient("alice").Get(f.server.URL + openAPIPath)
	require.NoError(t, err)
	defer response.Body.Close()
	var document struct{ Paths map[string]json.RawMessage }
	require.NoError(t, json.NewDecoder(response.Body).Decode(&document))
	require.Len(t, document.Paths, consolev1.File_syncsleuth_console_v1_console_proto.Services().Get(0).Methods().Len())
	for path := range document.Paths {
		code, answer := f.post("admin", strings.TrimPrefix(path, servicePath), "{}")
		assert.Contains(t, []int{http.StatusOK, http.StatusBadRequest, http.StatusNotFound}, code, "%s: %s", path, answer)
		assert.True(t, json.Valid([]byte(answer)), "%s: %s", path, answer)
	}
}

func TestAStockGRPCClientIsServed(t *testing.T) {
	f := start(t)
	plaintext := grpc.WithTransportCredentials(insecure.NewCredentials())
	conn, err := grpc.NewClient("passthrough:///"+f.server.Listener.Addr().String(), plaintext)
	require.NoError(t, err)
	defer conn.Close()
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer alice")

	var got consolev1.GetFindingResponse
	require.NoError(t, conn.Invoke(ctx, servicePath+"GetFinding", &consolev1.GetFindingRequest{Id: "aaaa"}, &got))
	assert.Equal(t, "docker push shop:2.7", got.GetFinding().GetFinding().GetFix().GetSnippet())
	err = conn.Invoke(ctx, servicePath+"GetFinding", &consolev1.GetFindingRequest{Id: hiddenFinding}, &got)
	assert.Equal(t, codes.NotFound, status.Code(err))
}

func TestAViewerReadsNothingOfAnotherProject(t *testing.T) {
	f := start(t)
	admin := f.client("admin")
	for _, matcher := range []string{"project=" + marker, "rule=*"} {
		request := &consolev1.CreateSilenceRequest{Matchers: []string{matcher}, Duration: hour, Reason: marker}
		_, err := admin.CreateSilence(t.Context(), request)
		require.NoError(t, err)
	}
	_, err := admin.Acknowledge(t.Context(), &consolev1.AcknowledgeRequest{FindingId: sharedFinding, Note: marker})
	require.NoError(t, err)

	// Each request shows the marker to the admin, so the lack of it for the others means something.
	for _, c := range []struct{ method, body, alicesPart string }{
		{"ListFindings", `{}`, "cannot pull shop:2.7"},
		{"ListFindings", `{"matchers": ["project=zz*"]}`, "{}"},
		{"ListFindings", `{"search": "zzsec"}`, "{}"},
		{"GetFinding", `{"id": "` + hiddenFinding + `"}`, "not_found"},
		{"GetFinding", `{"id": "` + sharedFinding + `"}`, "partial"},
		{"Explain", `{"query": "` + hiddenFinding + `"}`, "not_found"},
		{"Explain", `{"query": "` + sharedFinding + `"}`, "shop-app"},
		{"Explain", `{"query": "shop-app"}`, "cannot pull shop:2.7"},
		{"Explain", `{"query": "` + commit[:8] + `"}`, "shop-app"},
		{"ListDeploys", `{}`, "shop-app"},
		{"GetReport", `{"groupBy": "application"}`, "shop-app"},
		{"ListRuns", `{}`, "shop-smoke"},
		{"ListSilences", `{}`, "{}"},
		{"PreviewSilence", `{"matchers": ["rule=*"]}`, "project=shop"},
		{"ListDeliveries", `{}`, "slack:#shop"},
	} {
		_, answer := f.post("admin", c.method, c.body)
		assert.Contains(t, answer, marker, "%v", c)
		_, answer = f.post("alice", c.method, c.body)
		assert.NotContains(t, answer, marker, "%v", c)
		assert.Contains(t, answer, c.alicesPart, "%v", c)
		_, answer = f.post("mallory", c.method, c.body)
		assert.NotRegexp(t, marker+`|shop[^-]|"cluster"`, answer, "%v", c)
	}
}

func TestPagesHoldEachItemOnce(t *testing.T) {
	f := start(t)
	const extra = query.MaxPageSize + 10
	var deploys []event.Event
	for i := range extra {
		deploy := &v1.Deploy{Id: fmt.Sprint(i), Application: ref("shop"), StartedAt: ago(10 + i/7)}
		deploy.Application.Name += deploy.GetId()
		deploys = append(deploys, event.Event{
			ID: "d" + deploy.GetId(), Type: event.DeployStarted, Time: time.Now(), Partition: "default", Data: deploy,
		})
	}
	require.NoError(t, f.bus.PublishAll(t.Context(), deploys))
	for range 3 {
		request := &consolev1.CreateSilenceRequest{Matchers: []string{"rule=x"}, Duration: hour, Reason: "x"}
		_, err := f.client("admin").CreateSilence(t.Context(), request)
		require.NoError(t, err)
	}
	f.sync()

	for method, list := range map[string]string{
		"ListFindings": "findings", "ListRuns": "runs", "ListSilences": "silences", "ListDeliveries": "deliveries",
	} {
		page := func(body string) (items []json.RawMessage, next string) {
			code, answer := f.post("admin", method, body)
			require.Equal(t, http.StatusOK, code, answer)
			var fields map[string]json.RawMessage
			require.NoError(t, json.Unmarshal([]byte(answer), &fields))
			_, _ = json.Unmarshal(fields[list], &items), json.Unmarshal(fields["nextPageToken"], &next)
			return items, next
		}
		whole, _ := page("{}")
		require.Greater(t, len(whole), 1, method)
		paged, next := page(`{"pageSize": 1}`)
		require.Len(t, paged, 1, method)
		for next != "" && len(paged) <= len(whole) {
			var items []json.RawMessage
			items, next = page(fmt.Sprintf(`{"pageSize": 1, "pageToken": %q}`, next))
			paged = append(paged, items...)
		}
		assert.Equal(t, whole, paged, method)
		code, answer := f.post("admin", method, `{"pageToken": "not a token"}`)
		assert.Equal(t, http.StatusBadRequest, code, "%s: %s", method, answer)
	}

	for size, want := range map[int32]int{0: query.DefaultPageSize, 9999: query.MaxPageSize} {
		page, err := f.client("alice").ListDeploys(t.Context(), &consolev1.ListDeploysRequest{PageSize: size})
		require.NoError(t, err)
		assert.Len(t, page.GetDeploys(), want)
	}
	all, err := consoleapi.NewClient(f.client("alice")).Deploys(t.Context(), query.DeployFilter{}, 0)
	require.NoError(t, err)
	want, err := query.Deploys(t.Context(), f.bus, query.DeployFilter{Project: "shop"})
	require.NoError(t, err)
	require.Len(t, want, extra+1)
	id := func(e event.Event) string { return e.ID }
	assert.Equal(t, consoleapi.Each(want, id), consoleapi.Each(all, id))

	filter := query.DeployFilter{Project: "shop", Until: time.Now()}
	report, err := consoleapi.NewClient(f.client("alice")).Report(t.Context(), filter, query.ByApplication)
	require.NoError(t, err)
	wantReport, err := query.NewReport(t.Context(), f.bus, filter, query.ByApplication)
	require.NoError(t, err)
	require.Len(t, wantReport.Rows, extra+1)
	assert.Equal(t, wantReport, report)
}

func TestABadRequestSaysWhatIsWrong(t *testing.T) {
	f := start(t)
	long := func(n int) string { return strings.Repeat("x", n+1) }
	for _, c := range []struct{ method, body, want string }{
		{"ListFindings", `{"matchers": ["projcet=shop"]}`, "did you mean"},
		{"ListFindings", `{"pageSize": -1}`, "negative"},
		{"ListFindings", `{"matchers": [` + strings.Repeat(`"rule=x",`, maxListItems) + `"rule=x"]}`, "more than 100"},
		{"ListDeploys", `{"filter": {"project": "` + long(maxStringBytes) + `"}}`, "longer than 2048"},
		{"ListDeploys", `{"filter": {"outcome": "broken"}}`, "must be one of"},
		{"GetReport", `{"groupBy": "team"}`, "group_by"},
		{"Explain", `{"query": `, "invalid_argument"},
		{"Acknowledge", `{"findingId": "aaaa", "note": "` + long(actions.MaxNote) + `"}`, "at most 500"},
		{"CreateSilence", `{"matchers": ["rule=x"], "duration": "60s", "reason": "` + long(actions.MaxReason) + `"}`, "500"},
		{"CreateSilence", `{"matchers": ["rule=x"], "duration": "60s"}`, "needs a reason"},
		{"CreateSilence", `{"matchers": ["rule=x"], "reason": "x"}`, "between a second and a year"},
	} {
		code, answer := f.post("admin", c.method, c.body)
		assert.Equal(t, http.StatusBadRequest, code, answer)
		assert.Contains(t, answer, c.want)
	}
	// It is small on the wire.
	request := &consolev1.ExplainRequest{Query: long(maxRequestBytes)}
	_, err := f.client("admin", connect.WithSendGzip()).Explain(t.Context(), request)
	assert.Equal(t, connect.CodeResourceExhausted, connect.CodeOf(err))

	// A link or an image must not change anything.
	response, err := f.httpClient("admin").Get(f.server.URL + servicePath + "ResendDeliveries?encoding=json&message={}")
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusMethodNotAllowed, response.StatusCode)
}

func TestAcknowledgingRecordsWhoAndKeepsToTheirProjects(t *testing.T) {
	f := start(t)
	alice, ctx := f.client("alice"), t.Context()
	_, err := alice.Acknowledge(ctx, &consolev1.AcknowledgeRequest{FindingId: "aaaa", Note: "rolling\nback"})
	require.NoError(t, err)
	got, err := f.client("admin").GetFinding(ctx, &consolev1.GetFindingRequest{Id: ownFinding})
	require.NoError(t, err)
	assert.Equal(t, "alice", got.GetFinding().GetAcknowledgement().GetBy())
	assert.Equal(t, "rolling back", got.GetFinding().GetAcknowledgement().GetNote())

	for id, want := range map[string]connect.Code{
		hiddenFinding: connect.CodeNotFound, sharedFinding: connect.CodePermissionDenied,
	} {
		_, err = f.client("admin").Acknowledge(ctx, &consolev1.AcknowledgeRequest{FindingId: id})
		require.NoError(t, err)
		_, err = alice.Acknowledge(ctx, &consolev1.AcknowledgeRequest{FindingId: id})
		assert.Equal(t, want, connect.CodeOf(err))
		_, err = alice.Unacknowledge(ctx, &consolev1.UnacknowledgeRequest{FindingId: id})
		assert.Equal(t, want, connect.CodeOf(err))
		stored, err := ack.Get(ctx, f.bus, id)
		require.NoError(t, err)
		assert.True(t, stored.Active() && stored.By == "admin")
	}

	_, err = alice.Unacknowledge(ctx, &consolev1.UnacknowledgeRequest{FindingId: ownFinding})
	require.NoError(t, err)
	stored, err := ack.Get(ctx, f.bus, ownFinding)
	require.NoError(t, err)
	assert.Equal(t, "alice", stored.RemovedBy)
	_, err = alice.Unacknowledge(ctx, &consolev1.UnacknowledgeRequest{FindingId: ownFinding})
	assert.ErrorContains(t, err, "nobody has acknowledged")

	f.publish(event.FindingResolved, &v1.Finding{
		Id: ownFinding, Revision: 2, Applications: []*v1.ApplicationRef{ref("shop")},
		Resolution: v1.Resolution_RESOLUTION_FIXED, ResolvedAt: ago(1),
	})
	f.sync()
	_, err = alice.Acknowledge(ctx, &consolev1.AcknowledgeRequest{FindingId: ownFinding})
	assert.ErrorContains(t, err, "resolved already")
}

func TestALimitedSilenceLeavesTheOtherProjectsTheirMessages(t *testing.T) {
	f := start(t)
	alice, admin, ctx := consoleapi.NewClient(f.client("alice")), consoleapi.NewClient(f.client("admin")), t.Context()
	preview, err := alice.PreviewSilence(ctx, []string{"rule=*"})
	require.NoError(t, err)
	assert.Equal(t, []int{1, 1, 2}, []int{preview.Whole, preview.Partial, len(preview.Findings)})
	inForce, err := admin.Silences(ctx)
	require.NoError(t, err)
	require.Empty(t, inForce)

	own, err := alice.AddSilence(ctx, []string{"rule=*"}, time.Hour, "maintenance")
	require.NoError(t, err)
	assert.Equal(t, "alice", own.Author)
	findings, err := admin.Findings(ctx, nil, time.Time{}, 0)
	require.NoError(t, err)
	extents := map[string]string{}
	for _, finding := range findings {
		extents[finding.Finding().GetId()] = fmt.Sprint(len(finding.Silences), finding.Silenced)
	}
	assert.Equal(t, map[string]string{ownFinding: "1 true", sharedFinding: "1 false", hiddenFinding: "0 false"}, extents)

	wide, err := admin.AddSilence(ctx, []string{"rule=*"}, time.Hour, "upgrade")
	require.NoError(t, err)
	assert.ErrorAs(t, alice.EndSilence(ctx, wide.ID), new(consoleapi.NotFoundError))
	require.NoError(t, alice.EndSilence(ctx, own.ID))
	ended, err := silence.Ended(ctx, f.bus)
	require.NoError(t, err)
	require.Len(t, ended, 1)
	assert.Equal(t, own.ID+" alice", ended[0].ID+" "+ended[0].EndedBy)
}

func TestAResendPicksOnlyTheViewersDeliveries(t *testing.T) {
	f := start(t)
	alice := consoleapi.NewClient(f.client("alice"))
	for _, selection := range []deliverylog.Selection{
		{Findings: []string{hiddenFinding}}, {Findings: []string{sharedFinding}}, {Destination: "slack:#" + marker},
	} {
		_, err := alice.Resend(t.Context(), selection)
		assert.ErrorAs(t, err, new(consoleapi.NotFoundError), "%v", selection)
	}
	parked, err := alice.Resend(t.Context(), deliverylog.Selection{})
	require.NoError(t, err)
	assert.Equal(t, 1, parked)

	var requests []deliverylog.Resend
	err = deliverylog.ServeResends(t.Context(), f.bus, bus.StopWhenCaughtUp, func(r deliverylog.Resend) error {
		requests = append(requests, r)
		return nil
	})
	require.NoError(t, err)
	want := deliverylog.Resend{Selection: deliverylog.Selection{Findings: []string{ownFinding}}, By: "alice"}
	assert.Equal(t, []deliverylog.Resend{want}, requests)
}
