package gate

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

type observation struct {
	at            time.Duration
	good, changed bool
}

// model is docs/how-it-works.md, said again without the product's types. It keeps every sample,
// where the product keeps a summary, and it knows the true time and who really wrote what.
type model struct {
	samples []observation

	heldFrom               time.Duration // zero while registration is not held
	begun, failed, asked   bool
	armed, askedToSchedule bool
	markedFrom             time.Duration
	maybeMarked            bool
}

type expectation struct {
	kubelet KubeletAction
	mark    MarkAction
	phase   Phase
}

// stable looks back from the latest sample for one that is a whole window older, with nothing amiss in between.
func (m *model) stable(w *world) bool {
	later := w.now
	for _, o := range slices.Backward(m.samples) {
		switch {
		case !o.good || later-o.at > w.policy.MaxGap:
			return false
		case m.samples[len(m.samples)-1].at-o.at >= w.policy.StableFor:
			return true
		case o.changed:
			return false
		}
		later = o.at
	}
	return false
}

func (m *model) rebooted(w *world) {
	if w.situation != Joined {
		*m = model{}
		return
	}
	m.markedFrom, m.armed = 0, m.armed || w.policy.AfterReboot
}

func (m *model) released(*world) {
	if m.heldFrom != 0 || m.failed {
		m.asked = true
	} else if m.armed {
		m.askedToSchedule = true
	}
}

func (m *model) expect(w *world) expectation {
	switch w.situation {
	case Unconfigured:
		return expectation{phase: Idle}
	case Joined:
		return m.scheduling(w)
	}
	e := expectation{phase: HoldingRegistration}
	if w.waiting || (m.failed && m.asked) {
		if !m.begun {
			m.begun, m.armed = true, w.situation != FirstControlPlane
		}
		if m.heldFrom == 0 {
			m.heldFrom = w.now
		}
	}
	if w.waiting {
		ready := w.situation == FirstControlPlane || (m.stable(w) && w.runtimeUp && (!w.policy.HostCNI || w.cni == cniWorking))
		late := w.now-m.heldFrom >= w.policy.Timeout
		if m.failed = false; w.idGood && (ready || m.asked || (late && !w.policy.FailOnTimeout)) {
			e.kubelet = StartKubelet
		} else if late {
			e.kubelet, m.failed = FailKubelet, true
		}
		if e.kubelet != LeaveKubelet {
			m.heldFrom, m.asked = 0, false
		}
	}
	if m.heldFrom == 0 && !m.failed {
		if e.phase = Released; m.armed && !m.askedToSchedule {
			e.phase = HoldingScheduling
		}
	}
	return e
}

func (m *model) scheduling(w *world) (e expectation) {
	visible := w.apiUp && w.exists
	if m.askedToSchedule || (w.cni == cniWorking && w.runtimeUp) || (visible && w.mark == theirsNew) {
		m.armed, m.askedToSchedule = false, false
	}
	// Pods could land where there is a config, or where kubelet has yet to notice that it is gone.
	danger := w.cni != cniAbsent || (m.maybeMarked && (!w.apiUp || (w.exists && w.read)))
	switch {
	case !m.armed || !danger:
		m.markedFrom = 0
	case m.markedFrom == 0 && visible:
		m.markedFrom = w.now
	case m.markedFrom != 0 && w.now-m.markedFrom >= w.policy.Timeout && !w.policy.FailOnTimeout:
		m.armed, m.markedFrom = false, 0
	}
	if hold := m.markedFrom != 0; visible && hold && w.mark != ours && w.mark != theirsTrue {
		e.mark = SetMark
	} else if visible && !hold && w.mark == ours {
		e.mark = ClearMark
	}
	if w.apiUp {
		m.maybeMarked = e.mark != LeaveMark || w.mark == ours
	}
	if e.phase = Released; m.armed || m.maybeMarked {
		e.phase = HoldingScheduling
	}
	return e
}

func TestDecisionAgreesWithModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if err := history(t, honest, map[string]int{}); err != nil {
			t.Fatal(err)
		}
	})
}

// firstFailure plays the histories of fixed seeds, and returns the first that the checker objects to.
func firstFailure(s subject, seeds int, seen map[string]int) error {
	play := rapid.Custom(func(t *rapid.T) error { return history(t, s, seen) })
	for seed := range seeds {
		if err := play.Example(seed); err != nil {
			return err
		}
	}
	return nil
}

func TestHistoriesReachEveryOutcome(t *testing.T) {
	seen := map[string]int{}
	if err := firstFailure(honest, 1000, seen); err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{
		"registration/Passed", "registration/Deadline", "registration/Manual", "registration/Failed",
		"scheduling/Passed", "scheduling/Deadline", "scheduling/Manual", "scheduling/Superseded",
	} {
		if seen[key] == 0 {
			t.Errorf("no history ended a hold as %s", key)
		}
	}
}

func TestCheckerFindsPlantedBugs(t *testing.T) {
	before := func(bug func(*State, *Input)) subject {
		return subject{add: Window.Add, decide: func(s State, in Input) Decision {
			bug(&s, &in)
			return Decide(s, in)
		}}
	}
	for name, s := range map[string]subject{
		"a pause counts as evidence": {decide: Decide, add: func(w Window, s Sample, _ time.Duration) (Window, check.Check) { return w.Add(s, time.Hour) }},
		"a path change is ignored": {decide: Decide, add: func(w Window, s Sample, gap time.Duration) (Window, check.Check) {
			s.Change = check.Check{}
			return w.Add(s, gap)
		}},
		"a bad ID is let through":    before(func(_ *State, in *Input) { in.ProviderID.OK = true }),
		"unknown counts as healthy":  before(func(_ *State, in *Input) { in.Endpoint.OK = in.Endpoint.OK || in.Endpoint.Reason == check.NotChecked }),
		"the deadline is not stored": before(func(s *State, _ *Input) { s.Registration.Since = clock.Instant{} }),
		"the deadline uses wall time": before(func(s *State, _ *Input) {
			s.Registration.Since.Boot += map[bool]string{false: "x"}[s.Registration.Since.IsZero()]
		}),
		"a reboot goes unnoticed":      before(func(s *State, in *Input) { s.Boot.Boot = in.Now.Boot }),
		"a CNI's condition is trodden": before(func(_ *State, in *Input) { in.Node.Foreign = time.Time{} }),
		"an orphaned mark stays":       before(func(s *State, in *Input) { in.Node.Held = in.Node.Held && s.Scheduling.Active }),
		"a mark is lifted while Ready": before(func(_ *State, in *Input) { in.Node.Ready = false }),
	} {
		t.Run(name, func(t *testing.T) {
			if firstFailure(s, 5000, map[string]int{}) == nil {
				t.Error("the checker did not notice")
			}
		})
	}
}
