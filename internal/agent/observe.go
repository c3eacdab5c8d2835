package agent

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/output"
	"nodegate/internal/register"
	"nodegate/internal/state"
)

// ErrEnforcing is LetThrough's result for a join that has to be gated.
var ErrEnforcing = errors.New("hold.mode is enforce")

// LetThrough is Wait for a caller that allows no time for a hold, because it believes the host to be in observe mode.
func LetThrough(ctx context.Context, o Options, more ...output.Output) error {
	o.mustNotHold = true
	return Wait(ctx, o, more...)
}

// startUnheld lets a joining kubelet go on as it would without the agent, and tells the daemon when that was.
func startUnheld(ctx context.Context, o Options, h register.Host) error {
	noted := o.Store().NoteObservedStart(gate.ObservedStart{Join: h.Join, Situation: h.Situation, At: o.Clock()})
	// A host that has not been reset keeps the ID that the agent gave it. Any other record is of an earlier join, and must not come back.
	args := register.KubeletArgs{ProviderID: RecordedArgs(o, h).ProviderID}
	var retired error
	if args.ProviderID == "" || args.ProviderID != h.HandedID {
		args.ProviderID, retired = "", o.records().Retire()
	}
	if err := errors.Join(noted, retired); err != nil {
		o.Log.Warn("this join may not be observed in full", zap.Error(err))
	}
	return o.Platform.Start(ctx, h, args)
}

// observeHolds works out what would have been held. Outside observe mode, it forgets that.
func observeHolds(store *state.Store, s *step) (fault check.Check) {
	if !s.seen.Policy.Observe && !store.Observed().State.Holding() {
		return check.Check{}
	}
	return store.UpdateObserved(func(before gate.Observed) gate.Observed {
		if !s.seen.Policy.Observe {
			return gate.Observed{Start: before.Start, State: gate.State{Totals: before.State.Totals}}
		}
		next, decision := gate.Observe(before, store.ObservedStart(), s.seen.Input)
		s.observed, s.changes.Observed = &decision, decision.Ended(before.State)
		return next
	})
}
