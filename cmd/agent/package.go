//go:build linux

package main

import (
	"errors"

	"github.com/spf13/cobra"

	"nodegate/internal/agent"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/register/kubeadm"
)

// These commands are run by the package's units and scripts.

func (w *wiring) standbyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "standby", Short: "End a scheduling hold if the daemon cannot; run by its own unit", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o, err := w.options()
			if err := errors.Join(err, needRoot("end a hold")); err != nil {
				return err
			}
			if agent.Standby(cmd.Context(), o); cmd.Context().Err() != nil {
				return exit(exitPending) // unless systemd has stopped it, it is started again
			}
			return nil
		},
	}
}

func (w *wiring) migrateCommand() *cobra.Command {
	return &cobra.Command{
		Use: "migrate", Short: "Carry this host over from an earlier version; run by the package", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o, err := w.options()
			platform, isKubeadm := o.Platform.(*kubeadm.Platform)
			if err := errors.Join(err, needRoot("change kubelet's flags")); err != nil || !isKubeadm {
				return err
			}
			// An earlier `wait` relied on a drop-in that lifted the timeout, and wrote the ID anew for each start.
			if _, holding := o.Store().WaiterFile().Read(o.Clock()); holding {
				return platform.SurviveReload()
			}
			if h := platform.Observe(cmd.Context(), config.Default()); h.Situation == gate.Joined {
				return platform.HandOver(agent.RecordedArgs(o, h))
			}
			return nil
		},
	}
}
