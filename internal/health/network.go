package health

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"nodegate/internal/clock"
	"nodegate/internal/hostfs"
	"nodegate/internal/kube"
)

// Network is the host's network stack.
type Network struct {
	Dial kube.DialFunc
	// DialWithin makes connections on which both sides keep their packets within that size.
	DialWithin func(mtu int) kube.DialFunc
	LookUp     func(ctx context.Context, host string) ([]string, error)
	// Path reports false when it could not find out.
	Path func(netip.Addr) (Path, bool)
	// Spare reports whether the host would keep all its connectivity without one of its addresses on that link.
	Spare func(address netip.Addr, link string) bool
	// PodRange is the range of a link that leads only to pods or containers, if that range has the address in it.
	PodRange func(address netip.Addr, link string) netip.Prefix
	// Watch calls changed after any change to links, addresses, routes or neighbours, until ctx ends.
	Watch func(ctx context.Context, changed func())
}

// System is the real network.
func System() Network {
	dialer := &net.Dialer{Timeout: longestProbe} // without a timeout to share out, it never gets past a dead first address
	return Network{Dial: dialer.DialContext, DialWithin: dialWithin, LookUp: net.DefaultResolver.LookupHost, Path: readPath, Spare: isSpare, PodRange: podRange, Watch: watchNetlink}
}

func dialWithin(mtu int) kube.DialFunc {
	dialer := &net.Dialer{Control: func(network, _ string, socket syscall.RawConn) (err error) {
		headers := map[string]int{"tcp4": 40, "tcp6": 60}[network]
		closed := socket.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_MAXSEG, mtu-headers) })
		return errors.Join(closed, err)
	}}
	return dialer.DialContext
}

func readPath(peer netip.Addr) (Path, bool) {
	if !peer.IsValid() {
		return Path{}, false
	}
	routes, err := netlink.RouteGet(peer.AsSlice())
	if errors.Is(err, unix.ENETUNREACH) || errors.Is(err, unix.EHOSTUNREACH) {
		return Path{}, true
	}
	if err != nil || len(routes) == 0 {
		return Path{}, false
	}
	route := routes[0]
	if route.Type == unix.RTN_LOCAL {
		return localPath(peer)
	}
	link, err := netlink.LinkByIndex(route.LinkIndex)
	if err != nil {
		return Path{}, false
	}
	attrs := link.Attrs()
	path := Path{Link: attrs.Name, Source: route.Src.String(), Down: attrs.RawFlags&unix.IFF_LOWER_UP == 0}
	path.CarrierChanges, _ = hostfs.Root("/").Line("/sys/class/net/" + attrs.Name + "/carrier_changes")
	if route.Gw != nil {
		path.Gateway = route.Gw.String()
		return path, true
	}
	neighbours, _ := dump(func() ([]netlink.Neigh, error) { return netlink.NeighList(attrs.Index, route.Family) })
	for _, neighbour := range neighbours {
		if neighbour.IP.Equal(peer.AsSlice()) {
			path.MAC = neighbour.HardwareAddr.String()
		}
	}
	return path, true
}

func localPath(peer netip.Addr) (Path, bool) {
	addresses, err := dump(func() ([]netlink.Addr, error) { return netlink.AddrList(nil, netlink.FAMILY_ALL) })
	path := Path{Local: true}
	for _, address := range addresses {
		if !address.IP.Equal(peer.AsSlice()) {
			continue
		}
		if link, err := netlink.LinkByIndex(address.LinkIndex); err == nil {
			path.Link, path.Prefix = link.Attrs().Name, address.IPNet.String()
		}
	}
	return path, err == nil
}

