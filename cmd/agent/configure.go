package main

import (
	"fmt"
	"os"

	"github.com/prometheus/exporter-toolkit/web"
	"github.com/spf13/cobra"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/hostfs"
	"nodegate/internal/register/bottlerocket"
)

// readConfig reads the file that an argument names, or standard input for "-".
func (w *wiring) readConfig(args []string) (name string, content []byte, c config.Config, err error) {
	name = w.configFile()
	if len(args) > 0 {
		name = args[0]
	}
	if name == "-" {
		name = "standard input"
		content, err = hostfs.ReadAll(os.Stdin)
	} else {
		content, err = hostfs.Read(name)
	}
	if err == nil {
		c, err = config.Parse(name, content)
	}
	return name, content, c, err
}

func (w *wiring) validateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "validate [FILE]", Short: "Check a config before it is rolled out", Args: cobra.MaximumNArgs(1)}
	show := cmd.Flags().Bool("show", false, "print the settings that result, defaults included")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		name, _, c, err := w.readConfig(args)
		if err != nil {
			return err
		}
		// Away from the hosts, the web config is not there to be checked.
		if file := c.Metrics.WebConfigFile; file != "" && hostfs.Root("/").Exists(file) {
			if err := web.Validate(file); err != nil {
				return fmt.Errorf("metrics.webConfigFile: %s: %w", file, err)
			}
		}
		if warning := c.Warning(name); warning != "" {
			fmt.Fprintf(os.Stderr, "nodegate: warning: %s. %s\n", warning, check.Warn(check.ProviderNotSet, "").Remedy)
		}
		text := name + " is valid.\n"
		if *show {
			text, err = c.YAML()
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
	image := cmd.Flags().String("image", "", "the image, with its registry and tag")
	bootstrap := cmd.Flags().Bool("bootstrap", false, "run as a bootstrap container, not a host container")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		_, content, c, err := w.readConfig(args)
		if err != nil {
			return err
		}
		mode := bottlerocket.HostContainer
		if *bootstrap {
			mode = bottlerocket.BootstrapContainer
		}
		text, err := bottlerocket.UserData(mode, *image, content, c.Hold.OnTimeout == config.OnTimeoutFail)
		fmt.Print(text)
		return err
	}
	return cmd
}
