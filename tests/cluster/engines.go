package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// An Engine is the real controller of a workflow or delivery engine.
type Engine struct {
	// tools has one program, which is named after its folder.
	tools toolModule
	// The controller runs as this ServiceAccount, as it does when the engine's own manifests install it.
	namespace, account string
	// manifests are patterns for the files of the upstream module that hold its CRDs and default settings.
	manifests []string
	// settings are applied after those.
	settings string
	// command gives the controller's arguments and environment.
	command func(version, kubeconfig string) Command
	// started is what the controller logs once it has read the cluster.
	started string
}

// Name is the engine's folder in tests/tools.
func (e *Engine) Name() string { return e.tools.folder }

// Engines lists every engine that the cluster can run.
var Engines = []*Engine{Tekton, ArgoWorkflows, ArgoRollouts}

// Tekton is the controller of Tekton Pipelines. Its admission webhook does not run.
var Tekton = &Engine{
	tools: toolModule{
		folder:   "tekton",
		upstream: "github.com/tektoncd/pipeline",
		programs: map[string]string{"tekton": "github.com/tektoncd/pipeline/cmd/controller"},
		wildcardListeners: map[string][]wildcardListener{
			"github.com/tektoncd/pipeline": {{"cmd/controller/main.go", `":"+port`, `"127.0.0.1:0"`}},
			"knative.dev/pkg": {
				{"injection/health_check.go", `":" + strconv.Itoa(port)`, `"127.0.0.1:" + strconv.Itoa(0)`},
				{"observability/runtime/pprof.go", `":" + port`, `"127.0.0.1:0"`},
			},
		},
	},
	namespace: "tekton-pipelines",
	account:   "tekton-pipelines-controller",
	manifests: []string{"config/300-crds/*.yaml", "config/config-*.yaml"},
	settings:  "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: config-observability}\ndata: {metrics-protocol: none}",
	command: func(version, kubeconfig string) Command {
		args := []string{"-kubeconfig=" + kubeconfig, "-disable-ha", "-shell-image-win=registry.example.com/shell:1"}
		for _, image := range []string{"entrypoint", "nop", "shell", "sidecarlogresults", "workingdirinit"} {
			args = append(args, fmt.Sprintf("-%s-image=registry.example.com/tekton/%[1]s:%s", image, version))
		}
		return Command{Args: args, Env: []string{
			"SYSTEM_NAMESPACE=tekton-pipelines", "CONFIG_LEADERELECTION_NAME=config-leader-election-controller",
		}}
	},
	started: "Started workers",
}

// ArgoWorkflows is the controller of Argo Workflows.
var ArgoWorkflows = &Engine{
	tools: toolModule{
		folder:   "argo-workflows",
		upstream: "github.com/argoproj/argo-workflows/v4",
		programs: map[string]string{"argo-workflows": "github.com/argoproj/argo-workflows/v4/cmd/workflow-controller"},
		wildcardListeners: map[string][]wildcardListener{
			"github.com/argoproj/argo-workflows/v4": {{"cmd/workflow-controller/main.go", `":6060"`, `"127.0.0.1:0"`}},
		},
	},
	namespace: "argo",
	account:   "argo",
	manifests: []string{"manifests/base/crds/minimal/argoproj.io_*.yaml"},
	settings: `apiVersion: v1
kind: ConfigMap
metadata: {name: workflow-controller-configmap}
data: {metricsConfig: "enabled: false\n"}`,
	command: func(version, _ string) Command {
		return Command{
			Args: []string{"--executor-image=registry.example.com/argoproj/argoexec:" + version},
			// By default the controller takes 10 s to react to a change of a pod.
			Env: []string{"LEADER_ELECTION_DISABLE=true", "DEFAULT_REQUEUE_TIME=2s"},
		}
	},
	started: "Current Worker Numbers",
}

// ArgoRollouts is the controller of Argo Rollouts.
var ArgoRollouts = &Engine{
	tools: toolModule{
		folder:   "argo-rollouts",
		upstream: "github.com/argoproj/argo-rollouts",
		programs: map[string]string{"argo-rollouts": "github.com/argoproj/argo-rollouts/cmd/rollouts-controller"},
		wildcardListeners: map[string][]wildcardListener{
			"github.com/argoproj/argo-rollouts": {{"controller/controller.go", `"0.0.0.0:%d"`, `"127.0.0.1:%d"`}},
		},
	},
	namespace: "argo-rollouts",
	account:   "argo-rollouts",
	manifests: []string{"manifests/crds/*-crd.yaml"},
	command: func(_, _ string) Command {
		return Command{Args: []string{"--leader-elect=false", "--metricsPort=0", "--healthzPort=0"}}
	},
	started: "Started controller",
}

const engineAccount = `apiVersion: v1
kind: ServiceAccount
metadata: {name: %[2]s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[2]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, namespace: %[1]s, name: %[2]s}]
`

// installEngine creates an engine's CRDs, settings and ServiceAccount.
func (c *Cluster) installEngine(ctx context.Context, e *Engine) error {
	_, source, err := e.tools.download(ctx, e.tools.upstream)
	if err != nil {
		return err
	}
	manifests := []string{Namespace(e.namespace), fmt.Sprintf(engineAccount, e.namespace, e.account)}
	for _, pattern := range e.manifests {
		files, err := filepath.Glob(filepath.Join(source, pattern))
		if err != nil {
			return err
		}
		for _, file := range files {
			objects, err := readWithoutConversion(file)
			if err != nil {
				return fmt.Errorf("read %s: %w", file, err)
			}
			manifests = append(manifests, objects...)
		}
	}
	return c.Admin.Apply(ctx, e.namespace, strings.Join(append(manifests, e.settings), "\n---\n"))
}

// readWithoutConversion returns a file's objects. CRDs lose their conversion webhook, since none runs.
func readWithoutConversion(file string) (manifests []string, err error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	objects, err := Decode(string(text))
	for _, object := range objects {
		unstructured.RemoveNestedField(object.Object, "spec", "conversion")
		manifests = append(manifests, JSON(object.Object))
	}
	return manifests, err
}

// StartEngine runs the controller of one of Options.Engines, building it first if the cache lacks it.
func (c *Cluster) StartEngine(ctx context.Context, e *Engine) (*Process, error) {
	version, _, err := e.tools.download(ctx, e.tools.upstream)
	if err != nil {
		return nil, err
	}
	account, err := c.ServiceAccount(ctx, e.namespace, e.account)
	if err != nil {
		return nil, err
	}
	command := e.command(version, account.Kubeconfig)
	command.Name, command.Env = e.Name(), append(command.Env, "KUBECONFIG="+account.Kubeconfig)
	if command.Path, err = e.tools.program(ctx, e.Name()); err != nil {
		return nil, err
	}
	process, err := c.Run(command)
	if err != nil {
		return nil, err
	}
	return process, process.WaitReady(ctx, func() error {
		if !strings.Contains(process.Log(), e.started) {
			return fmt.Errorf("it has not logged %q", e.started)
		}
		return nil
	})
}
