package gate

import (
	"encoding/json"
	"fmt"
	"time"

	"pgregory.net/rapid"

	"nodegate/internal/check"
	"nodegate/internal/clock"
)

// subject is the code under test. The planted bugs wrap it.
type subject struct {
	decide func(State, Input) Decision
	add    func(Window, Sample, time.Duration) (Window, check.Check)
}

var honest = subject{decide: Decide, add: Window.Add}

type cniState int

const (
	cniAbsent cniState = iota
	cniBroken
	cniWorking
)

type mark int

const (
	unmarked mark = iota
	ours
	theirsOld // False, from an earlier tenant or boot
	theirsNew // False, from the CNI of this join and boot
	theirsTrue
)

// world is the truth about one host. Both the subject and the model look at it, and the subject acts on it.
type world struct {
	policy Policy
	// now never goes back, and is not what either clock of the host says.
	now, booted, wallOffset time.Duration
	boots, joins            int
	stepped                 bool

	situation           Situation
	waiting             bool // kubelet's start is waiting on the gate
	idGood, runtimeUp   bool
	cni                 cniState
	apiUp, exists, read bool // read is the Node's Ready condition
	mark                mark
	markedAt            time.Time

	subject subject
	stored  []byte
	window  Window
	model   model
	seen    map[string]int
}

func (w *world) instant() clock.Instant {
	return clock.Instant{Boot: fmt.Sprint("boot", w.boots), Up: w.now - w.booted, Wall: time.Unix(1e9, 0).UTC().Add(w.now + w.wallOffset)}
}

func (w *world) state() (s State) {
	_ = json.Unmarshal(w.stored, &s) // every decision starts from the stored form, as after a restart
	return s
}

func (w *world) store(s State) { w.stored, _ = json.Marshal(s) }

func (w *world) restart() {
	w.window = Window{}
	w.model.samples = nil
}

func (w *world) sample(good, changed bool) {
	s := Sample{Start: w.now - w.booted, End: w.now - w.booted, Result: finding(good, check.ConnectionReset)}
	if good && changed {
		s.Change = check.Fail(check.PathChanged, "moved")
	}
	w.window, _ = w.subject.add(w.window, s, w.policy.MaxGap)
	w.model.samples = append(w.model.samples, observation{w.now, good, changed})
}

func finding(good bool, reason check.Reason) check.Check {
	if good {
		return check.Pass(reason.Check(), "fine")
	}
	return check.Fail(reason, "not fine")
}

func (w *world) input() Input {
	now := w.instant()
	in := Input{
		Now: now, Policy: w.policy, Situation: w.situation, Join: fmt.Sprint("join", w.joins), Gatekeeper: w.waiting,
		ProviderID: finding(w.idGood, check.IDConflict), Runtime: finding(w.runtimeUp, check.RuntimeUnavailable),
		Endpoint: w.window.Judge(check.Endpoint, now.Up, w.policy),
		CNI:      finding(w.cni == cniWorking, check.CNIPluginMissing), CNIConfig: w.cni != cniAbsent, Markable: true,
	}
	if w.situation == Joined && w.apiUp {
		in.Node = Node{Known: true, Exists: w.exists, Ready: w.exists && w.read, Held: w.mark == ours, ForeignTrue: w.mark == theirsTrue}
		if w.mark >= theirsOld {
			in.Node.Foreign = w.markedAt.Truncate(time.Second)
		}
	}
	return in
}

