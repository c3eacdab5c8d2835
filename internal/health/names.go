package health

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
)

// rememberingAddresses returns a network that dials the address at which a name last answered, and looks the name up
// again on the side. kubelet resolves a name once for each long connection, so it hardly feels a slow name server,
// a lost query or a dead first address. Probes would feel each of them at each new connection, and take it for a hang.
func (n Network) rememberingAddresses() Network {
	var reached sync.Map // from "host:port" to netip.Addr
	dial := n.Dial
	n.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		host, port, _ := net.SplitHostPort(address)
		stored, _ := reached.Load(address)
		if peer, known := stored.(netip.Addr); known {
			go func() {
				switch addresses, _ := n.LookUp(context.WithoutCancel(ctx), host); {
				case len(addresses) == 0:
					reached.CompareAndDelete(address, peer) // the next dial goes by name, and says what is wrong with that
				case !slices.Contains(addresses, peer.String()):
					next, _ := netip.ParseAddr(addresses[0])
					reached.CompareAndSwap(address, peer, next)
				}
			}()
			conn, err := dial(ctx, network, net.JoinHostPort(peer.String(), port))
			if err != nil {
				reached.CompareAndDelete(address, peer)
			}
			if err == nil || ctx.Err() != nil {
				return conn, err
			}
		}
		conn, err := dial(ctx, network, address)
		if peer := peerOf(conn, nil); err == nil && peer.IsValid() && peer.String() != host {
			reached.Store(address, peer)
		}
		return conn, err
	}
	return n
}