// isSpare is true of an address that no traffic leaves from. The host has another address, no route of any table has
// this one as its source, and its link has another address or no route.
func isSpare(address netip.Addr, name string) bool {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return false
	}
	family, index := nl.GetIPFamily(address.AsSlice()), link.Attrs().Index
	routes, routesErr := dump(func() ([]netlink.Route, error) {
		return netlink.RouteListFiltered(family, &netlink.Route{Table: unix.RT_TABLE_UNSPEC}, netlink.RT_FILTER_TABLE)
	})
	others, othersErr := dump(func() ([]netlink.Addr, error) { return netlink.AddrList(nil, family) })
	is := func(ip net.IP) bool { return ip.Equal(address.AsSlice()) }
	others = slices.DeleteFunc(others, func(a netlink.Addr) bool { return is(a.IP) || !a.IP.IsGlobalUnicast() })
	alone := !slices.ContainsFunc(others, func(a netlink.Addr) bool { return a.LinkIndex == index })
	// Asking for the way to an address of the documentation's ranges shows which source the default route takes.
	elsewhere := map[bool]string{true: "203.0.113.1", false: "2001:db8::1"}[address.Is4()]
	byDefault, _ := netlink.RouteGet(net.ParseIP(elsewhere)) // there need not be a default route
	return routesErr == nil && othersErr == nil && len(others) > 0 && !slices.ContainsFunc(append(routes, byDefault...), func(r netlink.Route) bool {
		overLink := r.LinkIndex == index || slices.ContainsFunc(r.MultiPath, func(hop *netlink.NexthopInfo) bool { return hop.LinkIndex == index })
		leadsAway := r.Dst == nil || (!is(r.Dst.IP) && !r.Dst.IP.IsLinkLocalUnicast())
		return r.Table != unix.RT_TABLE_LOCAL && (is(r.Src) || (alone && overLink && leadsAway))
	})
}

// podRange takes a bridge for the pods' if it has no port but veths. A bridge that carries the host's own network has another,
// or, where the host is itself a container, has the default route.
func podRange(address netip.Addr, name string) netip.Prefix {
	bridge, err := netlink.LinkByName(name)
	if err != nil || bridge.Type() != "bridge" {
		return netip.Prefix{}
	}
	routes, _ := dump(func() ([]netlink.Route, error) { return netlink.RouteList(bridge, netlink.FAMILY_ALL) })
	if slices.ContainsFunc(routes, func(r netlink.Route) bool { return r.Gw != nil }) {
		return netip.Prefix{}
	}
	links, linksErr := dump(netlink.LinkList)
	uplink := func(l netlink.Link) bool { return l.Attrs().MasterIndex == bridge.Attrs().Index && l.Type() != "veth" }
	addresses, _ := dump(func() ([]netlink.Addr, error) { return netlink.AddrList(bridge, netlink.FAMILY_ALL) })
	for _, own := range addresses {
		if prefix, err := netip.ParsePrefix(own.IPNet.String()); err == nil && prefix.Contains(address) && linksErr == nil && !slices.ContainsFunc(links, uplink) {
			return prefix.Masked()
		}
	}
	return netip.Prefix{}
}

// dump repeats a listing that the kernel interrupted because links were changing.
func dump[T any](list func() ([]T, error)) ([]T, error) {
	const tries = 5
	for try := 1; ; try++ {
		switch items, err := list(); {
		case err == nil:
			return items, nil
		case try == tries || !errors.Is(err, netlink.ErrDumpInterrupted):
			return nil, err
		}
	}
}

// netlinkDelay bounds the work that link churn can cause.
const netlinkDelay = 50 * time.Millisecond

func watchNetlink(ctx context.Context, changed func()) {
	socket, err := nl.Subscribe(unix.NETLINK_ROUTE, unix.RTNLGRP_LINK, unix.RTNLGRP_NEIGH,
		unix.RTNLGRP_IPV4_IFADDR, unix.RTNLGRP_IPV6_IFADDR, unix.RTNLGRP_IPV4_ROUTE, unix.RTNLGRP_IPV6_ROUTE)
	if err != nil {
		return // every sample reads the path anyway
	}
	context.AfterFunc(ctx, socket.Close)
	for last := (time.Time{}); ctx.Err() == nil; {
		// What the message says does not matter, nor does losing some to a full buffer.
		_, _, err := socket.Receive()
		if err != nil && !errors.Is(err, unix.ENOBUFS) && !clock.Sleep(ctx, time.Second) {
			return
		}
		if time.Since(last) >= netlinkDelay {
			last = time.Now()
			changed()
		}
	}
}
