package e2e

import (
	"flag"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"nodegate/test/lab"
)

var saveFixtures = flag.String("fixtures", "", "save the files that the released agent stores in each phase under this directory")

// TestUpgrade installs today's package over the released one.
func TestUpgrade(t *testing.T) {
	c := sharedCluster(t)
	released := c.ReleasedDeb()
	runScenarios(t, c, map[string]scenario{
		"up-registration": upgradedDuringARegistrationHold,
		"up-deadline":     upgradedBeforeTheDeadline,
		"up-scheduling":   upgradedDuringASchedulingHold,
		"down-latched":    latchIsTakenAwayBy("dpkg --force-confold -i " + released),
		"up-released":     upgradedAfterTheRelease,
	})
}

// saveFixture is how test/compat/testdata/stored was made.
func saveFixture(t *testing.T, w *lab.Host, name string) {
	if *saveFixtures == "" {
		return
	}
	dir := filepath.Join(*saveFixtures, name)
	w.Run("mkdir /root/" + name + "; cp /var/lib/nodegate/*.json /run/nodegate/*.json /etc/machine-id /root/" + name)
	if err := os.CopyFS(dir, os.DirFS(w.Path("/root/"+name))); err != nil {
		t.Fatal(err)
	}
}

// upgrade checks that the phase, the deadline, the ID and the history survive, and that kubelet is left alone.
func upgrade(t *testing.T, w *lab.Host) {
	t.Helper()
	// The time held and the time left add up to the same for as long as a deadline stays where it is.
	allowed := func(s lab.Status) (seconds float64) {
		for _, hold := range s.Holds {
			if hold.Active {
				seconds += hold.Seconds + hold.RemainingSeconds
			}
		}
		return seconds
	}
	const kubelet = "systemctl show -p MainPID -p InvocationID kubelet"
	before, process := w.Status(), w.Run(kubelet)
	w.UpgradeAgent()
	contains(t, "the running daemon's version", w.Run(`/proc/$(systemctl show -P MainPID nodegate)/exe version`), "1.0.0")
	lab.Eventually(t, "the new daemon is in the same phase", func() bool { return w.Metric(`nodegate_phase{phase="`+before.Phase+`"}`) == 1 })

	after := w.Status()
	equal(t, "the phase", after.Phase, before.Phase)
	equal(t, "the providerID", after.ProviderID, before.ProviderID)
	equal(t, "kubelet's process", w.Run(kubelet), process)
	if math.Abs(allowed(after)-allowed(before)) > 0.01 {
		t.Fatalf("the deadline moved: the holds were %+v, and are %+v", before.Holds, after.Holds)
	}
	for _, old := range before.History {
		if !slices.ContainsFunc(after.History, func(e lab.Entry) bool { return e.Time.Equal(old.Time) && e.Message == old.Message }) {
			t.Fatalf("the history has lost %+v", old)
		}
	}
}

func doctorExits(t *testing.T, w *lab.Host, want int) {
	t.Helper()
	if s, code := w.Doctor(); code != want {
		t.Fatalf("doctor exits with %d, want %d: %+v", code, want, s.Checks)
	}
}

func upgradedDuringARegistrationHold(t *testing.T, c *lab.Cluster, w *lab.Host) {
	lab.Layout{Files: map[string]string{dropIns + "20-timeout.conf": lab.Service("TimeoutStartSec=3")}}.Apply(w) // which the hold has outlasted
	w.InstallReleasedAgent(longWindow)
	join := c.StartJoin(w, broken(w, lab.Refuse))
	w.Flap(time.Second, 0, lab.Refuse)
	c.StaysUnregistered(w.Name, 4*time.Second)
	lab.Eventually(t, "the outage is in the history", func() bool {
		return slices.ContainsFunc(w.Status().History, func(e lab.Entry) bool { return e.Kind == "endpoint" && e.Seconds > 0 })
	})
	saveFixture(t, w, "HoldingRegistration")
	id := w.Status().ProviderID

	upgrade(t, w)
	c.StaysUnregistered(w.Name, 2*time.Second)
	doctorExits(t, w, 3)
	// The released `wait` is still running, and has to understand the new `release`.
	contains(t, "release", w.Run("nodegate release"), "Released the registration hold")
	join.Succeeds()
	equal(t, "the Node's ID", registeredWithID(t, c, w.Name), id)
	w.InstallCNI()
	w.AwaitPhase("Released")
}

func upgradedBeforeTheDeadline(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallReleasedAgent(tinyWindow, "cni: {source: host}", "hold: {timeout: 30s}")
	join := c.StartJoin(w, lab.JoinOptions{})
	c.StaysUnregistered(w.Name, 4*time.Second)
	w.AwaitPhase("HoldingRegistration")
	upgrade(t, w)

	w.Run("pkill -KILL -f '^/usr/bin/nodegate wait'") // today's `wait` takes the hold over
	lab.Eventually(t, "the deadline releases kubelet", func() bool { return w.Status().Latest("RegistrationHoldDeadline").Seconds >= 30 })
	join.Succeeds()
	registeredWithID(t, c, w.Name)
}

func upgradedDuringASchedulingHold(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallReleasedAgent(tinyWindow)
	w.LeaveCNIConfig()
	c.CreatePod(w.Name)
	c.Join(w)
	c.PodStaysUnbound(w.Name)
	saveFixture(t, w, "HoldingScheduling")

	upgrade(t, w)
	c.PodStaysUnbound(w.Name)
	doctorExits(t, w, 1)
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
	w.AwaitPhase("Released")
	equal(t, "scheduling holds that passed", w.Metric(`nodegate_holds_total{hold="scheduling",outcome="Passed"}`), 1)
}

func upgradedAfterTheRelease(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallReleasedAgent(tinyWindow)
	w.InstallCNI()
	c.Join(w)
	id := registeredWithID(t, c, w.Name)
	w.AwaitPhase("Released")
	w.Reset()
	c.DeleteNode(w.Name)
	w.AwaitPhase("Idle")
	saveFixture(t, w, "Idle")
	c.Join(w)
	w.AwaitPhase("Released")
	c.AwaitCondition(w.Name, "NodegateCNIReady", yes)
	saveFixture(t, w, "Released")
	const passed = `nodegate_holds_total{hold="registration",outcome="Passed"}`
	holds := w.Metric(passed)

	upgrade(t, w)
	doctorExits(t, w, 0)
	equal(t, "provider-id", w.Run("nodegate provider-id"), id)
	equal(t, "registration holds that passed", w.Metric(passed), holds)
	slowBinary(w) // so the upgrade itself has to have made the ID last
	for _, start := range []func(){w.Reboot, func() { w.Run("systemctl restart kubelet") }} {
		again, _ := comesBackAs(t, c, w, start)
		equal(t, "the returned Node's ID", again, id)
	}
}
