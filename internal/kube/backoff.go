package kube

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"nodegate/internal/clock"
)

// JoinBurst is how long a firewall may go on counting the connections of a kubelet that has just started. kubelet opens
// one for each request that it makes before its first handshake ends, which on a busy host is up to 20.
// The probes and the watch of the Node each count it from when they learn of the join.
const JoinBurst = 35 * time.Second

// Backoff gives the delays after failed requests.
type Backoff struct{ failed, denied wait.Backoff }

// NewBackoff returns long delays, which spread a fleet's return after an outage, or short delays if a hold is waiting.
// Even then only the first retry is quick, since each may open a connection, and a firewall may count those.
// A denial starts as low as any failure, since an apiserver that has just started denies everything for a moment.
func NewBackoff(urgent bool) *Backoff {
	if urgent {
		const first, later = 50 * time.Millisecond, 3 * time.Second
		return &Backoff{failed: clock.Backoff(first, later, float64(later/first)), denied: clock.Backoff(first, 10*time.Second, 2)}
	}
	const first = 2 * time.Second
	return &Backoff{failed: clock.Backoff(first, 30*time.Second, 2), denied: clock.Backoff(first, 5*time.Minute, 2)}
}

// NewBackoff returns short delays if the client is urgent.
func (c *Client) NewBackoff() *Backoff { return NewBackoff(c.urgent) }

// Next is the delay after that error.
func (b *Backoff) Next(err error) time.Duration {
	if Denied(err) {
		return b.denied.Step()
	}
	return b.failed.Step()
}
