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
	"nodegate/internal/hostfs"
	"nodegate/internal/telemetry"
)

// unitCommand is hidden, because only the package's units and scripts run it, and it may change with any release.
func (w *wiring) unitCommand(name string, run func(context.Context, agent.Options) error) *cobra.Command {
	return &cobra.Command{Use: name, Hidden: true, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		o, err := w.rootOptions("run nodegate " + name)
		if err != nil {
			return err
		}
		err = run(cmd.Context(), o)
		if _, said := errors.AsType[exit](err); err != nil && !said {
			o.Log.Error(err.Error())
			return exit(exitFailure)
		}
		return err
	}}
}

// runDaemon is the command run. It keeps running with a config that does not load, in order to say so and to see a hold to its end.
func runDaemon(ctx context.Context, o agent.Options, outputs ...agent.Output) error {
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
	return agent.RunDaemon(ctx, o, append(outputs, agent.Metrics(server))...)
}

func newServer(o agent.Options) *telemetry.Server {
	server := telemetry.NewServer(version)
	server.Live = func() (telemetry.Status, bool) { return agent.LiveStatus(o) }
	return server
}
