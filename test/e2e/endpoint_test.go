package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

const bootstrapConf = "/etc/kubernetes/bootstrap-kubelet.conf"

func useServer(w *lab.Host, host string) {
	w.BootstrapThrough("https://" + host + ":6443")
}

func TestEndpoint(t *testing.T) {
	c := newCluster(t)
	t.Run("on one host", func(t *testing.T) {
		runScenarios(t, c, map[string]scenario{
			"ipv6":    overAnotherAddress("[" + lab.VIP6 + "]"),
			"by-name": overAnotherAddress(lab.VIPName),
			"proxied": throughKubeletsProxy,
			"churn":   unrelatedLinkChurnIsNoChange,
			"doctor":  doctorPutsTheTrueCauseFirst,
			"doctor2": doctorOnAJoinedNode,
		})
	})
	// These faults affect the whole cluster, so they come alone.
	t.Run("for all", func(t *testing.T) { vipMovesAndEtcdStops(t, c.For(t)) })
}

func overAnotherAddress(host string) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		w.InstallAgent(shortWindow)
		join := c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() {
			useServer(w, host)
			w.Break(lab.Reset)
		}})
		w.Flap(time.Second, 0, lab.Reset)
		w.Flap(lab.NamedOutage, 1500*time.Millisecond, lab.Refuse, lab.Reset)
		c.StaysUnregistered(w.Name, time.Second)
		join.Succeeds()
		registeredWithID(t, c, w.Name)
		contains(t, "kubelet's journal", w.Journal("kubelet"), host+":6443 refused")
	}
}

func throughKubeletsProxy(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.Write("/etc/systemd/system/kubelet.service.d/proxy.conf", "[Service]\nEnvironment=HTTPS_PROXY=http://me:hunter2@"+c.First.IP+":3128\n")
	join := c.StartJoin(w, broken(w, lab.Drop)) // there is no direct way
	withAgent(func() { contains(t, "the reason", w.AwaitReason("ProxyFailure").Message, c.First.IP+":3128") })

	c.First.Write("/root/proxy.conf", "Port 3128\nBasicAuth me hunter2\n")
	c.First.Run("systemd-run -q tinyproxy -d -c /root/proxy.conf")
	registeredWithID(t, c, w.Name)
	c.AwaitCondition(w.Name, "NodegateProviderIDValid", yes) // the daemon goes the same way
	w.Heal()
	join.Succeeds()
	if all := w.Run("nodegate status -o json; journalctl -q | grep 'nodegate '"); strings.Contains(all, "hunter2") || strings.Contains(all, lab.Token) {
		t.Fatalf("a secret is in the output:\n%s", all)
	}
}

func unrelatedLinkChurnIsNoChange(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent("apiserver: {stableFor: 4s, probeInterval: 1s, probeTimeout: 5s}")
	w.Run(`systemd-run -q --unit churn sh -c 'while sleep 0.02; do
		ip link add a type veth peer name b; ip addr add 10.99.0.1/24 dev a; ip link set a up; ip link del a; done'`)
	c.Join(w)
	registeredWithID(t, c, w.Name)
	if hold := w.Status().Latest("RegistrationHoldPassed"); hold.Reason == "" || strings.Contains(hold.Message, "PathChanged") {
		t.Fatalf("the hold ended as %+v", hold)
	}
}

// fault is something to inject, what doctor has to say of it, and what its remedy comes down to.
type fault struct {
	reason         string
	inject, remedy func()
}

func diagnose(t *testing.T, w *lab.Host, faults []fault) {
	t.Helper()
	for _, f := range faults {
		f.inject()
		s, code := w.Doctor()
		if len(s.Checks) == 0 || s.Checks[0].Reason != f.reason || s.Checks[0].Remedy == "" || code != 1 {
			t.Fatalf("for %s, doctor exits with %d and says %+v", f.reason, code, s.Checks)
		}
		f.remedy()
		lab.Eventually(t, "the remedy for "+f.reason+" works", func() bool {
			_, code := w.Doctor()
			return code == 0 || code == 3
		})
	}
}

