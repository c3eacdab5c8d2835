//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"nodegate/internal/agent"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/memory"
	"nodegate/internal/output"
	"nodegate/internal/register/bottlerocket"
	"nodegate/internal/register/kubeadm"
	"nodegate/internal/telemetry"
)

func (w *wiring) runCommand() *cobra.Command {
	return &cobra.Command{
		Use: "run", Short: "Run the daemon: the scheduling hold, watching, and metrics", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return w.run(cmd.Context()) },
	}
}

func (w *wiring) run(ctx context.Context) error {
	o, err := w.options()
	if err != nil {
		return err
	}
	// A hold that is under way has to be seen to its end. A container that exits is only pulled and started again.
	// On a BYOH host, the daemon shows the fault on the ByoHost. In observe mode, that fault is one to be observed.
	if settings, err := agent.LoadSettings(ctx, o); err != nil && !w.inContainer && !settings.Observes() && !o.Store().Load().Holding() && !agent.ReportsToBYOH(o, settings.ClusterAPI) {
		return err
	}
	if err := needRoot("run the daemon"); err != nil {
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
	outputs := []output.Output{output.Metrics(server), output.Systemd(), output.Trim(memory.Trim)}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	switch platform := o.Platform.(type) {
	case *kubeadm.Platform:
		outputs = append(outputs, output.Standby(platform.StartStandby))
	case *bottlerocket.Platform:
		platform.Restart = func() { stop(errDeadSocket) }
	}
	agent.RunDaemon(ctx, o, outputs...)
	if err := context.Cause(ctx); errors.Is(err, errDeadSocket) {
		return err
	}
	return nil
}

var errDeadSocket = errors.New("the settings API has restarted, and a plain host container cannot reach its new socket; " +
	"Bottlerocket starts this container again in 45 s, and any hold then goes on")

func newServer(o agent.Options) *telemetry.Server {
	server := telemetry.NewServer(version)
	server.Complete = agent.Complete(o)
	return server
}

func (w *wiring) waitCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "wait", Short: "Return when kubelet may start; run by kubelet's unit", Args: cobra.NoArgs}
	noHold := cmd.Flags().Bool("no-hold", false, "exit with 3, and do nothing, if this start has to be gated")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !*noHold {
			return w.wait(cmd.Context(), agent.Wait)
		}
		err := w.wait(cmd.Context(), agent.LetThrough)
		if errors.Is(err, agent.ErrEnforcing) {
			return exit(exitPending)
		}
		return err
	}
	return cmd
}

func (w *wiring) wait(ctx context.Context, wait func(context.Context, agent.Options, ...output.Output) error) error {
	o, err := w.preStartOptions()
	if err == nil {
		err = needRoot("gate kubelet")
	}
	if err != nil {
		return err
	}
	if !w.inContainer {
		return wait(ctx, o)
	}
	server := newServer(o) // there is no daemon beside it, and often no way to log in
	defer server.Close()
	return wait(ctx, o, output.Metrics(server))
}

func (w *wiring) releaseCommand() *cobra.Command {
	var uninstall bool
	cmd := &cobra.Command{
		Use: "release", Short: "End the present hold now", Args: cobra.NoArgs,
		Long: "End the present hold now. A providerID that is missing, malformed or in conflict is not overridden.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			o, err := w.options()
			if err := errors.Join(err, needRoot("release a hold")); err != nil {
				return err
			}
			o.Log = zap.NewNop()
			outcome := gate.Manual
			if uninstall {
				outcome = gate.Removed
			}
			result, err := agent.Release(cmd.Context(), o, outcome)
			if err != nil {
				return err
			}
			fmt.Println(result)
			if uninstall {
				if err := errors.Join(agent.DeleteConditions(cmd.Context(), o), agent.WithdrawFromByoHost(cmd.Context(), o)); err != nil {
					fmt.Fprintln(os.Stderr, "nodegate:", err)
				}
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&uninstall, "uninstall", false, "end every hold, whatever its cause, and take the agent's conditions off the Node and the ByoHost")
	return cmd
}
