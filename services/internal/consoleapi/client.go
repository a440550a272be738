package consoleapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	consolev1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/console/v1"
	"github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/console/v1/consolev1connect"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

// Client calls the API, and reads every page of a list. A limit of zero means all.
type Client struct {
	service consolev1connect.ConsoleServiceClient
}

// NewClient returns a client of a service, which may be in this process.
func NewClient(service consolev1connect.ConsoleServiceClient) *Client { return &Client{service} }

// Close does nothing, since a client holds no connection of its own.
func (*Client) Close() {}

// NotFoundError is the console's answer about something that does not exist, or that the caller may not see.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

// ErrUnauthenticated means that the console wants a token, or another one.
var ErrUnauthenticated = errors.New("the console does not know who you are")

// plain words a refusal as a command that reads NATS would, without the code.
func plain(err error) error {
	failure, ok := errors.AsType[*connect.Error](err)
	if !ok {
		return err
	}
	switch failure.Code() {
	case connect.CodeNotFound:
		return NotFoundError(failure.Message())
	case connect.CodeInvalidArgument, connect.CodePermissionDenied:
		return errors.New(failure.Message())
	case connect.CodeUnauthenticated:
		return ErrUnauthenticated
	case connect.CodeUnimplemented:
		return fmt.Errorf("no console of this release is at that address: %s", failure.Message())
	}
	return fmt.Errorf("ask the console: %w", err)
}

// collect reads pages until it has limit items, or all.
func collect[T any](limit int, page func(size int32, token string) ([]T, string, error)) (all []T, _ error) {
	size := int32(min(cmp.Or(limit, query.MaxPageSize), query.MaxPageSize))
	for token := ""; ; {
		items, next, err := page(size, token)
		if err != nil {
			return nil, plain(err)
		}
		all = append(all, items...)
		if limit > 0 && len(all) >= limit {
			return all[:limit], nil
		}
		if token = next; token == "" {
			return all, nil
		}
	}
}

// Findings returns the findings that meet the matchers, in the order of query.Findings: the open ones, and those that
// were resolved since a time unless that is zero.
func (c *Client) Findings(ctx context.Context, matchers []string, since time.Time, limit int) ([]query.Finding, error) {
	list, err := collect(limit, func(size int32, token string) ([]*consolev1.Finding, string, error) {
		response, err := c.service.ListFindings(ctx, &consolev1.ListFindingsRequest{
			Matchers: matchers, ResolvedSince: EncodeTime(since), PageSize: size, PageToken: token,
		})
		return response.GetFindings(), response.GetNextPageToken(), err
	})
	// A finding that changes between two pages can be on both.
	last := map[string]*consolev1.Finding{}
	for _, f := range list {
		last[f.GetFinding().GetId()] = f
	}
	list = slices.DeleteFunc(list, func(f *consolev1.Finding) bool { return last[f.GetFinding().GetId()] != f })
	findings := Each(list, decodeFinding)
	slices.SortFunc(findings, func(a, b query.Finding) int { return query.CompareFindings(a.Event, b.Event) })
	return findings, err
}

// Finding takes an id, or its beginning.
func (c *Client) Finding(ctx context.Context, id string) (event.Event, error) {
	response, err := c.service.GetFinding(ctx, &consolev1.GetFindingRequest{Id: id})
	return decodeFinding(response.GetFinding()).Event, plain(err)
}

// Explain is query.Explain.
func (c *Client) Explain(ctx context.Context, what string, since time.Time) (*query.History, error) {
	response, err := c.service.Explain(ctx, &consolev1.ExplainRequest{Query: what, Since: EncodeTime(since)})
	if err != nil {
		return nil, plain(err)
	}
	return decodeHistory(response)
}

// Deploys is query.Deploys.
func (c *Client) Deploys(ctx context.Context, filter query.DeployFilter, limit int) ([]event.Event, error) {
	list, err := collect(limit, func(size int32, token string) ([]*consolev1.Deploy, string, error) {
		response, err := c.service.ListDeploys(ctx, &consolev1.ListDeploysRequest{
			Filter: encodeDeployFilter(filter), PageSize: size, PageToken: token,
		})
		return response.GetDeploys(), response.GetNextPageToken(), err
	})
	return Each(list, func(d *consolev1.Deploy) event.Event { return decodeEvent(d.GetContext(), d.GetDeploy()) }), err
}

// Report is query.NewReport.
func (c *Client) Report(ctx context.Context, filter query.DeployFilter, by query.GroupBy) (*query.Report, error) {
	var first *consolev1.GetReportResponse
	rows, err := collect(0, func(size int32, token string) ([]*consolev1.ReportRow, string, error) {
		response, err := c.service.GetReport(ctx, &consolev1.GetReportRequest{
			Filter: encodeDeployFilter(filter), GroupBy: string(by), PageSize: size, PageToken: token,
		})
		first = cmp.Or(first, response)
		return response.GetRows(), response.GetNextPageToken(), err
	})
	return decodeReport(first, rows), err
}

