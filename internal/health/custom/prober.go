package custom

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/cni"
	"nodegate/internal/config"
	"nodegate/internal/doctor/redact"
	"nodegate/internal/hostfs"
)

// Host is what the checks need of the host.
type Host struct {
	Root hostfs.Root
	// RunDir has the output of a command while it runs.
	RunDir string
	// Units is nil where the host is out of sight.
	Units Units
	// InContainer runs no command.
	InContainer bool
	Pods        cni.Pods
}

// Units is unit.Jobs.
type Units interface {
	ActiveState(ctx context.Context, name string) (string, error)
	ClockSynchronized(ctx context.Context) (bool, error)
	RunConfined(ctx context.Context, unit string, limit time.Duration, command ...string) error
}

// prober makes one check. It is not for concurrent use.
type prober struct {
	Host
	config.Check
	node func() Node
	// unanswered is a run that has outlasted its timeout, as on a dead mount. No other run begins until it has ended.
	unanswered chan check.Check
	pods       podWatch
	secrets    *redact.Redactor
}

func pass(format string, args ...any) check.Check { return check.Pass(check.Custom, format, args...) }

func fail(format string, args ...any) check.Check {
	return check.Fail(check.CheckFailing, format, args...)
}

// failOn tells a fault from what the agent may not see, which is no evidence.
func failOn(err error) check.Check {
	if errors.Is(err, fs.ErrPermission) {
		return check.Warn(check.CheckNotVisible, "it cannot be checked from here: %v", err)
	}
	return fail("%v", err)
}

// probe makes one run.
func (p *prober) probe(ctx context.Context) check.Check {
	switch needsHost := slices.Contains([]config.Kind{config.Mount, config.Unit, config.Command, config.File}, p.Kind); {
	case (needsHost && p.Units == nil) || (p.Kind == config.Command && p.InContainer):
		return check.Warn(check.CheckNotVisible, "a %s check cannot be made from this container", p.Kind)
	case p.Kind == config.Command: // systemd keeps its timeout
		return p.command(ctx)
	case p.Kind == config.File && !p.InContainer && hiddenFromDaemon().MatchString(p.Value):
		return p.hiddenFile(ctx)
	case p.Kind == config.Pod:
		p.pods.follow(ctx, p.node().Client, p.Check)
	}
	if p.unanswered == nil || len(p.unanswered) > 0 {
		answer := make(chan check.Check, 1)
		p.unanswered = answer
		go func() {
			ctx, cancel := context.WithTimeout(ctx, p.Timeout)
			defer cancel()
			answer <- p.look(ctx)
		}()
	}
	select {
	case result := <-p.unanswered:
		p.unanswered = nil
		return result
	case <-time.After(p.Timeout + heldInterval/10):
	case <-ctx.Done():
	}
	return check.Fail(check.CheckUnknown, "it has had no answer within %s", p.Timeout)
}
