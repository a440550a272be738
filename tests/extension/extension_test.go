//go:build e2e

package extension

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

var (
	testCluster *cluster.Cluster
	binary      string
)

func TestMain(m *testing.M) {
	cluster.Suite{Start: cluster.StartAll, SetUp: func(_ context.Context, c *cluster.Cluster, path string) error {
		testCluster, binary = c, path
		return nil
	}}.Main(m)
}

// The accounts of the test's Argo CD.
const (
	// admin may see everything, and gets the right to invoke the extension from the example's own line.
	admin = "oncall"
	// developer may see only the Application that is well.
	developer = "syncsleuth"
)

const backend = "/extensions/syncsleuth/argocd/application"

// installation is an Argo CD with the extension, `syncsleuth run` behind it, and two Applications of one project.
type installation struct {
	argocd *cluster.Instance
	// assets is a folder that argocd-server serves.
	assets       string
	console      string
	well, broken *cluster.App
}

func install(t *testing.T) *installation {
	var example struct {
		Configs struct{ Params, CM, RBAC map[string]string }
	}
	text, err := os.ReadFile(filepath.Join(cluster.RepositoryRoot(), "deploy/examples/argocd-extension-values.yaml"))
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &example))

	s, secret, address := testCluster.NewScenario(t, "shop"), rand.Text()+rand.Text(), cluster.FreeAddress()
	in := &installation{argocd: s.NewInstance("argocd"), assets: t.TempDir(), console: "http://" + address}
	s = s.Under(in.argocd)
	settings := testCluster.Existing(t, in.argocd.Namespace)
	settings.Apply(fmt.Sprintf(`apiVersion: v1
kind: Secret
metadata: {name: syncsleuth-extension, labels: {app.kubernetes.io/part-of: argocd}}
stringData: {secret: %s}`, secret))
	const inCluster = "http://syncsleuth-console.syncsleuth.svc:8484"
	require.Contains(t, cluster.JSON(example.Configs.CM), inCluster)
	settings.Patch(cluster.ConfigMaps, "argocd-cm",
		"data: "+strings.Replace(cluster.JSON(example.Configs.CM), inCluster, in.console, 1))
	example.Configs.RBAC["policy.csv"] = fmt.Sprintf("g, %s, role:admin\n"+
		"p, %[2]s, applications, get, default/well, allow\np, %[2]s, extensions, invoke, syncsleuth, allow\n",
		admin, developer)
	settings.Patch(cluster.ConfigMaps, "argocd-rbac-cm", "data: "+cluster.JSON(example.Configs.RBAC))
	require.NoError(t, in.argocd.StartServer(t.Context(), "--staticassets="+in.assets,
		"--enable-proxy-extension="+example.Configs.Params["server.enable.proxy.extension"]))

	config := filepath.Join(t.TempDir(), "syncsleuth.yaml")
	text = []byte("console: {url: 'https://syncsleuth.example.com', extension: {}}")
	require.NoError(t, os.WriteFile(config, text, 0o600))
	sleuth, err := testCluster.Run(cluster.Command{
		Name: "syncsleuth", Path: binary, Env: []string{"SYNCSLEUTH_EXTENSION_SECRET=" + secret},
		Args: []string{
			"run", "--kubeconfig", testCluster.Admin.Kubeconfig, "--config", config, "--data-dir", t.TempDir(),
			"--nats-listen", "127.0.0.1:0", "--console-listen", address,
		},
	})
	require.NoError(t, err)
	t.Cleanup(sleuth.Kill)
	require.NoError(t, sleuth.WaitReady(t.Context(), cluster.Listening(address)))

	files := cluster.Files{"app/settings.yaml": cluster.ConfigMap("settings", "1")}
	in.well = s.NewApp(cluster.AppSpec{Name: "well", Policy: cluster.Manual, Files: files})
	in.well.Sync("ana", "{}")
	// The API server refuses the key, and its message quotes it.
	files = cluster.Files{
		"app/bad.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: bad}\ndata: {'" + markup + "': a}",
	}
	in.broken = s.NewApp(cluster.AppSpec{Name: "broken", Policy: cluster.Manual, Files: files})
	in.broken.StartSync("ana", "{}")
	in.broken.WaitFor("status.operationState.phase", "Failed")
	return in
}

const markup = "<b>bold</b>"

// ask returns the status and the body of a request about an Application. The headers are names and values in turn.
func (in *installation) ask(t *testing.T, url, account, app string, headers ...string) (int, string) {
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	if account != "" {
		r.AddCookie(&http.Cookie{Name: "argocd.token", Value: in.argocd.TokenOf(account)})
	}
	r.Header.Set("Argocd-Application-Name", in.argocd.Namespace+":"+app)
	r.Header.Set("Argocd-Project-Name", "default")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	reply, err := (&http.Client{Timeout: cluster.WaitTimeout}).Do(r)
	require.NoError(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	return reply.StatusCode, string(body)
}

func TestInsideArgoCD(t *testing.T) {
	in := install(t)
	proxied := in.argocd.ServerURL + backend
	await := func(account, app, text string) (body string) {
		cluster.Eventually(t, func() error {
			var status int
			if status, body = in.ask(t, proxied, account, app); status != http.StatusOK || !strings.Contains(body, text) {
				return fmt.Errorf("no %s in %d %s", text, status, body)
			}
			return nil
		})
		return body
	}
	assert.Contains(t, await(admin, "broken", `"rule":"sync-failed"`), "https://syncsleuth.example.com/findings/")
	body := await(developer, "well", `"outcome":"DEPLOY_OUTCOME_HEALTHY"`)
	assert.Contains(t, body, `"known":true`)
	assert.Contains(t, body, `"openCount":0`)
	assert.NotContains(t, body, "broken")

	t.Run("Argo CD refuses those who may not see the Application", func(t *testing.T) {
		status, body := in.ask(t, proxied, developer, "broken")
		assert.Equal(t, http.StatusUnauthorized, status, body)
		// Argo CD calls a request with no login a bad one.
		status, body = in.ask(t, proxied, "", "broken")
		assert.Equal(t, http.StatusBadRequest, status, body)
	})
	t.Run("a permitted user gets no more by asking differently", func(t *testing.T) {
		status, body := in.ask(t, proxied+"?application=broken", developer, "well",
			"Argocd-Application-Name", in.argocd.Namespace+":broken", "Argocd-User-Groups", "admin")
		assert.Equal(t, http.StatusOK, status)
		assert.NotContains(t, body, "broken")
		for _, path := range []string{"/", "/argocd/../applications", "/openapi.json", "/mcp"} {
			status, body := in.ask(t, in.argocd.ServerURL+"/extensions/syncsleuth"+path, developer, "well")
			assert.Equal(t, http.StatusUnauthorized, status, "%s: %s", path, body)
		}
	})
	t.Run("the console refuses those who go round Argo CD", func(t *testing.T) {
		status, _ := in.ask(t, in.console+"/argocd/application", admin, "broken")
		assert.Equal(t, http.StatusForbidden, status)
	})
	for _, version := range []string{"16.14.0", "19.2.0"} {
		t.Run("React "+version, func(t *testing.T) { in.render(t, version) })
	}
}
