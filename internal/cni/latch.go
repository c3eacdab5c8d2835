package cni

import (
	"context"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/cni/latch"
	"nodegate/internal/gate"
	"nodegate/internal/worker"
)

// LatchHistory tells a latch that has reached its limit from a latch that was taken away. The timer leaves no trace.
type LatchHistory struct{ expires, gone time.Time }

// Expired has to be called with each status. It reports whether the latch went at its limit.
func (h *LatchHistory) Expired(s latch.Status, now time.Time) bool {
	if s.State == gate.Latched {
		*h = LatchHistory{expires: s.Expires}
	} else if h.gone.IsZero() {
		h.gone = now
	}
	return !h.expires.IsZero() && h.gone.After(h.expires.Add(-time.Second)) // the timer counts whole seconds
}

// LatchCheck says what keeps pods off the node. It applies only during a scheduling hold.
func (r Report) LatchCheck(s latch.Status, expired bool, in gate.Input, d gate.Decision) check.Check {
	if !d.State.Scheduling.Active || d.Phase != gate.HoldingScheduling || d.Latch == gate.RemoveLatch || d.Latch == gate.PlaceLatch {
		return check.Check{}
	}
	consequence, overruled := "the condition is the only hold", d.State.ClearedByOther(in.Node, in.Now)
	if in.LatchOnly() {
		consequence, overruled = "nothing keeps pods off: Karpenter's nodes get no condition without hold.karpenterStartupTaints", true
	} else if overruled {
		consequence += ", and another party has set that to False"
	}
	switch {
	case s.State == gate.Latched && r.IgnoresLatch:
		return check.Warn(check.LatchIgnored, "%s has a network in spite of %s, so %s", r.RuntimeName, s.Path, consequence)
	case s.State == gate.Latched && in.Policy.FailOnTimeout:
		return check.Pass(check.Latch, "%s keeps the Node NotReady until CNI works", s.Path)
	case s.State == gate.Latched:
		return check.Pass(check.Latch, "%s keeps the Node NotReady until CNI works, or until %s", s.Path, s.Expires.UTC().Format(time.RFC3339))
	case !r.CNI.Faulty() || d.State.Cordoned:
		return check.Check{}
	case !in.Policy.Latch && !overruled:
		return check.Pass(check.Latch, "there is none on this host, so %s", consequence)
	case expired:
		return check.Warn(check.LatchExpired, "the latch has reached its limit before CNI worked, so %s", consequence)
	case r.IgnoresLatch:
		return check.Warn(check.LatchIgnored, "%s skips a config that does not load, so %s", r.RuntimeName, consequence)
	}
	return check.Warn(check.LatchAbsent, "the latch has been taken away, was never placed, or reached its limit unseen, so %s", consequence)
}

// WriteLatch removes or renews the latch. Placing it is a part of kubelet's start.
func WriteLatch(ctx context.Context, l latch.Latch, action gate.LatchAction) worker.OutputResult {
	if action == gate.RenewLatch {
		_ = l.Renew(ctx) // the latch check reports a latch that has lapsed
	}
	if action != gate.RemoveLatch || l.Status().State == gate.NoLatch {
		return worker.OutputResult{}
	}
	if err := l.Remove(ctx); err != nil {
		fault := check.Fail(check.LatchNotRemoved, "%s keeps this Node NotReady: %v", l.Status().Path, err)
		return worker.OutputResult{Fault: fault, Pause: 2 * time.Second}
	}
	return worker.OutputResult{Wake: true}
}
