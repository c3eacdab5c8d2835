package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

var dashboardVariable = regexp.MustCompile(`\$\w+`)

// startPrometheus runs the shipped files, only quicker: promtool tests the real durations. It returns what counts a query's results.
func startPrometheus(t *testing.T, c *lab.Cluster, server, scraped *lab.Host) func(query string) int {
	server.Write("/etc/prometheus/alerts.yaml", regexp.MustCompile(`for: \d+m`).ReplaceAllString(shipped(t, "packaging/prometheus/alerts.yaml"), "for: 3s"))
	server.Write("/etc/prometheus/prometheus.yml", "global: {evaluation_interval: 1s}\nrule_files: [alerts.yaml]\n"+
		strings.Replace(shipped(t, "packaging/prometheus/scrape.yaml"), "30s", "1s", 1))
	server.Write("/etc/prometheus/nodegate/hosts.json", fmt.Sprintf(`[{"targets": ["%s:20258"]}]`, scraped.IP))
	server.Run("systemd-run -q prometheus --config.file /etc/prometheus/prometheus.yml")
	return func(query string) int {
		var reply struct {
			Data struct{ Result []json.RawMessage }
		}
		_, body := c.HTTP("http://" + server.IP + ":9090/api/v1/query?query=" + url.QueryEscape(query))
		_ = json.Unmarshal([]byte(body), &reply)
		return len(reply.Data.Result)
	}
}

func prometheusAlertsOnAHeldHost(t *testing.T, c *lab.Cluster, w *lab.Host) {
	source := func(name string) string { return shipped(t, "packaging/prometheus/"+name) }
	server := c.BootBare("monitor")
	server.Write("/root/alerts.yaml", source("alerts.yaml"))
	server.Write("/root/alerts_test.yaml", source("alerts_test.yaml"))
	server.Write("/root/every_check.json", everyFailingCheck(t))
	server.Run("cd /root; promtool check rules alerts.yaml; promtool test rules alerts_test.yaml every_check.json")

	results := startPrometheus(t, c, server, w)
	const firing = `ALERTS{alertname="NodegateHeldTooLong", alertstate="firing"}`

	// A busy port does not stop the gate.
	w.Run("systemd-run -q --unit squatter busybox httpd -f -p 20258")
	w.InstallAgent(longWindow)
	w.InstallCNI()
	join := c.StartJoin(w, lab.JoinOptions{})
	lab.Eventually(t, "kubeadm starts kubelet", func() bool { return strings.Contains(join.Output(), "Starting the kubelet") })
	c.StaysUnregistered(w.Name, 5*time.Second)
	contains(t, "the daemon's journal", w.Journal("nodegate"), "MetricsUnavailable", "address already in use")
	w.Run("systemctl stop squatter")

	lab.Eventually(t, "the alert fires", func() bool { return results(firing) == 1 })
	server.Run("curl -fsS http://" + w.IP + ":20258/metrics | promtool check metrics")
	equal(t, "a POST", server.Run("curl -s -o /dev/null -w '%{http_code}' -d x http://"+w.IP+":20258/readyz"), "405")
	w.Flap(2*time.Second, 0, lab.Refuse)

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(source("dashboard.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard has no panels: %v", err)
	}
	panelsHaveData := func(observed bool) {
		for _, panel := range dashboard.Panels {
			for _, target := range panel.Targets {
				if query := dashboardVariable.ReplaceAllString(target.Expr, ".*"); strings.Contains(query, "observed") == observed {
					lab.Eventually(t, "data for "+query, func() bool { return results(query) > 0 })
				}
			}
		}
	}
	panelsHaveData(false)

	w.Configure(longWindow, observe)
	join.Succeeds()
	w.Flap(lab.NamedOutage, 0, lab.Refuse)
	panelsHaveData(true)
	lab.Eventually(t, "observe mode's alert fires", func() bool {
		return results(`ALERTS{alertname="NodegateWouldHaveHeld", reason="ConnectionRefused"}`) == 1
	})
	lab.Eventually(t, "the alert clears", func() bool { return results(firing) == 0 && results("up == 1") == 1 })
}
