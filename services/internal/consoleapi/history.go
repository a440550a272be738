package consoleapi

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	consolev1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/console/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// EncodeHistory returns the answer to Explain.
func EncodeHistory(h *query.History) (*consolev1.ExplainResponse, error) {
	in := h.Input
	events, eventsErr := encodeEvents(in.Events)
	earlier, earlierErr := encodeEvents(in.Earlier)
	response := &consolev1.ExplainResponse{
		Title: h.Title,
		Timeline: Each(h.Timeline.Entries(), func(e query.Entry) *consolev1.TimelineEntry {
			return &consolev1.TimelineEntry{Time: EncodeTime(e.Time), Subject: e.Subject, Text: e.Text, Adverse: e.Adverse}
		}),
		History: &consolev1.History{
			Events: events, Earlier: earlier, Namespace: in.Namespace, Application: in.Application, Commit: in.Commit,
			LastHeard: map[string]*timestamppb.Timestamp{},
		},
	}
	for cluster, at := range in.LastHeard {
		response.History.LastHeard[cluster] = timestamppb.New(at)
	}
	if h.Commit != nil {
		response.CommitResults = Each(h.Commit.Results, func(r query.Result) *consolev1.CommitResult {
			return &consolev1.CommitResult{
				Cluster: r.Cluster, Namespace: r.Namespace, Application: r.Name, Project: r.Project,
				Outcome: string(r.Outcome), Time: EncodeTime(r.Time), Detail: r.Detail,
			}
		})
	}
	return response, errors.Join(eventsErr, earlierErr)
}

func decodeHistory(response *consolev1.ExplainResponse) (*query.History, error) {
	h := response.GetHistory()
	events, eventsErr := decodeEvents(h.GetEvents())
	earlier, earlierErr := decodeEvents(h.GetEarlier())
	if err := errors.Join(eventsErr, earlierErr); err != nil {
		return nil, err
	}
	in := query.HistoryInput{
		Title: response.GetTitle(), Events: events, Earlier: earlier,
		Namespace: h.GetNamespace(), Application: h.GetApplication(), Commit: h.GetCommit(),
		LastHeard: map[string]time.Time{},
	}
	for cluster, at := range h.GetLastHeard() {
		in.LastHeard[cluster] = at.AsTime()
	}
	return query.NewHistory(in), nil
}

func encodeEvents(events []event.Event) (encoded []*consolev1.Event, _ error) {
	for _, e := range events {
		data, err := anypb.New(e.Data)
		if err != nil {
			return nil, fmt.Errorf("encode %s: %w", e.Type, err)
		}
		encoded = append(encoded, &consolev1.Event{Context: EncodeContext(e), Data: data})
	}
	return encoded, nil
}

// decodeEvents skips the types that only a later release knows.
func decodeEvents(encoded []*consolev1.Event) (events []event.Event, _ error) {
	for _, e := range encoded {
		data := event.Type(e.GetContext().GetType()).NewData()
		if data == nil {
			continue
		}
		if err := e.GetData().UnmarshalTo(data); err != nil {
			return nil, fmt.Errorf("data of %s: %w", e.GetContext().GetType(), err)
		}
		events = append(events, decodeEvent(e.GetContext(), data))
	}
	return events, nil
}
