package gate

import (
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

// joins says what each kind of join requires.
var joins = map[Situation]struct {
	registration check.Requirement
	scheduling   bool
}{
	WorkerJoin:       {registration: check.ForEveryJoin | check.ForClusterJoin | check.ForHostCNI, scheduling: true},
	ControlPlaneJoin: {registration: check.ForEveryJoin | check.ForClusterJoin | check.ForHostCNI, scheduling: true},
	// The apiserver and etcd are static pods of this very kubelet, and the CNI's operator needs a Node to run on.
	FirstControlPlane: {registration: check.ForEveryJoin},
}

// unregisteredBudget is how long a kubelet may stay unregistered once its apiserver answers.
// Before 1.34.4 it exits at about 30 s, for want of a CSINode, and at 60 s kubeadm gives up on the Node.
const unregisteredBudget = 22 * time.Second

// required returns the checks that a join waits for.
func required(in Input) check.Set {
	requirements := joins[in.Situation].registration
	if !in.Policy.HostCNI {
		requirements &^= check.ForHostCNI
	}
	return check.NewSet(in.StartError).With(in.Checks...).Required(requirements)
}

// join is the registration hold of a host that has not joined.
func (d *Decision) join(in Input) {
	s := &d.State
	if in.OwnsKubeletStart {
		d.arm(in)
	}
	if s.Join != in.Join {
		// No hold has been armed: kubeadm is still writing, or kubelet started before the agent was installed.
		// An invalid config is the exception, because `wait` then fails kubelet's start without arming one.
		if config := in.Checks.Get(check.Config); config.Blocks() {
			d.Phase, d.Awaiting = HoldingRegistration, []check.Check{config}
		}
		return
	}
	switch {
	case s.Registration.Active:
		d.holdRegistration(in)
	case s.Registration.Outcome == Failed || s.Registration.Outcome == Cancelled:
		d.Phase, d.Awaiting = HoldingRegistration, required(in).RootCauses()
	default:
		d.Phase = s.phaseAfterStart()
	}
}

// arm arms the holds for a new join. Until kubelet has its certificate, each further start of it is held afresh.
func (d *Decision) arm(in Input) {
	s := &d.State
	if s.Join != in.Join {
		*s = State{Boot: s.Boot, Totals: s.Totals, Join: in.Join, Began: in.Now}
		s.Scheduling.Active = joins[in.Situation].scheduling
	}
	if !s.Registration.Active {
		s.Registration = Hold{Active: true, Armed: in.Now}
	}
}

func (d *Decision) holdRegistration(in Input) {
	hold := &d.State.Registration
	d.Phase = HoldingRegistration
	if !in.OwnsKubeletStart { // the hold's deadline and causes are for the process that ends it to record
		d.Awaiting = required(in).RootCauses()
		if !hold.Since.IsZero() {
			d.runDeadline(hold, in)
		}
		return
	}
	overdue := d.runDeadline(hold, in)
	blocked := d.await(hold, required(in)) || d.await(hold, in.Unconfirmed.Required(joins[in.Situation].registration))
	enforced := in.Checks.Required(check.AlwaysEnforced).RootCauses()
	mayOverride := len(enforced) == 0 && !in.StartError.Applies()
	// A process that starts after the deadline has to look for the ID before it can call it missing.
	stillLooking := len(enforced) > 0 && enforced[0].Reason == check.NotChecked
	runsUnregistered := in.Situation == FirstControlPlane && in.Policy.FirstControlPlane

	switch {
	case hold.Requested == Removed:
		d.start(Removed, in)
	case in.Checks.Get(check.ClusterAPI).Reason == check.JoinCancelled:
		d.Kubelet = FailKubelet
		d.end(Registration, Cancelled, in)
	case !blocked && runsUnregistered && hold.Requested == "":
		d.Kubelet = StartUnregistered
	case !blocked && !runsUnregistered:
		d.start(Passed, in)
	case mayOverride && hold.Requested == Manual:
		d.start(Manual, in)
	case overdue && mayOverride && !in.Policy.FailOnTimeout:
		d.start(Deadline, in)
	case overdue && !stillLooking:
		d.Kubelet = FailKubelet
		d.end(Registration, Failed, in)
	}
}

// holdUnregistered is the hold of a first control plane whose kubelet is running.
// It never fails: kubeadm init is past the point where that could be retried.
func (d *Decision) holdUnregistered(in Input) {
	hold := &d.State.Registration
	d.Phase = HoldingRegistration
	switch {
	case in.StartError.Applies():
		d.Awaiting = []check.Check{in.StartError}
		return
	case !hold.Active: // the state was lost
		d.Kubelet = StartKubelet
		return
	}
	overdue := d.runDeadline(hold, in)
	if !in.FirstResponse.IsZero() {
		d.Remaining = min(d.Remaining, max(0, unregisteredBudget-in.Now.Sub(in.FirstResponse)))
		overdue = d.Remaining == 0
	}
	blocked := d.await(hold, in.Checks.With(in.Unconfirmed...).Required(check.ForUnregisteredKubelet))
	switch {
	case !blocked:
		d.start(Passed, in)
	case hold.Requested != "":
		d.start(hold.Requested, in)
	case overdue:
		d.start(Deadline, in)
	}
}

func (d *Decision) start(outcome Outcome, in Input) {
	d.Kubelet = StartKubelet
	d.end(Registration, outcome, in)
	if in.RunsPods {
		// A live node is joining again, as after its certificate has expired. Its CNI config is in use, and is no leftover.
		d.State.Began, d.State.Scheduling = clock.Instant{}, Hold{}
	}
	if d.State.Scheduling.Active {
		d.State.Scheduling.Armed = in.Now
	}
	d.Phase = d.State.phaseAfterStart()
}

// phaseAfterStart is the phase between kubelet's start and its certificate.
func (s State) phaseAfterStart() Phase {
	if s.Scheduling.Active && s.Scheduling.Requested == "" {
		return HoldingScheduling
	}
	return Released
}
