package state

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/telemetry"
	"nodegate/test/fixture"
)

var now = clock.Instant{Boot: "boot", Up: time.Hour}

// open stands for a new process on the host.
func open(root hostfs.Root) *Store { return Open(root.Path("/state"), root.Path("/run")) }

func update(t *testing.T, s *Store, change func(*gate.State)) check.Check {
	t.Helper()
	s.Load()
	updated, fault := s.Update(true, func(state gate.State) gate.State {
		change(&state)
		return state
	})
	if !updated {
		t.Fatal("the update was refused")
	}
	return fault
}

func arm(s *gate.State) {
	s.Join, s.Registration, s.Scheduling = "join", gate.Hold{Active: true}, gate.Hold{Active: true}
}

func endAs(outcome gate.Outcome) func(*gate.State) {
	return func(s *gate.State) { s.Registration = gate.Hold{Outcome: outcome} }
}

func requested(root hostfs.Root) [2]gate.Outcome {
	s := open(root).Load()
	return [2]gate.Outcome{s.Registration.Requested, s.Scheduling.Requested}
}

func TestRequestDuringASlowStart(t *testing.T) {
	for name, c := range map[string]struct {
		request     gate.Outcome
		start       func(*gate.State)
		withoutLock bool
		want        [2]gate.Outcome
	}{
		"the hold goes on":    {gate.Manual, func(s *gate.State) { s.Registration.Since = now }, false, [2]gate.Outcome{gate.Manual}},
		"without the lock":    {gate.Manual, func(s *gate.State) { s.Registration.Since = now }, true, [2]gate.Outcome{gate.Manual}},
		"the start fails":     {gate.Manual, endAs(gate.Failed), false, [2]gate.Outcome{gate.Manual}},
		"the hold passes":     {gate.Manual, endAs(gate.Passed), false, [2]gate.Outcome{}},
		"removal ends both":   {gate.Removed, endAs(gate.Passed), false, [2]gate.Outcome{"", gate.Removed}},
		"another join begins": {gate.Manual, func(s *gate.State) { s.Join = "next" }, false, [2]gate.Outcome{}},
	} {
		t.Run(name, func(t *testing.T) {
			fixture.Bubble(t, func(t *testing.T) {
				root := fixture.Tree(t, nil)
				update(t, open(root), arm)
				unlock := func() {}
				if c.withoutLock {
					unlock, _ = hostfs.Lock(root.Path("/run/state.lock"), time.Second)
				}
				update(t, open(root), func(s *gate.State) {
					unlock()
					began := time.Now()
					if kind, held, err := open(root).Request(c.request, now); kind != gate.Registration || !held || err != nil {
						t.Error(kind, held, err)
					}
					if waited := time.Since(began); waited > time.Second {
						t.Errorf("the request waited for %s", waited)
					}
					c.start(s)
				})
				if got := requested(root); got != c.want {
					t.Errorf("requested %q, want %q", got, c.want)
				}
			})
		})
	}
}

func TestRequestOutlastsARebootAndEndsOnlyItsOwnHold(t *testing.T) {
	root := fixture.Tree(t, nil)
	update(t, open(root), arm)
	_, _, _ = open(root).Request(gate.Manual, now)
	update(t, open(root), func(*gate.State) {})
	if rebooted := Open(root.Path("/state"), t.TempDir()).Load(); rebooted.Registration.Requested != gate.Manual {
		t.Errorf("the request is not on the disk: %+v", rebooted)
	}
	update(t, open(root), endAs(gate.Manual))
	update(t, open(root), arm)
	if got := requested(root); got != [2]gate.Outcome{} {
		t.Errorf("a later hold has the request: %q", got)
	}
}

