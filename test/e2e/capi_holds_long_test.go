//go:build long

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodegate/test/lab"
)

// pooledScenario is a test with one new host in the pool. The host, and usually its Machine, have the test's name.
type pooledScenario func(t *testing.T, m *lab.Management, w *lab.Host)

func runPooled(t *testing.T, m *lab.Management, scenarios map[string]pooledScenario) {
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := m.For(t)
			scenario(t, m, m.BootPooled(name, lab.PoolOptions{}))
		})
	}
}

func TestCAPIHolds(t *testing.T) {
	runPooled(t, newManagement(t), map[string]pooledScenario{
		"dropped":           holdShowsOnTheByoHost,
		"dropped-early":     hangInDiscoveryShows,
		"idle":              idleFaultsShow,
		"checked":           operatorsCheckShowsOnTheByoHost,
		"deleted":           deletedMachineEndsTheHold,
		"deleted-discovery": deletedMachineEndsTheDiscovery,
		"deleted-off":       machineIsDeletedWhileTheHostIsOff,
		"moved":             hostAgentMovesToAnotherNamespace,
		"post-commands":     holdShowsDuringPostCommands,
		"fail":              failEndsKubeadm,
		"layers":            joinsOwnSettingsLastUntilTheReset,
		"other-endpoint":    evidenceIsForTheRealEndpoint,
		"twin":              anotherSitesHostIsLeftAlone,
	})
}

type fleetHost struct{ Namespace, Name, Phase, Reason, Machine, ProviderID string }

// fleet runs on a host, as an administrator of the management cluster.
func fleet(t *testing.T, m *lab.Management, on *lab.Host) (hosts []fleetHost, text string) {
	t.Helper()
	on.Write("/root/management.conf", m.Kubeconfig(m.Server, "operator", "system:masters"))
	const command = "setpriv --reuid 65534 --regid 65534 --clear-groups nodegate fleet --kubeconfig /tmp/management.conf"
	var listed struct{ Hosts []fleetHost }
	if err := json.Unmarshal([]byte(on.Run("cp /root/management.conf /tmp; "+command+" -o json")), &listed); err != nil {
		t.Fatal(err)
	}
	return listed.Hosts, on.Run(command)
}

func awaitEvent(m *lab.Management, w *lab.Host, reason string) {
	m.T.Helper()
	lab.Eventually(m.T, "the ByoHost has the Event "+reason, func() bool {
		return slices.ContainsFunc(m.Events(w.Name), func(e corev1.Event) bool { return e.InvolvedObject.Kind == "ByoHost" && e.Reason == reason })
	})
}

func holdShowsOnTheByoHost(t *testing.T, m *lab.Management, w *lab.Host) {
	w.InstallAgent(shortWindow)
	m.ClaimPausing(w, "dropped-machine", lab.MachineOptions{}, func() { w.Break(lab.Drop) })
	shown := m.AwaitReport(w, "HoldingRegistration", "Timeout")
	equal(t, "NodegateReady", shown.Status, "False")
	contains(t, "its message", shown.Message, m.Endpoint, "Remedy: Look for a firewall")
	awaitEvent(m, w, "Timeout")

	hosts, text := fleet(t, m, w)
	id := w.Run("nodegate provider-id")
	if want := (fleetHost{"default", w.Name, "HoldingRegistration", "Timeout", "dropped-machine", id}); !slices.Contains(hosts, want) || !strings.HasPrefix(hosts[0].Phase, "Holding") {
		t.Fatalf("fleet lists %+v", hosts)
	}
	contains(t, "fleet", strings.Join(strings.Fields(text), " "), "dropped HoldingRegistration Timeout", "cp1 Unknown NotReported", "remedy: Look for a firewall")

	w.Heal()
	m.AwaitRunning("dropped-machine")
	awaitEvent(m, w, "RegistrationHoldPassed")

	outputs := text + m.Kubectl("get byohost,events -o yaml") + w.Run(`nodegate status -o json; nodegate doctor || true; nodegate validate --show
		journalctl -q -u nodegate -u kubelet; cat /run/nodegate/*.* /var/lib/nodegate/*.json; curl -s localhost:20258/metrics`)
	key := regexp.MustCompile(`client-key-data: ([^}]+)`).FindStringSubmatch(w.Run("cat " + lab.BYOHKubeconfig))[1]
	pem, _ := base64.StdEncoding.DecodeString(key)
	token := w.Run("sed -n 's/.*token: .*[.]//p' /run/kubeadm/kubeadm-join-config.yaml")
	for _, secret := range []string{key[60:100], strings.Split(string(pem), "\n")[1], token} {
		if strings.Contains(outputs, secret) {
			t.Fatalf("an output has the secret %q", secret)
		}
	}
}

