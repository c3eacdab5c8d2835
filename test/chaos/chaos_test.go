//go:build long

package chaos

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"nodegate/test/lab"
)

var (
	onlySeed  = flag.Int("seed", 0, "replay this seed alone")
	firstSeed = flag.Int("first", 1, "the first seed")
	joins     = flag.Int("joins", 300, "the number of joins")
)

// Situations that a whole run has to meet, or it has not shown what it claims.
const (
	inRegistration, inScheduling = " during a registration hold", " during a scheduling hold"
	underCordon                  = " under the cordon"

	lostCreate, lostPatch = "kubelet created the Node and lost the reply", "the agent wrote and lost the reply"
	joinedInOutage        = "a joined kubelet started during an outage"
	leftoverHeld          = "a leftover CNI config was held"
	slowHeld              = "a slow CNI daemon was held"
	latched               = "the latch held while NetworkUnavailable was "
	slowLink              = "the link was slow, with a loss of "
	unitLayout            = "kubelet's unit was laid out as "
)

func required() []string {
	all := []string{lostCreate, lostPatch, joinedInOutage, leftoverHeld, slowHeld, latched + "True", latched + "False", slowLink + "0", slowLink + "0.02"}
	for _, fault := range slices.Concat(networkOutages, apiOutages, disruptions) {
		if fault != clearCondition {
			all = append(all, fault+inRegistration)
		}
		if fault != killWait {
			all = append(all, fault+inScheduling)
		}
	}
	for _, fault := range []string{killDaemon, freezeDaemon, stopDaemon, powerOff, "drop", "reset"} {
		all = append(all, fault+underCordon)
	}
	for layout := range lab.Layouts {
		all = append(all, unitLayout+layout)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

var controllers = []string{"kube-controller-manager", "kube-scheduler"}

// testbed is the cluster that all joins share, and what has happened to it.
type testbed struct {
	*lab.Cluster
	// clusterFault is held through a fault of the whole cluster. kubeadm does not survive one
	// before it has started kubelet, so joins share the lock until then. The VIP is on holders[0].
	clusterFault sync.RWMutex
	holders      [2]*lab.Host
	// newer is the package to upgrade to.
	newer string

	mu              sync.Mutex
	restarts, moves []span
	situations      map[string]int
	finished        []*run
}

func (a *testbed) with(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	f()
}

func (a *testbed) count(situation string) { a.with(func() { a.situations[situation]++ }) }

func newTestbed(t *testing.T) *testbed {
	c := lab.NewCluster(t)
	c.AwaitMirrorPod(c.First, "kube-apiserver")
	// With one control plane there is no election to win, and losing the lease at each restart would cost minutes.
	for _, name := range controllers {
		c.First.StopStaticPod(name)
		c.First.Run("sed -i s/leader-elect=true/leader-elect=false/ /root/" + name + ".yaml")
		c.First.StartStaticPod(name)
	}
	c.Deb()
	balancer := c.BootBare("balancer")
	balancer.Balance(c.First)
	return &testbed{Cluster: c, holders: [2]*lab.Host{c.First, balancer}, newer: c.Artifact("packages", "1.0.1", ".deb"), situations: map[string]int{}}
}

// The two halves can run together, and the soak then meets the joins' faults as well as its own.
func TestUnderFaults(t *testing.T) {
	a := newTestbed(t)
	t.Run("soak", func(t *testing.T) {
		t.Parallel()
		a.soak(t)
	})
	t.Run("joins", func(t *testing.T) {
		t.Parallel()
		first, count := *firstSeed, *joins
		if *onlySeed != 0 {
			first, count = *onlySeed, 1
		}
		t.Cleanup(func() { a.checkAll(t, count) })
		for seed := first; seed < first+count; seed++ {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				t.Cleanup(func() {
					if t.Failed() {
						t.Log(replay(seed))
					}
				})
				a.join(t, seed)
			})
		}
	})
}

func replay(seed int) string {
	return fmt.Sprintf("replay it with: make chaos SEED=%d\n%s", seed, newPlan(seed))
}

// checkAll runs once every join is over, when the audit log is whole.
func (a *testbed) checkAll(t *testing.T, count int) {
	audit := a.First.Audit()
	var violations, boundEarly int
	for _, r := range a.finished {
		r.audit = slices.DeleteFunc(slices.Clone(audit), func(e lab.AuditEvent) bool {
			return e.ObjectRef.Resource != "nodes" || e.ObjectRef.Name != r.host.Name
		})
		if len(r.audit) == 0 {
			t.Errorf("seed %d is not in the audit log", r.seed)
		}
		shared := a.restarts
		if !r.fronted {
			shared = slices.Concat(shared, a.moves)
		}
		r.outages = append(r.outages, shared...)
		for _, s := range shared {
			r.cutOff = append(r.cutOff, span{s.what, s.from, s.to.Add(recovery)})
		}
		found := r.violations()
		if violations += len(found); len(found) > 0 {
			t.Errorf("seed %d breaks %q; %s\n%s\n%s", r.seed, found, replay(r.seed), r.timeline(), r.journal)
		}
		if r.boundEarly {
			boundEarly++
			t.Logf("seed %d: a pod was bound early", r.seed)
		}
	}
	for _, situation := range slices.Sorted(maps.Keys(a.situations)) {
		t.Logf("%4d  %s", a.situations[situation], situation)
	}
	for _, situation := range required() {
		if a.situations[situation] == 0 && count >= 300 {
			t.Errorf("this never arose: %s", situation)
		}
	}
	t.Logf("%d of %d joins finished, with %d violations; in %d, a pod was bound early", len(a.finished), count, violations, boundEarly)
}
