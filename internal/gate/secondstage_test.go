package gate_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
)

// joinedHost is a worker from its kubelet's start on, with a cluster that may apply the agent's writes late or never.
type joinedHost struct {
	decide func(gate.State, gate.Input) gate.Decision
	policy gate.Policy
	state  []byte
	now    clock.Instant

	cni                                         check.Reason
	latched, manifest, trialPasses, checkPasses bool
	// The Node. theirs says that another party has cordoned it, or has a claim to the cordon.
	condition, unschedulable, annotated, theirs bool
	karpenter, unreadable, writesLost           bool
	// released says that a person has ended the hold, and undone that they have lifted a cordon to do so.
	released, undone bool
	ended            gate.Outcome
}

var disk = check.Define("disk", check.ForSecondStage)

func startedHost(decide func(gate.State, gate.Input) gate.Decision, cni check.Reason) *joinedHost {
	h := &joinedHost{
		decide: decide, cni: cni, now: clock.Instant{Boot: "0", Up: time.Minute, Wall: time.Unix(1e9, 0)},
		policy: gate.Policy{Timeout: 5 * time.Minute, Latch: true, Trial: true, SecondStage: true, Cordon: true},
	}
	in := gate.Input{Now: h.now, Policy: h.policy, TakesLatch: true}
	in.Host = gate.Host{Situation: gate.WorkerJoin, Join: "j", OwnsKubeletStart: true, CanPatchNode: true}
	d := decide(gate.State{}, in)
	h.state, _ = json.Marshal(d.State)
	h.latched = d.Latch == gate.PlaceLatch
	return h
}

func (h *joinedHost) stored() (s gate.State) {
	must(json.Unmarshal(h.state, &s))
	return s
}

func (h *joinedHost) ready() bool { return !h.latched && h.cni != check.CNIConfigMissing }

func (h *joinedHost) takesWorkloads() bool { return h.ready() && !h.condition && !h.unschedulable }

func (h *joinedHost) input() gate.Input {
	in := gate.Input{Now: h.now, Policy: h.policy, CNIConfig: h.cni != check.CNIConfigMissing, OldCNIConfig: true, TrialPlaced: h.manifest}
	in.Host = gate.Host{Situation: gate.Joined, CanPatchNode: true}
	cni, trial, own := check.Fail(h.cni, ""), check.Fail(check.TrialPending, ""), check.Fail(check.CheckFailing, "")
	if h.cni == check.OK && h.latched {
		cni = check.Fail(check.CNILatched, "")
	} else if h.cni == check.OK {
		cni = check.Pass(check.CNI, "")
	}
	if h.trialPasses {
		trial = check.Pass(check.Trial, "")
	}
	if h.checkPasses {
		own = check.Pass(check.Custom, "")
	}
	in.Checks = check.NewSet(check.Pass(check.Runtime, ""), cni, trial, disk.Result(own))
	if h.latched {
		in.Latch = gate.Latched
	}
	if h.unreadable {
		in.Checks = in.Checks.With(check.Fail(check.NodeUnreachable, ""))
		return in
	}
	in.Node = gate.Node{Known: true, Exists: true, Name: "n", Ready: h.ready(), Held: h.condition, Karpenter: h.karpenter}
	switch {
	case h.annotated && h.unschedulable && !h.theirs:
		in.Node.Cordon = gate.OwnCordon
	case h.annotated:
		in.Node.Cordon = gate.CordonTakenOver
	case h.unschedulable:
		in.Node.Cordon = gate.OthersCordon
	}
	return in
}

