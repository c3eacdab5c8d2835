package kubeadm

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/register"
)

const noRegistration = "--register-node=false"

var errNoCarrier = errors.New("no flag can be added to kubelet: its unit uses neither $" + strings.Join(carriers, " nor $") + ", or a later drop-in sets them")

// Prepare implements register.Platform. What follows a join is the daemon's job, but one that cannot start does not stop the join.
func (p *Platform) Prepare(ctx context.Context, h register.Host, grant register.Grant) error {
	if p.Waiting && h.Situation.Joining() && !grant.Last && !p.noDaemon {
		p.noDaemon = p.Systemd.Start(ctx, daemonUnit) != nil
	}
	return nil
}

// Start implements register.Platform. As kubelet's ExecStartPre it writes the flags; kubelet starts when this process ends.
func (p *Platform) Start(ctx context.Context, h register.Host, grant register.Grant) error {
	if !p.Waiting {
		return p.Systemd.Restart(ctx, kubeletUnit) // a joined host's start never gets the flag again
	}
	var flags string
	if grant.ProviderID != "" {
		flags += " --provider-id=" + grant.ProviderID
	}
	// Without the daemon, nothing would end an unregistered run.
	if grant.Unregistered && h.Situation == gate.FirstControlPlane && !p.noDaemon {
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
