package kubeadm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

const (
	kubeletUnit = "kubelet.service"
	daemonUnit  = "nodegate.service"
	standbyUnit = "nodegate-standby.service"
)

// Unit is how systemd starts kubelet. Command is empty if kubelet is not installed.
type Unit struct {
	Command                   []string
	PreCommands, PostCommands [][]string
	// Environment is the manager's and then the unit's, as NAME=value.
	Environment []string
	EnvFiles    []string
	// Unset has names, or whole assignments.
	Unset []string
}

// Systemd is what the platform needs of the service manager.
type Systemd interface {
	Kubelet(ctx context.Context) (Unit, error)
	// Start and Restart return when the job is done.
	Start(ctx context.Context, unit string) error
	Restart(ctx context.Context, unit string) error
}

// DBus is the real Systemd. It connects for each call, so that a restart of the bus or of systemd costs nothing.
type DBus struct{}

const (
	queryTimeout = 5 * time.Second
	jobTimeout   = 10 * time.Second
)

// Kubelet implements Systemd.
func (DBus) Kubelet(ctx context.Context) (Unit, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	conn, err := systemd.NewWithContext(ctx)
	if err != nil {
		return Unit{}, err
	}
	defer conn.Close()

	type command struct {
		Path                             string
		Args                             []string
		IgnoreFailure                    bool
		Start, StartMono, Exit, ExitMono uint64
		PID                              uint32
		Code, Status                     int32
	}
	type envFile struct {
		Path     string
		Optional bool
	}
	start, startErr := property[[]command](ctx, conn, "ExecStart")
	pre, preErr := property[[]command](ctx, conn, "ExecStartPre")
	post, postErr := property[[]command](ctx, conn, "ExecStartPost")
	files, filesErr := property[[]envFile](ctx, conn, "EnvironmentFiles")
	own, ownErr := property[[]string](ctx, conn, "Environment")
	unset, unsetErr := property[[]string](ctx, conn, "UnsetEnvironment")

	unit := Unit{Unset: unset}
	if inherited, err := conn.GetManagerProperty("Environment"); err == nil {
		_ = json.Unmarshal([]byte(inherited), &unit.Environment) // a list of strings is printed as JSON would be
	}
	unit.Environment = append(unit.Environment, own...)
	for _, c := range start {
		unit.Command = append(unit.Command, c.Args...)
	}
	for _, c := range pre {
		unit.PreCommands = append(unit.PreCommands, c.Args)
	}
	for _, c := range post {
		unit.PostCommands = append(unit.PostCommands, c.Args)
	}
	for _, file := range files {
		unit.EnvFiles = append(unit.EnvFiles, file.Path)
	}
	return unit, errors.Join(startErr, preErr, postErr, filesErr, ownErr, unsetErr)
}

func property[T any](ctx context.Context, conn *systemd.Conn, name string) (value T, err error) {
	p, err := conn.GetServicePropertyContext(ctx, kubeletUnit, name)
	if err == nil {
		err = dbus.Store([]any{p.Value.Value()}, &value)
	}
	return value, err
}

// Start implements Systemd.
func (DBus) Start(ctx context.Context, unit string) error {
	return runJob(ctx, unit, (*systemd.Conn).StartUnitContext)
}

// Stop implements latch.Units.
func (DBus) Stop(ctx context.Context, unit string) error {
	return runJob(ctx, unit, (*systemd.Conn).StopUnitContext)
}

// Run implements latch.Units.
func (DBus) Run(ctx context.Context, unit string, command ...string) error {
	return runJob(ctx, unit, func(conn *systemd.Conn, ctx context.Context, unit, mode string, done chan<- string) (int, error) {
		_ = conn.ResetFailedUnitContext(ctx, unit) // an earlier failure keeps the name taken
		return conn.StartTransientUnitContext(ctx, unit, mode, []systemd.Property{systemd.PropType("oneshot"), systemd.PropExecStart(command, false)}, done)
	})
}

// Restart implements Systemd. A unit that someone has stopped stays stopped.
func (DBus) Restart(ctx context.Context, unit string) error {
	return runJob(ctx, unit, (*systemd.Conn).TryRestartUnitContext)
}

func runJob(ctx context.Context, unit string, queue func(*systemd.Conn, context.Context, string, string, chan<- string) (int, error)) error {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	conn, err := systemd.NewWithContext(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	done := make(chan string, 1)
	if _, err := queue(conn, ctx, unit, "replace", done); err != nil {
		return fmt.Errorf("%s: %w", unit, err)
	}
	select {
	case result := <-done:
		if result != "done" {
			return fmt.Errorf("%s: its job ended as %q", unit, result)
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s: %w", unit, ctx.Err())
	}
}
