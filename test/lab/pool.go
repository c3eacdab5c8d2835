package lab

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	infrastructureAPI = "infrastructure.cluster.x-k8s.io/v1beta1"
	// ByoHosts and Machines are the paths of those collections.
	ByoHosts = "/apis/" + infrastructureAPI + "/namespaces/default/byohosts/"
	Machines = "/apis/cluster.x-k8s.io/v1beta1/namespaces/default/machines/"
	// BYOHKubeconfig is the host agent's credential.
	BYOHKubeconfig = "/root/.byoh/config"
	// NodeRegistration is what a KubeadmConfig needs on a host without a registry or a kernel of its own.
	NodeRegistration = `{"imagePullPolicy": "Never", "ignorePreflightErrors": ["all"]}`
)

func asHost(name string) string { return "--as byoh:host:" + name + " --as-group byoh:hosts" }

// PoolOptions shape a pooled host.
type PoolOptions struct {
	// Server is where the host finds the management cluster, if not at Management.Server.
	Server string
	// Download is how long the installation of Kubernetes takes, besides unpacking it.
	Download time.Duration
}

// BootPooled starts a host without kubelet, and with BYOH's real host agent. Its ByoHost has the label host=name.
func (m *Management) BootPooled(name string, o PoolOptions) *Host {
	m.T.Helper()
	h := m.BootBare(name)
	h.Write(BYOHKubeconfig, m.Kubeconfig(cmp.Or(o.Server, m.Server), "byoh:host:"+name, "byoh:hosts"))
	h.Write("/etc/lab-download-seconds", fmt.Sprint(o.Download.Seconds()))
	h.Write("/etc/systemd/system/byoh.service", "[Service]\nUser=root\nRestart=always\nRestartSec=1s\n"+
		"ExecStart="+m.Tool("byoh-hostagent")+" --metricsbindaddress 0 --label host="+name+"\n[Install]\nWantedBy=multi-user.target\n")
	h.Run("chmod 600 " + BYOHKubeconfig + "; systemctl enable --now byoh")
	m.T.Cleanup(func() {
		if m.T.Failed() {
			out, _ := h.Try("journalctl -q -o short-precise -n 30 -u byoh | cut -c8-240")
			m.T.Logf("--- the host agent of %s ---\n%s\n%+v", name, out, m.ByoHost(name))
		}
	})
	m.AwaitPooled(h)
	return h
}

// ByoHost is the part of one that the scenarios read.
type ByoHost struct {
	Status struct {
		MachineRef *corev1.ObjectReference
		Conditions []HostCondition
	}
}

// HostCondition is one of a ByoHost's.
type HostCondition struct{ Type, Status, Severity, Reason, Message string }

// ByoHost is the zero value if there is none of that name.
func (m *Management) ByoHost(name string) (host ByoHost) {
	m.Get(ByoHosts+name, &host)
	return host
}

// Condition is the zero value if the ByoHost has none of that type.
func (h ByoHost) Condition(kind string) HostCondition {
	for _, c := range h.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return HostCondition{}
}

// Pooled reports whether the host agent waits for a claim.
func (m *Management) Pooled(h *Host) bool {
	host := m.ByoHost(h.Name)
	return host.Status.MachineRef == nil && host.Condition("K8sNodeBootstrapSucceeded").Reason == "WaitingForMachineRefToBeAssigned"
}

// AwaitPooled waits until the host agent waits for a claim.
func (m *Management) AwaitPooled(h *Host) {
	m.T.Helper()
	Eventually(m.T, h.Name+" is in the pool", func() bool { return m.Pooled(h) })
}

// OfferInstaller does the part of an installer controller, for the host's next claim. BYOH's own would download a bundle.
func (m *Management) OfferInstaller(h *Host) {
	m.T.Helper()
	m.Kubectl("patch byohost " + h.Name + " " + asHost(h.Name) + ` --type merge -p '{"spec": {"installationSecret": {"name": "installer", "namespace": "default"}}}'`)
}

// MachineOptions shape a Machine. The zero value is a worker.
type MachineOptions struct {
	ControlPlane bool
	// Files are written by the bootstrap data, and Commands run before kubeadm.
	Files    map[string]string
	Commands []string
}

// Claim creates a Machine of that name, which only h fits.
func (m *Management) Claim(h *Host, machine string, o MachineOptions) {
	m.T.Helper()
	m.OfferInstaller(h)
	written, labels, join := []map[string]string{}, "{}", "nodeRegistration: "+NodeRegistration
	for path, content := range o.Files {
		written = append(written, map[string]string{"path": path, "content": content})
	}
	if o.ControlPlane {
		m.prepareControlPlane(h)
		labels, join = `{cluster.x-k8s.io/control-plane: ""}`, join+", controlPlane: {}"
	}
	m.Apply(fmt.Sprintf(`
apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfig
metadata: {name: %[1]s}
spec: {joinConfiguration: {%[2]s}, files: %[3]s, preKubeadmCommands: %[4]s}
---
apiVersion: %[5]s
kind: ByoMachine
metadata: {name: %[1]s}
spec: {selector: {matchLabels: {host: %[6]s}}}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Machine
metadata: {name: %[1]s, labels: %[7]s}
spec:
  clusterName: lab
  version: v%[8]s
  bootstrap: {configRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta1, kind: KubeadmConfig, name: %[1]s}}
  infrastructureRef: {apiVersion: %[5]s, kind: ByoMachine, name: %[1]s}`,
		machine, join, value(json.Marshal(written))(m.T), value(json.Marshal(append([]string{}, o.Commands...)))(m.T), infrastructureAPI, h.Name, labels, m.Version))
}

// Machine is the part of one that the scenarios read.
type Machine struct {
	Spec   struct{ ProviderID string }
	Status struct{ Phase string }
}

// Machine is the zero value if there is none of that name.
func (m *Management) Machine(name string) (machine Machine) {
	m.Get(Machines+name, &machine)
	return machine
}

// Running reports whether the Machine is in that phase.
func (m *Management) Running(machine string) bool {
	return m.Machine(machine).Status.Phase == "Running"
}

// AwaitRunning waits until the Machine is Running.
func (m *Management) AwaitRunning(machine string) {
	m.T.Helper()
	Eventually(m.T, "Machine "+machine+" is Running", func() bool { return m.Running(machine) })
}

// DeleteMachine does not wait for the Machine to go.
func (m *Management) DeleteMachine(name string) {
	m.T.Helper()
	m.Must(http.MethodDelete, Machines+name, "")
}

// Bootstraps is how often the host agent has run the bootstrap data, and Resets how often it has reset the host.
func (h *Host) Bootstraps() int { return strings.Count(h.Journal("byoh"), "Bootstraping k8s Node") }

// Resets is as Bootstraps.
func (h *Host) Resets() int {
	return strings.Count(h.Journal("byoh"), "Kubernetes Node reset completed")
}

// CutOff applies a verdict, such as drop, to the host's traffic with the management cluster. The empty one ends that.
func (m *Management) CutOff(h *Host, verdict string) {
	h.T.Helper()
	if verdict != "" {
		verdict = fmt.Sprintf("ip daddr {%s, %s} meta l4proto tcp %s", m.First.IP, Gateway, verdict)
	}
	h.Run("nft 'add table inet management; flush table inet management; table inet management { chain out { type filter hook output priority 0; " + verdict + "; }; }'")
}
