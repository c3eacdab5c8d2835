package custom

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/fetch"
	"nodegate/internal/lazy"
)

// This file has the kinds that look at the host.

func (p *prober) look(ctx context.Context) check.Check {
	switch p.Kind {
	case config.TimeSynced:
		return p.timeSynced(ctx)
	case config.Mount:
		return p.mounted()
	case config.Unit:
		return p.active(ctx)
	case config.File:
		if _, err := p.Root.Stat(p.Value); errors.Is(err, fs.ErrNotExist) {
			return fail("%s does not exist", p.Value)
		} else if err != nil {
			return failOn(err)
		}
		return pass("%s exists", p.Value)
	case config.URL:
		server, _ := url.Parse(p.Value) // the config has parsed it; its path and query may hold a token
		if err := fetch.Healthy(ctx, p.Root, p.Value, p.CAFile, p.Timeout); err != nil {
			return fail("%s: %v", server.Host, err)
		}
		return pass("%s answers", server.Host)
	}
	return p.lookAtNode(ctx)
}

// timeSynced has timedatectl's rule: the kernel's estimate of the error reaches its limit unless a time service keeps resetting it.
// The daemon's sandbox keeps it from the clock, so it asks timedated.
func (p *prober) timeSynced(ctx context.Context) check.Check {
	const limit = 16 * time.Second
	var clock unix.Timex
	_, err := unix.Adjtimex(&clock)
	synchronized := time.Duration(clock.Maxerror)*time.Microsecond < limit
	if err != nil && p.Units != nil {
		synchronized, err = p.Units.ClockSynchronized(ctx)
	}
	if err != nil {
		return check.Warn(check.CheckNotVisible, "the clock's state cannot be read from here: %v", err)
	} else if !synchronized {
		return fail("the clock is not synchronized")
	}
	return pass("the clock is synchronized")
}

var hiddenFromDaemon = lazy.Regexp(`^(/dev|(/usr)?/lib/modules)/`)

// hiddenFile looks for a device or a kernel module from outside the daemon's sandbox.
func (p *prober) hiddenFile(ctx context.Context) check.Check {
	switch code, _, err := p.runCommand(ctx, "test", "-e", p.Value); code {
	case "0":
		return pass("%s exists", p.Value)
	case "1":
		return fail("%s does not exist", p.Value)
	default:
		return check.Fail(check.CheckUnknown, "%s could not be looked for: %v", p.Value, err)
	}
}

// mounted goes by systemd's own mounts, because the daemon's sandbox adds some. An automount that has not been used does not count.
func (p *prober) mounted() check.Check {
	mounts, err := p.Root.Process(1).MountInfo()
	if err != nil {
		return check.Warn(check.CheckNotVisible, "the host's mounts cannot be read from here: %v", err)
	}
	point := p.Value
	if resolved, err := filepath.EvalSymlinks(p.Root.Path(point)); err == nil {
		point = filepath.Join("/", strings.TrimPrefix(resolved, string(p.Root)))
	}
	listed := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(point)
	if !slices.ContainsFunc(mounts, func(m *procfs.MountInfo) bool { return m.MountPoint == listed && m.FSType != "autofs" }) {
		return fail("nothing is mounted at %s", p.Value)
	}
	return pass("%s is mounted", p.Value)
}

func (p *prober) active(ctx context.Context) check.Check {
	switch state, err := p.Units.ActiveState(ctx, p.Value); {
	case err != nil:
		return check.Fail(check.CheckUnknown, "systemd does not say how %s is: %v", p.Value, err)
	case state != "active" && state != "reloading":
		return fail("%s is %s", p.Value, state)
	}
	return pass("%s is active", p.Value)
}
