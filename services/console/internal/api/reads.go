package api

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	consolev1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/console/v1"
	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/console/internal/actions"
	"github.com/syncsleuth/syncsleuth/services/console/internal/auth"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleapi"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

// service has the methods that proto/syncsleuth/console/v1/console.proto describes.
type service struct {
	readerFor func(query.Access) query.Reader
	actions   *actions.Actions
}

func (s *service) reader(ctx context.Context) query.Reader {
	return s.readerFor(auth.FromContext(ctx).Access)
}

// list reads the page that a request asks for, and converts its items.
func list[Filter, Item, Message any](
	ctx context.Context, request pagedRequest, filter Filter,
	read func(context.Context, Filter, query.PageRequest) (query.Page[Item], error), encode func(Item) Message,
) (messages []Message, next string, err error) {
	wanted, err := pageOf(request)
	if err != nil {
		return nil, "", err
	}
	page, err := read(ctx, filter, wanted)
	return consoleapi.Each(page.Items, encode), page.Next, coded(ctx, err)
}

func (s *service) ListFindings(
	ctx context.Context, r *consolev1.ListFindingsRequest,
) (*consolev1.ListFindingsResponse, error) {
	matcher, err := match.Parse(r.GetMatchers())
	if err != nil {
		return nil, invalid("%v", err)
	}
	filter := query.FindingFilter{Match: matcher, Search: r.GetSearch()}
	if r.GetResolvedSince() != nil {
		filter.State, filter.ResolvedSince = query.AllFindings, r.GetResolvedSince().AsTime()
	}
	findings, next, err := list(ctx, r, filter, s.reader(ctx).Findings, consoleapi.EncodeFinding)
	return &consolev1.ListFindingsResponse{Findings: findings, NextPageToken: next}, err
}

func (s *service) GetFinding(
	ctx context.Context, r *consolev1.GetFindingRequest,
) (*consolev1.GetFindingResponse, error) {
	detail, err := s.reader(ctx).Finding(ctx, r.GetId())
	if err != nil {
		return nil, coded(ctx, err)
	}
	return &consolev1.GetFindingResponse{Finding: consoleapi.EncodeFinding(detail.Finding)}, nil
}

func (s *service) Explain(ctx context.Context, r *consolev1.ExplainRequest) (*consolev1.ExplainResponse, error) {
	since := cmp.Or(consoleapi.DecodeTime(r.GetSince()), time.Now().Add(-24*time.Hour))
	history, err := s.reader(ctx).Explain(ctx, r.GetQuery(), since)
	if err != nil {
		return nil, coded(ctx, err)
	}
	response, err := consoleapi.EncodeHistory(history)
	return response, coded(ctx, err)
}

func deployFilter(f *consolev1.DeployFilter) (query.DeployFilter, error) {
	filter := consoleapi.DecodeDeployFilter(f)
	switch {
	case filter.Outcome != "" && !slices.Contains(consoleapi.DeployOutcomes, filter.Outcome):
		return filter, invalid("outcome must be one of %s", strings.Join(consoleapi.DeployOutcomes, ", "))
	case !filter.Until.IsZero() && !filter.Since.Before(filter.Until):
		return filter, invalid("until must be later than since")
	}
	return filter, nil
}

func (s *service) ListDeploys(
	ctx context.Context, r *consolev1.ListDeploysRequest,
) (*consolev1.ListDeploysResponse, error) {
	filter, err := deployFilter(r.GetFilter())
	if err != nil {
		return nil, err
	}
	deploys, next, err := list(ctx, r, filter, s.reader(ctx).Deploys, func(e event.Event) *consolev1.Deploy {
		return &consolev1.Deploy{Context: consoleapi.EncodeContext(e), Deploy: e.Deploy()}
	})
	return &consolev1.ListDeploysResponse{Deploys: deploys, NextPageToken: next}, err
}

