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
	// The latch's limit is written before the latch itself.
	beingPlaced := in.Latch == LatchStray && in.Situation.Joining()
	switch {
	case wanted && d.Kubelet == StartKubelet && in.Situation.Joining() && in.NeedsLatch:
		d.Latch = PlaceLatch
	case in.Latch == NoLatch || beingPlaced:
		d.Latch = LeaveLatch
	case in.Latch == LatchStray, !wanted, in.Checks.Get(check.CNI).Reason == check.CNILatched:
		d.Latch = RemoveLatch
	case in.Policy.FailOnTimeout && in.Situation != Incomplete:
		d.Latch = RenewLatch
	}
	if in.Latch == Latched && !d.Phase.Holding() {
		d.Phase = HoldingScheduling
	}
}
