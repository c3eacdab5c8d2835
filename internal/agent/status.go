package agent

import (
	"slices"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/register"
	"nodegate/internal/register/node"
	"nodegate/internal/state"
	"nodegate/internal/telemetry"
)

func newStatus(h register.Host, seen observation, d gate.Decision, faults []check.Check) telemetry.Status {
	s := telemetry.Status{
		Phase: d.Phase, Situation: h.Situation, NodeName: h.NodeName,
		ProviderID: seen.id.Record.ProviderID, Source: seen.id.Record.Source, Recorded: seen.id.Recorded,
		Checks: check.NewSet(seen.StartError, latchCheck(seen, d)).With(seen.Checks...).With(faults...), Holds: []telemetry.Hold{}, Totals: d.State.Totals,
	}
	unwritable := s.Check(check.Node).Faulty() || s.Check(check.Kubelet).Reason == check.KubeconfigUnreadable
	if d.State.ConditionSet && !d.State.Scheduling.Active && unwritable {
		s.Checks = s.Checks.With(check.Fail(check.HoldNotLifted, "the hold is over, but the Node cannot be written: %s", node.LiftCommand(h.NodeName)))
	}
	// Before there is a Node, a DaemonSet's CNI is bound to be missing.
	due := slices.DeleteFunc(slices.Clone(s.Checks), func(c check.Check) bool {
		return c.Name.Definition().Required&check.ForHostCNI != 0 && h.Situation.Joining() && !seen.Policy.HostCNI
	})
	s.Causes = append([]check.Check{}, due.RootCauses()...)
	s.Summary = telemetry.Summarize(s, d.Awaiting)
	if seen.endpoint.Required > 0 {
		s.Window = &telemetry.Window{StableSeconds: seen.endpoint.Stable.Seconds(), RequiredSeconds: seen.endpoint.Required.Seconds()}
	}
	for _, kind := range gate.Kinds {
		hold := d.State.Hold(kind)
		if hold.Armed.IsZero() {
			continue
		}
		shown := telemetry.Hold{
			Kind: kind, Active: hold.Active, Seconds: hold.Length(seen.Now).Seconds(),
			Causes: hold.Causes, Outcome: hold.Outcome, Ended: hold.Ended.Wall,
		}
		if !hold.Since.IsZero() {
			shown.RemainingSeconds = d.Remaining.Seconds()
		}
		s.Holds = append(s.Holds, shown)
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
