package agent

import (
	"bytes"
	"context"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/register"
)

// reading is the config and the host at one moment.
type reading struct {
	// at is an uptime.
	at          time.Duration
	config      config.Config
	configCheck check.Check
	host        register.Host
}

// read keeps lastGood in force if the config does not load. The daemon's copy does so across a restart, for the sake of a running deadline.
func read(ctx context.Context, o Options, lastGood config.Config) reading {
	r := reading{config: lastGood, configCheck: check.Pass(check.Config, "%s is valid, or absent", o.ConfigPath)}
	if c, err := config.LoadOptional(o.ConfigPath); err != nil {
		r.configCheck = check.Fail(check.ConfigInvalid, "%v", err)
		if kept, err := config.Load(o.configCopy()); err == nil {
			r.config = kept
		}
	} else if r.config = c; o.copiesConfig {
		content, _ := hostfs.Read(o.ConfigPath) // a config that is absent counts as empty
		if old, err := hostfs.Read(o.configCopy()); err != nil || !bytes.Equal(old, content) {
			_ = hostfs.Replace(o.configCopy(), content, 0o600)
		}
	}
	r.config.CNI.Latch = r.config.CNI.Latch && o.Units != nil
	r.host = o.Platform.Observe(ctx, r.config)
	if warning := r.config.Warning(o.ConfigPath); warning != "" && r.configCheck.OK && r.host.GivenID == "" && !r.host.ExternalCloud {
		r.configCheck = check.Warn(check.ProviderNotSet, "%s", warning)
	}
	r.at = o.Clock().Up
	return r
}

// lifetime is how long the reading stands without a file event, in case one is missed or cannot be had.
func (r reading) lifetime() time.Duration {
	if r.host.Situation.Joining() {
		return time.Second
	}
	return 30 * time.Second
}

func (r reading) policy() gate.Policy {
	c := r.config
	return gate.Policy{
		Timeout: c.Hold.Timeout, FailOnTimeout: c.Hold.OnTimeout == config.OnTimeoutFail,
		HostCNI: c.CNI.Source == config.SourceHost, Latch: c.CNI.Latch,
		AfterReboot: c.Hold.AfterReboot, FirstControlPlane: c.Hold.FirstControlPlane,
	}
}
