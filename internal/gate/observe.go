package gate

import (
	"nodegate/internal/check"
	"nodegate/internal/clock"
)

// standAside is the decision in observe mode. It ends the holds that were on when the mode changed, and begins none.
func (d *Decision) standAside(in Input) {
	s := &d.State
	if s.Registration.Active && (in.OwnsKubeletStart || !in.Situation.Joining()) {
		d.end(Registration, ModeChanged, in)
	}
	d.drop(Scheduling, ModeChanged, in)
	switch {
	case in.OwnsKubeletStart && (in.Situation.Joining() || in.Unregistered):
		d.Kubelet, d.Phase = StartUnheld, Released
	case in.Situation.Joining():
		d.Phase = Released
	case in.Situation == Joined:
		d.holdScheduling(in) // this clears a condition that is still on the Node
	}
}

// ObservedStart is the start of a joining kubelet that observe mode has let through.
type ObservedStart struct {
	Join      string        `json:"join"`
	Situation Situation     `json:"situation"`
	At        clock.Instant `json:"at"`
}

// Observed is the state of the holds that observe mode does not make.
type Observed struct {
	Start ObservedStart `json:"start,omitzero"`
	State State         `json:"state"`
	// IDFault is what was wrong with the providerID when the host joined. Once there is a Node, it can no longer be checked.
	IDFault check.Check `json:"idFault,omitzero"`
}

// Observe says what Decide would have decided with `hold.mode: enforce`. Nothing may act on that decision.
// The real kubelet joins at once, so the registration hold is followed beyond that, until it would have ended.
func Observe(o Observed, start ObservedStart, in Input) (Observed, Decision) {
	in.Policy.Observe, in.Policy.Latch, in.Policy.FirstControlPlane = false, false, false
	in.CanRetryStart = true // so that an invalid config shows as a hold
	in.Unregistered, in.Latch, in.Node.Held, in.StartError = false, NoLatch, false, check.Check{}
	in.Policy.Trial, in.TrialPlaced, in.Node.Cordon = false, false, NoCordon
	if o.State.Cordoned && o.State.Scheduling.Active { // the cordon that was asked for would be there by now
		in.Node.Cordon = OwnCordon
	}
	if start != o.Start && start.At.Boot == in.Now.Boot && in.Now.Sub(start.At) < in.Policy.Timeout {
		armed := Decision{State: State{Boot: in.Now.At(0), Totals: o.State.Totals}}
		armed.arm(Input{Now: start.At, Host: Host{Situation: start.Situation, Join: start.Join, CanPatchNode: in.CanPatchNode}})
		armed.State.Registration.Since = start.At
		o = Observed{Start: start, State: armed.State}
	}
	in.OwnsKubeletStart = o.State.Registration.Active && o.Start.At.Boot == in.Now.Boot && (in.Situation == Joined || in.Join == o.Start.Join)
	switch id := in.Checks.Get(check.ProviderID); {
	case in.OwnsKubeletStart && in.Situation == Joined:
		in.Situation, in.Join, in.RunsPods = o.Start.Situation, o.Start.Join, false
		in.Checks = in.Checks.Without(check.ProviderID, check.Node, check.Kubelet).With(o.IDFault)
	case in.OwnsKubeletStart && id.Faulty():
		o.IDFault = id
	case in.OwnsKubeletStart && id.OK:
		o.IDFault = check.Check{}
	}
	d := Decide(o.State, in)
	o.State = d.State
	return o, d
}
