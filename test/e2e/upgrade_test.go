package e2e

import (
	"flag"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

var saveFixtures = flag.String("fixtures", "", "save the files that the released agents store under this directory")

// TestUpgrade installs today's package over each released one.
func TestUpgrade(t *testing.T) {
	first, deb := released{lab.FirstRelease, lab.Deb}, released{lab.SecondRelease, lab.Deb}
	rpm, tarball := released{lab.SecondRelease, lab.RPM}, released{lab.SecondRelease, lab.Tarball}
	runScenarios(t, sharedCluster(t), map[string]scenario{
		"up1-registration": first.upgradedDuringARegistrationHold,
		"up1-deadline":     first.upgradedBeforeTheDeadline,
		"up1-scheduling":   first.upgradedDuringASchedulingHold,
		"up1-released":     first.upgradedAfterTheRelease,

		"up2-registration": deb.upgradedDuringARegistrationHold,
		"up2-later-step":   deb.upgradedAheadOfTheOperatorsStep,
		"up2-opted-out":    deb.upgradedWithTheDropInMasked,
		"up2-deadline":     deb.upgradedBeforeTheDeadline,
		"up2-scheduling":   deb.upgradedWithTheConditionAsTheOnlyHold,
		"up2-latched":      deb.upgradedWhileLatched,
		"up2-limit":        deb.latchKeepsItsLimit,
		"up2-released":     deb.upgradedAfterTheRelease,
		"up2-observed":     deb.upgradedInObserveMode,
		"up2-in-config":    deb.upgradedWithTheLayout("written-out", "IDInConfig"),
		"up2-in-variable":  deb.upgradedWithTheLayout("kubespray", "IDInVariable"),

		"up2-rpm-latched": rpm.upgradedWhileLatched,
		"up2-rpm-limit":   rpm.latchKeepsItsLimit,
		"up2-tar-latched": tarball.upgradedWhileLatched,
		"up2-tar-limit":   tarball.latchKeepsItsLimit,
	})
}

// released is the package that a host is upgraded from.
type released struct {
	commit lab.Commit
	format lab.Format
}

func (r released) install(w *lab.Host, config ...string) {
	w.InstallReleasedAgent(r.commit, r.format, config...)
}

// saveFixture is how test/compat/testdata/stored is made. It copies no credential.
func (r released) saveFixture(t *testing.T, w *lab.Host, name string) {
	if *saveFixtures == "" || r.format != lab.Deb {
		return
	}
	copied := "/root/" + name
	w.Run("mkdir " + copied + `
		for file in /var/lib/nodegate/*.json /var/lib/nodegate/*.env /var/lib/nodegate/observe /run/nodegate/*.json \
			/var/lib/kubelet/*.env /var/lib/kubelet/config.yaml /etc/machine-id ` + lab.LatchPath + `; do
			[ ! -e "$file" ] || cp --parents "$file" ` + copied + `
		done`)
	if err := os.CopyFS(filepath.Join(*saveFixtures, string(r.commit), name), os.DirFS(w.Path(copied))); err != nil {
		t.Fatal(err)
	}
}

// oldUnitsAreGone checks the disk and systemd for the units, the drop-in and the spare binary of earlier releases.
func oldUnitsAreGone(t *testing.T, w *lab.Host) {
	t.Helper()
	const leftovers = `find /etc/systemd /usr/lib/systemd /run/systemd/system /run/systemd/transient \
			-name 'nodegate-standby*' -o -name 'nodegate-latch*' -o -name '90-nodegate.conf*' 2>/dev/null || true
		find /var/lib/nodegate -type f -name 'nodegate*'
		systemctl list-units --all --plain --no-legend 'nodegate-standby*' 'nodegate-latch*'
		systemctl show -P DropInPaths kubelet | grep -o '[^ ]*/90-nodegate.conf' || true`
	// systemd unloads a unit some time after it has stopped.
	left := w.Run(leftovers)
	for end := time.Now().Add(5 * time.Second); left != "" && time.Now().Before(end); left = w.Run(leftovers) {
		time.Sleep(500 * time.Millisecond)
	}
	if left != "" {
		t.Errorf("the upgrade has left:\n%s", left)
	}
	if loaded := w.Run("systemctl show -P DropInPaths kubelet"); !strings.Contains(loaded, "/zzzz-nodegate.conf") {
		t.Errorf("kubelet's drop-ins are %s, without today's", loaded)
	}
	if state := w.Run("systemctl show -P LoadState nodegate-guard.service"); state != "loaded" {
		t.Errorf("the guard unit is %s", state)
	}
}

// upgrade checks that the phase, the deadline, the ID and the history survive, that kubelet is left alone,
// and that no old unit stays.
func (r released) upgrade(t *testing.T, w *lab.Host) {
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
	w.UpgradeAgent(r.format)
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
	oldUnitsAreGone(t, w)
}

func (r released) upgradedDuringARegistrationHold(t *testing.T, c *lab.Cluster, w *lab.Host) {
	// The hold outlasts this timeout. The first release's `wait` cannot extend it after the upgrade's daemon-reload.
	if r.commit != lab.FirstRelease {
		lab.Layout{Files: map[string]string{dropIns + "20-timeout.conf": lab.Service("TimeoutStartSec=3")}}.Apply(w)
	}
	r.install(w, longWindow)
	join := c.StartJoin(w, broken(w, lab.Refuse))
	w.Flap(time.Second, 0, lab.Refuse)
	c.StaysUnregistered(w.Name, 4*time.Second)
	lab.Eventually(t, "the outage is in the history", func() bool {
		return slices.ContainsFunc(w.Status().History, func(e lab.Entry) bool { return e.Kind == "endpoint" && e.Seconds > 0 })
	})
	r.saveFixture(t, w, "HoldingRegistration")
	id := w.Status().ProviderID

	r.upgrade(t, w)
	c.StaysUnregistered(w.Name, 2*time.Second)
	doctorExits(t, w, 3)
	contains(t, "release", w.Run("nodegate release"), "Released the registration hold")
	join.Succeeds()
	equal(t, "the Node's ID", registeredWithID(t, c, w.Name), id)
	equal(t, "whether there is a latch", w.Has(lab.LatchPath), true)
	w.InstallCNI()
	w.AwaitPhase("Released")
}

func (r released) upgradedBeforeTheDeadline(t *testing.T, c *lab.Cluster, w *lab.Host) {
	r.install(w, tinyWindow, "cni: {source: host}", "hold: {timeout: 30s}")
	join := c.StartJoin(w, lab.JoinOptions{})
	c.StaysUnregistered(w.Name, 4*time.Second)
	w.AwaitPhase("HoldingRegistration")
	r.upgrade(t, w)
	lab.Eventually(t, "the deadline releases kubelet", func() bool { return w.Status().Latest("RegistrationHoldDeadline").Seconds >= 30 })
	join.Succeeds()
	registeredWithID(t, c, w.Name)
}

// joinHeld makes a join over a leftover CNI config, with a pod that waits for the Node.
func (r released) joinHeld(c *lab.Cluster, w *lab.Host, config ...string) {
	r.install(w, append(config, tinyWindow)...)
	w.LeaveCNIConfig()
	c.CreatePod(w.Name)
	c.Join(w)
	c.PodStaysUnbound(w.Name)
}

func heldUntilCNIWorks(t *testing.T, c *lab.Cluster, w *lab.Host) {
	t.Helper()
	c.PodStaysUnbound(w.Name)
	doctorExits(t, w, 1)
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
	w.AwaitPhase("Released")
	equal(t, "scheduling holds that passed", w.Metric(`nodegate_holds_total{hold="scheduling",outcome="Passed"}`), 1)
}

func (r released) upgradedDuringASchedulingHold(t *testing.T, c *lab.Cluster, w *lab.Host) {
	r.joinHeld(c, w)
	r.saveFixture(t, w, "HoldingScheduling")
	r.upgrade(t, w)
	heldUntilCNIWorks(t, c, w)
}

// upgradedWithTheConditionAsTheOnlyHold turns the latch off in the join's own config, of which the agent keeps a copy.
func (r released) upgradedWithTheConditionAsTheOnlyHold(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.Write("/run/kubeadm/nodegate.yaml", "cni: {latch: false}\n")
	r.install(w, tinyWindow)
	w.LeaveCNIConfig()
	c.Join(w)
	c.AwaitSchedulingHold(w.Name)
	c.CreatePod(w.Name)
	c.PodStaysUnbound(w.Name)
	r.saveFixture(t, w, "JoinConfig")
	r.upgrade(t, w)
	equal(t, "whether there is a latch", w.Has(lab.LatchPath), false)
	heldUntilCNIWorks(t, c, w)
}

const latchLimitFile = "/var/lib/nodegate/latch.env"

// upgradeKeepingTheLatch compares the latch's inode and time too: a latch that is put back has left a gap for pods.
func (r released) upgradeKeepingTheLatch(t *testing.T, w *lab.Host) {
	t.Helper()
	const latch = "stat -c '%i %y' " + lab.LatchPath + "; cat " + latchLimitFile
	before := w.Run(latch)
	r.upgrade(t, w)
	equal(t, "the latch and its limit after the upgrade", w.Run(latch), before)
}

func (r released) upgradedWhileLatched(t *testing.T, c *lab.Cluster, w *lab.Host) {
	r.joinHeld(c, w)
	c.AwaitSchedulingHold(w.Name)
	r.saveFixture(t, w, "HoldingScheduling")
	r.upgradeKeepingTheLatch(t, w)
	equal(t, "whether the Node is latched", c.Latched(w.Name), true)
	heldUntilCNIWorks(t, c, w)
	lab.Eventually(t, "the latch and its limit are gone", func() bool {
		return !w.Has(lab.LatchPath) && !w.Has(latchLimitFile)
	})
}

// latchKeepsItsLimit takes the agent away after the upgrade, so that only a unit can remove the old release's latch.
func (r released) latchKeepsItsLimit(t *testing.T, c *lab.Cluster, w *lab.Host) {
	r.joinHeld(c, w, "hold: {timeout: 45s}")
	expires, err := strconv.ParseInt(w.Run(". "+latchLimitFile+"; echo $EXPIRES"), 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	r.upgradeKeepingTheLatch(t, w)
	w.Run("systemctl mask --now nodegate; rm /usr/bin/nodegate")

	lab.Eventually(t, "the latch is gone", func() bool { return !w.Has(lab.LatchPath) })
	if late := time.Since(time.Unix(expires, 0)); late < -3*time.Second || late > 10*time.Second {
		t.Fatalf("the latch went %s after its limit", late)
	}
}

func (r released) upgradedInObserveMode(t *testing.T, c *lab.Cluster, w *lab.Host) {
	r.install(w, tinyWindow, "hold: {mode: observe}")
	w.LeaveCNIConfig()
	c.Join(w)
	c.FirstEvent(w.Name)
	worksAlone(t)
	wouldHold := func() bool { return strings.Contains(w.Status().Summary, "would be holding scheduling") }
	lab.Eventually(t, "scheduling would be held", wouldHold)
	r.saveFixture(t, w, "Observing")

	r.upgrade(t, w)
	lab.Eventually(t, "scheduling would still be held", wouldHold)
	equal(t, "whether there is a latch", w.Has(lab.LatchPath), false)
	neverUnavailable(t, c, w.Name)
}

// upgradedWithTheLayout has a unit that does not read kubeadm's flags, so the release has put the ID elsewhere.
func (r released) upgradedWithTheLayout(layout, fixture string) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		lab.Layouts[layout].Apply(w)
		r.install(w, tinyWindow)
		w.InstallCNI()
		c.Join(w)
		id := registeredWithID(t, c, w.Name)
		w.AwaitPhase("Released")
		r.saveFixture(t, w, fixture)

		r.upgrade(t, w)
		again, _ := comesBackAs(t, c, w, func() { w.Run("systemctl restart kubelet") })
		equal(t, "the returned Node's ID", again, id)
	}
}

