package gate

import "nodegate/internal/check"

// LatchState says whether the latch is in the CNI directory.
type LatchState int

// The states of the latch.
const (
	NoLatch LatchState = iota
	Latched
	// LatchStray means a timer without its latch, which a CNI or an operator has moved, or a latch without its timer.
	LatchStray
)

// LatchAction is what to do about the latch.
type LatchAction int

// The actions on the latch. Its time limit is not among them, because the guard keeps that.
const (
	LeaveLatch LatchAction = iota
	// PlaceLatch comes before kubelet's start.
	PlaceLatch
	RenewLatch
	RemoveLatch
)

// decideLatch follows the decision on the holds. The latch is placed only as a joining kubelet starts, so it is never put back on a Node.
func (d *Decision) decideLatch(in Input) {
	hold := d.State.Scheduling
	wanted := in.Policy.Latch && hold.Active && hold.Requested == ""
	// Even where CNI is verified, only the latch closes the gap between the Node's creation and its cordon.
	needed := in.NeedsLatch || (in.TakesLatch && in.Policy.SecondStage && in.Policy.Cordon)
	// The latch's limit is written before the latch itself.
	beingPlaced := in.Latch == LatchStray && in.Situation.Joining()
	switch {
	case wanted && d.Kubelet == StartKubelet && in.Situation.Joining() && needed:
		d.Latch = PlaceLatch
	case in.Latch == NoLatch || beingPlaced:
		d.Latch = LeaveLatch
	case in.Latch == LatchStray, !wanted, hold.latchHasServed(in):
		d.Latch = RemoveLatch
	case in.Policy.FailOnTimeout && in.Situation != Incomplete:
		d.Latch = RenewLatch
	}
	if in.Latch == Latched && !d.Phase.Holding() {
		d.Phase = HoldingScheduling
	}
}

// latchHasServed reports whether nothing is left for the latch to hold, or the cordon has been seen to take over.
func (h Hold) latchHasServed(in Input) bool {
	switch {
	case in.Situation != Joined && h.mayCordon(in) && in.Policy.SecondStage:
		return false // until there is a Node, no check of the second stage is made
	case h.cordonDue(in):
		return in.Node.Cordon == OwnCordon || in.Node.Cordon == OthersCordon
	}
	return in.Checks.Get(check.CNI).Reason == check.CNILatched
}
