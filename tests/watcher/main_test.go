//go:build e2e

package watcher

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

var binary = flag.String("binary", "", "test this syncsleuth binary instead of building one")

// api has no controllers, so objects change only when a test changes them.
var api *cluster.Cluster

func TestMain(m *testing.M) {
	// The tests mostly wait, so run more of them than there are cores.
	if err := flag.Set("test.parallel", "12"); err != nil {
		panic(err)
	}
	flag.Parse()
	if err := runSuite(context.Background(), m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runSuite(ctx context.Context, m *testing.M) (err error) {
	if api, err = cluster.Start(ctx, cluster.Options{}); err != nil {
		return err
	}
	defer func() {
		if err == nil {
			err = api.Remove()
			return
		}
		api.Stop()
		err = fmt.Errorf("%w\nthe logs of every process are in %s", err, api.LogDir())
	}()
	if *binary == "" {
		*binary = filepath.Join(api.Dir, "syncsleuth")
		build := exec.CommandContext(ctx, "go", "build", "-o", *binary, "./services/syncsleuth")
		build.Dir, build.Stderr = cluster.RepositoryRoot(), os.Stderr
		if err := build.Run(); err != nil {
			return err
		}
	}
	if err := api.InstallArgoCRDs(ctx); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New("some tests failed")
	}
	return nil
}
