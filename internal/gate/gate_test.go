package gate

import (
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

func at(up time.Duration) clock.Instant {
	return clock.Instant{Boot: "boot", Up: up, Wall: time.Unix(1e9, 0).Add(up)}
}

var policy = Policy{Timeout: 5 * time.Minute}

func TestFirstControlPlaneStaysInsideKubeadmsBudget(t *testing.T) {
	in := Input{Now: at(time.Minute), Policy: policy, Host: Host{Situation: FirstControlPlane, Join: "j", OwnsKubeletStart: true, CanPatchNode: true}}
	in.Policy.FirstControlPlane, in.Policy.FailOnTimeout = true, true
	d := Decide(State{}, in)
	if d.Kubelet != StartUnregistered || d.State.Scheduling.Active {
		t.Fatalf("%+v", d)
	}

	in.Situation, in.Unregistered, in.Endpoint.FirstResponse = Joined, true, at(2*time.Minute)
	in.Checks = check.NewSet(check.Fail(check.Timeout, "flapping"))
	for after, want := range map[time.Duration]KubeletAction{20 * time.Second: LeaveKubelet, 25 * time.Second: StartKubelet} {
		if in.Now = at(2*time.Minute + after); Decide(d.State, in).Kubelet != want {
			t.Errorf("%s after the apiserver answered, the action is not %d", after, want)
		}
	}
}

func TestFailedStartKeepsTheHoldUntilItsDeadline(t *testing.T) {
	in := Input{Now: at(time.Minute), Policy: policy, Host: Host{Situation: WorkerJoin, Join: "j", OwnsKubeletStart: true}}
	in.StartError = check.Fail(check.IDRecordFailed, "no space left")
	d := Decide(State{}, in)
	if d.Kubelet != LeaveKubelet || d.Awaiting[0] != in.StartError {
		t.Fatalf("%+v", d)
	}
	if in.Now = at(time.Hour); Decide(d.State, in).Kubelet != FailKubelet {
		t.Fatal("released by the deadline, with no ID on disk")
	}
}

func TestRestartAfterTheDeadlineLooksAtTheIDFirst(t *testing.T) {
	in := Input{Now: at(time.Minute), Policy: policy, Host: Host{Situation: WorkerJoin, Join: "j", OwnsKubeletStart: true}}
	in.Checks = check.NewSet(check.Unknown(check.ProviderID, ""), check.Fail(check.Timeout, ""))
	s := Decide(State{}, in).State
	in.Now = at(time.Hour)
	if d := Decide(s, in); d.Kubelet != LeaveKubelet {
		t.Fatalf("an ID that nobody has looked for yet gave action %d", d.Kubelet)
	}
	in.Checks = check.NewSet(check.Pass(check.ProviderID, ""), check.Fail(check.Timeout, ""))
	if d := Decide(s, in); d.Kubelet != StartKubelet || d.State.Registration.Outcome != Deadline {
		t.Fatalf("%+v", d)
	}
}

func TestLiveNodeThatJoinsAgainHasNoSchedulingHold(t *testing.T) {
	in := Input{Now: at(time.Hour), Policy: policy, RunsPods: true, Host: Host{Situation: WorkerJoin, Join: "j", OwnsKubeletStart: true}}
	if d := Decide(State{}, in); d.Kubelet != StartKubelet || d.Phase != Released || !d.State.StaleBefore(in.Now).Equal(at(0).Wall) {
		t.Fatalf("%+v", d)
	}
}

func TestDaemonKeepsTryingAStartThatFails(t *testing.T) {
	in := Input{Now: at(time.Minute), Policy: policy, Host: Host{Situation: WorkerJoin, Join: "j", OwnsKubeletStart: true, CanRetryStart: true}}
	in.StartError = check.Fail(check.ReleaseFailed, "the settings API is down")
	s := Decide(State{}, in).State
	in.Now = at(time.Hour)
	d := Decide(s, in)
	in.StartError, in.Checks = check.Check{}, check.NewSet(check.Fail(check.Timeout, ""))
	if again := Decide(d.State, in); d.Kubelet != LeaveKubelet || again.State.Registration.Outcome != Deadline {
		t.Fatalf("%+v, and then %+v", d, again)
	}
}

func TestWhenKubeadmIsEnded(t *testing.T) {
	cancelled, invalid := check.Fail(check.JoinCancelled, ""), check.Fail(check.ConfigInvalid, "")
	for name, c := range map[string]struct {
		fault  check.Check
		change func(*Input)
		ended  bool
	}{
		"no ID at the deadline":  {check.Fail(check.IDConflict, ""), func(*Input) {}, false},
		"and a learner to leave": {check.Fail(check.IDConflict, ""), func(in *Input) { in.AddsEtcdMember = true }, true},
		"the policy is fail":     {check.Fail(check.Timeout, ""), func(in *Input) { in.Policy.FailOnTimeout = true }, true},
		"an invalid config":      {invalid, func(in *Input) { in.Join, in.Policy.FailOnTimeout = "next", true }, false},
		"on a stacked member":    {invalid, func(in *Input) { in.Join, in.AddsEtcdMember = "next", true }, true},
		"cancelled":              {cancelled, func(*Input) {}, true},
		"seen by the daemon":     {cancelled, func(in *Input) { in.OwnsKubeletStart = false }, true},
		"left to the waiter":     {cancelled, func(in *Input) { in.OwnsKubeletStart, in.WaiterRuns = false, true }, false},
	} {
		in := Input{Now: at(time.Minute), Policy: policy, Host: Host{Situation: WorkerJoin, Join: "j", OwnsKubeletStart: true}}
		in.Checks = check.NewSet(check.Fail(check.Timeout, ""))
		s := Decide(State{}, in).State
		in.Now, in.Checks = at(time.Hour), check.NewSet(c.fault)
		c.change(&in)
		if d := Decide(s, in); d.EndKubeadm != c.ended {
			t.Errorf("%s: %+v", name, d)
		}
	}
}

func TestSchedulingHoldStaysOrEndsWithAnOutcome(t *testing.T) {
	outOfSight := check.NewSet(check.Warn(check.RuntimeNotVisible, ""))
	for name, c := range map[string]struct {
		change func(*Input)
		want   Outcome
	}{
		"the CNI check is absent":        {func(in *Input) { in.Checks, in.CNIConfig = nil, false }, ""},
		"kubelet's disk is mounted late": {func(in *Input) { in.Now.Boot, in.Situation = "next", Incomplete }, ""},
		"and so it looks like a join":    {func(in *Input) { in.Now.Boot, in.Situation, in.Join = "next", WorkerJoin, "j" }, ""},
		"the runtime is out of sight":    {func(in *Input) { in.Checks = outOfSight }, ""},
		"and stays so":                   {func(in *Input) { in.Checks, in.Now = outOfSight, at(time.Hour) }, "Skipped"},
		"the host is reset":              {func(in *Input) { in.Situation = Unconfigured }, "Abandoned"},
	} {
		in := Input{Now: at(time.Minute), Policy: policy, CNIConfig: true, Latch: Latched, Host: Host{Situation: Joined, CanPatchNode: true}}
		in.Policy.Latch, in.Checks, in.Node = true, check.NewSet(check.Fail(check.CNIPluginMissing, "")), Node{Known: true, Exists: true, Held: true}
		s := Decide(State{Boot: at(0), Scheduling: Hold{Active: true, Armed: at(time.Second)}}, in).State
		c.change(&in)
		d := Decide(s, in)
		stays := d.State.Scheduling.Active && d.Condition == LeaveNetworkUnavailable && d.Latch == LeaveLatch
		if stays != (c.want == "") || (!stays && d.State.Totals[TotalKey(Scheduling, c.want)] != 1) {
			t.Errorf("%s: %+v", name, d)
		}
	}
}