func TestRequestNeedsOnlyOneOfTheDirectories(t *testing.T) {
	for _, obstacle := range []string{"/run/request.json/x", "/state/state.json/x"} {
		root := fixture.Tree(t, map[string]string{obstacle: ""})
		update(t, open(root), arm)
		if _, _, err := open(root).Request(gate.Manual, now); err != nil || requested(root)[0] != gate.Manual {
			t.Error(obstacle, err, requested(root))
		}
	}
}

func TestUpdateIsRefusedAfterAChangeOrUnderAnotherLock(t *testing.T) {
	fixture.Bubble(t, func(t *testing.T) {
		root := fixture.Tree(t, nil)
		s, keep := open(root), func(s gate.State) gate.State { return s }
		s.Load()
		update(t, open(root), arm)
		if updated, _ := s.Update(true, keep); updated {
			t.Error("a decision on an old state was stored")
		}
		unlock, _ := hostfs.Lock(root.Path("/run/state.lock"), time.Second)
		defer unlock()
		for _, force := range []bool{false, true} {
			if updated, fault := s.Update(force, keep); updated != force || fault.Applies() {
				t.Error(force, updated, fault)
			}
		}
	})
}

func TestStateIsSharedInTheRunDirectoryUntilTheDiskTakesIt(t *testing.T) {
	const content = `{"version":2,"data":"of another type"}`
	for file, reason := range map[string]check.Reason{
		"/state/state.json":   check.StateFormatNewer,
		"/state/state.json/x": check.StateUnavailable, // a file cannot replace a directory, even for root
	} {
		root := fixture.Tree(t, map[string]string{file: content})
		s := open(root)
		if fault := update(t, s, arm); fault.Reason != reason || !open(root).Load().Holding() {
			t.Errorf("%s: %v, %+v", file, fault, open(root).Load())
		}
		files, _ := filepath.Glob(root.Path("/state") + "/*")
		if kept, _ := root.Line(file); kept != content || len(files) != 1 {
			t.Errorf("%s has %q, among %s", file, kept, files)
		}
		_ = os.RemoveAll(root.Path("/state/state.json"))
		fault := update(t, s, func(*gate.State) {})
		if fault.Applies() || root.Exists("/run/state.json") || !open(root).Load().Holding() {
			t.Errorf("%s: the state has not moved back to the disk: %v", file, fault)
		}
	}
}

func TestDamagedStateCountsAsEmpty(t *testing.T) {
	root := fixture.Tree(t, map[string]string{"/state/state.json": `{"version":1,"data":{"marked":true,"join":7}}`})
	if open(root).Load().Holding() {
		t.Error("a part of the damaged file is in use")
	}
	if fault := update(t, open(root), arm); fault.Applies() || !open(root).Load().Holding() {
		t.Error("the damaged file was not replaced: ", fault)
	}
}

func TestHistoryKeepsTheEntriesOfEachProcess(t *testing.T) {
	root := fixture.Tree(t, nil)
	daemon, waiter := open(root), open(root)
	for _, s := range []*Store{daemon, waiter, daemon} {
		s.UpdateHistory(func(h *telemetry.History) { *h = append(*h, telemetry.Item{}) })
	}
	if h := open(root).History(); len(h) != 3 {
		t.Errorf("%d entries", len(h))
	}
}

func TestLiveFileCountsOnlyWhileItsProcessIsAtWork(t *testing.T) {
	file := open(fixture.Tree(t, nil)).DaemonFile()
	for name, live := range map[string]Live{
		"running":      {PID: os.Getpid(), Updated: now},
		"frozen":       {PID: os.Getpid(), Updated: now.At(now.Up - 4*Heartbeat)},
		"earlier boot": {PID: os.Getpid(), Updated: clock.Instant{Boot: "earlier", Up: now.Up}},
		"gone":         {PID: 1 << 30, Updated: now}, // above the kernel's highest PID
	} {
		if err := file.Write(live); err != nil {
			t.Fatal(err)
		}
		if _, running := file.Read(now); running != (name == "running") {
			t.Error(name, running)
		}
	}
}
