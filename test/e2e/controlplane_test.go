package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

// initWithAgent makes a cluster whose first control plane has the agent.
func initWithAgent(t *testing.T, l *lab.Lab, cp1 *lab.Host, o lab.Options, config ...string) *lab.Cluster {
	t.Helper()
	cp1.InstallAgent(config...)
	c := l.Init(cp1, o)
	for _, event := range cp1.Audit() {
		if event.Verb == "create" && event.ObjectRef.Resource == "nodes" && !strings.Contains(string(event.RequestObject), `"providerID":"byoh://cp1/`) {
			lab.Symptom(t, "the first control plane registered without its ID: %s", event.RequestObject)
		}
	}
	registeredWithID(t, c, "cp1")
	return c
}

// joinControlPlane joins through a flapping endpoint.
func joinControlPlane(t *testing.T, c *lab.Cluster, h *lab.Host) {
	t.Helper()
	h.InstallAgent(shortWindow)
	o := broken(h, lab.Reset)
	o.ControlPlane = true
	join := c.StartJoin(h, o)
	h.Flap(time.Second, 1500*time.Millisecond, lab.Reset, lab.Refuse, lab.Reset)
	c.StaysUnregistered(h.Name, time.Second)
	join.Succeeds()
	registeredWithID(t, c, h.Name)
}

func TestJoinStackedAndPowerCut(t *testing.T) {
	l := newLab(t)
	cp1, cp2, w := l.Boot("cp1"), l.Boot("cp2"), l.Boot("w1")
	cp1.Keepalived(60)
	c := initWithAgent(t, l, cp1, lab.Options{Stacked: true, OwnVIP: true})
	joinControlPlane(t, c, cp2)
	cp2.Keepalived(50)
	equal(t, "etcd members", len(cp1.StackedEtcdMembers()), 2)
	w.InstallAgent(tinyWindow)
	c.Join(w)

	hosts := []*lab.Host{w, cp2, cp1}
	for _, h := range hosts {
		h.InstallCNI()
		h.AwaitPhase("Released")
		h.Configure(longWindow)
	}
	neverUnavailable(t, c, "cp1")

	// The VIP really fails over, and the worker's history says so.
	lab.Eventually(t, "the worker has sampled the endpoint", func() bool { return w.Metric(`nodegate_check_state{check="endpoint",state="ok"}`) == 1 })
	cp1.Run("systemctl stop keepalived")
	lab.Eventually(t, "the move is in the history", func() bool { return strings.Contains(w.Status().Latest("PathChanged").Message, lab.VIP+" moved") })

	const passed = `nodegate_holds_total{hold="registration",outcome="Passed"}`
	holds := map[string]float64{}
	for _, h := range hosts {
		holds[h.Name] = max(1, h.Metric(passed)) // systemd may have started kubelet once before kubeadm did
		h.PowerOff()
	}
	for _, h := range hosts {
		h.PowerOn() // the worker first, when there is no apiserver at all
		if h.KubeletPID() == "0" {
			t.Fatalf("the kubelet of %s was held", h.Name)
		}
	}
	for _, h := range hosts {
		c.AwaitReadyInThisBoot(h)
		equal(t, "registration holds on "+h.Name, h.Metric(passed), holds[h.Name])
		h.AwaitPhase("Released")
	}
}

func TestJoinStackedRemoteWithFirstHeld(t *testing.T) {
	l := newLab(t)
	cp1 := l.Boot("cp1")
	c := initWithAgent(t, l, cp1, lab.Options{Stacked: true, NoLocalMode: true}, "apiserver: {stableFor: 8s}", "hold: {firstControlPlane: true}")
	audit := cp1.Audit()
	for _, event := range audit {
		unregistered := event.RequestReceivedTimestamp.Sub(audit[0].RequestReceivedTimestamp)
		if event.Verb == "create" && event.ObjectRef.Resource == "nodes" && unregistered < 8*time.Second {
			t.Fatalf("kubelet registered %s after the apiserver first answered, inside the window", unregistered)
		}
	}
	if args := cp1.KubeletArgs(); strings.Contains(args, "register-node") || cp1.Status().Latest("RegistrationHoldPassed").Reason == "" {
		t.Fatalf("the hold did not end by its checks; kubelet has %s", args)
	}
	joinControlPlane(t, c, l.Boot("cp2"))
}

func TestJoinUnstackedBehindBalancer(t *testing.T) {
	l := newLab(t)
	lb, cp1, cp2, w := l.BootBare("lb"), l.Boot("cp1"), l.Boot("cp2"), l.Boot("w1")
	lb.TakeVIP()
	lb.Balance(cp1)
	c := initWithAgent(t, l, cp1, lab.Options{OwnVIP: true})
	needless := func(h *lab.Host) {
		t.Helper()
		registeredWithID(t, c, h.Name)
		if hold := h.Status().Latest("RegistrationHoldPassed"); hold.Reason == "" || strings.Contains(hold.Message, "endpoint (") {
			t.Fatalf("%s was held needlessly: %+v", h.Name, hold)
		}
	}

	cp2.InstallAgent(shortWindow)
	c.StartJoin(cp2, lab.JoinOptions{ControlPlane: true, AtKubeletStart: func() { lb.Balance(cp1, cp2) }}).Succeeds()
	needless(cp2)
	c.AwaitCondition("cp2", "NodegateEtcdEndpointsCurrent", yes)

	lb.Balance(cp2)
	c.AwaitMirrorPod(cp2, "kube-apiserver")
	cp2.StopStaticPod("kube-apiserver")
	cp2.Run(`sed -i 's/^\( *\)- kube-apiserver$/&\n\1- --anonymous-auth=false/' /root/kube-apiserver.yaml`)
	cp2.StartStaticPod("kube-apiserver")
	lab.Eventually(t, "anonymous access is off", func() bool {
		code, _ := w.Try("curl -ks -o /dev/null -w '%{http_code}' https://" + c.Endpoint + "/readyz")
		return code == "401"
	})
	lab.Eventually(t, "the apiserver is ready", func() bool { return c.Get("/readyz", nil) })
	w.InstallAgent("apiserver: {stableFor: 3s, endpoint: " + c.Endpoint + "}")
	c.StartJoin(w, lab.JoinOptions{DiscoveryFile: true}).Succeeds()
	needless(w)
}

