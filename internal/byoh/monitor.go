package byoh

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/kube"
	"nodegate/internal/worker"
)

// State is the ByoHost as last seen.
type State struct {
	Check check.Check
	// Host is nil while it cannot be read. Client shares the watch's connection.
	Host   *Host
	Client *Client
	Claim
}

// Monitor watches the host's own ByoHost, and follows its claim.
type Monitor struct {
	dial    kube.DialFunc
	kubeadm Kubeadm
	host    *worker.Worker[Target, State]
	claim   *worker.Worker[claimKey, Claim]

	claimedJoin atomic.Bool
}

// NewMonitor returns a monitor that sends wake after each change.
func NewMonitor(dial kube.DialFunc, kubeadm Kubeadm, wake worker.Signal) *Monitor {
	return &Monitor{dial: dial, kubeadm: kubeadm, host: worker.New[Target, State](wake), claim: worker.New[claimKey, Claim](wake)}
}

// SetTarget stops the watch if the target is zero. Call it after each wake.
// claimedJoin says that the host is in a join that was begun for a Machine.
func (m *Monitor) SetTarget(ctx context.Context, target Target, claimedJoin bool) {
	m.claimedJoin.Store(claimedJoin)
	m.host.SetTarget(ctx, target, func(_ Target, s *State) { *s = State{} }, func(ctx context.Context, moved worker.Signal) { m.run(ctx, target, moved) })
	var key claimKey
	switch _, s := m.host.Latest(); {
	case s.Host != nil:
		key = keyOf(s.Client, s.Host, claimedJoin)
	case target != Target{} && s.Check.Reason != check.ByoHostMissing:
		if old, _ := m.claim.Latest(); !old.released {
			return // the claim's endpoint outlasts an outage
		}
	}
	reset := func(old claimKey, c *Claim) {
		if old.secret != key.secret || old.endpointHost != key.endpointHost {
			c.Endpoint = ""
		}
		*c = Claim{Endpoint: c.Endpoint}
	}
	m.claim.SetTarget(ctx, key, reset, func(ctx context.Context, _ worker.Signal) {
		if key.released {
			m.followRelease(ctx, key.client)
		} else {
			m.findEndpoint(ctx, key)
		}
	})
}

// searchAgain is how often the ByoHost is looked for anew, since the host agent may have been moved to another namespace.
const searchAgain = 15 * time.Minute

func (m *Monitor) run(ctx context.Context, target Target, moved worker.Signal) {
	for backoff := kube.NewBackoff(false); ctx.Err() == nil; {
		began := time.Now()
		err := m.watch(ctx, target, moved)
		if time.Since(began) > time.Minute {
			backoff = kube.NewBackoff(false)
		}
		if err != nil {
			clock.Sleep(ctx, backoff.Next(err))
		}
	}
}

// watch returns when it is time to look for the ByoHost anew.
func (m *Monitor) watch(ctx context.Context, target Target, moved worker.Signal) (failure error) {
	ctx, end := context.WithTimeout(ctx, clock.Jitter(searchAgain))
	defer end()
	go func() {
		select {
		case <-moved:
			end()
		case <-ctx.Done():
		}
	}()
	client, err := Connect(ctx, target, m.dial)
	report := func(host *Host, err error) {
		failure = err
		if host == nil && err == nil {
			failure = errMissing
		}
		s := State{Host: host, Client: client, Check: check.Pass(check.ClusterAPI, "ByoHost %s/%s is watched", client.namespace, client.Name)}
		if failure != nil {
			s.Check = client.Explain(failure)
		}
		m.host.Update(ctx, func(state *State) { *state = s })
		if errors.Is(failure, errMissing) || kube.Denied(failure) {
			end()
		}
	}
	if err != nil {
		report(nil, err)
	} else {
		kube.Watch(ctx, client.Client, client.collection(), client.Name, report)
	}
	return failure
}

// State is the zero value until the watch has had an answer or failed.
func (m *Monitor) State() State {
	_, s := m.host.Latest()
	_, s.Claim = m.claim.Latest()
	if s.Cancelled {
		s.Check = check.Fail(check.JoinCancelled, "the Machine that claimed this host has been deleted, so its join is ended")
	}
	return s
}
