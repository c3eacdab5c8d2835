// Package latch keeps containerd's network uninitialized, and so a new Node NotReady, with a CNI config that does not load.
//
// The time limit is not the agent's to keep. A unit of systemd removes the latch at its limit, and no latch is written unless that unit runs.
package latch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/lazy"
)

const (
	// Name sorts ahead of any CNI's config. Multus and Istio, which wrap the first config, pass over a .json file.
	Name = "00-00-nodegate.json"
	// Limit is below the 5 minutes of NotReady after which a MachineHealthCheck commonly replaces a machine.
	Limit = 4 * time.Minute

	defaultDir = "/etc/cni/net.d"
	// renamed is what Cilium's exclusive mode adds to the name of every other config.
	renamed = ".cilium_bak"
	// timerFormat is sourced by a unit's shell, which may be of another version than the agent.
	timerFormat = "VERSION=1\nLATCH=%s\nEXPIRES=%d\nLIMIT=%d\n"
)

// content has no name, type or plugins.
const content = `{
  "what": "This is nodegate's latch. It is not a CNI config, and it is meant not to load.",
  "why": "It keeps this new Node NotReady, and pods off it, until the real CNI works. 'nodegate status' says what is missing.",
  "until": "It is removed when CNI works, and otherwise %s.",
  "remove": "Run 'nodegate release' to end the hold, or just delete this file. Once kubelet has joined, it is not put back."
}
`

var shellSafe = lazy.Regexp(`^[\w./@+-]+$`)

// Latch is one host's latch.
type Latch struct {
	Root hostfs.Root
	// Dir is the runtime's CNI directory, if that is known.
	Dir   string
	Timer Timer
}

// Status is the latch at one moment.
type Status struct {
	State   gate.LatchState
	Path    string
	Expires time.Time
}

// Status also finds a latch that has no timer, because the latch was copied or restored, or the timer's file is lost.
func (l Latch) Status() Status {
	var s Status
	var expires, limit int64
	timer, err := l.Root.Read(l.Timer.file())
	_, _ = fmt.Sscanf(string(timer), timerFormat, &s.Path, &expires, &limit)
	s.Expires = time.Unix(expires, 0)
	if s.Path != "" && l.Root.Exists(s.Path) {
		s.State = gate.Latched
		return s
	}
	if err == nil {
		s.State = gate.LatchStray
	}
	s.Path = cmp.Or(s.Path, filepath.Join(defaultDir, Name))
	for _, dir := range []string{defaultDir, l.Dir} {
		if path := filepath.Join(dir, Name); dir != "" && l.Root.Exists(path) {
			s.State, s.Path = gate.LatchStray, path
		}
	}
	return s
}

// Place puts the latch into Dir, in place of any latch that is there. The policy says when it is to go.
func (l Latch) Place(ctx context.Context, policy gate.Policy) error {
	path, limit := filepath.Join(l.Dir, Name), min(Limit, policy.Timeout)
	until := "after " + limit.String()
	if policy.FailOnTimeout {
		limit, until = Limit, "within "+Limit.String()+" of nodegate being stopped, since hold.onTimeout is fail"
	}
	if !shellSafe().MatchString(path) {
		return fmt.Errorf("the timer cannot take the path %q", path)
	}
	if err := l.Timer.prepare(ctx); err != nil {
		return err
	}
	if l.Status().State != gate.NoLatch {
		_ = l.Remove(ctx)
	}
	expires, err := l.writeLimit(path, limit)
	if err == nil {
		err = l.Timer.start(ctx, path, expires)
	}
	if err == nil {
		err = os.MkdirAll(l.Root.Path(l.Dir), 0o755)
	}
	if err == nil {
		err = l.write(path, until)
	}
	if err != nil {
		_ = l.Remove(ctx)
	}
	return err
}

// write writes in place, because containerd reloads when a file is written, but not when a file is moved there.
// Pods can write to that directory, so it follows no symlink.
func (l Latch) write(path, until string) error {
	_ = os.Remove(l.Root.Entry(path)) // there is seldom anything to remove
	file, err := os.OpenFile(l.Root.Entry(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, content, until)
	return errors.Join(err, file.Close())
}

// writeLimit waits for the disk, so that no latch outlives a loss of power without its limit.
func (l Latch) writeLimit(path string, limit time.Duration) (expires time.Time, err error) {
	expires, file := time.Now().Add(limit).Round(time.Second), l.Root.Entry(l.Timer.file())
	text := fmt.Appendf(nil, timerFormat, path, expires.Unix(), int64(limit.Seconds()))
	return expires, hostfs.Save(file, text, 0o644)
}

// Renew keeps the latch for as long as it is called, and for at most Limit after that.
func (l Latch) Renew(ctx context.Context) error {
	s := l.Status()
	if s.State != gate.Latched || time.Until(s.Expires) >= Limit/2 {
		return nil
	}
	expires, err := l.writeLimit(s.Path, Limit)
	if err == nil {
		err = l.Timer.start(ctx, s.Path, expires)
	}
	if err == nil {
		l.Timer.stop(ctx, s.Expires)
	}
	return err
}

// Remove takes away the latch and its timer. The daemon may not write to the CNI directory, and has systemd do it.
func (l Latch) Remove(ctx context.Context) error {
	s := l.Status()
	_ = os.Remove(l.Root.Entry(s.Path))
	_ = os.Remove(l.Root.Entry(s.Path + renamed))
	if l.Root.Exists(s.Path) || l.Root.Exists(s.Path+renamed) {
		if err := l.Timer.Run(ctx, "nodegate-unlatch.service", "/bin/rm", "-f", s.Path, s.Path+renamed); err != nil {
			return err
		}
	}
	l.Timer.stop(ctx, s.Expires)
	_ = os.Remove(l.Root.Entry(l.Timer.file()))
	return nil
}
