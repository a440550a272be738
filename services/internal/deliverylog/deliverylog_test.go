package deliverylog

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/bus/bustest"
)

func TestAFullLogDropsItsOldestEntries(t *testing.T) {
	ctx, b := t.Context(), bustest.Start(t)
	_, err := b.KeyValue(ctx, jetstream.KeyValueConfig{Bucket: Bucket, MaxBytes: 4096})
	require.NoError(t, err)
	log, err := Open(ctx, b)
	require.NoError(t, err)
	require.NoError(t, log.DiscardOld(ctx))
	entry := func(i int) Entry { return Entry{Finding: fmt.Sprint(i), Destination: "slack:#a.b", State: Delivered} }
	for i := range 100 {
		require.NoError(t, log.Put(ctx, entry(i)))
	}
	require.NoError(t, log.SetActive(ctx))

	entries, err := List(ctx, b)
	require.NoError(t, err)
	assert.Contains(t, entries, entry(99))
	assert.NotContains(t, entries, entry(0))
	assert.NotContains(t, entries, Entry{})
	active, err := log.LastActive(ctx)
	require.NoError(t, err)
	assert.NotZero(t, active)
}
