package hostfs

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Process is an entry of the host's /proc. One that has ended has no name and no arguments.
type Process struct {
	dir string
	PID int
}

// Process does not look whether there is one.
func (r Root) Process(pid int) Process { return Process{r.Path("/proc"), pid} }

// Processes lists those of that name.
func (r Root) Processes(name string) (found []Process) {
	dir := r.Path("/proc")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && (Process{dir, pid}).Read("comm") == name {
			found = append(found, Process{dir, pid})
		}
	}
	return found
}

// Path is where one of its files is to be found.
func (p Process) Path(file string) string { return filepath.Join(p.dir, strconv.Itoa(p.PID), file) }

// Read is empty if the file cannot be read.
func (p Process) Read(file string) string {
	line, _ := Root("/").Line(p.Path(file))
	return line
}

// Args begin with the program.
func (p Process) Args() []string { return strings.Split(p.Read("cmdline"), "\x00") }

// Parent has the PID 0 if it is not known.
func (p Process) Parent() Process {
	parent := Process{dir: p.dir}
	if fields := strings.Fields(p.Read("stat")); len(fields) > 3 { // pid (name) state parent ...
		parent.PID, _ = strconv.Atoi(fields[3])
	}
	return parent
}

// Env makes a map of NAME=value assignments. The last of a name counts.
func Env(assignments []string) map[string]string {
	env := map[string]string{}
	for _, assignment := range assignments {
		if name, value, assigns := strings.Cut(assignment, "="); assigns {
			env[name] = value
		}
	}
	return env
}
