package state

import (
	"path/filepath"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
)

// UpdateObserved changes the state of observe mode. Only the daemon writes this state, so there is no lock.
func (s *Store) UpdateObserved(change func(gate.Observed) gate.Observed) check.Check {
	s.observed.load()
	return s.observed.check(s.observed.save(change(s.observed.value)))
}

// Observed is the state of observe mode, as last written.
func (s *Store) Observed() gate.Observed { return s.observed.value }

// observedStartFile tells the daemon that another process has let a joining kubelet through.
func (s *Store) observedStartFile() string { return filepath.Join(s.runDir, "observed-start.json") }

// ObservedStart is the zero value if no joining kubelet has been let through since the boot.
func (s *Store) ObservedStart() gate.ObservedStart {
	return readFile[gate.ObservedStart](s.observedStartFile())
}

// NoteObservedStart keeps the first start of each join.
func (s *Store) NoteObservedStart(start gate.ObservedStart) error {
	if s.ObservedStart().Join == start.Join {
		return nil
	}
	return writeFile(s.observedStartFile(), start)
}

// ObserveMarker is an empty file that exists while the last valid config had `hold.mode: observe`.
// It matters while the config does not load, and to kubelet's drop-in while the program does not run.
func (s *Store) ObserveMarker(observe bool) hostfs.Marker {
	return hostfs.Marker{Path: filepath.Join(s.dir, "observe"), Absent: !observe}
}

// LastMode is the hold.mode that the marker stands for.
func (s *Store) LastMode() string {
	if hostfs.Root("/").Exists(s.ObserveMarker(true).Path) {
		return config.ModeObserve
	}
	return config.ModeEnforce
}
