//go:build long

package e2e

import (
	"fmt"
	"testing"
	"time"

	"nodegate/test/lab"
)

// TestVM has what takes a kernel of the host's own: Debian 13's systemd on cgroup v2, DMI, and a clock that can be set.
func TestVM(t *testing.T) {
	c := newCluster(t)
	deb := debs(c)
	for name, scenario := range map[string]scenario{
		"debian-13":   installedUpgradedRemovedPurged(deb, 45*time.Second),
		"copied-disk": copiedDiskDiffersOnlyInDMI,
		"clock-steps": clockStepsEndNoHold,
		"clock-lost":  latchGoesAfterABootInThePast,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := c.For(t)
			w := c.BootVM(name)
			equal(t, "the cgroup file system", w.Run("stat -fc %T /sys/fs/cgroup"), "cgroup2fs")
			t.Log("booted", w.Run("uname -r; systemctl --version | head -n 1"))
			scenario(t, c, w)
		})
	}
}

// copiedDiskDiffersOnlyInDMI is the worst case: the copy has the original's name and its /etc/machine-id.
func copiedDiskDiffersOnlyInDMI(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	c.Join(w)
	machineID := w.Run("sync; cat /etc/machine-id")
	twin, _ := copyGetsAnIDOfItsOwn(t, c, w) // this boot may be too slow for the 2 s that a joined kubelet waits
	equal(t, "the copy's machine ID", twin.Run("cat /etc/machine-id"), machineID)

	twin.Reset()
	lab.Eventually(t, "the record is set aside", func() bool { return !twin.Has("/var/lib/nodegate/provider-id.json") })
	for _, provider := range []string{"vsphere", "nutanix"} {
		twin.Configure("providerID: {provider: " + provider + "}")
		equal(t, "the ID from DMI", twin.Run("nodegate provider-id"), provider+"://"+twin.UUID())
	}
}

func setClock(w *lab.Host, offset time.Duration) {
	w.Run(fmt.Sprint("date -s @", time.Now().Add(offset).Unix()))
}

// clockStepsEndNoHold steps the clock beyond the window, the deadline and the latch's limit, and to before the cluster's certificates.
func clockStepsEndNoHold(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(longWindow)
	w.LeaveCNIConfig()
	c.CreatePod(w.Name)
	join := c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() {}})
	withAgent(func() { w.AwaitReason("Settling") })
	setClock(w, time.Hour)
	c.StaysUnregistered(w.Name, 30*time.Second)

	setClock(w, -48*time.Hour)
	w.Configure(tinyWindow, noCordon)
	contains(t, "the remedy", w.AwaitReason("ClockSkew").Remedy, "timedatectl")
	c.StaysUnregistered(w.Name, 5*time.Second)
	setClock(w, 0)
	join.Succeeds()
	registeredWithID(t, c, w.Name)
	passedItsChecks(t, w)

	c.AwaitSchedulingHold(w.Name)
	setClock(w, time.Hour)
	lab.Throughout(t, 15*time.Second, "the latch and the condition stay", func() bool {
		return w.Has(lab.LatchPath) && c.Condition(w.Name, unavailable).Status == yes
	})
	c.PodStaysUnbound(w.Name)
	setClock(w, 0)
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
	if hold := w.Status().Latest("SchedulingHoldPassed"); hold.Reason == "" || hold.Seconds > 1800 {
		t.Fatalf("the scheduling hold ended as %+v", hold)
	}
}

// noCordon keeps the latch in place on a machine that is too slow to look at it within 20 s.
const noCordon = "hold: {cordon: false}"

// latchGoesAfterABootInThePast is a host whose clock has no battery, and that loses its power, and the agent, during the hold.
func latchGoesAfterABootInThePast(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinHeld(t, c, w, "hold: {timeout: 90s, cordon: false}")
	w.Run("mv /usr/bin/nodegate /root; sync")
	w.SetHardwareClock(time.Now().AddDate(0, -1, 0))
	w.Reboot()
	equal(t, "whether the latch has outlasted the reboot", w.Has(lab.LatchPath), true)
	w.Run(`test $(date +%s) -lt ` + fmt.Sprint(time.Now().AddDate(0, 0, -20).Unix()))
	lab.Eventually(t, "the latch goes", func() bool { return !w.Has(lab.LatchPath) })

	w.Run("mv /root/nodegate /usr/bin")
	w.AwaitReason("ClockSkew")
	setClock(w, 0)
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
}
