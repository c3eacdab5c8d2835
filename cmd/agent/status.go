//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"nodegate/internal/agent"
	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/telemetry"
)

func (f *format) print(s telemetry.Status, text func(telemetry.Style, telemetry.Status) string) error {
	if f.name == "json" {
		return printJSON(s)
	}
	_, err := fmt.Print(text(telemetry.Style{Colour: onTerminal() && os.Getenv("NO_COLOR") == ""}, s))
	return err
}

func onTerminal() bool { return term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb" }

// current is the running agent's status, or else the result of its checks, made once.
// again is how soon it may be asked for anew, since each round of checks opens connections.
func (w *wiring) current(ctx context.Context) (s telemetry.Status, again time.Duration, err error) {
	o, err := w.options()
	if err != nil {
		return s, 0, err
	}
	if s, live := agent.LiveStatus(o); live {
		return agent.WithKubeletNow(ctx, o, s), 500 * time.Millisecond, nil
	}
	if err := needRoot("look at the host while the daemon is not running"); err != nil {
		return s, 0, err
	}
	return agent.WithKubeletNow(ctx, o, agent.CheckOnce(ctx, o)), 10 * time.Second, nil
}

func (w *wiring) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Short: "Show the phase, each check, and the history", Args: cobra.NoArgs,
		Long: "Show the phase, each check with its remedy, and the history. While the daemon is down, it needs root, and --watch looks every 10 s.",
	}
	output := outputFlag(cmd)
	watch := cmd.Flags().BoolP("watch", "w", false, "keep showing changes, and the window as it fills")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		text := telemetry.Style.Status
		switch {
		case *watch && onTerminal():
			text = func(st telemetry.Style, s telemetry.Status) string { return "\x1b[H\x1b[2J" + st.Status(s) }
		case *watch:
			text = telemetry.Style.Progress
		}
		for shown := ""; ; {
			s, again, err := w.current(cmd.Context())
			if now := text(telemetry.Style{}, s); err == nil && now != shown {
				shown, err = now, output.print(s, text)
			}
			if err != nil || !*watch || !clock.Sleep(cmd.Context(), again) {
				return err
			}
		}
	}
	return cmd
}

func (w *wiring) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "doctor", Short: "Say why this host is not a working node, root cause first", Args: cobra.NoArgs,
		Long: "Run every check once, with or without the daemon, and show the root cause first. It needs root. Without --trial, nothing is changed.\n\n" +
			"Exit codes: 0, no fault; 1, a fault; 2, wrong usage; 3, no fault, but something is not ready yet.",
	}
	output := outputFlag(cmd)
	trial := cmd.Flags().Bool("trial", false, "also start a pod on this node, and remove it again, which takes up to a minute more")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o, err := w.rootOptions("read kubelet's credentials")
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP) // a dropped session must not leave the trial's pod behind
		defer stop()
		diagnose := agent.Doctor
		if *trial {
			diagnose = agent.DoctorWithTrial
		}
		s := diagnose(ctx, o)
		// Scripts read checks from the top, too.
		rest := slices.DeleteFunc(s.Checks, func(c check.Check) bool { return slices.Contains(s.Causes, c) })
		s.Checks = slices.Concat(check.Set(s.Causes), rest)
		switch err := output.print(s, telemetry.Style.Diagnosis); {
		case err != nil || len(s.Causes) == 0:
			return err
		case slices.ContainsFunc(s.Causes, func(c check.Check) bool { return c.Faulty() && !c.Reason.Past() }):
			return exit(exitFailure)
		}
		return exit(exitPending)
	}
	return cmd
}

func (w *wiring) providerIDCommand() *cobra.Command {
	return &cobra.Command{
		Use: "provider-id", Short: "Print the providerID on record, or the one that a join would get", Args: cobra.NoArgs,
		Long: "Print the providerID on record, or the one that a join would get. Reading DMI needs root.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			o, err := w.options()
			if err != nil {
				return err
			}
			id, err := agent.ProviderID(cmd.Context(), o)
			if err == nil {
				fmt.Println(id)
			}
			return err
		},
	}
}
