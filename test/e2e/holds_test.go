package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodegate/test/lab"
)

func TestHolds(t *testing.T) {
	runScenarios(t, sharedCluster(t), map[string]scenario{
		"deadline-release": deadlineReleasesBothHolds,
		"deadline-fail":    deadlineFailsTheJoin,
		"fail-scheduling":  failPolicyKeepsTheSchedulingHold,
		"manual":           releaseEndsEachHold,
		"joined":           joinedKubeletIsNeverHeld,
		"bad-config":       badConfigFailsClosedUntilFixed,
		"ahead":            windowRunsAheadOfTheJoin,
		"cni-writes":       whatACNIWritesStays,
		"contended":        conditionIsSetOnANodeThatKeepsChanging,
		"cni-first":        conditionGivesWayToACNIThatWritesFirst,
		"watchdog":         watchdogRestartsAFrozenDaemon,
	})
}

func deadlineReleasesBothHolds(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent("apiserver: {stableFor: 5s}", "hold: {timeout: 10s}")
	w.LeaveCNIConfig()
	c.CreatePod(w.Name)
	join := c.StartJoin(w, broken(w, lab.Refuse))
	c.StaysUnregistered(w.Name, 3*time.Second)
	withAgent(func() {
		w.Run("systemctl restart nodegate; pkill -KILL -f '^/usr/bin/nodegate wait'") // neither resets the deadline

		lab.Eventually(t, "the deadline releases kubelet", func() bool { return w.Status().Latest("RegistrationHoldDeadline").Seconds > 0 })
		if held := w.Status().Latest("RegistrationHoldDeadline").Seconds; held < 10 {
			t.Fatalf("released after %.1f s, before the deadline", held)
		}
		contains(t, "kubelet's journal", w.Journal("kubelet"), "released by its deadline", "still failing: endpoint")
	})
	w.Heal()
	join.Succeeds()
	registeredWithID(t, c, w.Name)

	c.AwaitSchedulingHold(w.Name)
	c.AwaitPodBound(w.Name)
	equal(t, "scheduling holds released by the deadline", w.Metric(`nodegate_holds_total{hold="scheduling",outcome="Deadline"}`), 1)
	lab.Eventually(t, "both are Warning Events", func() bool {
		events := slices.DeleteFunc(c.Events(w.Name), func(e corev1.Event) bool {
			return e.Type != "Warning" || !strings.HasSuffix(e.Reason, "HoldDeadline")
		})
		return len(events) == 2
	})
}

func deadlineFailsTheJoin(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow, "cni: {source: host}", "hold: {timeout: 4s, onTimeout: fail}")
	join := c.StartJoin(w, lab.JoinOptions{})
	join.Fails()
	c.StaysUnregistered(w.Name, time.Second)
	contains(t, "kubeadm's output", join.Output(), "nodegate: ending kubeadm", "CNIConfigMissing")
	lab.Eventually(t, "kubelet's journal says why", func() bool { return strings.Contains(w.Journal("kubelet"), "reached its deadline; cni") })

	// BYOH resets and tries again.
	w.Reset()
	w.InstallCNI()
	c.Join(w)
	registeredWithID(t, c, w.Name)
}

func failPolicyKeepsTheSchedulingHold(_ *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.LeaveCNIConfig()
	c.CreatePod(w.Name)
	c.Join(w)
	w.Configure(tinyWindow, "hold: {timeout: 2s, onTimeout: fail}")
	c.PodStaysUnbound(w.Name)
	c.PodStaysUnbound(w.Name)
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
}

