package agent

import (
	"context"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/cni/latch"
	"nodegate/internal/gate"
)

// placeLatch returns a note if it fails. That does not stop the join, since the condition still holds the node.
func (e *enforcer) placeLatch(ctx context.Context, seen observation) (notes []check.Check) {
	if err := e.o.latch(seen.cni.ConfDir).Place(ctx, seen.Policy); err != nil {
		notes = append(notes, check.Warn(check.LatchAbsent, "the latch could not be placed, so the condition is the only hold: %v", err))
	}
	return notes
}

// latchCheck says what keeps pods off the node. It applies only during a scheduling hold.
func latchCheck(seen observation, d gate.Decision) check.Check {
	if !d.State.Scheduling.Active || d.Phase != gate.HoldingScheduling || d.Latch == gate.RemoveLatch || d.Latch == gate.PlaceLatch {
		return check.Check{}
	}
	consequence, overruled := "the condition is the only hold", d.State.ClearedByOther(seen.Node, seen.Now)
	if overruled {
		consequence += ", and another party has set that to False"
	}
	switch network := seen.cni; {
	case seen.Latch == gate.Latched && network.IgnoresLatch:
		return check.Warn(check.LatchIgnored, "%s has a network in spite of %s, so %s", network.RuntimeName, seen.latch.Path, consequence)
	case seen.Latch == gate.Latched && seen.Policy.FailOnTimeout:
		return check.Pass(check.Latch, "%s keeps the Node NotReady until CNI works", seen.latch.Path)
	case seen.Latch == gate.Latched:
		return check.Pass(check.Latch, "%s keeps the Node NotReady until CNI works, or until %s", seen.latch.Path, seen.latch.Expires.UTC().Format(time.RFC3339))
	case !network.CNI.Faulty():
		return check.Check{}
	case !seen.Policy.Latch && !overruled:
		return check.Pass(check.Latch, "there is none on this host, so %s", consequence)
	case seen.latchExpired:
		return check.Warn(check.LatchExpired, "the latch has reached its limit before CNI worked, so %s", consequence)
	case network.IgnoresLatch:
		return check.Warn(check.LatchIgnored, "%s skips a config that does not load, so %s", network.RuntimeName, consequence)
	}
	return check.Warn(check.LatchAbsent, "the latch has been taken away, was never placed, or reached its limit unseen, so %s", consequence)
}

// latchHistory tells a latch that has reached its limit from one that was taken away. The timer leaves no trace of which it was.
type latchHistory struct{ expires, gone time.Time }

func (h *latchHistory) expired(s latch.Status, now time.Time) bool {
	if s.State == gate.Latched {
		*h = latchHistory{expires: s.Expires}
	} else if h.gone.IsZero() {
		h.gone = now
	}
	return !h.expires.IsZero() && h.gone.After(h.expires.Add(-time.Second)) // the timer counts whole seconds
}
