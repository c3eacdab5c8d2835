// Package agent joins the monitors, the gate and the outputs in one loop, and has the entry points that run it:
// RunDaemon, Wait, Guard, Doctor and Release. Each chooses its monitors and its outputs.
// They share the gate's state through files, and each works without the others.
package agent

import (
	"context"
	"path/filepath"

	"go.uber.org/zap"

	"nodegate/internal/byoh"
	"nodegate/internal/clock"
	"nodegate/internal/cni"
	"nodegate/internal/cni/latch"
	"nodegate/internal/health"
	"nodegate/internal/health/custom"
	"nodegate/internal/hostfs"
	"nodegate/internal/providerid/record"
	"nodegate/internal/register"
	"nodegate/internal/state"
	"nodegate/internal/unit"
)

// Options are the agent's view of the world.
type Options struct {
	Version string
	Reader  register.Reader
	Starter register.Starter
	Root    hostfs.Root
	// InContainer keeps the agent from running CNI plugins.
	InContainer bool
	// StateDir outlives a reboot, and RunDir need not.
	StateDir, RunDir string
	ConfigPath       string
	// JoinConfigPath is empty where the config is one file, with no other layers.
	JoinConfigPath string

	// HostAgent is nil where there can be no BYOH.
	HostAgent *byoh.HostAgent

	// LatchTimer is nil where there can be no latch.
	LatchTimer latch.Timer

	Clock      clock.Clock
	Network    health.Network
	AskRuntime cni.AskFunc
	Pods       cni.Pods
	// Units, AskUnit and Journal are nil where the host is out of sight.
	Units      Units
	AskUnit    unit.AskFunc
	Journal    unit.JournalFunc
	NewWatcher func() *hostfs.Watcher
	Log        *zap.Logger
}

// Units is unit.Jobs.
type Units interface {
	custom.Units
	Run(ctx context.Context, unit string, command ...string) error
}

// System is the real world, all but the platform and its paths.
func System(log *zap.Logger) (Options, error) {
	now, err := clock.System()
	newWatcher := func() *hostfs.Watcher {
		watcher, err := hostfs.NewWatcher()
		if err != nil {
			log.Warn("files cannot be watched, so changes are seen late", zap.Error(err))
		}
		return watcher
	}
	return Options{
		Root: "/", Clock: now, Network: health.System(), AskRuntime: cni.AskCRI, Pods: cni.CRI{},
		Units: unit.Jobs{}, AskUnit: unit.Ask, Journal: unit.Journal("/"), NewWatcher: newWatcher, Log: log,
	}, err
}

// Store opens the files that the agent's processes share.
func (o Options) Store() *state.Store { return state.Open(o.StateDir, o.RunDir) }

func (o Options) configCopy() string { return filepath.Join(o.RunDir, "config.yaml") }

func (o Options) latch(cniDir string) latch.Latch {
	return latch.Latch{Root: o.Root, Dir: cniDir, Timer: o.LatchTimer}
}

func (o Options) records() record.Store { return record.Disk(o.StateDir) }
