package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Shell returns a command that runs a line as an administrator would paste it. kubectl points at the cluster, and
// argocd is logged in to the instance once StartServer has run. Programs are looked for in those folders first.
func (i *Instance) Shell(ctx context.Context, line string, folders ...string) (*exec.Cmd, error) {
	argocd, err := argoCDTools.program(ctx, "argocd")
	if err != nil {
		return nil, err
	}
	path := slices.Concat(folders, []string{filepath.Dir(argocd), os.Getenv("KUBEBUILDER_ASSETS"), os.Getenv("PATH")})
	path = slices.DeleteFunc(path, func(folder string) bool { return folder == "" })
	shell := exec.CommandContext(ctx, "sh", "-ec", line)
	shell.Dir, shell.WaitDelay = i.cluster.Dir, time.Second
	shell.Env = append(slices.Clone(i.cluster.Git.env),
		"PATH="+strings.Join(path, string(os.PathListSeparator)),
		"KUBECONFIG="+i.cluster.Admin.Kubeconfig,
		"ARGOCD_SERVER="+strings.TrimPrefix(i.ServerURL, "http://"),
		"ARGOCD_AUTH_TOKEN="+i.TokenOf("oncall"),
		"ARGOCD_OPTS=--plaintext",
		"GRPC_ENABLE_TXT_SERVICE_CONFIG=false")
	return shell, nil
}

// RunCLI runs a line such as "argocd app sync shop" in a Shell.
func (i *Instance) RunCLI(ctx context.Context, line string) error {
	shell, err := i.Shell(ctx, line)
	if err != nil {
		return fmt.Errorf("run %s: %w", line, err)
	}
	_, err = output(shell)
	return err
}
