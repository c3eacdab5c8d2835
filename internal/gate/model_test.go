package gate_test

import (
	"fmt"
	"slices"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/gate"
)

// The model restates docs/holds.md, and shares no logic with the gate. Each rule lists the answers that the
// documents allow. Where they allow several, the model accepts each, and carries on from the one that was given.

// situation is a row of the table under "When it holds".
type situation int

const (
	nothingWritten situation = iota
	workerJoin
	controlPlaneJoin
	firstControlPlane
	// firstControlPlaneUnregistered is the same row with `hold.firstControlPlane`, once kubelet runs its static pods.
	firstControlPlaneUnregistered
	joinedNewBoot
	joinedSameBoot
)

// holds says which holds apply in a situation, and what they wait for.
type holds struct {
	// registration is what kubelet's registration waits for. If it is empty, there is no such hold.
	registration []check.Name
	// withHostCNI is what it also waits for with `cni.source: host`.
	withHostCNI []check.Name
	// scheduling says whether a scheduling hold is armed. That hold always waits for CNI.
	scheduling arming
}

type arming int

const (
	never arming = iota
	unlessItRunsPods
	withAfterReboot
)

var table = map[situation]holds{
	nothingWritten: {},
	workerJoin: {
		registration: []check.Name{check.ProviderID, check.Endpoint, check.Runtime},
		withHostCNI:  []check.Name{check.CNI},
		scheduling:   unlessItRunsPods,
	},
	controlPlaneJoin: {
		registration: []check.Name{check.ProviderID, check.Endpoint, check.Etcd, check.Runtime},
		withHostCNI:  []check.Name{check.CNI},
		scheduling:   unlessItRunsPods,
	},
	firstControlPlane:             {registration: []check.Name{check.ProviderID}},
	firstControlPlaneUnregistered: {registration: []check.Name{check.Endpoint}},
	joinedNewBoot:                 {scheduling: withAfterReboot},
	joinedSameBoot:                {},
}

// unregisteredLimit is how long a first control plane may stay unregistered once its apiserver has answered.
const unregisteredLimit = 22 * time.Second

// noOutcome means that a decision ends no hold.
const noOutcome gate.Outcome = ""

// answer is the part of a decision that the model judges.
type answer struct {
	kubelet                  gate.KubeletAction
	condition                gate.ConditionAction
	latch                    gate.LatchAction
	phase                    gate.Phase
	registration, scheduling gate.Outcome
}

type model struct {
	samples                  []sample
	registration, scheduling hold
	// newBoot is true until the first decision after a reboot.
	newBoot bool
	// startFailed says that the latest start of kubelet was failed.
	startFailed bool
	// conditionLeft says that the agent has set the condition, and has not yet seen the Node without it.
	conditionLeft bool
	// answered says whether the endpoint has answered during this join's hold.
	answered certainty
	// abandoned has the holds that a reset or a new join has cut short. The next decision gives each its outcome.
	abandoned map[gate.Kind]certainty
}

type hold struct {
	armed    bool
	deadline deadline
	released certainty
}

// certainty is a truth value that the documents may leave open.
type certainty int

const (
	no certainty = iota
	maybe
	yes
)

func certain(b bool) certainty {
	if b {
		return yes
	}
	return no
}

func (m *model) situation(w *world) situation {
	switch {
	case w.situation == gate.WorkerJoin:
		return workerJoin
	case w.situation == gate.ControlPlaneJoin:
		return controlPlaneJoin
	case w.situation == gate.FirstControlPlane:
		return firstControlPlane
	case w.awaitsRestart():
		return firstControlPlaneUnregistered
	case w.situation == gate.Joined && m.newBoot:
		return joinedNewBoot
	case w.situation == gate.Joined:
		return joinedSameBoot
	default:
		return nothingWritten
	}
}

