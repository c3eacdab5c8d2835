package latch

import (
	"context"
	"fmt"
	"time"

	"nodegate/internal/unit"
)

// Units is unit.Jobs.
type Units interface {
	Start(ctx context.Context, unit string) error
	Stop(ctx context.Context, unit string) error
	Run(ctx context.Context, unit string, command ...string) error
	RunAfter(ctx context.Context, timer string, delay time.Duration, command ...string) error
}

// Timer keeps the latch's limit without the agent.
type Timer interface {
	Units
	// file says where the latch is, and when it expires. It lasts as long as the latch would.
	file() string
	// prepare makes sure that something is there to remove the latch when CNI works.
	prepare(ctx context.Context) error
	// start makes the limit apply, and stop ends a limit that start has set.
	start(ctx context.Context, latch string, expires time.Time) error
	stop(ctx context.Context, expires time.Time)
}

// Guard is the package's nodegate-guard.service, which needs only a shell to remove the latch.
type Guard struct{ Units }

func (Guard) file() string { return "/var/lib/nodegate/latch.env" }

func (g Guard) prepare(ctx context.Context) error { return g.Start(ctx, unit.Daemon) }

// start does nothing to a guard that is running, which reads the file each second.
func (g Guard) start(ctx context.Context, _ string, _ time.Time) error {
	return g.Start(ctx, unit.Guard)
}

// stop leaves the guard running, since it has the rest of the hold to see to.
func (Guard) stop(context.Context, time.Time) {}

// Transient is a timer that runs the host's rm. It is for Bottlerocket, which has no shell, takes no unit file,
// and keeps its CNI configs on a tmpfs: a reboot takes the latch away with the timer.
type Transient struct{ Units }

func (Transient) file() string { return "/run/nodegate-latch.env" }

func (Transient) unit(expires time.Time) string {
	return fmt.Sprintf("nodegate-latch-%d.timer", expires.Unix())
}

// prepare has nothing to do, since the process that places the latch keeps running.
func (Transient) prepare(context.Context) error { return nil }

func (t Transient) stop(ctx context.Context, expires time.Time) { _ = t.Stop(ctx, t.unit(expires)) }

func (t Transient) start(ctx context.Context, latch string, expires time.Time) error {
	return t.RunAfter(ctx, t.unit(expires), min(Limit, time.Until(expires)), "/usr/bin/rm", "-f", latch, latch+renamed, t.file())
}
