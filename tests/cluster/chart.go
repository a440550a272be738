package cluster

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
)

// ChartDir is the folder of syncsleuth's Helm chart.
var ChartDir = filepath.Join(RepositoryRoot(), "deploy", "helm", "syncsleuth")

// RenderChart renders the chart for a namespace. Every object, the cluster-wide ones too, is named after it.
func RenderChart(ctx context.Context, namespace string, flags ...string) (string, error) {
	args := append([]string{"template", namespace, ChartDir, "--namespace", namespace}, flags...)
	helm := exec.CommandContext(ctx, "helm", args...)
	var stderr bytes.Buffer
	helm.Stderr = &stderr
	manifests, err := helm.Output()
	if err != nil {
		return "", fmt.Errorf("render the chart with helm: %w\n%s", err, &stderr)
	}
	return string(manifests), nil
}

// ChartAccount installs only the chart's ServiceAccount and its roles, and returns that account.
func (c *Cluster) ChartAccount(ctx context.Context, namespace string, flags ...string) (*Client, error) {
	flags = append(flags, "-s", "templates/serviceaccount.yaml", "-s", "templates/rbac.yaml")
	manifests, err := RenderChart(ctx, namespace, flags...)
	if err != nil {
		return nil, err
	}
	if err := c.Admin.Apply(ctx, namespace, manifests); err != nil {
		return nil, err
	}
	return c.AccountIn(ctx, namespace, manifests)
}

// AccountIn returns the ServiceAccount that the manifests define, once its role has taken effect.
func (c *Cluster) AccountIn(ctx context.Context, namespace, manifests string) (*Client, error) {
	objects, err := Decode(manifests)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		if object.GetKind() != "ServiceAccount" {
			continue
		}
		account, err := c.ServiceAccount(ctx, namespace, object.GetName())
		if err != nil {
			return nil, err
		}
		return account, Poll(ctx, func() error {
			_, err := account.Read(ctx, "/api/v1/namespaces/"+namespace+"/pods")
			return err
		})
	}
	return nil, fmt.Errorf("the chart renders no ServiceAccount:\n%s", manifests)
}
