//go:build e2e

package watcher

import (
	"context"
	"testing"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

var (
	// api has no controllers, so objects change only when a test changes them.
	api    *cluster.Cluster
	binary string
)

func TestMain(m *testing.M) {
	cluster.Suite{
		Start: cluster.Start,
		SetUp: func(ctx context.Context, c *cluster.Cluster, path string) error {
			api, binary = c, path
			return api.InstallArgoCRDs(ctx)
		},
	}.Main(m)
}
