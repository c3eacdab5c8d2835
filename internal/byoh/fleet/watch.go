package fleet

import (
	"context"
	"errors"
	"time"

	"nodegate/internal/clock"
	"nodegate/internal/gate"
)

// deleted is the phase in which a watch shows a host that has left its scope.
const deleted gate.Phase = "Deleted"

// Watch shows every host, and then each host that has changed, until ctx ends. It warns once of each failure, and goes on.
func (s *Source) Watch(ctx context.Context, show func([]Host) error, warn func(error)) error {
	go s.Follow(ctx)
	var shown map[key]Host
	var warned string
	for again := true; again; again = clock.Sleep(ctx, time.Second) {
		f, err := s.Fleet()
		if err == nil {
			var changed []Host
			changed, shown = changes(shown, f.Hosts)
			if err := show(changed); err != nil {
				return err
			}
		}
		if err == nil && f.Warning != "" {
			err = errors.New(f.Warning)
		}
		if err == nil {
			warned = ""
		} else if err.Error() != warned && ctx.Err() == nil {
			warned = err.Error()
			warn(err)
		}
	}
	return nil
}

func changes(before map[key]Host, hosts []Host) (changed []Host, after map[key]Host) {
	after = make(map[key]Host, len(hosts))
	for _, h := range hosts {
		after[h.key()] = h
		if h.lasting() != before[h.key()].lasting() {
			changed = append(changed, h)
		}
	}
	for k := range before {
		if _, stays := after[k]; !stays {
			changed = append(changed, Host{Namespace: k.namespace, Name: k.name, Phase: deleted})
		}
	}
	return changed, after
}

// lasting leaves out what changes with time alone, or is not shown.
func (h Host) lasting() Host {
	return Host{
		Namespace: h.Namespace, Name: h.Name, Phase: h.Phase, Ready: h.Ready, Reason: h.Reason, Cluster: h.Cluster,
		Machine: h.Machine, ProviderID: h.ProviderID, Version: h.Version, Mode: h.Mode, Address: h.Address,
	}
}
