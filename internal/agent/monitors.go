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
	"nodegate/internal/stuck"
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
	l := &loop{o: o, store: o.Store(), wake: wake, probeMode: measureWindows}
	l.endpoint = l.newProbes(check.Endpoint)
	l.id = providerid.NewOwner(o.records(), l.endpoint.Share, wake)
	l.management = l.daemonsFindings
	watch := node.NewMonitor(o.Network.Dial, wake, l.endpoint.Trigger)
	network := cni.NewMonitor(ctx, o.AskRuntime, o.NewWatcher(), wake)
	l.trial = l.newTrial(watch)
	l.monitors = []monitor{
		l.endpointMonitor(), l.etcdMonitor(), l.nodeMonitor(watch), l.cniMonitor(network, watch), l.trialMonitor(network, watch), l.customMonitor(watch),
	}
	return l
}

func (l *loop) newProbes(name check.Name) *health.Monitor {
	m := health.NewMonitor(name, l.o.Clock, l.o.Network, l.wake)
	m.Follow = func() health.Evidence {
		waiter, _ := l.store.WaiterFile().Read(l.o.Clock())
		return waiter.Evidence[name]
	}
	return m
}

// observation is what the monitors know at one moment: the gate's input, and the detail behind it.
type observation struct {
	gate.Input
	// reported are results that the status shows and the gate does not read.
	reported []check.Check
	// notReady counts as a cause only where nothing else explains it.
	notReady check.Check
	// probed names the servers that are being probed.
	probed []check.Name
	probes []check.Probe
	// evidence is for the daemon, and is empty unless this process holds kubelet.
	evidence map[check.Name]health.Evidence
	markers  []hostfs.Marker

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
	if len(report.Recent) > 0 {
		seen.evidence[report.Check.Name] = report.Evidence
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
		if t.waiterDue {
			return
		}
		var server health.Server
		if h := t.host; h.Cluster.URL != "" && h.Situation != gate.FirstControlPlane {
			server = health.Target{
				Endpoint: h.Cluster, WatchPath: t.rule.Measures(),
				Joining: !h.IsNode() && !h.MayOwnVIP, MayBeLBBackend: h.Situation == gate.ControlPlaneJoin,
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
	etcd := l.newProbes(check.Etcd)
	retarget := func(ctx context.Context, t target) {
		var server health.Server
		if t.host.Etcd.Servers != "" && t.host.Situation != gate.FirstControlPlane && !t.waiterDue {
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
	// conflict is what `wait` has found, which alone looks for an older Node while it runs.
	var conflict check.Set
	retarget := func(ctx context.Context, t target) {
		h := t.host
		var watched node.Target
		if h.Situation == gate.Joined && h.API.URL != "" {
			watched = node.Target{Endpoint: h.API, Name: h.NodeName, Machine: h.Renamed, Urgent: t.holdActive}
		}
		watch.SetTarget(ctx, watched)
		conflict = check.NewSet(t.waiter.Check(check.ProviderID), t.waiter.Check(check.Node))
		if !h.IsNode() {
			l.id.SetTarget(ctx, idTarget(l.o.Root, t))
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
		seen.add(conflict...)
	}}
}

func idTarget(root hostfs.Root, t target) (id providerid.Target) {
	if t.configCheck.Blocks() {
		return id
	}
	h := t.host
	id.Resolver, id.Joining = h.Resolver(root, t.config.ProviderID), h.Situation.Joining()
	if t.searchesForNode() {
		id.Cluster, id.ProbeInterval = h.Cluster, t.config.APIServer.ProbeInterval
	}
	return id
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
func (l *loop) cniMonitor(network *cni.Monitor, watch *node.Monitor) monitor {
	var history cni.LatchHistory
	retarget := func(ctx context.Context, t target) {
		var target cni.Target
		if h := t.host; h.Runtime != "" && (h.Situation.Joining() || h.IsNode()) {
			target = cni.Target{Root: l.o.Root, InContainer: l.o.InContainer, Socket: h.Runtime, Config: t.config.CNI}
			target.StaleBefore, target.JoinedAt = cni.Times(t.config.CNI, t.state, l.o.Clock())
			n := watch.State().Node
			target.NoPodCIDR = n != nil && n.Spec.PodCIDR == ""
		}
		network.SetTarget(ctx, target, t.holdActive || !t.state.CNIBroke.IsZero())
	}
	return monitor{retarget, func(r reading, seen *observation) {
		report := network.Report()
		if l.o.LatchTimer != nil {
			seen.latch = l.o.latch(report.ConfDir).Status()
			seen.Latch, seen.latchExpired = seen.latch.State, history.Expired(seen.latch, seen.Now.Wall)
		}
		seen.add(cmp.Or(report.Runtime, r.host.NoRuntime), report.CNI, report.Leftovers)
		seen.cni, seen.CNIConfig, seen.RunsPods = report, report.Snapshot != "", report.RunsPods
		seen.TakesLatch, seen.OldCNIConfig = report.TakesLatch, report.Network.Old
		seen.NeedsLatch = report.TakesLatch && (report.CNI.Blocks() || r.config.CNI.MoveLeftovers)
	}}
}

// exitMonitor only reports. A hold that waited for kubelet to run would wait for itself.
func (l *loop) exitMonitor() monitor {
	kubelet := unit.NewKubeletMonitor(l.o.AskUnit, l.wake)
	retarget := func(ctx context.Context, t target) {
		kubelet.SetTarget(ctx, t.host.Situation == gate.Joined || (t.host.Situation.Joining() && t.letGo()))
	}
	return monitor{retarget, func(_ reading, seen *observation) { seen.reported = append(seen.reported, kubelet.Check()) }}
}

// sandboxMonitor only reports, and only once no hold is on: during a hold, it is the trial that shows a sandbox to fail.
func (l *loop) sandboxMonitor() monitor {
	sandboxes := stuck.NewMonitor(l.o.Root, l.o.Pods, l.o.Journal, l.wake)
	retarget := func(ctx context.Context, t target) {
		var target stuck.Target
		if h := t.host; h.Situation == gate.Joined && h.Runtime != "" && !l.store.State().Scheduling.Active {
			target = stuck.Target{Socket: h.Runtime, PodsDir: h.PodsDir}
		}
		sandboxes.SetTarget(ctx, target)
	}
	return monitor{retarget, func(_ reading, seen *observation) {
		if seen.cni.CNI.OK { // otherwise that check has the cause
			seen.reported = append(seen.reported, sandboxes.Check())
		}
	}}
}

// readyMonitor reads the Node that nodeMonitor has seen. `doctor` does without it, since it quotes kubelet's own words.
func readyMonitor() monitor {
	return monitor{func(context.Context, target) {}, func(_ reading, seen *observation) { seen.notReady = seen.node.ReadyCheck(seen.Now.Wall) }}
}
