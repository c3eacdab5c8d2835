package kubeadm

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"nodegate/internal/hostfs"
)

// process is an entry of /proc. One that has ended has no name and no arguments.
type process struct {
	root hostfs.Root
	pid  int
}

func processes(root hostfs.Root, name string) (found []process) {
	entries, _ := os.ReadDir(root.Path("/proc"))
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && (process{root, pid}).read("comm") == name {
			found = append(found, process{root, pid})
		}
	}
	return found
}

func (p process) read(file string) string {
	line, _ := p.root.Line(fmt.Sprintf("/proc/%d/%s", p.pid, file))
	return line
}

func (p process) args() []string { return strings.Split(p.read("cmdline"), "\x00") }

func (p process) parent() process {
	var pid int
	if fields := strings.Fields(p.read("stat")); len(fields) > 3 { // pid (name) state parent ...
		pid, _ = strconv.Atoi(fields[3])
	}
	return process{p.root, pid}
}

func (p process) joins() bool {
	return p.read("comm") == "kubeadm" && slices.ContainsFunc(p.args(), func(arg string) bool { return arg == "join" || arg == "init" })
}

// tell writes to the process's standard error, for an operator who has run it. The journal's socket cannot be opened, and has the line anyway.
func (p process) tell(line string) {
	if stderr, err := os.OpenFile(p.root.Path(fmt.Sprintf("/proc/%d/fd/2", p.pid)), os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0); err == nil {
		_ = stderr.SetWriteDeadline(time.Now().Add(100 * time.Millisecond)) // only a pipe that is full can block
		fmt.Fprintln(stderr, line)
		_ = stderr.Close()
	}
}

func (p process) end() error {
	if err := syscall.Kill(p.pid, syscall.SIGTERM); !errors.Is(err, syscall.ESRCH) {
		return err
	}
	return nil
}