// kubeadm never gets as far as kubelet here, so there is no hold.
func hangInDiscoveryShows(t *testing.T, m *lab.Management, w *lab.Host) {
	w.InstallAgent(shortWindow)
	w.Break(lab.Drop)
	m.Claim(w, w.Name, lab.MachineOptions{})
	m.AwaitReport(w, "Idle", "Timeout")
	diagnosis, _ := w.Doctor()
	equal(t, "doctor's first cause", diagnosis.Checks[0].Reason, "Timeout")
	w.Heal()
	m.AwaitRunning(w.Name)
}

func idleFaultsShow(t *testing.T, m *lab.Management, w *lab.Host) {
	w.InstallAgent("hold: {timeout: soon}") // the daemon has never had a valid config
	contains(t, "the message", m.AwaitReport(w, "Idle", "ConfigInvalid").Message, lab.ConfigPath, "hold.timeout")
	w.Configure("providerID: {provider: static, file: /etc/absent}")
	m.AwaitReport(w, "Idle", "IDSourceUnavailable")
	w.Run("mount -t tmpfs -o size=64k full /var/lib/nodegate; cat /dev/zero >/var/lib/nodegate/filler || systemctl restart nodegate")
	w.Configure()
	m.AwaitReport(w, "Idle", "IDRecordFailed")
	w.Run("systemctl stop nodegate; umount /var/lib/nodegate; systemctl start nodegate")
	m.AwaitReport(w, "Idle", "OK")

	w.Write("/etc/nodegate/config.d/off.yaml", "clusterAPI: {enabled: false}")
	lab.Eventually(t, "the condition is gone", func() bool { return m.Ready(w).Type == "" })
	w.Run("rm /etc/nodegate/config.d/off.yaml")
	m.AwaitReport(w, "Idle", "OK")
	w.Run("dpkg --remove nodegate")
	equal(t, "the condition after the package's removal", m.Ready(w), lab.HostCondition{})
	equal(t, "the label after the package's removal", m.ByoHost(w.Name).Metadata.Labels[readyLabel], "")
	equal(t, "whether the host agent's own condition is left", m.Pooled(w), true)
}

func operatorsCheckShowsOnTheByoHost(t *testing.T, m *lab.Management, w *lab.Host) {
	w.InstallAgent(tinyWindow, "checks: {disk: {file: /run/disk-ready, holds: registration}}")
	contains(t, "the message in the pool", m.AwaitReport(w, "Idle", "CheckFailing").Message, "disk: /run/disk-ready")
	m.Claim(w, w.Name, lab.MachineOptions{})
	contains(t, "the message in the hold", m.AwaitReport(w, "HoldingRegistration", "CheckFailing").Message, "disk: /run/disk-ready")
	w.Write("/run/disk-ready", "")
	m.AwaitRunning(w.Name)
}

func backInThePool(t *testing.T, m *lab.Management, w *lab.Host) {
	t.Helper()
	lab.Ends(t, "kubeadm keeps a host whose Machine is gone", func() bool { return m.Pooled(w) })
	w.Heal()
	m.StaysUnregistered(w.Name, 3*time.Second)
	m.AwaitReport(w, "Idle", "OK")
	equal(t, "bootstraps", w.Bootstraps(), 1)
}

