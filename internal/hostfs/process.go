package hostfs

import (
	"strings"

	"github.com/prometheus/procfs"
)

// Process is an entry of the host's /proc. A process that has ended has no name and no arguments.
type Process struct{ procfs.Proc }

// Process returns the process with that PID, whether or not it exists.
func (r Root) Process(pid int) Process {
	proc, _ := procfs.NewFS(r.Path("/proc"))
	p, _ := proc.Proc(pid)
	p.PID = pid // never 0 after an error, since a signal to PID 0 goes to the agent's own process group
	return Process{p}
}

// Processes lists the processes with that name.
func (r Root) Processes(name string) []Process {
	return r.ProcessesLike(func(other string) bool { return other == name })
}

// ProcessesLike lists the processes whose name matches.
func (r Root) ProcessesLike(matches func(name string) bool) (found []Process) {
	proc, _ := procfs.NewFS(r.Path("/proc"))
	all, _ := proc.AllProcs() // empty if the host has no /proc
	for _, p := range all {
		if comm, _ := p.Comm(); matches(comm) {
			found = append(found, Process{p})
		}
	}
	return found
}

// Nested reports whether the process is in a container with PIDs of its own, such as a node of kind, and so is not this host's.
func (p Process) Nested() bool {
	status, _ := p.NewStatus()
	return len(status.NSpids) > 1
}

// Args is the command line, which begins with the program.
func (p Process) Args() []string {
	args, _ := p.CmdLine()
	return args
}

// Env makes a map of NAME=value assignments. The last assignment to a name wins.
func Env(assignments []string) map[string]string {
	env := map[string]string{}
	for _, assignment := range assignments {
		if name, value, assigns := strings.Cut(assignment, "="); assigns {
			env[name] = value
		}
	}
	return env
}
