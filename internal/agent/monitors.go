package agent

import (
	"cmp"
	"context"
	"time"

	"nodegate/internal/byoh"
	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/cni"
	"nodegate/internal/cni/latch"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/node"
	"nodegate/internal/providerid"
	"nodegate/internal/register"
	"nodegate/internal/state"
	"nodegate/internal/unit"
	"nodegate/internal/worker"
)

// monitors points each monitor at what the host calls for, and gathers their results into the gate's input.
type monitors struct {
	o         Options
	probeMode func(register.Host) health.Mode

	endpoint, etcd *health.Monitor
	node           *node.Monitor
	identity       *providerid.Owner
	cni            *cni.Monitor
	kubelet        *unit.KubeletMonitor
	// byoHost is nil except in the daemon.
	byoHost *byoh.Monitor
	// claimedJoin is the latest join that was made for a Machine.
	claimedJoin  string
	latchHistory latchHistory

	// audited is what the providerID of a joined host was last compared for.
	audited     auditKey
	auditedNode node.State
}

type auditKey struct {
	readAt time.Duration
	seen   bool
	nodeID string
}

// observation is what the monitors know at one moment: the gate's input, and the detail behind it.
type observation struct {
	gate.Input
	endpoint, etcd health.Report
	node           node.State
	id             providerid.Resolution
	cni            cni.Report
	latch          latch.Status
	// latchExpired says that the latch has gone at its limit.
	latchExpired bool
	// exits is only reported. A hold that waited for kubelet to run would wait for itself.
	exits      check.Check
	platform   check.Platform
	management byoh.State
}

