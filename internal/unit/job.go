package unit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

const jobTimeout = 10 * time.Second

// Jobs starts and stops units. Each call connects anew, and returns when its job is done.
type Jobs struct{}

// Start starts a unit.
func (Jobs) Start(ctx context.Context, unit string) error {
	return runJob(ctx, unit, (*systemd.Conn).StartUnitContext)
}

// Stop stops a unit.
func (Jobs) Stop(ctx context.Context, unit string) error {
	return runJob(ctx, unit, (*systemd.Conn).StopUnitContext)
}

// Restart restarts a unit. A unit that someone has stopped stays stopped.
func (Jobs) Restart(ctx context.Context, unit string) error {
	return runJob(ctx, unit, (*systemd.Conn).TryRestartUnitContext)
}

// Run runs a command as a transient service, and so outside the caller's sandbox.
func (Jobs) Run(ctx context.Context, unit string, command ...string) error {
	return runJob(ctx, unit, func(conn *systemd.Conn, ctx context.Context, unit, mode string, done chan<- string) (int, error) {
		_ = conn.ResetFailedUnitContext(ctx, unit) // an earlier failure keeps the name taken
		return conn.StartTransientUnitContext(ctx, unit, mode, oneShot(command), done)
	})
}

// RunAfter starts a transient timer, which runs a command once unless it is stopped first.
func (Jobs) RunAfter(ctx context.Context, timer string, delay time.Duration, command ...string) error {
	properties := []systemd.Property{
		{Name: "OnActiveSec", Value: dbus.MakeVariant(uint64(max(1, delay.Microseconds())))},
		{Name: "AccuracyUSec", Value: dbus.MakeVariant(uint64(time.Second.Microseconds()))},
		{Name: "RemainAfterElapse", Value: dbus.MakeVariant(false)},
		{Name: "IgnoreOnIsolate", Value: dbus.MakeVariant(true)}, // Bottlerocket boots by isolating one target after another
	}
	service := systemd.PropertyCollection{Name: strings.TrimSuffix(timer, ".timer") + ".service", Properties: oneShot(command)}
	return runJob(ctx, timer, func(conn *systemd.Conn, ctx context.Context, unit, mode string, done chan<- string) (int, error) {
		return conn.StartTransientUnitAux(ctx, unit, mode, properties, []systemd.PropertyCollection{service}, done)
	})
}

func oneShot(command []string) []systemd.Property {
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = strings.ReplaceAll(word, "$", "$$") // systemd would expand a variable
	}
	return []systemd.Property{systemd.PropType("oneshot"), systemd.PropExecStart(words, false)}
}

// RunConfined is Run for a command that may hang or fork. It and all that it has started are killed when it ends, or at limit.
// The error is ErrRunning while a unit of that name is still there.
func (Jobs) RunConfined(ctx context.Context, unit string, limit time.Duration, command ...string) error {
	const maxTasks, notice = 256, 5
	properties := append(oneShot(command),
		systemd.Property{Name: "TimeoutStartUSec", Value: dbus.MakeVariant(uint64(limit.Microseconds()))},
		systemd.Property{Name: "KillSignal", Value: dbus.MakeVariant(int32(syscall.SIGKILL))},
		systemd.Property{Name: "TasksMax", Value: dbus.MakeVariant(uint64(maxTasks))},
		systemd.Property{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
		systemd.Property{Name: "DefaultDependencies", Value: dbus.MakeVariant(false)},
		systemd.Property{Name: "IgnoreSIGPIPE", Value: dbus.MakeVariant(false)},
		systemd.Property{Name: "LogLevelMax", Value: dbus.MakeVariant(int32(notice))}) // or systemd logs each run
	ctx, cancel := context.WithTimeout(ctx, limit+jobTimeout)
	defer cancel()
	err := awaitJob(ctx, unit, func(conn *systemd.Conn, ctx context.Context, unit, mode string, done chan<- string) (int, error) {
		return conn.StartTransientUnitContext(ctx, unit, mode, properties, done)
	})
	if refusal, _ := errors.AsType[dbus.Error](err); refusal.Name == "org.freedesktop.systemd1.UnitExists" {
		return ErrRunning
	}
	return err
}

// ErrRunning says that an earlier run has not ended.
var ErrRunning = errors.New("its last run has not ended")

type queueFunc func(conn *systemd.Conn, ctx context.Context, unit, mode string, done chan<- string) (int, error)

func runJob(ctx context.Context, unit string, queue queueFunc) error {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	return awaitJob(ctx, unit, queue)
}

func awaitJob(ctx context.Context, unit string, queue queueFunc) error {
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
