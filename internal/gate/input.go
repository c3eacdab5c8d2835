package gate

import (
	"slices"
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

// Policy is the part of the config that the decision reads.
type Policy struct {
	// Observe holds nothing.
	Observe           bool
	Timeout           time.Duration
	FailOnTimeout     bool
	HostCNI           bool
	Latch             bool
	MoveLeftovers     bool
	AfterReboot       bool
	FirstControlPlane bool
	// KarpenterStartupTaints says that Karpenter has been told to take the condition's taint for a temporary one.
	KarpenterStartupTaints bool
	WhenCNIBreaks          bool
	// SecondStage says that there is a trial, or a check of the operator's that holds scheduling.
	SecondStage, Trial bool
	// Cordon allows the cordon, and KarpenterCordon allows it on Karpenter's nodes too.
	Cordon, KarpenterCordon bool
}

// Host is what a platform has read of the host.
type Host struct {
	Situation Situation
	// Join is the same for as long as one join lasts, and differs for the next.
	Join string
	// OwnsKubeletStart says that kubelet's registration waits for this process. Any other process only reports the hold.
	OwnsKubeletStart bool
	// CanRetryStart says that a start which has failed can be tried again from this process.
	CanRetryStart bool
	// Unregistered says that kubelet runs with registration turned off.
	Unregistered bool
	// AddsEtcdMember says that kubeadm will add this host to etcd whether or not kubelet starts.
	AddsEtcdMember bool
	// HasNetworkPod says that a joining kubelet has a static pod that can listen on the host's own addresses.
	HasNetworkPod bool
	// CanPatchNode is false where the agent will never have a credential for the Node.
	CanPatchNode bool
	// Repairing says that this host has been a node since its last reset, and is without its credential for now.
	// Its situation is Incomplete: it is never held, and keeps its providerID.
	// Rejoin is the join that it looks like, if it has a bootstrap kubeconfig.
	Repairing bool
	Rejoin    Situation
}

// IsNode reports whether the host has joined, and has not been reset since.
func (h Host) IsNode() bool { return h.Situation == Joined || h.Repairing }

// AsJoiningIfKnown takes a host for joining after all, if its kubelet has run only because one of those joins has started it.
// That is how the join is shown until kubelet has its certificate. A further start of that kubelet is still not held.
func (h Host) AsJoiningIfKnown(knownJoins ...string) Host {
	if h.Rejoin != "" && !h.OwnsKubeletStart && slices.Contains(knownJoins, h.Join) {
		h.Situation, h.Repairing = h.Rejoin, false
	}
	return h
}

// Input is what the monitors know at one moment.
type Input struct {
	Host
	Now    clock.Instant
	Policy Policy
	// WaiterRuns says that `nodegate wait` is holding kubelet.
	WaiterRuns bool
	Endpoint   Endpoint

	Checks check.Set
	// Unconfirmed stands in for checks that pass, but whose latest probe has not been answered in time.
	// It delays kubelet's start, and nothing else.
	Unconfirmed check.Set
	// StartError is why kubelet could not be started, just after a decision that it should be.
	StartError check.Check

	// CNIConfig says that there is a CNI config, working or not.
	CNIConfig bool
	// OldCNIConfig says that the config in use parses, and is from before the join.
	OldCNIConfig bool
	// TakesLatch says that the runtime would heed the latch, and NeedsLatch that CNI will not work when kubelet starts either.
	TakesLatch, NeedsLatch bool
	// TrialPlaced says that the trial's manifest is on the host.
	TrialPlaced bool
	Latch       LatchState
	// RunsPods says that the host runs a cluster's pods.
	RunsPods bool
	Node     Node
}

// Endpoint is what this process's probes have shown, apart from the check's result.
type Endpoint struct {
	// Answered says that something has taken a connection, whatever it then said.
	Answered bool
	// FirstResponse is when an apiserver first answered; zero if none has.
	FirstResponse clock.Instant
	// Loopback and Local say that the latest probe went to a loopback address, or to any address of this host.
	Loopback, Local bool
}

// Node is what is known of the Node object.
type Node struct {
	// Known is false while the Node cannot be read. The other fields are then zero.
	Known, Exists bool
	Name          string
	Ready         bool
	// Held says that NetworkUnavailable is true, with the agent's reason.
	Held bool
	// WritePending says that a write which sets the condition may have been applied, and not yet seen.
	WritePending bool
	// OtherWriterAt is when another party wrote the present NetworkUnavailable; zero if none did.
	OtherWriterAt time.Time
	// HeldByOther says that the other party wrote it as true.
	HeldByOther bool
	// Karpenter says that Karpenter has launched the node.
	Karpenter bool

	Cordon CordonState
	// CordonPending is WritePending for the cordon. CordonRefused says that the cluster does not allow that write,
	// and CordonFailing that it has failed several times in a row.
	CordonPending, CordonRefused, CordonFailing bool
}

// LatchOnly reports whether the condition has to stay off the Node. Karpenter takes its taint for a lasting one,
// and would launch another node for the pods that wait.
func (in Input) LatchOnly() bool { return in.Node.Karpenter && !in.Policy.KarpenterStartupTaints }