// step makes a decision and carries it out. It returns the first rule of the manual that this breaks.
func (h *joinedHost) step(after time.Duration) error {
	h.now = h.now.At(h.now.Up + after)
	wasLatched, wasCordoned := h.latched, h.unschedulable
	d := h.decide(h.stored(), h.input())
	h.state, _ = json.Marshal(d.State)
	for _, ended := range d.Ended {
		h.ended = ended.Outcome
	}
	h.latched = h.latched && d.Latch != gate.RemoveLatch
	h.manifest = (h.manifest || d.Trial == gate.PlaceTrial) && d.Trial != gate.RemoveTrial
	if !h.writesLost {
		h.condition = (h.condition || d.Condition == gate.SetNetworkUnavailable) && d.Condition != gate.ClearNetworkUnavailable
		h.unschedulable = (h.unschedulable || d.Cordon == gate.SetCordon) && d.Cordon != gate.LiftCordon
		h.annotated = d.Cordon == gate.SetCordon || (h.annotated && d.Cordon == gate.LeaveCordon)
	}
	hold := d.State.Scheduling
	switch proved := h.cni == check.OK && h.trialPasses && h.checkPasses; {
	case h.theirs && (d.Cordon == gate.LiftCordon || d.Cordon == gate.SetCordon):
		return errors.New("another party's cordon is lifted or adopted")
	case d.Cordon == gate.SetCordon && (h.undone || !hold.Active || h.karpenter):
		return errors.New("the Node is cordoned after a release, or under Karpenter")
	case d.Trial == gate.PlaceTrial && (!hold.Active || wasLatched):
		return errors.New("the trial is made outside the hold, or under the latch")
	case len(d.Ended) > 0 && h.ended == gate.Passed && !proved:
		return errors.New("the hold has passed without its proof")
	case len(d.Ended) > 0 && h.ended == gate.Manual && !h.released:
		return errors.New("the hold is released by nobody")
	case wasLatched && !h.latched && hold.Active && !wasCordoned && !proved && !hold.CordonGivenUp && (!h.karpenter || h.unreadable):
		return errors.New("the latch has gone before the cordon was seen")
	case wasCordoned && h.takesWorkloads() && hold.Active && !hold.CordonGivenUp:
		return errors.New("the cordon has gone during the hold")
	case !d.State.Holding() && (h.manifest || (h.annotated && h.unschedulable && !h.theirs)):
		return errors.New("the guard would exit with the cordon or the manifest in place")
	}
	return nil
}

var secondStageEvents = []func(*joinedHost){
	func(h *joinedHost) { h.cni = check.OK },
	func(h *joinedHost) { h.cni = check.OK },
	func(h *joinedHost) { h.cni = check.CNIPluginMissing },
	func(h *joinedHost) { h.cni = check.CNIConfigMissing },
	func(h *joinedHost) { h.trialPasses = h.trialPasses || h.manifest },
	func(h *joinedHost) { h.checkPasses = !h.checkPasses },
	func(h *joinedHost) { h.unreadable = !h.unreadable },
	func(h *joinedHost) { h.writesLost = !h.writesLost },
	func(h *joinedHost) { h.unreadable, h.writesLost = false, false },
	func(h *joinedHost) { h.now = h.now.At(h.now.Up + 25*time.Second) },
	func(h *joinedHost) { h.now = clock.Instant{Boot: h.now.Boot + "+", Up: time.Second, Wall: h.now.Wall} },
}

// personsEvents are rarer, since most of them end the hold.
var personsEvents = []func(*joinedHost){
	func(h *joinedHost) { // kubectl uncordon
		h.undone = h.undone || (h.annotated && h.stored().Cordoned)
		h.released, h.unschedulable, h.theirs = h.released || h.annotated, false, false
	},
	func(h *joinedHost) { h.theirs, h.unschedulable = h.theirs || !h.unschedulable, true },    // kubectl cordon
	func(h *joinedHost) { h.theirs, h.released = h.unschedulable, h.released || h.annotated }, // a drain that shows
	func(h *joinedHost) {
		s := h.stored()
		s.Request(gate.Manual, h.now)
		h.state, _ = json.Marshal(s)
		h.released = true
	},
}

