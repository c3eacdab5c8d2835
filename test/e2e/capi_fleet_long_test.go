//go:build long

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

const readyLabel = "nodegate/ready"

func TestCAPIFleet(t *testing.T) {
	runPooled(t, newManagement(t), map[string]pooledScenario{
		"scraped":  prometheusFindsANewHost,
		"good":     badHostIsNotClaimed,
		"afar":     holdsAreReleasedFromAfar,
		"refused":  faultyIDIsNotReleasedFromAfar,
		"broken":   releasedNodesFaultsShow,
		"silent":   silentHostGoesStale,
		"observed": rolloutCanBeWatched,
	})
}

// operator is a machine of an administrator's, with the program under the name of a kubectl plugin.
type operator struct{ *lab.Host }

func newOperator(m *lab.Management, name string) operator {
	h := m.BootBare(name + "-operator")
	h.Write("/root/.kube/config", m.Kubeconfig(m.Server, "operator", "system:masters"))
	h.Run("dpkg-deb -x " + m.Deb() + " /root/package; ln -s /root/package/usr/bin/nodegate /usr/local/bin/kubectl-nodegate")
	return operator{h}
}

const fleetCommand = "HOME=/root /lab/bin/kubectl nodegate fleet "

// row is a host's line of the wide table, with single spaces.
func (o operator) row(w *lab.Host) string {
	return strings.Join(strings.Fields(o.Run(fleetCommand+"-o wide -l host="+w.Name+" | sed -n 2p")), " ")
}

func (o operator) awaitRow(w *lab.Host, want string) {
	o.T.Helper()
	lab.Ends(o.T, "fleet does not show "+w.Name+" as "+want, func() bool { return strings.Contains(o.row(w), want) })
}

// runFleetDeployment applies the shipped file, with the real image, and gives the node its Service's name.
func runFleetDeployment(t *testing.T, m *lab.Management, node *lab.Host) {
	m.Join(node)
	node.Write("/etc/cni/net.d/00-podnet.conflist", strings.Replace(lab.BridgeCNI, "isGateway", "isDefaultGateway", 1))
	node.Run("ctr -n k8s.io images import " + m.Artifact("image", "1.0.0", ".tar"))
	node.Run(fmt.Sprintf(`nft 'table ip services {
		chain in { type nat hook prerouting priority -100; ip daddr 10.96.0.1 tcp dport 443 dnat to %s:6443; }
		chain out { type nat hook postrouting priority 100; ip saddr 10.244.0.0/16 tcp dport 6443 masquerade; }
	}'`, m.First.IP))
	m.Apply(strings.NewReplacer("registry.example.com/", "localhost/", "kubernetes.io/os: linux", "kubernetes.io/hostname: "+node.Name).
		Replace(shipped(t, "packaging/prometheus/fleet.yaml")))
	m.Kubectl("-n nodegate-system rollout status deployment/nodegate-fleet --timeout 2m")
	var address string
	lab.Eventually(t, "the Service has the pod", func() bool {
		address = m.Kubectl("-n nodegate-system get endpointslices -o 'jsonpath={.items[*].endpoints[*].addresses[0]}'")
		return address != ""
	})
	node.Run("echo " + address + " nodegate-fleet.nodegate-system.svc >>/etc/hosts")
}