func deletedMachineEndsTheHold(t *testing.T, m *lab.Management, w *lab.Host) {
	w.InstallAgent(shortWindow)
	m.ClaimPausing(w, w.Name, lab.MachineOptions{}, func() { w.Break(lab.Drop) })
	withAgent(func() { w.AwaitPhase("HoldingRegistration") })
	m.DeleteMachine(w.Name)
	backInThePool(t, m, w)
	awaitEvent(m, w, "RegistrationHoldCancelled")

	m.Claim(w, "deleted-next", lab.MachineOptions{})
	m.AwaitRunning("deleted-next")
	equal(t, "bootstraps", w.Bootstraps(), 2)
}

func deletedMachineEndsTheDiscovery(t *testing.T, m *lab.Management, w *lab.Host) {
	w.InstallAgent(shortWindow)
	w.Break(lab.Drop)
	m.Claim(w, w.Name, lab.JoinConfig("hold: {timeout: soon}")) // nor may that stay with the host
	lab.Eventually(t, "kubeadm runs", func() bool { return w.OK("pgrep -x kubeadm") })
	m.DeleteMachine(w.Name)
	backInThePool(t, m, w)
}

// The host agent has not recorded that it installed anything, so it returns the host to the pool without a reset.
func machineIsDeletedWhileTheHostIsOff(t *testing.T, m *lab.Management, w *lab.Host) {
	w.InstallAgent(shortWindow)
	m.ClaimPausing(w, w.Name, lab.JoinConfig("cni: {expect: cilium}"), func() { w.Break(lab.Drop) })
	withAgent(func() { m.AwaitReport(w, "HoldingRegistration", "Timeout") })
	w.PowerOff()
	m.DeleteMachine(w.Name)
	w.PowerOn()
	m.AwaitPooled(w)
	withAgent(func() { m.AwaitReport(w, "Idle", "OK") })
	w.Heal()
	m.StaysUnregistered(w.Name, 20*time.Second)
	equal(t, "the join's settings", w.Run("nodegate validate --show | grep -c cilium || true"), "0")
}

// The old ByoHost stays released for ever, since nobody cleans up for it.
func hostAgentMovesToAnotherNamespace(t *testing.T, m *lab.Management, w *lab.Host) {
	m.Kubectl("create namespace new-site")
	w.InstallAgent(tinyWindow)
	w.Run("systemctl stop byoh")
	m.Claim(w, "moved-old", lab.MachineOptions{})
	lab.Eventually(t, "the host is claimed", func() bool { return m.ByoHost(w.Name).Status.MachineRef != nil })
	m.Kubectl("delete machine moved-old")
	w.Run(`sed -i 's/^ExecStart=.*/& --namespace new-site/' /etc/systemd/system/byoh.service; systemctl daemon-reload; systemctl start byoh`)
	lab.Eventually(t, "the host is registered anew", func() bool { return strings.Contains(m.Kubectl("get byohost -n new-site"), "linux") })
	m.Kubectl("patch byohost -n new-site moved --as byoh:host:moved --as-group byoh:hosts --type merge " +
		`-p '{"spec": {"installationSecret": {"name": "installer", "namespace": "default"}}}'`)
	m.Claim(w, w.Name, lab.MachineOptions{})
	m.AwaitRunning(w.Name)
	equal(t, "bootstraps", w.Bootstraps(), 1)
	lab.Ends(t, "the new ByoHost does not show the hold", func() bool { return strings.Contains(m.Kubectl("get byohost -n new-site -o yaml"), "CNIConfigMissing") })
}

func holdShowsDuringPostCommands(t *testing.T, m *lab.Management, w *lab.Host) {
	w.InstallAgent(shortWindow)
	m.Claim(w, w.Name, lab.MachineOptions{PostCommands: []string{"until [ -e /run/done ]; do sleep 0.1; done"}})
	m.AwaitReport(w, "HoldingScheduling", "CNIConfigMissing")
	w.Write("/run/done", "")
	lab.Eventually(t, "the success is recorded", func() bool { return m.Bootstrapped(w) })
	equal(t, "bootstraps", w.Bootstraps(), 1)
}