// playSecondStage ends with all faults gone and the node proved, and expects that nothing of the hold is left then.
func playSecondStage(decide func(gate.State, gate.Input) gate.Decision, seed uint64) (gate.Outcome, error) {
	random := rand.New(rand.NewPCG(seed, 0))
	h := startedHost(decide, []check.Reason{check.OK, check.CNIConfigMissing, check.CNIPluginMissing}[random.IntN(3)])
	h.karpenter = random.IntN(10) == 0
	for i := range 60 {
		events := secondStageEvents
		if random.IntN(25) == 0 {
			events = personsEvents
		}
		events[random.IntN(len(events))](h)
		if err := h.step(100 * time.Millisecond); err != nil {
			return "", fmt.Errorf("step %d: %w: %s", i, err, h.state)
		}
	}
	h.cni, h.checkPasses, h.unreadable, h.writesLost = check.OK, true, false, false
	for range 8 {
		h.trialPasses = h.trialPasses || h.manifest
		if err := h.step(100 * time.Millisecond); err != nil {
			return "", fmt.Errorf("at the end: %w: %s", err, h.state)
		}
	}
	if h.stored().Holding() || h.latched || h.manifest || h.condition || h.annotated || h.unschedulable != h.theirs {
		return "", fmt.Errorf("something is left: %+v: %s", h.input(), h.state)
	}
	return h.ended, nil
}

func TestSecondStageKeepsItsRules(t *testing.T) {
	reached := map[gate.Outcome]int{}
	for seed := range uint64(3000) {
		outcome, err := playSecondStage(gate.Decide, seed)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		reached[outcome]++
	}
	if reached[gate.Passed] == 0 || reached[gate.Manual] == 0 || reached[gate.Skipped] == 0 {
		t.Error(reached)
	}
}

func TestSecondStagesRulesFindPlantedBugs(t *testing.T) {
	seesCordonAs := func(is, as gate.CordonState) subject {
		return beforeDecide(func(_ *gate.State, in *gate.Input) {
			if in.Node.Cordon == is {
				in.Node.Cordon = as
			}
		})
	}
	for name, bug := range map[string]subject{
		"another's cordon is adopted": seesCordonAs(gate.OthersCordon, gate.OwnCordon),
		"an uncordon goes unnoticed":  seesCordonAs(gate.CordonTakenOver, gate.NoCordon),
		"Karpenter goes unnoticed":    beforeDecide(func(_ *gate.State, in *gate.Input) { in.Node.Karpenter = false }),
		"the trial is not awaited":    passChecks(func(c check.Check) bool { return c.Name == check.Trial }),
		"the cordon is not stored":    afterDecide(func(d *gate.Decision) { d.State.Cordoned = false }),
		"the latch goes as the cordon is asked for": afterDecide(func(d *gate.Decision) {
			if d.Cordon == gate.SetCordon {
				d.Latch = gate.RemoveLatch
			}
		}),
		"the manifest stays": afterDecide(func(d *gate.Decision) { d.Trial = min(d.Trial, gate.PlaceTrial) }),
	} {
		found := false
		for seed := uint64(0); seed < fixedSeeds && !found; seed++ {
			_, err := playSecondStage(bug.decide, seed)
			found = err != nil
		}
		if !found {
			t.Errorf("no history finds this: %s", name)
		}
	}
}

func (h *joinedHost) run(t *testing.T, length time.Duration) {
	t.Helper()
	for range length / time.Second {
		if err := h.step(time.Second); err != nil {
			t.Fatal(err)
		}
	}
}

func TestWorkingNodeNeverGetsTheCondition(t *testing.T) {
	h := startedHost(gate.Decide, check.OK)
	h.checkPasses = true
	for range 6 {
		if h.run(t, time.Second); h.condition {
			t.Fatal("NetworkUnavailable is set")
		}
		h.trialPasses = h.trialPasses || h.manifest
	}
	if h.ended != gate.Passed || !h.takesWorkloads() {
		t.Errorf("%s", h.state)
	}
}

