package agent

import (
	"cmp"
	"time"

	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/telemetry"
)

// target is what the monitors go by.
type target struct {
	reading
	// state is the gate's. In observe mode, it is the state that enforcing would have given.
	state      gate.State
	holdActive bool
	rule       health.Rule
	// waiter is the status of a `wait` that holds kubelet in another process; zero if there is none.
	waiter telemetry.Status
	// waiterDue says that a join has only just begun, and that its connections are left to `wait` for now.
	// The endpoint's probes go on as they were, and neither etcd's probes nor the search for an older Node begin.
	waiterDue bool
}

// waiterStarts is longer than kubeadm takes from writing kubelet's kubeconfig to starting kubelet, except on a slow link.
const waiterStarts = 5 * time.Second

func (l *loop) newTarget(r reading) target {
	t := target{reading: r, state: l.store.State()}
	if r.config.Observes() {
		t.state = l.store.Observed().State
	}
	if r.host.Situation.Joining() && !r.host.OwnsKubeletStart {
		if waiter, _ := l.store.WaiterFile().Read(l.o.Clock()); waiter.Status.Phase == gate.HoldingRegistration {
			t.waiter = waiter.Status
		}
	}
	t.rule = health.Rule{Mode: l.probeMode(t), APIServer: r.config.APIServer}
	l.joiningSince = cmp.Or(l.joiningSince, r.at)
	if !r.host.Situation.Joining() {
		l.joiningSince = 0
	} else if t.rule.Mode == health.AheadOfHold || t.rule.Mode == health.Idle {
		t.waiterDue = !r.config.Observes() && r.at-l.joiningSince < waiterStarts
	}
	t.holdActive = r.host.Situation.Joining() || t.state.Scheduling.Active || l.store.State().NeedsCleanup() || t.state.NeedsCleanup()
	return t
}

// measureWindows is the probe mode of a loop that keeps running.
func measureWindows(t target) health.Mode {
	h, hold := t.host, t.state.Registration
	switch {
	case t.config.Observes() && hold.Active: // the window is measured until that hold would have ended
		return health.AheadOfHold
	case h.IsNode() && !h.Unregistered:
		return health.ReportOnly
	case h.OwnsKubeletStart:
		return health.Holding
	case t.waiter.Phase != "":
		return health.Following
	case h.Situation.Joining() && t.letGo(): // kubelet needs the budget now, and a firewall's ban has to expire
		return health.Idle
	case h.Situation.Joining(), t.claimedEndpoint != "":
		return health.AheadOfHold
	}
	return health.Idle
}

// searchesForNode reports whether it is for this process to look for an older Node.
func (t target) searchesForNode() bool {
	mode := t.rule.Mode
	return t.host.Situation.Joining() && t.host.Situation != gate.FirstControlPlane && mode != health.Following && mode != health.Idle && !t.waiterDue
}

// letGo reports whether the kubelet of this join has been allowed to start.
func (t target) letGo() bool {
	hold := t.state.Registration
	return t.state.Join == t.host.Join && (t.config.Observes() || (!hold.Active && hold.Outcome != gate.Failed))
}
