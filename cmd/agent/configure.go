//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/prometheus/exporter-toolkit/web"
	"github.com/spf13/cobra"

	"nodegate/internal/agent"
	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/hostfs"
	"nodegate/internal/register/bottlerocket"
)

// readLayer reads the file that an argument names, or standard input for "-".
func (w *wiring) readLayer(args []string) (layer config.Layer, err error) {
	if layer.Name = append(args, w.configFile())[0]; layer.Name == "-" {
		layer.Name = "standard input"
		layer.Content, err = hostfs.ReadAll(os.Stdin)
	} else {
		layer.Content, err = hostfs.Read(layer.Name)
	}
	return layer, err
}

// settings are those of the one file that an argument names, or else of every layer that applies to this host.
func (w *wiring) settings(ctx context.Context, args []string) (s agent.Settings, err error) {
	if len(args) > 0 {
		layer, err := w.readLayer(args)
		if err == nil {
			s.Config, s.Sources, err = config.Merge(layer)
		}
		s.Files = []string{layer.Name}
		return s, err
	}
	o, err := w.options()
	if err != nil {
		return s, err
	}
	misnamed, _ := config.DropIns(o.ConfigPath, ".yml") // LoadSettings reports a directory that cannot be read
	for _, file := range misnamed {
		fmt.Fprintf(os.Stderr, "nodegate: warning: %s is not read, because its name does not end in .yaml\n", file)
	}
	dropIns, _ := config.DropIns(o.ConfigPath, ".yaml")
	for _, file := range dropIns {
		if _, err := os.Stat(file); errors.Is(err, os.ErrNotExist) {
			fmt.Fprintf(os.Stderr, "nodegate: warning: %s is a link that leads nowhere\n", file)
		}
	}
	if s, err = agent.LoadSettings(ctx, o); err == nil && len(s.Files) == 0 {
		_, err = os.Stat(o.ConfigPath)
	}
	if s.Unread != nil {
		fmt.Fprintf(os.Stderr, "nodegate: warning: only root can see the join's own settings: %v\n", s.Unread)
	}
	return s, err
}

func (w *wiring) validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "validate [FILE]", Short: "Check a config before it is rolled out", Args: cobra.MaximumNArgs(1),
		Long: "Check one file as if it were the only one, or else every layer on this host. It warns if no provider is named. - is standard input.",
	}
	show := cmd.Flags().Bool("show", false, "print the settings that result, defaults included, each with its file")
	forBottlerocket := cmd.Flags().Bool("bottlerocket", false, "also refuse the checks that cannot work on Bottlerocket")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		settings, err := w.settings(cmd.Context(), args)
		if err != nil {
			return err
		}
		name, c := strings.Join(settings.Files, " with "), settings.Config
		// Away from the hosts, the web config is not there to be checked.
		if file := c.Metrics.WebConfigFile; file != "" && hostfs.Root("/").Exists(file) {
			if err := web.Validate(file); err != nil {
				return fmt.Errorf("metrics.webConfigFile: %s: %w", file, err)
			}
		}
		if container, found := bottlerocket.Detect("/"); found || *forBottlerocket {
			if err := c.ForBottlerocket(!found || container.Mode == bottlerocket.HostContainer); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		if warning := c.Warning(name); warning != "" {
			fmt.Fprintf(os.Stderr, "nodegate: warning: %s. %s\n", warning, check.Warn(check.ProviderNotSet, "").Remedy)
		}
		text := name + " is valid.\n"
		if *show {
			text, err = c.YAML(settings.Sources)
		}
		fmt.Print(text)
		return err
	}
	return cmd
}

func (w *wiring) userDataCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "user-data --image IMAGE [FILE]", Short: "Print the Bottlerocket user data that runs nodegate with a config",
		Args: cobra.MaximumNArgs(1),
	}
	var data bottlerocket.UserData
	cmd.Flags().StringVar(&data.Image, "image", "", "the image, with its registry and tag")
	cmd.Flags().BoolVar(&data.Bootstrap, "bootstrap", false, "run as a bootstrap container, not a host container")
	cmd.Flags().BoolVar(&data.Karpenter, "karpenter", false, "set standalone-mode with a bootstrap command, since Karpenter drops the setting")
	cmd.Flags().StringVar(&data.ClusterDNS, "cluster-dns-ip", "", "the address of the cluster's DNS Service, or none; needed with a provider outside AWS")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		layer, err := w.readLayer(args)
		if err != nil {
			return err
		}
		c, _, err := config.Merge(layer)
		if err != nil {
			return err
		}
		text, err := data.TOML(c, layer.Content)
		fmt.Print(text)
		return err
	}
	return cmd
}
