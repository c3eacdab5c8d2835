package agent

import (
	"os"
	"strings"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/gate"
)

const observing = byohID + "hold: {mode: observe}\n"

func TestObservedHoldLastsAsLongAsTheRealOneWould(t *testing.T) {
	const outage = 40 * time.Second
	inBubble(t, observing, func(t *testing.T, w *world) {
		w.leaveConfig()
		kill := w.daemon()
		w.setFault(reset)
		began := time.Now()
		w.join()
		w.expectStart(began, 0, 0)
		sleep(outage / 2)
		if s := w.status(); s.Phase != gate.Released || s.Observed.Phase != gate.HoldingRegistration || !strings.Contains(s.Summary, "would be holding registration, waiting for endpoint") {
			t.Fatalf("%s, %+v", s.Summary, s.Observed)
		}
		kill()
		w.daemon()
		sleep(outage / 2)
		w.setFault(nil)
		sleep(6 * time.Minute)

		e := w.entry("ObservedRegistrationHoldPassed")
		if late := e.Seconds - (outage + window).Seconds(); late < 0 || late > 3 || !strings.Contains(e.Message, "ConnectionReset") {
			t.Errorf("%+v", e)
		}
		if e := w.entry("ObservedSchedulingHoldDeadline"); !strings.Contains(e.Message, "CNIPluginMissing") {
			t.Errorf("%+v", e)
		}
		if writes := w.count("PATCH") + w.count("POST"); writes > 0 || w.args.ProviderID != "" || w.status().Recorded {
			t.Errorf("%d writes, and the ID %q", writes, w.args.ProviderID)
		}

		// What was observed is not posted later, and a node that is running is not held.
		w.configure(byohID)
		sleep(time.Minute)
		if s := w.status(); w.count("PATCH") == 0 || w.count("POST") > 0 || s.Observed != nil || s.Phase != gate.Released {
			t.Errorf("%v: %+v", w.requests, s)
		}
	})
}

func TestObservedIDFaultWouldHaveFailedTheJoin(t *testing.T) {
	inBubble(t, "providerID: {provider: static, file: /absent}\nhold: {mode: observe}", func(_ *testing.T, w *world) {
		w.daemon()
		_ = w.wait(w.t.Context())
		sleep(2 * time.Second)
		w.join()
		sleep(6 * time.Minute)
		if e := w.entry("ObservedRegistrationHoldFailed"); !strings.Contains(e.Message, "IDSourceUnavailable") {
			w.t.Errorf("%+v", e)
		}
	})
}

func TestBrokenConfigStopsAJoinOnlyWhenEnforcing(t *testing.T) {
	for _, c := range []struct {
		good, broken string
		starts       bool
	}{
		{byohID, "hold: {mode: observe, timout: 1m}", true},
		{byohID, "hold:\n\tmode: \"Observe\"", true},
		{byohID, "hold: {mode: obsrve}", true},
		{observing, "}{", true},
		{byohID, "hold: {mode: observe}\ncni: {mode: vxlan}", true},
		{observing, "hold: {mode: enforce, timout: 1m}", false},
		{byohID, "hold: {mode: on}", false},
		{byohID, "cni:\n  mode: overlay", false},
		{byohID, "# mode: observe\n}{", false},
		{byohID, "hold: {mode: enforec}", false},
	} {
		inBubble(t, c.good, func(t *testing.T, w *world) {
			w.daemon()
			sleep(time.Second)
			w.configure(c.broken)
			if err := w.wait(t.Context()); (err == nil) != c.starts || w.startedAt().IsZero() == c.starts {
				t.Errorf("%q after %q: %v", c.broken, c.good, err)
			}
		})
	}
}

// kubelet's drop-in goes by the marker, so a join that enforces has to remove it without the daemon's help.
func TestWaitKeepsTheModesMarkerTrue(t *testing.T) {
	inBubble(t, observing, func(t *testing.T, w *world) {
		if err := w.wait(t.Context()); err != nil || !w.Root.Exists("/state/observe") {
			t.Fatal("there is no marker", err)
		}
		w.configure(byohID)
		w.waiter()
		sleep(time.Second)
		if w.Root.Exists("/state/observe") {
			t.Error("the marker has stayed")
		}
	})
}

func TestSwitchToObserveEndsARegistrationHold(t *testing.T) {
	inBubble(t, byohID, func(t *testing.T, w *world) {
		w.setFault(reset)
		w.daemon()
		w.waiter()
		sleep(time.Minute)
		switched := time.Now()
		w.configure(observing)
		sleep(5 * time.Second)
		w.expectStart(switched, 0, 2*time.Second)
		w.entry("RegistrationHoldModeChanged")
		if _, err := os.Stat(w.StateDir + "/provider-id.json"); err == nil || w.status().Phase != gate.Released {
			t.Errorf("the ID is on record, or the phase is %s", w.status().Phase)
		}
	})
}

func TestObserveModeLeavesTheByoHostAndKubeadmAlone(t *testing.T) {
	inBubble(t, observing, func(t *testing.T, w *world) {
		m := manage(w, "", "")
		m.kubeadm.Store(7)
		w.daemon()
		_ = w.wait(t.Context())
		sleep(time.Minute)
		m.set(released, "")
		sleep(30 * time.Minute)
		if s := w.status(); s.Check(check.ClusterAPI).Reason != check.JoinCancelled || len(m.patches) > 0 || w.count("POST") > 0 || m.PID() != 7 {
			t.Errorf("%s; the patches are %v, and kubeadm is %d", s.Check(check.ClusterAPI), m.patches, m.PID())
		}
	})
}
