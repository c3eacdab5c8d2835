package gate

import (
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

// unregisteredBudget is how long a kubelet may stay unregistered once its apiserver answers.
// At about 30 s it exits for want of a CSINode, and at 60 s kubeadm gives up on the Node.
const unregisteredBudget = 22 * time.Second

// join is the registration hold of a host that has not joined.
func (d *Decision) join(in Input) {
	s := &d.State
	if in.Gatekeeper {
		d.begin(in)
	}
	switch {
	case s.Join != in.Join && in.Config.Blocks(): // the gatekeeper fails before it gets this far
		d.Phase, d.Awaiting = HoldingRegistration, []check.Check{in.Config}
	case s.Join != in.Join: // kubeadm is still writing, or kubelet started before the agent was installed
	case s.Registration.Active:
		d.holdRegistration(in)
	case s.Registration.Outcome == Failed:
		d.Phase, d.Awaiting = HoldingRegistration, check.RootCauses(requirements(in))
	default:
		d.released()
	}
}

// begin arms the holds for a new join. Until kubelet has its certificate, each further start of it is held afresh.
func (d *Decision) begin(in Input) {
	s := &d.State
	if s.Join != in.Join {
		*s = State{Boot: s.Boot, Totals: s.Totals, Join: in.Join, Began: in.Now}
		// The first control plane has to take the CNI's operator, which does not tolerate the hold.
		s.Scheduling.Active = in.Situation != FirstControlPlane
	}
	if !s.Registration.Active {
		s.Registration = Hold{Active: true, Armed: in.Now}
	}
}

func (d *Decision) holdRegistration(in Input) {
	hold := &d.State.Registration
	d.Phase = HoldingRegistration
	overdue := d.overdue(hold, in)
	if !in.Gatekeeper {
		// Only the gatekeeper's evidence counts, so an onlooker records none.
		d.Awaiting = check.RootCauses(requirements(in))
		return
	}
	blocked := d.await(hold, requirements(in)...)
	// A wrong ID cannot be undone, so nothing but the package's removal overrides it.
	identified := !in.Config.Blocks() && !in.ProviderID.Blocks() && !in.Stuck.Applies()

	switch {
	case hold.Requested == Removed:
		d.start(Removed, in)
	case !blocked && in.Situation == FirstControlPlane && in.Policy.FirstControlPlane && hold.Requested == "":
		d.Kubelet = StartUnregistered
	case !blocked:
		d.start(Passed, in)
	case identified && hold.Requested == Manual:
		d.start(Manual, in)
	case !overdue:
	case identified && !in.Policy.FailOnTimeout:
		d.start(Deadline, in)
	case in.ProviderID.Reason == check.NotChecked && !in.Config.Blocks():
		// A process that starts after the deadline has to look at the ID before it can call it missing. That look is brief.
	default:
		d.Kubelet = FailKubelet
		d.end(Registration, Failed, in)
	}
}

func requirements(in Input) []check.Check {
	checks := []check.Check{in.Config, in.Kubelet, in.ProviderID, in.Stuck}
	if in.Situation == FirstControlPlane {
		return checks // everything else is a static pod of this very kubelet
	}
	checks = append(checks, in.Etcd, in.Endpoint, in.Lookup, in.Runtime)
	if in.Policy.HostCNI {
		checks = append(checks, in.CNI)
	}
	return checks
}

// holdUnregistered is the hold of a first control plane whose kubelet is running.
// It never fails: kubeadm init is past the point where that could be retried.
func (d *Decision) holdUnregistered(in Input) {
	hold := &d.State.Registration
	d.Phase = HoldingRegistration
	switch {
	case in.Stuck.Applies():
		d.Awaiting = []check.Check{in.Stuck}
		return
	case !hold.Active: // the state was lost
		d.Kubelet = StartKubelet
		return
	}
	overdue := d.overdue(hold, in)
	if !in.Answered.IsZero() {
		d.Remaining = min(d.Remaining, max(0, unregisteredBudget-in.Now.Sub(in.Answered)))
		overdue = d.Remaining == 0
	}
	switch blocked := d.await(hold, in.Endpoint); {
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
	if in.InUse {
		// A live node that joins again, as after its certificate has expired. Its CNI is older than the join, and no leftover.
		d.State.Began, d.State.Scheduling = clock.Instant{}, Hold{}
	}
	if s := &d.State.Scheduling; s.Active {
		s.Armed = in.Now
	}
	d.released()
}

// released is the time between kubelet's start and its certificate.
func (d *Decision) released() {
	d.Phase = Released
	if s := d.State.Scheduling; s.Active && s.Requested == "" {
		d.Phase = HoldingScheduling
	}
}
