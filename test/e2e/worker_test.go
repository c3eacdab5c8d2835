package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodegate/test/lab"
)

func TestJoinWorker(t *testing.T) {
	runScenarios(t, sharedCluster(t), map[string]scenario{
		"flapping":    heldWhileTheEndpointFlaps,
		"flags":       registersWithItsIDAndTheOperatorsFlags,
		"leftover":    leftoverConfigKeepsPodsOff,
		"slow-daemon": configAheadOfItsDaemonKeepsPodsOff,
		"host-cni":    hostCNIHoldsRegistration,
		"no-daemon":   gatedWithTheDaemonStopped,
	})
}

func heldWhileTheEndpointFlaps(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent("apiserver: {stableFor: 5s}")
	join := c.StartJoin(w, broken(w, lab.Refuse))
	w.Flap(2500*time.Millisecond, 2*time.Second, lab.Refuse, lab.Hang, lab.Reset, lab.Drop)
	time.Sleep(2 * time.Second)
	w.Break(lab.Reset)
	c.StaysUnregistered(w.Name, time.Second)
	contains(t, "systemctl status", w.Run("systemctl show -P StatusText nodegate"), "holding registration", "endpoint")
	code, _ := w.Scrape("/readyz")
	equal(t, "/readyz during the hold", code, 503)
	code, _ = w.Scrape("/healthz")
	equal(t, "/healthz during the hold", code, 200)
	healed := time.Now()
	w.Heal()

	if waited := c.FirstEvent(w.Name).Seen.Sub(healed); waited < 5*time.Second {
		t.Fatalf("the Node appeared %s after the last fault, inside the window", waited)
	}
	join.Succeeds()
	contains(t, "the hold's record", w.Status().Latest("RegistrationHoldPassed").Message, "ConnectionRefused", "Timeout", "ConnectionReset")
	if lines := strings.Count(w.Journal("nodegate"), "\n"); lines > 50 {
		t.Fatalf("the daemon logged %d lines, which is more than there were changes", lines)
	}
}

func registersWithItsIDAndTheOperatorsFlags(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.Write("/etc/default/kubelet", `KUBELET_EXTRA_ARGS="--node-labels=rack=a1 --max-pods=77"`+"\n")
	c.StartJoin(w, lab.JoinOptions{CAPITaint: true}).Succeeds()

	id := registeredWithID(t, c, w.Name)
	equal(t, "provider-id", w.Run("nodegate provider-id"), id)
	node := c.Node(w.Name)
	var writers []string
	for _, entry := range node.ManagedFields {
		if strings.Contains(entry.FieldsV1.String(), `"f:providerID"`) {
			writers = append(writers, entry.Manager)
		}
	}
	equal(t, "the writers of providerID", strings.Join(writers, ","), "kubelet")
	equal(t, "the operator's label", node.Labels["rack"], "a1")
	if !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == lab.CAPITaint }) {
		t.Fatalf("Cluster API's taint is gone: %v", node.Spec.Taints)
	}

	w.Write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--max-pods=88\n")
	w.Run("systemctl restart kubelet; systemctl restart kubelet")
	lab.Eventually(t, "the edit takes effect", func() bool { return strings.Contains(w.KubeletArgs(), "--max-pods=88") })
	args := w.KubeletArgs()
	equal(t, "the number of --provider-id flags", strings.Count(args, "--provider-id="+id), 1)
	equal(t, "the number of --max-pods flags", strings.Count(args, "--max-pods"), 1)

	c.DeleteNode(w.Name)
	w.Run("systemctl restart kubelet")
	lab.Eventually(t, "the Node returns", func() bool { return c.Node(w.Name) != nil })
	equal(t, "the returned Node's ID", c.Node(w.Name).Spec.ProviderID, id)
	neverUnavailable(t, c, w.Name) // with no config at all, the not-ready taint is enough
}

func leftoverConfigKeepsPodsOff(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.LeaveCNIConfig()
	c.CreatePod(w.Name)
	c.Join(w)
	c.PodStaysUnbound(w.Name)
	contains(t, "the reason", w.AwaitReason("CNIPluginMissing").Message, "10-old.conflist", "long-gone")

	w.Run("systemctl restart nodegate kubelet")
	c.PodStaysUnbound(w.Name)
	equal(t, "the phase", w.Status().Phase, "HoldingScheduling")

	c.CNIDaemonSet(w.Name, lab.InstallBridge)
	c.AwaitPodRunning(w.Name)
	w.AwaitPhase("Released")
	c.AwaitCondition(w.Name, "NodegateCNIReady", yes)
	code, _ := w.Scrape("/readyz")
	equal(t, "/readyz after the hold", code, 200)

	// A CNI that breaks later is reported, not held.
	w.Run("rm /etc/cni/net.d/00-podnet.conflist")
	c.AwaitCondition(w.Name, "NodegateCNIReady", no)
	equal(t, unavailable, c.Condition(w.Name, unavailable).Status, no)
}

func configAheadOfItsDaemonKeepsPodsOff(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	c.CreatePod(w.Name)
	c.CNIDaemonSet(w.Name, lab.InstallDaemonCNI)
	c.Join(w)
	c.PodStaysUnbound(w.Name)
	contains(t, "the reason", w.AwaitReason("CNIDaemonNotReady").Message, "cilium.sock")

	w.Run("touch /run/lab-daemon")
	c.AwaitPodRunning(w.Name)
}

func hostCNIHoldsRegistration(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow, "cni: {source: host}")
	w.Run("mv /opt/cni/bin/host-local /root/")
	c.CreatePod(w.Name)
	join := c.StartJoin(w, lab.JoinOptions{})
	c.StaysUnregistered(w.Name, 5*time.Second)
	w.AwaitReason("CNIConfigMissing")

	w.Write("/etc/cni/net.d/00-podnet.conflist", lab.BridgeCNI[:40])
	w.AwaitReason("CNIConfigInvalid")
	w.InstallCNI()
	contains(t, "the reason", w.AwaitReason("CNIPluginMissing").Message, "host-local")
	c.StaysUnregistered(w.Name, 2*time.Second)

	w.Run("mv /root/host-local /opt/cni/bin/")
	join.Succeeds()
	c.AwaitPodRunning(w.Name)
}

func gatedWithTheDaemonStopped(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(shortWindow)
	stopDaemon(w)
	join := c.StartJoin(w, broken(w, lab.Reset))
	w.Flap(time.Second, 2*time.Second, lab.Reset, lab.Reset, lab.Reset)
	c.StaysUnregistered(w.Name, time.Second)
	join.Succeeds()
	registeredWithID(t, c, w.Name)
	contains(t, "kubelet's journal", w.Journal("kubelet"), "ConnectionReset", "remedy")
}