func (s *service) GetReport(ctx context.Context, r *consolev1.GetReportRequest) (*consolev1.GetReportResponse, error) {
	filter, err := deployFilter(r.GetFilter())
	if err != nil {
		return nil, err
	}
	by := cmp.Or(query.GroupBy(r.GetGroupBy()), query.ByProject)
	if by != query.ByProject && by != query.ByApplication {
		return nil, invalid("group_by must be %s or %s", query.ByProject, query.ByApplication)
	}
	page, err := pageOf(r)
	if err != nil {
		return nil, err
	}
	report, err := s.reader(ctx).Report(ctx, filter, by, page)
	if err != nil {
		return nil, coded(ctx, err)
	}
	response := consoleapi.EncodeReport(report)
	if page.Token != "" {
		response.Total = nil
	}
	return response, nil
}

func (s *service) ListRuns(ctx context.Context, r *consolev1.ListRunsRequest) (*consolev1.ListRunsResponse, error) {
	filter := query.RunFilter{
		Partition: r.GetPartition(), Cluster: r.GetCluster(), Namespaces: r.GetNamespaces(),
		Since: consoleapi.DecodeTime(r.GetSince()),
	}
	runs, next, err := list(ctx, r, filter, s.reader(ctx).Runs, func(e event.Event) *consolev1.Run {
		run, _ := e.Data.(*v1.Run)
		return &consolev1.Run{Context: consoleapi.EncodeContext(e), Run: run}
	})
	return &consolev1.ListRunsResponse{Runs: runs, NextPageToken: next}, err
}

func (s *service) GetStatus(ctx context.Context, _ *consolev1.GetStatusRequest) (*consolev1.GetStatusResponse, error) {
	status, err := s.reader(ctx).Status(ctx)
	return &consolev1.GetStatusResponse{
		Warnings: status.Warnings, CatchingUp: status.CatchingUp, CutOffSince: consoleapi.EncodeTime(status.CutOffSince),
		Clusters: consoleapi.Each(status.Clusters, func(c query.ClusterStatus) *consolev1.Cluster {
			return &consolev1.Cluster{
				Partition: c.Partition, Name: c.Name, State: string(c.State),
				LastHeard: consoleapi.EncodeTime(c.LastHeard), Problems: c.Problems,
			}
		}),
	}, coded(ctx, err)
}

// ListSilences pages by a silence's time and id, so that one which ends between two pages moves no other.
func (s *service) ListSilences(
	ctx context.Context, r *consolev1.ListSilencesRequest,
) (*consolev1.ListSilencesResponse, error) {
	const layout = "20060102150405.000000000"
	page, err := pageOf(r)
	if err != nil {
		return nil, err
	}
	created, _, _ := strings.Cut(page.Token, "-")
	if _, err := time.Parse(layout, created); err != nil && page.Token != "" {
		return nil, invalid("page_token is not that of a page of silences")
	}
	all, err := s.reader(ctx).Silences(ctx)
	if err != nil {
		return nil, coded(ctx, err)
	}
	key := func(one silence.Silence) string { return one.Created.UTC().Format(layout) + "-" + one.ID }
	rest := slices.DeleteFunc(slices.Clone(all), func(one silence.Silence) bool { return key(one) <= page.Token })
	slices.SortFunc(rest, func(a, b silence.Silence) int { return cmp.Compare(key(a), key(b)) })
	response := &consolev1.ListSilencesResponse{}
	if len(rest) > page.Size {
		rest, response.NextPageToken = rest[:page.Size], key(rest[page.Size-1])
	}
	response.Silences = consoleapi.Each(rest, consoleapi.EncodeSilence)
	return response, nil
}

func (s *service) ListDeliveries(
	ctx context.Context, r *consolev1.ListDeliveriesRequest,
) (*consolev1.ListDeliveriesResponse, error) {
	selection := deliverylog.Selection{Findings: r.GetFindingIds(), Destination: r.GetDestination()}
	filter := query.DeliveryFilter{Selection: selection}
	deliveries, next, err := list(ctx, r, filter, s.reader(ctx).Deliveries, consoleapi.EncodeDelivery)
	return &consolev1.ListDeliveriesResponse{Deliveries: deliveries, NextPageToken: next}, err
}
