package e2e

import (
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

func TestReuse(t *testing.T) {
	runScenarios(t, sharedCluster(t), map[string]scenario{
		"same-id":    leftoverNodeWithTheSameID,
		"adopted":    leftoverNodeWithAnotherBYOHID,
		"conflict":   leftoverNodeWithAnotherProvidersID,
		"no-id":      leftoverNodeWithoutAnID,
		"given":      operatorsOwnIDIsKept,
		"cloned":     clonedDiskNeverTakesTheOriginalsID,
		"renamed":    renamedHostGetsANewID,
		"purged":     byohPurgesAndReinstalls,
		"live":       liveNodeJoinsAgain,
		"moved":      leftoversAreMovedAside,
		"rebooted":   rebootIsJudgedAfresh,
		"latecomer":  installedOnAJoinedNodeAndUpgraded,
		"rotated":    followsCertificateRotation,
		"travelling": rejoinsAnotherCluster,
	})
}

func awaitKubeletOn(t *testing.T, c *lab.Cluster, w *lab.Host) {
	t.Helper()
	lab.Eventually(t, "kubelet has taken the Node over", func() bool { return c.Node(w.Name).Status.NodeInfo.BootID != "" })
}

func leftoverNodeWithTheSameID(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.LeaveCNIConfig()
	id, _ := w.Try("nodegate provider-id")
	c.CreateNode(w.Name, id)
	// What the last tenant's CNI wrote says nothing about this join. A Node whose kubelet is gone is also Ready=Unknown.
	// Without that condition it would have no taint at all, and take pods before the new kubelet had reported anything.
	c.Must("PATCH", "/api/v1/nodes/"+w.Name+"/status", `{status: {conditions: [
		{type: Ready, status: Unknown, reason: NodeStatusUnknown, lastHeartbeatTime: "2020-01-01T00:00:00Z"},
		{type: NetworkUnavailable, status: "False", reason: CalicoIsUp, lastHeartbeatTime: "2020-01-01T00:00:00Z"}]}}`)
	c.CreatePod(w.Name)
	c.Join(w)
	c.PodStaysUnbound(w.Name)
	kubeletHasID(t, w, id)
}

func leftoverNodeWithAnotherBYOHID(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	c.CreateNode(w.Name, "byoh://adopted/x7k2p9")
	c.Join(w)
	kubeletHasID(t, w, "byoh://adopted/x7k2p9")
	contains(t, "kubelet's journal", w.Journal("kubelet"), "IDAdopted")
	equal(t, "provider-id", w.Run("nodegate provider-id"), "byoh://adopted/x7k2p9")
}

func leftoverNodeWithAnotherProvidersID(t *testing.T, c *lab.Cluster, w *lab.Host) {
	const other = "vsphere://420e3f74-ea84-f9a2-7736-6106bb5dbf6b"
	w.InstallAgent(tinyWindow, "hold: {timeout: 3s}")
	c.CreateNode(w.Name, other)
	join := c.StartJoin(w, lab.JoinOptions{})
	keptOffTheOldNode(t, c, w.Name) // deadline or not
	conflict := w.AwaitReason("IDConflict")
	contains(t, "the reason", conflict.Message, other, "byoh://conflict/", "kubectl delete node conflict")
	if out, err := w.Try("nodegate release"); err == nil {
		t.Fatalf("release overrode a conflict: %s", out)
	}

	c.DeleteNode(w.Name)
	join.Succeeds()
	lab.Eventually(t, "the new Node exists", func() bool { return c.Node(w.Name) != nil })
	contains(t, "its ID", c.Node(w.Name).Spec.ProviderID, "byoh://conflict/")
}

func leftoverNodeWithoutAnID(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	c.CreateNode(w.Name, "")
	c.Join(w)
	awaitKubeletOn(t, c, w)
	noBetterAlone(t, c.Node(w.Name).Spec.ProviderID == "", "the Node has no providerID, and nothing says so")
	c.AwaitCondition(w.Name, "NodegateProviderIDValid", no)
	contains(t, "the warning", w.AwaitReason("NodeHasNoID").Message, "will not fill")
	equal(t, "the Node's ID, which nobody may patch", c.Node(w.Name).Spec.ProviderID, "")
}

func operatorsOwnIDIsKept(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.Write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--provider-id=PROVIDER_ID\n")
	join := c.StartJoin(w, lab.JoinOptions{})
	c.StaysUnregistered(w.Name, 5*time.Second)
	w.AwaitReason("IDMalformed")
	w.Write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--provider-id=acme://rack1/given\n")
	join.Succeeds()
	equal(t, "the Node's first ID", c.FirstEvent(w.Name).Object.Spec.ProviderID, "acme://rack1/given")
	equal(t, "provider-id", w.Run("nodegate provider-id"), "acme://rack1/given")
	equal(t, "the number of --provider-id flags", strings.Count(w.KubeletArgs(), "--provider-id"), 1)
}

func clonedDiskNeverTakesTheOriginalsID(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	c.Join(w)
	if _, startedWithID := copyGetsAnIDOfItsOwn(t, c, w); startedWithID {
		t.Fatal("the copy's kubelet was given the original's ID")
	}
}

// copyGetsAnIDOfItsOwn boots a copy of a node in its place, and joins that again.
func copyGetsAnIDOfItsOwn(t *testing.T, c *lab.Cluster, w *lab.Host) (twin *lab.Host, startedWithID bool) {
	original := registeredWithID(t, c, w.Name)
	w.PowerOff()

	twin = w.Clone(w.Name) // the worst case: it has the same name too
	twin.AwaitReason("IDFromOtherHost")
	if startedWithID = strings.Contains(twin.KubeletArgs(), original); startedWithID {
		lab.Eventually(t, "the status says that kubelet has that ID", func() bool {
			return strings.Contains(twin.Status().Because("IDFromOtherHost").Message, "kubelet runs with it")
		})
		lab.Eventually(t, "a restart of kubelet takes that ID away", func() bool {
			twin.Run("systemctl restart kubelet")
			return !strings.Contains(twin.KubeletArgs(), original)
		})
	}
	twin.Reset()
	join := c.StartJoin(twin, lab.JoinOptions{})
	contains(t, "the reason", twin.AwaitReason("IDConflict").Message, original)
	c.DeleteNode(w.Name)
	join.Succeeds()
	lab.Eventually(t, "the copy registers", func() bool { return c.Node(w.Name) != nil })
	if id := c.Node(w.Name).Spec.ProviderID; id == original || !strings.HasPrefix(id, "byoh://"+w.Name+"/") {
		t.Fatalf("the copy registered as %q, and the original was %q", id, original)
	}
	return twin, startedWithID
}

func renamedHostGetsANewID(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	c.Join(w)
	registeredWithID(t, c, w.Name)
	w.Reset()
	w.Run("hostname renamed-again")
	w.LeaveCNIConfig()
	c.Join(w)
	registeredWithID(t, c, "renamed-again")
	c.AwaitSchedulingHold("renamed-again") // the daemon has followed the name
}

func byohPurgesAndReinstalls(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	c.Join(w)
	id := registeredWithID(t, c, w.Name)
	w.Reset()
	c.DeleteNode(w.Name)
	w.Run(`cp /etc/containerd/config.toml /root/; mv /opt/cni /root/cni; dpkg --purge kubelet containerd
		systemctl daemon-reload; rm -rf /etc/kubernetes /etc/cni`)
	w.AwaitPhase("Idle")

	w.Run(`dpkg -i /root/containerd.deb; mv /root/cni /opt/cni; cp /root/config.toml /etc/containerd/; systemctl restart containerd`)
	w.InstallKubelet()
	w.LeaveCNIConfig()
	c.CreatePod(w.Name)
	c.Join(w)
	c.PodStaysUnbound(w.Name)
	equal(t, "the ID after the reinstall", c.Node(w.Name).Spec.ProviderID, id)
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
}

func leftoversAreMovedAside(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow, "cni: {moveLeftovers: true}")
	w.LeaveCNIConfig()
	c.Join(w)
	if w.Has("/etc/cni/net.d/10-old.conflist") {
		lab.Symptom(t, "the runtime still has the last tenant's CNI config")
	}
	equal(t, "the config directory", w.Run("ls /etc/cni/net.d"), "00-00-nodegate.json\n10-old.conflist.nodegate-leftover")
	w.InstallCNI()
	w.AwaitPhase("Released")
	w.Reboot()
	w.AwaitPhase("Released")
	contains(t, "the config directory after a reboot", w.Run("ls /etc/cni/net.d"), "00-podnet.conflist\n")
}

