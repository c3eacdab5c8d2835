package gate

import (
	"time"

	"nodegate/internal/clock"
)

// holdScheduling is the scheduling hold of a host that has joined.
func (d *Decision) holdScheduling(in Input) {
	s := &d.State
	wanted := s.Scheduling.Active && d.wantMark(in)
	switch node := in.Node; {
	case wanted && node.Exists && !node.Held:
		d.Mark, s.Marked = SetMark, true
	case !wanted && node.Held: // also one that a crash or a lost reply left behind
		d.Mark, s.Marked = ClearMark, true
	case node.Known:
		s.Marked = node.Held
	}
	d.Phase = Released
	if s.Scheduling.Active || s.Marked {
		d.Phase = HoldingScheduling
	}
}

// wantMark ends the hold if its time has come, and reports whether the Node should carry the condition.
func (d *Decision) wantMark(in Input) bool {
	hold, node := &d.State.Scheduling, in.Node
	if hold.Armed.IsZero() {
		hold.Armed = in.Now
	}
	end := func(outcome Outcome) bool {
		d.end(Scheduling, outcome, in)
		return false
	}
	// A mark stays until kubelet has noticed that the config is gone.
	stillReady := d.State.Marked && (node.Ready || !node.Known)
	switch {
	case hold.Requested != "":
		return end(hold.Requested)
	case !in.Markable || !in.CNI.Applies():
		*hold = Hold{}
		return false
	case !d.await(hold, in.Runtime, in.CNI):
		return end(Passed)
	case !node.ForeignTrue && !node.Foreign.IsZero() && !node.Foreign.Before(d.State.Fresh(in.Now).Truncate(time.Second)):
		return end(Superseded)
	case !in.CNIConfig && !stillReady:
		// The not-ready taint does the job, and the CNI's operator tolerates only that one.
		hold.Since = clock.Instant{}
		return false
	case hold.Since.IsZero() && !node.Exists:
		return false // the deadline runs from when there is a Node to mark
	case d.overdue(hold, in) && !in.Policy.FailOnTimeout:
		return end(Deadline)
	}
	return !node.ForeignTrue
}

// Fresh is the wall time from which something belongs to both this join and this boot.
func (s State) Fresh(now clock.Instant) time.Time {
	if s.Began.Boot == now.Boot {
		return s.Began.Earliest(now)
	}
	return s.Boot.Earliest(now)
}
