package gate

import (
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

// holdScheduling is the scheduling hold of a host that has joined.
func (d *Decision) holdScheduling(in Input) {
	s, node := &d.State, in.Node
	wanted := s.Scheduling.Active && d.wantCondition(in) && !in.LatchOnly()
	switch {
	case wanted && node.Exists && !node.Held:
		d.Condition, s.ConditionSet = SetNetworkUnavailable, true
	case !wanted && node.Held: // this also clears one that a crash or a lost reply left behind
		d.Condition, s.ConditionSet = ClearNetworkUnavailable, true
	case node.Known && !node.WritePending:
		s.ConditionSet = node.Held
	}
	if s.ConditionSet && node.Exists {
		s.MarkedNode = node.Name
	} else if !s.ConditionSet && node.Known && (node.Name == s.MarkedNode || !node.Exists) {
		s.MarkedNode = ""
	}
	d.Phase = Released
	if s.Scheduling.Active || s.ConditionSet {
		d.Phase = HoldingScheduling
	}
}

// suspendScheduling is for a host that cannot reach its Node for now. Its hold stays, unless an operator ends it.
func (d *Decision) suspendScheduling(in Input) {
	if requested := d.State.Scheduling.Requested; requested != "" {
		d.drop(Scheduling, requested, in)
	}
	if d.State.ConditionSet {
		d.Phase = HoldingScheduling
	}
}

// wantCondition ends the hold if it is over, and reports whether the Node should be NetworkUnavailable.
func (d *Decision) wantCondition(in Input) bool {
	hold, node := &d.State.Scheduling, in.Node
	if hold.Armed.IsZero() {
		hold.Armed = in.Now
	}
	end := func(outcome Outcome) bool {
		d.end(Scheduling, outcome, in)
		return false
	}
	// When a config is removed, the Node stays Ready until kubelet notices. The condition has to stay that long too.
	stillReady := (d.State.ConditionSet || node.Held) && (node.Ready || !node.Known)
	switch {
	case hold.Requested != "":
		return end(hold.Requested)
	case !in.CanPatchNode:
		return end(Skipped)
	case in.Checks.Get(check.Runtime).Reason == check.RuntimeNotVisible:
		// A runtime that was visible when the hold began may be so again, as when a script is slow to start kubelet.
		if begun := d.State.ConditionSet || in.Latch == Latched; begun && !d.runDeadline(hold, in) {
			return node.Held
		}
		return end(Skipped)
	case !in.Checks.Get(check.CNI).Applies(): // nothing is known for the moment, so nothing changes but the time
		if (node.Held || !hold.Since.IsZero()) && d.runDeadline(hold, in) && !in.Policy.FailOnTimeout {
			return end(Deadline)
		}
		return node.Held
	case !d.await(hold, in.Checks.Required(check.ForScheduling)):
		return end(Passed)
	case !in.CNIConfig && !stillReady:
		// The not-ready taint keeps pods off, and the CNI's operator tolerates only that one.
		hold.Since = clock.Instant{}
		return false
	case hold.Since.IsZero() && !node.Exists:
		return false // the deadline starts when there is a Node to hold
	case d.runDeadline(hold, in) && !in.Policy.FailOnTimeout:
		return end(Deadline)
	}
	return !node.HeldByOther && !d.State.ClearedByOther(node, in.Now)
}

// ClearedByOther reports whether another party has set NetworkUnavailable to False since this join or boot.
// CNIs do so when their daemon is up, whichever config is in use. That is never written over, and it ends no hold.
func (s State) ClearedByOther(node Node, now clock.Instant) bool {
	// A condition's times are whole seconds.
	return !node.HeldByOther && !node.OtherWriterAt.IsZero() && !node.OtherWriterAt.Before(s.StaleBefore(now).Truncate(time.Second))
}

// StaleBefore is the wall time before which a file or a condition belongs to an earlier join or boot.
func (s State) StaleBefore(now clock.Instant) time.Time {
	if s.Began.Boot == now.Boot {
		return s.Began.Earliest(now)
	}
	return s.Boot.Earliest(now)
}
