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
// kubelet's drop-in looks for it too.
type ObserveMarker string

// ObserveMarkerIn returns the ObserveMarker of a state directory.
func ObserveMarkerIn(dir string) ObserveMarker { return ObserveMarker(filepath.Join(dir, "observe")) }

// Mode is observe if the marker exists, and otherwise enforce.
func (m ObserveMarker) Mode() string {
	if hostfs.Root("/").Exists(string(m)) {
		return config.ModeObserve
	}
	return config.ModeEnforce
}

// Marker is the file for that mode. The file matters only while the config does not load, or the program does not run.
func (m ObserveMarker) Marker(observe bool) hostfs.Marker {
	return hostfs.Marker{Path: string(m), Absent: !observe}
}
