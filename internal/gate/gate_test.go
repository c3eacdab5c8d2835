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

var policy = Policy{StableFor: 15 * time.Second, MaxGap: 2 * time.Second, Timeout: 5 * time.Minute}

func TestFirstControlPlaneStaysInsideKubeadmsBudget(t *testing.T) {
	in := Input{Now: at(time.Minute), Policy: policy, Situation: FirstControlPlane, Join: "j", Gatekeeper: true, Markable: true}
	in.Policy.FirstControlPlane, in.Policy.FailOnTimeout = true, true
	d := Decide(State{}, in)
	if d.Kubelet != StartUnregistered || d.State.Scheduling.Active {
		t.Fatalf("%+v", d)
	}

	in.Situation, in.Unregistered, in.Answered = Joined, true, at(2*time.Minute)
	in.Endpoint = check.Fail(check.Timeout, "flapping")
	for after, want := range map[time.Duration]KubeletAction{20 * time.Second: LeaveKubelet, 25 * time.Second: StartKubelet} {
		if in.Now = at(2*time.Minute + after); Decide(d.State, in).Kubelet != want {
			t.Errorf("%s after the apiserver answered, the action is not %d", after, want)
		}
	}
}

func TestFailedStartKeepsTheHoldUntilItsDeadline(t *testing.T) {
	in := Input{Now: at(time.Minute), Policy: policy, Situation: WorkerJoin, Join: "j", Gatekeeper: true}
	in.Stuck = check.Fail(check.IDRecordFailed, "no space left")
	d := Decide(State{}, in)
	if d.Kubelet != LeaveKubelet || d.Awaiting[0] != in.Stuck {
		t.Fatalf("%+v", d)
	}
	if in.Now = at(time.Hour); Decide(d.State, in).Kubelet != FailKubelet {
		t.Fatal("released by the deadline, with no ID on disk")
	}
}

func TestRestartAfterTheDeadlineLooksAtTheIDFirst(t *testing.T) {
	in := Input{Now: at(time.Minute), Policy: policy, Situation: WorkerJoin, Join: "j", Gatekeeper: true}
	in.ProviderID, in.Endpoint = check.Unknown(check.ProviderID, ""), check.Fail(check.Timeout, "")
	s := Decide(State{}, in).State
	in.Now = at(time.Hour)
	if d := Decide(s, in); d.Kubelet != LeaveKubelet {
		t.Fatalf("an ID that nobody has looked for yet gave action %d", d.Kubelet)
	}
	in.ProviderID = check.Pass(check.ProviderID, "")
	if d := Decide(s, in); d.Kubelet != StartKubelet || d.State.Registration.Outcome != Deadline {
		t.Fatalf("%+v", d)
	}
}

func TestWindowStartsWhenTheFaultIsKnownToHaveEnded(t *testing.T) {
	good := Sample{Start: 11 * time.Second, End: 11 * time.Second, Result: check.Pass(check.Endpoint, "")}
	for reason, want := range map[check.Reason]time.Duration{check.Timeout: 11 * time.Second, check.ConnectionReset: 12 * time.Second} {
		w, _ := Window{}.Add(Sample{Start: 10 * time.Second, End: 12 * time.Second, Result: check.Fail(reason, "")}, policy.MaxGap)
		if w, _ = w.Add(good, policy.MaxGap); w.First != want {
			t.Errorf("after %s the run starts at %s, want %s", reason, w.First, want)
		}
	}
}

func TestEvidenceAboutAnotherServerDoesNotCount(t *testing.T) {
	var w Window
	for second := range 20 {
		up := time.Duration(second) * time.Second
		w, _ = w.Add(Sample{Start: up, End: up, Result: check.Pass(check.Endpoint, ""), Subject: map[bool]string{true: "other"}[second == 19]}, policy.MaxGap)
	}
	if c := w.Judge(check.Endpoint, 19*time.Second, policy); c.Reason != check.PathChanged {
		t.Fatal(c)
	}
}

func TestLiveNodeThatJoinsAgainIsNotMarked(t *testing.T) {
	in := Input{Now: at(time.Hour), Policy: policy, Situation: WorkerJoin, Join: "j", Gatekeeper: true, InUse: true}
	if d := Decide(State{}, in); d.Kubelet != StartKubelet || d.Phase != Released || !d.State.Fresh(in.Now).Equal(at(0).Wall) {
		t.Fatalf("%+v", d)
	}
}
