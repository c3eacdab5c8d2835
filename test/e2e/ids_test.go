package e2e

import (
	"testing"
	"time"

	"nodegate/test/lab"
)

// These scenarios of TestUntidyHosts are about which IDs are accepted.

func liveTwinIsHeld(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	c.Join(w)
	c.AwaitCondition(w.Name, "Ready", no)
	boot := c.Node(w.Name).Status.NodeInfo.BootID

	twin := c.Boot(w.Name)
	twin.InstallAgent(tinyWindow)
	join := c.StartJoin(twin, lab.JoinOptions{})
	lab.Prevents(t, 12*time.Second, "two kubelets share one Node", func() bool { return c.Node(w.Name).Status.NodeInfo.BootID != boot })
	contains(t, "the reason", twin.AwaitReason("IDConflict").Message, "another machine", c.Node(w.Name).Spec.ProviderID)

	// Once the first machine is known to be gone, its Node is a leftover like any other.
	w.PowerOff()
	c.MarkUnreachable(w.Name)
	join.Succeeds()
	kubeletHasID(t, twin, c.Node(w.Name).Spec.ProviderID)
}

func unrenderedTemplateIsHeld(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.Write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--provider-id=proxmox://CI_MISSING_JINJA_VAR/instance_id\n")
	c.StartJoin(w, lab.JoinOptions{})
	c.StaysUnregistered(w.Name, 8*time.Second)
	contains(t, "the reason", w.AwaitReason("IDMalformed").Message, "CI_MISSING_JINJA_VAR")
}

func laterStepRenamesTheHost(t *testing.T, c *lab.Cluster, w *lab.Host) {
	lab.Layout{Files: map[string]string{"/etc/site-name": "asset42\n", dropIns + "override.conf": lab.Service("ExecStartPre=/bin/hostname -F /etc/site-name")}}.Apply(w)
	w.InstallAgent(tinyWindow)
	c.Join(w)
	c.FirstEvent("asset42")
	registeredWithID(t, c, "asset42") // BYOH refuses an ID that has the old name
}

// idOnAHungMountFailsTheStart has a FIFO whose writer is silent in place of the mount.
func idOnAHungMountFailsTheStart(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.Run("mkfifo /srv/id; systemd-run -q sh -c 'exec sleep 600 <>/srv/id'")
	w.InstallAgent(tinyWindow, "providerID: {provider: static, file: /srv/id}", "hold: {timeout: 15s, onTimeout: fail}")
	join := c.StartJoin(w, lab.JoinOptions{})
	join.Fails()
	contains(t, "kubeadm's output", join.Output(), "reached its deadline", "/srv/id does not answer")
}

func laterStepAddsACloudController(t *testing.T, c *lab.Cluster, w *lab.Host) {
	const step = `ExecStartPre=/bin/sed -i '/cloud-provider/! s/"$$/ --cloud-provider=external"/' `
	lab.Layout{Files: map[string]string{dropIns + "override.conf": lab.Service(step + flagsFile)}}.Apply(w)
	w.InstallAgent(tinyWindow)
	c.Join(w)
	c.FirstEvent(w.Name)
	c.SetProviderID(w.Name, "vsphere://4210aaaa-1111-2222-3333-444455556666")
	worksAlone(t)
	passedItsChecks(t, w)
}

func nodeMovesToACloudController(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	c.Join(w)
	c.FirstEvent(w.Name)
	w.Write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--cloud-provider=external\n")
	comesBackAs(t, c, w, func() { w.Run("systemctl restart kubelet") })
	c.Must("PATCH", "/api/v1/nodes/"+w.Name, `{spec: {providerID: "vsphere://4210aaaa-1111-2222-3333-444455556667", taints: []}}`)
	worksAlone(t)
	w.InstallCNI()
	c.AwaitCondition(w.Name, "NodegateCNIReady", yes)
	doctorExits(t, w, 0)
}

