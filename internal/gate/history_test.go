package gate_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"nodegate/internal/gate"
)

const (
	stableFor     = 3 * time.Second
	probeInterval = 500 * time.Millisecond
	longestGap    = max(4*probeInterval, time.Second)
	timeout       = 20 * time.Second

	historyLength = 100
)

// history is a host's settings, and all that happens to it.
type history struct {
	policy gate.Policy
	events []event
}

// event is one thing that happens to the host. Its weight says how often it is drawn.
type event struct {
	name   string
	weight int
	happen func(*world)
}

// nothing is what rapid shrinks an event to, so a failing history lists only the events that matter.
var nothing = event{name: "nothing", weight: 1}

var events = []event{
	nothing,
	{"a good probe", 12, func(w *world) { w.probe(time.Second, sample{good: true}) }},
	{"a window of good probes", 6, (*world).fillWindow},
	{"a failed probe", 2, func(w *world) { w.probe(0, sample{}) }},
	{"the path changes", 3, func(w *world) { w.probe(0, sample{good: true, pathChanged: true}) }},
	{"a probe is overdue", 2, func(w *world) { w.probeOverdue = true }},
	{"the endpoint is a static pod's, and is down", 2, func(w *world) {
		w.ownBalancer = true
		w.restartAgent()
		w.probe(0, sample{})
	}},
	{"a pause", 3, func(w *world) { w.now += longestGap }},
	{"a long pause", 5, func(w *world) { w.now += timeout - time.Second }},

	{"a worker join begins", 6, func(w *world) { w.beginJoin(gate.WorkerJoin) }},
	{"a control-plane join begins", 4, func(w *world) { w.beginJoin(gate.ControlPlaneJoin) }},
	{"kubeadm init begins", 3, func(w *world) { w.beginJoin(gate.FirstControlPlane) }},
	{"a host that runs pods joins again", 1, (*world).joinAgain},
	{"kubelet goes on", 16, (*world).kubeletGoesOn},
	{"kubelet restarts", 2, (*world).restartKubelet},
	{"the host is reset", 2, (*world).reset},

	{"the ID is in conflict", 2, func(w *world) { w.id = failing }},
	{"the ID is unknown", 1, func(w *world) { w.id = unknown }},
	{"the runtime is down", 1, func(w *world) { w.runtime = failing }},
	{"the runtime is unknown", 1, func(w *world) { w.runtime = unknown }},
	{"etcd is unstable", 1, func(w *world) { w.etcd = failing }},
	{"the Node cannot be read", 1, func(w *world) { w.nodeUnreadable = true }},
	{"writes to the Node are lost", 1, func(w *world) { w.writesLost = true }},
	{"faults stop", 6, (*world).stopFaults},

	{"a broken CNI config appears", 7, func(w *world) { w.cniConfig, w.cni = true, failing }},
	{"an unchecked CNI config appears", 1, func(w *world) { w.cniConfig, w.cni = true, unknown }},
	{"the CNI config is removed", 3, func(w *world) { w.cniConfig, w.cni = false, failing }},
	{"CNI works", 2, func(w *world) { w.cniConfig, w.cni = true, passing }},
	{"kubelet reports whether it has a CNI config", 5, func(w *world) { w.node.ready = w.node.exists && w.cniConfig && w.latch != gate.Latched }},
	{"the latch reaches its limit", 1, func(w *world) { w.latch = gate.NoLatch }},
	{"a CNI renames the latch", 1, func(w *world) {
		if w.latch == gate.Latched {
			w.latch = gate.LatchStray
		}
	}},
	{"a CNI writes False", 2, func(w *world) { w.otherWrites(othersFalse) }},
	{"another party writes True", 1, func(w *world) { w.otherWrites(othersTrue) }},
	{"the Node is deleted", 1, func(w *world) { w.node = node{} }},

	{"nodegate release", 2, (*world).release},
	{"the agent restarts", 2, (*world).restartAgent},
	{"the state file is damaged", 1, (*world).loseState},
	{"the host reboots", 3, (*world).reboot},
	{"the clock steps forward", 1, func(w *world) { w.stepClock(time.Hour) }},
	{"the clock steps back", 1, func(w *world) { w.stepClock(-time.Hour) }},
}

var histories = rapid.Custom(func(t *rapid.T) history {
	return history{
		policy: gate.Policy{
			Timeout:           timeout,
			FailOnTimeout:     rapid.Bool().Draw(t, "fail"),
			HostCNI:           rapid.IntRange(0, 3).Draw(t, "hostCNI") == 3,
			Latch:             rapid.IntRange(0, 3).Draw(t, "latch") < 3,
			AfterReboot:       rapid.Bool().Draw(t, "afterReboot"),
			FirstControlPlane: rapid.Bool().Draw(t, "firstControlPlane"),
		},
		events: rapid.SliceOfN(weightedEvents, historyLength, historyLength).Draw(t, "events"),
	}
})

var weightedEvents = func() *rapid.Generator[event] {
	var all []event
	for _, e := range events {
		all = append(all, slices.Repeat([]event{e}, e.weight)...)
	}
	// rapid favours small numbers. Stepping through the list by a prime spreads those over all the events.
	const prime = 7919
	return rapid.Map(rapid.Uint32(), func(n uint32) event { return all[uint64(n)*prime%uint64(len(all))] })
}()

// GoString is how rapid prints a history.
func (h history) GoString() string {
	var names []string
	for _, e := range h.events {
		if e.name != nothing.name {
			names = append(names, e.name)
		}
	}
	return fmt.Sprintf("%+v: %s", h.policy, strings.Join(names, "; "))
}

// play asks for a decision after each event. It returns the holds that ended, by gate.TotalKey, and the first
// disagreement with the model.
func (h history) play(s subject) (ended []string, err error) {
	w := newWorld(h.policy, s)
	if err := w.step(); err != nil {
		return nil, err
	}
	for i, e := range h.events {
		if e.name == nothing.name {
			continue
		}
		w.now += 100 * time.Millisecond
		e.happen(w)
		if err := w.step(); err != nil {
			return nil, fmt.Errorf("%w\nafter %#v", err, history{h.policy, h.events[:i+1]})
		}
	}
	return w.ended, nil
}
