//go:build long

package chaos

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodegate/test/lab"
)

const (
	startsLog = "/var/lib/starts"
	dropIns   = "/etc/systemd/system/kubelet.service.d/"
)

// run is one join.
type run struct {
	plan
	trace
	seed  int
	arena *arena
	c     *lab.Cluster
	host  *lab.Host

	// refusal is the status with which the front answers; 0 while it passes requests on.
	refusal atomic.Int32
	// kubeadmLost says that kubeadm went down with the host. kubelet then finishes the join alone.
	kubeadmLost bool
	// journal is the agent's own account, for a reader. The checker only searches it for secrets.
	journal string
}

func (a *arena) join(t *testing.T, seed int) {
	c := a.For(t)
	r := &run{plan: newPlan(seed), seed: seed, arena: a, c: c, host: c.Boot(fmt.Sprint("seed-", seed))}
	w := r.host
	r.prepare()
	c.CreatePod(w.Name)

	r.outages = []span{{what: "the time before the join", to: time.Now()}}
	join := a.startJoin(w, func() {
		w.Write(startsLog, "")
		if r.fronted {
			w.BootstrapThrough(c.Front(r.front()))
		}
	})
	r.play(r.held)
	c.Birth(w.Name)
	c.Must("PATCH", "/api/v1/nodes/"+w.Name+"/status", `{status: {conditions: [{type: `+theirs+`, status: "True"}]}}`)
	r.play(r.born)

	c.AwaitCondition(w.Name, unavailable, corev1.ConditionTrue)
	c.AwaitCondition(w.Name, "Ready", corev1.ConditionTrue)
	time.Sleep(500 * time.Millisecond) // the scheduler's chance to go wrong
	r.boundEarly, r.mended = c.Pod(w.Name).Spec.NodeName != "", time.Now()
	r.mendCNI()
	r.play(r.working)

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

func (a *arena) startJoin(w *lab.Host, atKubeletStart func()) *lab.Join {
	a.striking.RLock()
	defer a.striking.RUnlock()
	return a.StartJoin(w, lab.JoinOptions{AtKubeletStart: atKubeletStart})
}

func (r *run) prepare() {
	w := r.host
	note := func(what string) string {
		return "[Service]\nExecStartPre=/bin/sh -c 'echo $$(date +%%s%%N) " + what + " >>" + startsLog + "'\n"
	}
	w.Write(dropIns+"80-asked.conf", note("$$(test -e /var/lib/kubelet/pki/kubelet-client-current.pem && echo joined || echo new)"))
	w.Write(dropIns+"99-let-go.conf", note("go"))
	w.Write("/etc/default/kubelet", fmt.Sprintf("KUBELET_EXTRA_ARGS=--node-labels=%s=yes --register-with-taints=%[1]s:PreferNoSchedule\n", theirs))
	w.Write("/etc/systemd/system/cni-agent.service",
		"[Service]\nExecStart=/shared/standin cni-agent /run/cilium/cilium.sock\n[Install]\nWantedBy=multi-user.target\n")
	if r.slowCNI {
		w.Run("cp /shared/standin /opt/cni/bin/cilium-cni")
		w.Write("/etc/cni/net.d/05-cilium.conflist", lab.DaemonCNI)
	} else {
		w.LeaveCNIConfig()
	}
	w.InstallAgent(fmt.Sprintf("apiserver: {stableFor: %s}", window))
	r.promisedID, _ = w.Try("nodegate provider-id")
}

func (r *run) mendCNI() {
	if r.slowCNI {
		r.arena.arose(slowHeld)
		r.host.Run("systemctl enable --now cni-agent")
		return
	}
	r.arena.arose(leftoverHeld)
	r.host.InstallCNI()
}

func (r *run) readStarts() (starts []start) {
	for line := range strings.Lines(r.host.Run("cat " + startsLog)) {
		number, what, _ := strings.Cut(strings.TrimSpace(line), " ")
		nanos, _ := strconv.ParseInt(number, 10, 64)
		if at := time.Unix(0, nanos); what != "go" {
			starts = append(starts, start{asked: at, joined: what == "joined"})
		} else if len(starts) > 0 {
			starts[len(starts)-1].letGo = at
		}
	}
	return starts
}

func (r *run) collect() {
	w := r.host
	_, metrics := w.Scrape("/metrics")
	r.journal = w.Run("journalctl -q --utc -o short-precise | grep nodegate")
	r.output = fmt.Sprint(metrics, r.c.Events(w.Name), r.c.Node(w.Name), w.Run("nodegate status -o json"), r.journal)
	r.recordedID, r.starts, r.versions = w.Run("nodegate provider-id"), r.readStarts(), r.c.History(w.Name)
	for _, s := range r.starts {
		for _, o := range r.outages {
			if s.joined && s.letGo.After(o.from) && s.letGo.Before(o.to) {
				r.arena.arose(joinedInOutage)
			}
		}
	}
}
