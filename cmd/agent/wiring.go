//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"nodegate/internal/agent"
	"nodegate/internal/register/bottlerocket"
	"nodegate/internal/register/kubeadm"
)

// wiring joins the loop to the platform that the program finds itself on.
type wiring struct {
	configPath, defaultConfig string
	// addPlatform completes the options.
	addPlatform func(*agent.Options) error
}

func addHostCommands(root *cobra.Command) {
	w := &wiring{}
	root.PersistentFlags().StringVar(&w.configPath, "config", "", "config file (default /etc/nodegate/config.yaml, or the container's user data)")
	root.AddCommand(w.statusCommand(), w.doctorCommand(), w.bundleCommand(), w.providerIDCommand(), w.releaseCommand(),
		w.validateCommand(), w.userDataCommand())
	root.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	if container, found := bottlerocket.Detect("/"); found {
		w.useBottlerocket(root, container)
	} else {
		w.useKubeadm(root)
	}
}

// options are for any command. Only the default config may be absent.
func (w *wiring) options() (agent.Options, error) {
	if _, err := os.Stat(w.configPath); w.configPath != "" && err != nil {
		return agent.Options{}, err
	}
	o, err := agent.System(newLogger())
	o.Version, o.RunDir, o.ConfigPath = version, kubeadm.RunDir, w.configFile()
	err = errors.Join(err, w.addPlatform(&o))
	return o, err
}

// rootOptions are for a command that only root can run.
func (w *wiring) rootOptions(why string) (agent.Options, error) {
	o, err := w.options()
	return o, errors.Join(err, needRoot(why))
}

func (w *wiring) configFile() string {
	return cmp.Or(w.configPath, w.defaultConfig)
}

func needRoot(why string) error {
	if os.Geteuid() != 0 {
		return fmt.Errorf("only root can %s", why)
	}
	return nil
}