// The shipped files run with their real intervals here.
func prometheusFindsANewHost(t *testing.T, m *lab.Management, _ *lab.Host) {
	server := m.Boot("monitor")
	runFleetDeployment(t, m, server)
	server.Write("/etc/prometheus/alerts.yaml", shipped(t, "packaging/prometheus/alerts.yaml"))
	server.Write("/etc/prometheus/prometheus.yml", "global: {evaluation_interval: 5s}\nrule_files: [alerts.yaml]\n"+shipped(t, "packaging/prometheus/scrape-fleet.yaml"))
	server.Run("systemd-run -q prometheus --config.file /etc/prometheus/prometheus.yml")
	ask := func(route string) string {
		_, body := m.HTTP("http://" + server.IP + ":9090/api/v1/" + route)
		return body
	}
	lab.Eventually(t, "Prometheus has the first hosts", func() bool { return strings.Contains(ask("targets"), `"host":"scraped"`) })

	w := m.BootPooled("newcomer", lab.PoolOptions{})
	pooled := time.Now()
	w.InstallAgent(tinyWindow, "checks: {disk: {file: /run/disk-ready, holds: registration}}")
	lab.Ends(t, "the new host is not scraped", func() bool { return strings.Contains(ask("query?query=nodegate_phase"), `"host":"newcomer"`) })
	t.Logf("the host was scraped %s after its ByoHost was made", time.Since(pooled).Round(time.Second))

	m.Claim(w, "newcomer-machine", lab.MachineOptions{})
	m.AwaitReport(w, "HoldingRegistration", "CheckFailing")
	time.Sleep(3 * time.Minute)
	lab.Ends(t, "no alert names the host, its Machine and the reason", func() bool {
		var reply struct {
			Data struct{ Alerts []json.RawMessage }
		}
		_ = json.Unmarshal([]byte(ask("alerts")), &reply)
		return slices.ContainsFunc(reply.Data.Alerts, func(alert json.RawMessage) bool {
			return strings.Contains(string(alert), `"state":"firing"`) &&
				strings.Contains(string(alert), "newcomer (Machine newcomer-machine) has been held for 3 minutes, for CheckFailing.")
		})
	})

	o := newOperator(m, w.Name)
	listed := strings.Join(strings.Fields(o.Run(fleetCommand+"-o file_sd -l host=newcomer")), "")
	equal(t, "file_sd", listed, `[{"targets":["`+w.IP+`:20258"],"labels":{"host":"newcomer","namespace":"default","cluster":"lab","machine":"newcomer-machine"}}]`)

	m.Kubectl("delete clusterrolebinding nodegate-fleet")
	m.Kubectl("-n nodegate-system delete pod --all")
	m.Kubectl("-n nodegate-system rollout status deployment/nodegate-fleet --timeout 2m")
	address := m.Kubectl("-n nodegate-system get pod -o 'jsonpath={.items[0].status.podIP}'")
	server.Run("echo \"$(grep -v nodegate-fleet /etc/hosts)\" >/etc/hosts; echo " + address + " nodegate-fleet.nodegate-system.svc >>/etc/hosts")
	equal(t, "the answer without access", server.Run("curl -s -o /dev/null -w '%{http_code}' http://"+address+":20259/targets"), "503")
	lab.Throughout(t, 25*time.Second, "Prometheus keeps its targets", func() bool { return strings.Contains(ask("targets?state=active"), `"host":"newcomer"`) })
}

func badHostIsNotClaimed(t *testing.T, m *lab.Management, good *lab.Host) {
	m.Apply(guideStep(t, "selector"))
	selector := m.Kubectl("get byomachinetemplate workers -o 'jsonpath={.spec.template.spec.selector}'")
	bad := m.BootPooled("bad", lab.PoolOptions{})
	bad.InstallAgent("hold: {timeout: soon}")
	awaitLabel := func(w *lab.Host, want string) {
		withAgent(func() {
			lab.Eventually(t, w.Name+" has the label "+want, func() bool { return m.ByoHost(w.Name).Metadata.Labels[readyLabel] == want })
		})
	}
	claimed := func(w *lab.Host) bool { return m.ByoHost(w.Name).Status.MachineRef != nil }
	awaitLabel(bad, "false")
	m.PatchByoHost(bad, `{"metadata": {"labels": {"pool": "workers"}}}`)
	for try := range 10 {
		machine := fmt.Sprint("try-", try)
		m.Claim(good, machine, lab.MachineOptions{Selector: selector})
		if try == 0 { // the good host has no agent yet, which the selector has to admit
			lab.Prevents(t, 5*time.Second, "the only host in the pool is claimed, though its config is invalid", func() bool { return claimed(bad) })
			m.PatchByoHost(good, `{"metadata": {"labels": {"pool": "workers"}}}`)
		}
		lab.Eventually(t, "a host is claimed", func() bool { return claimed(good) || claimed(bad) })
		equal(t, "whether the bad host is claimed", claimed(bad), false)
		m.AwaitRunning(machine)
		m.DeleteMachine(machine)
		m.AwaitPooled(good)
		lab.Eventually(t, "the Node is deleted", func() bool { return m.Node(good.Name) == nil })
		if try == 0 {
			good.InstallAgent(tinyWindow)
		}
		awaitLabel(good, "true")
	}
	equal(t, "bootstraps", good.Bootstraps(), 10)
	bad.Configure("checks: {disk: {file: /run/disk-ready, holds: registration, interval: 1s}}")
	m.AwaitReport(bad, "Idle", "CheckFailing")
	awaitLabel(bad, "false")
	bad.Write("/run/disk-ready", "")
	awaitLabel(bad, "true")
}

