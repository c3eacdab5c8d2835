package doctor

import (
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"nodegate/internal/hostfs"
	"nodegate/internal/lazy"
)

// hungProcess is the zero value if none was found.
type hungProcess struct {
	pid  int
	what string
}

var (
	runtimeDaemon = lazy.Regexp(`^(containerd|crio|cri-dockerd)$`)
	// containerHelper runs for as long as its container does.
	containerHelper = lazy.Regexp(`^(containerd-shim|conmon|runc|crun|runsc)`)
)

// findHung looks for what a pod may be waiting on where there is no error: a shim that is stopped, or a program that the runtime has
// called long ago, such as a CNI plugin. Of several, it takes the newest, which the others have probably called.
func findHung(root hostfs.Root, now time.Time) (hung hungProcess) {
	stats := map[int]procfs.ProcStat{}
	for _, process := range root.ProcessesLike(func(string) bool { return true }) {
		if stat, err := process.Stat(); err == nil {
			stats[stat.PID] = stat
		}
	}
	calledByRuntime := func(s procfs.ProcStat) bool {
		callers := []string{stats[s.PPID].Comm, stats[stats[s.PPID].PPID].Comm}
		return !slices.ContainsFunc(append(callers, s.Comm), containerHelper().MatchString) && slices.ContainsFunc(callers, runtimeDaemon().MatchString)
	}
	var newest uint64
	for _, s := range stats {
		started, _ := s.StartTime()
		var state string
		switch age := now.Sub(time.Unix(int64(started), 0)); {
		case s.Starttime < newest || (s.Starttime == newest && s.PID < hung.pid) || age < sandboxSetUp:
			continue
		case containerHelper().MatchString(s.Comm) && s.State == "T":
			state = "has been stopped by a signal"
		case containerHelper().MatchString(s.Comm) && s.State == "D":
			state = "waits for a disk or a mount"
		case calledByRuntime(s) && s.State != "Z":
			state = fmt.Sprintf("was called by the runtime %s ago, and has not returned", age.Round(time.Second))
		default:
			continue
		}
		newest, hung = s.Starttime, hungProcess{s.PID, fmt.Sprintf("%s (process %d) %s", s.Comm, s.PID, state)}
	}
	return hung
}
