package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"nodegate/internal/agent"
	"nodegate/internal/config"
	"nodegate/internal/register/bottlerocket"
	"nodegate/internal/register/kubeadm"
)

// wiring joins the loop to the platform that the program finds itself on.
type wiring struct{ configPath string }

func (w *wiring) options(role agent.Role) (agent.Options, error) {
	o, err := agent.System(newLogger())
	if err != nil {
		return o, err
	}
	o.RunDir, o.ConfigPath = kubeadm.RunDir, w.configFile()
	if _, err := os.Stat(o.ConfigPath); err != nil && w.configPath != "" && role != agent.Waiter {
		return o, err // only the default may be absent
	}
	if container, found := bottlerocket.Detect("/"); found {
		o.Platform = &bottlerocket.Platform{Container: container, Env: environment(), ReadOnly: role == agent.Inspector}
		o.Root, o.Chroot, o.StateDir = cmp.Or(container.Host, "/"), container.Host != "", container.Storage
		return o, nil
	}
	platform := &kubeadm.Platform{Root: o.Root, Systemd: kubeadm.DBus{}, Hostname: os.Hostname, Waiting: role == agent.Waiter}
	if platform.Waiting && os.Getenv("INVOCATION_ID") != "" { // started by systemd, not from someone's shell
		platform.UnitEnv = os.Environ()
	}
	o.Platform, o.StateDir = platform, kubeadm.StateDir
	return o, nil
}

func (w *wiring) configFile() string {
	if container, found := bottlerocket.Detect("/"); found {
		return cmp.Or(w.configPath, container.UserData())
	}
	return cmp.Or(w.configPath, config.DefaultPath)
}

func environment() map[string]string {
	env := map[string]string{}
	for _, assignment := range os.Environ() {
		name, value, _ := strings.Cut(assignment, "=")
		env[name] = value
	}
	return env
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
