// Package unit asks systemd how a unit is doing and what it has logged, and starts and stops it.
package unit

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"
)

// The units of kubelet, on every platform, and of the package.
const (
	Kubelet = "kubelet.service"
	Daemon  = "nodegate.service"
	Guard   = "nodegate-guard.service"
)

const queryTimeout = 5 * time.Second

// Phase is where a service is in its life.
type Phase int

// The phases. The zero value is for a service that systemd could not be asked about.
const (
	_ Phase = iota
	Absent
	Masked
	Stopped
	// Queued means that its start waits for other units.
	Queued
	// Starting means that its ExecStartPre steps are running.
	Starting
	Running
	// Exited means that its latest run or start has ended without being asked to.
	Exited
)

// State is a service at one moment.
type State struct {
	Phase Phase
	// Age is how long it has been starting, or running.
	Age time.Duration
	// Restarts counts systemd's automatic restarts since the service was last started on request.
	Restarts int
	// Invocation identifies the present or latest run in the journal.
	Invocation string
}

// AskFunc asks for a service's state.
type AskFunc func(ctx context.Context, name string) (State, error)

// Query reads properties over one connection, and keeps the errors for the end.
type Query struct {
	Conn *systemd.Conn
	ctx  context.Context
	name string
	err  error
}

// Read connects anew each time, so that a restart of the bus or of systemd costs nothing.
func Read(ctx context.Context, name string, read func(*Query)) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	conn, err := systemd.NewWithContext(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	q := &Query{Conn: conn, ctx: ctx, name: name}
	read(q)
	return q.err
}

// ServiceProperty reads a property that only services have.
func ServiceProperty[T any](q *Query, name string) T {
	return property[T](q, q.Conn.GetServicePropertyContext, name)
}

func unitProperty[T any](q *Query, name string) T {
	return property[T](q, q.Conn.GetUnitPropertyContext, name)
}

func property[T any](q *Query, get func(context.Context, string, string) (*systemd.Property, error), name string) (value T) {
	p, err := get(q.ctx, q.name, name)
	if err == nil {
		err = dbus.Store([]any{p.Value.Value()}, &value)
	}
	q.err = errors.Join(q.err, err)
	return value
}

// Ask is the real AskFunc.
func Ask(ctx context.Context, name string) (s State, err error) {
	type job struct {
		ID   uint32
		Path dbus.ObjectPath
	}
	err = Read(ctx, name, func(q *Query) {
		s.Restarts, s.Invocation = int(ServiceProperty[uint32](q, "NRestarts")), hex.EncodeToString(unitProperty[[]byte](q, "InvocationID"))
		switch step := unitProperty[string](q, "SubState"); {
		case step == "failed" || strings.Contains(step, "auto-restart"):
			s.Phase = Exited
		case step == "condition" || step == "start-pre":
			s.Phase, s.Age = Starting, since(unitProperty[uint64](q, "StateChangeTimestampMonotonic"))
		case step != "dead":
			s.Phase, s.Age = Running, since(ServiceProperty[uint64](q, "ExecMainStartTimestampMonotonic"))
		case unitProperty[job](q, "Job").ID != 0:
			s.Phase = Queued
		default:
			s.Phase = map[string]Phase{"loaded": Stopped, "not-found": Absent, "masked": Masked}[unitProperty[string](q, "LoadState")]
			s.Phase = cmp.Or(s.Phase, Exited) // its unit file does not load, and the journal says why
		}
	})
	if err != nil {
		return State{}, err
	}
	return s, nil
}

// ActiveState is what `systemctl is-active` prints, for a unit of any type, or else "not-found" or "masked".
func (Jobs) ActiveState(ctx context.Context, name string) (state string, err error) {
	err = Read(ctx, name, func(q *Query) {
		state = unitProperty[string](q, "ActiveState")
		if load := unitProperty[string](q, "LoadState"); state == "inactive" && load != "loaded" {
			state = load
		}
	})
	return state, err
}

// ClockSynchronized is what `timedatectl` says.
func (Jobs) ClockSynchronized(ctx context.Context) (synchronized bool, err error) {
	const timedated = "org.freedesktop.timedate1"
	bus, err := dbus.ConnectSystemBus(dbus.WithContext(ctx))
	if err != nil {
		return false, err
	}
	defer bus.Close()
	call := bus.Object(timedated, "/org/freedesktop/timedate1").CallWithContext(ctx, "org.freedesktop.DBus.Properties.Get", 0, timedated, "NTPSynchronized")
	err = call.Store(&synchronized)
	return synchronized, err
}

func since(microseconds uint64) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // it fails only for a clock that does not exist
	return time.Duration(now.Nano()) - time.Duration(microseconds)*time.Microsecond
}

// EnvFile is one of a service's EnvironmentFiles.
type EnvFile struct {
	Path     string
	Optional bool
}

// Files lists a service's unit file and drop-ins, and its environment files.
func Files(ctx context.Context, name string) (files []string, err error) {
	err = Read(ctx, name, func(q *Query) {
		if main := unitProperty[string](q, "FragmentPath"); main != "" {
			files = append(files, main)
		}
		files = append(files, unitProperty[[]string](q, "DropInPaths")...)
		for _, file := range ServiceProperty[[]EnvFile](q, "EnvironmentFiles") {
			files = append(files, file.Path)
		}
	})
	return files, err
}

// Runtime is the service behind a CRI socket.
func Runtime(socket string) string {
	switch {
	case strings.Contains(socket, "crio"):
		return "crio.service"
	case strings.Contains(socket, "cri-docker"):
		return "cri-docker.service"
	}
	return "containerd.service"
}
