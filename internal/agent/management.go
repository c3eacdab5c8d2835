package agent

import (
	"context"
	"fmt"

	"nodegate/internal/byoh"
	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/output"
	"nodegate/internal/register"
	"nodegate/internal/state"
)

// management is what is known of the ByoHost. Only the daemon talks to the management cluster,
// and other processes read what it has found, so that nothing there can make them wait.
func (m *monitors) management() byoh.State {
	switch {
	case m.byoHost != nil:
		return m.byoHost.State()
	case m.o.HostAgent == nil:
		return byoh.State{}
	}
	daemon, _ := m.o.Store().DaemonFile().Read(m.o.Clock())
	return byoh.State{Check: daemon.Status.Check(check.ClusterAPI), Claim: byoh.Claim{Endpoint: daemon.ClaimedEndpoint}}
}

func platformOf(h register.Host, management byoh.State) check.Platform {
	if management.Check.Reason == check.OK {
		return check.BYOH
	}
	return h.Platform
}

// isClaimedJoin notes a join that the bootstrap data is making, and reports whether the host is still in that join.
func (m *monitors) isClaimedJoin(h register.Host) bool {
	if !h.Situation.Joining() {
		return false
	}
	if host := m.byoHost.State().Host; h.Join != m.claimedJoin && host != nil && host.Claimed() && !host.Released() && m.o.HostAgent.Kubeadm.PID() != 0 {
		m.claimedJoin = h.Join
		_ = state.ClaimedJoinIn(m.o.StateDir).Write(h.Join) // without it, a reboot makes the join one that cannot be cancelled
	}
	return h.Join == m.claimedJoin
}

func managementOutputs(o Options, store *state.Store) []output.Output {
	if o.HostAgent == nil {
		return nil
	}
	return []output.Output{
		output.ByoHost(store), output.ByoHostEvents(store).UnlessObserving(), output.WakeBYOH().UnlessObserving(),
		output.EndCancelledJoin(o.HostAgent.Kubeadm, store, o.Log).UnlessObserving(),
	}
}

// withClaim puts the claim's endpoint in place of the config's, which may be another cluster's.
func withClaim(c config.Config, endpoint string) config.Config {
	if endpoint != "" && endpoint != c.APIServer.Endpoint {
		c.APIServer.Endpoint, c.APIServer.CA = endpoint, ""
	}
	return c
}

// ReportsToBYOH says that there is a ByoHost on which the daemon can show what is wrong.
func ReportsToBYOH(o Options, c config.ClusterAPI) bool {
	target, _ := o.HostAgent.Target(o.Root, c)
	return target != byoh.Target{}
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
