//go:build long

package e2e

import (
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

func TestBottlerocketFaults(t *testing.T) {
	runOnBottlerocket(t, bottlerocketCluster(t, 1), map[string]scenario{
		"br-latch-renewed": latchIsRenewedWithFail,
		"br-latch-lost":    latchGoesWithoutItsContainer,
		"br-latch-reboot":  rebootTakesTheLatch,
		"br-no-certs":      etcdThatCannotBeSeenIsNotAwaited,
		"br-bad-token":     refusedTokenIsNamedAfterTheDeadline,
		"br-reminder":      consoleRepeatsTheHold,
		"eks-warm-pool":    holdBeginsAfterTheWarmPool,
		"eks-snapshot":     copiedMarker("aws:///us-west-2a/i-0123456789abcdef0"),
		"eks-old-snapshot": copiedMarker(""),
		"eks-wrong-id":     anotherInstancesIDIsRefused,
		"eks-dropped":      droppedStandaloneModeIsNamed,
		"eks-unmapped":     unmappedRoleIsNamed,
		"eksa-first":       flowIsNotHeld("ControlPlaneInit"),
		"eksa-etcd":        flowIsNotHeld("EtcdadmJoin"),
		"eksa-deadline":    releasedAnyway("hold: {timeout: 20s}", "true", "released by its deadline"),
		"eksa-bad-config":  releasedAnyway("hold: {timeout: soon}", "", "hold.timeout"),
		"eksa-killed":      releasedAnyway(longWindow, "pkill -KILL -x nodegate", "signal: killed"),
		"eksa-frozen":      releasedAnyway("hold: {timeout: 20s}", "pkill -STOP -x nodegate", "the hold has failed"),
		"eksa-no-id":       releasedAnyway(tinyWindow+"\nhold: {timeout: 4s}\nproviderID: {provider: static, file: /none}", "", "IDSourceUnavailable"),
		"eksa-observed":    releasedAnyway(longWindow+"\n"+observe, "", "hold.mode is observe"),
		"eksa-id":          idIsSetBeforeTheCall,
		"eksa-reboot":      rebootBeginsTheJoinAgain,
		"eksa-reboot-cut":  callIsMadeIfTheJoinCannotBeginAgain,
		"br-api-deadline":  deadlineOutlastsTheAPI,
		"eks-auth-hangs":   hungAuthenticatorIsNotTheNetwork,
		"eksa-api-down":    callWaitsForTheAPI,
	})
}

// latched joins a host whose CNI does not work.
func latched(t *testing.T, c *lab.Cluster, w *lab.Host, config string) *lab.Bottlerocket {
	b := bottlerocket(t, c, w, tinyWindow+"\n"+config, nil)
	w.LeaveCNIConfig()
	c.CreatePod(w.Name)
	b.Start()
	c.InitializeNode(w.Name)
	c.PodStaysUnbound(w.Name)
	equal(t, "the latch", w.Has(lab.LatchPath), true)
	return b
}

func latchTimers(w *lab.Host) int {
	return strings.Count(w.Run("systemctl list-units --no-legend 'nodegate-latch-*'"), ".timer")
}

func latchGoesWithoutItsContainer(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := latched(t, c, w, "hold: {timeout: 60s}")
	w.Run("systemctl stop " + b.Unit + "; ! pgrep -x nodegate")
	equal(t, "the latch once the container is gone", w.Has(lab.LatchPath), true)
	c.AwaitCondition(w.Name, "Ready", yes)
	lab.Eventually(t, "nothing is left", func() bool { return !w.Has(lab.LatchPath) && !w.Has("/run/nodegate-latch.env") && latchTimers(w) == 0 })
}

func latchIsRenewedWithFail(t *testing.T, c *lab.Cluster, w *lab.Host) {
	latched(t, c, w, "hold: {timeout: 30s, onTimeout: fail}")
	lab.Throughout(t, 245*time.Second, "the latch outlasts its first timer", func() bool { return w.Has(lab.LatchPath) })
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
	equal(t, "timers", latchTimers(w), 0)
}

func rebootTakesTheLatch(t *testing.T, c *lab.Cluster, w *lab.Host) {
	latched(t, c, w, "")
	w.Reboot()
	w.AwaitPhase("HoldingScheduling")
	equal(t, "the latch", w.Has(lab.LatchPath), false)
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
}

func etcdThatCannotBeSeenIsNotAwaited(t *testing.T, c *lab.Cluster, w *lab.Host) {
	bottlerocket(t, c, w, tinyWindow, asControlPlane(c.ControlPlaneFiles("manifest", "/var/lib/pki"))).Start()
	registeredAsBottlerocket(t, c, w)
	contains(t, "the warning", w.AwaitReason("EtcdNotVisible").Message, "/var/lib/pki/etcd/ca.crt")
	passedItsChecks(t, w)
}

func refusedTokenIsNamedAfterTheDeadline(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := bottlerocket(t, c, w, tinyWindow+"\nhold: {timeout: 4s}", map[string]string{"kubernetes.bootstrap-token": "zzzzzz.0123456789abcdef"})
	b.Start()
	lab.Eventually(t, "kubelet is released", func() bool { return strings.Contains(w.KubeletArgs(), "--kubeconfig") })
	c.StaysUnregistered(w.Name, 5*time.Second)
	noBetterAlone(t, true, "there is no Node, and nothing says why")
	contains(t, "the remedy", w.AwaitReason("Unauthorized").Remedy, "bootstrap-token")
	causeIsNamedAfterTheRelease(t, w, "Unauthorized")
}

func causeIsNamedAfterTheRelease(t *testing.T, w *lab.Host, reason string) {
	t.Helper()
	lab.Eventually(t, "the summary names "+reason, func() bool {
		s := w.Status()
		return s.Phase == "HoldingScheduling" && strings.Contains(s.Summary, reason)
	})
}

func deadlineOutlastsTheAPI(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := bottlerocket(t, c, w, "apiserver: {stableFor: 8s}\nhold: {timeout: 10s}", nil)
	w.Break(lab.Refuse)
	b.Start()
	awaitServed(t, w, "ConnectionRefused")
	w.Run("systemctl stop apiserver")
	withAgent(func() {
		lab.Eventually(t, "the release fails", func() bool { return strings.Contains(b.Console(), "ReleaseFailed") })
	})
	w.Run("systemctl start apiserver")
	w.Heal()
	registeredAsBottlerocket(t, c, w)
	contains(t, "the console", b.Console(), "released by its deadline")
	equal(t, "holds that failed", w.Metric(`nodegate_holds_total{hold="registration",outcome="Failed"}`), 0)
}

func hungAuthenticatorIsNotTheNetwork(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := onEKS(t, c, w, nodeGroup(t), "apiserver: {stableFor: 25s}\n", lab.FirstBoot{})
	w.Run("rm " + lab.RoleFile + "; mkfifo " + lab.RoleFile)
	b.Start()
	c.StaysUnregistered(w.Name, 5*time.Second)
	noBetterAlone(t, true, "there is no Node, and nothing says why")
	contains(t, "the remedy", w.AwaitReason("NodeNotVisible").Remedy, "aws-iam-authenticator")
	causeIsNamedAfterTheRelease(t, w, "credential plugin")
	passedItsChecks(t, w)
}

func consoleRepeatsTheHold(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := bottlerocket(t, c, w, tinyWindow, nil)
	w.Break(lab.Refuse)
	b.Start()
	c.StaysUnregistered(w.Name, 5*time.Second)
	noBetterAlone(t, true, "there is no Node, and nothing says why")
	lab.Eventually(t, "the console repeats the cause and its remedy", func() bool {
		return strings.Contains(b.Console(), "(ConnectionRefused); remedy: Start the apiserver")
	})
}

func nodeGroup(t *testing.T) string { return readExample(t, "managed-node-group.toml") }

func holdBeginsAfterTheWarmPool(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := onEKS(t, c, w, nodeGroup(t), "apiserver: {stableFor: 2s}\n", lab.FirstBoot{
		Settings: map[string]string{"autoscaling.should-wait": "true"}, Files: map[string]string{lab.WarmedFile: ""},
	})
	b.Start()
	withAgent(func() { w.AwaitPhase("Idle") })
	lab.Throughout(t, 6*time.Second, "nothing is released in the pool", func() bool { return b.Calls(commits) == 0 })
	w.LeaveCNIConfig()
	c.CreatePod(w.Name)
	w.Break(lab.Refuse)
	w.Run("rm " + lab.WarmedFile)
	awaitServed(t, w, "ConnectionRefused")
	w.Heal()
	c.InitializeNode(w.Name)
	c.PodStaysUnbound(w.Name)
	equal(t, "the latch", w.Has(lab.LatchPath), true)
}

// copiedMarker boots from a snapshot of the data volume of an instance that had joined.
func copiedMarker(owner string) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		const storage = "/local/host-containers/nodegate/"
		onEKS(t, c, w, nodeGroup(t), tinyWindow+"\n", lab.FirstBoot{Files: map[string]string{storage + "joined": owner, storage + "saw-standalone": owner}}).Start()
		equal(t, "the Node's ID", c.FirstEvent(w.Name).Object.Spec.ProviderID, awsID(w))
		worksAlone(t)
		passedItsChecks(t, w)
	}
}

