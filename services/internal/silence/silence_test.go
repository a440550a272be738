package silence_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/bus/bustest"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

func TestAnEndedSilenceSaysWhoEndedItAndCannotComeBack(t *testing.T) {
	ctx, b := t.Context(), bustest.Start(t)
	s, err := silence.New([]string{"rule=sync-loop"}, time.Hour, "testing", "ada")
	require.NoError(t, err)
	require.NoError(t, silence.Add(ctx, b, s))
	require.NoError(t, silence.End(ctx, b, s.ID, "bob"))
	for _, id := range []string{s.ID, "unknown", "not a key"} {
		assert.ErrorIs(t, silence.End(ctx, b, id, "cy"), silence.ErrNotInForce)
	}
	assert.ErrorIs(t, silence.Add(ctx, b, s), jetstream.ErrKeyExists)

	inForce, err := silence.List(ctx, b)
	require.NoError(t, err)
	assert.Empty(t, inForce)
	ended, err := silence.Ended(ctx, b)
	require.NoError(t, err)
	require.Len(t, ended, 1)
	assert.Equal(t, "bob", ended[0].EndedBy)
	assert.True(t, ended[0].Until.Before(s.Until))
}
