package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// TrackingLabel is the label that label tracking uses, unless Argo CD is configured with another.
const TrackingLabel = "app.kubernetes.io/instance"

// Policy is an Application's syncPolicy, as YAML.
type Policy string

// The usual policies.
const (
	Manual    Policy = "{}"
	Automatic Policy = "{automated: {}}"
	Prune     Policy = "{automated: {prune: true}}"
	SelfHeal  Policy = "{automated: {prune: true, selfHeal: true}}"
)

// AppSpec describes an Application that deploys a repository of its own into the scenario's namespace.
type AppSpec struct {
	// Name defaults to the scenario's.
	Name   string
	Policy Policy
	// Repository is the path on the Git server, without .git. The default is made of the instance's name and Name.
	Repository string
	// Files are the first commit. Argo CD reads the folder app/.
	Files Files
}

// App is an Application and its repository.
type App struct {
	Name string
	// Revision is the latest commit.
	Revision string

	repository *Repository
	byLabel    bool
	// argoNamespace is the namespace of the Argo CD instance, which holds the Application object.
	argoNamespace *Scenario
}

// Deploy creates an Application with the scenario's name and one ConfigMap, app/settings.yaml, beside any other
// files, and waits until it is synced.
func (s *Scenario) Deploy(policy Policy, files ...Files) *App {
	s.t.Helper()
	all := Files{"app/settings.yaml": ConfigMap("settings", "1")}
	for _, more := range files {
		maps.Copy(all, more)
	}
	app := s.NewApp(AppSpec{Policy: policy, Files: all})
	if policy == Manual {
		app.Sync("admin", "{}")
	}
	app.WaitSynced()
	return app
}

// NewApp creates an Application without waiting for a sync. When the test ends, the Application is deleted and its
// objects stay.
func (s *Scenario) NewApp(spec AppSpec) *App {
	s.t.Helper()
	instance := s.instance
	app := &App{Name: cmp.Or(spec.Name, s.Name), argoNamespace: s.cluster.Existing(s.t, instance.Namespace)}
	app.byLabel = instance.byLabel

	var err error
	path := cmp.Or(spec.Repository, instance.Namespace+"-"+app.Name)
	app.repository, err = s.cluster.Git.NewRepository(s.t.Context(), path)
	require.NoError(s.t, err)
	app.Revision, err = app.repository.Commit(s.t.Context(), spec.Files)
	require.NoError(s.t, err)

	app.argoNamespace.Apply(fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %s}
spec:
  project: default
  source: {repoURL: %q, path: app, targetRevision: main}
  destination: {server: "https://kubernetes.default.svc", namespace: %s}
  syncPolicy: %s
`, app.Name, app.repository.URL, s.Name, cmp.Or(spec.Policy, Manual)))

	s.t.Cleanup(func() {
		applications := s.cluster.Admin.In(Applications, instance.Namespace)
		err := applications.Delete(context.Background(), app.Name, metav1.DeleteOptions{})
		if !apierrors.IsNotFound(err) {
			assert.NoError(s.t, err)
		}
	})
	return app
}

// Tracking returns the label that makes Argo CD treat an object as part of this Application.
func (a *App) Tracking() map[string]string {
	a.argoNamespace.t.Helper()
	require.True(a.argoNamespace.t, a.byLabel, "%s tracks by annotation: deploy under one that tracks by label",
		a.argoNamespace.Name)
	return map[string]string{TrackingLabel: a.Name}
}

// Get returns the Application as it is now.
func (a *App) Get() *unstructured.Unstructured {
	a.argoNamespace.t.Helper()
	return a.argoNamespace.Get(Applications, a.Name)
}

// Patch merges YAML into the Application.
func (a *App) Patch(patch string) {
	a.argoNamespace.t.Helper()
	a.argoNamespace.Patch(Applications, a.Name, patch)
}

// Commit changes the repository and waits until Argo CD has compared the new commit.
func (a *App) Commit(files Files) {
	t := a.argoNamespace.t
	t.Helper()
	var err error
	a.Revision, err = a.repository.Commit(t.Context(), files)
	require.NoError(t, err)
	// A refresh that was already under way can remove the annotation and report the previous commit.
	Eventually(t, func() error {
		a.Refresh()
		if app := a.Get(); Field(app, "status.sync.status") != "Unknown" {
			return has(app, "status.sync.revision", a.Revision)
		}
		return nil
	})
}

// Refresh asks Argo CD to compare the Application with Git, and waits for the comparison.
func (a *App) Refresh() {
	a.argoNamespace.t.Helper()
	const annotation = "argocd.argoproj.io/refresh"
	a.Patch("metadata: {annotations: {" + annotation + ": normal}}")
	a.argoNamespace.waitUntil(Applications, a.Name, func(app *unstructured.Unstructured) error {
		if _, pending := app.GetAnnotations()[annotation]; pending {
			return errors.New("the refresh is pending")
		}
		return nil
	})
}

// StartSync begins a sync as that user. The options are an operation's sync field as YAML, such as "{prune: true}".
func (a *App) StartSync(user, options string) {
	a.argoNamespace.t.Helper()
	// Argo CD's API server erases the last operation's state in the same write.
	const patch = "operation: {initiatedBy: {username: %q}, sync: %s}\nstatus: {operationState: null}"
	a.Patch(fmt.Sprintf(patch, user, options))
}

// Sync calls StartSync and waits for the sync to end, whether it succeeds or fails.
func (a *App) Sync(user, options string) {
	a.argoNamespace.t.Helper()
	a.StartSync(user, options)
	a.WaitFor("operation", "")
}

// WaitSynced waits until the cluster matches the latest commit and no sync is under way.
func (a *App) WaitSynced() {
	a.argoNamespace.t.Helper()
	a.argoNamespace.waitUntil(Applications, a.Name, func(app *unstructured.Unstructured) error {
		return errors.Join(
			has(app, "status.sync.revision", a.Revision),
			has(app, "status.sync.status", "Synced"),
			has(app, "operation", ""),
		)
	})
}

// WaitFor waits until the Application has that value at a dotted path.
func (a *App) WaitFor(path, want string) {
	a.argoNamespace.t.Helper()
	a.argoNamespace.WaitFor(Applications, a.Name, path, want)
}

// WaitToSee waits until Argo CD counts an object among the Application's, whether Git declares it or not.
func (a *App) WaitToSee(kind, name string) {
	a.argoNamespace.t.Helper()
	a.argoNamespace.waitUntil(Applications, a.Name, func(app *unstructured.Unstructured) error {
		if entryFor(app, "status.resources", kind, name) == nil {
			return fmt.Errorf("%s %s is not among its resources", kind, name)
		}
		return nil
	})
}

// SyncResult returns what the last sync says that it did to an object, such as "Pruned", or "" if it does not list it.
func (a *App) SyncResult(kind, name string) string {
	a.argoNamespace.t.Helper()
	if entry := entryFor(a.Get(), "status.operationState.syncResult.resources", kind, name); entry != nil {
		return Field(entry, "status")
	}
	return ""
}

func entryFor(app *unstructured.Unstructured, list, kind, name string) *unstructured.Unstructured {
	for _, entry := range Items(app, list) {
		if Field(entry, "kind") == kind && Field(entry, "name") == name {
			return entry
		}
	}
	return nil
}

// DeleteWithObjects deletes the Application with the finalizer that makes Argo CD delete what it deployed.
func (a *App) DeleteWithObjects() {
	a.argoNamespace.t.Helper()
	a.Patch("metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]}")
	a.argoNamespace.Delete(Applications, a.Name)
	a.argoNamespace.WaitGone(Applications, a.Name)
}
