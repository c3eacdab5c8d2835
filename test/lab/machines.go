package lab

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
)

// MachineOptions shape a Machine. The zero value is a worker.
type MachineOptions struct {
	ControlPlane bool
	// Files are written by the bootstrap data, Commands run before kubeadm, and PostCommands after it.
	Files                  map[string]string
	Commands, PostCommands []string
	// Discovery is where kubeadm first asks, if not at the cluster's endpoint.
	Discovery string
	// Selector is the ByoMachine's, if it is to fit other hosts too.
	Selector string
}

// Claim creates a Machine of that name, which only h fits.
func (m *Management) Claim(h *Host, machine string, o MachineOptions) {
	m.T.Helper()
	m.OfferInstaller(h)
	written, labels, join := []map[string]string{}, "{}", "nodeRegistration: "+nodeRegistration
	for path, content := range o.Files {
		written = append(written, map[string]string{"path": path, "content": content})
	}
	if o.Discovery != "" {
		join += fmt.Sprintf(", discovery: {bootstrapToken: {apiServerEndpoint: %q}}", o.Discovery)
	}
	if o.ControlPlane {
		m.prepareControlPlane(h)
		labels, join = `{cluster.x-k8s.io/control-plane: ""}`, join+", controlPlane: {}"
	}
	selector := cmp.Or(o.Selector, "{matchLabels: {host: "+h.Name+"}}")
	list := func(commands []string) []byte { return value(json.Marshal(append([]string{}, commands...)))(m.T) }
	m.Apply(fmt.Sprintf(`
apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfig
metadata: {name: %[1]s}
spec: {joinConfiguration: {%[2]s}, files: %[3]s, preKubeadmCommands: %[4]s, postKubeadmCommands: %[9]s}
---
apiVersion: %[5]s
kind: ByoMachine
metadata: {name: %[1]s}
spec: {selector: %[6]s}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Machine
metadata: {name: %[1]s, labels: %[7]s}
spec:
  clusterName: lab
  version: v%[8]s
  bootstrap: {configRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta1, kind: KubeadmConfig, name: %[1]s}}
  infrastructureRef: {apiVersion: %[5]s, kind: ByoMachine, name: %[1]s}`,
		machine, join, value(json.Marshal(written))(m.T), list(o.Commands), infrastructureAPI, selector, labels, m.Version, list(o.PostCommands)))
}

// ClaimPausing is Claim, and runs a step once kubeadm has written kubelet's files, before anything else starts.
// Only BYOH's first try pauses, since nothing would end the pause of a later one.
func (m *Management) ClaimPausing(h *Host, machine string, o MachineOptions, atKubeletStart func()) {
	m.T.Helper()
	h.Run("rm -f /run/lab-paused")
	o.Commands = append(o.Commands, "[ -e /run/lab-paused ] || { systemctl stop kubelet; "+pauseKubelet+"; }")
	m.Claim(h, machine, o)
	Eventually(m.T, "kubeadm starts kubelet", func() bool { return h.Has("/run/lab-paused") })
	atKubeletStart()
	h.Run("rm /run/lab-pause")
}

// JoinConfig is a Machine whose bootstrap data has those settings for the agent.
func JoinConfig(settings string) MachineOptions {
	return MachineOptions{Files: map[string]string{JoinConfigPath: settings}}
}

// Deploy creates or changes a MachineDeployment of one worker, on hosts with the label pool=name. Another revision rolls it.
func (m *Management) Deploy(name, bootstrapTemplate, revision string) {
	m.T.Helper()
	m.Kubectl("patch kubeadmconfigtemplate " + bootstrapTemplate + ` --type merge -p '{"spec": {"template": {"spec": {"joinConfiguration": {"nodeRegistration": ` + nodeRegistration + `}}}}}'`)
	m.Apply(fmt.Sprintf(`
apiVersion: %[2]s
kind: ByoMachineTemplate
metadata: {name: %[1]s-%[3]s}
spec: {template: {spec: {selector: {matchLabels: {pool: %[1]s}}}}}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata: {name: %[1]s}
spec:
  clusterName: lab
  replicas: 1
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector: {matchLabels: {cluster.x-k8s.io/deployment-name: %[1]s}}
  template:
    metadata: {labels: {cluster.x-k8s.io/deployment-name: %[1]s}}
    spec:
      clusterName: lab
      version: v%[4]s
      bootstrap: {configRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta1, kind: KubeadmConfigTemplate, name: %[5]s}}
      infrastructureRef: {apiVersion: %[2]s, kind: ByoMachineTemplate, name: %[1]s-%[3]s}`, name, infrastructureAPI, revision, m.Version, bootstrapTemplate))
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