// kubeletTrouble matches lease and node-status failures of the network's making.
// Every new kubelet is also refused a few times before it has its certificate, which does not count.
var kubeletTrouble = regexp.MustCompile(`(?i)\b(lease|node status).*(timeout|deadline exceeded|connection reset|connection refused|EOF)`)

// TestControlPlaneUpgrade replays a control plane that joins while etcd rolls and the VIP hangs.
func TestControlPlaneUpgrade(t *testing.T) {
	l := newLab(t)
	c := l.Init(l.Boot("cp1"), lab.Options{EtcdMembers: 3, NoLocalMode: true})
	turbulence := func(c *lab.Cluster, h *lab.Host) *lab.Join {
		join := c.StartJoin(h, lab.JoinOptions{ControlPlane: true, AtKubeletStart: func() {}})
		time.Sleep(3 * time.Second)
		h.Break(lab.Hang)
		hung := time.After(10 * time.Second)
		c.Etcd.Replace(c.Etcd.Members[0])
		<-hung
		h.Flap(time.Second, 0, lab.Reset)
		time.Sleep(3 * time.Second)
		// kubelet renews its lease every 10 s and waits 10 s for an answer, so only a hang this long is sure to make one fail.
		h.Flap(22*time.Second, 0, lab.Hang)
		h.Flap(lab.NamedOutage, 0, lab.Reset)
		return join
	}

	t.Run("without the agent", func(t *testing.T) {
		c := c.For(t)
		cp2 := c.Boot("cp2")
		turbulence(c, cp2)
		trouble := kubeletTrouble.FindString(cp2.Journal("kubelet"))
		if trouble == "" {
			t.Fatal("kubelet logged no lease or node-status failure")
		}
		t.Logf("kubelet logged: %.60s", trouble)
	})

	t.Run("with the agent", func(t *testing.T) {
		c := c.For(t)
		cp3 := c.Boot("cp3")
		cp3.InstallAgent("apiserver: {stableFor: 8s}")
		join := turbulence(c, cp3)
		c.StaysUnregistered("cp3", time.Second)
		contains(t, "the warning before the join", cp3.AwaitReason("EtcdEndpointsOutdated").Message, "Cluster API will probably replace it")
		join.Succeeds()
		registeredWithID(t, c, "cp3")
		equal(t, "kubelet's trouble", kubeletTrouble.FindString(cp3.Journal("kubelet")), "")
		contains(t, "status", cp3.Run("nodegate status"), "it waited on etcd (", "EtcdMembershipChanged", "endpoint (Timeout", "ConnectionReset", lab.VIP)
		c.AwaitCondition("cp3", "NodegateEtcdEndpointsCurrent", no)

		cp3.InstallCNI()
		cp3.AwaitPhase("Released")
		began := time.Now()
		cp3.Break(lab.Refuse)
		cp3.AwaitReason("ConnectionRefused")
		time.Sleep(4 * time.Second)
		cp3.Heal()
		lab.Eventually(t, "the outage has ended", func() bool { return cp3.Status().Latest("ConnectionRefused").Seconds > 0 })
		cp3.Run("systemctl restart nodegate")
		if outage := cp3.Status().Latest("ConnectionRefused"); outage.Kind != "endpoint" || outage.Seconds < 4 || outage.Seconds > time.Since(began).Seconds() {
			t.Fatalf("the history has %+v", outage)
		}
		lab.Eventually(t, "the outage is an Event", func() bool {
			for _, event := range c.Events("cp3") {
				if event.Reason == "ConnectionRefused" && strings.Contains(event.Message, "lasted") {
					return true
				}
			}
			return false
		})
	})
}

// TestFailedJoinLeavesNoEtcdMember has a control arm that shows why the agent ends kubeadm.
func TestFailedJoinLeavesNoEtcdMember(t *testing.T) {
	l := newLab(t)
	c := l.Init(l.Boot("cp1"), lab.Options{Stacked: true})
	o := lab.JoinOptions{ControlPlane: true, Impatient: true}

	cp2 := l.Boot("cp2")
	cp2.InstallAgent(tinyWindow, "cni: {source: host}", "hold: {timeout: 3s, onTimeout: fail}")
	c.StartJoin(cp2, o).Fails()
	cp2.InstallCNI() // too late: half a control plane must not register now
	cp2.Run("systemctl restart kubelet")
	c.StaysUnregistered("cp2", 4*time.Second)
	cp2.Reset()
	equal(t, "etcd members after the reset", len(c.First.StackedEtcdMembers()), 1)

	naive := l.Boot("naive")
	naive.Write("/etc/systemd/system/kubelet.service.d/gate.conf", "[Service]\nExecStartPre=/bin/false\n")
	c.StartJoin(naive, o).Fails()
	naive.Reset()
	equal(t, "etcd members after a gate that only fails kubelet's start", len(c.First.StackedEtcdMembers()), 2)
}
