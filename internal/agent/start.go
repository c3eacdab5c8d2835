package agent

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"nodegate/internal/check"
	"nodegate/internal/cni"
	"nodegate/internal/gate"
	"nodegate/internal/register"
)

// startRetry keeps a start that fails, or that finds kubelet stopped, from being tried at every probe.
const startRetry = time.Second

// enforcer decides, acts on kubelet, and stores the new state, all under one lock.
// kubelet is not one of the outputs, because a hold may only be recorded as over once kubelet's start has worked.
type enforcer struct {
	*loop
	// ignoresLock goes on without the lock, which a frozen daemon may have.
	ignoresLock bool
	// startError is from the latest start, which may be tried again from nextTry on.
	startError check.Check
	nextTry    time.Duration
}

func (e *enforcer) decide(ctx context.Context, pass *Pass) bool {
	decided, fault := e.store.Update(pass.host.OwnsKubeletStart || e.ignoresLock, func(before gate.State) gate.State {
		pass.seen = e.observe(pass.reading)
		pass.faults = append(pass.faults, pass.keepJoinConfig(pass.seen.management.ReleasedAt))
		pass.decision = gate.Decide(before, pass.seen.Input)
		if pass.decision.Kubelet == gate.StartUnheld {
			e.startUnheld(ctx, pass)
		} else if pass.decision.Kubelet.Starts() {
			e.startKubelet(ctx, before, pass)
		}
		if pass.host.Situation == gate.Unconfigured {
			_ = e.id.Retire() // if this fails, the next join sees that the record is not its own
		}
		return pass.decision.State
	})
	pass.faults = append(pass.faults, fault)
	return decided
}

// startUnheld lets kubelet go on as it would without the agent. What goes wrong is only reported.
func (e *enforcer) startUnheld(ctx context.Context, pass *Pass) {
	if e.o.Clock().Up >= e.nextTry {
		var args register.KubeletArgs
		if pass.host.Situation.Joining() {
			args.ProviderID = e.noteObservedJoin(pass.host)
		}
		e.startError = check.FailOn(check.ReleaseFailed, e.o.Starter.Start(ctx, pass.host, args))
		e.nextTry, pass.hostChanged = e.o.Clock().Up+startRetry, true
	}
	pass.faults = append(pass.faults, e.startError)
}

// noteObservedJoin tells the daemon when the join began, and returns the ID that kubelet keeps.
// A host that has not been reset keeps the ID that the agent gave it. An earlier join's record is retired.
func (e *enforcer) noteObservedJoin(h register.Host) (providerID string) {
	e.o.Log.Info("hold.mode is observe, so this join is not held and gets no providerID")
	err := e.store.NoteObservedStart(gate.ObservedStart{Join: h.Join, Situation: h.Situation, At: e.o.Clock()})
	if h.HandedID != "" && RecordedArgs(e.o, h).ProviderID == h.HandedID {
		providerID = h.HandedID
	} else {
		err = errors.Join(err, e.id.Retire())
	}
	if err != nil {
		e.o.Log.Warn("this join may not be observed in full", zap.Error(err))
	}
	return providerID
}

// startKubelet starts kubelet, unless a try has just been made. If the start fails, the gate decides again with that failure.
func (e *enforcer) startKubelet(ctx context.Context, before gate.State, pass *Pass) {
	args := register.KubeletArgs{
		Unregistered: pass.decision.Kubelet == gate.StartUnregistered,
		Uninstalling: pass.decision.State.Registration.Outcome == gate.Removed,
	}
	tooSoon := (e.startError.Applies() || pass.host.Unregistered) && e.o.Clock().Up < e.nextTry
	if args.Uninstalling || !tooSoon {
		e.startError = e.tryStart(ctx, before, pass, args)
		e.nextTry, pass.hostChanged = e.o.Clock().Up+startRetry, true
	}
	if e.startError.Applies() {
		pass.seen.StartError = e.startError
		pass.decision = gate.Decide(before, pass.seen.Input)
	}
}

// tryStart prepares, decides again, and starts. When the package is being removed, no failure keeps kubelet from starting.
func (e *enforcer) tryStart(ctx context.Context, before gate.State, pass *Pass, args register.KubeletArgs) check.Check {
	if fault := e.prepare(ctx, pass.host, &args); fault.Applies() && !args.Uninstalling {
		return fault
	}
	if pass.decision.Latch == gate.PlaceLatch {
		if err := e.o.latch(pass.seen.cni.ConfDir).Place(ctx, pass.seen.Policy); err != nil {
			pass.note(check.LatchAbsent, "the latch could not be placed, so the condition is the only hold: "+err.Error())
		}
	}
	// Preparing can take seconds, in which the endpoint may have failed.
	pass.seen = e.observe(pass.reading)
	pass.decision = gate.Decide(before, pass.seen.Input)
	if !pass.decision.Kubelet.Starts() {
		return check.Check{}
	}
	if pass.decision.MoveLeftovers {
		e.moveLeftovers(pass)
	}
	err := e.o.Starter.Start(ctx, pass.host, args)
	if errors.Is(err, register.ErrOneStartOnly) {
		pass.note(check.ReleaseFailed, err.Error())
		return check.Check{}
	}
	return check.FailOn(check.ReleaseFailed, err)
}

func (pass *Pass) note(reason check.Reason, message string) {
	pass.Notes = append(pass.Notes, check.Warn(reason, "%s", message))
}

// prepare puts the ID on disk and in args, and does all else that has to come before kubelet's start.
func (e *enforcer) prepare(ctx context.Context, h register.Host, args *register.KubeletArgs) check.Check {
	if h.Situation.Joining() {
		id, err := e.id.Commit()
		if err != nil {
			return check.FailOn(check.IDRecordFailed, err)
		}
		if h.GivenID == "" {
			args.ProviderID = id
		}
	}
	return check.FailOn(check.ReleaseFailed, e.o.Starter.Prepare(ctx, h, *args))
}

func (e *enforcer) moveLeftovers(pass *Pass) {
	moved, err := cni.MoveLeftovers(e.o.Root, pass.seen.cni.ConfDir)
	for _, file := range moved {
		pass.note(check.CNIConfigOld, "a leftover config was renamed to "+file)
	}
	if err != nil {
		e.o.Log.Warn("could not move a leftover CNI config aside; the scheduling hold still covers it", zap.Error(err))
	}
}