func TestLatchMakesWayForWhatMendsAnOldConfig(t *testing.T) {
	h := startedHost(gate.Decide, check.CNIPluginMissing)
	if h.run(t, 19*time.Second); !h.latched || h.unschedulable {
		t.Fatalf("after 19 s: %s", h.state)
	}
	if h.run(t, 3*time.Second); h.latched || !h.unschedulable || !h.condition || h.manifest {
		t.Fatalf("after 22 s: %s", h.state)
	}
	// With the config gone, the CNI's operator has to be able to land, and no deadline runs.
	h.cni = check.CNIConfigMissing
	if h.run(t, 10*time.Minute); h.unschedulable || h.condition || h.ended != "" {
		t.Fatalf("without a config: %s", h.state)
	}
}

func TestBothStagesHaveOneDeadline(t *testing.T) {
	h := startedHost(gate.Decide, check.CNIPluginMissing)
	h.run(t, 4*time.Minute)
	h.cni = check.OK
	if h.run(t, 58*time.Second); h.takesWorkloads() {
		t.Fatalf("%s", h.state)
	}
	if h.run(t, 5*time.Second); h.ended != gate.Deadline || !h.takesWorkloads() || h.manifest {
		t.Fatalf("%s", h.state)
	}
}

func TestLatchDoesNotWaitLongForACordonThatCannotBeWritten(t *testing.T) {
	h := startedHost(gate.Decide, check.OK)
	h.unreadable = true
	if h.run(t, 29*time.Second); !h.latched {
		t.Fatalf("%s", h.state)
	}
	h.run(t, 4*time.Second)
	h.trialPasses = h.manifest
	if h.run(t, 2*time.Second); h.ended != gate.Skipped || !h.takesWorkloads() {
		t.Fatalf("%s", h.state)
	}
}

func TestCNIThatBreaksIsHeldOnceUntilItHasWorked(t *testing.T) {
	for _, on := range []bool{false, true} {
		h := startedHost(gate.Decide, check.OK)
		h.policy.WhenCNIBreaks, h.policy.FailOnTimeout, h.trialPasses, h.checkPasses = on, true, true, true
		h.run(t, 5*time.Second)
		h.checkPasses = false
		for _, step := range []struct {
			cni    check.Reason
			length time.Duration
			held   bool
		}{
			{check.CNIPluginMissing, 29 * time.Second, false}, {check.OK, time.Second, false},
			{check.CNIPluginMissing, 29 * time.Second, false}, {check.CNIPluginMissing, 3 * time.Second, true},
			{check.CNIPluginMissing, 5 * time.Minute, false}, {check.CNIPluginMissing, time.Minute, false},
			{check.OK, time.Second, false}, {check.CNIPluginMissing, 32 * time.Second, true},
		} {
			h.cni = step.cni
			if h.run(t, step.length); h.condition != (on && step.held) || h.unschedulable || h.latched || h.manifest {
				t.Fatalf("whenCNIBreaks=%v, %+v: %s", on, step, h.state)
			}
		}
	}
}

func TestCNIsFalseFromTheJoinDoesNotStopALaterHold(t *testing.T) {
	h := startedHost(gate.Decide, check.OK)
	h.policy.WhenCNIBreaks, h.trialPasses, h.checkPasses = true, true, true
	h.run(t, 5*time.Second)
	flannelUp := h.now.Wall
	h.decide = beforeDecide(func(_ *gate.State, in *gate.Input) { in.Node.OtherWriterAt = flannelUp }).decide
	h.cni = check.CNIPluginMissing
	if h.run(t, 32*time.Second); !h.condition {
		t.Fatalf("%s", h.state)
	}
}

func TestCNIsOwnPodIsGivenItsTimeOnALateNodeToo(t *testing.T) {
	h := startedHost(gate.Decide, check.CNIPluginMissing)
	h.unreadable = true
	must(h.step(time.Minute))
	h.unreadable = false
	if must(h.step(time.Second)); h.unschedulable || !h.condition {
		t.Fatalf("a new Node is cordoned before its CNI has had a chance: %+v", h)
	}
	if must(h.step(20 * time.Second)); !h.unschedulable {
		t.Fatalf("the cordon has not taken over: %+v", h)
	}
}
