//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"nodegate/internal/agent"
	"nodegate/internal/byoh"
	"nodegate/internal/clock"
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
	platform
}

// platform is all that differs between the kinds of host.
type platform struct {
	defaultConfig string
	// wire adds the platform to the options. wirePreStart follows it for `wait`.
	wire         func(*agent.Options) error
	wirePreStart func(*agent.Options)
	// daemonOutputs and waitOutputs are for `run` and `wait`.
	daemonOutputs func(agent.Options) []agent.Output
	waitOutputs   func(agent.Options) []agent.Output
}

func addHostCommands(root *cobra.Command) {
	w := &wiring{platform: kubeadmPlatform()}
	container, found := bottlerocket.Detect("/")
	if found {
		w.platform = bottlerocketPlatform(container)
	}
	// Bottlerocket gives a container no arguments.
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		switch container.Mode {
		case bottlerocket.HostContainer:
			return w.run(cmd.Context())
		case bottlerocket.BootstrapContainer:
			return w.wait(cmd.Context())
		}
		return cmd.Help()
	}
	root.PersistentFlags().StringVar(&w.configPath, "config", "", "config file (default /etc/nodegate/config.yaml, or the container's user data)")
	root.AddCommand(w.statusCommand(), w.doctorCommand(), w.bundleCommand(), w.providerIDCommand(), w.releaseCommand(),
		w.validateCommand(), w.userDataCommand())
	root.AddCommand(unitCommand("run", w.run), unitCommand("wait", w.wait), unitCommand("guard", w.guard), unitCommand("migrate", w.migrate))
}

func kubeadmPlatform() platform {
	host := kubeadm.Platform{Root: "/", Systemd: kubeadm.DBus{}, Hostname: os.Hostname}
	return platform{
		defaultConfig: config.DefaultPath,
		wire: func(o *agent.Options) error {
			o.Reader, o.Starter, o.StateDir = &host, &host, kubeadm.StateDir
			o.LatchTimer, o.JoinConfigPath = latch.Guard{Units: unit.Jobs{}}, config.JoinPath
			o.HostAgent = &byoh.HostAgent{Hostname: os.Hostname, Env: hostfs.Env(os.Environ()), Kubeadm: kubeadm.Bootstrap{Root: o.Root}}
			return nil
		},
		wirePreStart: func(o *agent.Options) {
			preStart := &kubeadm.PreStart{Platform: host}
			o.Reader, o.Starter = preStart, preStart
		},
		daemonOutputs: func(o agent.Options) []agent.Output {
			startGuard := func(ctx context.Context) error { return host.Systemd.Start(ctx, unit.Guard) }
			return []agent.Output{agent.Log(o, clock.Never), agent.Systemd(), agent.StartGuard(startGuard)}
		},
		waitOutputs: func(agent.Options) []agent.Output { return nil },
	}
}

// bottlerocketPlatform is for hosts with often no way to log in. So the daemon repeats on the console why it holds,
// and `wait`, which has no daemon beside it, serves the metrics.
func bottlerocketPlatform(container bottlerocket.Container) platform {
	wire := func(o *agent.Options) error {
		host := &bottlerocket.Platform{Container: container, Env: hostfs.Env(os.Environ())}
		o.Reader, o.Starter, o.StateDir = host, host, container.Storage
		if container.Host == "" {
			o.AskUnit, o.Journal = nil, nil
			return nil
		}
		o.Root, o.Chroot, o.Journal = container.Host, true, unit.Journal(container.Host)
		if container.Mode == bottlerocket.HostContainer { // no other mode stays to remove a latch
			o.LatchTimer = latch.Transient{Units: unit.Jobs{}}
		}
		return os.Setenv("DBUS_SYSTEM_BUS_ADDRESS", "unix:path="+o.Root.Path("/run/dbus/system_bus_socket"))
	}
	return platform{
		defaultConfig: container.Config, wire: wire, wirePreStart: func(*agent.Options) {},
		daemonOutputs: func(o agent.Options) []agent.Output { return []agent.Output{agent.Log(o, agent.Reminder)} },
		waitOutputs:   func(o agent.Options) []agent.Output { return []agent.Output{agent.Metrics(newServer(o))} },
	}
}

// options are for any command. Only the default config may be absent.
func (w *wiring) options() (agent.Options, error) {
	if _, err := os.Stat(w.configPath); w.configPath != "" && err != nil {
		return agent.Options{}, err
	}
	o, err := agent.System(newLogger())
	o.RunDir, o.ConfigPath = kubeadm.RunDir, w.configFile()
	err = errors.Join(err, w.wire(&o))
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
