package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

// These scenarios count a host's new connections, at the control plane's firewall.

// firewall adds rules for the host's SYNs to port 6443, and returns how many SYNs the last rule has matched.
func firewall(t *testing.T, c *lab.Cluster, w *lab.Host, rules ...string) (matched func() int) {
	chain := "lab-" + w.Name
	jump := " INPUT -s " + w.IP + " -p tcp --dport 6443 --syn -j " + chain
	c.First.Run("iptables -w -N " + chain + "; iptables -w -A " + chain + " " + strings.Join(rules, "; iptables -w -A "+chain+" ") + "; iptables -w -I" + jump)
	t.Cleanup(func() { t.Log(c.First.Run("iptables -w -D" + jump + "; iptables -w -nvxL " + chain)) })
	return func() int {
		count, err := strconv.Atoi(c.First.Run("iptables -w -nvxL " + chain + " | awk 'END { print $1 }'"))
		if err != nil {
			t.Fatal(err)
		}
		return count
	}
}

// TestFirewallLimitsConnections has the lab to itself. kubelet opens a connection for each request that it makes
// before its first handshake ends, and on cores that other hosts keep busy it exceeds this limit with no agent.
func TestFirewallLimitsConnections(t *testing.T) {
	c := newCluster(t)
	w := c.Boot("firewall")
	dropped := firewall(t, c, w, "-m recent --name lab --set", "-m recent --name lab --update --seconds 30 --hitcount 20 -j DROP")
	w.InstallAgent()
	w.InstallCNI()
	c.Join(w)
	c.AwaitCondition(w.Name, "Ready", yes)
	equal(t, "SYNs that were dropped", dropped(), 0)
	worksAlone(t)
	hold := passedItsChecks(t, w)
	t.Log(hold)
	equal(t, "the hold's record", hold.Message, "the registration hold ended: its checks passed")
	c.AwaitCondition(w.Name, "NodegateCNIReady", yes)
	w.AwaitPhase("Released")
	equal(t, "SYNs that were dropped in the end", dropped(), 0)
}

func probesKeepToTheirBudget(t *testing.T, c *lab.Cluster, w *lab.Host) {
	syns := firewall(t, c, w, "-j RETURN")
	within := func(what string, period, each time.Duration) {
		t.Helper()
		began, before := time.Now(), syns()
		time.Sleep(period)
		made := syns() - before
		t.Logf("%s: %d connections in %s", what, made, period)
		if most := 1 + int(time.Since(began)/each); made > most {
			t.Fatalf("%s, the host made %d connections in %s, and may make %d", what, made, period, most)
		}
	}
	w.InstallAgent("apiserver: {stableFor: 4m, endpoint: " + c.Endpoint + "}")
	within("while idle", 15*time.Second, time.Minute)
	worksAlone(t)

	c.StartJoin(w, lab.JoinOptions{})
	w.AwaitPhase("HoldingRegistration")
	lab.Eventually(t, "both processes show the hold", func() bool { return w.Metric(`nodegate_phase{phase="HoldingRegistration"}`) == 1 })
	time.Sleep(2 * time.Second)
	within("in a calm hold", 30*time.Second, 5*time.Second)
	w.Break(lab.Reset)
	within("in an outage", 21*time.Second, 3*time.Second)
	equal(t, "the window's restarts in the daemon's metrics", w.Metric(`nodegate_window_restarts_total{check="endpoint",reason="ConnectionReset"}`), 1)
	w.Run("nodegate release; systemctl stop kubelet")
	within("after the release", 15*time.Second, time.Minute)
}
