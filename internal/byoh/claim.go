package byoh

import (
	"context"
	"net"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodegate/internal/clock"
	"nodegate/internal/kube"
	"nodegate/internal/lazy"
)

// Claim is what the ByoHost says about the join ahead. It is zero in the pool, and once the host is bootstrapped.
type Claim struct {
	// Endpoint is empty for a first control plane, which has yet to start it.
	Endpoint string
	// ReleasedAt is when the host was last known to be released by its Machine.
	ReleasedAt time.Time
	// Cancelled says that a join is under way for a Machine that is gone. The host agent notices only when kubeadm has
	// returned, and not at all after a reboot.
	Cancelled bool
	// Kubeadm is the process ID of the cancelled join's kubeadm, or 0 if none was running.
	Kubeadm int
}

// claimKey is all that following a claim depends on.
type claimKey struct {
	client       *Client
	secret       SecretRef
	endpointHost string
	released     bool
}

func keyOf(client *Client, h *Host, claimedJoin bool) claimKey {
	switch {
	case h.Bootstrapped():
		return claimKey{}
	case h.Released() || (claimedJoin && !h.Claimed()):
		return claimKey{client: client, released: true}
	case !h.Claimed():
		return claimKey{}
	}
	return claimKey{client: client, secret: h.Spec.BootstrapSecret, endpointHost: h.Metadata.Annotations[endpointAnnotation]}
}

func (m *Monitor) findEndpoint(ctx context.Context, k claimKey) {
	for backoff := k.client.NewBackoff(); ctx.Err() == nil; {
		data, err := k.bootstrapData(ctx)
		if err == nil || kube.Denied(err) || apierrors.IsNotFound(err) {
			m.claim.Update(ctx, func(c *Claim) { c.Endpoint = joinEndpoint(data, k.endpointHost) })
			return
		}
		clock.Sleep(ctx, backoff.Next(err))
	}
}

// bootstrapData has a token, and perhaps the cluster's keys. Only the endpoint is kept.
func (k claimKey) bootstrapData(ctx context.Context) (string, error) {
	if k.secret.Name == "" {
		return "", nil
	}
	request := k.client.Request(http.MethodGet, "/api/v1/namespaces", k.secret.Namespace, "secrets", k.secret.Name)
	secret, err := kube.Read[struct{ Data struct{ Value []byte } }](ctx, request)
	return string(secret.Data.Value), err
}

var (
	discoveryEndpoint = lazy.Regexp(`(?m)^\s+apiServerEndpoint: ["']?([\w.:\[\]-]+:\d+)["']?\s*$`)
	initConfiguration = lazy.Regexp(`(?m)^\s+kind: InitConfiguration\s*$`)
)

// joinEndpoint prefers the bootstrap data, because the ByoHost names no port. A wrong guess costs only the head start.
func joinEndpoint(data, host string) string {
	switch found := discoveryEndpoint().FindStringSubmatch(data); {
	case found != nil:
		return "https://" + found[1]
	case host == "" || initConfiguration().MatchString(data):
		return ""
	}
	return "https://" + net.JoinHostPort(strings.Trim(host, "[]"), "6443")
}

const (
	releasePoll = 500 * time.Millisecond
	// cancelLasts covers a start of kubelet that kubeadm asked for just before it was ended.
	cancelLasts = 10 * time.Second
)

// followRelease cancels a join only on a read that began after that join was seen. A watch may be
// stuck at the release while the host agent is already at work for the next Machine.
func (m *Monitor) followRelease(ctx context.Context, client *Client) {
	claim := Claim{ReleasedAt: time.Now()}
	var lastSeen time.Time
	for again := true; again; again = clock.Sleep(ctx, releasePoll) {
		switch pid := m.kubeadm.PID(); {
		case pid != 0 && claim.Kubeadm != 0 && pid != claim.Kubeadm:
			// A host agent that had seen this release would have cleaned up before it ran another kubeadm.
			m.claim.Update(ctx, func(c *Claim) { *c = Claim{} })
			return
		case pid != 0:
			claim.Kubeadm, lastSeen = pid, time.Now()
		case m.claimedJoin.Load():
			lastSeen = time.Now()
		}
		asked := time.Now()
		if claim.Cancelled = asked.Sub(lastSeen) < cancelLasts && m.confirmRelease(ctx, client); claim.Cancelled {
			claim.ReleasedAt = asked
		}
		if _, shown := m.claim.Latest(); shown != claim {
			m.claim.Update(ctx, func(c *Claim) { *c = claim })
		}
		if claim.Cancelled && claim.Kubeadm == 0 {
			clock.Sleep(ctx, cancelLasts) // without a kubeadm to end, this may last until someone resets the host
		}
	}
}

func (m *Monitor) confirmRelease(ctx context.Context, client *Client) bool {
	namespace, err := client.findNamespace(ctx)
	if err != nil {
		return false
	}
	if namespace != client.namespace {
		m.host.Trigger()
		return false
	}
	host, err := client.Get(ctx)
	return err == nil && (host.Released() || !host.Claimed()) && !host.Bootstrapped()
}