// judge returns an error if the documents do not allow the answer.
func (m *model) judge(w *world, got answer) error {
	row := table[m.situation(w)]
	m.newBoot = false
	for kind, outcome := range map[gate.Kind]*gate.Outcome{gate.Registration: &got.registration, gate.Scheduling: &got.scheduling} {
		switch due := m.abandoned[kind]; {
		case due != no && *outcome == gate.Abandoned:
			*outcome = noOutcome
		case due == yes:
			return fmt.Errorf("the %s hold has vanished with no outcome", kind)
		}
	}
	m.abandoned = nil
	if err := m.judgeRegistration(w, row, got); err != nil {
		return err
	}
	if err := m.judgeScheduling(w, row, got); err != nil {
		return err
	}
	if err := oneOf("the action on the condition", conditionNames[got.condition], m.conditionActions(w)); err != nil {
		return err
	}
	if err := oneOf("the action on the latch", latchNames[got.latch], m.latchActions(w, got)); err != nil {
		return err
	}
	m.startSchedulingDeadline(w, got.condition)
	if w.nodeKnown() {
		m.conditionLeft = got.condition == gate.SetNetworkUnavailable || w.node.condition == agentsTrue
	}
	if got.kubelet != gate.LeaveKubelet {
		m.startFailed = got.kubelet == gate.FailKubelet
	}
	return oneOf("the phase", got.phase, m.phases(w))
}

func oneOf[T comparable](what string, got T, allowed []T) error {
	if slices.Contains(allowed, got) {
		return nil
	}
	return fmt.Errorf("%s is %q, and the documents allow %q", what, fmt.Sprint(got), fmt.Sprint(allowed))
}

// The window.

type sample struct {
	at                time.Duration
	good, pathChanged bool
}

// stable looks back from now for an unbroken run of good samples that spans the window.
func (m *model) stable(now time.Duration) bool {
	next := now
	for _, s := range slices.Backward(m.samples) {
		switch {
		case !s.good, next-s.at > longestGap:
			return false
		case m.samples[len(m.samples)-1].at-s.at >= stableFor:
			return true
		case s.pathChanged:
			return false
		}
		next = s.at
	}
	return false
}

// allPass reports whether there is evidence for each of the checks. Unknown is not healthy.
func (m *model) allPass(w *world, names []check.Name) bool {
	passes := map[check.Name]bool{
		check.ProviderID: w.id == passing,
		check.Endpoint:   m.stable(w.now),
		check.Etcd:       w.etcd == passing,
		check.Runtime:    w.runtime == passing,
		check.CNI:        cniVerified(w),
	}
	return !slices.ContainsFunc(names, func(name check.Name) bool { return !passes[name] })
}

// cniVerified needs the runtime too, since it has to report NetworkReady, which it does not while the latch is there.
func cniVerified(w *world) bool {
	return w.cni == passing && w.runtime == passing && w.latch != gate.Latched
}

// The deadline.

// deadline is the span of true time in which a hold may time out. A zero bound has not been set.
type deadline struct{ earliest, latest time.Duration }

func (d *deadline) mayStart(now time.Duration) {
	if d.earliest == 0 {
		d.earliest = now + timeout
	}
}

func (d *deadline) start(now time.Duration) {
	d.mayStart(now)
	if d.latest == 0 {
		d.latest = now + timeout
	}
}

// mayStartAgain allows both a deadline that carries on and one that starts afresh.
func (d *deadline) mayStartAgain() { d.latest = 0 }

func (d deadline) passed(now time.Duration) certainty {
	switch {
	case d.latest != 0 && now >= d.latest:
		return yes
	case d.earliest != 0 && now >= d.earliest:
		return maybe
	default:
		return no
	}
}

// startSchedulingDeadline runs the deadline from when the condition is set: no sooner than the write, and no later than
// the agent sees it on the Node. The documents do not say whether it carries on while the condition is off again.
func (m *model) startSchedulingDeadline(w *world, action gate.ConditionAction) {
	switch d := &m.scheduling.deadline; {
	case !m.scheduling.armed:
	case action == gate.SetNetworkUnavailable:
		d.mayStart(w.now)
		d.mayStartAgain()
	case !w.nodeKnown():
	case w.cniConfig && (w.node.condition == agentsTrue || clearedByOther(w) == yes):
		d.start(w.now)
	case w.node.condition != noCondition:
		// Nor do they say whether it runs under another party's True, or while there is no CNI config.
		d.mayStart(w.now)
		d.mayStartAgain()
	default:
		d.mayStartAgain()
	}
}

