package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"nodegate/internal/byoh/fleet"
)

func fleetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "fleet", Short: "List every BYOH host from the management cluster, held hosts first"}
	cluster := managementFlags(cmd)
	cmd.AddCommand(fleetReleaseCommand(cluster), fleetServeCommand(cluster))
	output := outputFlag(cmd, "wide", "file_sd")
	watch := cmd.Flags().BoolP("watch", "w", false, "after the list, show each host that changes")
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with 1 if any host is held, faulty or stale")
	cmd.MarkFlagsMutuallyExclusive("watch", "exit-code")
	cmd.Args = cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
		if output.name == "file_sd" && (*watch || *exitCode) {
			return errors.New("-o file_sd takes neither --watch nor --exit-code; `nodegate fleet serve` follows changes")
		}
		return nil
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		scope, err := cluster.scope()
		if err != nil {
			return err
		}
		source := scope.Read(cmd.Context())
		if output.name == "file_sd" {
			return printTargets(source)
		}
		hosts, err := source.Fleet()
		switch {
		case err != nil:
			return err
		case *watch:
			return watchFleet(cmd.Context(), source, output.name)
		}
		if err := printFleet(hosts, output.name); err != nil || !*exitCode || !hosts.NeedsAttention() {
			return err
		}
		return exit(exitFailure)
	}
	return cmd
}

func warn(err error) { fmt.Fprintln(os.Stderr, "nodegate: warning:", err) }

func printTargets(source *fleet.Source) error {
	targets, err := source.Targets()
	if err != nil {
		return err
	}
	return printJSON(targets)
}

func printFleet(hosts fleet.Fleet, format string) error {
	if hosts.Warning != "" {
		warn(errors.New(hosts.Warning))
	}
	if format == "json" {
		return printJSON(hosts)
	}
	_, err := fmt.Print(hosts.Text(format == "wide"))
	return err
}

func watchFleet(ctx context.Context, source *fleet.Source, format string) error {
	table := fleet.Table{Wide: format == "wide"}
	return source.Watch(ctx, func(hosts []fleet.Host) (err error) {
		if format != "json" {
			_, err = fmt.Print(table.Rows(hosts))
			return err
		}
		for _, host := range hosts {
			err = errors.Join(err, printJSON(host))
		}
		return err
	}, warn)
}

func fleetReleaseCommand(cluster *management) *cobra.Command {
	cmd := &cobra.Command{
		Use: "release [HOST...]", Short: "End the present holds of those hosts, or of the hosts that --selector matches",
		Long: "End the present holds of those hosts, or of the hosts that --selector matches, as `nodegate release` on each would.\n" +
			"A HOST is a ByoHost's name, or NAMESPACE/NAME. A providerID that is missing, malformed or in conflict is not overridden.",
	}
	output := outputFlag(cmd)
	patience := cmd.Flags().Duration("timeout", time.Minute, "how long to wait for each host's answer")
	cmd.Args = func(_ *cobra.Command, names []string) error {
		if (len(names) == 0) == (cluster.selector == "") {
			return errors.New("name the hosts, or else give a selector with -l")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		scope, err := cluster.scope()
		if err != nil {
			return err
		}
		outcomes, err := scope.Release(cmd.Context(), names, *patience)
		switch {
		case err != nil:
			return err
		case output.name == "json":
			err = printJSON(map[string][]fleet.Outcome{"hosts": outcomes})
		case len(outcomes) == 0:
			fmt.Println("No host that matches is held.")
		default:
			for _, outcome := range outcomes {
				fmt.Println(outcome)
			}
		}
		if err == nil && slices.ContainsFunc(outcomes, func(o fleet.Outcome) bool { return !o.OK() }) {
			return exit(exitFailure)
		}
		return err
	}
	return cmd
}

func fleetServeCommand(cluster *management) *cobra.Command {
	cmd := &cobra.Command{Use: "serve", Short: "Answer Prometheus's http_sd at /targets, from a watch of the ByoHosts", Args: cobra.NoArgs}
	address := cmd.Flags().String("listen", "127.0.0.1:20259", "where to listen; whoever reaches it can read the hosts' names and addresses")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		scope, err := cluster.scope()
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", *address)
		if err != nil {
			return err
		}
		source := scope.Read(cmd.Context())
		if _, err := source.Targets(); err != nil {
			warn(err)
		}
		fmt.Fprintf(os.Stderr, "nodegate: serving http://%s/targets\n", listener.Addr())
		return source.Serve(cmd.Context(), listener, warn)
	}
	return cmd
}
