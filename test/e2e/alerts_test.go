package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/telemetry"
	"nodegate/test/lab"
)

// everyFailingCheck is a test for promtool. It has a host for each reason of each check in each phase, with the metrics
// that the agent really gives for that, and expects an alert to fire for every one of them.
func everyFailingCheck(t *testing.T) string {
	type series struct {
		Series string `json:"series"`
		Values string `json:"values"`
	}
	var input []series
	metrics := telemetry.NewMetrics("test")
	for _, name := range append(check.Names(), check.Custom) {
		for _, reason := range check.Reasons(name) {
			failing := check.Fail(reason, "")
			if name == check.Custom {
				failing = check.Define("operators", 0).Result(failing)
			}
			for _, phase := range gate.Phases {
				noCredentialYet := phase == gate.Idle && (reason == check.Unauthorized || reason == check.Forbidden)
				if !failing.Faulty() || reason.OnlyDoctor() || noCredentialYet {
					continue
				}
				metrics.Update(telemetry.Status{Phase: phase, Checks: check.NewSet(failing)})
				for _, sample := range samplesOfOne(t, metrics) {
					input = append(input, series{fmt.Sprintf(`%sjob="nodegate",instance="%s/%s"}`, sample, phase, reason), "1x15"})
				}
			}
		}
	}
	encoded, err := json.Marshal(input)
	if err != nil || len(input) == 0 {
		t.Fatalf("there are no series: %v", err)
	}
	return fmt.Sprintf(`{"rule_files": ["alerts.yaml"], "tests": [{"interval": "1m", "input_series": %s, "promql_expr_test": [
		{"expr": "nodegate_phase unless on (instance) ALERTS{alertstate='firing'}", "eval_time": "11m", "exp_samples": []}]}]}`, encoded)
}

// samplesOfOne lists the series about checks and the phase that are 1, each without its closing brace.
func samplesOfOne(t *testing.T, metrics *telemetry.Metrics) (samples []string) {
	families, err := metrics.Registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			wanted := []string{"nodegate_phase", "nodegate_check_state", "nodegate_check_reason", "nodegate_provider_id_mismatch"}
			if metric.GetGauge().GetValue() != 1 || !slices.Contains(wanted, family.GetName()) {
				continue
			}
			var labels strings.Builder
			for _, label := range metric.GetLabel() {
				fmt.Fprintf(&labels, "%s=%q,", label.GetName(), label.GetValue())
			}
			samples = append(samples, family.GetName()+"{"+labels.String())
		}
	}
	return samples
}

func eachFaultFiresAnAlert(t *testing.T, c *lab.Cluster, w *lab.Host) {
	const dropIn = "$(dpkg -L nodegate | grep zzzz-nodegate.conf)"
	results := startPrometheus(t, c, c.BootBare("alerts-server"), w)
	joinHealthy(t, c, w)
	w.Run("cp -L " + clientCert + " /root/good.pem")
	if lab.WithoutAgent {
		w.Run("systemctl stop containerd")
		lab.Ends(t, "no alert tells of a stopped runtime", func() bool { return results(`ALERTS{check="runtime"}`) > 0 })
	}
	for _, fault := range []struct {
		alert       string
		cause, mend step
	}{
		{`"NodegateCheckFailing", check="config"`, sh("echo 'hold: {timeout: soon}' >/etc/nodegate/config.d/bad.yaml"), sh("rm /etc/nodegate/config.d/bad.yaml")},
		{`"NodegateNodeBroken", check="kubelet"`, expireCertificate, sh("cp /root/good.pem " + clientCert + "; touch /etc/kubernetes/kubelet.conf")},
		{`"NodegateGateNotInstalled"`, sh("mv " + dropIn + " /root/; systemctl daemon-reload"), sh("mv /root/zzzz-nodegate.conf " + dropIn + "; systemctl daemon-reload")},
		{`"NodegateNodeBroken", check="runtime"`, sh("systemctl stop containerd"), sh("systemctl start containerd")},
	} {
		firing := `ALERTS{alertstate="firing", alertname=` + fault.alert + "}"
		equal(t, "the results of "+firing, results(firing), 0)
		fault.cause(c, w)
		lab.Eventually(t, firing, func() bool { return results(firing) == 1 })
		fault.mend(c, w)
		lab.Eventually(t, "the end of "+firing, func() bool { return results(firing) == 0 })
	}
}
