package gate_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/health"
)

// subject is the code under test. The planted bugs wrap it.
type subject struct {
	decide func(gate.State, gate.Input) gate.Decision
	add    func(health.Window, health.Sample, health.Rule) (health.Window, check.Check)
}

var product = subject{decide: gate.Decide, add: health.Window.Add}

var windowRule = health.Rule{
	Mode:      health.Holding,
	APIServer: config.APIServer{StableFor: stableFor, ProbeInterval: probeInterval},
}

// result is what a check would find.
type result int

const (
	passing result = iota
	failing
	unknown
)

func (r result) check(reason check.Reason) check.Check {
	switch r {
	case passing:
		return check.Pass(reason.Check(), "fine")
	case failing:
		return check.Fail(reason, "not fine")
	default:
		return check.Unknown(reason.Check(), "not checked yet")
	}
}

// condition is the Node's NetworkUnavailable, and who wrote it.
type condition int

const (
	noCondition condition = iota // This includes the False that the agent leaves behind.
	agentsTrue
	othersFalse
	othersTrue
)

type node struct {
	exists, ready bool
	condition     condition
	// written is when another party wrote the condition, and timestamp is what the host's clock said then.
	written   time.Duration
	timestamp time.Time
}

type kubeletState int

const (
	stopped kubeletState = iota
	// starting means that kubelet's start waits for the gate.
	starting
	unregistered
	running
)

// world is a simulated host. The subject and the model both look at it, and the subject's decisions act on it.
type world struct {
	policy gate.Policy

	// now is the true time, which neither clock of the host tells. The other times are true times too.
	now, booted, joinBegan, clockStepped, firstResponse time.Duration
	wallOffset                                          time.Duration
	boots, joins                                        int

	situation              gate.Situation
	kubelet                kubeletState
	node                   node
	id, runtime, etcd, cni result
	cniConfig, runsPods    bool
	latch                  gate.LatchState

	// ownBalancer says that the endpoint is on loopback, and that there is a static pod to serve it.
	// answered says that the waiter has seen the endpoint answer since it last started.
	ownBalancer, answered bool

	probeOverdue, nodeUnreadable, writesLost bool

	subject subject
	// stateFile is all that passes from one decision to the next, as if the agent restarted each time.
	stateFile []byte
	window    health.Window
	model     model
	ended     []string
}

func newWorld(policy gate.Policy, s subject) *world {
	return &world{policy: policy, subject: s, now: time.Minute, situation: gate.Unconfigured, cni: failing}
}

// step makes one decision, has the model judge it, and carries it out.
func (w *world) step() error {
	before := w.state()
	d := w.subject.decide(w.state(), w.input())
	w.store(d.State)

	got := answer{kubelet: d.Kubelet, condition: d.Condition, latch: d.Latch, phase: d.Phase}
	got.registration = w.noteEnding(gate.Registration, before, d.State)
	got.scheduling = w.noteEnding(gate.Scheduling, before, d.State)
	if err := w.model.judge(w, got); err != nil {
		return fmt.Errorf("%w\nstate: %s", err, w.stateFile)
	}
	w.actOnKubelet(d.Kubelet)
	w.actOnCondition(d.Condition)
	w.actOnLatch(d.Latch)
	return nil
}

// noteEnding returns the outcome that a decision has added to the totals, if it has added one.
func (w *world) noteEnding(kind gate.Kind, before, after gate.State) gate.Outcome {
	for _, outcome := range gate.Outcomes {
		if key := gate.TotalKey(kind, outcome); after.Totals[key] > before.Totals[key] {
			w.ended = append(w.ended, key)
			return outcome
		}
	}
	return noOutcome
}

func (w *world) actOnKubelet(action gate.KubeletAction) {
	switch {
	case action == gate.StartKubelet, w.kubelet == starting && !w.situation.Joining():
		w.kubelet = running
	case action == gate.StartUnregistered:
		w.kubelet = unregistered
	case action == gate.FailKubelet:
		w.kubelet = stopped
	}
}

func (w *world) actOnCondition(action gate.ConditionAction) {
	switch {
	case w.writesLost:
	case action == gate.SetNetworkUnavailable:
		w.node.condition = agentsTrue
	case action == gate.ClearNetworkUnavailable:
		w.node.condition = noCondition
	}
}

func (w *world) actOnLatch(action gate.LatchAction) {
	switch action {
	case gate.PlaceLatch:
		w.latch = gate.Latched
	case gate.RemoveLatch:
		w.latch = gate.NoLatch
	}
}

// cniCheck stops short of the runtime's own word while the latch is there.
func (w *world) cniCheck() check.Check {
	if w.cni == passing && w.latch == gate.Latched {
		return failing.check(check.CNILatched)
	}
	return w.cni.check(check.CNIPluginMissing)
}

func (w *world) instant() clock.Instant {
	return clock.Instant{
		Boot: "boot" + strconv.Itoa(w.boots),
		Up:   w.now - w.booted,
		Wall: time.Unix(1e9, 0).UTC().Add(w.now + w.wallOffset),
	}
}

func (w *world) state() (s gate.State) {
	if w.stateFile != nil {
		must(json.Unmarshal(w.stateFile, &s))
	}
	return s
}

