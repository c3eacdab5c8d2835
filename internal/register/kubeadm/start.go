package kubeadm

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/register"
)

const noRegistration = "--register-node=false"

var errNoCarrier = errors.New("no flag can be added to kubelet: its unit uses neither $" + strings.Join(carriers, " nor $") + ", or a later drop-in sets them")

// Prepare implements register.Platform.
func (p *Platform) Prepare(context.Context, register.Host, register.KubeletArgs) error { return nil }

// Start implements register.Platform. It ends an unregistered run: a joined host's kubelet never gets that flag.
func (p *Platform) Start(ctx context.Context, _ register.Host, _ register.KubeletArgs) error {
	return p.Systemd.Restart(ctx, kubeletUnit)
}

// Abort implements register.Platform. Only PreStart can fail a join.
func (p *Platform) Abort(register.Host) error { return nil }

// PreStart implements register.Platform for kubelet's ExecStartPre. kubelet starts when this process ends.
type PreStart struct {
	Platform
	// noDaemon says that the daemon could not be started.
	noDaemon bool
}

// Observe implements register.Platform.
func (p *PreStart) Observe(ctx context.Context, c config.Config) register.Host {
	h := p.Platform.Observe(ctx, c)
	h.OwnsKubeletStart, h.Unregistered = true, false
	return h
}

// Prepare implements register.Platform. What follows a join is the daemon's job, but one that cannot start does not stop the join.
func (p *PreStart) Prepare(ctx context.Context, h register.Host, args register.KubeletArgs) error {
	if h.Situation.Joining() && !args.Uninstalling && !p.noDaemon {
		p.noDaemon = p.Systemd.Start(ctx, daemonUnit) != nil
	}
	return nil
}

// Start implements register.Platform, by writing kubelet's flags.
func (p *PreStart) Start(_ context.Context, h register.Host, args register.KubeletArgs) error {
	var flags string
	if args.ProviderID != "" {
		flags += " --provider-id=" + args.ProviderID
	}
	// Without the daemon, nothing would end an unregistered run.
	if args.Unregistered && h.Situation == gate.FirstControlPlane && !p.noDaemon {
		flags += " " + noRegistration
	}
	switch k := p.kubelet; {
	case flags == "":
		return nil
	case k.carrier == "":
		return errNoCarrier
	default:
		line := envLine(k.carrier, strings.TrimSpace(k.env[k.carrier]+flags))
		if err := hostfs.Replace(p.Root.Path(EnvFile), []byte(line), 0o600); err != nil {
			return fmt.Errorf("writing kubelet's flags: %w", err)
		}
		return nil
	}
}

func (p *Platform) startedUnregistered() bool {
	content, _ := p.Root.Read(EnvFile)
	// Only the agent's own flag counts, which follows the rest. Restarting would not remove an operator's.
	return strings.HasSuffix(string(content), noRegistration+"\"\n") && !strings.HasSuffix(p.kubelet.env[p.kubelet.carrier], noRegistration)
}
