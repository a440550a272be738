package fixes

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

// installInstance gives the scenario an Argo CD instance of its own, and starts nothing of it.
func (i *incident) installInstance() {
	i.t.Helper()
	instance, err := i.cluster.InstallInstance(i.t.Context(), i.Name+"-cd")
	require.NoError(i.t, err)
	i.argo = instance
	i.t.Cleanup(func() {
		for _, process := range []*cluster.Process{instance.Controller, instance.ApplicationSetController} {
			if process != nil {
				process.Kill()
			}
		}
	})
}

func (i *incident) startInstance(controllerFlags ...string) {
	i.t.Helper()
	i.installInstance()
	require.NoError(i.t, i.argo.StartController(i.t.Context(), controllerFlags...))
}

// restartController runs the printed command that deletes the controller's pod. It then restarts the local
// process that the pod stands for.
func (i *incident) restartController(instance *cluster.Instance) {
	i.t.Helper()
	i.run("delete pods", "argocd-application-controller-0")
	require.NoError(i.t, instance.RestartController(i.t.Context()))
}

// forward passes the connections to an address on to a URL's host, until cut is called or the test ends.
func (i *incident) forward(address, url string) (cut func()) {
	i.t.Helper()
	listener, err := net.Listen("tcp", address)
	require.NoError(i.t, err)
	_, target, _ := strings.Cut(url, "://")
	closed := make(chan struct{})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, target, closed)
		}
	}()
	cut = sync.OnceFunc(func() {
		listener.Close()
		close(closed)
	})
	i.t.Cleanup(cut)
	return cut
}

func relay(client net.Conn, target string, closed <-chan struct{}) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	ended := make(chan struct{}, 2)
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either way, the connection is over
		ended <- struct{}{}
	}
	go pass(client, server)
	go pass(server, client)
	select {
	case <-ended:
	case <-closed:
	}
}

func (i *incident) base64Of(path string) string {
	content, err := os.ReadFile(path)
	require.NoError(i.t, err)
	return base64.StdEncoding.EncodeToString(content)
}

// deployThrough registers the cluster a second time, for the scenario's namespace, at that address and as a user in
// those groups. It makes that the Application's destination.
func (i *incident) deployThrough(address string, groups ...string) {
	i.t.Helper()
	user, err := i.cluster.CA.Issue(i.Name, groups...)
	require.NoError(i.t, err)
	i.hub().Apply(fmt.Sprintf(`apiVersion: v1
kind: Secret
metadata: {name: %[1]s, labels: {argocd.argoproj.io/secret-type: cluster}}
stringData:
  name: %[1]s
  server: https://%[2]s
  namespaces: %[1]s
  config: '{"tlsClientConfig": {"caData": "%[3]s", "certData": "%[4]s", "keyData": "%[5]s"}}'
`, i.Name, address, i.base64Of(i.cluster.CA.CertFile), i.base64Of(user.CertFile), i.base64Of(user.KeyFile)))
	i.app.Patch(`spec: {destination: {server: "https://` + address + `"}}`)
	i.awaitValidSpec()
}

// registerWebhook sends the namespace's Routes to a mutating webhook. The function that it returns starts the webhook,
// which answers with a JSON patch whenever a Route has that text.
func (i *incident) registerWebhook(text, patch string) (start func()) {
	i.t.Helper()
	address := cluster.FreeAddress()
	i.Apply(fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
  - name: routes.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: "https://%[2]s", caBundle: %[3]s}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    rules: [{apiGroups: [example.com], apiVersions: [v1], resources: [routes], operations: [CREATE, UPDATE]}]
`, i.Name, address, i.base64Of(i.cluster.CA.CertFile)))
	i.awaitRefusal(route("{}"), "failed calling webhook")
	return func() {
		pair, err := i.cluster.CA.Issue("webhook")
		require.NoError(i.t, err)
		certificate, err := tls.LoadX509KeyPair(pair.CertFile, pair.KeyFile)
		require.NoError(i.t, err)
		config := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
		listener, err := tls.Listen("tcp", address, config)
		require.NoError(i.t, err)
		server := &http.Server{Handler: mutate(text, patch), ReadHeaderTimeout: time.Minute}
		go func() { _ = server.Serve(listener) }() // returns only once closed
		i.t.Cleanup(func() { server.Close() })
	}
}

func mutate(text, patch string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review struct {
			Request struct {
				UID    string
				Object struct{ Spec json.RawMessage }
			}
		}
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		changes := "[]"
		if strings.Contains(string(review.Request.Object.Spec), text) {
			changes = patch
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": `+
			`{"uid": %q, "allowed": true, "patchType": "JSONPatch", "patch": %q}}`,
			review.Request.UID, base64.StdEncoding.EncodeToString([]byte(changes)))
	}
}

// awaitRefusal waits until the API server refuses a manifest with those words. Admission sets in late.
func (i *incident) awaitRefusal(manifest, words string) {
	i.t.Helper()
	i.eventually(func() error {
		if err := i.cluster.Admin.DryRun(i.t.Context(), i.Name, manifest); !strings.Contains(fmt.Sprint(err), words) {
			return fmt.Errorf("the API server does not answer %q, but: %w", words, err)
		}
		return nil
	})
}
