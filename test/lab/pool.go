package lab

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	infrastructureAPI = "infrastructure.cluster.x-k8s.io/v1beta1"
	byoHosts          = "/apis/" + infrastructureAPI + "/namespaces/default/byohosts/"
	// Machines is the path of that collection.
	Machines = "/apis/cluster.x-k8s.io/v1beta1/namespaces/default/machines/"
	// BYOHKubeconfig is the host agent's credential.
	BYOHKubeconfig = "/root/.byoh/config"
	// JoinConfigPath is the join's own layer of the agent's config.
	JoinConfigPath = "/run/kubeadm/nodegate.yaml"
	// nodeRegistration is what a KubeadmConfig needs on a host without a registry or a kernel of its own.
	nodeRegistration = `{"imagePullPolicy": "Never", "ignorePreflightErrors": ["all"]}`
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
	Metadata struct{ Labels, Annotations map[string]string }
	Status   struct {
		MachineRef *corev1.ObjectReference
		Conditions []HostCondition
	}
}

// HostCondition is one of a ByoHost's.
type HostCondition struct{ Type, Status, Severity, Reason, Message string }

// ByoHost is the zero value if there is none of that name.
func (m *Management) ByoHost(name string) (host ByoHost) {
	m.Get(byoHosts+name, &host)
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
	m.PatchByoHost(h, `{"spec": {"installationSecret": {"name": "installer", "namespace": "default"}}}`)
}

// PatchByoHost applies a merge patch in the host's own name, as BYOH's webhook demands.
func (m *Management) PatchByoHost(h *Host, patch string) {
	m.T.Helper()
	m.Kubectl("patch byohost " + h.Name + " " + asHost(h.Name) + " --type merge -p '" + patch + "'")
}

// AddByoHosts registers hosts that do not exist. Their names begin with the first one's.
func (m *Management) AddByoHosts(namespace string, names ...string) {
	m.T.Helper()
	var objects strings.Builder
	for _, name := range names {
		fmt.Fprintf(&objects, "---\n{apiVersion: %s, kind: ByoHost, metadata: {namespace: %s, name: %s}}\n", infrastructureAPI, namespace, name)
	}
	m.Apply(objects.String(), "--server-side", asHost(names[0]))
}

// Ready is the agent's condition on a host's ByoHost.
func (m *Management) Ready(h *Host) HostCondition {
	return m.ByoHost(h.Name).Condition("NodegateReady")
}

// AwaitReport waits until that condition has the reason, in that phase.
func (m *Management) AwaitReport(h *Host, phase, reason string) (c HostCondition) {
	m.T.Helper()
	Ends(m.T, fmt.Sprintf("the ByoHost of %s does not say that it is %s, with reason %s", h.Name, phase, reason), func() bool {
		c = m.Ready(h)
		return c.Reason == reason && strings.HasPrefix(c.Message, phase+": ")
	})
	return c
}

// Bootstrapped reports whether the host agent has recorded its success.
func (m *Management) Bootstrapped(h *Host) bool {
	return m.ByoHost(h.Name).Condition("K8sNodeBootstrapSucceeded").Status == "True"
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
		verdict = fmt.Sprintf("ip daddr {%s, %s} meta l4proto tcp %s;", m.First.IP, Gateway, verdict)
	}
	h.Run("nft 'add table inet management; flush table inet management; table inet management { chain out { type filter hook output priority 0; " + verdict + " }; }'")
}