// happen lets one thing happen to the world.
func (w *world) happen(t *rapid.T) {
	pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "event") }
	event := pick("calm", "calm", "calm", "next", "next", "next", "cni", "fault", "upset")
	switch event {
	case "fault":
		event = pick("bad sample", "path change", "id", "runtime", "api", "ready", "pause", "long pause")
	case "upset":
		event = pick("restart", "reboot", "clock step", "release", "reset", "cni writes", "other holds", "node deleted")
	}
	w.now += 100 * time.Millisecond
	switch event {
	case "calm":
		w.now += 900 * time.Millisecond
		w.sample(true, false)
	case "bad sample", "path change":
		w.sample(event == "path change", true)
	case "pause":
		w.now += w.policy.MaxGap
	case "long pause":
		w.now += w.policy.Timeout - time.Second
	case "id":
		w.idGood = !w.idGood
	case "runtime":
		w.runtimeUp = !w.runtimeUp
	case "api":
		w.apiUp = !w.apiUp
	case "ready":
		w.read = !w.read
	case "cni":
		w.cni = cniState(rapid.IntRange(0, 2).Draw(t, "cni"))
	case "restart":
		w.restart()
	case "reboot":
		w.now += 5 * time.Second
		w.boots, w.booted, w.stepped, w.waiting = w.boots+1, w.now, false, w.situation.Joining()
		if w.mark == theirsNew {
			w.mark, w.markedAt = theirsOld, time.Unix(0, 0)
		}
		w.restart()
		w.model.rebooted(w)
	case "clock step":
		if !w.stepped { // two steps that cancel out unseen are beyond any agent
			w.stepped, w.wallOffset = true, w.wallOffset+time.Duration(rapid.SampledFrom([]int{-1, 1}).Draw(t, "hours"))*time.Hour
		}
	case "release":
		s := w.state()
		s.Request(Manual, w.instant())
		w.store(s)
		w.model.released(w)
	case "reset":
		w.situation, w.waiting = Unconfigured, false
		if w.mark == theirsNew {
			w.mark, w.markedAt = theirsOld, time.Unix(0, 0)
		}
		w.model = model{samples: w.model.samples}
	case "cni writes", "other holds":
		if w.exists && w.situation == Joined {
			w.mark, w.markedAt = map[string]mark{"cni writes": theirsNew, "other holds": theirsTrue}[event], w.instant().Wall
		}
	case "node deleted":
		w.exists, w.mark = false, unmarked
	case "next":
		w.progress(t)
	}
}

// progress is what kubeadm, systemd and kubelet do next.
func (w *world) progress(t *rapid.T) {
	switch {
	case w.situation == Unconfigured:
		w.joins++
		w.situation = rapid.SampledFrom([]Situation{WorkerJoin, WorkerJoin, ControlPlaneJoin, FirstControlPlane}).Draw(t, "situation")
		w.waiting = true
	case w.situation == Joined:
		w.exists = true
	case w.model.failed:
		w.waiting = true
	case !w.waiting:
		w.situation = Joined
	}
}

// step compares one decision with the model's, and carries it out.
func (w *world) step(t *rapid.T) error {
	d := w.subject.decide(w.state(), w.input())
	w.store(d.State)
	if want := w.model.expect(w); d.Kubelet != want.kubelet || d.Mark != want.mark || d.Phase != want.phase {
		return fmt.Errorf("at %s: decided kubelet=%d mark=%d %s, and the model says %+v\nstate: %s", w.now, d.Kubelet, d.Mark, d.Phase, want, w.stored)
	}
	if d.Kubelet != LeaveKubelet {
		w.waiting = false
	}
	if d.Mark != LeaveMark && rapid.IntRange(0, 4).Draw(t, "write") < 4 { // some writes are lost
		w.mark = map[MarkAction]mark{SetMark: ours, ClearMark: unmarked}[d.Mark]
	}
	for key := range d.State.Totals {
		w.seen[key]++
	}
	return nil
}

// history plays one history, and returns the first disagreement.
func history(t *rapid.T, s subject, seen map[string]int) error {
	w := &world{
		subject: s, seen: seen, situation: Unconfigured, idGood: true, runtimeUp: true, apiUp: true, now: time.Minute,
		policy: Policy{
			StableFor: 3 * time.Second, MaxGap: 2 * time.Second, Timeout: 20 * time.Second,
			FailOnTimeout: rapid.Bool().Draw(t, "fail"), HostCNI: rapid.IntRange(0, 3).Draw(t, "hostCNI") == 3,
			AfterReboot: rapid.Bool().Draw(t, "afterReboot"),
		},
	}
	for range 80 {
		if err := w.step(t); err != nil {
			return err
		}
		w.happen(t)
	}
	return nil
}
