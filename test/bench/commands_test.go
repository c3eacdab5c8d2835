//go:build long

package bench

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"nodegate/test/lab"
)

// This file measures the commands that an operator runs against the management cluster.

func hostsAreReleased(b *testing.B, p *pool) {
	p.round++
	var names []string
	for _, w := range p.hosts {
		p.Claim(w, p.machine(w), lab.JoinConfig("apiserver: {stableFor: 4m}"))
		p.AwaitReport(w, "HoldingRegistration", "Settling")
		names = append(names, w.Name)
	}
	operator := p.hosts[0]
	operator.Write("/root/management.conf", p.Kubeconfig(p.Server, "operator", "system:masters"))
	began := time.Now()
	operator.Run("nodegate fleet release --kubeconfig /root/management.conf " + strings.Join(names, " "))
	answered := time.Since(began)
	var took series
	for _, w := range p.hosts {
		started := kubeletStarted(b, w)
		if started.Before(began) {
			b.Fatalf("the kubelet of %s was not held", w.Name)
		}
		took = append(took, started.Sub(began))
	}
	figure(b, "`fleet release` starts, until a held kubelet does", fmt.Sprintf("%s; every answer was in after %s", took, answered.Round(time.Second/10)),
		"5s", took.quantile(1) <= 5*time.Second, "one command for ten held hosts, until systemd starts each kubelet's process")
}

// addClaimedHosts makes ByoHosts as the host agent and nodegate leave them, each with a Machine. No host is behind them.
func addClaimedHosts(m *lab.Management, from, to int) {
	const hosts = "/apis/infrastructure.cluster.x-k8s.io/v1beta1/namespaces/default/byohosts/"
	var adding sync.WaitGroup
	for worker := range 4 {
		adding.Go(func() {
			for i := from + worker; i < to; i += 4 {
				name, now := fmt.Sprint("host-", i), time.Now().UTC().Format(time.RFC3339)
				m.Must(http.MethodPost, hosts, fmt.Sprintf(`{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: ByoHost, metadata: {name: %s,
					labels: {cluster.x-k8s.io/cluster-name: lab, nodegate/ready: "true"},
					annotations: {nodegate/agent: '{"format":1,"version":"1.0.0","mode":"enforce","metrics":":20258","written":%q}'}}}`, name, now))
				m.Must(http.MethodPatch, hosts+name+"/status", fmt.Sprintf(`{status: {machineRef: {namespace: default, name: %[1]s},
					network: [{macAddr: "02:00:00:00:00:01", networkInterfaceName: eth0, isDefault: true, ipAddrs: ["10.200.%[2]d.%[3]d/16", "fe80::1/64"]}],
					conditions: [{type: K8sComponentsInstallationSucceeded, status: "True", lastTransitionTime: %[4]q},
						{type: K8sNodeBootstrapSucceeded, status: "True", lastTransitionTime: %[4]q},
						{type: NodegateReady, status: "True", reason: OK, lastTransitionTime: %[4]q,
							message: "Released: nothing is held (providerID byoh://%[1]s/0123456789abcdef)"}]}}`, name, i/250, 1+i%250, now))
				m.Must(http.MethodPost, lab.Machines, fmt.Sprintf(`{apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine, metadata: {name: machine-%[1]s},
					spec: {clusterName: lab, providerID: "byoh://%[1]s/0123456789abcdef", bootstrap: {dataSecretName: %[1]s},
						infrastructureRef: {kind: ByoMachine, name: %[1]s}}}`, name))
			}
		})
	}
	adding.Wait()
}

func BenchmarkFleetCommands(b *testing.B) {
	m := lab.NewCluster(b).AddClusterAPIKinds()
	w := m.BootBare("operator")
	w.Run("dpkg-deb -x " + m.Deb() + " /root/package; ln -s /root/package/usr/bin/nodegate /usr/local/bin")
	w.Write("/root/conf", m.Kubeconfig(m.Server, "fleet", "byoh:hosts")) // the audit log has that group's requests
	m.Kubectl("create clusterrolebinding fleet --clusterrole cluster-admin --user fleet")
	requests := func(since time.Time) string {
		count, _, watches := load(m.First.Audit(), "fleet", since)
		return fmt.Sprintf("%d requests, %d open watches", count, watches)
	}
	added := 0
	for _, size := range []int{500, 5000} {
		addClaimedHosts(m, added, size)
		added = size
		var took series
		var peak []string
		var began time.Time
		for range 5 {
			began = time.Now()
			out := w.Run("busybox time -o /root/peak -f %M nodegate fleet --kubeconfig /root/conf | tail -n 1")
			// busybox 1.35 takes the kernel's KiB for pages.
			took, peak = append(took, time.Since(began)), append(peak, w.Run("echo $(($(cat /root/peak) * 1024 / $(getconf PAGESIZE)))"))
			if want := fmt.Sprintf("Total %d: %[1]d OK.", size); out != want {
				b.Fatalf("fleet ends with %q, and not %q", out, want)
			}
		}
		figure(b, fmt.Sprint("`fleet` with ", size, " hosts"), fmt.Sprintf("%s; peak memory in KiB: %v; %s", took, slices.Sorted(slices.Values(peak)), requests(began)),
			"none", true, "five runs, on claimed hosts that each have a Machine")

		began = time.Now()
		w.Run("systemd-run -q --unit serve nodegate fleet serve --kubeconfig /root/conf")
		const count = "curl -sf localhost:20259/targets | grep -o machine-host | wc -l"
		lab.Eventually(b, "fleet serve has every host", func() bool { out, _ := w.Try(count); return out == fmt.Sprint(size) })
		ready, atStart := time.Since(began), requests(began)
		began, took = time.Now(), nil
		for range 12 {
			time.Sleep(5 * time.Second)
			answer, _ := time.ParseDuration(w.Run("curl -sf -o /dev/null -w %{time_total}s localhost:20259/targets"))
			took = append(took, answer)
		}
		memory := strings.Join(strings.Fields(w.Run("grep -E 'VmHWM|VmRSS' /proc/$(systemctl show -P MainPID serve)/status")), " ")
		figure(b, fmt.Sprint("`fleet serve` with ", size, " hosts"),
			fmt.Sprintf("ready after %s, with %s; then %s; each answer: %s; %s", ready.Round(time.Second/10), atStart, requests(began), took, memory),
			"none", true, "asked every 5 s for a minute")
		w.Run("systemctl stop serve")
	}
}
