package cluster

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"sync/atomic"
	"text/template"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

//go:embed instance.yaml
var instanceManifests string

// lastRedisDB is the number of the Redis database that the newest instance uses. The repo server uses database 0.
var lastRedisDB atomic.Int32

// Instance is one Argo CD: a namespace, its settings and an application controller.
type Instance struct {
	Namespace string
	// Each controller is nil until it is started.
	Controller, ApplicationSetController *Process
	// ServerURL and Token are empty until StartServer. The token may only read Applications.
	ServerURL, Token string

	cluster   *Cluster
	byLabel   bool
	redisDB   int32
	secretKey string
}

// StartInstance adds an instance with its application controller. StartArgoCD must have run.
func (c *Cluster) StartInstance(ctx context.Context, namespace string) (*Instance, error) {
	return c.startInstance(ctx, namespace, !c.defaultTracking)
}

// StartLabelInstance is StartInstance for an instance that tracks by label, whatever the cluster's options say.
func (c *Cluster) StartLabelInstance(ctx context.Context, namespace string) (*Instance, error) {
	return c.startInstance(ctx, namespace, true)
}

func (c *Cluster) startInstance(ctx context.Context, namespace string, byLabel bool) (*Instance, error) {
	i, err := c.installInstance(ctx, namespace, byLabel)
	if err != nil {
		return nil, err
	}
	return i, i.StartController(ctx)
}

// InstallInstance creates an instance's namespace and objects, and starts none of its components.
func (c *Cluster) InstallInstance(ctx context.Context, namespace string) (*Instance, error) {
	return c.installInstance(ctx, namespace, !c.defaultTracking)
}

func (c *Cluster) installInstance(ctx context.Context, namespace string, byLabel bool) (*Instance, error) {
	version, _, err := argoCDTools.download(ctx, argoCDTools.upstream)
	if err != nil {
		return nil, err
	}
	i := &Instance{Namespace: namespace, cluster: c, redisDB: lastRedisDB.Add(1), secretKey: rand.Text()}
	// Argo CD 2 tracks by label with no setting.
	i.byLabel = byLabel || ArgoCDMajor == 2
	manifests := render(template.Must(template.New("instance").Parse(instanceManifests)), map[string]any{
		"Namespace": namespace, "Version": version, "SecretKey": i.secretKey, "SetLabel": byLabel && ArgoCDMajor > 2,
	})
	return i, c.Admin.Apply(ctx, namespace, manifests)
}

// RestartController replaces the application controller with a new process. The flags are added to its command line.
func (i *Instance) RestartController(ctx context.Context, flags ...string) error {
	i.Controller.Kill()
	return i.StartController(ctx, flags...)
}

// StartController starts the application controller of an instance that InstallInstance made.
func (i *Instance) StartController(ctx context.Context, flags ...string) (err error) {
	c, metrics := i.cluster, FreeAddress()
	args := []string{
		"--redis=" + c.redis, fmt.Sprint("--redisdb=", i.redisDB), "--metrics-port=" + portOf(metrics),
		"--repo-server=" + c.repoServer, "--repo-server-plaintext",
		// A comparison that timed out on a busy machine is repeated only at the next resync.
		"--app-resync=60",
		// The default back-off grows to minutes by the fifth self-heal.
		"--self-heal-timeout-seconds=3",
	}
	healthy := c.Serving("http://" + metrics + "/healthz")
	i.Controller, err = i.run(ctx, "argocd-application-controller", healthy, append(args, flags...)...)
	return err
}

// StartApplicationSetController makes the instance generate Applications.
func (i *Instance) StartApplicationSetController(ctx context.Context) (err error) {
	metrics := FreeAddress()
	i.ApplicationSetController, err = i.run(ctx, "argocd-applicationset-controller", Listening(metrics),
		"--metrics-addr="+metrics, "--probe-addr="+FreeAddress(), "--webhook-addr="+FreeAddress(),
		"--argocd-repo-server="+i.cluster.repoServer, "--repo-server-plaintext", "--enable-scm-providers=false",
		"--enable-progressive-syncs")
	return err
}

// StartServer serves Argo CD's API, which includes diffs, over plain HTTP. The flags are added to its command line.
func (i *Instance) StartServer(ctx context.Context, flags ...string) error {
	c, address := i.cluster, FreeAddress()
	i.ServerURL, i.Token = "http://"+address, i.TokenOf("syncsleuth")
	_, err := i.run(ctx, "argocd-server", c.Serving(i.ServerURL+"/api/version"), append([]string{
		"--insecure", "--address=127.0.0.1", "--port=" + portOf(address),
		"--metrics-address=127.0.0.1", "--metrics-port=" + portOf(FreeAddress()),
		"--redis=" + c.redis, fmt.Sprint("--redisdb=", i.redisDB),
		"--repo-server=" + c.repoServer, "--repo-server-plaintext", "--dex-server=127.0.0.1:1",
	}, flags...)...)
	return err
}

// StartNotifications runs Argo CD's own notifications controller with the settings as the data of
// argocd-notifications-cm. The flags are added to its command line.
func (i *Instance) StartNotifications(
	ctx context.Context,
	settings map[string]string,
	flags ...string,
) (*Process, error) {
	if err := i.patchConfigMap(ctx, "argocd-notifications-cm", settings); err != nil {
		return nil, err
	}
	metrics := FreeAddress()
	return i.run(ctx, "argocd-notifications", Listening(metrics), append([]string{"--metrics-port=" + portOf(metrics),
		"--argocd-repo-server=" + i.cluster.repoServer, "--argocd-repo-server-plaintext"}, flags...)...)
}

func (i *Instance) patchConfigMap(ctx context.Context, name string, data map[string]string) error {
	patch := fmt.Appendf(nil, `{"data": %s}`, JSON(data))
	configMaps := i.cluster.Admin.In(ConfigMaps, i.Namespace)
	_, err := configMaps.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// run starts a component under the ServiceAccount of its name.
func (i *Instance) run(ctx context.Context, component string, probe func() error, args ...string) (*Process, error) {
	c := i.cluster
	manifest := fmt.Sprintf("apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: %s}", component)
	if err := c.Admin.Apply(ctx, i.Namespace, manifest); err != nil {
		return nil, err
	}
	account, err := c.ServiceAccount(ctx, i.Namespace, component)
	if err != nil {
		return nil, err
	}
	command, err := c.argoCommand(ctx, component, args...)
	if err != nil {
		return nil, err
	}
	command.Name = i.Namespace + "-" + command.Name
	command.Env = append(command.Env, "KUBECONFIG="+account.Kubeconfig)
	return c.runUntilReady(ctx, command, probe)
}

// TokenOf signs what `argocd account generate-token` would give for an account of instance.yaml.
func (i *Instance) TokenOf(account string) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"iss":"argocd","sub":"%s:apiKey","jti":"tests","iat":%d}`,
		account, time.Now().Unix()-60)
	unsigned := encode([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "." + encode(claims)
	mac := hmac.New(sha256.New, []byte(i.secretKey))
	mac.Write([]byte(unsigned))
	return unsigned + "." + encode(mac.Sum(nil))
}
