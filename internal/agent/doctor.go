package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/doctor"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/output"
	"nodegate/internal/providerid"
	"nodegate/internal/register"
	"nodegate/internal/telemetry"
)

// doctorLimit is above the longest that any monitor takes for its first result, and leaves `doctor` inside 15 s.
const doctorLimit = 13 * time.Second

// awaitKubelet are the reasons that a kubelet which has just started may put right by itself.
var awaitKubelet = []check.Reason{check.NodeNotReady, check.KubeletStarting}

// CheckOnce makes each of the daemon's checks once. It has no outputs and stores nothing, so it changes nothing.
func CheckOnce(ctx context.Context, o Options) telemetry.Status {
	ctx, cancel := context.WithTimeout(ctx, doctorLimit)
	defer cancel()
	_, last := checkOnce(ctx, o, allChecked)
	return withLiveHold(o, last.Status)
}

func checkOnce(ctx context.Context, o Options, done func(reading, output.Pass) bool) (reading, output.Pass) {
	l := newLoop(ctx, o, func(register.Host) health.Mode { return health.ReportOnly })
	preview := func(_ context.Context, r reading) (step, bool) {
		seen := l.monitors.observe(r)
		seen.OwnsKubeletStart = false
		return step{seen: seen, decision: gate.Decide(l.store.State(), seen.Input), faults: []check.Check{l.daemonCheck(), l.store.Check()}}, true
	}
	r, last, _ := l.run(ctx, preview, done) // what has not answered by the limit is shown as not checked
	last.Status.History = l.store.History().Entries()
	return r, last
}

// Doctor is CheckOnce, with what kubelet, the runtime and kubeadm say.
func Doctor(ctx context.Context, o Options) telemetry.Status {
	ctx, cancel := context.WithTimeout(ctx, doctorLimit)
	defer cancel()
	h := Examine(ctx, &o)
	gathered := make(chan *doctor.Evidence, 1)
	go func() { gathered <- doctor.Gather(ctx, h) }()
	var evidence *doctor.Evidence
	// kubelet takes some seconds to report that all is well, and is given them.
	r, last := checkOnce(ctx, o, func(r reading, pass output.Pass) bool {
		if !allChecked(r, pass) {
			return false
		}
		if evidence == nil {
			evidence = <-gathered
		}
		checks, _ := evidence.Judge(pass.Status.Checks, pass.Node.Node)
		causes := r.causes(checks)
		return len(causes) == 0 || !slices.Contains(awaitKubelet, causes[0].Reason)
	})
	if evidence == nil {
		evidence = <-gathered
	}
	s := last.Status
	s.Checks, s.NotChecked = evidence.Judge(s.Checks, last.Node.Node)
	s.Checks = s.Checks.For(platformOf(r.host, last.Management), s.NodeName)
	s.Causes = evidence.Order(r.causes(s.Checks))
	s.Summary = telemetry.Summarize(s)
	return withLiveHold(o, s)
}

// Examine reads the host for a one-off command. If kubeadm is still looking for its cluster, o then leads to the same endpoint.
func Examine(ctx context.Context, o *Options) doctor.Host {
	store := o.Store()
	daemon, _ := store.DaemonFile().Read(o.Clock())
	r := read(ctx, *o, config.Default(), daemon.ClaimedEndpoint)
	h := doctor.Host{Host: r.host, Details: o.Platform.Describe(), Root: o.Root, AskUnit: o.AskUnit, Journal: o.Journal, Network: o.Network}
	h.Pooled = daemon.Status.Check(check.ClusterAPI).Reason == check.OK && daemon.ClaimedEndpoint == ""
	if h.Situation == gate.Unconfigured && h.Discovery.Endpoint.URL != "" && (h.KubeadmRuns || (h.Cluster.URL == "" && !h.Pooled)) {
		h.Cluster, o.kubeadmEndpoint = h.Discovery.Endpoint, h.Discovery.Endpoint
	}
	in := gate.Input{Now: o.Clock(), Policy: r.policy(), Situation: h.Situation, Join: h.Join, Checks: check.NewSet(r.configCheck)}
	h.Held = gate.Decide(store.Load(), in).Phase == gate.HoldingRegistration
	return h
}

// withLiveHold adds what only the process that holds kubelet, or would, can know: one good probe says nothing about a flapping endpoint.
func withLiveHold(o Options, s telemetry.Status) telemetry.Status {
	live, running := LiveStatus(o)
	s.Observed = live.Observed
	if !running || live.Phase != gate.HoldingRegistration || s.Phase != live.Phase {
		return s
	}
	s.Window = live.Window
	if len(s.Causes) == 0 {
		s.Causes, s.Summary = live.Causes, live.Summary
		for i, c := range s.Checks {
			if other := live.Check(c.Name); other.Blocks() {
				s.Checks[i] = other
			}
		}
	}
	return s
}

// allChecked reports whether every check that can be made has a result.
func allChecked(r reading, pass output.Pass) bool {
	impossible := map[check.Name]bool{
		check.ProviderID: r.configCheck.Blocks(),
		check.Node:       r.host.API.URL == "",
		check.CNI:        pass.Status.Check(check.Runtime).Faulty(),
	}
	return !slices.ContainsFunc(pass.Status.Checks, func(c check.Check) bool { return c.Reason == check.NotChecked && !impossible[c.Name] })
}

func (l *loop) daemonCheck() check.Check {
	switch daemon, running := l.store.DaemonFile().Read(l.o.Clock()); {
	case running:
		return cmp.Or(daemon.Status.Check(check.Agent), check.Pass(check.Agent, "the daemon is running"))
	case l.store.State().ConditionSet:
		return check.Fail(check.AgentDown, "the daemon is not running, and a scheduling hold is on")
	}
	return check.Warn(check.AgentDown, "the daemon is not running")
}

// ProviderID is the ID on record or, before a join, the one that it would get. It asks nothing of the cluster.
func ProviderID(ctx context.Context, o Options) (string, error) {
	r := read(ctx, o, config.Default(), "")
	resolver := r.host.Resolver(o.Root, r.config.ProviderID)
	var id providerid.Resolution
	switch {
	case r.host.Situation == gate.Joined:
		id = resolver.Audit(o.records(), nil)
	case r.configCheck.Blocks():
		id.Check = r.configCheck
	default:
		id = resolver.Resolve(ctx, o.records())
	}
	if id.Record.ProviderID == "" {
		return "", fmt.Errorf("there is no providerID: %s", id.Check.Message)
	}
	return id.Record.ProviderID, nil
}
