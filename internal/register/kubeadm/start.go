package kubeadm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/register"
	"nodegate/internal/unit"
)

const noRegistration = "--register-node=false"

// Prepare implements register.Starter.
func (p *Platform) Prepare(context.Context, register.Host, register.KubeletArgs) error { return nil }

// Start implements register.Starter. It ends an unregistered run: a joined host's kubelet never gets that flag.
func (p *Platform) Start(ctx context.Context, _ register.Host, _ register.KubeletArgs) error {
	return p.Systemd.Restart(ctx, unit.Kubelet)
}

// PreStart is the register.Reader and register.Starter of kubelet's ExecStartPre. kubelet starts when this process ends.
type PreStart struct {
	Platform
	// noDaemon says that the daemon could not be started.
	noDaemon bool
}

// Observe implements register.Reader.
func (p *PreStart) Observe(ctx context.Context, c config.Config) register.Host {
	h := p.observe(p.readUnit(ctx), c)
	h.OwnsKubeletStart, h.Unregistered = true, false
	return h
}

// Prepare implements register.Starter. What follows a join is the daemon's job, or else the guard's.
// If neither can start, the join goes on without them.
func (p *PreStart) Prepare(ctx context.Context, h register.Host, args register.KubeletArgs) error {
	if h.Situation.Joining() && !args.Uninstalling && !p.noDaemon {
		if p.noDaemon = p.Systemd.Start(ctx, unit.Daemon) != nil; p.noDaemon {
			_ = p.Systemd.Start(ctx, unit.Guard)
		}
	}
	return nil
}

// Start implements register.Starter, by handing kubelet its flags.
func (p *PreStart) Start(_ context.Context, h register.Host, args register.KubeletArgs) error {
	k := p.kubelet
	if err := errors.Join(p.remove(oneStartFile), p.remove(holdDropIn)); err != nil || (k.guessed && !h.Situation.Joining()) {
		return err // what an earlier start has handed over is better than a guess
	}
	id := k.idFor(args)
	where, err := p.handOver(k, id)
	// Without the daemon, nothing would end an unregistered run.
	unregistered := args.Unregistered && h.Situation == gate.FirstControlPlane && !p.noDaemon
	variable := k.oneStartVariable()
	if variable == "" || (err == nil && where != inOneStartFile && !unregistered) || errors.Is(err, errNoPlace) {
		return err
	}
	if err != nil { // the disk may be full or read-only
		err = fmt.Errorf("%w: %w", register.ErrOneStartOnly, err)
	}
	flags := k.env[variable]
	if id != "" {
		flags = idFlag(id) + " " + flags
	}
	if unregistered {
		flags += " " + noRegistration
	}
	return cmp.Or(hostfs.Replace(p.Root.Path(oneStartFile), []byte(envLine(variable, strings.TrimSpace(flags))), 0o600), err)
}

func (k kubelet) idFor(args register.KubeletArgs) string {
	switch {
	case args.KeepID:
		return k.handedID
	case k.mentions(mentionsID) && args.ProviderID != k.handedID:
		return "" // a mention is a reason not to add an ID, but not to take away an ID that the Node has
	}
	return args.ProviderID
}

// HandOver makes an ID last, for a kubelet that is running already.
func (p *PreStart) HandOver(args register.KubeletArgs) error {
	_, err := p.handOver(p.kubelet, p.kubelet.idFor(args))
	return err
}

func (p *Platform) startedUnregistered() bool {
	content, _ := p.Root.Read(oneStartFile)
	// Only the agent's own flag counts, which follows the rest. Restarting would not remove an operator's.
	return strings.HasSuffix(string(content), noRegistration+"\"\n") && !strings.HasSuffix(p.kubelet.env[p.kubelet.oneStartVariable()], noRegistration)
}