func releaseEndsEachHold(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(longWindow)
	w.LeaveCNIConfig()
	c.CreatePod(w.Name)
	join := c.StartJoin(w, lab.JoinOptions{})
	c.StaysUnregistered(w.Name, 5*time.Second)
	w.AwaitPhase("HoldingRegistration")

	const asNobody = "setpriv --reuid 65534 --regid 65534 --clear-groups "
	out, err := w.Try(asNobody + "nodegate release")
	if err == nil || !strings.Contains(out, "only root") {
		t.Fatalf("nobody's release: %v: %s", err, out)
	}
	contains(t, "nobody's status", w.Run(asNobody+"nodegate status"), "HoldingRegistration")
	contains(t, "status --watch", w.Run("timeout 2 nodegate status --watch || true"), "[", "] ", "of 4m0s")

	contains(t, "release", w.Run("nodegate release"), "Released the registration hold")
	join.Succeeds()
	registeredWithID(t, c, w.Name)
	c.PodStaysUnbound(w.Name)

	stopDaemon(w)
	contains(t, "release", w.Run("nodegate release"), "Released the scheduling hold")
	equal(t, unavailable, c.Condition(w.Name, unavailable).Status, no)
	c.AwaitPodBound(w.Name)
	contains(t, "release", w.Run("nodegate release"), "Nothing is held")
}

func joinedKubeletIsNeverHeld(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	c.Join(w)
	id := registeredWithID(t, c, w.Name)
	w.Configure(longWindow) // so that any hold would outlast the restart's limit
	restart := func(when string) {
		t.Helper()
		before := w.KubeletPID()
		if out, err := w.Try("timeout 60 systemctl restart kubelet"); err != nil || w.KubeletPID() == before || w.KubeletPID() == "0" {
			t.Fatalf("kubelet did not restart %s: %v %s", when, err, out)
		}
		equal(t, "whether kubelet has its ID "+when, strings.Contains(w.KubeletArgs(), id), true)
	}

	w.Break(lab.Drop)
	restart("with the cluster unreachable")
	w.Run("systemctl kill -s STOP nodegate")
	restart("with the daemon frozen")
	w.Run("systemctl kill -s CONT nodegate")
	stopDaemon(w)
	restart("with the daemon stopped")
	w.Write(lab.ConfigPath, "hold: [")
	restart("with the config broken")
	w.Write("/var/lib/nodegate/provider-id.json", "{")
	restart("with the record damaged")
	w.Run(`rm /usr/bin/nodegate; printf '#!/bin/sh\nexec sleep 600\n' >/usr/bin/nodegate; chmod +x /usr/bin/nodegate`)
	restart("with a binary that hangs")
	w.Run("rm /usr/bin/nodegate")
	restart("with no binary")
}

func badConfigFailsClosedUntilFixed(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.Configure("apiserver: {stableFor: 15}")
	join := c.StartJoin(w, lab.JoinOptions{})
	c.StaysUnregistered(w.Name, 5*time.Second)
	w.AwaitPhase("HoldingRegistration")
	lab.Eventually(t, "kubelet's journal names the file and the key", func() bool {
		return strings.Contains(w.Journal("kubelet"), lab.ConfigPath+": line 1: apiserver.stableFor: 15 has no unit")
	})
	w.Configure(tinyWindow)
	join.Succeeds()
	registeredWithID(t, c, w.Name)
}

func windowRunsAheadOfTheJoin(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent("apiserver: {stableFor: 10s, probeInterval: 2s, probeTimeout: 5s, endpoint: " + c.Endpoint + "}")
	withAgent(func() {
		lab.Eventually(t, "the window fills", func() bool { return w.Metric("nodegate_window_stable_seconds") == 10 })
		equal(t, "the phase", w.Status().Phase, "Idle")
	})
	c.Join(w)
	registeredWithID(t, c, w.Name)
	if held := w.Status().Latest("RegistrationHoldPassed").Seconds; held >= 10 {
		t.Fatalf("held for %.1f s, a whole window, though it was full already", held)
	}
}

func watchdogRestartsAFrozenDaemon(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.LeaveCNIConfig()
	c.Join(w)
	c.AwaitSchedulingHold(w.Name)
	w.Run("systemctl kill -s STOP nodegate")
	w.InstallCNI()
	c.AwaitCondition(w.Name, unavailable, no)
	contains(t, "the journal", w.Journal("nodegate"), "Watchdog timeout")
}
