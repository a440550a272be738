// Package cluster runs a real Kubernetes control plane and real Argo CD as local processes, with no containers.
// Only the kubelet is a stand-in. Every listener is on loopback, and on Linux every process dies with its parent.
//
// Start gives the API server alone, which is enough for cheap tests. StartWorkloads and StartArgoCD add the rest, and
// StartAll does all three. A Scenario is one test's namespace in a running cluster.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// Options configure the cluster.
type Options struct {
	// AuditWebhook, if set, receives an audit event for each deletion and eviction.
	AuditWebhook *AuditWebhook
	// DefaultTracking leaves each instance with its release's way of tracking objects, which is by annotation from
	// Argo CD 3.0. Otherwise instances track by label, so that an object that copies the label is pruned.
	DefaultTracking bool
	// Engines are those whose kinds are defined before any controller starts. StartEngine runs one.
	Engines []*Engine
}

// Cluster is a running test cluster.
type Cluster struct {
	// Dir holds the cluster's data, its kubeconfigs and, under logs/, each process's output.
	Dir string
	// URL is the address of the API server.
	URL string
	// CA signs the API server's certificate and every user's.
	CA *CA
	// Admin may do anything.
	Admin *Client
	// Git and ArgoCD are nil until StartArgoCD. ArgoCD is the instance in the namespace argocd.
	Git    *GitServer
	ArgoCD *Instance

	etcd, apiServer   *Process
	serving           KeyPair
	redis, repoServer string
	defaultTracking   bool

	mu    sync.Mutex
	stops []func()
}

// Start runs etcd and the API server, building them first if the cache lacks them.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "syncsleuth-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir, defaultTracking: opts.DefaultTracking}
	for _, sub := range []string{"logs", "tmp"} {
		if err := os.Mkdir(c.path(sub), 0o700); err != nil {
			return nil, err
		}
	}
	if err := c.startAPIServer(ctx, opts); err != nil {
		return nil, c.stopWithError(err)
	}
	for _, engine := range opts.Engines {
		if err := c.installEngine(ctx, engine); err != nil {
			return nil, c.stopWithError(err)
		}
	}
	return c, nil
}

// StartAll runs the control plane, the kubelet and one complete Argo CD instance.
func StartAll(ctx context.Context, opts Options) (*Cluster, error) {
	c, err := Start(ctx, opts)
	if err != nil {
		return nil, err
	}
	// Argo CD goes first: the garbage collector notices a later CRD only after 30 s.
	if err := c.StartArgoCD(ctx); err != nil {
		return nil, c.stopWithError(err)
	}
	if err := c.StartWorkloads(ctx); err != nil {
		return nil, c.stopWithError(err)
	}
	return c, nil
}

// Stop ends every process and leaves Dir in place, for its logs.
func (c *Cluster) Stop() {
	c.mu.Lock()
	stops := c.stops
	c.stops = nil
	c.mu.Unlock()
	for _, stop := range slices.Backward(stops) {
		stop()
	}
}

// Remove stops the cluster and deletes Dir.
func (c *Cluster) Remove() error {
	c.Stop()
	return os.RemoveAll(c.Dir)
}

// LogDir is the folder with each process's output.
func (c *Cluster) LogDir() string { return c.path("logs") }

func (c *Cluster) stopWithError(cause error) error {
	c.Stop()
	return errors.Join(cause, fmt.Errorf("the cluster's logs are in %s", c.LogDir()))
}

func (c *Cluster) onStop(stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stops = append(c.stops, stop)
}

func (c *Cluster) path(elem ...string) string {
	return filepath.Join(append([]string{c.Dir}, elem...)...)
}
