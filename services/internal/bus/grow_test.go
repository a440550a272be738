package bus

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/pkg/event"
)

func TestTheActivityLimitGrowsAsTheStreamFills(t *testing.T) {
	t.Parallel()
	server, err := Embed(t.TempDir(), "", SyncWrites)
	require.NoError(t, err)
	defer server.Close()
	assert.True(t, server.nats.JetStreamConfig().SyncAlways)
	b, err := Connect(t.Context(), "test", server.Options())
	require.NoError(t, err)
	defer b.Close()
	free, err := b.freeDisk()
	require.NoError(t, err)
	assert.Positive(t, free)
	b.freeDisk = func() (uint64, error) { return free, nil }

	// This is the stream as the first release made it.
	cfg, _ := StreamConfig(event.ActivityStream)
	cfg.Compression = jetstream.NoCompression
	stream, err := b.JS.CreateStream(t.Context(), cfg)
	require.NoError(t, err)
	// limitAt calls grow as if the stream held that many MiB, so that none need be written, and returns the new limit.
	limitAt := func(used int64) (int64, error) {
		info, err := stream.Info(t.Context())
		require.NoError(t, err)
		info.State.Bytes = uint64(used * mib)
		refusal := b.grow(t.Context(), info)
		info, err = stream.Info(t.Context())
		require.NoError(t, err)
		return info.Config.MaxBytes / mib, refusal
	}

	free = spareDisk
	limit, err := limitAt(1000)
	assert.EqualValues(t, 2048, limit)
	assert.NoError(t, err)
	limit, err = limitAt(2048)
	assert.EqualValues(t, 2048, limit)
	assert.ErrorContains(t, err, "less than 5 GiB free")

	free = spareDisk + activityStep
	for range 40 {
		limit, err = limitAt(limit - 100)
		require.NoError(t, err)
	}
	assert.EqualValues(t, 32*1024, limit)
	assert.Equal(t, jetstream.S2Compression, stream.CachedInfo().Config.Compression)

	for _, edited := range []int64{2048, 4096} {
		cfg = stream.CachedInfo().Config
		cfg.MaxBytes = edited * mib
		_, err = b.JS.UpdateStream(t.Context(), cfg)
		require.NoError(t, err)
		limit, _ = limitAt(edited)
		assert.Equal(t, edited, limit, "an operator's limit stays")
	}
}

func TestTheDeploysLimitGrowsToo(t *testing.T) {
	t.Parallel()
	server, err := Embed(t.TempDir(), "")
	require.NoError(t, err)
	defer server.Close()
	b, err := Connect(t.Context(), "test", server.Options())
	require.NoError(t, err)
	defer b.Close()
	b.freeDisk = nil
	require.NoError(t, b.EnsureStream(t.Context(), event.DeploysStream))
	stream, err := b.JS.Stream(t.Context(), event.DeploysStream)
	require.NoError(t, err)

	var limits []int64
	for range 40 {
		info, err := stream.Info(t.Context())
		require.NoError(t, err)
		limits = append(limits, info.Config.MaxBytes/mib)
		info.State.Bytes = uint64(info.Config.MaxBytes - mib)
		require.NoError(t, b.grow(t.Context(), info))
	}
	assert.Equal(t, []int64{128, 256, 384}, limits[:3])
	assert.EqualValues(t, 4096, limits[len(limits)-1])
}
