// Package gate is the decision: a pure function of state, observations and time. It does no I/O.
package gate

import (
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

// Situation is where the host stands with its cluster.
type Situation string

// The situations.
const (
	// Unconfigured is a host that is new, or has been reset.
	Unconfigured Situation = "Unconfigured"
	// Incomplete is a host on which there is no join to gate, though there may have been one.
	Incomplete        Situation = "Incomplete"
	WorkerJoin        Situation = "WorkerJoin"
	ControlPlaneJoin  Situation = "ControlPlaneJoin"
	FirstControlPlane Situation = "FirstControlPlane"
	Joined            Situation = "Joined"
)

// Joining reports whether a kubelet that started now would create a Node.
func (s Situation) Joining() bool {
	return s == WorkerJoin || s == ControlPlaneJoin || s == FirstControlPlane
}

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

// Policy is the part of the config that the decision reads.
type Policy struct {
	StableFor, MaxGap, Timeout time.Duration
	FailOnTimeout              bool
	HostCNI                    bool
	AfterReboot                bool
	FirstControlPlane          bool
}

// Input is one reading of the world. A check that does not apply is the zero Check.
type Input struct {
	Now       clock.Instant
	Policy    Policy
	Situation Situation
	// Join identifies the join under way.
	Join string
	// Gatekeeper says that kubelet's registration waits on this process. Others only look on.
	Gatekeeper bool
	// Unregistered says that kubelet runs with registration turned off.
	Unregistered bool
	// Answered is when the first control plane's apiserver first answered; zero if it has not.
	Answered clock.Instant

	// Endpoint and Etcd are judged by their windows.
	Config, Kubelet, ProviderID, Lookup, Endpoint, Etcd, Runtime, CNI check.Check
	// Stuck is why kubelet could not be started, just after a decision that it should be.
	Stuck check.Check
	// CNIConfig says that there is a CNI config, working or not.
	CNIConfig bool
	// InUse says that the host runs a cluster's pods.
	InUse bool
	// Markable is false where the agent has no way to reach the Node, ever.
	Markable bool
	Node     Node
}

// Node is what is known of the Node object.
type Node struct {
	Known, Exists bool
	Ready         bool
	// Held says that NetworkUnavailable is true, with the agent's reason.
	Held bool
	// Foreign is when another party last wrote NetworkUnavailable; zero if none has.
	Foreign time.Time
	// ForeignTrue says that the other party holds the Node itself.
	ForeignTrue bool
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
)

// Starts reports whether kubelet is let go, in either way.
func (a KubeletAction) Starts() bool { return a == StartKubelet || a == StartUnregistered }

// MarkAction is what to do about NetworkUnavailable.
type MarkAction int

// The actions on the condition.
const (
	LeaveMark MarkAction = iota
	SetMark
	ClearMark
)

// Decision is the next state, and what has to be done to get there.
type Decision struct {
	// State stands only if the action on kubelet succeeds.
	State   State
	Kubelet KubeletAction
	Mark    MarkAction
	Phase   Phase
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
		d.State = State{Boot: d.State.Boot, Totals: s.Totals}
	case in.Situation.Joining():
		d.join(in)
	case in.Situation == Joined && in.Unregistered:
		d.holdUnregistered(in)
	case in.Situation == Joined:
		if s.Registration.Active {
			d.State.end(Registration, Superseded, in.Now)
		}
		d.holdScheduling(in)
	}
	return d
}

// noticeBoot drops what was learnt in an earlier boot.
func (d *Decision) noticeBoot(in Input) {
	s := &d.State
	if s.Boot.Boot == in.Now.Boot {
		return
	}
	rebooted := !s.Boot.IsZero()
	s.Boot = in.Now.At(0)
	switch {
	case !rebooted: // newly installed, perhaps on a node that carries workloads
	case in.Situation != Joined:
		s.Join, s.Registration, s.Scheduling = "", Hold{}, Hold{}
	case s.Scheduling.Active:
		// CNI has still never worked here, and a reboot is no evidence that it does now.
		s.Scheduling.Since = clock.Instant{}
	case in.Policy.AfterReboot:
		s.Scheduling = Hold{Active: true, Armed: s.Boot}
	}
}

// overdue starts the hold's deadline if it is not running, and reports whether it has passed.
func (d *Decision) overdue(hold *Hold, in Input) bool {
	if hold.Since.IsZero() {
		hold.Since = in.Now
	}
	d.Remaining = max(0, in.Policy.Timeout-in.Now.Sub(hold.Since))
	return d.Remaining == 0
}

// await reports whether any of the checks blocks.
func (d *Decision) await(hold *Hold, checks ...check.Check) bool {
	d.Awaiting = check.RootCauses(checks)
	hold.blame(checks)
	return len(d.Awaiting) > 0
}

func (d *Decision) end(kind Kind, outcome Outcome, in Input) {
	d.State.end(kind, outcome, in.Now)
	d.Remaining = 0
}
