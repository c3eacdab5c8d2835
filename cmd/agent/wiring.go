//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"nodegate/internal/agent"
	"nodegate/internal/byoh"
	"nodegate/internal/cni/latch"
	"nodegate/internal/config"
	"nodegate/internal/hostfs"
	"nodegate/internal/register/bottlerocket"
	"nodegate/internal/register/kubeadm"
	"nodegate/internal/unit"
)

// wiring joins the loop to the platform that the program finds itself on.
type wiring struct {
	configPath string
	// container is the zero value anywhere but on Bottlerocket.
	container   bottlerocket.Container
	inContainer bool
}

func addHostCommands(root *cobra.Command) {
	w := &wiring{}
	w.container, w.inContainer = bottlerocket.Detect("/")
	// Bottlerocket gives a container no arguments.
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		switch w.container.Mode {
		case bottlerocket.HostContainer:
			return w.run(cmd.Context())
		case bottlerocket.BootstrapContainer:
			return w.wait(cmd.Context(), agent.Wait)
		}
		return cmd.Help()
	}
	root.PersistentFlags().StringVar(&w.configPath, "config", "", "config file (default /etc/nodegate/config.yaml, or the container's user data)")
	root.AddCommand(w.runCommand(), w.waitCommand(), w.statusCommand(), w.doctorCommand(), w.bundleCommand(), w.providerIDCommand(),
		w.releaseCommand(), w.validateCommand(), w.userDataCommand(), w.standbyCommand(), w.migrateCommand())
}

// options are for a command that may act on the host. Only the default config may be absent.
func (w *wiring) options() (agent.Options, error) {
	if _, err := os.Stat(w.configPath); w.configPath != "" && err != nil {
		return agent.Options{}, err
	}
	return w.platformOptions()
}

// readOnlyOptions are for a command that changes nothing.
func (w *wiring) readOnlyOptions() (agent.Options, error) {
	o, err := w.options()
	if platform, ok := o.Platform.(*bottlerocket.Platform); ok {
		platform.ReadOnly = true
	}
	return o, err
}

// preStartOptions are for kubelet's ExecStartPre, where not even a missing config may stop a joined host.
func (w *wiring) preStartOptions() (agent.Options, error) {
	o, err := w.platformOptions()
	if platform, ok := o.Platform.(*kubeadm.Platform); ok {
		o.Platform = &kubeadm.PreStart{Platform: *platform}
	}
	return o, err
}

func (w *wiring) platformOptions() (agent.Options, error) {
	o, err := agent.System(newLogger())
	o.RunDir, o.ConfigPath = kubeadm.RunDir, w.configFile()
	if container := w.container; w.inContainer {
		o.Platform = &bottlerocket.Platform{Container: container, Env: hostfs.Env(os.Environ())}
		o.Root, o.Chroot, o.StateDir = cmp.Or(container.Host, "/"), container.Host != "", container.Storage
		o.Console = true
		if container.Host != "" && container.Mode == bottlerocket.HostContainer { // no other mode stays to remove a latch
			o.LatchTimer = latch.Transient{Units: unit.Jobs{}}
		}
		if o.Journal = unit.Journal(o.Root); container.Host == "" {
			o.AskUnit, o.Journal = nil, nil
		} else {
			err = errors.Join(err, os.Setenv("DBUS_SYSTEM_BUS_ADDRESS", "unix:path="+o.Root.Path("/run/dbus/system_bus_socket")))
		}
	} else {
		o.Platform, o.StateDir = &kubeadm.Platform{Root: o.Root, Systemd: kubeadm.DBus{}, Hostname: os.Hostname}, kubeadm.StateDir
		o.LatchTimer, o.JoinConfigPath = latch.Service{Units: unit.Jobs{}}, config.JoinPath
		o.HostAgent = &byoh.HostAgent{Hostname: os.Hostname, Env: hostfs.Env(os.Environ()), Kubeadm: kubeadm.Bootstrap{Root: o.Root}}
	}
	return o, err
}

func (w *wiring) configFile() string {
	return cmp.Or(w.configPath, w.container.Config, config.DefaultPath)
}

// newLogger writes to stderr, which is what reaches the journal and Bottlerocket's console.
func newLogger() *zap.Logger {
	encoding := zapcore.EncoderConfig{
		NameKey: "logger", LevelKey: "level", MessageKey: "message", ConsoleSeparator: " ",
		EncodeLevel: zapcore.CapitalLevelEncoder, EncodeTime: zapcore.ISO8601TimeEncoder,
	}
	if os.Getenv("JOURNAL_STREAM") == "" {
		encoding.TimeKey = "time"
	}
	return zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(encoding), zapcore.Lock(os.Stderr), zapcore.InfoLevel)).Named("nodegate")
}

func needRoot(why string) error {
	if os.Geteuid() != 0 {
		return fmt.Errorf("only root can %s", why)
	}
	return nil
}