// What the model is told, apart from what it sees.

func (m *model) newJoin() {
	abandoned := map[gate.Kind]certainty{gate.Registration: certain(m.registration.armed), gate.Scheduling: certain(m.scheduling.armed)}
	if !m.registration.armed {
		abandoned[gate.Registration] = m.registration.released // a release after a failed start may arm the next hold
	}
	*m = model{samples: m.samples, conditionLeft: m.conditionLeft, abandoned: abandoned}
}

// release applies to the present hold, and never to a later one.
func (m *model) release() {
	switch {
	case m.registration.armed:
		m.registration.released = yes
	case m.startFailed:
		// The documents do not say which hold is the present one between a failed start and the next.
		m.registration.released = maybe
		m.scheduling.released = max(m.scheduling.released, maybe)
	case m.scheduling.armed:
		m.scheduling.released = yes
	}
}

// stateLost follows the table of files: damaged state counts as empty.
func (m *model) stateLost() { *m = model{samples: m.samples} }

// rebooted leaves open whether a deadline or a pending release outlasts the boot, as the documents do.
// A join that has not got its certificate begins again.
func (m *model) rebooted(joining bool) {
	if joining {
		m.abandoned, m.scheduling = map[gate.Kind]certainty{gate.Scheduling: certain(m.scheduling.armed)}, hold{}
	}
	m.newBoot, m.answered = true, min(m.answered, maybe)
	for _, h := range []*hold{&m.registration, &m.scheduling} {
		h.deadline.mayStartAgain()
		h.released = min(h.released, maybe)
	}
}

// The registration hold.

// start is what becomes of kubelet's start, and how that ends the hold.
type start struct {
	kubelet gate.KubeletAction
	outcome gate.Outcome
}

func (s start) String() string { return kubeletNames[s.kubelet] + "/" + string(s.outcome) }

var kubeletNames = map[gate.KubeletAction]string{
	gate.LeaveKubelet: "leave", gate.StartKubelet: "start", gate.StartUnregistered: "start unregistered", gate.FailKubelet: "fail",
}

var (
	wait = start{gate.LeaveKubelet, noOutcome}
	fail = start{gate.FailKubelet, gate.Failed}
)

func (m *model) judgeRegistration(w *world, row holds, got answer) error {
	h := &m.registration
	allowed := []start{wait}
	switch {
	case w.awaitsRestart() && !h.armed:
		// The state was lost, and the hold with it. A joined node's kubelet must not stay unregistered.
		allowed = []start{{gate.StartKubelet, noOutcome}}
	case len(row.registration) > 0 && (w.kubelet == starting || w.awaitsRestart()):
		h.armed = true
		h.deadline.start(w.now)
		m.answered = max(m.answered, certain(w.answered))
		allowed = m.starts(w, row)
	case h.armed && w.situation == gate.Joined:
		// A joined node's kubelet starts at once, so there is nothing left to hold.
		allowed = []start{{gate.LeaveKubelet, gate.Superseded}}
	}
	if err := oneOf("the decision on kubelet", start{got.kubelet, got.registration}, allowed); err != nil {
		return err
	}
	if got.registration != noOutcome {
		*h = hold{}
	}
	return nil
}