func (r released) upgradedAfterTheRelease(t *testing.T, c *lab.Cluster, w *lab.Host) {
	r.install(w, tinyWindow)
	w.InstallCNI()
	c.Join(w)
	id := registeredWithID(t, c, w.Name)
	w.AwaitPhase("Released")
	w.Reset()
	c.DeleteNode(w.Name)
	w.AwaitPhase("Idle")
	r.saveFixture(t, w, "Idle")
	c.Join(w)
	w.AwaitPhase("Released")
	c.AwaitCondition(w.Name, "NodegateCNIReady", yes)
	r.saveFixture(t, w, "Released")
	const passed = `nodegate_holds_total{hold="registration",outcome="Passed"}`
	holds := w.Metric(passed)

	r.upgrade(t, w)
	doctorExits(t, w, 0)
	equal(t, "provider-id", w.Run("nodegate provider-id"), id)
	equal(t, "registration holds that passed", w.Metric(passed), holds)
	slowBinary(w) // so the upgrade itself has to have made the ID last
	for _, start := range []func(){w.Reboot, func() { w.Run("systemctl restart kubelet") }} {
		again, _ := comesBackAs(t, c, w, start)
		equal(t, "the returned Node's ID", again, id)
	}
}

// upgradedAheadOfTheOperatorsStep has a step that the released drop-in runs only after the hold.
func (r released) upgradedAheadOfTheOperatorsStep(t *testing.T, c *lab.Cluster, w *lab.Host) {
	lab.Layouts["later-step"].Apply(w)
	r.install(w, longWindow)
	join := c.StartJoin(w, lab.JoinOptions{})
	c.StaysUnregistered(w.Name, 4*time.Second)
	w.AwaitPhase("HoldingRegistration")
	w.UpgradeAgent(r.format)
	c.StaysUnregistered(w.Name, 2*time.Second)
	w.Configure(tinyWindow)
	join.Succeeds()
	registeredWithID(t, c, w.Name)
	capacity := c.FirstEvent(w.Name).Object.Status.Capacity
	equal(t, "the pod capacity, which the step sets", capacity.Pods().Value(), 77)
}

func (r released) upgradedWithTheDropInMasked(t *testing.T, c *lab.Cluster, w *lab.Host) {
	r.install(w, longWindow)
	w.Run("ln -s /dev/null " + dropIns + "90-nodegate.conf; systemctl daemon-reload")
	w.UpgradeAgent(r.format)
	c.Join(w)
	worksAlone(t)
	w.AwaitReason("GateNotInstalled")
}
