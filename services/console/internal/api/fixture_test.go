package api

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/console/v1/consolev1connect"
	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/console/internal/actions"
	"github.com/syncsleuth/syncsleuth/services/console/internal/auth"
	"github.com/syncsleuth/syncsleuth/services/console/internal/index"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/bus/bustest"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

// The marker is the name of a project, and a part of every text that belongs to it. alice may not see it.
const marker = "zzsecret"

// The findings of alice's project, of the marker's, and of both. The first two are one deploy each.
const (
	ownFinding    = "aaaa0000000000000001"
	hiddenFinding = "bbbb0000000000000002"
	sharedFinding = "cccc0000000000000003"
)

// commit was deployed in both projects.
var commit = strings.Repeat("9f3c2e1a", 5)

var viewers = map[string]query.Access{
	"admin": query.AllProjects(), "alice": query.Projects("shop"), "mallory": {},
}

// fixture is the API on a real index and NATS. A request's bearer token is the name of its viewer.
type fixture struct {
	t      *testing.T
	bus    *bus.Bus
	index  *index.Index
	server *httptest.Server
	events int
}

func start(t *testing.T) *fixture {
	f := &fixture{t: t, bus: bustest.Start(t)}
	_, err := f.bus.KeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: event.OpenFindingsBucket})
	require.NoError(t, err)
	require.NoError(t, f.bus.EnsureStream(t.Context(), event.DeploysStream))
	f.storeProject("shop", ownFinding)
	f.storeProject(marker, hiddenFinding)
	f.storeFinding(&v1.Finding{
		Id: sharedFinding, Rule: "shared-resource", Summary: "shop-app and " + marker + "-app fight",
		Applications: []*v1.ApplicationRef{ref("shop"), ref(marker)},
		Evidence:     []*v1.Evidence{{Time: ago(5), Text: marker + "-app synced"}},
		Fix:          &v1.Fix{Steps: []string{"Remove it from " + marker}},
	})
	f.park(sharedFinding, "slack:#shop")
	f.park(sharedFinding, "slack:#"+marker)

	f.index, err = index.Open(index.Options{Bus: f.bus, Dir: t.TempDir()})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- f.index.Run(ctx) }()
	t.Cleanup(func() {
		cancel()
		assert.NoError(t, <-ended)
		assert.NoError(t, f.index.Close())
	})
	f.sync()

	handler := New(Options{Reader: f.index.Reader, Actions: actions.New(f.bus, f.index.Reader), Version: "test"})
	f.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		handler.ServeHTTP(w, r.WithContext(auth.WithViewer(r.Context(), auth.Viewer{Name: name, Access: viewers[name]})))
	}))
	f.server.Config.Protocols = new(http.Protocols)
	f.server.Config.Protocols.SetHTTP1(true)
	f.server.Config.Protocols.SetUnencryptedHTTP2(true)
	f.server.Start()
	t.Cleanup(f.server.Close)
	return f
}

func (f *fixture) sync() { require.NoError(f.t, f.index.Sync(f.t.Context())) }

func ago(minutes int) *timestamppb.Timestamp {
	return timestamppb.New(time.Now().Add(-time.Duration(minutes) * time.Minute))
}

func ref(project string) *v1.ApplicationRef {
	return &v1.ApplicationRef{Cluster: "prod", Namespace: "argocd", Name: project + "-app", Project: project}
}

func (f *fixture) publish(kind event.Type, data proto.Message) {
	f.events++
	require.NoError(f.t, f.bus.Publish(f.t.Context(), event.Event{
		ID: fmt.Sprint(f.events), Type: kind, Time: ago(5).AsTime(), Partition: "default", Cluster: "prod", Data: data,
	}))
}

func (f *fixture) storeFinding(finding *v1.Finding) {
	finding.Fingerprint, finding.Revision, finding.Cluster = "f"+finding.GetId(), 1, "prod"
	finding.Severity, finding.FirstTime, finding.LastTime = v1.Severity_SEVERITY_WARNING, ago(5), ago(5)
	f.publish(event.FindingOpened, finding)
}

// storeProject stores an Application whose deploy failed, with its finding, a run and a parked delivery.
func (f *fixture) storeProject(project, finding string) {
	app := ref(project)
	f.publish(event.ApplicationObserved, &v1.Application{
		Object:  &v1.Object{Ref: &v1.ObjectRef{Cluster: "prod", Namespace: "argocd", Name: app.GetName()}},
		Project: project, Health: "Degraded", SyncStatus: "Synced", Revisions: []string{commit},
		Destination: &v1.Destination{Server: "https://kubernetes.default.svc", Namespace: project},
	})
	f.publish(event.DeployFinished, &v1.Deploy{
		Id: project, Application: app, SeenAt: ago(6), StartedAt: ago(6), Outcome: v1.DeployOutcome_DEPLOY_OUTCOME_FAILED,
		Sources: []*v1.DeploySource{{RepoUrl: "https://git.example.com/" + project, Revision: commit}},
		Failure: &v1.DeployFailure{FailedAt: ago(5), Summary: project + " has not come up", FindingId: finding},
	})
	f.publish(event.RunFinished, &v1.Run{
		Id: "run-" + project, Revision: 1, Status: v1.RunStatus_RUN_STATUS_FAILED, QueuedAt: ago(6), FinishedAt: ago(5),
		Object:  &v1.ObjectRef{Cluster: "prod", Kind: "Job", Namespace: project, Name: project + "-smoke"},
		Targets: []string{"application/argocd/" + app.GetName()},
	})
	f.storeFinding(&v1.Finding{
		Id: finding, Rule: "deploy-failed", Cause: "image-pull", Summary: project + " has not come up",
		Applications: []*v1.ApplicationRef{app},
		Evidence:     []*v1.Evidence{{Time: ago(5), Text: "cannot pull " + project + ":2.7"}},
		Fix:          &v1.Fix{Steps: []string{"Push the image."}, Snippet: "docker push " + project + ":2.7"},
	})
	f.park(finding, "slack:#"+project)
}

func (f *fixture) park(finding, destination string) {
	log, err := deliverylog.Open(f.t.Context(), f.bus)
	require.NoError(f.t, err)
	require.NoError(f.t, log.Put(f.t.Context(), deliverylog.Entry{
		Finding: finding, Partition: "default", Destination: destination, State: deliverylog.Parked,
		Updated: time.Now(), Error: destination + " is archived",
	}))
}

type withToken struct {
	http.RoundTripper
	token string
}

func (w withToken) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+w.token)
	return w.RoundTripper.RoundTrip(r)
}

func (f *fixture) httpClient(viewer string) *http.Client {
	return &http.Client{Transport: withToken{f.server.Client().Transport, viewer}}
}

func (f *fixture) client(viewer string, options ...connect.ClientOption) consolev1connect.ConsoleServiceClient {
	return consolev1connect.NewConsoleServiceClient(f.httpClient(viewer), f.server.URL, options...)
}

// post calls a method as curl would.
func (f *fixture) post(viewer, method, body string) (status int, answer string) {
	address := f.server.URL + servicePath + method
	response, err := f.httpClient(viewer).Post(address, "application/json", strings.NewReader(body))
	require.NoError(f.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(f.t, err)
	return response.StatusCode, string(text)
}
