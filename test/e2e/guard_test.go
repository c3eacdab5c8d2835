package e2e

import (
	"testing"
	"time"

	"nodegate/test/lab"
)

func awaitGuard(t *testing.T, w *lab.Host) {
	t.Helper()
	lab.Eventually(t, "the guard runs", func() bool { return w.OK("systemctl is-active nodegate-guard") })
}

// holdOutlastsARestartOfTheGuard restarts it as needrestart does after a library's upgrade.
func holdOutlastsARestartOfTheGuard(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinHeld(t, c, w)
	awaitGuard(t, w)
	w.Run("systemctl restart nodegate-guard")
	c.PodStaysUnbound(w.Name)
	equal(t, "the phase", w.Status().Phase, "HoldingScheduling")
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
}

func stoppingTheGuardLeavesARegistrationHold(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(longWindow)
	c.StartJoin(w, lab.JoinOptions{})
	c.StaysUnregistered(w.Name, 4*time.Second)
	w.AwaitPhase("HoldingRegistration")
	w.Run("systemctl start nodegate-guard; sleep 1; systemctl stop kubelet; systemctl stop nodegate-guard; systemctl start --no-block kubelet")
	c.StaysUnregistered(w.Name, 4*time.Second)
	equal(t, "the phase", w.Status().Phase, "HoldingRegistration")
}

func guardTakesOverOnceTheBinaryIsBack(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinHeld(t, c, w)
	w.Run("systemctl mask --now nodegate; mv /usr/bin/nodegate /root")
	w.Reboot()
	awaitGuard(t, w)
	w.Run("sleep 1; mv /root/nodegate /usr/bin")
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
}
