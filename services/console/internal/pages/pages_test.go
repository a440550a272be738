package pages

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/console/internal/actions"
	"github.com/syncsleuth/syncsleuth/services/console/internal/auth"
	"github.com/syncsleuth/syncsleuth/services/console/internal/index"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/bus/bustest"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

var (
	admin   = auth.Viewer{Name: "ada", Access: query.AllProjects()}
	shopper = auth.Viewer{Name: "sam", Access: query.Projects("shop")}
)

// site is the pages over a real index and NATS.
type site struct {
	t       *testing.T
	bus     *bus.Bus
	index   *index.Index
	handler http.Handler
}

func newSite(t *testing.T) *site {
	t.Parallel()
	b := bustest.Start(t)
	x, err := index.Open(index.Options{Bus: b, Dir: t.TempDir()})
	require.NoError(t, err)
	done := make(chan error)
	go func() { done <- x.Run(t.Context()) }()
	t.Cleanup(func() {
		assert.NoError(t, <-done)
		assert.NoError(t, x.Close())
	})
	<-x.Ready()
	return &site{t, b, x, New(Options{
		Reader: x.Reader, Actions: actions.New(b, x.Reader), TraceURL: "https://traces.example.com/{traceId}",
	})}
}

const (
	repository = "https://git.example.com/acme/shop.git"
	revision   = "e67e7fbe67e7fbe67e7fbe67e7fbe67e7fbe67e7"
	traceID    = "0af7651916cd43dd8448eb211c80319c"
)

// open publishes a finding about one Application of each project.
func (s *site) open(id, summary string, projects ...string) {
	now := timestamppb.Now()
	f := &v1.Finding{
		Id: id, Fingerprint: "of-" + id, Revision: 1, Rule: "deploy-failed", Cause: "image-pull", Cluster: "prod",
		Severity: v1.Severity_SEVERITY_CRITICAL, Summary: summary, FirstTime: now, LastTime: now,
		Evidence: []*v1.Evidence{{Time: now, Text: summary}}, Fix: &v1.Fix{Steps: []string{summary}},
		Sources: []*v1.SourceRevision{{Repository: repository, Revision: revision}},
	}
	for _, project := range projects {
		app := &v1.ApplicationRef{Cluster: "prod", Namespace: "argocd", Name: project + "-api", Project: project}
		f.Applications = append(f.Applications, app)
	}
	require.NoError(s.t, s.bus.Publish(s.t.Context(), event.Event{
		ID: id, Type: event.FindingOpened, Time: now.AsTime(), Partition: "default", Cluster: "prod", Data: f,
		TraceParent: "00-" + traceID + "-b7ad6b7169203331-01",
	}))
	require.NoError(s.t, s.index.Sync(s.t.Context()))
}

func (s *site) ask(viewer auth.Viewer, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, r.WithContext(auth.WithViewer(s.t.Context(), viewer)))
	return w
}

func (s *site) get(viewer auth.Viewer, path string) *httptest.ResponseRecorder {
	return s.ask(viewer, httptest.NewRequest(http.MethodGet, path, nil))
}

func (s *site) post(viewer auth.Viewer, path string, form url.Values) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, path, strings.NewReader(form.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return s.ask(viewer, r)
}

func TestAViewerSeesNothingOfOtherProjects(t *testing.T) {
	s := newSite(t)
	s.open("aaaa01", "The shop is down", "shop")
	s.open("bbbb02", "The vault is open", "vault")
	s.open("cccc03", "The shop and the vault are cut off", "shop", "vault")
	for _, path := range []string{
		"/", "/?state=all", "/findings/cccc03", "/findings/cccc03/export.md", "/findings/cccc03/export.json",
		"/applications/prod/argocd/shop-api", "/silences/new?matchers=rule%3D*",
	} {
		assert.Contains(t, s.get(admin, path).Body.String(), "vault", path)
		reply := s.get(shopper, path)
		assert.Equal(t, http.StatusOK, reply.Code, path)
		assert.NotContains(t, reply.Body.String(), "vault", path)
	}
	for _, path := range []string{
		"/findings/bbbb02", "/findings/bbbb02/export.md", "/findings/bbbb02/export.json",
		"/applications/prod/argocd/vault-api",
	} {
		assert.Equal(t, http.StatusOK, s.get(admin, path).Code, path)
		assert.Equal(t, http.StatusNotFound, s.get(shopper, path).Code, path)
	}
	assert.Equal(t, http.StatusNotFound, s.post(shopper, "/findings/bbbb02/acknowledge", nil).Code)
	assert.Equal(t, http.StatusForbidden, s.post(shopper, "/findings/cccc03/acknowledge", nil).Code)
	assert.NotContains(t, s.get(auth.Viewer{}, "/").Body.String(), "shop")
}

