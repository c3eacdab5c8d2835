package agent

import (
	"context"
	"fmt"

	"nodegate/internal/byoh"
	"nodegate/internal/check"
	"nodegate/internal/config"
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

// withClaim puts the claim's endpoint in place of the config's, which may be another cluster's.
func withClaim(c config.Config, endpoint string) config.Config {
	if endpoint != "" && endpoint != c.APIServer.Endpoint {
		c.APIServer.Endpoint, c.APIServer.CA = endpoint, ""
	}
	return c
}

// WithdrawFromByoHost takes the agent's condition off the ByoHost, if there is one.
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
		return fmt.Errorf("the %s condition may stay on the ByoHost, where it holds nothing: %s", byoh.ConditionType, client.Explain(err).Message)
	}
	return nil
}