func anotherInstancesIDIsRefused(t *testing.T, c *lab.Cluster, w *lab.Host) {
	const other = "aws:///us-west-2a/i-0123456789abcdef0"
	b := onEKS(t, c, w, nodeGroup(t), tinyWindow+"\n", lab.FirstBoot{Settings: map[string]string{"kubernetes.provider-id": other}})
	b.Start()
	c.StaysUnregistered(w.Name, 12*time.Second)
	contains(t, "the cause", w.AwaitReason("IDFromOtherHost").Message, other, awsID(w))
	equal(t, "writes", b.Calls("PATCH"), 0)
}

func droppedStandaloneModeIsNamed(t *testing.T, c *lab.Cluster, w *lab.Host) {
	onEKS(t, c, w, throughKarpenter(nodeGroup(t)), "", lab.FirstBoot{}).Start()
	c.FirstEvent(w.Name)
	worksAlone(t)
	contains(t, "the remedy", w.AwaitReason("NotStandalone").Remedy, "--karpenter")
	c.AwaitCondition(w.Name, "NodegateProviderIDValid", yes)
}

func unmappedRoleIsNamed(t *testing.T, c *lab.Cluster, w *lab.Host) {
	onEKS(t, c, w, nodeGroup(t), tinyWindow+"\nhold: {timeout: 4s}\n", lab.FirstBoot{Files: map[string]string{lab.RoleFile: lab.UnmappedRole}}).Start()
	c.StaysUnregistered(w.Name, 5*time.Second)
	noBetterAlone(t, true, "there is no Node, and nothing says why")
	contains(t, "the remedy", w.AwaitReason("Unauthorized").Remedy, "access entry")
	causeIsNamedAfterTheRelease(t, w, "Unauthorized")
	w.Write(lab.RoleFile, w.Name)
	c.FirstEvent(w.Name)
}

