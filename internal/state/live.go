package state

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/health"
	"nodegate/internal/telemetry"
)

// Heartbeat is the longest that a running loop goes without a pass. It is well inside the unit's watchdog.
const Heartbeat = 10 * time.Second

// Live is what a running loop shows to other processes.
type Live struct {
	PID     int              `json:"pid"`
	Updated clock.Instant    `json:"updated"`
	Status  telemetry.Status `json:"status"`
	// Window has the daemon's probes so far, so that `wait` need not start a window afresh.
	Window health.Window `json:"window"`
	// Evidence has the probes of `wait`, by check, so that the daemon need not make any meanwhile.
	Evidence map[check.Name]health.Evidence `json:"evidence,omitempty"`
	// ClaimedEndpoint is where the Machine that has claimed this host will have it join.
	ClaimedEndpoint string `json:"claimedEndpoint,omitempty"`
}

// LiveFile is where one process shows its Live. Anyone may read it.
type LiveFile string

// DaemonFile is the LiveFile of the daemon.
func (s *Store) DaemonFile() LiveFile { return LiveFile(filepath.Join(s.runDir, "daemon.json")) }

// WaiterFile is the LiveFile of `wait`.
func (s *Store) WaiterFile() LiveFile { return LiveFile(filepath.Join(s.runDir, "waiter.json")) }

// Read also reports whether the process that wrote the file is still at work. If it is not, Live is zero.
func (f LiveFile) Read(now clock.Instant) (live Live, running bool) {
	live = readFile[Live](string(f))
	if live.PID <= 0 || live.Updated.Boot != now.Boot || now.Sub(live.Updated) > 3*Heartbeat ||
		errors.Is(syscall.Kill(live.PID, 0), syscall.ESRCH) {
		return Live{}, false
	}
	return live, true
}

// Write replaces the file.
func (f LiveFile) Write(live Live) error { return writeFile(string(f), live) }

// Remove is for a process that is ending. If it fails, Read still sees that the process is gone.
func (f LiveFile) Remove() { _ = os.Remove(string(f)) }