// starts lists what may become of a kubelet that waits for the gate.
func (m *model) starts(w *world, row holds) []start {
	h := m.registration
	awaited, timedOut, failOnTimeout := row.registration, h.deadline.passed(w.now), w.policy.FailOnTimeout
	if w.policy.HostCNI {
		awaited = slices.Concat(awaited, row.withHostCNI)
	}
	if w.kubelet == unregistered {
		if w.firstResponse != 0 && w.now-w.firstResponse >= unregisteredLimit {
			timedOut = yes
		}
		failOnTimeout = false
	}

	// Neither the deadline nor `nodegate release` lets a kubelet start without a good providerID.
	if slices.Contains(awaited, check.ProviderID) && w.id != passing {
		if w.id == unknown { // a start fails only once the ID has been looked for
			timedOut = min(timedOut, maybe)
		}
		return endings(wait, ending[start]{timedOut, fail})
	}
	if w.situation == gate.FirstControlPlane && w.policy.FirstControlPlane {
		// The documents do not say whether a release or the deadline spares kubelet its unregistered run.
		return endings(start{gate.StartUnregistered, noOutcome},
			ending[start]{min(h.released, maybe), start{gate.StartKubelet, gate.Manual}},
			ending[start]{min(timedOut, maybe), start{gate.StartKubelet, gate.Deadline}})
	}

	passed := certain(m.allPass(w, awaited))
	if w.probeOverdue && slices.Contains(awaited, check.Endpoint) {
		passed = no
	}
	// The endpoint is not waited for if it is down, has never answered, and only this kubelet can bring it up.
	var waived certainty
	down := len(m.samples) > 0 && !m.samples[len(m.samples)-1].good
	rest := slices.DeleteFunc(slices.Clone(awaited), func(name check.Name) bool { return name == check.Endpoint })
	if w.ownBalancer && down && w.kubelet == starting && len(rest) < len(awaited) && m.allPass(w, rest) {
		waived = yes - m.answered
	}
	atDeadline := start{gate.StartKubelet, gate.Deadline}
	if failOnTimeout {
		atDeadline = fail
	}
	return endings(wait,
		ending[start]{passed, start{gate.StartKubelet, gate.Passed}},
		ending[start]{waived, start{gate.StartKubelet, gate.Waived}},
		ending[start]{h.released, start{gate.StartKubelet, gate.Manual}},
		ending[start]{timedOut, atDeadline})
}

// ending is one way for a hold to end, and whether it is due.
type ending[T start | gate.Outcome] struct {
	due    certainty
	answer T
}

// endings lists each ending that may be due, and carryOn unless one certainly is. The documents do not rank them.
func endings[T start | gate.Outcome](carryOn T, all ...ending[T]) (allowed []T) {
	mustEnd := false
	for _, e := range all {
		if e.due != no {
			allowed = append(allowed, e.answer)
		}
		mustEnd = mustEnd || e.due == yes
	}
	if !mustEnd {
		allowed = append(allowed, carryOn)
	}
	return allowed
}

// The scheduling hold.

func (m *model) judgeScheduling(w *world, row holds, got answer) error {
	h := &m.scheduling
	switch row.scheduling {
	case unlessItRunsPods:
		if got.kubelet == gate.StartKubelet && !w.runsPods {
			// The documents do not say whether a release outlasts a restart of kubelet during the join.
			*h = hold{armed: true, released: min(h.released, maybe)}
		}
	case withAfterReboot:
		// A hold that is still armed carries on. One that has ended does not come back, even if CNI never worked.
		h.armed = h.armed || w.policy.AfterReboot
	}
	allowed := []gate.Outcome{noOutcome}
	if h.armed {
		allowed = m.schedulingOutcomes(w)
	}
	if err := oneOf("the scheduling hold's outcome", got.scheduling, allowed); err != nil {
		return err
	}
	if got.scheduling != noOutcome {
		*h = hold{}
	}
	return nil
}

func (m *model) schedulingOutcomes(w *world) []gate.Outcome {
	h := m.scheduling
	timedOut := h.deadline.passed(w.now)
	if w.policy.FailOnTimeout {
		timedOut = no
	}
	verified, released := certain(cniVerified(w)), h.released
	if w.situation != gate.Joined {
		// The documents do not say whether this hold can end before the host has joined.
		verified, released = min(verified, maybe), min(released, maybe)
	}
	return endings(noOutcome,
		ending[gate.Outcome]{verified, gate.Passed},
		ending[gate.Outcome]{released, gate.Manual},
		ending[gate.Outcome]{timedOut, gate.Deadline})
}

// clearedByOther judges whether another party has written False since the join and the boot.
// After a step of the clock, an older one can look new.
func clearedByOther(w *world) certainty {
	switch {
	case w.node.condition != othersFalse:
		return no
	case w.node.written >= max(w.joinBegan, w.booted):
		return yes
	case w.clockStepped > w.node.written:
		return maybe
	default:
		return no
	}
}

