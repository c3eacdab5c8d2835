//go:build long

package chaos

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"nodegate/test/lab"
)

const startsLog, checkedFile = "/var/lib/starts", "/var/lib/driver-ready"

// run is one join.
type run struct {
	plan
	trace
	seed    int
	testbed *testbed
	c       *lab.Cluster
	host    *lab.Host

	// refusal is the status with which the front answers; 0 while it passes requests on.
	refusal atomic.Int32
	// kubeadmLost says that kubeadm went down with the host. kubelet then finishes the join alone.
	kubeadmLost bool
	// journal is the agent's own account, for a reader. The checker only searches it for secrets.
	journal string
}

func (a *testbed) join(t *testing.T, seed int) {
	c := a.For(t)
	r := &run{plan: newPlan(seed), seed: seed, testbed: a, c: c, host: c.Boot(fmt.Sprint("seed-", seed))}
	w := r.host
	r.prepare()
	c.CreatePod(w.Name)

	join := a.startJoin(w, func() {
		w.Write(startsLog, "")
		if r.fronted {
			w.BootstrapThrough(c.Front(r.front()))
		}
		if r.link != (lab.Link{}) {
			w.SlowLink(r.link)
			a.count(fmt.Sprint(slowLink, r.link.Loss))
		}
		r.endpointKnown = parseNanos(w.Run("date +%s%N -r /etc/kubernetes/bootstrap-kubelet.conf"))
	})
	a.count(unitLayout + r.layout)
	r.play(r.held)
	c.FirstEvent(w.Name)
	c.Must("PATCH", "/api/v1/nodes/"+w.Name+"/status", `{status: {conditions: [{type: `+theirs+`, status: "True"}]}}`)
	r.play(r.registered)

	// If faults keep the agent from writing until the early handover, the cordon may come first, and leave the condition no part.
	lab.Eventually(t, "the Node has the condition or the cordon", func() bool {
		node := c.Node(w.Name)
		return node != nil && (lab.ConditionOf(node, unavailable).Status != "" || lab.CordonedByAgent(node))
	})
	c.AwaitRuntimesWord(w.Name)
	time.Sleep(500 * time.Millisecond) // the scheduler's chance to go wrong
	r.boundEarly, r.cniFixed = c.Pod(w.Name).Spec.NodeName != "", time.Now()
	if w.Has(lab.LatchPath) {
		a.count(latched + string(c.Condition(w.Name, unavailable).Status))
	}
	r.fixCNI()
	r.play(r.working)
	lab.Eventually(t, "the latch is gone", func() bool { return !w.Has(lab.LatchPath) })
	r.unlatched = time.Now()
	r.play(r.proving)
	r.boundEarly, r.checkFixed = r.boundEarly || c.Pod(w.Name).Spec.NodeName != "", time.Now()
	w.Write(checkedFile, "")
	r.play(r.proved)

	if !r.kubeadmLost {
		join.Succeeds()
	}
	w.AwaitPhase("Released")
	if r.boundEarly { // kubelet would be slow to try that one again
		c.DeletePod(w.Name)
		c.CreatePod(w.Name)
	}
	c.AwaitPodRunning(w.Name)
	r.collect()
	a.with(func() { a.finished = append(a.finished, r) })
	w.PowerOff()
	c.DeleteNode(w.Name)
}

// startJoin returns once kubelet's unit has been let go.
func (a *testbed) startJoin(w *lab.Host, atKubeletStart func()) *lab.Join {
	a.clusterFault.RLock()
	defer a.clusterFault.RUnlock()
	return a.StartJoin(w, lab.JoinOptions{AtKubeletStart: atKubeletStart})
}

func (r *run) prepare() {
	w := r.host
	lab.Layouts[r.layout].Apply(w)
	w.Write(lab.DropIns+"80-asked.conf", "[Service]\nExecStartPre=/bin/sh -c 'echo $$(date +%%s%%N) "+
		"$$(test -e /var/lib/kubelet/pki/kubelet-client-current.pem && echo joined || echo new) >>"+startsLog+"'\n")
	w.Run("rm /usr/bin/kubelet")
	// An ID in kubelet's config is logged as the flag that it stands for.
	w.Write("/usr/bin/kubelet", `#!/bin/sh
[ -n "$INVOCATION_ID" ] || exec /lab/bin/kubelet "$@"
echo $(date +%s%N) started $(sed -n 's/^providerID: "\(.*\)".*/--provider-id=\1/p' /var/lib/kubelet/config.yaml) "$@" >>`+startsLog+`
exec /lab/bin/kubelet "$@" --node-labels=`+theirs+`=yes --register-with-taints=`+theirs+":PreferNoSchedule\n")
	w.Run("chmod +x /usr/bin/kubelet; truncate -s 1M /usr/bin/kubelet") // at that size the agent takes it for the binary, as on a stock host
	if r.smallDisk {
		w.Run("mkdir /var/lib/nodegate; mount -t tmpfs -o size=1m tmpfs /var/lib/nodegate")
	}
	w.Write("/etc/systemd/system/cni-agent.service",
		"[Service]\nExecStart=/shared/standin cni-agent /run/cilium/cilium.sock\n[Install]\nWantedBy=multi-user.target\n")
	if r.slowCNI {
		w.Run("cp /shared/standin /opt/cni/bin/cilium-cni")
		w.Write("/etc/cni/net.d/05-cilium.conflist", lab.DaemonCNI)
	} else {
		w.LeaveCNIConfig()
	}
	w.InstallAgent(fmt.Sprintf("apiserver: {stableFor: %s}", window), "checks: {driver: {file: "+checkedFile+"}}")
	r.promisedID, _ = w.Try("nodegate provider-id")
}

func (r *run) fixCNI() {
	if r.slowCNI {
		r.testbed.count(slowHeld)
		r.host.Run("systemctl enable --now cni-agent")
		return
	}
	r.testbed.count(leftoverHeld)
	r.host.InstallCNI()
}

func (r *run) readStarts() (starts []start) {
	for line := range strings.Lines(r.host.Run("cat " + startsLog)) {
		number, what, _ := strings.Cut(strings.TrimSpace(line), " ")
		if args, started := strings.CutPrefix(what, "started "); !started {
			starts = append(starts, start{asked: parseNanos(number), joined: what == "joined"})
		} else if len(starts) > 0 {
			starts[len(starts)-1].started, starts[len(starts)-1].args = parseNanos(number), args
		}
	}
	return starts
}

func parseNanos(number string) time.Time {
	nanos, _ := strconv.ParseInt(number, 10, 64)
	return time.Unix(0, nanos)
}

func (r *run) collect() {
	w := r.host
	// Every join has at least one start of a joined kubelet.
	w.Run("systemctl restart kubelet")
	lab.Eventually(w.T, "kubelet's wrapper logs the start", func() bool { return w.OK("tail -n 1 " + startsLog + " | grep -q started") })
	_, metrics := w.Scrape("/metrics")
	r.leftBehind = w.LatchFiles() + r.c.SecondStageLeft(w)
	r.journal = w.Run("journalctl -q --utc -o short-precise | grep nodegate")
	r.output = fmt.Sprint(metrics, r.c.Events(w.Name), r.c.Node(w.Name), w.Run("nodegate status -o json"), r.journal)
	r.recordedID, r.starts, r.versions = w.Run("nodegate provider-id"), r.readStarts(), r.c.History(w.Name)
	for _, s := range r.starts {
		for _, o := range r.outages {
			if s.joined && s.started.After(o.from) && s.started.Before(o.to) {
				r.testbed.count(joinedInOutage)
			}
		}
	}
}
