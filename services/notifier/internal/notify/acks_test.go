package notify

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// acks holds who is on each finding. It is nil until they have been read.
type acks map[string]*ack.Ack

func (a acks) Ack(finding string) (*ack.Ack, bool) { return a[finding], a != nil }
func (acks) Commit(*v1.Finding) *commits.Commit    { return nil }

// A message that went back to unacknowledged would page again in PagerDuty.
func TestACrashJustAfterAnAcknowledgementDoesNotTakeItBack(t *testing.T) {
	for name, count := range map[string]int{"a message": 1, "a digest": 20} {
		t.Run(name, func(t *testing.T) {
			simulate(t, asEditor, func(h *harness) {
				read := acks{}
				h.sources = read
				h.burst("a", count)
				h.at("1m")
				read["a0"] = &ack.Ack{Finding: "a0", By: "ada"}
				h.pipeline.Queue.Refresh(func(*delivery.Delivery) bool { return true })
				synctest.Wait()
				requests := len(h.log)

				h.sources = acks(nil)
				h.restart()
				h.at("2m")

				assert.Empty(t, h.log[requests:])
				assert.True(t, showsAck(h.posted[0], "a0"))
			})
		})
	}
}

func showsAck(m send.Message, finding string) bool {
	if m.Digest != nil {
		return m.Digest.Status[finding].Ack != nil
	}
	return m.Ack != nil
}
