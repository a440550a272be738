//go:build e2e

package release

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

const alertsFile = "deploy/monitoring/alerts.yaml"

var (
	selector = regexp.MustCompile(`\w+\{[^}]*\}`)
	grouping = regexp.MustCompile(`by \(([^)]*)\)`)
)

func queries(t *testing.T) (dashboard []string, alerts map[string]string) {
	var board struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, inRepository("deploy/monitoring/dashboard.json"))), &board))
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			dashboard = append(dashboard, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(read(t, inRepository(alertsFile))), &file))
	alerts = map[string]string{}
	for _, rule := range file.Groups[0].Rules {
		alerts[rule.Alert] = rule.Expr
	}
	require.NotEmpty(t, dashboard)
	require.NotEmpty(t, alerts)
	return dashboard, alerts
}

// prometheus is the address of a real server.
type prometheus string

// startPrometheus scrapes one target. It would not start with a mistake in the alerts.
func startPrometheus(t *testing.T, target string) prometheus {
	address := cluster.FreeAddress()
	config := write(t, "prometheus.yaml", fmt.Sprintf(`
global: {scrape_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: syncsleuth, static_configs: [{targets: [%q]}]}]`, inRepository(alertsFile), target))
	server := start(t, nil, "prometheus",
		"--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", address)
	require.NoError(t, server.WaitReady(t.Context(), testCluster(t).Serving("http://"+address+"/-/ready")))
	return prometheus(address)
}

// series returns the labels of each series that a query gives.
func (p prometheus) series(t *testing.T, query string) (labels []map[string]string) {
	body, err := get("http://" + string(p) + "/api/v1/query?query=" + url.QueryEscape(query))
	require.NoError(t, err, query)
	var reply struct {
		Data struct {
			Result []struct{ Metric map[string]string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(body), &reply))
	for _, result := range reply.Data.Result {
		labels = append(labels, result.Metric)
	}
	return labels
}

func (p prometheus) waitFor(t *testing.T, query string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		if len(p.series(t, query)) == 0 {
			return fmt.Errorf("nothing matches %s", query)
		}
		return nil
	})
}

func TestTheDashboardAndTheAlerts(t *testing.T) {
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusGone)
	}))
	t.Cleanup(refusing.Close)
	scenario := testCluster(t).NewScenario(t, "monitored")
	config := write(t, "syncsleuth.yaml", fmt.Sprintf(`
notifier:
  destinations: [{name: pager, webhook: {url: %q}}]
  routes: [{match: {rules: [run-killed]}, to: [pager]}]`, refusing.URL))
	s := startAllInOne(t, "--namespace", "argocd", "--namespace", scenario.Name, "--config", config)
	p := startPrometheus(t, s.metrics)
	p.waitFor(t, `rate(syncsleuth_analyzer_events_total[5m]) > 0`)
	dashboard, alerts := queries(t)

	for name, query := range alerts {
		assert.Empty(t, p.series(t, query), "%s holds although all is well", name)
		dashboard = append(dashboard, query)
	}
	for _, query := range dashboard {
		p.series(t, query)
		assert.NotContains(t, selector.ReplaceAllString(query, ""), "syncsleuth_", "a metric has no job label")
		var grouped []string
		if by := grouping.FindStringSubmatch(query); by != nil {
			grouped = strings.Split(by[1], ", ")
		}
		for _, metric := range selector.FindAllString(query, -1) {
			found := p.series(t, metric)
			if assert.NotEmpty(t, found, "no series is %s", metric) {
				for _, label := range grouped {
					assert.Contains(t, found[0], label, metric)
				}
			}
		}
	}

	app := scenario.Deploy(cluster.Manual)
	scenario.Apply(cluster.Job{Name: "smoke", Labels: app.Tracking()}.YAML())
	scenario.WaitRunning("smoke", "main")
	app.WaitToSee("Job", "smoke")
	app.Sync("ana", "{prune: true}")
	require.Equal(t, "Pruned", app.SyncResult("Job", "smoke"))
	p.waitFor(t, alerts["SyncsleuthDeliveriesParked"])

	s.Kill()
	for _, name := range []string{"SyncsleuthDown", "SyncsleuthNotAnalyzing", "SyncsleuthNotNotifying"} {
		p.waitFor(t, alerts[name])
	}
}
