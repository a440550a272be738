//go:build e2e

package e2e

import (
	"context"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

var chartDir, renderChart = cluster.ChartDir, cluster.RenderChart

func chartAccount(ctx context.Context, namespace string, flags ...string) (*cluster.Client, error) {
	return testCluster.ChartAccount(ctx, namespace, flags...)
}
