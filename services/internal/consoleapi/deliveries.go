package consoleapi

import (
	"time"

	consolev1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/console/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// Delivery is one finding at one destination. Its JSON is what `syncsleuth deliveries` prints.
type Delivery struct {
	Finding     string            `json:"finding"`
	Partition   string            `json:"partition"`
	Destination string            `json:"destination"`
	State       deliverylog.State `json:"state"`
	Severity    string            `json:"severity"`
	Summary     string            `json:"summary"`
	Updated     time.Time         `json:"updated"`

	Attempts     int       `json:"attempts,omitempty"`
	Error        string    `json:"error,omitempty"`
	FailingSince time.Time `json:"failingSince,omitzero"`
	Silence      string    `json:"silence,omitempty"`
	ResentBy     string    `json:"resentBy,omitempty"`
	ResentAt     time.Time `json:"resentAt,omitzero"`
}

// EncodeDelivery returns the message for a delivery.
func EncodeDelivery(d query.Delivery) *consolev1.Delivery {
	encoded := &consolev1.Delivery{
		FindingId: d.Finding, Partition: d.Partition, Destination: d.Destination, State: string(d.State),
		Updated: EncodeTime(d.Updated), Attempts: int32(d.Attempts), Error: d.Error,
		FailingSince: EncodeTime(d.FailingSince), SilenceId: d.Silence,
		ResentBy: d.ResentBy, ResentAt: EncodeTime(d.ResentAt), Severity: d.Severity, Summary: d.Summary,
	}
	if f := d.Event.Finding(); f != nil {
		encoded.Severity, encoded.Summary = event.SeverityName(f.GetSeverity()), f.GetSummary()
	}
	return encoded
}

func decodeDelivery(d *consolev1.Delivery) Delivery {
	return Delivery{
		Finding: d.GetFindingId(), Partition: d.GetPartition(), Destination: d.GetDestination(),
		State: deliverylog.State(d.GetState()), Severity: d.GetSeverity(), Summary: d.GetSummary(),
		Updated: DecodeTime(d.GetUpdated()), Attempts: int(d.GetAttempts()), Error: d.GetError(),
		FailingSince: DecodeTime(d.GetFailingSince()), Silence: d.GetSilenceId(),
		ResentBy: d.GetResentBy(), ResentAt: DecodeTime(d.GetResentAt()),
	}
}
