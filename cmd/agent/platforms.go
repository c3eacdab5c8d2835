//go:build linux

package main

import (
	"context"
	"errors"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"nodegate/internal/agent"
	"nodegate/internal/byoh"
	"nodegate/internal/clock"
	"nodegate/internal/cni/latch"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/register/bottlerocket"
	"nodegate/internal/register/kubeadm"
	"nodegate/internal/unit"
)

// exitRefused tells kubelet's drop-in that the gate has failed the start, as opposed to the agent failing.
const exitRefused = 3

func (w *wiring) useKubeadm(root *cobra.Command) {
	host := &kubeadm.Platform{Root: "/", Systemd: kubeadm.DBus{}, Hostname: os.Hostname}
	preStart := &kubeadm.PreStart{Platform: *host}
	w.defaultConfig, w.addPlatform = config.DefaultPath, func(o *agent.Options) error {
		o.Reader, o.Starter, o.StateDir = host, host, kubeadm.StateDir
		o.LatchTimer, o.JoinConfigPath = latch.Guard{Units: unit.Jobs{}}, config.JoinPath
		o.HostAgent = &byoh.HostAgent{Hostname: os.Hostname, Env: hostfs.Env(os.Environ()), Kubeadm: kubeadm.Bootstrap{Root: o.Root}}
		return nil
	}
	run := func(ctx context.Context, o agent.Options) error {
		startGuard := func(ctx context.Context) error { return host.Systemd.Start(ctx, unit.Guard) }
		return runDaemon(ctx, o, agent.Log(o, clock.Never), agent.Systemd(), agent.StartGuard(startGuard))
	}
	wait := func(ctx context.Context, o agent.Options) error {
		o.Reader, o.Starter = preStart, preStart
		if agent.PassThrough(ctx, o) {
			return nil
		}
		defer preStart.ExtendStart(ctx)()
		err := agent.Wait(ctx, o, agent.AbortJoin(o, preStart.Abort))
		if errors.Is(err, agent.ErrHoldFailed) {
			o.Log.Error(err.Error())
			return exit(exitRefused)
		}
		return err
	}
	migrate := func(ctx context.Context, o agent.Options) error {
		// kubelet's unit starts a killed waiter again, and so the new version carries the hold on.
		if waiter, running := o.Store().WaiterFile().Read(o.Clock()); running {
			return syscall.Kill(waiter.PID, syscall.SIGKILL)
		}
		// An earlier version may have given kubelet its ID anew at each start.
		if h := preStart.Observe(ctx, config.Default()); h.Situation == gate.Joined {
			return preStart.HandOver(agent.RecordedArgs(o, h))
		}
		return nil
	}
	root.AddCommand(w.unitCommand("run", run), w.unitCommand("wait", wait), w.unitCommand("guard", agent.Guard), w.unitCommand("migrate", migrate))
}

// useBottlerocket is for hosts with often no way to log in. So the daemon repeats on the console why it holds,
// and `wait`, which has no daemon beside it, serves the metrics.
func (w *wiring) useBottlerocket(root *cobra.Command, container bottlerocket.Container) {
	w.defaultConfig, w.addPlatform = container.Config, func(o *agent.Options) error {
		host := &bottlerocket.Platform{Container: container, Env: hostfs.Env(os.Environ())}
		o.Reader, o.Starter, o.StateDir = host, host, container.Storage
		if container.Host == "" {
			o.Units, o.AskUnit, o.Journal = nil, nil, nil
			return nil
		}
		o.Root, o.InContainer, o.Journal = container.Host, true, unit.Journal(container.Host)
		if container.Mode == bottlerocket.HostContainer { // no other mode stays to remove a latch
			o.LatchTimer = latch.Transient{Units: unit.Jobs{}}
		}
		return os.Setenv("DBUS_SYSTEM_BUS_ADDRESS", "unix:path="+o.Root.Path("/run/dbus/system_bus_socket"))
	}
	run := w.unitCommand("run", func(ctx context.Context, o agent.Options) error {
		return runDaemon(ctx, o, agent.Log(o, agent.Reminder))
	})
	wait := w.unitCommand("wait", func(ctx context.Context, o agent.Options) error {
		if agent.PassThrough(ctx, o) {
			return nil
		}
		return agent.Wait(ctx, o, agent.Metrics(newServer(o)))
	})
	root.AddCommand(run, wait)
	// Bottlerocket gives a container no arguments.
	switch container.Mode {
	case bottlerocket.HostContainer:
		root.RunE = run.RunE
	case bottlerocket.BootstrapContainer:
		root.RunE = wait.RunE
	}
}
