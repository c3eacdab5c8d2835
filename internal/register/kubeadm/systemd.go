package kubeadm

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"

	"nodegate/internal/unit"
)

const (
	kubeletUnit = unit.Kubelet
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

const jobTimeout = 10 * time.Second

// Kubelet implements Systemd.
func (DBus) Kubelet(ctx context.Context) (u Unit, err error) {
	type command struct {
		Path                             string
		Args                             []string
		IgnoreFailure                    bool
		Start, StartMono, Exit, ExitMono uint64
		PID                              uint32
		Code, Status                     int32
	}
	err = unit.Read(ctx, unit.Kubelet, func(q *unit.Query) {
		commands := func(property string) (lines [][]string) {
			for _, c := range unit.ServiceProperty[[]command](q, property) {
				lines = append(lines, c.Args)
			}
			return lines
		}
		u.Command, u.PreCommands, u.PostCommands = slices.Concat(commands("ExecStart")...), commands("ExecStartPre"), commands("ExecStartPost")
		if inherited, err := q.Conn.GetManagerProperty("Environment"); err == nil {
			_ = json.Unmarshal([]byte(inherited), &u.Environment) // a list of strings is printed as JSON would be
		}
		u.Environment = append(u.Environment, unit.ServiceProperty[[]string](q, "Environment")...)
		u.Unset = unit.ServiceProperty[[]string](q, "UnsetEnvironment")
		for _, file := range unit.ServiceProperty[[]unit.EnvFile](q, "EnvironmentFiles") {
			u.EnvFiles = append(u.EnvFiles, file.Path)
		}
	})
	return u, err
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
