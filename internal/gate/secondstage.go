package gate

import (
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

// This file is the second stage of the scheduling hold, in which a cordon lets DaemonSets start, and keeps workloads off.

const (
	// cordonPatience is how long the latch of a node whose network is up waits for a cordon that cannot be written.
	cordonPatience = 30 * time.Second
	// earlyHandover is how long a CNI's own pod is given to mend a config from before the join. After that the latch makes way
	// for a cordon, since what mends the network may be a DaemonSet that does not tolerate a Node that is not ready.
	earlyHandover = 20 * time.Second
)

// CordonState says whether the Node is cordoned, and by whom.
type CordonState int

// The states of the cordon.
const (
	NoCordon CordonState = iota
	OwnCordon
	// CordonTakenOver means that the Node has the agent's annotation, but someone has lifted the cordon that it stands for,
	// or has a claim to it now, as during a drain.
	CordonTakenOver
	OthersCordon
)

// CordonAction is what to do about the cordon.
type CordonAction int

// The actions on the cordon.
const (
	LeaveCordon CordonAction = iota
	SetCordon
	LiftCordon
	// DropAnnotation leaves spec.unschedulable as it is.
	DropAnnotation
)

// TrialAction is what to do about the manifest of the trial's pod.
type TrialAction int

// The actions on the manifest.
const (
	LeaveTrial TrialAction = iota
	PlaceTrial
	RemoveTrial
)

// CordonAllowed reports whether the settings allow a cordon on this Node. Under one, Karpenter would launch another node.
func (in Input) CordonAllowed() bool {
	return in.Policy.Cordon && (!in.Node.Karpenter || in.Policy.KarpenterCordon)
}

// networkUp reports whether the first stage is over, but for the latch. cni.healthURL belongs to the second.
func (in Input) networkUp() bool {
	cni := in.Checks.Get(check.CNI)
	return cni.OK || cni.Reason == check.CNILatched || cni.Reason == check.CNIHealthFailing
}

// proof has the results that the second stage waits for. Only a join's hold has that stage.
func (h Hold) proof(in Input) check.Set {
	if h.Trigger != ByJoin {
		return nil
	}
	proof := in.Checks.Required(check.ForSecondStage)
	if !in.Policy.Trial {
		return proof.Without(check.Trial)
	} else if !proof.Get(check.Trial).Applies() {
		return proof.With(check.Unknown(check.Trial, "it has not begun yet"))
	}
	return proof
}

func (h Hold) mayCordon(in Input) bool {
	return h.Trigger == ByJoin && !h.CordonGivenUp && in.CordonAllowed()
}

// cordonDue reports whether it is time for the cordon to take over from the latch and the condition.
func (h Hold) cordonDue(in Input) bool {
	if !h.mayCordon(in) {
		return false
	} else if !in.networkUp() {
		hadItsTime := !h.Since.IsZero() && in.Now.Sub(h.Since) >= earlyHandover // Since begins with the Node
		return in.Latch == Latched && in.OldCNIConfig && in.Checks.Get(check.CNI).Faulty() && hadItsTime
	}
	return len(h.proof(in).RootCauses()) > 0 || in.Checks.Get(check.CNI).Reason == check.CNIHealthFailing
}

// giveUpCordon does without the cordon for the rest of the hold, if it is due and cannot be had.
func (h *Hold) giveUpCordon(in Input) {
	node := in.Node
	if !h.cordonDue(in) || !in.networkUp() || node.Cordon == OwnCordon || (node.Known && !node.Exists) {
		h.CordonAsked = clock.Instant{}
		return
	} else if h.CordonAsked.IsZero() {
		h.CordonAsked = in.Now
	}
	// Time alone shows nothing, since the agent may have been away for all of it.
	failing := node.CordonFailing || in.Checks.Get(check.Node).Faulty()
	h.CordonGivenUp = node.Cordon == OthersCordon || node.CordonRefused || (failing && in.Now.Sub(h.CordonAsked) >= cordonPatience)
}

func (d *Decision) decideCordon(node Node, wanted bool) {
	s := &d.State
	switch {
	case node.Cordon == CordonTakenOver: // if it is an earlier join's, it has to go before this join's is set
		d.Cordon = DropAnnotation
	case wanted && node.Exists && node.Cordon == NoCordon:
		d.Cordon, s.Cordoned = SetCordon, true
	case !wanted && node.Cordon == OwnCordon:
		d.Cordon, s.Cordoned = LiftCordon, true
	case node.Known && !node.CordonPending:
		s.Cordoned = node.Cordon == OwnCordon
	}
	s.CordonedNode = node.remember(s.CordonedNode, s.Cordoned)
}

// removeTrial removes a manifest that is not wanted. A host that cannot reach its Node for now keeps it until its hold ends.
func (d *Decision) removeTrial(in Input) {
	if d.Trial != PlaceTrial && in.TrialPlaced && (in.Situation != Incomplete || !d.State.Scheduling.Active) {
		d.Trial = RemoveTrial
	}
}