func doctorPutsTheTrueCauseFirst(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(longWindow)
	join := c.StartJoin(w, lab.JoinOptions{})
	c.StaysUnregistered(w.Name, 4*time.Second)
	w.AwaitPhase("HoldingRegistration")
	w.Run("cp " + bootstrapConf + " /root/good.conf")
	sh := func(script string) func() { return func() { w.Run(script) } }
	restore := sh("cp /root/good.conf " + bootstrapConf)
	const token = "zzzzzz.0123456789abcdef"

	diagnose(t, w, []fault{
		{"NoRoute", sh("ip route add unreachable " + lab.VIP), sh("ip route del unreachable " + lab.VIP)},
		{"ConnectionRefused", func() { w.Break(lab.Refuse) }, w.Heal},
		{"Timeout", func() { w.Break(lab.Drop) }, w.Heal},
		{"ConnectionReset", func() { w.Break(lab.Reset) }, w.Heal},
		{"DNSFailure", func() {
			w.Run("sed -i /api.lab/d /etc/hosts")
			useServer(w, lab.VIPName)
		}, sh("echo " + lab.VIP + " " + lab.VIPName + " unlisted.invalid >>/etc/hosts")},
		{"WrongName", func() { useServer(w, "unlisted.invalid") }, restore},
		{"WrongCA", sh(`sed -i "s|authority-data: .*|authority-data: $(base64 -w0 /shared/etcd.crt)|" ` + bootstrapConf), restore},
		{"Unauthorized", sh("sed -i 's|token: .*|token: " + token + "|' " + bootstrapConf), func() { c.First.Run("kubeadm token create " + token) }},
		{"KubeconfigUnreadable", sh("truncate -s 100 " + bootstrapConf), restore},
		{"VIPOnThisHost", sh("ip link add old type bridge; ip link set old up; ip addr add " + lab.VIP + "/32 dev old"), func() {
			s, _ := w.Doctor()
			w.Run(regexp.MustCompile("ip addr del [^`]*").FindString(s.Checks[0].Remedy))
		}},
		{"RuntimeUnavailable", sh("systemctl stop containerd"), sh("systemctl start containerd")},
		{"IDConflict", func() { c.CreateNode(w.Name, "acme://other") }, func() { c.DeleteNode(w.Name) }},
		{"IDSourceUnavailable", func() { w.Configure(longWindow, "providerID: {provider: static, file: /etc/id}") }, sh("echo acme://doctor >/etc/id")},
		{"ConfigInvalid", func() { w.Configure(longWindow, "hold: {timout: 9m}") }, func() { w.Configure(longWindow) }},
	})
	w.Configure(tinyWindow)
	join.Succeeds()
}

func doctorOnAJoinedNode(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.InstallCNI()
	c.Join(w)
	registeredWithID(t, c, w.Name)
	w.AwaitPhase("Released")
	lab.Eventually(t, "the guard has ended", func() bool { return !w.OK("systemctl is-active nodegate-guard") }) // or it would take over
	stopDaemon(w)
	snapshot := func() string { return w.Run("find /var/lib/nodegate /run/nodegate -type f -printf '%p %T@\\n'") }
	before := snapshot()
	sh := func(script string) func() { return func() { w.Run(script) } }

	diagnose(t, w, []fault{
		{"CNIPluginMissing", sh("mv /opt/cni/bin/bridge /root/"), sh("mv /root/bridge /opt/cni/bin/")},
		{"CNIConfigInvalid", sh("echo '{' >/etc/cni/net.d/0-broken.conf"), sh("rm /etc/cni/net.d/0-broken.conf")},
		{"CNINotLoaded", sh(`sed s/podnet/other/ /etc/cni/net.d/00-podnet.conflist >/root/new; mv /root/new /etc/cni/net.d/0-new.conflist`),
			sh("systemctl restart containerd")},
		{"NodeMissing", func() { c.DeleteNode(w.Name) }, func() {
			equal(t, "the agent's files after doctor", snapshot(), before)
			w.Run("systemctl restart kubelet")
		}},
	})
	if text := w.Run("nodegate doctor"); strings.Contains(text, "\x1b") || !strings.Contains(text, "Not checked: pods: none runs here") {
		t.Fatalf("doctor printed to a pipe:\n%q", text)
	}
}

func vipMovesAndEtcdStops(t *testing.T, c *lab.Cluster) {
	w, lb := c.Boot("w1"), c.BootBare("lb")
	lb.Balance(c.First)
	w.InstallAgent(longWindow)
	join := c.StartJoin(w, lab.JoinOptions{})
	c.StaysUnregistered(w.Name, 4*time.Second)
	restartedBy := func(text string) {
		t.Helper()
		lab.Eventually(t, "the window restarts with: "+text, func() bool {
			s := w.Status()
			return strings.Contains(s.Latest("PathChanged").Message+s.Because("PathChanged").Message, text)
		})
	}
	w.AwaitReason("Settling")
	w.PullCable(50 * time.Millisecond)
	restartedBy("the carrier of eth0 flapped")
	c.First.MoveVIP(lb)
	restartedBy(lab.VIP + " moved from")

	etcd := c.Etcd.Members[0]
	etcd.Stop()
	contains(t, "the reason", w.AwaitReason("ReadyzFailing").Message, "etcd")
	w.Configure(tinyWindow)
	c.StaysUnregistered(w.Name, 3*time.Second) // reachable is not ready
	etcd.Start()
	join.Succeeds()
	lb.MoveVIP(c.First)
}
