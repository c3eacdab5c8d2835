package health

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"nodegate/internal/kube"
	"nodegate/internal/worker"
)

// Target is an apiserver endpoint, and how to probe it.
type Target struct {
	Endpoint kube.Endpoint
	// WatchPath notices a change of the path at once, and not only at the next probe.
	WatchPath bool
	// Joining says that this host cannot be serving the endpoint yet.
	Joining bool
	// MayBeLBBackend says that a balancer may already send a share of the connections to this host.
	MayBeLBBackend bool
}

func (t Target) connector(ctx context.Context, network Network, last Route, trigger worker.Signal) connectFunc {
	p := &prober{target: t, network: network, paths: paths{read: network.Path}}
	if peer, err := netip.ParseAddr(last.Peer); err == nil {
		p.paths.observe(peer) // so that the first probe shows a change, however late it comes
	}
	if t.WatchPath {
		go network.Watch(ctx, func() {
			if p.paths.reread() {
				trigger.Send()
			}
		})
	}
	return func(life context.Context) probeFunc { return (&endpointConn{prober: p, life: life}).probe }
}

// continues ignores the credential, so that a window can begin before the join has one.
func (t Target) continues(old Server, _ Rule) bool {
	other, ok := old.(Target)
	return ok && other.Endpoint.Address() == t.Endpoint.Address()
}

// redials is how often a refused connection is tried again where a balancer may have sent it to this host.
// One would do for a round-robin balancer, but another client's connection can come between two of ours.
const redials = 2

// prober is what the connections to one endpoint share.
type prober struct {
	target  Target
	network Network
	paths   paths
	// failing says that the latest probe failed.
	failing atomic.Bool
}

// endpointConn probes /readyz over one connection.
type endpointConn struct {
	*prober
	life context.Context

	conn *http.ClientConn
	// peer is the address that was reached, or tried: the proxy's, if there is one.
	peer      netip.Addr
	connected bool
	// closing says that the server has announced the connection's end, which is then no reset.
	closing bool
	used    time.Time
	redials int
}

func (c *endpointConn) probe(ctx context.Context) Sample {
	isNew, idle := c.conn == nil, time.Since(c.used)
	c.redials = 0
	var good answer
	var err error
	if isNew {
		err = c.connect(ctx)
	}
	if err == nil {
		good, err = c.readyz(ctx)
	}
	c.used = time.Now()
	_, bad := errors.AsType[*badAnswer](err)
	if lost := !isNew && err != nil && !bad && ctx.Err() == nil; lost && idle > idleClose {
		return Sample{}
	} else if lost {
		err = errKeptLost
	}
	if c.life.Err() == nil {
		c.failing.Store(err != nil)
	}
	// Over HTTP/1, giving up closes the connection, even if the answer has just arrived.
	s := Sample{Connected: c.connected, Redials: c.redials, Open: (err == nil || bad) && !c.closing && ctx.Err() == nil}
	if err != nil {
		path, _ := c.network.Path(c.peer)
		direct := c.target.Endpoint.Proxy == "" // a proxy's address says nothing of where the endpoint is
		s.Result, s.Loopback, s.Local = c.explain(ctx, err, c.peer), direct && c.peer.IsLoopback(), direct && path.Local
		return s
	}
	s.Result, s.ServerIdentity = good.result, good.identity
	s.Route, s.Change = c.paths.observe(c.peer)
	return s
}

func (c *endpointConn) connect(ctx context.Context) error {
	e := c.target.Endpoint
	transport, err := e.Transport(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := c.network.Dial(ctx, network, address)
		c.peer, c.connected = peerOf(conn, err), c.connected || err == nil
		return conn, err
	})
	if err != nil {
		return err
	}
	transport.OnProxyConnectResponse = refusedTunnel
	scheme, _, _ := strings.Cut(e.URL, "://")
	for try := 0; ; try++ {
		conn, err := transport.NewClientConn(ctx, scheme, e.Address())
		switch {
		case err == nil:
			context.AfterFunc(c.life, func() { _ = conn.Close() })
			c.conn, c.closing, c.redials = conn, false, c.redials+try
			return nil
		case c.connected && ctx.Err() != nil && e.Proxy == "":
			return errors.Join(errHandshake, err)
		// A balancer accepts first and finds its backend missing later, so that refusal looks like a reset.
		case !c.target.MayBeLBBackend || c.failing.Load() || try == redials || (!isRefused(err) && !isReset(err)):
			return err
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
