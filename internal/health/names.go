package health

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
)

// rememberingAddresses returns a network that dials the address at which a name last answered, and looks the name up
// again on the side. kubelet resolves a name once for each long connection, so it hardly feels a slow name server,
// a lost query or a dead first address. Probes would feel each of them at each new connection, and take it for a hang.
// A dial may be given too little time for any of those, so after one that has run out of time the next address has its turn.
func (n Network) rememberingAddresses() Network {
	var reached sync.Map // from "host:port" to netip.Addr
	dial := n.Dial
	n.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		host, port, _ := net.SplitHostPort(address)
		stored, _ := reached.Load(address)
		if peer, known := stored.(netip.Addr); known {
			go func() {
				switch addresses, _ := n.lookUpAside(host); {
				case len(addresses) == 0:
					reached.CompareAndDelete(address, peer) // the next dial goes by name, and says what is wrong with that
				case !slices.Contains(addresses, peer.String()):
					next, _ := netip.ParseAddr(addresses[0])
					reached.CompareAndSwap(address, peer, next)
				}
			}()
			conn, err := dial(ctx, network, net.JoinHostPort(peer.String(), port))
			if ranOut(ctx, err) {
				go func() { reached.CompareAndSwap(address, peer, cmp.Or(n.addressAfter(host, peer), peer)) }()
			} else if err != nil {
				reached.CompareAndDelete(address, peer)
			}
			if err == nil || ctx.Err() != nil {
				return conn, err
			}
		}
		conn, err := dial(ctx, network, address)
		switch peer := peerOf(conn, err); {
		case net.ParseIP(host) != nil:
		case err == nil && peer.IsValid():
			reached.Store(address, peer)
		case ranOut(ctx, err):
			go func() {
				if next := n.addressAfter(host, peer); next.IsValid() {
					reached.LoadOrStore(address, next)
				}
			}()
		}
		return conn, err
	}
	return n
}

// lookUpAside is no part of a probe, whose trace would take the name server's answer for the endpoint's.
func (n Network) lookUpAside(host string) ([]string, error) {
	return n.LookUp(context.Background(), host)
}

func ranOut(ctx context.Context, err error) bool {
	_, timedOut := errors.AsType[timeoutError](context.Cause(ctx))
	return err != nil && timedOut
}

// addressAfter returns the first of the name's addresses if tried is the last, or none of them.
func (n Network) addressAfter(host string, tried netip.Addr) (next netip.Addr) {
	if addresses, _ := n.lookUpAside(host); len(addresses) > 0 {
		next, _ = netip.ParseAddr(addresses[(slices.Index(addresses, tried.String())+1)%len(addresses)])
	}
	return next
}