// The usual cure for an expired certificate. Its old one is still there, as after a reset that failed half-way.
func liveNodeJoinsAgain(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.InstallCNI()
	c.CreatePod(w.Name)
	c.Join(w)
	registeredWithID(t, c, w.Name)
	c.AwaitPodRunning(w.Name)

	w.Configure(longWindow, "cni: {moveLeftovers: true}")
	w.Run("systemctl stop kubelet; rm /etc/kubernetes/kubelet.conf /etc/kubernetes/pki/ca.crt")
	c.MarkUnreachable(w.Name)
	join := c.StartJoin(w, lab.JoinOptions{})
	lab.Eventually(t, "the join is held, and the runtime has answered", func() bool {
		s := w.Status()
		return s.Phase == "HoldingRegistration" && s.Because("NotChecked").Name == ""
	})
	contains(t, "the release, with no scheduling hold to follow", w.Run("nodegate release"), "Released the registration hold.")
	join.Succeeds()
	w.AwaitPhase("Released")
	contains(t, "the config directory", w.Run("ls /etc/cni/net.d; echo end"), "00-podnet.conflist\n")
}

func rebootIsJudgedAfresh(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.InstallCNI()
	c.Join(w)
	registeredWithID(t, c, w.Name)
	c.AwaitCondition(w.Name, "NodegateCNIReady", yes)
	w.AwaitPhase("Released")
	breakAndReboot := func() {
		w.Run("systemctl stop nodegate; rm /etc/cni/net.d/00-podnet.conflist")
		w.LeaveCNIConfig()
		w.Reboot()
		c.AwaitCondition(w.Name, "NodegateCNIReady", no)
	}
	breakAndReboot()
	equal(t, "the phase", w.Status().Phase, "Released")
	if c.Condition(w.Name, unavailable).Status == yes {
		t.Fatal("held after a reboot, without hold.afterReboot")
	}

	w.InstallCNI()
	c.AwaitCondition(w.Name, "NodegateCNIReady", yes)
	w.Configure(tinyWindow, "hold: {afterReboot: true}")
	breakAndReboot()
	c.AwaitSchedulingHold(w.Name)
	w.InstallCNI()
	c.AwaitCondition(w.Name, unavailable, no)
}

