package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/clock"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/kube"
)

func (j *judge) judgeEndpoint() {
	c := j.checks.Get(check.Endpoint)
	switch {
	case !c.Applies() && j.Situation == gate.FirstControlPlane:
		j.skip(string(check.Endpoint), "it is a static pod of this host, and is checked once kubelet has joined")
	case !c.Applies() && j.Situation == gate.Unconfigured:
		j.skip(string(check.Endpoint), "none is known: no kubeadm join names one, and apiserver.endpoint is not set")
	case j.Situation == gate.Unconfigured && (c.Reason == check.Unauthorized || c.Reason == check.Forbidden):
		j.put(check.Pass(check.Endpoint, "%s answers", j.Cluster.URL))
		j.skip("the endpoint's readiness", "it needs a credential, which this host does not have yet")
	case c.Reason == check.Timeout && j.mtu.size > 0:
		j.put(j.blameMTU())
	}
	if c = j.checks.Get(check.Endpoint); c.Faulty() && j.Situation == gate.Unconfigured && j.Cluster == j.Discovery.Endpoint {
		j.put(check.Fail(c.Reason, "%s (the endpoint of %s)", c.Message, j.Discovery.Source).
			Advise("%s", check.Advice(strings.ReplaceAll(c.Remedy, "kubelet's environment", "the environment of kubeadm and of kubelet"))))
	}
}

func isLocal(ctx context.Context, e kube.Endpoint, network health.Network) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second) // a name of this host's own is in its hosts file
	defer cancel()
	name, _, err := net.SplitHostPort(e.Address())
	if err != nil || name == "" || e.Proxy != "" || network.LookUp == nil {
		return false
	}
	addresses, _ := network.LookUp(ctx, name) // the endpoint's check reports a name that does not resolve
	return slices.ContainsFunc(addresses, func(text string) bool {
		address, _ := netip.ParseAddr(text)
		path, _ := network.Path(address)
		return path.Local
	})
}

// pathMTU is the largest size of packet that was seen to get through, and the link that it took.
type pathMTU struct {
	size int
	link string
}

func (j *judge) blameMTU() check.Check {
	c := check.Fail(check.Timeout, "%s: TCP connects and TLS stalls, but not with packets of at most %d bytes, so the path's MTU is smaller than this host's",
		j.Cluster.Address(), j.mtu.size)
	// A link whose MTU is below IPv6's minimum loses its IPv6 addresses, and perhaps the operator's session with them.
	if j.Platform.IsBottlerocket() || j.mtu.size < 1280 {
		return c.Advise("Lower the MTU of this host's network to %d, or let ICMP's \"packet too big\" messages through.", j.mtu.size)
	}
	return c.Advise("If a second run of doctor finds the same size, run `ip link set dev %s mtu %d`, and put that MTU in the host's network settings and the CNI's. Or let ICMP's \"packet too big\" messages through.",
		j.mtu.link, j.mtu.size)
}

// commonMTUs are the MTUs of PPPoE, tunnels and VPNs, and the minimum MTUs of IPv6 and IPv4.
var commonMTUs = []int{576, 1280, 1350, 1400, 1420, 1450, 1480, 1500}

// workingMTU is the zero value unless a handshake stalls at the link's own MTU, and succeeds at a smaller MTU.
func workingMTU(ctx context.Context, e kube.Endpoint, network health.Network) pathMTU {
	const stalled, limit = 3 * time.Second, 9 * time.Second
	if e.URL == "" || e.Proxy != "" || network.DialWithin == nil {
		return pathMTU{}
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var work sync.WaitGroup
	var ended bool
	var connected atomic.Bool
	dial := func(ctx context.Context, kind, address string) (net.Conn, error) {
		conn, err := network.Dial(ctx, kind, address)
		connected.Store(err == nil)
		return conn, err
	}
	work.Go(func() {
		if _, err := handshake(ctx, e, dial); ctx.Err() == nil || err == nil {
			ended = true
			cancel()
		}
	})
	var size int
	var peer netip.Addr
	if clock.Sleep(ctx, stalled) && connected.Load() { // otherwise more SYNs would only prolong a firewall's ban
		size, peer = largestMTU(ctx, e, network)
	}
	cancel()
	work.Wait()
	if size == 0 || ended {
		return pathMTU{}
	}
	// If even the largest size gets through a link that has no larger, the first handshake only met an outage.
	path, _ := network.Path(peer)
	if link, err := net.InterfaceByName(path.Link); err == nil && size < link.MTU {
		return pathMTU{size, link.Name}
	}
	return pathMTU{}
}

// largestMTU makes at most six connections, and only one if the server hangs whatever the size. The size is 0 then.
func largestMTU(ctx context.Context, e kube.Endpoint, network health.Network) (size int, peer netip.Addr) {
	began := time.Now()
	peer, err := handshake(ctx, e, network.DialWithin(commonMTUs[0]))
	if err != nil {
		return 0, peer
	}
	patience, larger := time.Second+2*time.Since(began), commonMTUs[1:]
	stalls := func(dial kube.DialFunc) bool {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_, err := handshake(ctx, e, dial)
		return err != nil
	}
	size = commonMTUs[sort.Search(len(larger), func(i int) bool { return stalls(network.DialWithin(larger[i])) })]
	// Behind a balancer, one backend that hangs looks much the same. It does not get two connections in a row.
	second := make(chan bool)
	go func() { second <- stalls(network.Dial) }()
	if first := stalls(network.Dial); !<-second || !first || ctx.Err() != nil {
		return 0, peer
	}
	return size, peer
}

// handshake sends no credential, and trusts nothing that it receives.
func handshake(ctx context.Context, e kube.Endpoint, dial kube.DialFunc) (netip.Addr, error) {
	conn, err := dial(ctx, "tcp", e.Address())
	if err != nil {
		return netip.Addr{}, err
	}
	defer conn.Close()
	name, _, _ := net.SplitHostPort(e.Address()) // a balancer may go by it
	if err := tls.Client(conn, &tls.Config{ServerName: cmp.Or(e.ServerName, name), InsecureSkipVerify: true}).HandshakeContext(ctx); err != nil {
		return netip.Addr{}, err
	}
	peer, err := netip.ParseAddrPort(conn.RemoteAddr().String())
	return peer.Addr().Unmap(), err
}
