// Package state is the files and locks that the daemon, `wait` and `release` share.
package state

import (
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/telemetry"
)

// LockWait is below the gap between probes that would break a window.
const LockWait = 500 * time.Millisecond

// historyLockWait is short, because kubelet starts only once `wait` has written its last entry.
const historyLockWait = 50 * time.Millisecond

// Store is one process's view of the files. Only one goroutine may use the gate's state or the observed
// state. Any goroutine may use the history.
type Store struct {
	dir, runDir string
	state       document[storedState]
	observed    document[gate.Observed]

	mu      sync.Mutex
	history document[telemetry.History]
}

// Open reads nothing yet. dir outlives a reboot, and runDir need not.
func Open(dir, runDir string) *Store {
	return &Store{
		dir: dir, runDir: runDir, state: newDocument[storedState]("state", dir, runDir),
		observed: newDocument[gate.Observed]("observed", dir, runDir), history: newDocument[telemetry.History]("history", dir, runDir),
	}
}

// Files lists the files whose change calls for another Load.
func (s *Store) Files() []string {
	return []string{s.state.path, s.state.overflow, s.requestFile(), s.observedStartFile()}
}

// Load reads the gate's state.
func (s *Store) Load() gate.State {
	s.load()
	return s.State()
}

// State is the gate's state as last read or written.
func (s *Store) State() gate.State { return s.state.value.State }

// Check warns of a file from a later version.
func (s *Store) Check() check.Check {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.history.load()
	return check.NewSet(s.state.check(nil), s.history.check(nil)).Get(check.Agent)
}

// Update changes the gate's state, unless another process has changed it since Load, or has the lock.
// With force it goes on without the lock: a frozen daemon must not keep kubelet from starting.
func (s *Store) Update(force bool, change func(gate.State) gate.State) (updated bool, fault check.Check) {
	unlock, err := hostfs.Lock(filepath.Join(s.runDir, "state.lock"), LockWait)
	defer unlock()
	if (errors.Is(err, hostfs.ErrLocked) && !force) || s.load() {
		return false, check.Check{}
	}
	return true, s.state.check(errors.Join(unlessLocked(err), s.save(change(s.State()))))
}

func unlessLocked(err error) error {
	if errors.Is(err, hostfs.ErrLocked) {
		return nil
	}
	return err
}

// History reads the history.
func (s *Store) History() telemetry.History {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.history.load()
	return s.history.value
}

// UpdateHistory may call change twice: it takes the lock only if there is something to write.
func (s *Store) UpdateHistory(change func(*telemetry.History)) (changed bool, fault check.Check) {
	next := func() telemetry.History {
		s.history.load()
		h := slices.Clone(s.history.value)
		change(&h)
		return h
	}
	s.mu.Lock()
	h := next()
	changed = !h.Equal(s.history.value)
	unsaved, fault := s.history.unsaved, s.history.check(nil)
	s.mu.Unlock()
	if !changed && !unsaved {
		return false, fault
	}

	unlock, err := hostfs.Lock(filepath.Join(s.runDir, "history.lock"), historyLockWait)
	defer unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	return changed, s.history.check(errors.Join(unlessLocked(err), s.history.save(next())))
}

// LockDaemon makes this process the only daemon.
func (s *Store) LockDaemon() (unlock func(), err error) {
	return hostfs.Lock(filepath.Join(s.runDir, "daemon.lock"), LockWait)
}
