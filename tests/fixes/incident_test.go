package fixes

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/eventlog"
)

// An incident is a scenario while it runs. Its methods fail the test on any error.
type incident struct {
	*cluster.Scenario
	suite
	t        *testing.T
	scenario scenario

	argo *cluster.Instance
	// app is the first Application, and git has the files of each.
	app *cluster.App
	git map[*cluster.App]cluster.Files

	// finding is as the reader saw it.
	finding *v1.Finding
	// handled holds a part of each command that was run or passed over.
	handled []string
	// wanted lists, as "Kind/name", the objects that may stay though Git does not declare them.
	wanted []string
}

// file returns a manifest as the file app/NAME.yaml. An empty one removes the file.
func file(name, manifest string) cluster.Files {
	return cluster.Files{"app/" + name + ".yaml": manifest}
}

func merged(files []cluster.Files) cluster.Files {
	all := cluster.Files{}
	for _, more := range files {
		maps.Copy(all, more)
	}
	return all
}

// create makes an Application with the ConfigMap settings and those files, and waits for nothing.
func (i *incident) create(policy cluster.Policy, files ...cluster.Files) {
	i.t.Helper()
	i.app = i.addApp("", policy, append(files, file("settings", cluster.ConfigMap("settings", "1")))...)
}

func (i *incident) addApp(suffix string, policy cluster.Policy, files ...cluster.Files) *cluster.App {
	i.t.Helper()
	app := i.Under(i.argo).NewApp(cluster.AppSpec{Name: i.Name + suffix, Policy: policy, Files: merged(files)})
	i.git[app] = merged(files)
	return app
}

// deploy is create, and a wait until the Application is synced.
func (i *incident) deploy(policy cluster.Policy, files ...cluster.Files) {
	i.t.Helper()
	i.create(policy, files...)
	if policy == cluster.Manual {
		i.sync()
	}
	i.app.WaitSynced()
}

func (i *incident) deployHealthy(policy cluster.Policy, files ...cluster.Files) {
	i.t.Helper()
	i.deploy(policy, files...)
	i.app.WaitFor("status.health.status", "Healthy")
}

// awaitValidSpec waits until Argo CD knows the Application's project and cluster.
func (i *incident) awaitValidSpec() {
	i.t.Helper()
	i.eventually(func() error {
		i.app.Refresh()
		if strings.Contains(cluster.Field(i.app.Get(), "status.conditions"), "InvalidSpecError") {
			return errors.New("Argo CD refuses the spec")
		}
		return nil
	})
}

func (i *incident) sync() {
	i.t.Helper()
	i.app.Sync("oncall@example.com", "{}")
}

func (i *incident) commit(files ...cluster.Files) {
	i.t.Helper()
	i.commitTo(i.app, files...)
}

func (i *incident) commitTo(app *cluster.App, files ...cluster.Files) {
	i.t.Helper()
	maps.Copy(i.git[app], merged(files))
	app.Commit(merged(files))
}

// apply creates objects outside Git, which may stay.
func (i *incident) apply(manifests string) {
	i.t.Helper()
	i.Apply(manifests)
	i.wanted = append(i.wanted, i.namesIn(manifests)...)
}

func (i *incident) namesIn(manifests string) (names []string) {
	objects, err := cluster.Decode(manifests)
	require.NoError(i.t, err)
	for _, object := range objects {
		names = append(names, object.GetKind()+"/"+object.GetName())
	}
	return names
}

// hub is the namespace of the Argo CD instance.
func (i *incident) hub() *cluster.Scenario { return i.cluster.Existing(i.t, i.argo.Namespace) }

func (i *incident) uid(kind cluster.Kind, name string) string {
	i.t.Helper()
	object := i.Get(kind, name)
	require.Nil(i.t, object.GetDeletionTimestamp(), "%s is being deleted", name)
	return string(object.GetUID())
}

// useOwnSleuth replaces the shared sleuth with one that has those flags and environment, and more entries for rules.
func (i *incident) useOwnSleuth(rules string, flags []string, env ...string) {
	i.t.Helper()
	own, err := i.startSleuth(i.t.Context(), i.Name, thresholds+rules, flags, env)
	require.NoError(i.t, err)
	i.t.Cleanup(func() { assert.NoError(i.t, own.stop()) })
	i.sleuth = own
}

// watching returns the flags for seeing only those namespaces.
func (i *incident) watching(namespaces ...string) []string {
	return []string{"--kubeconfig", i.Kubeconfig(), "--namespace", strings.Join(namespaces, ",")}
}

// states returns every state of the scenario's findings, oldest first.
func (i *incident) states() []*v1.Finding {
	about := eventlog.About(i.Scenario)
	return slices.DeleteFunc(eventlog.DataOf[*v1.Finding](i.sleuth.events), func(f *v1.Finding) bool {
		return !about(f) && (f.GetRule() != "blind" || i.sleuth.command.Name != i.Name)
	})
}

// found waits for the scenario's finding to be open, and to have all those words.
func (i *incident) found(words ...string) {
	i.t.Helper()
	i.eventually(func() error {
		findings := eventlog.Latest(i.states())
		for _, f := range findings {
			lacks := func(word string) bool { return !strings.Contains(eventlog.TextOf(f), word) }
			if eventlog.KindOf(f) == i.scenario.kind && f.GetReason() == i.scenario.reason && isOpen(f) &&
				!slices.ContainsFunc(words, lacks) {
				i.finding = f
				return nil
			}
		}
		return fmt.Errorf("no such finding is open that says %q, but:\n%s", words, eventlog.Describe(findings))
	})
	i.t.Log(eventlog.Describe([]*v1.Finding{i.finding}))
}

func isOpen(f *v1.Finding) bool { return f.GetResolution() == v1.Resolution_RESOLUTION_UNSPECIFIED }
