package agent

import (
	"context"
	"fmt"

	"nodegate/internal/byoh"
	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/telemetry"
)

// daemonsFindings is what the daemon knows of the ByoHost. Only the daemon talks to the management cluster,
// so that nothing there can make another process wait.
func (l *loop) daemonsFindings() byoh.State {
	daemon, _ := l.store.DaemonFile().Read(l.o.Clock())
	return byoh.State{Check: daemon.Status.Check(check.ClusterAPI), Claim: byoh.Claim{Endpoint: daemon.ClaimedEndpoint}}
}

// watchByoHost makes the loop talk to the management cluster itself.
func (l *loop) watchByoHost() {
	watch := byoh.NewMonitor(l.o.Network.Dial, l.o.HostAgent.Kubeadm, l.wake)
	claimedJoin := l.store.ClaimedJoin()
	retarget := func(ctx context.Context, t target) {
		host, joining := watch.State().Host, t.host.Situation.Joining()
		if joining && t.host.Join != claimedJoin && host != nil && host.Claimed() && !host.Released() && l.o.HostAgent.Kubeadm.PID() != 0 {
			claimedJoin = t.host.Join
		}
		watch.SetTarget(ctx, t.byoHost, joining && t.host.Join == claimedJoin)
	}
	l.management = watch.State
	l.monitors = append(l.monitors, monitor{retarget, func(r reading, seen *observation) {
		_, seen.WaiterRuns = l.store.WaiterFile().Read(seen.Now)
		if r.host.Situation.Joining() && r.host.Join == claimedJoin {
			seen.markers = append(seen.markers, l.store.ClaimedJoinMarker(claimedJoin))
		}
	}})
}

// byoHostOutputs write to the management cluster, and do what it asks: release a hold, or end a join that it has cancelled.
func (l *loop) byoHostOutputs() []Output {
	report, label := new(byoh.ReportWriter), new(byoh.LabelWriter)
	events, waker := byoh.NewEventWriter(l.store.History), new(byoh.Waker)
	return []Output{
		func(ctx context.Context, pass Pass) Result {
			if !pass.config.ReportsToByoHost() {
				return report.Withdraw(ctx, pass.seen.management)
			}
			return report.Write(ctx, pass.seen.management, l.holdersStatus(pass), pass.decision.State)
		},
		func(ctx context.Context, pass Pass) Result {
			if !pass.config.ReportsToByoHost() {
				return Result{}
			}
			self := byoh.Agent{Version: l.o.Version, Mode: pass.Status.Mode, Metrics: pass.config.Metrics.Address}
			return label.Write(ctx, pass.seen.management, pass.Status, self)
		},
		unlessObserving(func(ctx context.Context, pass Pass) Result {
			return events.Write(ctx, pass.seen.management, pass.seen.Now)
		}),
		unlessObserving(func(ctx context.Context, pass Pass) Result {
			return waker.Write(ctx, pass.seen.management, pass.seen.node.Node)
		}),
		l.releaseOnRequest,
		func(_ context.Context, pass Pass) Result {
			if pass.decision.EndKubeadm {
				logKubeadmError(l.o, l.o.HostAgent.Kubeadm.End(pass.seen.management.Kubeadm))
			}
			return Result{}
		},
	}
}

// holdersStatus is the status of `wait` while it holds kubelet, since only `wait` knows why kubelet's start fails.
func (l *loop) holdersStatus(pass Pass) telemetry.Status {
	waiter, holds := l.store.WaiterFile().Read(pass.seen.Now)
	if !holds || waiter.Status.Phase != gate.HoldingRegistration {
		return pass.Status
	}
	waiter.Status.Causes = pass.Status.Checks.WithDefinitions(waiter.Status.Causes)
	return waiter.Status
}

// releaseOnRequest passes a request of `fleet release` on to the gate, in the same way as `release` does.
func (l *loop) releaseOnRequest(_ context.Context, pass Pass) Result {
	hold := pass.seen.management.RequestedHold()
	if hold == "" || l.holdersStatus(pass).ReleaseRefusal() != nil {
		return Result{}
	}
	return Result{Err: l.o.Store().RequestNamed(hold), Urgent: true} // the loop's own store is for its goroutine alone
}

// withClaim puts the claim's endpoint in place of the config's, which may be another cluster's.
func withClaim(c config.Config, endpoint string) config.Config {
	if endpoint != "" && endpoint != c.APIServer.Endpoint {
		c.APIServer.Endpoint, c.APIServer.CA = endpoint, ""
	}
	return c
}

// WithdrawFromByoHost takes all that is the agent's off the ByoHost, if there is one.
func WithdrawFromByoHost(ctx context.Context, o Options) error {
	settings, _ := LoadSettings(ctx, o) // the clusterAPI keys outlast an error
	target, _ := o.HostAgent.Target(o.Root, settings.ClusterAPI)
	if target == (byoh.Target{}) {
		return nil
	}
	client, err := byoh.Connect(ctx, target, o.Network.Dial)
	if err == nil {
		err = client.Withdraw(ctx)
	}
	if err != nil {
		return fmt.Errorf("the ByoHost may keep the condition %s and the label %s, and is not claimed by a template that selects on that label while it is false: %s",
			byoh.ConditionType, byoh.ReadyLabel, client.Explain(err).Message)
	}
	return nil
}
