// Package gate is the decision: a pure function of the stored state and the monitors' input. It does no I/O.
package gate

import (
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

// Phase is what the agent is doing to the node.
type Phase string

// The phases.
const (
	Idle                Phase = "Idle"
	HoldingRegistration Phase = "HoldingRegistration"
	HoldingScheduling   Phase = "HoldingScheduling"
	Released            Phase = "Released"
)

// Phases lists the phases.
var Phases = []Phase{Idle, HoldingRegistration, HoldingScheduling, Released}

// Holding reports whether something is held.
func (p Phase) Holding() bool { return p == HoldingRegistration || p == HoldingScheduling }

// Kind names what is held; it is empty if nothing is.
func (p Phase) Kind() Kind {
	return map[Phase]Kind{HoldingRegistration: Registration, HoldingScheduling: Scheduling}[p]
}

// KubeletAction is what to do about kubelet.
type KubeletAction int

// The actions on kubelet.
const (
	LeaveKubelet KubeletAction = iota
	// StartKubelet records the providerID, and then lets kubelet register.
	StartKubelet
	// StartUnregistered records the providerID, and then lets kubelet run its static pods only.
	StartUnregistered
	FailKubelet
	// StartUnheld lets kubelet go on as it would without the agent.
	StartUnheld
)

// Starts reports whether kubelet is started with the providerID on record.
func (a KubeletAction) Starts() bool { return a == StartKubelet || a == StartUnregistered }

// ConditionAction is what to do about the Node's NetworkUnavailable condition.
type ConditionAction int

// The actions on the condition.
const (
	LeaveNetworkUnavailable ConditionAction = iota
	SetNetworkUnavailable
	ClearNetworkUnavailable
)

// Decision is the next state, and what has to be done to get there.
type Decision struct {
	// State stands only if the action on kubelet succeeds.
	State     State
	Kubelet   KubeletAction
	Condition ConditionAction
	Latch     LatchAction
	Cordon    CordonAction
	Trial     TrialAction
	Phase     Phase
	// MoveLeftovers sets every CNI config aside before kubelet starts.
	MoveLeftovers bool
	// Refused says that kubelet's start is failed with no hold, because the config does not load.
	Refused bool
	// EndKubeadm says that the join is given up, so that kubeadm must not wait any longer.
	EndKubeadm bool
	// Ended lists the holds that this decision ends.
	Ended []EndedHold
	// Awaiting is what the hold waits for, root cause first.
	Awaiting []check.Check
	// Remaining is the time to the deadline; zero if none runs.
	Remaining time.Duration
}

// Decide says what to do now.
func Decide(s State, in Input) Decision {
	d := Decision{State: s, Phase: Idle}
	d.noticeBoot(in)
	switch {
	case in.Situation == Unconfigured:
		d.forgetJoin(in)
	case in.Policy.Observe:
		d.standAside(in)
	case in.Situation == Incomplete:
		d.suspendScheduling(in)
	case in.Situation.Joining():
		d.join(in)
	case in.Situation == Joined && in.Unregistered:
		d.holdUnregistered(in)
	case in.Situation == Joined:
		if s.Registration.Active {
			d.end(Registration, Superseded, in)
		}
		d.holdScheduling(in)
	}
	d.decideLatch(in)
	d.removeTrial(in)
	// No DaemonSet can have written a config before a joining kubelet starts. The runtime has to have said that no pod uses one.
	d.MoveLeftovers = in.Policy.MoveLeftovers && d.Kubelet.Starts() && in.Situation.Joining() && in.Checks.Get(check.Runtime).OK && !in.RunsPods
	d.EndKubeadm = d.EndKubeadm || d.endsCancelledJoin(in)
	return d
}

// noticeBoot drops what was learnt in an earlier boot.
func (d *Decision) noticeBoot(in Input) {
	s := &d.State
	// A host may look incomplete only because one of kubelet's directories has yet to be mounted.
	if s.Boot.Boot == in.Now.Boot || in.Situation == Incomplete {
		return
	}
	newlyInstalled := s.Boot.IsZero()
	s.Boot = in.Now.At(0)
	if newlyInstalled {
		return // this is no reboot, and the node may be running workloads
	}
	if in.Situation.Joining() {
		s.Join, s.Registration = "", Hold{} // kubelet's next start arms the hold again
	}
	// A scheduling hold stays, since CNI has still never worked here. Its deadline starts again.
	s.Scheduling.Since, s.Scheduling.CordonAsked, s.CNIBroke = clock.Instant{}, clock.Instant{}, clock.Instant{}
	if !s.Scheduling.Active && in.Situation == Joined && in.CanPatchNode && in.Policy.AfterReboot && !in.Policy.Observe {
		s.Scheduling = Hold{Active: true, Armed: s.Boot}
	}
}

// forgetJoin empties the state. A hold that has begun gets an outcome first.
func (d *Decision) forgetJoin(in Input) {
	for _, kind := range Kinds {
		d.drop(kind, Abandoned, in)
	}
	d.State = State{Boot: d.State.Boot, MarkedNode: d.State.MarkedNode, CordonedNode: d.State.CordonedNode, Totals: d.State.Totals}
}

// drop ends a hold that is active. A scheduling hold that still waits for kubelet's start has not begun, and has no outcome.
func (d *Decision) drop(kind Kind, outcome Outcome, in Input) {
	if hold := d.State.Hold(kind); hold.Armed.IsZero() {
		*hold = Hold{}
	} else if hold.Active {
		d.end(kind, outcome, in)
	}
}

// runDeadline starts the hold's deadline if it is not running, and reports whether it has passed.
func (d *Decision) runDeadline(hold *Hold, in Input) (overdue bool) {
	if hold.Since.IsZero() {
		hold.Since = in.Now
	}
	d.Remaining = max(0, in.Policy.Timeout-in.Now.Sub(hold.Since))
	return d.Remaining == 0
}

// await notes what the hold waits for, and reports whether there is anything.
func (d *Decision) await(hold *Hold, required check.Set) (blocked bool) {
	d.Awaiting = required.RootCauses()
	hold.addCauses(required)
	return len(d.Awaiting) > 0
}

func (d *Decision) end(kind Kind, outcome Outcome, in Input) {
	d.State.end(kind, outcome, in.Now)
	d.Remaining, d.Ended = 0, append(d.Ended, EndedHold{Kind: kind, Hold: *d.State.Hold(kind), Awaiting: d.Awaiting})
}