func flowIsNotHeld(flow string) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		b := onEKSA(c, w, flow, longWindow)
		b.Start()
		bootstrapEnds(t, b)
		worksAlone(t)
		equal(t, "the console", strings.Contains(b.Console(), "holding"), false)
		equal(t, "kubelet is standalone", b.Setting("kubernetes.standalone-mode") == "true", flow == "EtcdadmJoin")
	}
}

// releasedAnyway checks that the call is made, whatever has become of the hold.
func releasedAnyway(config, interfere, says string) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		b := onEKSA(c, w, "WorkerJoin", config)
		b.Start()
		if interfere != "" && !lab.WithoutAgent {
			cutOffDuringTheHold(t, w)
			w.Run(interfere)
		}
		lab.Eventually(t, "the call is made", func() bool { return b.Setting("kubernetes.standalone-mode") == "false" })
		w.Heal()
		c.FirstEvent(w.Name)
		worksAlone(t)
		contains(t, "the console", b.Console(), says)
	}
}

func idIsSetBeforeTheCall(t *testing.T, c *lab.Cluster, w *lab.Host) {
	onEKSA(c, w, "WorkerJoin", tinyWindow+"\nproviderID: {provider: static, value: '"+idOf(w)+"'}").Start()
	registeredAsBottlerocket(t, c, w)
}

// cutOffDuringTheHold waits for the hold, since kubeadm-bootstrap does not get that far without the cluster.
func cutOffDuringTheHold(t *testing.T, w *lab.Host) {
	t.Helper()
	awaitServed(t, w, "Settling")
	w.Break(lab.Refuse)
	awaitServed(t, w, "ConnectionRefused")
}

// rebootAtTheCall reboots during the hold, which is the moment at which the stock image has just made its call.
func rebootAtTheCall(t *testing.T, c *lab.Cluster, w *lab.Host) *lab.Bottlerocket {
	b := onEKSA(c, w, "WorkerJoin", "")
	b.Start()
	lab.Eventually(t, "the call is made or held", func() bool {
		return b.Calls(commits) > 0 || w.Status().Phase == "HoldingRegistration"
	})
	w.Break(lab.Refuse)
	w.Reboot()
	return b
}

func rebootBeginsTheJoinAgain(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := rebootAtTheCall(t, c, w)
	w.Heal()
	c.FirstEvent(w.Name)
	worksAlone(t)
	contains(t, "the console", b.Console(), "its checks passed")
}

func callIsMadeIfTheJoinCannotBeginAgain(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := rebootAtTheCall(t, c, w)
	withAgent(func() { bootstrapEnds(t, b) })
	w.Heal()
	c.FirstEvent(w.Name)
	worksAlone(t)
	contains(t, "the console", b.Console(), "the call that was held before is made now")
	equal(t, "the token in the container's storage", w.OK("grep -rq "+lab.Token+" /local/host-containers/kubeadm-bootstrap/nodegate"), false)
}

func callWaitsForTheAPI(t *testing.T, c *lab.Cluster, w *lab.Host) {
	b := onEKSA(c, w, "WorkerJoin", "apiserver: {stableFor: 12s}\nhold: {timeout: 15s}")
	b.Start()
	withAgent(func() {
		cutOffDuringTheHold(t, w)
		w.Run("systemctl stop apiserver")
		lab.Eventually(t, "the hold is over", func() bool { return strings.Contains(b.Console(), "the hold has failed") })
		w.Run("sleep 3; systemctl start apiserver")
	})
	w.Heal()
	c.FirstEvent(w.Name)
	bootstrapEnds(t, b)
	worksAlone(t)
}