func holdsAreReleasedFromAfar(t *testing.T, m *lab.Management, w *lab.Host) {
	o, other := newOperator(m, w.Name), m.BootPooled("afar-too", lab.PoolOptions{})
	for _, h := range []*lab.Host{w, other} {
		h.InstallAgent(longWindow)
		m.PatchByoHost(h, `{"metadata": {"labels": {"site": "afar"}}}`)
		m.Claim(h, h.Name, lab.MachineOptions{})
	}
	m.AwaitReport(w, "HoldingRegistration", "Settling")
	m.AwaitReport(other, "HoldingRegistration", "Settling")
	firstHold, since := m.ByoHost(w.Name).Condition("NodegateHeld").Message, o.Run(fleetCommand+"-l host=afar -o json | grep since")
	equal(t, "whether --exit-code passes a held host", o.OK(fleetCommand+"--exit-code -l site=afar"), false)
	o.Run("systemd-run -q --unit watch -E HOME=/root kubectl-nodegate fleet --watch -l host=afar")

	contains(t, "fleet release", o.Run(fleetCommand+"release -l site=afar"), "default/afar: Released: the registration hold", "default/afar-too: Released")
	m.AwaitRunning(w.Name)
	m.AwaitRunning(other.Name)
	registeredWithID(t, m.Cluster, w.Name)
	awaitEvent(m, w, "RegistrationHoldManual")
	w.LeaveCNIConfig()
	m.AwaitReport(w, "HoldingScheduling", "CNIPluginMissing")
	equal(t, "since when the host is held", o.Run(fleetCommand+"-l host=afar -o json | grep since"), since)
	contains(t, "fleet release", o.Run(fleetCommand+"release afar"), "Released: the scheduling hold")
	equal(t, "what is left of the hold", w.LatchFiles()+m.SecondStageLeft(w), "")
	m.AwaitReport(w, "Released", "CNIPluginMissing")
	contains(t, "fleet release", o.Run(fleetCommand+"release default/afar"), "NotHeld")
	lab.Eventually(t, "the watch shows the release", func() bool { return strings.Contains(o.Journal("watch"), "Released") })
	contains(t, "the watch", o.Journal("watch"), "HoldingRegistration", "HoldingScheduling")

	m.DeleteMachine(w.Name)
	m.AwaitPooled(w)
	lab.Eventually(t, "the Node is deleted", func() bool { return m.Node(w.Name) == nil })
	request := func() {
		conditions := m.ByoHost(w.Name).Status.Conditions
		i := slices.IndexFunc(conditions, func(c lab.HostCondition) bool { return c.Type == "NodegateRelease" })
		m.Kubectl(fmt.Sprintf(`patch byohost afar --subresource status --type json -p '[
			{"op": "test", "path": "/status/conditions/%[1]d/type", "value": "NodegateRelease"},
			{"op": "replace", "path": "/status/conditions/%[1]d/reason", "value": "Requested"},
			{"op": "replace", "path": "/status/conditions/%[1]d/message", "value": "%s: late"}]'`, i, firstHold))
		lab.Eventually(t, "the late request is answered", func() bool { return m.ByoHost(w.Name).Condition("NodegateRelease").Reason == "AlreadyEnded" })
	}
	m.AwaitReport(w, "Idle", "OK")
	request()
	m.Claim(w, "afar-next", lab.MachineOptions{})
	m.AwaitReport(w, "HoldingRegistration", "Settling")
	request()
	lab.Throughout(t, 5*time.Second, "the next join stays held", func() bool { return m.Node(w.Name) == nil && w.Status().Phase == "HoldingRegistration" })
	equal(t, "bootstraps", w.Bootstraps(), 2)
	equal(t, "resets", w.Resets(), 1)
}

func faultyIDIsNotReleasedFromAfar(t *testing.T, m *lab.Management, w *lab.Host) {
	o := newOperator(m, w.Name)
	w.InstallAgent(tinyWindow, "providerID: {provider: static, file: /etc/id}")
	m.Claim(w, w.Name, lab.MachineOptions{})
	m.AwaitReport(w, "HoldingRegistration", "IDSourceUnavailable")
	contains(t, "fleet release", o.Run(fleetCommand+"release refused || echo exit $?"), "Refused: not released", "/etc/id", "exit 1")
	m.StaysUnregistered(w.Name, 2*time.Second)
	w.Run("systemctl stop nodegate")
	contains(t, "fleet release with the daemon down", o.Run(fleetCommand+"release refused --timeout 3s || echo exit $?"), "Unanswered", "exit 1")
}

func joinWorking(m *lab.Management, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	m.Claim(w, w.Name, lab.MachineOptions{})
	m.AwaitRunning(w.Name)
	w.InstallCNI()
	m.AwaitReport(w, "Released", "OK")
}

