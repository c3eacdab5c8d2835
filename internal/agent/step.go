package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
)

// ErrHoldFailed is a waiter's result when kubelet must not start.
var ErrHoldFailed = errors.New("the registration hold reached its deadline")

// lockWait is below the gap that would break a window.
const lockWait = 500 * time.Millisecond

// step decides once and acts on it. It returns the longest rest before the next step, or that the role's work is done.
func (l *loop) step(ctx context.Context) (rest time.Duration, done bool, err error) {
	l.audit()
	if l.role == Inspector {
		in := l.input()
		l.status = l.describe(gate.Decide(l.files.state.value, in), in)
		return forever, l.settled(), nil
	}

	in, d, decided := l.decide(ctx)
	if !decided {
		return 0, false, nil
	}
	l.status = l.describe(d, in)
	rest = min(cmp.Or(d.Remaining, forever), l.writeConditions(ctx, d.Mark, l.status.Checks))
	if in.Gatekeeper {
		now := l.Clock()
		rest = min(rest, l.endpoint.due(now, in.Policy), l.etcd.due(now, in.Policy))
	}
	l.postEvent(ctx)
	l.report(in.Now)

	switch {
	case l.role != Waiter:
	case d.Kubelet == gate.FailKubelet:
		return 0, true, fmt.Errorf("%w; %s", ErrHoldFailed, d.Awaiting[0])
	case d.Kubelet != gate.LeaveKubelet:
		return 0, true, nil
	case !l.host.Situation.Joining():
		return 0, true, l.passThrough(ctx)
	}
	if l.reread {
		rest = 0
	}
	return rest, false, nil
}

// decide changes the shared state, and acts on kubelet, under one lock.
func (l *loop) decide(ctx context.Context) (in gate.Input, d gate.Decision, decided bool) {
	unlock, err := l.files.lock(lockWait)
	defer unlock()
	// A waiter goes on without the lock: a frozen daemon must not keep kubelet from starting.
	if (errors.Is(err, hostfs.ErrLocked) && l.role == Daemon) || l.files.state.load() {
		l.reread = true
		return in, d, false
	}

	before := l.files.state.value
	if in, d = l.judge(before); d.Kubelet.Starts() {
		in, d = l.start(ctx, before, in, d)
	}
	if d.Kubelet == gate.FailKubelet {
		l.abort()
	}
	if l.host.Situation == gate.Unconfigured {
		_ = l.records.Retire() // if this fails, the next join sees that the record is not its own
	}

	l.stateFault = check.Check{}
	if err := errors.Join(l.files.state.save(d.State), l.writeHistory(before, d, l.checks(in), in.Now)); err != nil {
		l.stateFault = check.Warn(check.StateUnavailable, "%v", err)
	}
	return in, d, true
}

// judge decides, and puts off a release while an answer is overdue: a probe that hangs is only reported at its timeout.
func (l *loop) judge(s gate.State) (gate.Input, gate.Decision) {
	l.applyUpdates() // whatever has come in while the loop was waiting for a lock, or for the platform
	in := l.input()
	d := gate.Decide(s, in)
	if !d.Kubelet.Starts() {
		return in, d
	}
	interval := l.config.APIServer.ProbeInterval
	in.Endpoint, in.Etcd = l.endpoint.recent(in.Endpoint, in.Now, interval), l.etcd.recent(in.Etcd, in.Now, interval)
	return in, gate.Decide(s, in)
}

func (l *loop) input() gate.Input {
	h, now, policy := l.host, l.Clock(), l.policy()
	in := gate.Input{
		Now: now, Policy: policy, Situation: h.Situation, Join: h.Join,
		Gatekeeper: h.Gatekeeper && l.role != Inspector, Unregistered: h.Unregistered, Answered: l.answered,
		Config: l.configCheck, Kubelet: h.Kubelet, ProviderID: l.identity.claim.Check, Lookup: l.identity.lookup,
		Endpoint: cmp.Or(l.endpoint.judge(now, policy), h.NoEndpoint), Etcd: l.etcd.judge(now, policy),
		InUse: l.network.report.InUse, Markable: h.NodeVisible, Node: l.node.sighting.Summary(),
	}
	in.Runtime, in.CNI, in.CNIConfig = l.networkChecks()
	return in
}

func (l *loop) report(now clock.Instant) {
	l.logChanges(l.status, now)
	l.publish(now)
	if l.Server != nil {
		l.Server.Update(l.status)
	}
	if l.OnPass != nil {
		l.OnPass(l.status)
	}
}
