package e2e

import (
	"testing"
	"time"

	"nodegate/test/lab"
)

// These scenarios of TestUntidyHosts have the default config. `make bench` times them.

func joinsOverASlowLink(link lab.Link) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		w.InstallAgent()
		w.InstallCNI()
		w.SlowLink(link)
		c.Join(w)
		c.AwaitCondition(w.Name, "Ready", yes)
		worksAlone(t)
		registeredWithID(t, c, w.Name)
		t.Log(passedItsChecks(t, w))
		c.AwaitCondition(w.Name, "NodegateCNIReady", yes)
		doctorExits(t, w, 0)
	}
}

// joinsOverANarrowLink narrows it only at kubelet's start, which is where the agent begins to use it.
func joinsOverANarrowLink(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent()
	c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() { w.SlowLink(lab.Link{RoundTrip: 100 * time.Millisecond, BitsPerSecond: 128_000}) }})
	lab.Eventually(t, "kubelet has its certificate", func() bool { return w.Has("/var/lib/kubelet/pki/kubelet-client-current.pem") })
	worksAlone(t)
	t.Log(passedItsChecks(t, w))
}

// joinsByASlowName has a dead first name server, and a dead first address.
func joinsByASlowName(t *testing.T, c *lab.Cluster, w *lab.Host) {
	const dead = "10.77.0.249"
	c.ServeDNS(dead, lab.VIP)
	w.InstallAgent()
	c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() {
		w.Run("ip neigh replace " + dead + " lladdr 02:00:00:00:02:49 dev eth0; echo 127.0.0.1 localhost " + w.Name + " >/etc/hosts")
		w.Write("/etc/resolv.conf", "options timeout:3\nnameserver "+dead+"\nnameserver "+lab.Gateway+"\n")
		useServer(w, lab.VIPName)
	}}).Succeeds()
	worksAlone(t)
	t.Log(passedItsChecks(t, w))
}

func hangsOnASlowLinkRestartTheWindow(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent()
	w.SlowLink(lab.Link{RoundTrip: 600 * time.Millisecond})
	join := c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() {}})
	time.Sleep(8 * time.Second)
	w.Flap(10*time.Second, 0, lab.Hang)
	c.StaysUnregistered(w.Name, 12*time.Second)
	w.Flap(time.Second, 0, lab.Reset)
	c.StaysUnregistered(w.Name, 14*time.Second)
	join.Succeeds()
	contains(t, "the hold's record", passedItsChecks(t, w).Message, "Timeout", "ConnectionReset")
}