func TestAViewerWithNoProjectIsToldWhatToAskFor(t *testing.T) {
	s := newSite(t)
	page := s.get(auth.Viewer{Name: "kim", Groups: []string{"acme:interns"}}, "/").Body.String()
	assert.Contains(t, page, "You may see no project yet")
	assert.Contains(t, page, "acme:interns")
	assert.NotContains(t, page, "Nothing is wrong")
	assert.NotContains(t, s.get(shopper, "/").Body.String(), "You may see no project yet")
}

func TestTheListOfApplicationsLeadsToTheirOwnFindings(t *testing.T) {
	s := newSite(t)
	for _, cluster := range []string{"prod", "staging"} {
		ref := &v1.ObjectRef{Cluster: cluster, Kind: "Application", Namespace: "argocd", Name: "shop-api", Uid: cluster}
		require.NoError(t, s.bus.Publish(t.Context(), event.Event{
			ID: cluster, Type: event.ApplicationObserved, Time: timestamppb.Now().AsTime(), Partition: "default",
			Cluster: cluster, Data: &v1.Application{Object: &v1.Object{Ref: ref, ResourceVersion: 1}, Project: "shop"},
		}))
	}
	s.open("aaaa01", "The shop and the vault are cut off", "shop", "vault")
	s.open("bbbb02", "The vault is open", "vault")
	page := s.get(shopper, "/applications?cluster=prod").Body.String()
	assert.Contains(t, page, "/findings/aaaa01")
	assert.NotContains(t, page, "vault")
	s.open("cccc03", "The shop is down", "shop")
	assert.Contains(t, s.get(admin, "/applications?cluster=prod").Body.String(), "and 1 more")
	namesake := s.get(admin, "/applications?cluster=staging").Body.String()
	assert.Contains(t, namesake, "shop-api")
	assert.NotContains(t, namesake, "/findings/")
}

func TestAFindingShowsItsCommitAndItsTrace(t *testing.T) {
	s := newSite(t)
	store, err := commits.Open(t.Context(), s.bus)
	require.NoError(t, err)
	require.NoError(t, store.Put(t.Context(), commits.Commit{
		RepoURL: repository, Revision: revision, Title: "Use <b>2.7</b>", Author: "Kim", AuthorEmail: "kim@example.com",
		URL:         "https://git.example.com/c/1",
		PullRequest: &commits.PullRequest{Reference: "#12", Title: "Upgrade", URL: "https://git.example.com/pull/12"},
	}))
	s.open("aaaa01", "The shop is down", "shop")
	html := s.get(shopper, "/findings/aaaa").Body.String()
	for _, text := range []string{
		"Use &lt;b&gt;2.7", "Kim", `href="https://git.example.com/c/1"`, `href="https://git.example.com/pull/12"`,
		`href="https://traces.example.com/` + traceID,
	} {
		assert.Contains(t, html, text)
	}
	assert.NotContains(t, html, "kim@example.com")
}

func TestTheMarkdownExportKeepsTextAsText(t *testing.T) {
	s := newSite(t)
	const text = "<img src=x> [a](b) | @all"
	s.open("aaaa01", text, "<img src=x>")
	require.Equal(t, http.StatusSeeOther, s.post(admin, "/findings/aaaa01/acknowledge", url.Values{"note": {text}}).Code)
	reply := s.get(admin, "/findings/aaaa01/export.md")
	assert.Equal(t, "attachment; filename=finding-aaaa01.md", reply.Header().Get("Content-Disposition"))
	assert.Contains(t, reply.Body.String(), "**Note by ada:** \\<img src=x\\> \\[a\\](b) \\| ` @all `")
	assert.NotRegexp(t, `[^\\]<img|[^\\]\[a`, reply.Body.String())
}

