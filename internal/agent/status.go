package agent

import (
	"context"
	"slices"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/node"
	"nodegate/internal/state"
	"nodegate/internal/telemetry"
	"nodegate/internal/unit"
)

func newStatus(pass Pass, outputFaults []check.Check) telemetry.Status {
	r, h, seen, d := pass.reading, pass.host, pass.seen, pass.decision
	checks := check.NewSet(seen.StartError, seen.cni.LatchCheck(seen.latch, seen.latchExpired, seen.Input, d), node.CordonCheck(seen.Input, d)).
		With(slices.Concat(seen.Checks, pass.faults, outputFaults, seen.reported)...)
	s := telemetry.Status{
		Phase: d.Phase, Mode: r.config.Hold.Mode, Situation: h.Situation, NodeName: h.NodeName,
		ProviderID: seen.id.Record.ProviderID, Source: seen.id.Record.Source, Recorded: seen.id.Recorded,
		Checks: checks.For(seen.platform(h), h.NodeName), Platform: seen.platform(h),
		Holds: shownHolds(d, seen.Now), Totals: d.State.Totals, Awaiting: d.Awaiting,
	}
	unwritable := s.Check(check.Node).Faulty() || s.Check(check.Kubelet).Reason == check.KubeconfigUnreadable
	if d.State.MarksNode() && !d.State.Scheduling.Active && unwritable {
		s.Checks = s.Checks.With(check.Fail(check.HoldNotLifted, "the hold is over, but the Node cannot be written: %s", node.LiftCommands(h.NodeName, d.State)))
	}
	if i := slices.IndexFunc(s.Checks, func(c check.Check) bool { return c.Reason == check.NodeHasNoID }); i >= 0 && seen.Policy.Observe {
		s.Checks[i] = s.Checks[i].Advise("Nothing: in observe mode nodegate sets none, and a controller may.")
	}
	s.Causes = r.causes(s.Checks)
	if d.Phase == gate.Released && seen.notReady.Applies() { // a hold keeps its Node from being Ready on purpose
		s.Checks = s.Checks.With(check.NewSet(seen.notReady).For(s.Platform, h.NodeName)...)
		if len(s.Causes) == 0 {
			s.Causes = r.causes(s.Checks)
		}
	}
	// Bottlerocket counts as joined from kubelet's release. Until there is a Node, CNI is not what an operator should look at.
	if h.Platform.IsBottlerocket() && s.Phase == gate.HoldingScheduling && !seen.node.Seen && len(s.Causes) > 0 {
		s.Awaiting = s.Causes
	}
	if would := pass.wouldDecide; would != nil {
		s.Observed = &telemetry.Observed{Phase: would.Phase, Holds: shownHolds(*would, seen.Now), Totals: would.State.Totals, Awaiting: would.Awaiting}
	}
	s.Summary = telemetry.Summarize(s)
	if seen.endpoint.Required > 0 {
		s.Window = &telemetry.Window{StableSeconds: seen.endpoint.Stable.Seconds(), RequiredSeconds: seen.endpoint.Required.Seconds()}
	}
	return s
}

func (r reading) causes(checks check.Set) []check.Check {
	// Before there is a Node, a DaemonSet's CNI is bound to be missing.
	due := slices.DeleteFunc(slices.Clone(checks), func(c check.Check) bool {
		return c.Definition().Required&check.ForHostCNI != 0 && r.host.Situation.Joining() && !r.policy().HostCNI
	})
	return append([]check.Check{}, due.RootCauses()...)
}

func shownHolds(d gate.Decision, now clock.Instant) []telemetry.Hold {
	holds := []telemetry.Hold{}
	for _, kind := range gate.Kinds {
		hold := d.State.Hold(kind)
		if hold.Armed.IsZero() {
			continue
		}
		shown := telemetry.Hold{
			Kind: kind, Active: hold.Active, Seconds: hold.Length(now).Seconds(),
			Causes: hold.Causes, Outcome: hold.Outcome, Ended: hold.Ended.Wall,
		}
		if !hold.Since.IsZero() {
			shown.RemainingSeconds = d.Remaining.Seconds()
		}
		holds = append(holds, shown)
	}
	return holds
}

// WithKubeletNow adds a kubelet that is down at this moment, which the daemon finds only at its next look.
func WithKubeletNow(ctx context.Context, o Options, s telemetry.Status) telemetry.Status {
	if s.Situation != gate.Joined || o.AskUnit == nil || s.Check(check.Kubelet).Faulty() {
		return s
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if state, err := o.AskUnit(ctx, unit.Kubelet); err == nil && unit.KubeletDown(state).Applies() {
		platform := check.Kubeadm
		if o.InContainer {
			platform = check.Bottlerocket
		}
		down := check.NewSet(unit.KubeletDown(state)).For(platform, s.NodeName)
		s.Checks, s.Causes = s.Checks.With(down...), slices.Concat(down, s.Causes)
		if !s.Phase.Holding() { // a hold's summary says what it waits for
			s.Summary = telemetry.Summarize(s)
		}
	}
	return s
}

// LiveStatus is the status of a running `wait`, or else of the daemon.
func LiveStatus(o Options) (telemetry.Status, bool) {
	store := o.Store()
	for _, file := range []state.LiveFile{store.WaiterFile(), store.DaemonFile()} {
		if live, running := file.Read(o.Clock()); running {
			live.Status.History = store.History().Entries()
			return live.Status, true
		}
	}
	return telemetry.Status{}, false
}