func operatorsIDOutlivesTheMachineID(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.Write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--provider-id=proxmox://pve1/107\n")
	w.InstallAgent(tinyWindow)
	c.Join(w)
	w.Reset()
	c.DeleteNode(w.Name)
	w.Write("/etc/machine-id", "0123456789abcdef0123456789abcdef\n")
	c.Join(w)
	kubeletHasID(t, w, "proxmox://pve1/107")
	worksAlone(t)
	passedItsChecks(t, w)
}

func anotherNodesIDIsReported(t *testing.T, c *lab.Cluster, w *lab.Host) {
	const wrong = "byoh://w9/abc123"
	c.Join(w)
	c.FirstEvent(w.Name)
	c.SetProviderID(w.Name, wrong)
	noBetterAlone(t, c.Node(w.Name).Spec.ProviderID == wrong, "the Node has an ID that BYOH refuses, and nothing says so")
	w.InstallCNI()
	w.InstallAgent()
	c.AwaitCondition(w.Name, "NodegateProviderIDValid", no)
	s, code := w.Doctor()
	equal(t, "doctor's exit code", code, 1)
	contains(t, "doctor's first check", s.Checks[0].Message, wrong)
}

// liveNodeBootstrapsAgain is the usual cure for an expired certificate, on a Node whose ID a controller has set.
// The host gets the agent before it loses its certificate if recorded is set, and otherwise after.
func liveNodeBootstrapsAgain(recorded bool) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		id := "metal://rack1/" + w.Name
		c.Join(w)
		c.FirstEvent(w.Name)
		c.SetProviderID(w.Name, id)
		if recorded {
			w.InstallAgent(tinyWindow)
			withAgent(func() {
				lab.Eventually(t, "the ID is on record", func() bool { return w.Has("/var/lib/nodegate/provider-id.json") })
			})
		}
		w.Run("systemctl stop kubelet; rm /var/lib/kubelet/pki/kubelet-client*")
		if !recorded {
			w.InstallAgent(tinyWindow)
		}
		w.Run(`cd /etc/kubernetes
			sed -e '/client-key/d' -e 's/client-certificate:.*/token: ` + lab.Token + `/' kubelet.conf >bootstrap-kubelet.conf
			rm kubelet.conf; systemctl start --no-block kubelet`)
		lab.Eventually(t, "kubelet has a new certificate", func() bool { return w.Has("/var/lib/kubelet/pki/kubelet-client-current.pem") })
		worksAlone(t)
		kubeletHasNoID(t, w)
		c.AwaitCondition(w.Name, "NodegateProviderIDValid", yes)
		equal(t, "the ID on record", w.Run("nodegate provider-id"), id)
	}
}

func unusualIDIsAccepted(t *testing.T, c *lab.Cluster, w *lab.Host) {
	const id = "azure:///subscriptions/1234/resourceGroups/edge(prod)/providers/Microsoft.Compute/virtualMachines/w1"
	joinsWithID(t, c, w, lab.Layout{Files: map[string]string{"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--provider-id=" + id + "\n"}},
		id, "providerID: {provider: none}")
}

func lostProviderIsReported(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent()
	withAgent(func() {
		for _, config := range []string{"", tinyWindow} {
			w.Write(lab.ConfigPath, config)
			contains(t, "validate", w.Run("nodegate validate"), "no providerID will be set")
			contains(t, "doctor", w.Run("nodegate doctor"), "warn", "no providerID will be set")
		}
	})
	c.Join(w)
	equal(t, "the Node's ID", c.FirstEvent(w.Name).Object.Spec.ProviderID, "")
	worksAlone(t)
}

func idInTheConfigOutlastsAPurge(t *testing.T, c *lab.Cluster, w *lab.Host) {
	lab.Layouts["wrapper"].Apply(w)
	w.InstallAgent(tinyWindow)
	c.Join(w)
	id := registeredWithID(t, c, w.Name)
	w.Run("dpkg --purge nodegate")
	w.InstallAgent(observe)
	again, _ := comesBackAs(t, c, w, func() { w.Run("systemctl restart kubelet") })
	equal(t, "the returned Node's ID", again, id)
}