func releasedNodesFaultsShow(t *testing.T, m *lab.Management, w *lab.Host) {
	o := newOperator(m, w.Name)
	joinWorking(m, w)
	contains(t, "the wide row", o.row(w), "1.0.0 enforce lab "+w.IP)
	for _, fault := range []struct{ reason, cause, mend string }{
		{"CNIPluginMissing", "mv /opt/cni/bin/bridge /root", "mv /root/bridge /opt/cni/bin"},
		{"KubeletNotRunning", "systemctl stop kubelet", "systemctl start kubelet"},
		{"RuntimeUnavailable", "systemctl stop containerd", "systemctl start containerd"},
		{"NodeNotReady", "systemctl kill -s STOP kubelet", "systemctl kill -s CONT kubelet"},
	} {
		w.Run(fault.cause)
		o.awaitRow(w, "Released "+fault.reason)
		equal(t, "whether --exit-code passes "+fault.reason, o.OK(fleetCommand+"--exit-code -l host=broken"), false)
		equal(t, "the label, which is about the next join", m.ByoHost(w.Name).Metadata.Labels[readyLabel], "true")
		w.Run(fault.mend)
		o.awaitRow(w, "Released OK")
	}
	o.Run(fleetCommand + "--exit-code -l host=broken")
	equal(t, "bootstraps", w.Bootstraps(), 1)
}

func silentHostGoesStale(t *testing.T, m *lab.Management, w *lab.Host) {
	const silence = 15 * time.Minute
	o, alive := newOperator(m, w.Name), m.BootPooled("alive", lab.PoolOptions{})
	joinWorking(m, alive)
	joinWorking(m, w)
	w.PowerOff()
	began := time.Now()
	time.Sleep(silence)
	contains(t, "the host that is off", o.row(w), "Released Stale")
	contains(t, "the host that is on", o.row(alive), "Released OK")
	writes := slices.DeleteFunc(m.First.Audit(), func(e lab.AuditEvent) bool {
		return e.UserAgent != "nodegate" || e.User.Username != "byoh:host:alive" || !e.Writes() ||
			e.RequestReceivedTimestamp.Before(began) || e.RequestReceivedTimestamp.After(began.Add(silence))
	})
	if len(writes) == 0 || len(writes) > 3 {
		t.Errorf("a working node has made %d writes in %s: %+v", len(writes), silence, writes)
	}
	equal(t, "bootstraps and resets after its heartbeats", [2]int{alive.Bootstraps(), alive.Resets()}, [2]int{1, 0})
	w.PowerOn()
	o.awaitRow(w, "Released OK")
}

func rolloutCanBeWatched(t *testing.T, m *lab.Management, w *lab.Host) {
	const check = "checks: {disk: {file: /run/disk-ready, holds: registration, interval: 1s}}"
	o := newOperator(m, w.Name)
	w.InstallAgent(tinyWindow, observe, check)
	lab.Throughout(t, 5*time.Second, "observe mode writes nothing", func() bool { return strings.Contains(o.row(w), "Unknown NotReported") })
	w.Configure(tinyWindow, observe, check, "clusterAPI: {reportWhileObserving: true}")
	o.awaitRow(w, "Idle CheckFailing")
	m.Claim(w, w.Name, lab.MachineOptions{})
	m.AwaitRunning(w.Name)
	m.AwaitReport(w, "Released", "CheckFailing")
	time.Sleep(time.Minute) // new words for the same reason wait that long
	lab.Eventually(t, "the hold that is left out shows", func() bool { return strings.Contains(m.Ready(w).Message, "would be holding registration: disk") })
	w.Write("/run/disk-ready", "")
	w.InstallCNI()
	o.awaitRow(w, "Released WouldHaveHeld")
	contains(t, "fleet", o.Run(fleetCommand+"-o wide -l host=observed"), "observe", "registration would have been held", "CheckFailing", "1 would have been held")
	equal(t, "the label", m.ByoHost(w.Name).Metadata.Labels[readyLabel], "")
	w.Configure(observe)
	o.awaitRow(w, "Unknown NotReported")
}

func TestCAPIV1Beta2(t *testing.T) {
	m := newCluster(t).AddClusterAPIKinds()
	m.ServeOnlyV1Beta2()
	template, _, _ := strings.Cut(guideStep(t, "template"), "---")
	m.Apply(strings.Replace(template, "v1beta1", "v1beta2", 1) + "---\n" + guideStep(t, "v1beta2"))
	m.AddByoHosts("default", "w1")
	m.Kubectl(`patch byohost w1 --subresource status --type merge -p '{"status": {"machineRef": {"namespace": "default", "name": "infra"}}}'`)
	m.Apply(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: m1}, spec: {clusterName: lab, providerID: "byoh://w1/1",
		bootstrap: {dataSecretName: data}, infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ByoMachine, name: infra}}}`)
	equal(t, "whether v1beta1 is served", m.Get(lab.Machines+"m1", new(lab.Machine)), false)
	listed := newOperator(m, "new").Run(fleetCommand + "2>&1")
	contains(t, "fleet", strings.Join(strings.Fields(listed), " "), "w1 Unknown NotReported - m1 byoh://w1/1")
}
