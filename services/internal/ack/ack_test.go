package ack_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/bus/bustest"
)

func TestARepeatedRequestChangesNothing(t *testing.T) {
	ctx, b := t.Context(), bustest.Start(t)
	_, err := ack.Remove(ctx, b, ack.Request{Finding: "a", By: "bob"})
	require.ErrorIs(t, err, ack.ErrNotAcknowledged)

	first := ack.Request{Finding: "a", By: "ada", Note: "rolling\r\nback with password=hunter2hunter2", ID: "1"}
	a, err := ack.Put(ctx, b, first)
	require.NoError(t, err)
	assert.True(t, a.Active())
	assert.Regexp(t, `^rolling back with password=\S+$`, a.Note)
	assert.NotContains(t, a.Note, "hunter2")
	_, err = ack.Remove(ctx, b, ack.Request{Finding: "a", By: "bob"})
	require.NoError(t, err)

	a, err = ack.Put(ctx, b, first)
	require.NoError(t, err)
	assert.Equal(t, []string{"ada", "bob"}, []string{a.By, a.RemovedBy})
	active, err := ack.List(ctx, b)
	require.NoError(t, err)
	assert.Empty(t, active)
}

func TestWritersAtTheSameTimeAllSucceed(t *testing.T) {
	ctx, b := t.Context(), bustest.Start(t)
	_, err := ack.Get(ctx, b, "a")
	require.NoError(t, err)
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			_, err := ack.Put(ctx, b, ack.Request{Finding: "a", By: fmt.Sprint("user", i)})
			assert.NoError(t, err)
		})
	}
	writers.Wait()
	active, err := ack.List(ctx, b)
	require.NoError(t, err)
	assert.Regexp(t, `^user\d$`, active["a"].By)
}

func TestABadRequestIsRefused(t *testing.T) {
	b := bustest.Start(t)
	for _, r := range []ack.Request{
		{By: "ada"}, {Finding: "a", By: " "}, {Finding: "a", By: "ada", Note: strings.Repeat("é", ack.MaxNote+1)},
	} {
		_, err := ack.Put(t.Context(), b, r)
		assert.ErrorIs(t, err, ack.ErrInvalid)
	}
	longest := strings.Repeat("é", ack.MaxNote)
	a, err := ack.Put(t.Context(), b, ack.Request{Finding: "a", By: "ada", Note: longest})
	require.NoError(t, err)
	assert.Equal(t, longest, a.Note)
}