// Runs returns the last event of each run, the most recently queued first. It does not filter by status.
func (c *Client) Runs(ctx context.Context, filter query.RunFilter) ([]event.Event, error) {
	list, err := collect(0, func(size int32, token string) ([]*consolev1.Run, string, error) {
		response, err := c.service.ListRuns(ctx, &consolev1.ListRunsRequest{
			Partition: filter.Partition, Cluster: filter.Cluster, Namespaces: filter.Namespaces,
			Since: EncodeTime(filter.Since), PageSize: size, PageToken: token,
		})
		return response.GetRuns(), response.GetNextPageToken(), err
	})
	return Each(list, func(r *consolev1.Run) event.Event { return decodeEvent(r.GetContext(), r.GetRun()) }), err
}

// Warnings returns a sentence for each reason why a list may lack something.
func (c *Client) Warnings(ctx context.Context) ([]string, error) {
	response, err := c.service.GetStatus(ctx, &consolev1.GetStatusRequest{})
	return response.GetWarnings(), plain(err)
}

// Behind reports whether the console knows less than NATS holds, because it is catching up or cut off.
func (c *Client) Behind(ctx context.Context) (bool, error) {
	response, err := c.service.GetStatus(ctx, &consolev1.GetStatusRequest{})
	return response.GetCatchingUp() || response.GetCutOffSince() != nil, plain(err)
}

// Acknowledge says that the caller is on a finding.
func (c *Client) Acknowledge(ctx context.Context, id, note string) (ack.Ack, error) {
	response, err := c.service.Acknowledge(ctx, &consolev1.AcknowledgeRequest{FindingId: id, Note: note})
	return decodeAck(response.GetAcknowledgement()), plain(err)
}

// Unacknowledge takes a finding's acknowledgement back.
func (c *Client) Unacknowledge(ctx context.Context, id string) error {
	_, err := c.service.Unacknowledge(ctx, &consolev1.UnacknowledgeRequest{FindingId: id})
	return plain(err)
}

// Silences returns those in force, oldest first. They are to show, and not to match findings with.
func (c *Client) Silences(ctx context.Context) ([]silence.Silence, error) {
	list, err := collect(0, func(size int32, token string) ([]*consolev1.Silence, string, error) {
		response, err := c.service.ListSilences(ctx, &consolev1.ListSilencesRequest{PageSize: size, PageToken: token})
		return response.GetSilences(), response.GetNextPageToken(), err
	})
	return Each(list, decodeSilence), err
}

// Preview is what a silence would do.
type Preview struct {
	// Matchers are as they would be stored.
	Matchers []string
	// Whole and Partial count the open findings of which it would cover all, and a part.
	Whole, Partial int
	// Findings holds the first query.DefaultPageSize of those.
	Findings []query.Finding
}

// PreviewSilence says what a silence with these matchers would do.
func (c *Client) PreviewSilence(ctx context.Context, matchers []string) (Preview, error) {
	response, err := c.service.PreviewSilence(ctx, &consolev1.PreviewSilenceRequest{Matchers: matchers})
	return Preview{
		Matchers: response.GetMatchers(), Whole: int(response.GetWhole()), Partial: int(response.GetPartial()),
		Findings: Each(response.GetFindings(), decodeFinding),
	}, plain(err)
}

// AddSilence adds a silence that starts now.
func (c *Client) AddSilence(
	ctx context.Context, matchers []string, length time.Duration, reason string,
) (silence.Silence, error) {
	request := &consolev1.CreateSilenceRequest{Matchers: matchers, Duration: durationpb.New(length), Reason: reason}
	response, err := c.service.CreateSilence(ctx, request)
	return decodeSilence(response.GetSilence()), plain(err)
}

// EndSilence ends a silence now.
func (c *Client) EndSilence(ctx context.Context, id string) error {
	_, err := c.service.ExpireSilence(ctx, &consolev1.ExpireSilenceRequest{Id: id})
	return plain(err)
}

// Deliveries returns the selected deliveries, in any state.
func (c *Client) Deliveries(ctx context.Context, selection deliverylog.Selection) ([]Delivery, error) {
	list, err := collect(0, func(size int32, token string) ([]*consolev1.Delivery, string, error) {
		response, err := c.service.ListDeliveries(ctx, &consolev1.ListDeliveriesRequest{
			FindingIds: selection.Findings, Destination: selection.Destination, PageSize: size, PageToken: token,
		})
		return response.GetDeliveries(), response.GetNextPageToken(), err
	})
	return Each(list, decodeDelivery), err
}

// Resend asks for the parked deliveries among the selected ones to be tried again, and returns how many those are.
func (c *Client) Resend(ctx context.Context, selection deliverylog.Selection) (int, error) {
	request := &consolev1.ResendDeliveriesRequest{FindingIds: selection.Findings, Destination: selection.Destination}
	response, err := c.service.ResendDeliveries(ctx, request)
	return int(response.GetParked()), plain(err)
}
