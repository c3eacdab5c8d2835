package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/register"
	"nodegate/internal/telemetry"
)

// inspectLimit is above the longest that one look by any observer can take at the default settings.
const inspectLimit = 15 * time.Second

// Live is the status that a running waiter, or else the daemon, has published. Anyone may read it.
func Live(o Options) (telemetry.Status, bool) {
	f, now := filesIn(o), o.Clock()
	for _, role := range []Role{Waiter, Daemon} {
		if p, live := f.published(role, now); live {
			return f.withHistory(p.Status), true
		}
	}
	return telemetry.Status{}, false
}

// Inspect runs every check once, and changes nothing.
func Inspect(ctx context.Context, o Options) telemetry.Status {
	ctx, cancel := context.WithTimeout(ctx, inspectLimit)
	defer cancel()
	l := newLoop(o, Inspector)
	_ = l.run(ctx) // what has not answered by the limit is shown as not checked
	s := l.files.withHistory(l.status)

	// One good sample says nothing about a flapping endpoint, or about a release that fails. The gatekeeper knows.
	if live, ok := Live(o); ok && live.Phase == gate.HoldingRegistration && s.Phase == live.Phase {
		s.Window = live.Window
		if len(s.Causes) == 0 {
			s.Causes, s.Summary = live.Causes, live.Summary
			for i, c := range s.Checks {
				if other := live.Check(c.Name); other.Blocks() {
					s.Checks[i] = other
				}
			}
		}
	}
	return s
}

// settled reports whether every observer that runs has had its say.
func (l *loop) settled() bool {
	running := map[check.Name]bool{
		check.Endpoint: true, check.Etcd: true, check.Runtime: true,
		check.ProviderID: l.identity.task.running(), check.Node: l.node.task.running(),
	}
	return !slices.ContainsFunc(l.status.Checks, func(c check.Check) bool {
		return c.Reason == check.NotChecked && (running[c.Name] || c.Name == check.CNI && l.network.report.Runtime.OK)
	})
}

func (f *files) withHistory(s telemetry.Status) telemetry.Status {
	f.history.load()
	s.History = f.history.value.Entries()
	return s
}

// ProviderID is the ID on record or, before a join, the one that it would get. It asks nothing of the cluster.
func ProviderID(ctx context.Context, o Options) (string, error) {
	l := newLoop(o, Inspector)
	l.read(ctx)
	var claim register.Claim
	switch {
	case l.host.Situation == gate.Joined:
		claim = l.claimant().Audit(l.records, nil)
	case l.configCheck.Blocks():
		claim.Check = l.configCheck
	default:
		claim = l.claimant().Resolve(ctx, l.records)
	}
	if claim.Record.ProviderID == "" {
		return "", fmt.Errorf("there is no providerID: %s", claim.Check.Message)
	}
	return claim.Record.ProviderID, nil
}