func newMonitors(ctx context.Context, o Options, probeMode func(register.Host) health.Mode, wake worker.Signal) *monitors {
	endpoint := health.NewMonitor(check.Endpoint, o.Clock, o.Network, wake)
	m := &monitors{
		o: o, probeMode: probeMode, endpoint: endpoint,
		etcd:     health.NewMonitor(check.Etcd, o.Clock, o.Network, wake),
		node:     node.NewMonitor(o.Network.Dial, wake, endpoint.Trigger),
		identity: providerid.NewOwner(o.records(), o.Network.Dial, wake),
		kubelet:  unit.NewKubeletMonitor(o.AskUnit, wake),
		cni:      cni.NewMonitor(ctx, o.AskRuntime, o.NewWatcher(), wake),
	}
	if o.isDaemon && o.HostAgent != nil {
		m.byoHost = byoh.NewMonitor(o.Network.Dial, o.HostAgent.Kubeadm, wake)
		m.claimedJoin = state.ClaimedJoinIn(o.StateDir).Read()
	}
	return m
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

func (m *monitors) retarget(ctx context.Context, r reading, s, observed gate.State) {
	started := s.Join == r.host.Join && !s.Registration.Active && s.Registration.Outcome != gate.Failed
	if r.config.Observes() && m.o.isDaemon {
		s, started = observed, observed.Join == r.host.Join
	}
	holdActive := r.host.Situation.Joining() || s.Scheduling.Active || s.ConditionSet
	rule := health.Rule{Mode: m.probeMode(r.host), APIServer: r.config.APIServer}
	if observed.Registration.Active {
		rule.Mode = health.DuringJoin // the window is measured until that hold would have ended
	}
	m.kubelet.SetTarget(ctx, m.o.isDaemon && m.o.AskUnit != nil && (r.host.Situation == gate.Joined || (r.host.Situation.Joining() && started)))
	m.endpoint.SetTarget(ctx, endpointTarget(r.host, rule), rule)
	m.etcd.SetTarget(ctx, etcdTarget(r.host), rule)
	m.node.SetTarget(ctx, nodeTarget(r.host, holdActive))
	m.retargetIdentity(ctx, r)
	m.cni.SetTarget(ctx, m.cniTarget(r, s), holdActive)
	if m.byoHost != nil {
		m.byoHost.SetTarget(ctx, r.byoHost, m.isClaimedJoin(r.host))
	}
}

func (m *monitors) observe(r reading) observation {
	h, now := r.host, m.o.Clock()
	seen := observation{endpoint: m.endpoint.Report(now), etcd: m.etcd.Report(now), node: m.node.State(), cni: m.cni.Report(), management: m.management()}
	if h.Situation == gate.Joined && seen.node.Seen && !m.auditedNode.Seen {
		seen.node = m.auditedNode // the Node has only just arrived, and counts once the next pass has compared its ID
	}
	if m.o.LatchTimer != nil {
		seen.latch = m.o.latch(seen.cni.ConfDir).Status()
		seen.latchExpired = m.latchHistory.expired(seen.latch, now.Wall)
	}
	seen.exits, seen.platform = m.kubelet.Check(), platformOf(h, seen.management)
	var lookup check.Check
	seen.id, lookup = m.identity.Resolution()
	if h.StartsEndpoint != "" && seen.endpoint.FirstResponse.IsZero() {
		seen.endpoint.Check, lookup = awaitsStart(seen.endpoint.Check, h.StartsEndpoint), awaitsStart(lookup, h.StartsEndpoint)
	}
	if h.StartsRuntime != "" {
		seen.cni.Runtime = awaitsStart(seen.cni.Runtime, h.StartsRuntime)
	}
	seen.Input = gate.Input{
		Now: now, Policy: r.policy(), Situation: h.Situation, Join: h.Join,
		OwnsKubeletStart: h.OwnsKubeletStart, Unregistered: h.Unregistered, FirstResponse: seen.endpoint.FirstResponse,
		Checks: check.NewSet(
			cmp.Or(r.noByoHost, seen.management.Check), r.configCheck, h.Kubelet,
			cmp.Or(seen.endpoint.Check, h.NoEndpoint),
			cmp.Or(seen.etcd.Check, h.NoEtcd), seen.etcd.Listing,
			seen.id.Check, lookup, nodeCheck(h, seen.node),
			cmp.Or(seen.cni.Runtime, h.NoRuntime), seen.cni.CNI, seen.cni.Leftovers,
		).For(seen.platform, h.NodeName),
		Unconfirmed: check.NewSet(seen.endpoint.Unconfirmed, seen.etcd.Unconfirmed),
		CNIConfig:   seen.cni.Snapshot != "", RunsPods: seen.cni.RunsPods,
		NeedsLatch: seen.cni.TakesLatch && (seen.cni.CNI.Blocks() || r.config.CNI.MoveLeftovers), Latch: seen.latch.State,
		CanPatchNode: h.CanPatchNode, Node: seen.node.Summary(),
	}
	return seen
}

// awaitsStart turns a fault into a warning, because holding kubelet would also hold what ends it.
func awaitsStart(c check.Check, starter string) check.Check {
	if !c.Faulty() {
		return c
	}
	return check.Warn(c.Reason, "%s; %s may bring it up, so kubelet is not held", c.Message, starter)
}

// endpointTarget is nil on the first control plane, whose endpoint is a static pod of the kubelet that is being held.
func endpointTarget(h register.Host, rule health.Rule) health.Server {
	if h.Cluster.URL == "" || h.Situation == gate.FirstControlPlane {
		return nil
	}
	return health.Target{
		Endpoint: h.Cluster,
		Keep:     rule.Measures(), // on a joined node, the Node's watch is the connection that stays open
		Joining:  h.Situation != gate.Joined && !h.MayOwnVIP, MayBeLBBackend: h.Situation == gate.ControlPlaneJoin,
	}
}

func etcdTarget(h register.Host) health.Server {
	if h.Etcd.Servers == "" || h.Situation == gate.FirstControlPlane {
		return nil
	}
	return h.Etcd
}

func nodeTarget(h register.Host, holdActive bool) node.Target {
	if h.Situation != gate.Joined || h.API.URL == "" {
		return node.Target{}
	}
	return node.Target{Endpoint: h.API, Name: h.NodeName, Machine: h.Renamed, HoldActive: holdActive}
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

func (m *monitors) retargetIdentity(ctx context.Context, r reading) {
	h := r.host
	target := providerid.Target{Resolver: h.Resolver(m.o.Root, r.config.ProviderID), Joining: h.Situation.Joining()}
	switch {
	case h.Situation == gate.Joined:
		m.auditIdentity(ctx, target.Resolver, r.at)
		return
	case r.configCheck.Blocks():
		target = providerid.Target{}
	case target.Joining && h.Situation != gate.FirstControlPlane:
		target.Cluster, target.ProbeInterval = h.Cluster, r.config.APIServer.ProbeInterval
	}
	m.identity.SetTarget(ctx, target)
	m.audited = auditKey{}
}

func (m *monitors) auditIdentity(ctx context.Context, resolver providerid.Resolver, readAt time.Duration) {
	n := m.node.State()
	m.auditedNode = n
	key := auditKey{readAt, n.Seen, n.ProviderID}
	if key == m.audited {
		return
	}
	m.audited = key
	var nodeID *string
	if n.Seen {
		nodeID = &n.ProviderID
	}
	m.identity.Audit(ctx, resolver, nodeID)
}

func (m *monitors) cniTarget(r reading, s gate.State) cni.Target {
	h := r.host
	if h.Runtime == "" || (!h.Situation.Joining() && h.Situation != gate.Joined) {
		return cni.Target{}
	}
	target := cni.Target{Root: m.o.Root, Chroot: m.o.Chroot, Socket: h.Runtime, Config: r.config.CNI}
	target.StaleBefore, target.JoinedAt = cniTimes(r.config.CNI, s, m.o.Clock())
	if n := m.node.State().Node; n != nil {
		target.NoPodCIDR = n.Spec.PodCIDR == ""
	}
	return target
}

// afterBoot is how long a file's age is compared with the boot. The boot's time is worked out from the uptime,
// which leaves out a virtual machine's pauses, so later on it would make a working CNI's files look old.
const afterBoot = 30 * time.Minute

func cniTimes(c config.CNI, s gate.State, now clock.Instant) (staleBefore, joinedAt time.Time) {
	switch {
	case now.Up > afterBoot && !s.Scheduling.Active && s.Began.Boot != now.Boot:
		return time.Time{}, time.Time{}
	case s.Boot.Boot != now.Boot:
		return now.At(0).Wall, time.Time{}
	case c.Source == config.SourceHost: // its daemon starts with the host, not with the join
		return s.Boot.Earliest(now), time.Time{}
	}
	return s.StaleBefore(now), s.Began.Wall
}
