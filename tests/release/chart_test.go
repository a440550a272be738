//go:build e2e

package release

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

const chart = "deploy/helm/syncsleuth"

// object has the fields of every kind that these tests look into.
type object struct {
	Kind     string
	Metadata struct{ Namespace, Name string }
	Data     map[string]string
	Rules    []struct{ APIGroups, Resources, ResourceNames, Verbs []string }
	Spec     struct {
		Replicas int
		Template struct{ Spec pod }
	}
}

type pod struct {
	AutomountServiceAccountToken bool
	SecurityContext              struct{ RunAsNonRoot bool }
	Containers                   []container
}

type container struct {
	Args            []string
	Env             []struct{ Name, Value string }
	EnvFrom         []struct{ SecretRef struct{ Name string } }
	VolumeMounts    []struct{ MountPath string }
	Resources       struct{ Requests map[string]string }
	SecurityContext struct{ ReadOnlyRootFilesystem bool }

	LivenessProbe, ReadinessProbe struct{ HTTPGet struct{ Path string } }
}

// flags returns the arguments, and the flag that each variable stands for.
func (c container) flags() []string {
	flags := slices.Clone(c.Args)
	for _, variable := range c.Env {
		if name, ok := strings.CutPrefix(variable.Name, "SYNCSLEUTH_"); ok && variable.Value != "" {
			flags = append(flags, "--"+strings.ToLower(strings.ReplaceAll(name, "_", "-"))+"="+variable.Value)
		}
	}
	return flags
}

func helmTemplate(args ...string) (string, error) {
	args = append([]string{"template", "syncsleuth", chart, "--namespace", "default"}, args...)
	return output(command(nil, "helm", args...))
}

func render(t *testing.T, args ...string) (objects []object) {
	t.Helper()
	manifests, err := helmTemplate(args...)
	require.NoError(t, err)
	for document := range strings.SplitSeq(manifests, "---\n") {
		var o object
		require.NoError(t, yaml.Unmarshal([]byte(document), &o))
		objects = append(objects, o)
	}
	return objects
}

func ofKind(objects []object, kinds ...string) []object {
	return slices.DeleteFunc(slices.Clone(objects), func(o object) bool { return !slices.Contains(kinds, o.Kind) })
}

func values(name string) string { return "--values=" + inRepository(chart+"/ci/"+name+"-values.yaml") }

func TestEveryValuesFile(t *testing.T) {
	files, err := filepath.Glob(inRepository(chart + "/ci/*-values.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range append(files, inRepository(chart+"/values.yaml")) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			run(t, "helm", "lint", "--strict", chart, "--values", file)
			objects := render(t, "--values", file)
			config := ofKind(objects, "ConfigMap")[0].Data["syncsleuth.yaml"]
			run(t, binary(t), "config", "check", "--config", write(t, "syncsleuth.yaml", config))

			workloads := ofKind(objects, "Deployment", "StatefulSet")
			require.NotEmpty(t, workloads)
			for _, workload := range workloads {
				checkPod(t, workload.Spec.Template.Spec)
			}
			roles := ofKind(objects, "ClusterRole", "Role")
			require.NotEmpty(t, roles)
			for _, role := range roles {
				for _, rule := range role.Rules {
					assert.Subset(t, []string{"get", "list", "watch"}, rule.Verbs)
					assert.NotContains(t, rule.Resources, "secrets")
					assert.NotContains(t, rule.Resources, "*")
					if slices.Contains(rule.Resources, "configmaps") {
						assert.Equal(t, []string{"argocd-cm"}, rule.ResourceNames)
					}
				}
			}
		})
	}
}

func checkPod(t *testing.T, p pod) {
	t.Helper()
	c := p.Containers[0]
	assert.True(t, p.SecurityContext.RunAsNonRoot)
	assert.True(t, c.SecurityContext.ReadOnlyRootFilesystem)
	assert.Len(t, c.Resources.Requests, 2)
	watches := c.Args[0] == "run" || c.Args[0] == "watcher"
	assert.Equal(t, watches, p.AutomountServiceAccountToken, "a token for %s", c.Args[0])
	for _, from := range c.EnvFrom {
		owner := map[string]string{"syncsleuth-slack": "notifier", "syncsleuth-console": "console"}[from.SecretRef.Name]
		assert.Contains(t, []string{"run", owner}, c.Args[0], "who gets %s", from.SecretRef.Name)
	}
	// Flags are parsed before help is shown, so one that the binary does not know fails here.
	run(t, binary(t), append(c.flags(), "--help")...)
	for _, arg := range c.flags() {
		if _, path, ok := strings.Cut(arg, "=/"); ok {
			assert.True(t, slices.ContainsFunc(c.VolumeMounts, func(m struct{ MountPath string }) bool {
				return strings.HasPrefix("/"+path+"/", m.MountPath+"/")
			}), "no volume holds %s", arg)
		}
	}
}

