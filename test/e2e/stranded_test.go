package e2e

import (
	"strings"
	"testing"

	"nodegate/test/lab"
)

// These scenarios of TestUntidyHosts are about holds that could be left with nothing to end them.

// joinHeld ends with a scheduling hold on. Its control shows that the pod is bound without one.
func joinHeld(t *testing.T, c *lab.Cluster, w *lab.Host, config ...string) {
	t.Helper()
	w.InstallAgent(append(config, tinyWindow)...)
	w.LeaveCNIConfig()
	c.CreatePod(w.Name)
	c.Join(w)
	if lab.WithoutAgent {
		c.AwaitPodBound(w.Name)
		worksAlone(t)
	}
	c.AwaitSchedulingHold(w.Name)
}

const shortDeadline = "hold: {timeout: 15s}"

func holdEndsWithTheDaemonDisabled(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinHeld(t, c, w, shortDeadline)
	w.Run("systemctl disable --now nodegate")
	c.AwaitPodBound(w.Name)
	lab.Eventually(t, "nothing of the agent runs", func() bool { return !w.OK("pgrep -x nodegate") })
	contains(t, "the guard's journal", w.Journal("nodegate-guard"), "released by its deadline")
}

func holdEndsWithTheDaemonMaskedOverAReboot(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinHeld(t, c, w)
	stopDaemon(w)
	w.Reboot()
	c.PodStaysUnbound(w.Name)
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
}

// holdEndsDespite disables the daemon during a hold, and then runs a script.
func holdEndsDespite(script string, reboot bool) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		joinHeld(t, c, w, shortDeadline)
		awaitGuard(t, w)
		w.Run("systemctl disable --now nodegate; " + script)
		if reboot {
			w.Reboot()
		}
		c.AwaitPodBound(w.Name)
	}
}

func holdOfAnEarlierJoinEndsWithTheDaemonMasked(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinHeld(t, c, w)
	w.Reset()
	c.MarkUnreachable(w.Name)
	stopDaemon(w)
	w.InstallCNI()
	c.Join(w)
	c.AwaitPodRunning(w.Name)
}

func holdOutlastsALateMount(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinHeld(t, c, w)
	w.Write(dropIns+"05-mount.conf", lab.Service("ExecStartPre=/bin/sleep 5", "ExecStartPre=/bin/mount --bind /srv/kubelet /var/lib/kubelet"))
	w.Run("systemctl stop nodegate kubelet; pkill -STOP -x nodegate; cp -a /var/lib/kubelet /srv; rm -rf /var/lib/kubelet/*")
	w.Reboot()
	w.AwaitReason("CNIPluginMissing")
	c.PodStaysUnbound(w.Name)
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
	lab.Eventually(t, "the hold has its outcome", func() bool { return w.Status().Latest("SchedulingHoldPassed").Reason != "" })
}

func holdEndsOnARenamedHost(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinHeld(t, c, w, shortDeadline)
	w.Run("hostname another-name; echo 0123456789abcdef0123456789abcdef >/etc/machine-id; systemctl restart nodegate")
	c.AwaitPodBound(w.Name)
	contains(t, "the reason", w.AwaitReason("HostNameChanged").Message, "from renamed-held to another-name")
}

func releaseAndRemovalWorkOnAFullDisk(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.Run("mkdir /var/lib/nodegate; mount -t tmpfs -o size=256k tmpfs /var/lib/nodegate")
	joinHeld(t, c, w)
	// The link keeps the end of the latch from freeing a block.
	w.Run("cd /var/lib/nodegate; ln latch.env kept; cat /dev/zero >filler || true")
	contains(t, "release", w.Run("nodegate release"), "Released the scheduling hold")
	w.AwaitReason("StateUnavailable")
	w.Run("systemctl restart nodegate")
	c.AwaitPodBound(w.Name)
	w.Run("dpkg --remove nodegate")
	equal(t, unavailable, c.Condition(w.Name, unavailable).Status, no)
}

func releaseWorksWithTheDaemonFrozen(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinHeld(t, c, w)
	w.Run("pkill -STOP -x nodegate")
	contains(t, "release", w.Run("nodegate release"), "Released the scheduling hold")
	equal(t, unavailable, c.Condition(w.Name, unavailable).Status, no)
}

func deadlineSaysHowToEndTheHold(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinHeld(t, c, w, shortDeadline)
	w.Break(lab.Refuse)
	command := kubectlPatch.FindString(w.AwaitReason("HoldNotLifted").Message)
	contains(t, "the journal", w.Journal("nodegate"), command)
	follow(c, w, command)
	equal(t, unavailable, c.Condition(w.Name, unavailable).Status, "")
}

func purgeStopsTheDaemonDespitePolicy(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinHeld(t, c, w)
	w.Write("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n")
	w.Run("chmod +x /usr/sbin/policy-rc.d; dpkg --purge nodegate")
	c.AwaitPodBound(w.Name)
	equal(t, "what still runs of the agent", strings.TrimSpace(w.Run("pgrep -ax nodegate || true")), "")
}

// removalStopsEveryUnit runs the rpm's script on the deb's files, so that one host does for all three packages.
func removalStopsEveryUnit(t *testing.T, c *lab.Cluster, w *lab.Host) {
	stopsEveryUnit := func(remove string) {
		w.Run("systemctl start nodegate; systemctl start --no-block nodegate-guard; " + remove)
		equal(t, "the units that outlive `"+remove+"`", w.Run("systemctl list-units --no-legend --state=active,activating 'nodegate*'"), "")
	}
	joinHeld(t, c, w)
	w.Write("/opt/preun", shipped(t, "packaging/rpm/preun"))
	stopsEveryUnit("sh /opt/preun 0")
	stopsEveryUnit("dpkg --purge nodegate")
	tarball := tarballs(c)
	w.Run(tarball.install)
	stopsEveryUnit(tarball.remove)
	c.AwaitPodBound(w.Name)
}

func purgeFromARescueSystemEndsTheHold(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinHeld(t, c, w)
	w.Run("pkill -STOP -x nodegate; unshare -m sh -ec 'mount -t tmpfs tmpfs /run; dpkg --purge nodegate'")
	w.Reboot()
	c.AwaitPodBound(w.Name)
}
