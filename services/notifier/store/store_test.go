package store

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/bus/bustest"
)

// bounded ends a test's waits, since the store and the lease retry for as long as their context lasts.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func TestANewTermFencesOffTheOld(t *testing.T) {
	t.Parallel()
	b, ctx := bustest.Start(t), bounded(t)
	kv, err := Open(ctx, b)
	require.NoError(t, err)
	begin := func() (*Store, map[string]string) {
		loaded := map[string]string{}
		s, err := Begin(ctx, b, kv, func(r Record) error {
			loaded[r.Key] = string(r.Value)
			return nil
		})
		require.NoError(t, err)
		return s, loaded
	}

	old, _ := begin()
	require.NoError(t, old.Put(ctx, "kept", []byte("1")))
	require.NoError(t, old.Put(ctx, "kept", []byte("2")))
	require.NoError(t, old.Put(ctx, "deleted", []byte("1")))
	require.NoError(t, old.Delete(ctx, "deleted"))
	current, _ := begin()
	assert.ErrorIs(t, old.Put(ctx, "untouched", []byte("late")), ErrDeposed)
	assert.ErrorIs(t, old.Delete(ctx, "kept"), ErrDeposed)
	require.NoError(t, current.Put(ctx, "new", []byte("3")))

	_, loaded := begin()
	assert.Equal(t, map[string]string{"kept": "2", "new": "3"}, loaded)
}

func TestAFullBucketStopsNeitherTheLeaderNorItsDeletions(t *testing.T) {
	t.Parallel()
	b, ctx := bustest.Start(t), bounded(t)
	kv, err := b.KeyValue(ctx, jetstream.KeyValueConfig{Bucket: Bucket, MaxBytes: 10_000, LimitMarkerTTL: MarkerTTL})
	require.NoError(t, err)
	lease, err := Acquire(ctx, kv, time.Minute)
	require.NoError(t, err)
	s, err := Begin(ctx, b, kv, func(Record) error { return nil })
	require.NoError(t, err)
	for size := 4096; size > 0; size /= 2 {
		for i := range 3 {
			require.NoError(t, s.Put(ctx, fmt.Sprintf("k%d_%d", size, i), make([]byte, size)))
		}
	}
	_, err = kv.Get(ctx, "k1_2")
	require.Error(t, err)
	require.NoError(t, lease.write(ctx, lease.holder))

	require.NoError(t, s.Delete(ctx, "k4096_0"))
	require.NoError(t, s.Put(ctx, "new", make([]byte, 1000)))
	_, err = kv.Get(ctx, "new")
	assert.NoError(t, err)
}

func TestAStandbyTakesOverFromASilentLeader(t *testing.T) {
	t.Parallel()
	ctx := bounded(t)
	kv, err := Open(ctx, bustest.Start(t))
	require.NoError(t, err)
	paused, err := Acquire(ctx, kv, 500*time.Millisecond)
	require.NoError(t, err)

	successor, err := Acquire(ctx, kv, 500*time.Millisecond)
	require.NoError(t, err)
	assert.Error(t, paused.Check(), "it must stop sending before its successor starts")
	assert.ErrorIs(t, paused.Keep(ctx), ErrDeposed)

	stopped, stop := context.WithCancel(ctx)
	stop()
	successor.length = time.Hour
	require.NoError(t, successor.Keep(stopped))
	next, err := Acquire(ctx, kv, time.Hour)
	require.NoError(t, err, "a released lease is taken at once")
	assert.NoError(t, next.Check())
}

func TestRecordsOfANewerFormatAreRefusedAndDamagedOnesSkipped(t *testing.T) {
	var value int
	ok, err := Record{Value: []byte(`{"format":1,"value":7}`)}.Decode(&value)
	require.NoError(t, err)
	assert.True(t, ok)
	assert.Equal(t, 7, value)

	_, err = Record{Key: "k", Value: []byte(`{"format":2,"value":7}`)}.Decode(&value)
	assert.EqualError(t, err, "the record k has format 2, and a newer syncsleuth wrote it: upgrade this one")

	ok, err = Record{Value: []byte(`{"format":1,"val`)}.Decode(&value)
	assert.NoError(t, err)
	assert.False(t, ok)
}
