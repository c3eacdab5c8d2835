package agent

import (
	"context"
	"time"

	"go.uber.org/zap"

	"nodegate/internal/check"
	"nodegate/internal/clock"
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
	// replacesDaemon goes on without the lock, which a frozen daemon may have.
	replacesDaemon bool
	// unheldError is startError in observe mode, where it holds nothing.
	startError, unheldError check.Check
	triedUnheld             bool
	startedAt               time.Duration
}

func (e *enforcer) decide(ctx context.Context, r reading) (s step, decided bool) {
	var joinConfigFault, observeFault check.Check
	decided, fault := e.store.Update(r.host.OwnsKubeletStart || e.replacesDaemon, func(before gate.State) gate.State {
		s.seen = e.monitors.observe(r)
		joinConfigFault = r.keepJoinConfig(s.seen.management.ReleasedAt)
		s.decision = gate.Decide(before, s.seen.Input)
		switch {
		case !s.decision.Kubelet.Starts():
			e.unheldError = check.Check{}
		case s.seen.Policy.Observe:
			e.letKubeletGo(ctx, r.host, &s)
		default:
			e.startKubelet(ctx, r, before, &s)
		}
		if e.o.isDaemon {
			observeFault = observeHolds(e.store, &s)
		}
		// With the policy `release`, only the providerID fails a start. kubeadm then waits on, and succeeds if that is put right in time.
		final := s.seen.Policy.FailOnTimeout || s.decision.State.Registration.Outcome == gate.Cancelled || r.host.AddsEtcdMember
		if s.decision.Kubelet == gate.FailKubelet && final {
			abortJoin(e.o, holdFailure(s.decision))
		}
		if r.host.Situation == gate.Unconfigured {
			_ = e.monitors.identity.Retire() // if this fails, the next join sees that the record is not its own
		}
		s.changes.Ended = s.decision.Ended(before)
		return s.decision.State
	})
	s.faults = []check.Check{fault, joinConfigFault, observeFault, e.unheldError}
	return s, decided
}

// letKubeletGo is for a kubelet that waits for the agent although the mode is observe: a standalone one, or one that was being held.
func (e *enforcer) letKubeletGo(ctx context.Context, h register.Host, s *step) {
	if e.triedUnheld && e.o.Clock().Up-e.startedAt < startRetry {
		return
	}
	start := func() error { return startUnheld(ctx, e.o, h) }
	if h.Unregistered {
		start = func() error { return e.o.Platform.Start(ctx, h, register.KubeletArgs{}) }
	}
	e.unheldError = asFault(check.ReleaseFailed, start())
	e.triedUnheld, e.startedAt, s.hostChanged = true, e.o.Clock().Up, true
}

// startKubelet prepares, decides again, and starts. If any of that fails, the hold stays, with the failure as its cause.
func (e *enforcer) startKubelet(ctx context.Context, r reading, before gate.State, s *step) {
	args := register.KubeletArgs{
		Unregistered: s.decision.Kubelet == gate.StartUnregistered,
		Uninstalling: s.decision.State.Registration.Outcome == gate.Removed,
	}
	tooSoon := (e.startError.Applies() || r.host.Unregistered) && e.o.Clock().Up-e.startedAt < startRetry
	if args.Uninstalling || !tooSoon {
		e.startError = e.prepare(ctx, r.host, &args)
		if !e.startError.Applies() || args.Uninstalling {
			if s.decision.Latch == gate.PlaceLatch {
				s.changes.Notes = e.placeLatch(ctx, s.seen)
			}
			// Preparing can take seconds, in which the endpoint may have failed.
			s.seen = e.monitors.observe(r)
			s.decision = gate.Decide(before, s.seen.Input)
			if s.decision.Kubelet.Starts() {
				s.changes.Notes = append(s.changes.Notes, e.moveLeftovers(r, s.seen.cni)...)
				e.startError = asFault(check.ReleaseFailed, e.o.Platform.Start(ctx, r.host, args))
			}
		}
		e.startedAt, s.hostChanged = e.o.Clock().Up, true
	}
	// When the package is being removed, kubelet starts as it would without the agent, whatever has failed.
	if e.startError.Applies() && !args.Uninstalling {
		s.seen.StartError = e.startError
		s.decision = e.decideAfterFailure(before, s.seen.Input)
	}
}

// decideAfterFailure keeps an overdue hold open in the daemon, which tries again. If it ended as failed, the next one would have a deadline of its own.
func (e *enforcer) decideAfterFailure(before gate.State, in gate.Input) gate.Decision {
	d := gate.Decide(before, in)
	if e.o.isDaemon && d.State.Registration.Outcome == gate.Failed && !in.Policy.FailOnTimeout {
		in.Policy.Timeout = clock.Never
		d = gate.Decide(before, in)
		d.Remaining = 0
	}
	return d
}

// prepare puts the ID on disk and in args, and does all else that has to come before kubelet's start.
func (e *enforcer) prepare(ctx context.Context, h register.Host, args *register.KubeletArgs) check.Check {
	if h.Situation.Joining() {
		id, err := e.monitors.identity.Commit()
		if err != nil {
			return asFault(check.IDRecordFailed, err)
		}
		if h.GivenID == "" {
			args.ProviderID = id
		}
	}
	return asFault(check.ReleaseFailed, e.o.Platform.Prepare(ctx, h, *args))
}

func asFault(reason check.Reason, err error) check.Check {
	if err == nil {
		return check.Check{}
	}
	return check.Fail(reason, "%v", err)
}

// moveLeftovers runs before a joining kubelet starts, when no DaemonSet can have written a config yet.
// The runtime has to have said that no pod is using the config.
func (e *enforcer) moveLeftovers(r reading, network cni.Report) (notes []check.Check) {
	if !r.config.CNI.MoveLeftovers || !r.host.Situation.Joining() || !network.Runtime.OK || network.RunsPods {
		return nil
	}
	moved, err := cni.MoveLeftovers(e.o.Root, network.ConfDir)
	for _, file := range moved {
		notes = append(notes, check.Warn(check.CNIConfigOld, "a leftover config was renamed to %s", file))
	}
	if err != nil {
		e.o.Log.Warn("could not move a leftover CNI config aside; the scheduling hold still covers it", zap.Error(err))
	}
	return notes
}

func abortJoin(o Options, why error) {
	if err := o.Platform.Abort(why); err != nil {
		o.Log.Error("could not end kubeadm; look for an etcd learner that it leaves behind", zap.Error(err))
	}
}