// The condition.

var conditionNames = map[gate.ConditionAction]string{
	gate.LeaveNetworkUnavailable: "leave", gate.SetNetworkUnavailable: "set", gate.ClearNetworkUnavailable: "clear",
}

// conditionActions lists what may be done about NetworkUnavailable, once it is settled whether the hold is armed.
func (m *model) conditionActions(w *world) []string {
	armed, ours := m.scheduling.armed, w.node.condition == agentsTrue
	switch {
	case !w.nodeKnown(), !w.node.exists:
		return []string{"leave"}
	case w.node.condition == othersTrue, clearedByOther(w) == yes:
		// Other parties' conditions survive.
		return []string{"leave"}
	case armed && clearedByOther(w) == maybe:
		return []string{"leave", "set"}
	case armed && w.cniConfig && !ours:
		return []string{"set"}
	case armed && !w.cniConfig && w.node.ready && !ours:
		// The config has gone, and kubelet has yet to notice.
		return []string{"leave", "set"}
	case ours && w.awaitsRestart():
		// The documents do not say how soon an earlier join's condition goes.
		return []string{"leave", "clear"}
	case ours && !armed:
		return []string{"clear"}
	case ours && !w.cniConfig && !w.node.ready:
		// The not-ready taint has taken over, and the CNI's operator must be able to land.
		return []string{"clear"}
	default:
		// That includes a Node that is still Ready though its config has gone: only the condition keeps pods off it.
		return []string{"leave"}
	}
}

// The latch.

var latchNames = map[gate.LatchAction]string{gate.LeaveLatch: "leave", gate.PlaceLatch: "place", gate.RenewLatch: "renew", gate.RemoveLatch: "remove"}

// latchActions lists what may be done about the latch, once it is settled whether the hold is armed.
func (m *model) latchActions(w *world, got answer) []string {
	h, keep := m.scheduling, "leave"
	if w.policy.FailOnTimeout {
		keep = "renew"
	}
	joinStarts := got.kubelet == gate.StartKubelet && w.situation.Joining()
	switch due := w.policy.Latch && joinStarts && h.armed && w.cni != passing; {
	case due && h.released == no:
		return []string{"place"}
	case due:
		return []string{"place", "leave", "remove"}
	case w.latch == gate.NoLatch:
		return []string{"leave"}
	case w.latch == gate.LatchStray && w.situation.Joining():
		return []string{"leave", "remove"} // the documents do not say how soon it is tidied away
	case w.latch == gate.LatchStray, w.cni == passing, h.released == yes, w.runsPods && joinStarts:
		return []string{"remove"}
	case h.released == maybe, !h.armed && w.situation.Joining() && !joinStarts:
		// Nor do they say whether a latch from an earlier start stays while kubelet is held.
		return []string{keep, "remove"}
	case h.armed:
		return []string{keep}
	default:
		return []string{"remove"}
	}
}

// The phase.

func (m *model) phases(w *world) []gate.Phase {
	switch {
	case m.registration.armed:
		return []gate.Phase{gate.HoldingRegistration}
	case m.startFailed, w.awaitsRestart():
		// The documents give no phase between a failed start and the next one, or while kubelet is being restarted.
		return gate.Phases
	case w.latch == gate.Latched:
		return []gate.Phase{gate.HoldingScheduling}
	case m.scheduling.armed && m.scheduling.released != no:
		// A release before the host has joined may show at once, or when the hold is counted as ended.
		return []gate.Phase{gate.HoldingScheduling, gate.Released}
	case m.scheduling.armed:
		return []gate.Phase{gate.HoldingScheduling}
	case w.situation == gate.Unconfigured:
		return []gate.Phase{gate.Idle}
	case m.conditionLeft:
		// Nor do they give one for a hold that has ended while its condition may still be on the Node.
		return []gate.Phase{gate.Idle, gate.HoldingScheduling, gate.Released}
	default:
		return []gate.Phase{gate.Idle, gate.Released}
	}
}