func (w *world) store(s gate.State) {
	data, err := json.Marshal(s)
	must(err)
	w.stateFile = data
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// awaitsRestart reports whether an unregistered kubelet has its certificate, from when on the daemon may restart it.
func (w *world) awaitsRestart() bool { return w.kubelet == unregistered && w.situation == gate.Joined }

// nodeKnown reports whether the agent can read the Node, for which it needs a joined kubelet's credential.
func (w *world) nodeKnown() bool { return w.situation == gate.Joined && !w.nodeUnreadable }

// input is what the monitors would report.
func (w *world) input() gate.Input {
	now := w.instant()
	endpoint := w.window.Check(check.Endpoint, now.Up, windowRule)
	in := gate.Input{
		Now: now, Policy: w.policy,
		Host: gate.Host{
			Situation: w.situation, CanPatchNode: true,
			OwnsKubeletStart: w.kubelet == starting || w.awaitsRestart(), Unregistered: w.awaitsRestart(),
		},
		CNIConfig: w.cniConfig, RunsPods: w.runsPods, NeedsLatch: w.cni != passing, Latch: w.latch,
		Checks: check.NewSet(
			endpoint,
			w.id.check(check.IDConflict),
			w.runtime.check(check.RuntimeUnavailable),
			w.cniCheck(),
		),
	}
	in.HasNetworkPod, in.Endpoint.Loopback, in.Endpoint.Answered = w.ownBalancer, w.ownBalancer, w.answered
	if w.situation.Joining() {
		in.Join = "join" + strconv.Itoa(w.joins)
	}
	if w.situation == gate.ControlPlaneJoin {
		in.Checks = in.Checks.With(w.etcd.check(check.EtcdUnhealthy))
	}
	if w.probeOverdue && endpoint.OK {
		in.Unconfirmed = check.NewSet(check.Unknown(check.Endpoint, "the answer is overdue"))
	}
	if w.firstResponse != 0 {
		in.Endpoint.FirstResponse = now.At(w.firstResponse - w.booted)
	}
	if w.nodeKnown() {
		in.Node = gate.Node{
			Known: true, Exists: w.node.exists, Ready: w.node.ready,
			Held: w.node.condition == agentsTrue, HeldByOther: w.node.condition == othersTrue,
		}
		if w.node.condition == othersFalse || w.node.condition == othersTrue {
			in.Node.OtherWriterAt = w.node.timestamp
		}
	}
	return in
}

func (w *world) probe(after time.Duration, s sample) {
	w.now += after
	s.at = w.now
	w.model.samples = append(w.model.samples, s)

	up := w.now - w.booted
	seen := health.Sample{Start: up, End: up, Result: passing.check(check.ConnectionReset)}
	if !s.good {
		seen.Result = failing.check(check.ConnectionReset)
	}
	if s.pathChanged {
		seen.Change = failing.check(check.PathChanged)
	}
	w.window, _ = w.subject.add(w.window, seen, windowRule)
	w.probeOverdue, w.answered = false, w.answered || s.good
	if s.good && w.kubelet == unregistered && w.firstResponse == 0 {
		w.firstResponse = w.now
	}
}

func (w *world) fillWindow() {
	for range stableFor/time.Second + 1 {
		w.probe(time.Second, sample{good: true})
	}
}

func (w *world) stopFaults() {
	w.id, w.runtime, w.etcd = passing, passing, passing
	w.nodeUnreadable, w.writesLost = false, false
}

func (w *world) beginJoin(situation gate.Situation) {
	if w.situation != gate.Unconfigured {
		return
	}
	w.now += 5 * time.Second
	w.joins++
	w.situation, w.joinBegan, w.kubelet, w.firstResponse = situation, w.now, starting, 0
	w.model.newJoin()
}

// joinAgain is a join with no reset before it.
func (w *world) joinAgain() {
	if w.situation == gate.Joined && w.kubelet == running {
		w.situation, w.runsPods = gate.Unconfigured, true
		w.beginJoin(gate.WorkerJoin)
	}
}

// kubeletGoesOn is the next of these: systemd starts kubelet again, kubelet gets its certificate, it creates the Node.
func (w *world) kubeletGoesOn() {
	switch {
	case w.kubelet == stopped:
		w.restartKubelet()
	case w.kubelet != starting && w.situation.Joining():
		w.situation = gate.Joined
	case w.kubelet == running && w.situation == gate.Joined:
		w.node.exists = true
	}
}

func (w *world) restartKubelet() {
	w.kubelet, w.firstResponse = starting, 0
}

// reset leaves the Node in the cluster, as `kubeadm reset` does.
func (w *world) reset() {
	w.situation, w.kubelet, w.runsPods, w.firstResponse = gate.Unconfigured, stopped, false, 0
	w.model.newJoin()
}

func (w *world) otherWrites(c condition) {
	if w.situation == gate.Joined && w.node.exists {
		w.node.condition, w.node.written, w.node.timestamp = c, w.now, w.instant().Wall.Truncate(time.Second)
	}
}

func (w *world) release() {
	s := w.state()
	s.Request(gate.Manual, w.instant())
	w.store(s)
	w.model.release()
}

func (w *world) restartAgent() {
	w.window, w.model.samples, w.answered = health.Window{}, nil, false
}

func (w *world) loseState() {
	w.stateFile = nil
	w.model.stateLost()
}

func (w *world) reboot() {
	w.now += 5 * time.Second
	w.boots++
	w.booted = w.now
	w.now += time.Second
	w.kubelet, w.runsPods, w.firstResponse = starting, false, 0
	w.restartAgent()
	w.model.rebooted(w.situation.Joining())
}

// stepClock acts once in a boot, since no agent can notice two steps that cancel out.
func (w *world) stepClock(by time.Duration) {
	if w.clockStepped <= w.booted {
		w.clockStepped, w.wallOffset = w.now, w.wallOffset+by
	}
}
