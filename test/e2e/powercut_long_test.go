//go:build long

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

var (
	firstLife = flag.Int("first", 1, "the first seed of TestVMPowerCuts")
	lives     = flag.Int("lives", 20, "the number of its seeds")
)

const (
	idSource = "/etc/lab-provider-id"
	// cutOff takes the route to the endpoint away at a boot, so that a registration hold outlasts it.
	cutOff     = "/etc/lab-cut-off"
	cutTimeout = "hold: {timeout: 150s}"
	cutWindow  = "apiserver: {stableFor: 8s}"
)

// TestVMPowerCuts gives each seed one life of a node, with three cuts: in the registration hold, in the join, and in the scheduling hold.
// One machine has BYOH's ID. The other reads a file that says something else at each boot, so an ID that is lost cannot come back by chance.
func TestVMPowerCuts(t *testing.T) {
	c := newCluster(t)
	c.Deb()
	providers := []string{"providerID: {provider: static, file: " + idSource + "}", "providerID: {provider: byoh}"}
	for i := range min(*lives, len(providers)) {
		name, provider := fmt.Sprint("cut-", i), providers[(*firstLife+i)%len(providers)]
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := c.For(t)
			w := c.BootVM(name)
			w.Write("/etc/systemd/system/lab.service.d/id.conf", lab.Service(
				"ExecStartPre=/bin/sh -c 'echo acme://$$(cat /proc/sys/kernel/random/uuid) >"+idSource+"'",
				"ExecStartPre=/bin/sh -c '[ ! -e "+cutOff+" ] || ip route add prohibit "+lab.VIP+"'"))
			w.Write(idSource, "acme://first")
			w.InstallAgent(provider, cutWindow, cutTimeout)
			for seed := *firstLife + i; seed < *firstLife+*lives; seed += len(providers) {
				(&life{t: t, c: c, w: w, seed: seed, random: rand.New(rand.NewPCG(uint64(seed), 0))}).live()
			}
		})
	}
}

type life struct {
	t      *testing.T
	c      *lab.Cluster
	w      *lab.Host
	seed   int
	random *rand.Rand
	// id is the one that this join has been seen with, and since is where the join begins in the Node's history.
	id    string
	since int
}

func (l *life) live() {
	c, w := l.c, l.w
	w.Run("rm -f /etc/cni/net.d/*.conflist; touch " + cutOff)
	l.reset()
	c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() {
		w.Break(lab.Refuse) // until the next boot
		l.maybeSync()
	}})
	withAgent(func() { l.await("grep -qs HoldingRegistration /run/nodegate/waiter.json") })
	whole := l.cut("the registration hold began", 6*time.Second)
	w.Run("rm " + cutOff + "; sync /etc; ip route del prohibit " + lab.VIP)

	switch kind := l.random.IntN(4); {
	case kind == 0 || lab.WithoutAgent:
		l.reset()
		c.StartJoin(w, lab.JoinOptions{})
		whole = l.cut("kubeadm was started", 8*time.Second)
	case kind == 1:
		l.carryOn(whole)
		l.await("test -e /var/lib/nodegate/provider-id.json -o -e /var/lib/nodegate/provider-id.json.tmp")
		whole = l.cut("the ID began to be recorded", 1500*time.Millisecond)
	default:
		l.carryOn(whole)
		l.await("pgrep -x kubelet")
		whole = l.cut("kubelet was started", 20*time.Second)
	}

	l.carryOn(whole)
	lab.Eventually(l.t, "the Node exists", func() bool { return c.Node(w.Name) != nil })
	l.checkID()
	c.AwaitSchedulingHold(w.Name)
	l.podIsUnbound()
	fixed := l.random.IntN(3) == 0
	if fixed {
		w.InstallCNI()
		w.Run("sync /etc/cni/net.d/00-podnet.conflist")
		whole = l.cut("CNI began to work", 2*time.Second)
	} else {
		whole = l.cut("the scheduling hold began", 10*time.Second)
		l.podIsUnbound()
	}
	if whole && !fixed && l.random.IntN(3) == 0 {
		l.latchGoesByItsLimit()
	}

	l.carryOn(whole)
	w.InstallCNI()
	c.AwaitReadyInThisBoot(w)
	w.AwaitPhase("Released")
	c.DeletePod(w.Name) // one from before the cut would show its old status
	c.CreatePod(w.Name)
	c.AwaitPodRunning(w.Name)
	l.checkID()
	kubeletHasID(l.t, w, l.id)
	equal(l.t, "the ID on record", w.Run("nodegate provider-id"), l.id)
	equal(l.t, "what is left of the latch", w.LatchFiles(), "")
	l.t.Logf("seed %d: a working node, as %s", l.seed, l.id)
}

// reset is what an operator does for a new join.
func (l *life) reset() {
	l.c.DeletePod(l.w.Name)
	l.w.Reset()
	l.c.DeleteNode(l.w.Name)
	l.w.LeaveCNIConfig()
	l.c.CreatePod(l.w.Name)
	withAgent(func() { l.await("test ! -e /var/lib/nodegate/provider-id.json") })
	l.w.Run("sync")
	l.id, l.since = "", len(l.c.History(l.w.Name))
}

