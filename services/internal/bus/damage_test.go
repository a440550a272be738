package bus_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/bus/bustest"
)

func TestAReaderSkipsOnlyTheMessagesThatAreDamaged(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server, err := bus.Embed(dir, "127.0.0.1:0")
	require.NoError(t, err)
	b := bustest.Connect(t, server)
	require.NoError(t, b.EnsureStream(t.Context(), event.FindingsStream))
	for i := range 5 {
		_, err := b.JS.Publish(t.Context(), "syncsleuth.findings.default.x", fmt.Append(nil, "message-", i+1))
		require.NoError(t, err)
	}
	b.Close()
	server.Close()
	block := filepath.Join(dir, "jetstream", "$G", "streams", event.FindingsStream, "msgs", "1.blk")
	data, err := os.ReadFile(block)
	require.NoError(t, err)
	for _, message := range []string{"message-2", "message-3"} {
		data = bytes.Replace(data, []byte(message), []byte("#########"), 1)
	}
	require.NoError(t, os.WriteFile(block, data, 0o600))

	server, err = bus.Embed(dir, "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(server.Close)
	var got []string
	from := bus.Position{Stream: event.FindingsStream}
	require.NoError(t, bustest.Connect(t, server).Scan(t.Context(), from, bus.StopWhenCaughtUp, func(m bus.Stored) error {
		got = append(got, fmt.Sprint(string(m.Data()), " ", m.AfterDamage))
		return nil
	}))
	assert.Equal(t, []string{"message-1 false", "message-4 true", "message-5 false"}, got)
}
