package health

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"nodegate/internal/kube"
	"nodegate/internal/worker"
)

// Target is an apiserver endpoint, and how to probe it.
type Target struct {
	Endpoint kube.Endpoint
	// Keep also probes over a connection that stays open. A reset shows only there.
	Keep bool
	// Joining says that this host cannot be serving the endpoint yet.
	Joining bool
	// MayBeLBBackend says that a balancer may already send a share of the connections to this host.
	MayBeLBBackend bool
}

func (t Target) newProbe(ctx context.Context, network Network, trigger worker.Signal) probeFunc {
	prober := NewProber(ctx, t, longestProbe, network)
	if t.Keep {
		go network.Watch(ctx, func() {
			if prober.paths.reread() {
				trigger.Send()
			}
		})
	}
	return prober.Probe
}

// continues ignores the credential, so that a window can begin before the join has one.
func (t Target) continues(old Server, _ Rule) bool {
	other, ok := old.(Target)
	return ok && other.Endpoint.Address() == t.Endpoint.Address()
}

// redials is how often a refused connection is tried again where a balancer may have sent it to this host.
// One would do for a round-robin balancer, but another client's connection can come between two of ours.
const redials = 2

// Prober probes one endpoint's /readyz.
type Prober struct {
	target  Target
	timeout time.Duration
	network Network
	paths   paths

	mu   sync.Mutex
	kept *http.ClientConn
	busy bool      // a probe is using kept
	used time.Time // when kept was last used
}

// NewProber returns a prober that keeps its connection no longer than ctx lasts.
func NewProber(ctx context.Context, target Target, timeout time.Duration, network Network) *Prober {
	p := &Prober{target: target, timeout: timeout, network: network, paths: paths{read: network.Path}}
	context.AfterFunc(ctx, func() { p.drop(p.current()) })
	return p
}

// Probe is one sample: a new connection, the kept one, and the path.
func (p *Prober) Probe(ctx context.Context) Sample {
	kept := p.current()
	if p.closedAsIdle(kept) {
		p.drop(kept)
		kept = nil
	}
	limited, cancel := context.WithTimeoutCause(ctx, p.timeout, timeoutError(p.timeout))
	defer cancel()

	fresh, peer, connected, err := p.connect(limited)
	var good answer
	if err == nil {
		good, err = p.readyz(limited, fresh)
	}
	onKept := err == nil && kept != nil
	if onKept {
		err = p.probeKept(limited, kept)
	}
	if fresh != nil && (err != nil || !p.keep(ctx, fresh)) {
		_ = fresh.Close()
	}
	if err != nil {
		// The run is over anyway, and a late reset of this connection would only end the next one too.
		p.drop(kept)
		path, _ := p.network.Path(peer)
		direct := p.target.Endpoint.Proxy == "" // a proxy's address says nothing of where the endpoint is
		return Sample{
			Result: p.explain(limited, err, peer), OnKept: onKept,
			Connected: connected, Loopback: direct && peer.IsLoopback(), Local: direct && path.Local,
		}
	}
	route, change := p.paths.observe(peer)
	return Sample{Result: good.result, Change: change, ServerIdentity: good.identity, Route: route, Connected: true}
}

// connect also returns the address that it reached, or tried to: the proxy's, if there is one.
func (p *Prober) connect(ctx context.Context) (conn *http.ClientConn, peer netip.Addr, connected bool, err error) {
	e := p.target.Endpoint
	transport, err := e.Transport(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := p.network.Dial(ctx, network, address)
		peer, connected = peerOf(conn, err), connected || err == nil
		return conn, err
	})
	if err != nil {
		return nil, peer, false, err
	}
	transport.OnProxyConnectResponse = refusedTunnel
	scheme, _, _ := strings.Cut(e.URL, "://")
	for try := 0; ; try++ {
		conn, err = transport.NewClientConn(ctx, scheme, e.Address())
		// A balancer accepts first and finds its backend missing later, so that refusal looks like a reset.
		if !p.target.MayBeLBBackend || try == redials || (!isRefused(err) && !isReset(err)) {
			if err != nil && connected && ctx.Err() != nil && e.Proxy == "" {
				err = errors.Join(errHandshake, err)
			}
			return conn, peer, connected, err
		}
	}
}

func peerOf(conn net.Conn, err error) netip.Addr {
	var address net.Addr
	if op, ok := errors.AsType[*net.OpError](err); ok {
		address = op.Addr
	} else if conn != nil {
		address = conn.RemoteAddr()
	}
	if tcp, ok := address.(*net.TCPAddr); ok {
		return tcp.AddrPort().Addr().Unmap()
	}
	return netip.Addr{}
}

func (p *Prober) probeKept(ctx context.Context, conn *http.ClientConn) error {
	p.mu.Lock()
	free := p.kept == conn && !p.busy
	p.busy = p.busy || free
	p.mu.Unlock()
	if !free {
		return nil // an earlier probe has it, and that probe is reported first
	}
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.busy, p.used = false, time.Now()
	}()
	_, err := p.readyz(ctx, conn)
	if ctx.Err() != nil {
		p.drop(conn) // over HTTP/1, giving up closes it, even if the answer has just arrived
	}
	if _, answered := errors.AsType[*badAnswer](err); err != nil && !answered && ctx.Err() == nil {
		if p.current() != conn {
			return nil // another probe has closed it, and reports its own failure
		}
		return errKeptLost
	}
	return err
}

func (p *Prober) current() *http.ClientConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.kept
}

func (p *Prober) keep(ctx context.Context, conn *http.ClientConn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.target.Keep || p.kept != nil || ctx.Err() != nil || conn.Err() != nil {
		return false
	}
	p.kept, p.used = conn, time.Now()
	return true
}

// closedAsIdle is true of a connection that a proxy's keep-alive timeout, which is 5 s at the least, may have closed.
func (p *Prober) closedAsIdle(conn *http.ClientConn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return conn != nil && !p.busy && conn.Err() != nil && time.Since(p.used) > 4*time.Second
}

func (p *Prober) drop(conn *http.ClientConn) {
	if conn == nil {
		return
	}
	p.mu.Lock()
	if p.kept == conn {
		p.kept = nil
	}
	p.mu.Unlock()
	_ = conn.Close()
}