func failEndsKubeadm(t *testing.T, m *lab.Management, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	m.Claim(w, w.Name, lab.JoinConfig("{cni: {source: host}, hold: {timeout: 10s, onTimeout: fail}}"))
	m.StaysUnregistered(w.Name, 10*time.Second)
	m.AwaitReport(w, "HoldingRegistration", "CNIConfigMissing")
	lab.Eventually(t, "BYOH has reset the host and tried again, twice", func() bool { return w.Bootstraps() >= 3 })
	awaitEvent(m, w, "RegistrationHoldFailed")
	m.DeleteMachine(w.Name)
	m.AwaitPooled(w)
	m.StaysUnregistered(w.Name, time.Second)
	m.AwaitReport(w, "Idle", "OK")
}

func joinsOwnSettingsLastUntilTheReset(t *testing.T, m *lab.Management, w *lab.Host) {
	w.InstallPackage()
	w.Write("/etc/nodegate/config.d/10-site.yaml", "{apiserver: {stableFor: 1s}, cni: {expect: podnet}}")
	m.Claim(w, w.Name, lab.JoinConfig("{cni: {expect: cilium}, hold: {afterReboot: true}}"))
	m.AwaitRunning(w.Name)
	id := registeredWithID(t, m.Cluster, w.Name)
	contains(t, "validate --show", w.Run("nodegate validate --show"), `provider: "auto" # `+lab.ConfigPath,
		`stableFor: "1s" # /etc/nodegate/config.d/10-site.yaml`, `expect: "cilium" # `+lab.JoinConfigPath, `timeout: "5m0s" # default`)
	w.InstallCNI()
	m.AwaitReport(w, "HoldingScheduling", "CNIUnexpectedNetwork")
	w.Run("nodegate release")

	w.Reboot()
	equal(t, "whether the file outlasts a reboot", w.Has(lab.JoinConfigPath), false)
	w.AwaitPhase("HoldingScheduling")
	w.AwaitReason("CNIUnexpectedNetwork")

	m.DeleteMachine(w.Name)
	m.AwaitPooled(w)
	m.DeleteNode(w.Name) // Cluster API leaves it where it has no control plane Machine, and kubeadm refuses a name that is Ready
	contains(t, "validate --show in the pool", w.Run("nodegate validate --show"), `expect: "podnet"`)
	m.Claim(w, "layers-next", lab.MachineOptions{})
	m.AwaitRunning("layers-next")
	w.InstallCNI()
	contains(t, "the next join's report", m.AwaitReport(w, "Released", "OK").Message, id)
}

// The claim names one control plane. That tells kubeadm to use the VIP, of which nothing is known.
func evidenceIsForTheRealEndpoint(t *testing.T, m *lab.Management, w *lab.Host) {
	w.InstallAgent("apiserver: {stableFor: 8s}")
	w.Write("/etc/lab-download-seconds", "12")
	m.ClaimPausing(w, w.Name, lab.MachineOptions{Discovery: m.First.IP + ":6443"}, func() {
		withAgent(func() { contains(t, "the daemon's log", w.Journal("nodegate"), m.First.IP+":6443 is ready") })
	})
	m.StaysUnregistered(w.Name, 6*time.Second)
	m.AwaitRunning(w.Name)
}

func anotherSitesHostIsLeftAlone(t *testing.T, m *lab.Management, w *lab.Host) {
	m.Kubectl("create namespace another-site")
	m.AddByoHosts("another-site", w.Name)
	w.InstallPackage()
	m.AwaitReport(w, "Idle", "OK")
	equal(t, "the other site's status", m.Kubectl("get byohost -n another-site -o jsonpath={.status} "+w.Name), "")
}

