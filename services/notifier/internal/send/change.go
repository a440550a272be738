package send

import (
	"context"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

// ChangeRecorder is a Channel whose service also keeps a record of deploys, which notifies nobody.
type ChangeRecorder interface {
	// ChangeInterval is the least time between two calls of RecordChange, or zero if no deploys are wanted.
	ChangeInterval() time.Duration
	// RecordChange tells of a deploy that has started. It may overlap the Channel's other calls.
	RecordChange(ctx context.Context, d *v1.Deploy) error
}
