package latch

import (
	"context"
	"errors"
	"fmt"
	"time"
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
	// unit is the one that keeps that limit.
	unit(expires time.Time) string
	// startAgent makes sure that something is there to remove the latch when CNI works.
	startAgent(ctx context.Context) error
	start(ctx context.Context, latch string, expires time.Time) error
}

// Service is the package's nodegate-latch.service, which needs only a shell. It also removes the latch when it is stopped.
type Service struct{ Units }

const serviceUnit = "nodegate-latch.service"

func (Service) file() string { return "/var/lib/nodegate/latch.env" }

func (Service) unit(time.Time) string { return serviceUnit }

func (s Service) startAgent(ctx context.Context) error {
	if s.Start(ctx, "nodegate.service") != nil && s.Start(ctx, "nodegate-standby.service") != nil {
		return errors.New("neither the daemon nor the standby starts")
	}
	return nil
}

func (s Service) start(ctx context.Context, _ string, _ time.Time) error {
	return s.Start(ctx, serviceUnit)
}

// Transient is a timer that runs the host's rm. It is for Bottlerocket, which has no shell, takes no unit file,
// and keeps its CNI configs on a tmpfs: a reboot takes the latch away with the timer.
type Transient struct{ Units }

func (Transient) file() string { return "/run/nodegate-latch.env" }

func (Transient) unit(expires time.Time) string {
	return fmt.Sprintf("nodegate-latch-%d.timer", expires.Unix())
}

// startAgent has nothing to do, since the process that places the latch keeps running.
func (Transient) startAgent(context.Context) error { return nil }

func (t Transient) start(ctx context.Context, latch string, expires time.Time) error {
	return t.RunAfter(ctx, t.unit(expires), min(Limit, time.Until(expires)), "/usr/bin/rm", "-f", latch, latch+renamed, t.file())
}
