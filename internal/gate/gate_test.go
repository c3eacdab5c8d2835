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
	in := Input{Now: at(time.Minute), Policy: policy, Situation: FirstControlPlane, Join: "j", OwnsKubeletStart: true, CanPatchNode: true}
	in.Policy.FirstControlPlane, in.Policy.FailOnTimeout = true, true
	d := Decide(State{}, in)
	if d.Kubelet != StartUnregistered || d.State.Scheduling.Active {
		t.Fatalf("%+v", d)
	}

	in.Situation, in.Unregistered, in.FirstResponse = Joined, true, at(2*time.Minute)
	in.Checks = check.NewSet(check.Fail(check.Timeout, "flapping"))
	for after, want := range map[time.Duration]KubeletAction{20 * time.Second: LeaveKubelet, 25 * time.Second: StartKubelet} {
		if in.Now = at(2*time.Minute + after); Decide(d.State, in).Kubelet != want {
			t.Errorf("%s after the apiserver answered, the action is not %d", after, want)
		}
	}
}

func TestFailedStartKeepsTheHoldUntilItsDeadline(t *testing.T) {
	in := Input{Now: at(time.Minute), Policy: policy, Situation: WorkerJoin, Join: "j", OwnsKubeletStart: true}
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
	in := Input{Now: at(time.Minute), Policy: policy, Situation: WorkerJoin, Join: "j", OwnsKubeletStart: true}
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
	in := Input{Now: at(time.Hour), Policy: policy, Situation: WorkerJoin, Join: "j", OwnsKubeletStart: true, RunsPods: true}
	if d := Decide(State{}, in); d.Kubelet != StartKubelet || d.Phase != Released || !d.State.StaleBefore(in.Now).Equal(at(0).Wall) {
		t.Fatalf("%+v", d)
	}
}