// maybeSync stands for the kernel's own writeback, which comes after 30 s. kubeadm syncs nothing.
func (l *life) maybeSync() {
	if l.random.IntN(3) > 0 {
		l.w.Run("sync")
	}
}

// carryOn joins again only if kubeadm's or kubelet's own files are lost. Otherwise the host has to get there by itself.
func (l *life) carryOn(whole bool) {
	if !whole {
		l.reset()
		l.c.StartJoin(l.w, lab.JoinOptions{AtKubeletStart: l.maybeSync})
	}
}

// await polls on the host, because each question from outside takes the guest a while.
func (l *life) await(condition string) {
	l.t.Helper()
	l.w.Run("timeout 300 sh -c 'until " + condition + "; do sleep 0.05; done'")
}

// cut takes the power away at a random time up to longest from now. It reports whether kubelet still has what it needs.
func (l *life) cut(since string, longest time.Duration) (whole bool) {
	w, delay := l.w, time.Duration(l.random.Int64N(int64(longest))).Round(time.Millisecond)
	time.Sleep(delay)
	w.Reboot()
	// A file that was not synced comes back empty, or with its size and zeros for what ext4 had not yet written.
	lost := w.Run(`cd /etc/kubernetes; intact() { [ -s $1 ] && tr -d '\0' <$1 | cmp -s - $1; }
		kubelets=$(find -L /var/lib/kubelet -maxdepth 2 -type f \( -name '*.pem' -o -name 'kubelet.*' -o -name '*_state' -o -name 'instance-*' \) 2>/dev/null || true)
		for file in pki/ca.crt /var/lib/kubelet/config.yaml ` + flagsFile + ` $kubelets; do intact $file || echo $file; done
		intact bootstrap-kubelet.conf || { intact kubelet.conf && intact /var/lib/kubelet/pki/kubelet-client-current.pem; } || echo kubeconfig`)
	l.checkID()
	l.checkLatch()
	l.t.Logf("seed %d: cut %s after %s; ID %q; latch %v; kubelet has lost %q", l.seed, delay, since, l.id, w.Has(lab.LatchPath), strings.Fields(lost))
	return lost == ""
}

// checkID looks in the record, in kubelet's flags, and at every version of the Node.
func (l *life) checkID() {
	l.t.Helper()
	onDisk := l.w.Run(`cat /var/lib/nodegate/provider-id.json ` + flagsFile + ` 2>/dev/null | grep -oE '(acme|byoh)://[^" ]+' || true`)
	ids := strings.Fields(l.id + " " + onDisk)
	for _, event := range l.c.History(l.w.Name)[l.since:] {
		if event.Type != "DELETED" {
			ids = append(ids, event.Object.Spec.ProviderID)
		}
	}
	if ids = slices.Compact(ids); len(ids) > 1 || slices.Contains(ids, "") {
		lab.Symptom(l.t, "seed %d: the host has had the IDs %q", l.seed, ids)
	}
	l.id = strings.Join(ids, "")
	// Without this file the flag would pass for the operator's, and a copy of the disk would keep it.
	if l.w.OK("grep -qs provider-id= "+flagsFile) && !l.w.OK("grep -qs "+l.id+" /var/lib/kubelet/nodegate.env") {
		l.t.Fatalf("seed %d: kubelet has the agent's flag, and nodegate.env does not say so", l.seed)
	}
	if c := l.w.Status().Because("IDRecordFailed"); c.Reason != "" {
		l.t.Fatalf("seed %d: %s", l.seed, c.Message)
	}
}

// checkLatch accepts a latch only with a running timer, and a limit that is neither past nor too far off.
func (l *life) checkLatch() {
	l.t.Helper()
	lab.Eventually(l.t, "there is no latch without its limit", func() bool {
		return l.w.OK("test -e " + lab.LatchPath + ` || exit 0; . /var/lib/nodegate/latch.env; left=$((EXPIRES - $(date +%s)))
			systemctl is-active nodegate-guard; test $left -ge 0; test $left -le $((LIMIT + 1))`)
	})
}

// latchGoesByItsLimit usually sees it go long before, when the cordon takes over because of the leftover config.
func (l *life) latchGoesByItsLimit() {
	left := l.w.Run(`test -e ` + lab.LatchPath + ` || exit 0; . /var/lib/nodegate/latch.env
		while [ -e $LATCH ] && [ $(date +%s) -lt $((EXPIRES + 10)) ]; do sleep 1; done; test ! -e $LATCH; echo $((EXPIRES - $(date +%s)))`)
	if left != "" {
		l.t.Logf("seed %d: the latch was gone with %s s of its limit left", l.seed, left)
	}
}

func (l *life) podIsUnbound() {
	l.t.Helper()
	if l.c.Pod(l.w.Name).Spec.NodeName != "" {
		lab.Symptom(l.t, "seed %d: a pod is bound to a node whose CNI does not work", l.seed)
	}
}
