package api

import (
	"context"

	consolev1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/console/v1"
	"github.com/syncsleuth/syncsleuth/services/console/internal/auth"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleapi"
)

func (s *service) Acknowledge(
	ctx context.Context, r *consolev1.AcknowledgeRequest,
) (*consolev1.AcknowledgeResponse, error) {
	stored, err := s.actions.Acknowledge(ctx, auth.FromContext(ctx), r.GetFindingId(), r.GetNote())
	return &consolev1.AcknowledgeResponse{Acknowledgement: consoleapi.EncodeAck(stored)}, coded(ctx, err)
}

func (s *service) Unacknowledge(
	ctx context.Context, r *consolev1.UnacknowledgeRequest,
) (*consolev1.UnacknowledgeResponse, error) {
	err := s.actions.Unacknowledge(ctx, auth.FromContext(ctx), r.GetFindingId())
	return &consolev1.UnacknowledgeResponse{}, coded(ctx, err)
}

func (s *service) PreviewSilence(
	ctx context.Context, r *consolev1.PreviewSilenceRequest,
) (*consolev1.PreviewSilenceResponse, error) {
	preview, err := s.actions.PreviewSilence(ctx, auth.FromContext(ctx), r.GetMatchers())
	return &consolev1.PreviewSilenceResponse{
		Matchers: preview.Matchers, Whole: int32(preview.Whole), Partial: int32(preview.Partial),
		Findings: consoleapi.Each(preview.Items, consoleapi.EncodeFinding),
	}, coded(ctx, err)
}

func (s *service) CreateSilence(
	ctx context.Context, r *consolev1.CreateSilenceRequest,
) (*consolev1.CreateSilenceResponse, error) {
	length := r.GetDuration().AsDuration()
	added, err := s.actions.Silence(ctx, auth.FromContext(ctx), r.GetMatchers(), length, r.GetReason())
	return &consolev1.CreateSilenceResponse{Silence: consoleapi.EncodeSilence(added)}, coded(ctx, err)
}

func (s *service) ExpireSilence(
	ctx context.Context, r *consolev1.ExpireSilenceRequest,
) (*consolev1.ExpireSilenceResponse, error) {
	err := s.actions.EndSilence(ctx, auth.FromContext(ctx), r.GetId())
	return &consolev1.ExpireSilenceResponse{}, coded(ctx, err)
}

func (s *service) ResendDeliveries(
	ctx context.Context, r *consolev1.ResendDeliveriesRequest,
) (*consolev1.ResendDeliveriesResponse, error) {
	parked, err := s.actions.Resend(ctx, auth.FromContext(ctx), r.GetFindingIds(), r.GetDestination())
	return &consolev1.ResendDeliveriesResponse{Parked: int32(parked)}, coded(ctx, err)
}
