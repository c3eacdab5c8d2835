package gate

import (
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

// means is what a scheduling hold wants to have in place now.
type means struct{ condition, cordon, trial bool }

// holdScheduling is the scheduling hold of a host that has joined.
func (d *Decision) holdScheduling(in Input) {
	s, node := &d.State, in.Node
	d.noticeBreak(in)
	var wanted means
	if s.Scheduling.Active {
		wanted = d.continueScheduling(in)
	}
	d.decideCondition(node, wanted.condition && !in.LatchOnly())
	d.decideCordon(node, wanted.cordon)
	if wanted.trial {
		d.Trial = PlaceTrial
	}
	s.TrialPlaced = wanted.trial || in.TrialPlaced
	d.Phase = Released
	if s.Scheduling.Active || s.NeedsCleanup() {
		d.Phase = HoldingScheduling
	}
}

func (d *Decision) decideCondition(node Node, wanted bool) {
	s := &d.State
	switch {
	case wanted && node.Exists && !node.Held:
		d.Condition, s.ConditionSet = SetNetworkUnavailable, true
	case !wanted && node.Held: // this also clears one that a crash or a lost reply left behind
		d.Condition, s.ConditionSet = ClearNetworkUnavailable, true
	case node.Known && !node.WritePending:
		s.ConditionSet = node.Held
	}
	s.MarkedNode = node.remember(s.MarkedNode, s.ConditionSet)
}

// remember keeps the name of a Node that may carry a mark of the agent's, until that Node is seen without the mark.
func (node Node) remember(name string, marked bool) string {
	if marked && node.Exists {
		return node.Name
	} else if !marked && node.Known && (node.Name == name || !node.Exists) {
		return ""
	}
	return name
}

// suspendScheduling is for a host that cannot reach its Node for now. Its hold stays, unless an operator ends it.
func (d *Decision) suspendScheduling(in Input) {
	if requested := d.State.Scheduling.Requested; requested != "" {
		d.drop(Scheduling, requested, in)
	}
	if d.State.MarksNode() {
		d.Phase = HoldingScheduling
	}
}

// continueScheduling ends the hold if it is over, and otherwise says what it needs.
func (d *Decision) continueScheduling(in Input) means {
	hold, node := &d.State.Scheduling, in.Node
	if hold.Armed.IsZero() {
		hold.Armed = in.Now
	}
	end := func(outcome Outcome) means {
		d.end(Scheduling, outcome, in)
		return means{}
	}
	unchanged := means{condition: node.Held, cordon: node.Cordon == OwnCordon && hold.mayCordon(in), trial: in.TrialPlaced}
	overdue := func() bool { return d.runDeadline(hold, in) && (!in.Policy.FailOnTimeout || hold.Trigger == ByBreak) }
	switch {
	case hold.Requested != "":
		return end(hold.Requested)
	case node.Cordon == CordonTakenOver && d.State.Cordoned:
		return end(Manual)
	case !in.CanPatchNode:
		return end(Skipped)
	case in.Checks.Get(check.Runtime).Reason == check.RuntimeNotVisible:
		// A runtime that was visible when the hold began may be so again, as when a script is slow to start kubelet.
		if begun := d.State.NeedsCleanup() || in.Latch == Latched; begun && !d.runDeadline(hold, in) {
			return unchanged
		}
		return end(Skipped)
	case !in.Checks.Get(check.CNI).Applies(): // nothing is known for the moment, so nothing changes but the time
		if (unchanged != means{} || !hold.Since.IsZero()) && overdue() {
			return end(Deadline)
		}
		return unchanged
	}

	network, proof := in.Checks.Required(check.ForScheduling), hold.proof(in)
	networkBlocked := len(network.RootCauses()) > 0
	hold.giveUpCordon(in)
	// When a config is removed, the Node stays Ready until kubelet notices. The condition or cordon has to stay that long too.
	stillReady := (d.State.MarksNode() || node.Held) && (node.Ready || !node.Known)
	// Without a cordon the second stage only reports, so the hold waits just for the trial's first verdict.
	awaitsProof := hold.mayCordon(in) || proof.Get(check.Trial).Reason.Pending()
	switch blocked := d.await(hold, network.With(proof...)); {
	case !blocked:
		return end(Passed)
	case !networkBlocked && !awaitsProof:
		return end(Skipped)
	case networkBlocked && !in.CNIConfig && !stillReady:
		// The not-ready taint keeps pods off, and the CNI's operator tolerates only that one.
		hold.Since = clock.Instant{}
		return means{}
	case hold.Since.IsZero() && !node.Exists && !hold.CordonGivenUp:
		return means{} // the deadline starts when there is a Node to hold
	case overdue():
		return end(Deadline)
	}
	return d.State.meansFor(in, networkBlocked)
}

// meansFor says what a hold needs that goes on, and has a Node to hold.
func (s State) meansFor(in Input, networkBlocked bool) means {
	hold, node := s.Scheduling, in.Node
	cordoned := node.Cordon == OwnCordon && hold.mayCordon(in)
	wanted := means{cordon: cordoned || hold.cordonDue(in)}
	// kubelet would turn the pod down before it has seen the network, and wait a second before it tried again.
	wanted.trial = hold.proof(in).Get(check.Trial).Blocks() && (in.TrialPlaced || (!networkBlocked && (node.Ready || !node.Known)))
	switch {
	case cordoned && in.networkUp():
		wanted.condition = false // it would keep off the very DaemonSets that the second stage waits for
	case cordoned || (wanted.cordon && in.networkUp()):
		wanted.condition = node.Held // there is no gap, and a node that works never gets the condition
	case in.Latch == Latched && in.Policy.SecondStage && hold.mayCordon(in) && !in.Checks.Get(check.CNI).Faulty():
		wanted.condition = node.Held // the latch holds while a config that may well work is verified
	default:
		wanted.condition = networkBlocked && !node.HeldByOther && !s.ClearedByOther(node, in.Now)
	}
	return wanted
}

// ClearedByOther reports whether another party has set NetworkUnavailable to False since this join, boot or break of CNI.
// CNIs do so when their daemon is up, whichever config is in use. That is never written over, and it ends no hold.
func (s State) ClearedByOther(node Node, now clock.Instant) bool {
	since := s.StaleBefore(now)
	if broke := s.Scheduling.Armed; s.Scheduling.Trigger == ByBreak && broke.Boot == now.Boot {
		since = broke.Earliest(now)
	}
	// A condition's times are whole seconds.
	return !node.HeldByOther && !node.OtherWriterAt.IsZero() && !node.OtherWriterAt.Before(since.Truncate(time.Second))
}

// StaleBefore is the wall time before which a file or a condition belongs to an earlier join or boot.
func (s State) StaleBefore(now clock.Instant) time.Time {
	if s.Began.Boot == now.Boot {
		return s.Began.Earliest(now)
	}
	return s.Boot.Earliest(now)
}
