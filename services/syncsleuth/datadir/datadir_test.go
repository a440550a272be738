package datadir_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/syncsleuth/datadir"
)

func TestOnlyOneUserAtATime(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "data")
	release, err := datadir.Claim(dir)
	require.NoError(t, err)
	_, err = datadir.Claim(dir)
	require.ErrorContains(t, err, "another syncsleuth is using")

	release()
	release, err = datadir.Claim(dir)
	require.NoError(t, err)
	release()
}

func TestANewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "syncsleuth.format"), []byte("2\n"), 0o600))
	_, err := datadir.Claim(dir)
	require.ErrorContains(t, err, "upgrade syncsleuth")
}
