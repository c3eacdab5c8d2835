//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"nodegate/internal/agent"
	"nodegate/internal/gate"
)

func (w *wiring) releaseCommand() *cobra.Command {
	var uninstall, onlyScheduling bool
	cmd := &cobra.Command{
		Use: "release", Short: "End the present hold now", Args: cobra.NoArgs,
		Long: "End the present hold now, even with the daemon down or the disk full. It needs root.\n" +
			"A providerID that is missing, malformed or in conflict is not overridden. Removing the package runs it with --uninstall.\n" +
			"If the daemon is still running after that, it puts its conditions back, but not the hold.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			o, err := w.rootOptions("release a hold")
			if err != nil {
				return err
			}
			if onlyScheduling && o.Store().Load().Registration.Active {
				return nil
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
	cmd.Flags().BoolVar(&onlyScheduling, "only-scheduling", false, "leave a registration hold alone, as the guard's unit needs")
	_ = cmd.Flags().MarkHidden("only-scheduling") // the flag exists
	return cmd
}
