package agent

import (
	"cmp"
	"context"
	"time"

	"nodegate/internal/byoh"
	"nodegate/internal/check"
	"nodegate/internal/cni"
	"nodegate/internal/cni/latch"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/hostfs"
	"nodegate/internal/node"
	"nodegate/internal/providerid"
	"nodegate/internal/register"
	"nodegate/internal/unit"
	"nodegate/internal/worker"
)

// monitor observes one subject, and writes nothing. Neither of its functions may block.
type monitor struct {
	// retarget points the monitor at what the host calls for.
	retarget func(context.Context, target)
	// report adds the monitor's latest results.
	report func(reading, *observation)
}

// newLoop returns a loop with the monitors that every entry point has. They run until ctx ends.
func newLoop(ctx context.Context, o Options) *loop {
	wake := worker.NewSignal()
	l := &loop{
		o: o, store: o.Store(), wake: wake, probeMode: measureWindows,
		endpoint: health.NewMonitor(check.Endpoint, o.Clock, o.Network, wake),
		id:       providerid.NewOwner(o.records(), o.Network.Dial, wake),
	}
	l.management = l.daemonsFindings
	watch := node.NewMonitor(o.Network.Dial, wake, l.endpoint.Trigger)
	l.monitors = []monitor{l.endpointMonitor(), l.etcdMonitor(), l.nodeMonitor(watch), l.cniMonitor(ctx, watch)}
	return l
}

// target is what the monitors go by.
type target struct {
	reading
	// state is the gate's. In observe mode, it is the state that enforcing would have given.
	state      gate.State
	holdActive bool
	rule       health.Rule
}

func (l *loop) newTarget(r reading) target {
	t := target{reading: r, state: l.store.State(), rule: health.Rule{Mode: l.probeMode(r.host), APIServer: r.config.APIServer}}
	if r.config.Observes() {
		t.state = l.store.Observed().State
		if t.state.Registration.Active {
			t.rule.Mode = health.DuringJoin // the window is measured until that hold would have ended
		}
	}
	t.holdActive = r.host.Situation.Joining() || t.state.Scheduling.Active || l.store.State().ConditionSet || t.state.ConditionSet
	return t
}

// measureWindows is the probe mode of a loop that keeps running.
func measureWindows(h register.Host) health.Mode {
	switch {
	case h.Situation == gate.Joined && !h.Unregistered:
		return health.ReportOnly
	case h.OwnsKubeletStart:
		return health.GatingJoin
	case h.Situation.Joining():
		return health.DuringJoin
	}
	return health.BeforeJoin
}

// observation is what the monitors know at one moment: the gate's input, and the detail behind it.
type observation struct {
	gate.Input
	// reported are results that the status shows and the gate does not read.
	reported []check.Check
	// probed names the servers that are being probed.
	probed  []check.Name
	probes  []check.Probe
	markers []hostfs.Marker

	endpoint     health.Report
	node         node.State
	id           providerid.Resolution
	cni          cni.Report
	latch        latch.Status
	latchExpired bool
	management   byoh.State
}

func (seen *observation) add(checks ...check.Check) { seen.Checks = seen.Checks.With(checks...) }

// addProbes adds what a health monitor knows, or else noServer, which may say why nothing is probed.
func (seen *observation) addProbes(m *health.Monitor, noServer check.Check) health.Report {
	report := m.Report(seen.Now)
	seen.add(cmp.Or(report.Check, noServer), report.Listing)
	seen.Unconfirmed, seen.probes = seen.Unconfirmed.With(report.Unconfirmed), append(seen.probes, m.TakeProbes()...)
	if report.Check.Applies() {
		seen.probed = append(seen.probed, report.Check.Name)
	}
	return report
}

func (seen *observation) platform(h register.Host) check.Platform {
	if seen.management.Check.Reason == check.OK {
		return check.BYOH
	}
	return h.Platform
}

// endpointMonitor probes nothing on the first control plane, whose endpoint is a static pod of the kubelet that is held.
func (l *loop) endpointMonitor() monitor {
	retarget := func(ctx context.Context, t target) {
		var server health.Server
		if h := t.host; h.Cluster.URL != "" && h.Situation != gate.FirstControlPlane {
			server = health.Target{
				Endpoint: h.Cluster,
				Keep:     t.rule.Measures(), // on a joined node, the Node's watch is the connection that stays open
				Joining:  h.Situation != gate.Joined && !h.MayOwnVIP, MayBeLBBackend: h.Situation == gate.ControlPlaneJoin,
			}
		}
		l.endpoint.SetTarget(ctx, server, t.rule)
	}
	return monitor{retarget, func(r reading, seen *observation) {
		seen.endpoint = seen.addProbes(l.endpoint, r.host.NoEndpoint)
		seen.Endpoint = seen.endpoint.Shown
	}}
}

