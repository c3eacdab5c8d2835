//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"nodegate/internal/agent"
	"nodegate/internal/doctor/bundle"
)

func (w *wiring) bundleCommand() *cobra.Command {
	return &cobra.Command{
		Use: "bundle [FILE]", Short: "Write one archive for a bug report, with secrets removed", Args: cobra.MaximumNArgs(1),
		Long: "Write a tar.gz with the status, the history, doctor's findings, the merged config, CNI configs, unit files, routes and recent logs.\n" +
			"It needs root. Secrets are removed. FILE must not exist yet; it defaults to a name in the present directory, and - is standard output.",
		RunE: func(cmd *cobra.Command, args []string) error {
			o, err := w.rootOptions("read the logs and kubelet's settings")
			if err != nil {
				return err
			}
			host, _ := os.Hostname() // the name will do without it
			dir := "nodegate-" + host + time.Now().UTC().Format("-20060102-150405")
			name, out := append(args, dir+".tar.gz")[0], os.Stdout
			if name == "-" && term.IsTerminal(int(out.Fd())) {
				return errors.New("standard output is a terminal; name a file, or redirect it")
			} else if name != "-" {
				if out, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
					return err
				}
			}
			problems, err := bundle.Write(cmd.Context(), out, dir, agent.BundleHost(cmd.Context(), o, versionLine()))
			if err = errors.Join(err, cmd.Context().Err(), out.Close()); err != nil && name != "-" {
				_ = os.Remove(name) // half an archive would pass for a whole one
			}
			if err != nil {
				return err
			}
			for _, problem := range problems {
				fmt.Fprintln(os.Stderr, "nodegate: warning:", problem)
			}
			if name != "-" {
				fmt.Println(name)
			}
			return nil
		},
	}
}
