package fixes

import (
	"os"
	"regexp"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

var blind = []scenario{
	{kind: "blind/forbidden", run: func(i *incident) {
		chart, err := cluster.RenderChart(i.t.Context(), i.Name, "--set=watcher.namespaces={"+i.Name+"}",
			"-s", "templates/serviceaccount.yaml", "-s", "templates/rbac.yaml")
		require.NoError(i.t, err)
		withoutJobs := regexp.MustCompile(`\bjobs\b`).ReplaceAllString(chart, "cronjobs")
		i.Apply(withoutJobs)
		account, err := i.cluster.AccountIn(i.t.Context(), i.Name, chart)
		require.NoError(i.t, err)
		i.useOwnSleuth("", []string{"--kubeconfig", account.Kubeconfig, "--namespace", i.Name})
		i.found("jobs")

		roles := cluster.Kind{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "roles"}
		role := i.List(roles, "")[0]
		rules := "rules:\n"
		for _, rule := range cluster.Items(&role, "rules") {
			rules += "- " + cluster.JSON(rule.Object) + "\n"
		}
		i.Patch(roles, role.GetName(), rules+i.snippet())
	}},
	{kind: "blind/watcher-silent", run: func(i *incident) {
		address := cluster.FreeAddress()
		cut := i.forward(address, i.cluster.URL)
		direct, err := os.ReadFile(i.Kubeconfig())
		require.NoError(i.t, err)
		kubeconfig := i.save(strings.Replace(string(direct), i.cluster.URL, "https://"+address, 1))
		i.useOwnSleuth("", []string{"--kubeconfig", kubeconfig, "--namespace", i.Name})
		cut()
		i.found("no answer from the API server")
		assert.Contains(i.t, i.shell(3, "KUBECONFIG="+kubeconfig+" "+i.printed("syncsleuth doctor")[0]), "connection refused")
		i.forward(address, i.cluster.URL)
	}},
	{kind: "blind/token-refused", run: func(i *incident) {
		i.startInstance()
		require.NoError(i.t, i.argo.StartServer(i.t.Context()))
		i.useOwnSleuth("    - {rule: sync-loop, enabled: false}\n",
			append(i.watching(i.argo.Namespace), "--argocd-url", i.argo.ServerURL), "ARGOCD_AUTH_TOKEN="+i.argo.Token)
		i.shell(0, "argocd account delete-token --account syncsleuth tests")
		// The watcher next uses its token for the diff of a loop.
		stageRewrittenHost(i)
		i.found()
		i.commit(file("route", route("{host: shop}")))

		token := strings.TrimSpace(i.shell(0, strings.Replace(i.printed("generate-token")[0], "ACCOUNT", "syncsleuth", 1)))
		assert.Contains(i.t, i.shell(0, "argocd account get-user-info --auth-token "+token), "Username: syncsleuth")
		require.NoError(i.t, i.sleuth.terminate())
		i.sleuth.command.Env = []string{"ARGOCD_AUTH_TOKEN=" + token}
		restarted, err := i.cluster.Run(i.sleuth.command)
		require.NoError(i.t, err)
		i.sleuth.process = restarted
	}},
}
