package agent

import (
	"cmp"
	"context"
	"time"

	"nodegate/internal/cni"
	"nodegate/internal/config"
	"nodegate/internal/doctor/bundle"
	"nodegate/internal/telemetry"
	"nodegate/internal/unit"
)

// BundleHost gives `bundle` its sources. Only Doctor uses the platform after this has returned.
func BundleHost(ctx context.Context, o Options, version string) bundle.Host {
	const runtimeLimit = 5 * time.Second
	h := bundle.Host{Host: examine(ctx, o), Version: version, UnitFiles: unit.Files}
	settings, err := LoadSettings(ctx, o)
	h.Config = func() (config.Config, config.Sources, error) { return settings.Config, settings.Sources, err }
	h.Status = func() (telemetry.Status, bool) { return LiveStatus(o) }
	h.Doctor = func(ctx context.Context) telemetry.Status { return Doctor(ctx, o) }
	h.CNIDir = func(ctx context.Context) string {
		ctx, cancel := context.WithTimeout(ctx, runtimeLimit)
		defer cancel()
		runtime, _ := o.AskRuntime(ctx, o.Root.Path(h.RuntimeSocket)) // doctor reports one that does not answer
		return cmp.Or(settings.CNI.ConfDir, runtime.ConfDir, cni.DefaultConfDir)
	}
	return h
}