func installedOnAJoinedNodeAndUpgraded(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.LeaveCNIConfig()
	c.Join(w)
	c.FirstEvent(w.Name)
	c.SetProviderID(w.Name, "byoh://latecomer/ab12cd")
	kubelet := w.KubeletPID()

	w.InstallAgent(longWindow, "hold: {afterReboot: true}")
	withAgent(func() {
		c.AwaitCondition(w.Name, "NodegateCNIReady", no)
		equal(t, "kubelet's PID", w.KubeletPID(), kubelet)
		lab.Eventually(t, "the Node's ID is recorded", func() bool { return w.OK("nodegate provider-id") })
	})
	w.Run("kubeadm upgrade node --ignore-preflight-errors=all; timeout 60 systemctl restart kubelet")
	worksAlone(t)
	kubeletHasNoID(t, w)
	equal(t, "the ID on record", w.Run("nodegate provider-id"), "byoh://latecomer/ab12cd")
	equal(t, "the phase", w.Status().Phase, "Released")
	neverUnavailable(t, c, w.Name)
}

func followsCertificateRotation(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	c.Join(w)
	registeredWithID(t, c, w.Name)
	c.AwaitCondition(w.Name, "NodegateCNIReady", no)

	// A certificate at the end of its life, which kubelet will replace.
	stopWithAShortCertificate(c, w, "20s")
	expired := time.After(21 * time.Second)
	w.Run("systemctl restart nodegate; systemctl start kubelet")
	lab.Eventually(t, "kubelet rotates", func() bool {
		// kubelet removes the old link before it puts the new one in its place.
		target, err := w.Try("readlink /var/lib/kubelet/pki/kubelet-client-current.pem")
		return err == nil && !strings.Contains(target, "short")
	})
	<-expired
	w.InstallCNI()
	c.AwaitCondition(w.Name, "NodegateCNIReady", yes)
}

func rejoinsAnotherCluster(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.InstallCNI()
	c.Join(w)
	id := registeredWithID(t, c, w.Name)
	w.AwaitPhase("Released")

	cp := c.Boot("elsewhere")
	other := c.Init(cp, lab.Options{Stacked: true, Endpoint: cp.IP + ":6443"})
	w.Reset()
	w.Run("rm /etc/cni/net.d/*")
	w.LeaveCNIConfig()
	other.CreatePod(w.Name)
	other.Join(w)
	equal(t, "the ID in the other cluster", registeredWithID(t, other, w.Name), id)
	other.PodStaysUnbound(w.Name)
}
