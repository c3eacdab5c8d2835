package agent

import (
	"context"
	"time"

	"go.uber.org/zap"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/register"
)

// startRetry keeps a start that fails, or that finds kubelet stopped, from being tried at every sample.
const startRetry = time.Second

// start acts on a decision to let kubelet go, and returns the decision that stands after that.
func (l *loop) start(ctx context.Context, s gate.State, in gate.Input, d gate.Decision) (gate.Input, gate.Decision) {
	// When the package is being removed, kubelet starts as it would without the agent, whatever fails.
	removed := d.State.Registration.Outcome == gate.Removed
	resting := (l.startFault.Applies() || l.host.Unregistered) && l.Clock().Up-l.startedAt < startRetry
	if removed || !resting {
		grant := register.Grant{Unregistered: d.Kubelet == gate.StartUnregistered, Last: removed}
		fault := l.prepare(ctx, &grant)
		if !fault.Applies() {
			// That can take seconds, in which the endpoint may have failed.
			if in, d = l.judge(s); d.Kubelet.Starts() {
				fault = l.letGo(ctx, grant)
			}
		}
		l.startFault, l.startedAt, l.reread = fault, l.Clock().Up, true
	}
	if in.Stuck = l.startFault; in.Stuck.Applies() {
		d = gate.Decide(s, in)
	}
	return in, d
}

// prepare puts the ID on disk and in the grant, and does all else that has to come before kubelet's start.
func (l *loop) prepare(ctx context.Context, grant *register.Grant) (fault check.Check) {
	var err error
	if l.host.Situation.Joining() {
		if grant.ProviderID, err = l.commit(); err != nil && !grant.Last {
			return check.Fail(check.IDRecordFailed, "%v", err)
		}
	}
	if err = l.Platform.Prepare(ctx, l.host, *grant); err != nil && !grant.Last {
		return check.Fail(check.ReleaseFailed, "%v", err)
	}
	return fault
}

func (l *loop) letGo(ctx context.Context, grant register.Grant) (fault check.Check) {
	if l.host.Situation.Joining() {
		l.moveLeftovers()
	}
	if err := l.Platform.Start(ctx, l.host, grant); err != nil && !grant.Last {
		return check.Fail(check.ReleaseFailed, "%v", err)
	}
	return fault
}

func (l *loop) abort() {
	if err := l.Platform.Abort(l.host); err != nil {
		l.Log.Error("could not end kubeadm; look for an etcd learner that it leaves behind", zap.Error(err))
	}
}
