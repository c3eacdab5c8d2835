package e2e

import (
	"bytes"
	"testing"
	"time"

	"nodegate/test/lab"
)

func newManagement(t *testing.T) *lab.Management {
	t.Helper()
	c := newCluster(t)
	return c.Manage("https://" + c.First.IP + ":6443")
}

// nobodyWroteTheID reads the audit log, which has the body of every write to a Node.
func nobodyWroteTheID(t *testing.T, m *lab.Management, node string) {
	t.Helper()
	for _, event := range m.First.Audit() {
		if event.ObjectRef.Name == node && event.Verb != "create" && bytes.Contains(event.RequestObject, []byte(`"providerID"`)) {
			lab.Symptom(t, "%s has written the providerID of %s: %s", event.UserAgent, node, event.RequestObject)
		}
	}
}

// TestClusterAPI is a calm join with the real managers and host agent, and the package's own config. `make test-capi` has the rest.
func TestClusterAPI(t *testing.T) {
	m := newManagement(t)
	const download = 18 * time.Second
	w := m.BootPooled("w1", lab.PoolOptions{Download: download})
	w.InstallPackage()
	withAgent(func() { equal(t, "NodegateReady in the pool", m.AwaitReport(w, "Idle", "OK").Status, "True") })

	m.Claim(w, "m1", lab.MachineOptions{})
	time.Sleep(download)
	m.AwaitRunning("m1")
	nobodyWroteTheID(t, m, w.Name)
	id := registeredWithID(t, m.Cluster, w.Name)
	equal(t, "the Machine's providerID", m.Machine("m1").Spec.ProviderID, id)
	if held := w.Status().Latest("RegistrationHoldPassed").Seconds; held == 0 || held >= 15 {
		t.Fatalf("the join was held for %.1f s, so the window did not start at the claim", held)
	}

	equal(t, "NodegateReady without a CNI", m.AwaitReport(w, "HoldingScheduling", "CNIConfigMissing").Status, "False")
	w.InstallCNI()
	contains(t, "NodegateReady on a working node", m.AwaitReport(w, "Released", "OK").Message, id)
	m.DeleteMachine("m1")
	m.AwaitPooled(w)
	m.AwaitReport(w, "Idle", "OK")
	equal(t, "bootstraps", w.Bootstraps(), 1)
}