// TestCAPIControlPlane has stacked etcd, to which kubeadm adds a member as soon as kubelet's start has returned.
func TestCAPIControlPlane(t *testing.T) {
	l := newLab(t)
	c := l.Init(l.Boot("cp1"), lab.Options{Stacked: true})
	m := c.Manage("https://" + c.First.IP + ":6443")
	w := m.BootPooled("cp2", lab.PoolOptions{})
	w.InstallAgent(tinyWindow)
	for i, hold := range []string{"{}", "{timeout: 5s, onTimeout: fail}"} {
		o, machine, before := lab.JoinConfig("{cni: {source: host}, hold: "+hold+"}"), fmt.Sprint("cp2-", i), w.Bootstraps()
		o.ControlPlane = true
		m.Claim(w, machine, o)
		lab.Eventually(t, "the join is held, or has gone on", func() bool {
			return (w.Status().Phase == "HoldingRegistration" && w.Bootstraps() > before+i) || len(m.First.StackedEtcdMembers()) > 1
		})
		if len(m.First.StackedEtcdMembers()) > 1 {
			lab.Symptom(t, "a control plane without a CNI has joined etcd")
		}
		m.DeleteMachine(machine)
		m.AwaitPooled(w)
		m.StaysUnregistered(w.Name, time.Second)
		equal(t, "etcd members", len(m.First.StackedEtcdMembers()), 1)
	}
	m.Claim(w, "cp2", lab.MachineOptions{ControlPlane: true})
	m.AwaitRunning("cp2")
	equal(t, "etcd members after a join that is not held", len(m.First.StackedEtcdMembers()), 2)
}

// TestCAPIRollingUpdate uses the guide's own YAML.
func TestCAPIRollingUpdate(t *testing.T) {
	m := newManagement(t)
	m.Apply(guideStep(t, "template"))
	roll := func(name string) *lab.Host {
		w := m.BootPooled(name, lab.PoolOptions{})
		w.InstallPackage()
		m.OfferInstaller(w)
		m.PatchByoHost(w, `{"metadata": {"labels": {"pool": "workers"}}}`)
		m.Deploy("workers", "workers", name)
		lab.Eventually(t, name+" has joined", func() bool { return m.Bootstrapped(w) && m.Node(name) != nil })
		return w
	}
	old := roll("old")
	old.InstallCNI()
	m.Kubectl("wait machinedeployment workers --for jsonpath={.status.availableReplicas}=1 --timeout 2m")

	next := roll("next")
	next.LeaveCNIConfig() // as a DaemonSet that is broken would
	// That is longer than the latch lasts without the template's `fail`, and shorter than the MachineHealthCheck allows.
	lab.Prevents(t, 260*time.Second, "the last working worker is removed for one whose CNI does not work", func() bool { return !m.Bootstrapped(old) })
	m.AwaitReport(next, "HoldingScheduling", "CNIPluginMissing")
	contains(t, "validate --show", next.Run("nodegate validate --show"), `onTimeout: "fail" # `+lab.JoinConfigPath, `provider: "auto"`)
	equal(t, "Machines that the MachineHealthCheck watches", m.Kubectl("get machinehealthcheck workers -o jsonpath={.status.expectedMachines}"), "2")
	next.InstallCNI()
	m.AwaitPooled(old)
}

func TestCAPIFleetOf5000(t *testing.T) {
	m := newManagement(t)
	names := []string{"f"}
	for i := range 4999 {
		names = append(names, fmt.Sprint("f", i))
	}
	m.Kubectl("create namespace big")
	m.AddByoHosts("big", names...)
	w := m.BootPooled("zz", lab.PoolOptions{})
	w.InstallAgent(longWindow)
	m.Claim(w, "last", lab.MachineOptions{})
	m.AwaitReport(w, "HoldingRegistration", "Settling")
	hosts, _ := fleet(t, m, w)
	equal(t, "hosts", len(hosts), 5002)
	equal(t, "the first host's Machine", hosts[0].Machine, "last")
}
