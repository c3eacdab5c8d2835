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
	s, config := &d.State, in.Checks.Get(check.Config)
	underWay := s.Join == in.Join && s.Registration.Active
	d.Refused = in.OwnsKubeletStart && config.Blocks() && !underWay && !in.CanRetryStart
	if in.OwnsKubeletStart && !d.Refused {
		d.arm(in)
	}
	switch {
	case d.Refused:
		// Without settings there is no deadline to hold by. systemd starts kubelet again, and the file may be right by then.
		d.Kubelet, d.EndKubeadm = FailKubelet, in.AddsEtcdMember
		d.Phase, d.Awaiting = HoldingRegistration, []check.Check{config}
	case s.Join != in.Join && config.Blocks():
		d.Phase, d.Awaiting = HoldingRegistration, []check.Check{config}
	case s.Join != in.Join:
		d.Phase = Idle // kubeadm is still writing, or kubelet started before the agent was installed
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
		d.forgetJoin(in)
		s.Join, s.Began = in.Join, in.Now
		if joins[in.Situation].scheduling && in.CanPatchNode {
			s.Scheduling = Hold{Active: true, Trigger: ByJoin}
		}
	}
	if !s.Registration.Active {
		s.Registration = Hold{Active: true, Armed: in.Now}
	}
}

// bringsEndpointUp reports whether holding kubelet would also hold the endpoint: its address is this host's own,
// nothing has ever answered there, and kubelet has a static pod that could.
func (s State) bringsEndpointUp(in Input) bool {
	// On a control plane, any address but loopback is the cluster's VIP, which another machine has to hold for now.
	leadsHere := in.Endpoint.Loopback || (in.Endpoint.Local && in.Situation == WorkerJoin)
	return leadsHere && in.HasNetworkPod && !s.EndpointAnswered && required(in).Get(check.Endpoint).Faulty()
}

func (d *Decision) holdRegistration(in Input) {
	hold, awaited, passed := &d.State.Registration, required(in), Passed
	d.Phase = HoldingRegistration
	if !in.OwnsKubeletStart { // the hold's deadline and causes are for the process that ends it to record
		d.Awaiting = awaited.RootCauses()
		if !hold.Since.IsZero() {
			d.runDeadline(hold, in)
		}
		return
	}
	d.State.EndpointAnswered = d.State.EndpointAnswered || in.Endpoint.Answered
	if d.State.bringsEndpointUp(in) {
		awaited, passed = awaited.Without(check.Endpoint, check.Node), Waived
	}
	overdue := d.runDeadline(hold, in)
	blocked := d.await(hold, awaited) || d.await(hold, in.Unconfirmed.Required(joins[in.Situation].registration))
	enforced := in.Checks.Required(check.AlwaysEnforced).RootCauses()
	mayOverride := len(enforced) == 0 && !in.StartError.Applies()
	// A process that starts after the deadline has to look for the ID before it can call it missing.
	stillLooking := len(enforced) > 0 && enforced[0].Reason == check.NotChecked
	// If a hold ended as failed, the next try would be a new hold, with a deadline of its own.
	triesAgain := in.StartError.Applies() && in.CanRetryStart && !in.Policy.FailOnTimeout
	runsUnregistered := in.Situation == FirstControlPlane && in.Policy.FirstControlPlane

	switch {
	case hold.Requested == Removed:
		d.start(Removed, in)
	case in.Checks.Get(check.ClusterAPI).Reason == check.JoinCancelled:
		d.Kubelet, d.EndKubeadm = FailKubelet, true
		d.end(Registration, Cancelled, in)
	case !blocked && runsUnregistered && hold.Requested == "":
		d.Kubelet = StartUnregistered
	case !blocked && !runsUnregistered:
		d.start(passed, in)
	case mayOverride && hold.Requested == Manual:
		d.start(Manual, in)
	case overdue && mayOverride && !in.Policy.FailOnTimeout:
		d.start(Deadline, in)
	case overdue && !stillLooking && !triesAgain:
		// With the policy `release`, only the providerID fails a start. kubeadm then waits on, in case that is put right.
		d.Kubelet, d.EndKubeadm = FailKubelet, in.Policy.FailOnTimeout || in.AddsEtcdMember
		d.end(Registration, Failed, in)
	}
}

// endsCancelledJoin is for a kubeadm that no `wait` is there to end, as when it hangs in its discovery.
// A control plane whose kubelet has started is left to finish: it may be an etcd member, which only a whole node can take back.
func (d *Decision) endsCancelledJoin(in Input) bool {
	safe := in.Situation == Unconfigured || in.Situation == WorkerJoin || (in.Situation.Joining() && d.Phase == HoldingRegistration)
	cancelled := in.Checks.Get(check.ClusterAPI).Reason == check.JoinCancelled
	return cancelled && safe && !in.OwnsKubeletStart && !in.WaiterRuns && !in.Policy.Observe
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
	if first := in.Endpoint.FirstResponse; !first.IsZero() {
		d.Remaining = min(d.Remaining, max(0, unregisteredBudget-in.Now.Sub(first)))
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
		d.State.Began = clock.Instant{}
		d.drop(Scheduling, Abandoned, in)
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
