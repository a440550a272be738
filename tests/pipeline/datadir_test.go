package pipeline

import (
	"archive/zip"
	"compress/gzip"
	"flag"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

// storedData is a data directory of format 1, left by a run that saw the first two of the three kills. Every later
// release must open it. When the format changes, add another beside it.
const storedData = "testdata/data-format-1.zip"

var store = flag.Bool("store", false, "write "+storedData)

func TestAStoredDataDirectoryOpens(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	before, after := splitBefore(t, threeKills, "c425ace633b8d99d51493d49")
	if *store {
		storeDataDirectory(t, s.Write("before.jsonl", before))
	}
	archive, err := zip.OpenReader(storedData)
	require.NoError(t, err)
	defer archive.Close()
	require.NoError(t, os.CopyFS(s.Path("data"), archive))

	result := s.Run(nil, "run", "--data-dir", s.Path("data"), "--recording", s.Write("after.jsonl", after), "--log-level", "warn")
	assert.Zero(t, result.Status)
	assert.Empty(t, result.Stderr, "the checkpoint and the notifier's records load")
	assert.Contains(t, result.Stdout, "3 runs", "the third kill adds to the stored finding")
}

// splitBefore cuts a recording at the first line that has the text.
func splitBefore(t *testing.T, path, text string) (before, after string) {
	t.Helper()
	unzipped, err := gzip.NewReader(strings.NewReader(read(t, path)))
	require.NoError(t, err)
	lines, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	head, _, found := strings.Cut(string(lines), text)
	require.True(t, found)
	cut := strings.LastIndex(head, "\n") + 1
	return string(lines[:cut]), string(lines[cut:])
}

func storeDataDirectory(t *testing.T, recording string) {
	t.Helper()
	s, address := stack.New(t), cluster.FreeAddress()
	require.Contains(t, s.Run(nil, "run", "--data-dir", s.Path("data"), "--recording", recording).Stdout, "2 runs")

	// Events that never expire give the same test in any year.
	server, js := s.Start(s.NATS("data", address, "")), stack.Connect(t, address)
	for _, name := range []string{event.ActivityStream, event.FindingsStream, event.RunsStream} {
		stream, err := js.Stream(t.Context(), name)
		require.NoError(t, err)
		config := stream.CachedInfo().Config
		config.MaxAge = 0
		_, err = js.UpdateStream(t.Context(), config)
		require.NoError(t, err)
	}
	_, err := server.Terminate(t.Context())
	require.NoError(t, err)

	file, err := os.Create(storedData)
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	require.NoError(t, archive.AddFS(os.DirFS(s.Path("data"))))
	require.NoError(t, archive.Close())
	require.NoError(t, file.Close())
}

// A limit on the size of files fails a write halfway, as a full disk does.
func TestAFailedWriteEndsRunWithAMessageAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	args := []string{"run", "--data-dir", s.Path("data"), "--recording", threeKills}
	limited := s.Start(cluster.Command{Name: "limited", Path: "/bin/sh", Args: append([]string{"-c", `ulimit -f 40 && exec "$0" "$@"`, s.Binary()}, args...)})
	status, err := limited.Wait(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 1, status)
	assert.Contains(t, limited.Log(), "syncsleuth: cannot write to the data directory")

	result := s.Run(nil, args...)
	assert.Zero(t, result.Status)
	assert.Equal(t, s.Run(nil, "replay", threeKills).Stdout+"\n", result.Stdout)
}
