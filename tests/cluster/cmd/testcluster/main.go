// Command testcluster runs the test cluster until it is interrupted, for trying syncsleuth by hand.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

func main() {
	buildOnly := flag.Bool("build", false, "build the cluster's programs into the cache, and start nothing")
	apiOnly := flag.Bool("api-only", false, "start only etcd and the API server, with Argo CD's CRDs")
	var engines []*cluster.Engine
	flag.Func("engine", "also build or run tekton, argo-workflows, argo-rollouts or all (repeatable)",
		func(name string) error {
			before := len(engines)
			for _, engine := range cluster.Engines {
				if name == "all" || name == engine.Name() {
					engines = append(engines, engine)
				}
			}
			if len(engines) == before {
				return errors.New("no such engine")
			}
			return nil
		})
	flag.Parse()

	run := runAll
	switch {
	case *buildOnly:
		run = cluster.BuildTools
	case *apiOnly:
		run = runAPIServer
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, engines...)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "testcluster:", err)
		os.Exit(1)
	}
}

func runAPIServer(ctx context.Context, engines ...*cluster.Engine) error {
	c, err := cluster.Start(ctx, cluster.Options{Engines: engines})
	if err != nil {
		return err
	}
	if err := c.InstallArgoCRDs(ctx); err != nil {
		return errors.Join(err, c.Remove())
	}
	return serve(ctx, c)
}

func runAll(ctx context.Context, engines ...*cluster.Engine) error {
	c, err := cluster.StartAll(ctx, cluster.Options{DefaultTracking: true, Engines: engines})
	if err != nil {
		return err
	}
	defer c.Stop()
	for _, engine := range engines {
		if _, err := c.StartEngine(ctx, engine); err != nil {
			return err
		}
	}
	second, err := c.StartLabelInstance(ctx, "argocd-second")
	if err != nil {
		return err
	}
	fmt.Printf("# Argo CD instances: %s, and %s, which tracks by label\n", c.ArgoCD.Namespace, second.Namespace)
	fmt.Printf("export ARGOCD_URL=%s\nexport ARGOCD_TOKEN=%s\n", c.ArgoCD.ServerURL, c.ArgoCD.Token)
	fmt.Printf("# A repository at %s/NAME.git is served as %s/NAME.git\n", c.Git.Dir, c.Git.URL)
	return serve(ctx, c)
}

func serve(ctx context.Context, c *cluster.Cluster) error {
	fmt.Printf("# Logs: %s\nexport KUBECONFIG=%s\n", c.LogDir(), c.Admin.Kubeconfig)
	<-ctx.Done()
	return c.Remove()
}
