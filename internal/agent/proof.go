package agent

import (
	"context"
	"errors"
	"slices"
	"strings"

	"nodegate/internal/check"
	"nodegate/internal/cni"
	"nodegate/internal/cni/trial"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/health/custom"
	"nodegate/internal/kube"
	"nodegate/internal/node"
)

// This file has the monitors by which a node proves itself: the trial, and the operator's checks.

func (o Options) trialHost() trial.Host {
	host := trial.Host{Root: o.Root, Pods: o.Pods, Journal: o.Journal}
	if o.Units != nil {
		host.Run = o.Units.Run
	}
	return host
}

// requestTrial starts a pod for `doctor --trial`, on the node that the pass has seen.
func requestTrial(ctx context.Context, o Options, pass Pass, kubelet check.Check, hasRoom func(*kube.Node) bool) check.Check {
	h, network, n := pass.host, pass.seen.cni, pass.seen.node
	if n.Node == nil || !network.CNI.OK || kubelet.Blocks() {
		return check.Warn(check.TrialNotMade, "no pod was started, since that takes a registered Node, a running kubelet and a CNI that passes its check").
			Advise("Fix the first failing check, and ask again.")
	}
	if !hasRoom(n.Node) {
		return check.Warn(check.TrialNotMade, "no pod was started, since this Node may be at its limit of pods, and kubelet would evict one to make room").
			Advise("Ask again once the Node has room for two more pods.")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	client, err := node.NewClient(ctx, n.Client.Target, o.Network.Dial)
	if err != nil {
		return check.Warn(check.TrialNotMade, "no pod was started: %v", err)
	}
	host := o.trialHost()
	host.HasPod = client.HasPod
	return trial.Run(ctx, host, trial.Target{
		Network: network.Network, Socket: h.Runtime, Image: network.SandboxImage, NodeName: h.NodeName, PodCIDRs: strings.Join(n.Node.Spec.PodCIDRs, " "),
	}, h.StaticPods)
}

func (l *loop) newTrial(watch *node.Monitor) *trial.Trial {
	host := l.o.trialHost()
	host.HasPod = func(ctx context.Context, namespace, name string) (bool, error) {
		if n := watch.State(); n.Node != nil {
			return n.Client.HasPod(ctx, namespace, name)
		}
		return false, errors.New("the Node cannot be read")
	}
	return trial.New(host, l.wake)
}

// trialMonitor follows a pod only for a config that has been verified. Otherwise its target stays as it was.
func (l *loop) trialMonitor(network *cni.Monitor, watch *node.Monitor) monitor {
	var podCIDRs string // they outlast an outage of the Node's watch
	retarget := func(ctx context.Context, t target) {
		h, hold, join := t.host, t.state.Scheduling, t.state.Join
		if n := watch.State().Node; n != nil {
			podCIDRs = strings.Join(n.Spec.PodCIDRs, " ")
		}
		switch {
		case !h.IsNode() || !t.policy().Trial || t.config.Observes() || hold.Trigger != gate.ByJoin:
			l.trial.SetTarget(ctx, trial.Target{}, "")
		case !hold.Active:
			l.trial.SetTarget(ctx, trial.Target{Join: join, Socket: h.Runtime, Over: true}, "")
		default:
			if r := network.Report(); r.CNI.OK {
				l.trial.SetTarget(ctx, trial.Target{
					Join: join, Boot: l.o.Clock().Boot, Snapshot: r.Snapshot, Network: r.Network,
					Socket: h.Runtime, Image: r.SandboxImage, NodeName: h.NodeName, PodCIDRs: podCIDRs,
				}, h.StaticPods)
			}
		}
	}
	return monitor{retarget, func(r reading, seen *observation) {
		seen.TrialPlaced = l.trial.Placed(r.host.StaticPods)
		// A result for an earlier CNI config is ignored.
		if c := l.trial.Check(); seen.cni.Snapshot == l.trial.Snapshot() || !l.store.State().Scheduling.Active {
			seen.add(c)
		}
	}}
}

// customMonitor makes the checks that hold registration on any host, and the others on a node.
// While `wait` holds kubelet, it shows that process's results, so that no command is run twice as often.
func (l *loop) customMonitor(watch *node.Monitor) monitor {
	host := custom.Host{Root: l.o.Root, RunDir: l.o.RunDir, InContainer: l.o.InContainer, Pods: l.o.Pods, Units: l.o.Units}
	checks := custom.NewMonitor(host, l.wake)
	var followed []check.Check
	retarget := func(ctx context.Context, t target) {
		h, n := t.host, watch.State()
		target := custom.Target{Node: custom.Node{
			Object: n.Node, Client: n.Client, Unwatched: !h.CanPatchNode,
			Boot: l.o.Clock().Boot, Runtime: h.Runtime, PluginRegistry: h.PluginRegistry,
		}}
		followed = nil
		for _, c := range t.config.Checks {
			if theirs := t.waiter.Check(check.Name(c.Name)); theirs.Applies() {
				followed = append(followed, custom.Definition(c).Result(theirs))
			} else if h.IsNode() || c.Holds == config.HoldsRegistration {
				target.Checks = append(target.Checks, c)
			}
		}
		if t.state.Registration.Active || (h.Situation.Joining() && h.OwnsKubeletStart) {
			target.Awaited = config.HoldsRegistration
		} else if t.state.Scheduling.ProvesJoin() {
			target.Awaited = config.HoldsScheduling
		}
		checks.SetTarget(ctx, target)
	}
	return monitor{retarget, func(_ reading, seen *observation) { seen.add(slices.Concat(checks.Checks(), followed)...) }}
}
