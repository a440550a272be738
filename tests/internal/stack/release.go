package stack

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

const (
	// LastRelease is the commit of the last release.
	LastRelease = "5bd122d"
	// releaseVariable may name a build of it, for a checkout that lacks the history.
	releaseVariable = "SYNCSLEUTH_RELEASED"
)

// Release returns the path of the last release's binary, which it builds from Git's history once for all tests.
func Release(t *testing.T) string {
	t.Helper()
	if path := os.Getenv(releaseVariable); path != "" {
		return path
	}
	path, err := buildRelease()
	require.NoError(t, err, "In a shallow clone, run `git fetch --unshallow`, or set %s to a build of %s.",
		releaseVariable, LastRelease)
	return path
}

var buildRelease = sync.OnceValues(func() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*cluster.WaitTimeout)
	defer cancel()
	dir := filepath.Join(scratch, "release")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", err
	}
	archive, binary := filepath.Join(dir, "source.tar"), filepath.Join(dir, "syncsleuth")
	for _, step := range [][]string{
		{"git", "-C", cluster.RepositoryRoot(), "archive", "--output", archive, LastRelease},
		{"tar", "-xf", archive},
		{"go", "build", "-buildvcs=false", "-ldflags", "-s -w", "-o", binary, "./services/syncsleuth"},
	} {
		command := exec.CommandContext(ctx, step[0], step[1:]...)
		command.Dir = dir
		if output, err := command.CombinedOutput(); err != nil {
			return "", fmt.Errorf("build the release: %s: %w\n%s", step[0], err, output)
		}
	}
	return binary, nil
})
