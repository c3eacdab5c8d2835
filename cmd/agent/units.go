//go:build linux

package main

import (
	"context"
	"errors"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"nodegate/internal/agent"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/register/kubeadm"
	"nodegate/internal/telemetry"
)

// unitCommand is hidden, because only the package's units and scripts run it, and it may change with any release.
func unitCommand(name string, run func(context.Context) error) *cobra.Command {
	return &cobra.Command{
		Use: name, Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd.Context()) },
	}
}

// run is the daemon. It keeps running with a config that does not load, in order to say so and to see a hold to its end.
func (w *wiring) run(ctx context.Context) error {
	o, err := w.rootOptions("run the daemon")
	if err != nil {
		return err
	}
	unlock, err := o.Store().LockDaemon()
	defer unlock()
	if errors.Is(err, hostfs.ErrLocked) {
		return errors.New("the daemon is running already")
	} else if err != nil {
		o.Log.Warn("cannot make sure that this is the only daemon", zap.Error(err))
	}
	// The daemon mostly sleeps. A second scheduler thread would only spin, and the default heap of 4 MiB is mostly garbage.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(50)
	server := newServer(o)
	defer server.Close()
	o.Log.Info("started", zap.String("version", version))
	return agent.RunDaemon(ctx, o, append(w.daemonOutputs(o), agent.Metrics(server))...)
}

func newServer(o agent.Options) *telemetry.Server {
	server := telemetry.NewServer(version)
	server.Complete = agent.Complete(o)
	return server
}

// wait returns when kubelet may start.
func (w *wiring) wait(ctx context.Context) error {
	o, err := w.rootOptions("gate kubelet")
	if err != nil {
		return err
	}
	w.wirePreStart(&o)
	return agent.Wait(ctx, o, w.waitOutputs(o)...)
}

// guard ends a scheduling hold if the daemon cannot.
func (w *wiring) guard(ctx context.Context) error {
	o, err := w.rootOptions("end a hold")
	if err != nil {
		return err
	}
	return agent.Guard(ctx, o)
}

// migrate hands over the ID of a joined host whose earlier version gave it to kubelet anew at each start.
func (w *wiring) migrate(ctx context.Context) error {
	o, err := w.rootOptions("change kubelet's flags")
	if err != nil {
		return err
	}
	w.wirePreStart(&o)
	h := o.Reader.Observe(ctx, config.Default())
	if preStart, isKubeadm := o.Starter.(*kubeadm.PreStart); isKubeadm && h.Situation == gate.Joined {
		return preStart.HandOver(agent.RecordedArgs(o, h))
	}
	return nil
}