func (l *loop) etcdMonitor() monitor {
	etcd := health.NewMonitor(check.Etcd, l.o.Clock, l.o.Network, l.wake)
	retarget := func(ctx context.Context, t target) {
		var server health.Server
		if t.host.Etcd.Servers != "" && t.host.Situation != gate.FirstControlPlane {
			server = t.host.Etcd
		}
		etcd.SetTarget(ctx, server, t.rule)
	}
	return monitor{retarget, func(r reading, seen *observation) { seen.addProbes(etcd, r.host.NoEtcd) }}
}

// nodeMonitor has the Node and the providerID, because a Node counts only once its ID has been compared with the record.
func (l *loop) nodeMonitor(watch *node.Monitor) monitor {
	// audited is the Node that the record was last compared with, for the reading of auditedAt.
	var audited node.State
	var auditedAt time.Duration
	retarget := func(ctx context.Context, t target) {
		h := t.host
		var watched node.Target
		if h.Situation == gate.Joined && h.API.URL != "" {
			watched = node.Target{Endpoint: h.API, Name: h.NodeName, Machine: h.Renamed, HoldActive: t.holdActive}
		}
		watch.SetTarget(ctx, watched)
		if h.Situation != gate.Joined {
			l.id.SetTarget(ctx, idTarget(l.o.Root, t.reading))
			return
		}
		n := watch.State()
		if t.at != auditedAt || n.Seen != audited.Seen || n.ProviderID != audited.ProviderID {
			l.id.Audit(ctx, h.Resolver(l.o.Root, t.config.ProviderID), n.ID())
		}
		audited, auditedAt = n, t.at
	}
	return monitor{retarget, func(r reading, seen *observation) {
		seen.node = watch.State()
		if seen.node.Seen && !audited.Seen {
			seen.node = audited // the Node has only just arrived
		}
		id, lookup := l.id.Resolution()
		seen.id, seen.Node = id, seen.node.Summary()
		seen.add(id.Check, lookup, nodeCheck(r.host, seen.node))
	}}
}

func idTarget(root hostfs.Root, r reading) (target providerid.Target) {
	if r.configCheck.Blocks() {
		return target
	}
	h := r.host
	target.Resolver, target.Joining = h.Resolver(root, r.config.ProviderID), h.Situation.Joining()
	if target.Joining && h.Situation != gate.FirstControlPlane {
		target.Cluster, target.ProbeInterval = h.Cluster, r.config.APIServer.ProbeInterval
	}
	return target
}

func nodeCheck(h register.Host, n node.State) check.Check {
	switch {
	case h.Situation != gate.Joined:
		return check.Check{}
	case !h.CanPatchNode:
		return check.Warn(check.NodeNotVisible, "kubelet's credential cannot be used from here, so the Node is neither watched nor written")
	}
	return cmp.Or(n.Check, check.Unknown(check.Node, "it has not been read yet"))
}

// cniMonitor has the runtime, CNI and the latch.
func (l *loop) cniMonitor(ctx context.Context, watch *node.Monitor) monitor {
	network := cni.NewMonitor(ctx, l.o.AskRuntime, l.o.NewWatcher(), l.wake)
	var history cni.LatchHistory
	retarget := func(ctx context.Context, t target) {
		var target cni.Target
		if h := t.host; h.Runtime != "" && (h.Situation.Joining() || h.Situation == gate.Joined) {
			target = cni.Target{Root: l.o.Root, Chroot: l.o.Chroot, Socket: h.Runtime, Config: t.config.CNI}
			target.StaleBefore, target.JoinedAt = cni.Times(t.config.CNI, t.state, l.o.Clock())
			n := watch.State().Node
			target.NoPodCIDR = n != nil && n.Spec.PodCIDR == ""
		}
		network.SetTarget(ctx, target, t.holdActive)
	}
	return monitor{retarget, func(r reading, seen *observation) {
		report := network.Report()
		if l.o.LatchTimer != nil {
			seen.latch = l.o.latch(report.ConfDir).Status()
			seen.Latch, seen.latchExpired = seen.latch.State, history.Expired(seen.latch, seen.Now.Wall)
		}
		seen.add(cmp.Or(report.Runtime, r.host.NoRuntime), report.CNI, report.Leftovers)
		seen.cni, seen.CNIConfig, seen.RunsPods = report, report.Snapshot != "", report.RunsPods
		seen.NeedsLatch = report.TakesLatch && (report.CNI.Blocks() || r.config.CNI.MoveLeftovers)
	}}
}

// exitMonitor only reports. A hold that waited for kubelet to run would wait for itself.
func (l *loop) exitMonitor() monitor {
	kubelet := unit.NewKubeletMonitor(l.o.AskUnit, l.wake)
	retarget := func(ctx context.Context, t target) {
		hold := t.state.Registration
		letGo := t.state.Join == t.host.Join && (t.config.Observes() || (!hold.Active && hold.Outcome != gate.Failed))
		kubelet.SetTarget(ctx, t.host.Situation == gate.Joined || (t.host.Situation.Joining() && letGo))
	}
	return monitor{retarget, func(_ reading, seen *observation) { seen.reported = append(seen.reported, kubelet.Check()) }}
}
