//go:build e2e

package release

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

const (
	module = "github.com/syncsleuth/syncsleuth"
	tag    = "v0.99.0"
)

// tagSource commits the working tree to a new repository, so that what is not yet committed here is
// tested too.
var tagSource = sync.OnceValues(func() (string, error) {
	repository := filepath.Join(scratch, "source")
	_, err := output(command([]string{"GIT_CONFIG_GLOBAL=" + os.DevNull}, "bash", "-euc", `
		git init --quiet --initial-branch main "$1"
		git --git-dir "$1/.git" --work-tree . add --all
		cd "$1"
		git checkout-index --all --index
		git -c user.name=test -c user.email=test@example.com commit --quiet --message Release
		git remote add origin "https://$3"
		git tag "$2"`, "bash", repository, tag, module))
	return repository, err
})

// buildArchive runs GoReleaser for this machine alone, and returns the folder with its archive and checksums.
var buildArchive = sync.OnceValues(func() (string, error) {
	repository, err := tagSource()
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(inRepository(".goreleaser.yaml"))
	if err != nil {
		return "", err
	}
	var config map[string]any
	if err := yaml.Unmarshal(text, &config); err != nil {
		return "", err
	}
	dist, file := filepath.Join(scratch, "dist"), filepath.Join(scratch, "goreleaser.yaml")
	config["dist"], config["snapshot"] = dist, map[string]string{"version_template": "{{ .Version }}"}
	config["builds"].([]any)[0].(map[string]any)["targets"] = []string{runtime.GOOS + "_" + runtime.GOARCH}
	if err := os.WriteFile(file, []byte(cluster.JSON(config)), 0o600); err != nil {
		return "", err
	}
	cmd := command(nil, "goreleaser", "release", "--snapshot", "--config", file)
	cmd.Dir = repository
	_, err = output(cmd)
	return dist, err
})

var archive = fmt.Sprintf("syncsleuth_%s_%s_%s.tar.gz", tag[1:], runtime.GOOS, runtime.GOARCH)

func TestInstallFromAnArchive(t *testing.T) {
	run(t, "goreleaser", "check")
	dist, err := buildArchive()
	require.NoError(t, err)
	bin := t.TempDir()
	run(t, "tar", "-xzf", filepath.Join(dist, archive), "-C", bin)
	assert.FileExists(t, filepath.Join(bin, "LICENSE"))
	assert.Contains(t, run(t, "go", "version", "-m", filepath.Join(bin, "syncsleuth")), "CGO_ENABLED=0")
	tryInstalled(t, bin)
}

func TestInstallFromGit(t *testing.T) {
	repository, err := tagSource()
	require.NoError(t, err)
	goEnv := func(name string) string { return strings.TrimSpace(run(t, "go", "env", name)) }
	bin := t.TempDir()
	cmd := command([]string{
		"GOBIN=" + bin,
		// Git fetches from the local repository in place of the public one, and may use no network.
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GONOPROXY=" + module, "GONOSUMDB=*",
		// A module cache of its own keeps this made-up version out of the real one, which supplies the dependencies.
		"GOMODCACHE=" + t.TempDir(), "GOPROXY=file://" + goEnv("GOMODCACHE") + "/cache/download," + goEnv("GOPROXY"),
		// These match the release build's settings, so that the two builds share Go's build cache.
		"CGO_ENABLED=0", "GOFLAGS=-modcacherw -trimpath",
	}, "go", "install", module+"/services/syncsleuth@"+tag)
	cmd.Dir = bin
	_, err = output(cmd)
	require.NoError(t, err)
	tryInstalled(t, bin)
}

// tryInstalled uses a binary from a folder far from the checkout, with nothing in its environment.
func tryInstalled(t *testing.T, bin string) {
	recording := write(t, "watch.jsonl.gz", read(t, inRepository(demoRecording)))
	syncsleuth := func(args ...string) string {
		cmd := command(nil, filepath.Join(bin, "syncsleuth"), args...)
		cmd.Dir, cmd.Env = t.TempDir(), []string{}
		stdout, err := output(cmd)
		require.NoError(t, err)
		return stdout
	}
	assert.Contains(t, syncsleuth("version"), "syncsleuth "+tag+" ")
	assert.Contains(t, syncsleuth("replay", recording), "run-killed")
	ran := syncsleuth("run", "--recording", recording, "--data-dir", "data", "--nats-listen", "127.0.0.1:0")
	assert.Contains(t, ran, "run-killed")
	tryDemo(t, filepath.Join(bin, "syncsleuth"))

	s := atRisk(t)
	assert.Contains(t, syncsleuth("scan", "--kubeconfig", s.Kubeconfig(), "-n", "argocd", "-n", s.Name), "prune-risk")
}

// atRisk returns a namespace with a running Job that the next prune would delete.
func atRisk(t *testing.T) *cluster.Scenario {
	s := testCluster(t).NewScenario(t, "at-risk")
	app := s.Deploy(cluster.Manual)
	s.Apply(cluster.Job{Name: "smoke", Labels: app.Tracking()}.YAML())
	s.WaitRunning("smoke", "main")
	app.Refresh()
	app.WaitFor("status.sync.status", "OutOfSync")
	return s
}
