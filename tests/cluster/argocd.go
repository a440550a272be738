package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// StartArgoCD adds Argo CD's CRDs, what all instances share (Git, Redis and the repo server), and the instance
// argocd with its ApplicationSet controller and API server.
func (c *Cluster) StartArgoCD(ctx context.Context) error {
	for _, start := range []func(context.Context) error{c.InstallArgoCRDs, c.startGit, c.startRedis, c.startRepoServer} {
		if err := start(ctx); err != nil {
			return err
		}
	}
	var err error
	if c.ArgoCD, err = c.StartInstance(ctx, "argocd"); err != nil {
		return err
	}
	if err := c.ArgoCD.StartApplicationSetController(ctx); err != nil {
		return err
	}
	return c.ArgoCD.StartServer(ctx)
}

// InstallArgoCRDs defines Application, ApplicationSet and AppProject, and starts nothing.
func (c *Cluster) InstallArgoCRDs(ctx context.Context) error {
	_, source, err := argoCDTools.download(ctx, argoCDTools.upstream)
	if err != nil {
		return err
	}
	for _, name := range []string{"application", "applicationset", "appproject"} {
		crd, err := os.ReadFile(filepath.Join(source, "manifests", "crds", name+"-crd.yaml"))
		if err != nil {
			return err
		}
		if err := c.Admin.Apply(ctx, "", string(crd)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) startRedis(ctx context.Context) error {
	path, err := exec.LookPath("redis-server")
	if err != nil {
		return fmt.Errorf("install Redis, which Argo CD needs (apt-get install redis-server): %w", err)
	}
	c.redis = FreeAddress()
	_, err = c.runUntilReady(ctx, Command{Name: "redis", Path: path, Args: []string{
		"--bind", "127.0.0.1", "--port", portOf(c.redis), "--save", "", "--databases", "256",
	}}, Listening(c.redis))
	return err
}

func (c *Cluster) startRepoServer(ctx context.Context) error {
	c.repoServer = FreeAddress()
	command, err := c.argoCommand(ctx, "argocd-repo-server",
		"--address=127.0.0.1", "--port="+portOf(c.repoServer), "--disable-tls", "--redis="+c.redis,
		"--metrics-address=127.0.0.1", "--metrics-port="+portOf(FreeAddress()))
	if err != nil {
		return err
	}
	_, err = c.runUntilReady(ctx, command, Listening(c.repoServer))
	return err
}

// argoCommand picks one component of Argo CD's single binary, and keeps its files inside the cluster's folder.
func (c *Cluster) argoCommand(ctx context.Context, component string, args ...string) (Command, error) {
	path, err := argoCDTools.program(ctx, "argocd")
	return Command{Name: strings.TrimPrefix(component, "argocd-"), Path: path, Args: args, Env: []string{
		"ARGOCD_BINARY_NAME=" + component,
		"ARGOCD_FAKE_IN_CLUSTER=true",
		"ARGOCD_GPG_ENABLED=false",
		"ARGOCD_PLUGINSOCKFILEPATH=" + c.LogDir(),
		"ARGOCD_ASK_PASS_SOCK=" + c.path("askpass.sock"),
		// Without this, gRPC asks DNS for a service configuration.
		"GRPC_ENABLE_TXT_SERVICE_CONFIG=false",
	}}, err
}
