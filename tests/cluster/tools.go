package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// A toolModule is a folder of tests/tools, whose go.mod pins programs that the cluster runs.
type toolModule struct {
	folder   string
	upstream string
	// programs maps a program's name to its main package.
	programs map[string]string
	// versionFlags, if set, gives the linker flags that make the programs report their version.
	versionFlags func(version string) string
	// wildcardListeners lists, for each module that has any, the code that listens on every address.
	wildcardListeners map[string][]wildcardListener
}

var (
	etcdTools = toolModule{
		folder:   "etcd",
		upstream: "go.etcd.io/etcd/server/v3",
		programs: map[string]string{"etcd": "go.etcd.io/etcd/server/v3"},
	}
	kubernetesTools = toolModule{
		folder:   "kubernetes",
		upstream: "k8s.io/kubernetes",
		programs: map[string]string{
			"kube-apiserver":          "k8s.io/kubernetes/cmd/kube-apiserver",
			"kube-controller-manager": "k8s.io/kubernetes/cmd/kube-controller-manager",
			"kube-scheduler":          "k8s.io/kubernetes/cmd/kube-scheduler",
		},
		versionFlags: func(version string) string {
			return fmt.Sprintf("-X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=1 -X %[1]s.gitMinor=%[3]s",
				"k8s.io/component-base/version", version, strings.Split(version, ".")[1])
		},
	}
)

// ArgoCDVariable names the environment variable that chooses the release of Argo CD: 3.2, the default, or 2.14.
const ArgoCDVariable = "TESTCLUSTER_ARGOCD"

// ArgoCDMajor is the major version of the Argo CD that the cluster runs.
var ArgoCDMajor, argoCDTools = chooseArgoCD(os.Getenv(ArgoCDVariable))

func chooseArgoCD(release string) (int, toolModule) {
	major, known := map[string]int{"": 3, "3.2": 3, "2.14": 2}[release]
	if !known {
		fmt.Fprintf(os.Stderr, "%s is %q, but must be 3.2 or 2.14\n", ArgoCDVariable, release)
		os.Exit(2)
	}
	upstream := fmt.Sprint("github.com/argoproj/argo-cd/v", major)
	return major, toolModule{
		folder:   fmt.Sprint("argocd", major),
		upstream: upstream,
		programs: map[string]string{"argocd": upstream + "/cmd"},
		versionFlags: func(version string) string {
			return fmt.Sprintf("-X %s/common.version=%s", upstream, strings.TrimPrefix(version, "v"))
		},
		wildcardListeners: map[string][]wildcardListener{upstream: {
			{"controller/appcontroller.go", `"0.0.0.0:%d"`, `"127.0.0.1:%d"`},
			{"cmd/argocd-notification/commands/controller.go", `"0.0.0.0:%d"`, `"127.0.0.1:%d"`},
		}},
	}
}

// RepositoryRoot is the checkout that this package was compiled from.
func RepositoryRoot() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// BuildTools builds what the cache lacks of etcd, Kubernetes, Argo CD and those engines. Starting a cluster does so
// too, but only for what it needs.
func BuildTools(ctx context.Context, engines ...*Engine) error {
	modules := []toolModule{etcdTools, kubernetesTools, argoCDTools}
	for _, engine := range engines {
		modules = append(modules, engine.tools)
	}
	for _, module := range modules {
		for _, name := range slices.Sorted(maps.Keys(module.programs)) {
			if _, err := module.program(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// program returns the path of a program: from KUBEBUILDER_ASSETS, from the cache, or freshly built.
func (m toolModule) program(ctx context.Context, name string) (string, error) {
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" && exists(filepath.Join(assets, name)) {
		return filepath.Join(assets, name), nil
	}
	dir, err := m.cacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	if exists(path) {
		return path, nil
	}

	// Test packages run as separate processes, and two builds at once would take twice as long.
	lock, err := os.Create(filepath.Join(filepath.Dir(dir), "build.lock"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	if exists(path) {
		return path, nil
	}
	fmt.Fprintf(os.Stderr, "building %s into %s; a first build takes minutes\n", name, dir)
	return path, m.build(ctx, name, path)
}

func (m toolModule) build(ctx context.Context, name, path string) error {
	version, _, err := m.download(ctx, m.upstream)
	if err != nil {
		return err
	}
	ldflags := "-ldflags=-s -w"
	if m.versionFlags != nil {
		ldflags += " " + m.versionFlags(version)
	}
	args := []string{"build", "-gcflags=all=-dwarf=false", ldflags, "-o", path + ".tmp"}
	if len(m.wildcardListeners) > 0 {
		// The path is the same each time, so that Go's build cache recognises the copy.
		scratch := filepath.Join(filepath.Dir(filepath.Dir(path)), m.folder+"-source")
		defer os.RemoveAll(scratch)
		modfile, err := m.copyForLoopback(ctx, scratch)
		if err != nil {
			return err
		}
		args = append(args, "-modfile="+modfile)
	}
	if _, err := m.goCommand(ctx, append(args, m.programs[name])...); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}

// download fetches a module that go.mod requires, and returns its version and its folder.
func (m toolModule) download(ctx context.Context, module string) (version, source string, err error) {
	if _, err := m.goCommand(ctx, "mod", "download", module); err != nil {
		return "", "", err
	}
	out, err := m.goCommand(ctx, "list", "-m", "-f", "{{.Version}} {{.Dir}}", module)
	version, source, _ = strings.Cut(out, " ")
	return version, source, err
}

// cacheDir is named after a hash of go.mod and go.sum, so checkouts that pin the same versions share one build.
func (m toolModule) cacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	mod, sum, err := m.readModFiles()
	if err != nil {
		return "", err
	}
	key := sha256.Sum256(slices.Concat(mod, sum))
	dir := filepath.Join(cache, "syncsleuth", "tools", fmt.Sprintf("%s-%x", m.folder, key[:8]))
	return dir, os.MkdirAll(dir, 0o750)
}

func (m toolModule) readModFiles() (mod, sum []byte, err error) {
	if mod, err = os.ReadFile(filepath.Join(m.dir(), "go.mod")); err != nil {
		return nil, nil, err
	}
	sum, err = os.ReadFile(filepath.Join(m.dir(), "go.sum"))
	return mod, sum, err
}

func (m toolModule) dir() string { return filepath.Join(RepositoryRoot(), "tests", "tools", m.folder) }

func (m toolModule) goCommand(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = m.dir()
	cmd.Env = append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
	return output(cmd)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
