package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/doctor"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/kube"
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
	return withLiveHold(o, checkOnce(ctx, o, allChecked, readyMonitor()).Status)
}

func checkOnce(ctx context.Context, o Options, done func(Pass) bool, more ...monitor) Pass {
	l := newLoop(ctx, o)
	l.monitors = append(l.monitors, more...)
	l.probeMode = func(target) health.Mode { return health.ReportOnly }
	preview := func(_ context.Context, pass *Pass) bool {
		pass.seen = l.observe(pass.reading)
		pass.seen.OwnsKubeletStart = false
		// The trial's pod may be gone already, and the daemon has seen all of it.
		if daemon, _ := l.store.DaemonFile().Read(o.Clock()); daemon.Status.Check(check.Trial).Applies() {
			pass.seen.Checks = pass.seen.Checks.Without(check.Trial).With(daemon.Status.Check(check.Trial))
		}
		pass.decision, pass.faults = gate.Decide(l.store.State(), pass.seen.Input), []check.Check{l.daemonCheck(), l.store.Check()}
		return true
	}
	last, _ := l.run(ctx, preview, done) // what has not answered by the limit is shown as not checked
	last.Status.History = l.store.History().Entries()
	return last
}

// Doctor is CheckOnce, with what kubelet, the runtime and kubeadm say.
func Doctor(ctx context.Context, o Options) telemetry.Status {
	last, evidence := diagnose(ctx, o)
	return withLiveHold(o, judged(last, evidence))
}

// DoctorWithTrial is Doctor, and also starts a pod.
func DoctorWithTrial(ctx context.Context, o Options) telemetry.Status {
	last, evidence := diagnose(ctx, o)
	trial := requestTrial(ctx, o, last, judged(last, evidence).Check(check.Kubelet), evidence.HasRoom)
	evidence.AddTrial(trial)
	last.Status.Checks = last.Status.Checks.Without(check.Trial).With(trial)
	return withLiveHold(o, judged(last, evidence))
}

func diagnose(ctx context.Context, o Options) (Pass, *doctor.Evidence) {
	ctx, cancel := context.WithTimeout(ctx, doctorLimit)
	defer cancel()
	h := examine(ctx, o)
	o.Reader = withEndpoint{o.Reader, h.Cluster}
	gather := sync.OnceValue(func() *doctor.Evidence { return doctor.Gather(ctx, h) })
	go gather()
	// kubelet takes some seconds to report that all is well, and is given them.
	last := checkOnce(ctx, o, func(pass Pass) bool {
		if !allChecked(pass) {
			return false
		}
		causes := pass.causes(gather().Judge(pass.Status.Checks, pass.seen.node.Node).Checks)
		return len(causes) == 0 || !slices.Contains(awaitKubelet, causes[0].Reason)
	})
	return last, gather()
}

func judged(last Pass, evidence *doctor.Evidence) telemetry.Status {
	s := last.Status
	verdict := evidence.Judge(s.Checks, last.seen.node.Node)
	s.Checks, s.NotChecked, s.Symptoms = verdict.Checks.For(last.seen.platform(last.host), s.NodeName), verdict.Gaps, verdict.Symptoms
	s.Causes = verdict.Order(last.causes(s.Checks))
	s.Summary = telemetry.Summarize(s)
	return s
}

// withEndpoint gives a host that has not begun to join the endpoint that examine has chosen.
type withEndpoint struct {
	register.Reader
	endpoint kube.Endpoint
}

func (r withEndpoint) Observe(ctx context.Context, c config.Config) register.Host {
	h := r.Reader.Observe(ctx, c)
	if h.Situation == gate.Unconfigured {
		h.Cluster = r.endpoint
	}
	return h
}

// examine reads the host for a one-off command. If kubeadm is still looking for its cluster, the endpoint is kubeadm's.
func examine(ctx context.Context, o Options) doctor.Host {
	store := o.Store()
	daemon, _ := store.DaemonFile().Read(o.Clock())
	r := read(ctx, o, config.Default(), daemon.ClaimedEndpoint)
	h := doctor.Host{Host: r.host, Details: o.Reader.Describe(), Root: o.Root, AskUnit: o.AskUnit, Journal: o.Journal, Network: o.Network}
	h.Pooled = daemon.Status.Check(check.ClusterAPI).Reason == check.OK && daemon.ClaimedEndpoint == ""
	if h.Situation == gate.Unconfigured && h.Discovery.Endpoint.URL != "" && (h.KubeadmRuns || (h.Cluster.URL == "" && !h.Pooled)) {
		h.Cluster = h.Discovery.Endpoint
	}
	in := gate.Input{Now: o.Clock(), Policy: r.policy(), Checks: check.NewSet(r.configCheck)}
	in.Situation, in.Join = h.Situation, h.Join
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
func allChecked(pass Pass) bool {
	impossible := map[check.Name]bool{
		check.ProviderID: pass.configCheck.Blocks(),
		check.Node:       pass.host.API.URL == "",
		check.CNI:        pass.Status.Check(check.Runtime).Faulty(),
	}
	noNode := impossible[check.Node] || pass.Status.Check(check.Node).Faulty()
	impossible[check.Trial] = noNode
	return !slices.ContainsFunc(pass.Status.Checks, func(c check.Check) bool {
		return (c.Reason == check.NotChecked && !impossible[c.Name]) || (c.Reason == check.CheckNeedsNode && !noNode)
	})
}

func (l *loop) daemonCheck() check.Check {
	switch daemon, running := l.store.DaemonFile().Read(l.o.Clock()); {
	case running:
		return cmp.Or(daemon.Status.Check(check.Agent), check.Pass(check.Agent, "the daemon is running"))
	case l.store.State().NeedsCleanup():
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
	case r.host.IsNode():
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