func TestARefusedFormSaysWhyAndKeepsItsText(t *testing.T) {
	s := newSite(t)
	s.open("aaaa01", "The shop is down", "shop")
	note := strings.Repeat("n", actions.MaxNote+1)
	reply := s.post(admin, "/findings/aaaa01/acknowledge", url.Values{"note": {note}})
	assert.Equal(t, http.StatusBadRequest, reply.Code)
	for _, text := range []string{"at most 500 characters", note, `data-address="/findings/aaaa01"`} {
		assert.Contains(t, reply.Body.String(), text)
	}

	form := url.Values{"matchers": {"project=vault"}, "previewed": {"project=vault"}, "reason": {"my reason"}}
	reply = s.post(shopper, newSilencePath, form)
	assert.Equal(t, http.StatusForbidden, reply.Code)
	assert.Contains(t, reply.Body.String(), `value="my reason"`)
}

func TestASilenceNeedsThePreviewOfItsOwnMatchers(t *testing.T) {
	s := newSite(t)
	form := url.Values{"matchers": {"rule='*'\r\ncluster=prod "}, "previewed": {"rule=sync-loop"}, "reason": {"work"}}
	assert.Equal(t, http.StatusOK, s.post(admin, newSilencePath, form).Code)
	assert.Contains(t, s.get(admin, "/silences").Body.String(), "Nothing is silenced")
	form.Set("previewed", "rule=* cluster=prod")
	assert.Equal(t, http.StatusSeeOther, s.post(admin, newSilencePath, form).Code)
	assert.Contains(t, s.get(admin, "/silences").Body.String(), "rule=*")
}

func TestABadAddressSaysWhatIsWrong(t *testing.T) {
	s := newSite(t)
	s.open("aaaa01", "One", "shop")
	s.open("aaaa02", "Two", "shop")
	for path, text := range map[string]string{
		"/?severity=grave": "must be one of critical, warning, info", "/?page=nonsense": "page",
		"/trends?days=-1": "up to 366", "/runs/abcd?after=x": "must be a number", "/findings/aaaa": "aaaa02",
	} {
		reply := s.get(admin, path)
		assert.Equal(t, http.StatusBadRequest, reply.Code, path)
		assert.Contains(t, reply.Body.String(), text, path)
	}
	assert.Contains(t, s.get(admin, "/?severity=Critical").Body.String(), "2 open findings")
}

func TestAFormLeadsBackOnlyToThisHost(t *testing.T) {
	s := newSite(t)
	for back, want := range map[string]string{
		"/?q=a+b&rule=x": "/?q=a+b&rule=x", "/applications/a/b/c%2Fd": "/applications/a/b/c%2Fd",
		"//example.com": "/", `/\example.com`: "/", "/\t/example.com": "/", "https://example.com": "/", "/a%zz": "/",
	} {
		assert.Equal(t, want, s.post(admin, themePath, url.Values{"back": {back}}).Header().Get("Location"), back)
	}
}

func TestTheStreamTellsOfAChange(t *testing.T) {
	s := newSite(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.handler.ServeHTTP(w, r.WithContext(auth.WithViewer(r.Context(), shopper)))
	}))
	defer server.Close()
	// The stream would speak by itself after this.
	ctx, cancel := context.WithTimeout(t.Context(), maxRefresh-time.Second)
	defer cancel()
	address := server.URL + liveAddress(page{Changes: query.FindingsChanged})
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	require.NoError(t, err)
	reply, err := server.Client().Do(request)
	require.NoError(t, err)
	defer reply.Body.Close()
	const changed = "data: changed\n\n"
	got := make([]byte, 2*len(changed))
	s.open("aaaa01", "The shop is down", "shop")
	_, err = io.ReadFull(reply.Body, got)
	require.NoError(t, err)
	assert.Equal(t, changed+changed, string(got))
}