func TestWiderReadsAreOptIn(t *testing.T) {
	granted := func(args ...string) (resources []string) {
		for _, rule := range ofKind(render(t, args...), "ClusterRole")[0].Rules {
			resources = append(resources, rule.Resources...)
		}
		return resources
	}
	for _, resource := range []string{"pods/log", "serviceaccounts"} {
		assert.NotContains(t, granted(), resource)
		assert.Contains(t, granted(values("opt-ins")), resource)
	}
	namespaced := render(t, values("namespaced"))
	assert.Empty(t, ofKind(namespaced, "ClusterRole", "ClusterRoleBinding"))
	assert.Len(t, ofKind(namespaced, "Role"), 2)
}

func TestTheConsoleLeavesItsPodOnlyWhenItCanTellWhoIsAsking(t *testing.T) {
	for _, mode := range []string{"single", "replicated"} {
		private, err := helmTemplate(values(mode), "--set=networkPolicy.enabled=true")
		require.NoError(t, err)
		assert.Contains(t, private, "SYNCSLEUTH_CONSOLE_DIR", mode)
		assert.NotContains(t, private, "8484", mode)

		shared := render(t, values(mode), values("console"))
		assert.Len(t, ofKind(shared, "Ingress"), 1, mode)
		assert.Len(t, ofKind(shared, "Service"), 2, mode)
		assert.Contains(t, ofKind(shared, "ConfigMap")[0].Data["syncsleuth.yaml"], "extension: {}")
	}
	replicas := func(args ...string) (n int) {
		for _, workload := range ofKind(render(t, append(args, values("replicated"))...), "Deployment") {
			checkPod(t, workload.Spec.Template.Spec)
			if workload.Metadata.Name == "syncsleuth-console" {
				n = workload.Spec.Replicas
			}
		}
		return n
	}
	assert.Equal(t, 1, replicas())
	assert.Equal(t, 2, replicas(values("console")))
	assert.Zero(t, replicas("--set=console.natsSecret="), "NATS would turn it away, and an upgrade would never finish")
}

func TestOnlyTheNotifierGetsItsTokens(t *testing.T) {
	tokens := write(t, "values.yaml",
		`notifier: {secretKeys: {TEAMS_URL: {name: teams, key: url}}, secretFiles: [github]}`)
	for _, workload := range ofKind(render(t, values("replicated"), "--values", tokens), "Deployment") {
		c := workload.Spec.Template.Spec.Containers[0]
		given := cluster.JSON(c)
		assert.Equal(t, c.Args[0] == "notifier", strings.Contains(given, "TEAMS_URL"), c.Args[0])
		assert.Equal(t, c.Args[0] == "notifier", strings.Contains(given, "/etc/syncsleuth/secrets/github"), c.Args[0])
	}
}

func TestEachKindOfNATSCredentials(t *testing.T) {
	flags := map[string]string{"creds": "--nats-creds", "nkey": "--nats-nkey", "certificate": "--nats-cert"}
	for auth, flag := range flags {
		for _, workload := range ofKind(render(t, values("replicated"), "--set", "nats.auth="+auth), "Deployment") {
			checkPod(t, workload.Spec.Template.Spec)
			assert.Contains(t, strings.Join(workload.Spec.Template.Spec.Containers[0].flags(), " "), flag+"=")
		}
	}
}

func TestMistakesInValuesAreNamed(t *testing.T) {
	for given, want := range map[string]string{
		`{mode: replicated}`:                                                             "needs nats.url",
		`{nats: {url: "nats://nats"}}`:                                                   "set mode to replicated",
		`{mode: replicated, nats: {url: "nats://a:b@nats"}}`:                             "natsSecret",
		`{mode: watcher, nats: {url: "nats://nats"}}`:                                    "needs cluster",
		`{watcher: {namespace: [argocd]}}`:                                               "'namespace' not allowed",
		`{config: {logs: {namespaces: [tests]}}}`:                                        "watcher.readLogs",
		`{console: {ingress: {enabled: true}}}`:                                          "config.console.oidc",
		`{config: {console: {proxy: {}}}}`:                                               "console.secret",
		`{watcher: {argocd: {url: "https://argocd"}}}`:                                   "tokenSecret",
		`{watcher: {readObjects: {rules: [{apiGroups: [""], resources: [secrets]}]}}}`:   "Secrets",
		`{watcher: {readObjects: {rules: [{apiGroups: ["*"], resources: ["*"]}]}}}`:      "Secrets",
		`{watcher: {readObjects: {rules: [{apiGroups: [""], resources: [pods/exec]}]}}}`: "subresource",
	} {
		_, err := helmTemplate("--values", write(t, "values.yaml", given))
		assert.ErrorContains(t, err, want, given)
	}
}

func TestTheValuesOfTheExamplesRender(t *testing.T) {
	for file, path := range map[string]string{
		"application.yaml":    "spec.source",
		"applicationset.yaml": "spec.template.spec.source",
	} {
		objects, err := cluster.Decode(read(t, inRepository("deploy/examples/"+file)))
		require.NoError(t, err)
		given, found, err := unstructured.NestedMap(objects[0].Object, strings.Split(path+".helm.valuesObject", ".")...)
		require.NoError(t, err)
		require.True(t, found)
		assert.Equal(t, chart, cluster.Field(objects[0], path+".path"))
		render(t, "--values", write(t, "values.yaml", cluster.JSON(given)))
	}
}
