package e2e

import (
	"testing"
	"time"

	"nodegate/test/lab"
)

// These scenarios of TestUntidyHosts have the default config. `make bench` times them.

func joinsOverASlowLink(roundTrip time.Duration, loss float64) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		w.InstallAgent()
		w.InstallCNI()
		w.SlowLink(roundTrip, loss)
		c.Join(w)
		c.AwaitCondition(w.Name, "Ready", yes)
		worksAlone(t)
		registeredWithID(t, c, w.Name)
		t.Log(passedItsChecks(t, w))
		c.AwaitCondition(w.Name, "NodegateCNIReady", yes)
		doctorExits(t, w, 0)
	}
}

func hangsOnASlowLinkRestartTheWindow(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent()
	w.SlowLink(600*time.Millisecond, 0)
	join := c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() {}})
	time.Sleep(8 * time.Second)
	w.Flap(10*time.Second, 0, lab.Hang)
	c.StaysUnregistered(w.Name, 12*time.Second)
	w.Flap(time.Second, 0, lab.Reset)
	c.StaysUnregistered(w.Name, 14*time.Second)
	join.Succeeds()
	contains(t, "the hold's record", passedItsChecks(t, w).Message, "Timeout", "ConnectionReset")
}
