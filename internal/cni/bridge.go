package cni

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"

	"nodegate/internal/check"
	"nodegate/internal/lazy"
)

var flannelSubnet = lazy.Regexp(`(?m)^FLANNEL_SUBNET=(\S+)`)

// staleBridge follows the bridge plugin, which fails every pod if its bridge's first IPv4 address is not the gateway's.
func (v *Verifier) staleBridge(file string, s pluginSettings) check.Check {
	bridge, ranges := s.bridgeSettings, s.ranges()
	switch {
	case s.Type == "flannel" && cmp.Or(s.Delegate.Type, "bridge") == "bridge":
		env, _ := v.Root.Read(s.subnetFile())
		bridge, ranges = s.Delegate.bridgeSettings, nil
		bridge.IsGateway = cmp.Or(bridge.IsGateway, new(true))
		if match := flannelSubnet().FindSubmatch(env); match != nil {
			ranges = []addressRange{{Subnet: string(match[1])}}
		}
	case s.Type != "bridge" || s.ipam() != "host-local" || s.Capabilities.IPRanges:
		return check.Check{}
	}
	isGateway := bridge.IsDefaultGateway || (bridge.IsGateway != nil && *bridge.IsGateway)
	name, wanted := cmp.Or(bridge.Bridge, "cni0"), gateways(ranges)
	if !isGateway || bridge.ForceAddress || bridge.VLAN != 0 || len(wanted) == 0 {
		return check.Check{}
	}
	// kube-router adds a set when the Node's pod CIDR has changed.
	if sets := slices.DeleteFunc(s.rangeSets(), func(set []addressRange) bool { return len(gateways(set)) == 0 }); len(sets) > 1 {
		return provenLeftover(check.CNIBridgeStale, "%s gives bridge %s both %s and %s, and it takes only one: remove the old range, then %s",
			file, name, gateways(sets[0])[0], gateways(sets[1])[0], v.bridgeAdvice(name))
	}
	has := v.addressesOf(name)
	if len(has) == 0 || slices.Contains(wanted, has[0]) {
		return check.Check{}
	}
	fault := provenLeftover(check.CNIBridgeStale, "bridge %s has %s, and %s needs it to have %s: %s", name, has[0], file, wanted[0], v.bridgeAdvice(name))
	if v.uplinkOf(name) == "" {
		return fault.Advise("Drain the node if it runs pods. Then run `[ -z \"$(ip link show master %s)\" ] && ip link del %[1]s`, which spares a bridge that is in use.", name)
	}
	return fault
}

// gateways lists the IPv4 addresses that host-local may give a bridge.
func gateways(ranges []addressRange) (addresses []string) {
	for _, r := range ranges {
		if subnet, err := netip.ParsePrefix(r.Subnet); err == nil && subnet.Addr().Is4() {
			gateway, _ := netip.ParseAddr(r.Gateway) // the default is the subnet's first address
			addresses = append(addresses, netip.PrefixFrom(cmp.Or(gateway, subnet.Masked().Addr().Next()), subnet.Bits()).String())
		}
	}
	return addresses
}

func ipv4Addresses(name string) (found []string) {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return nil
	}
	addresses, err := netlink.AddrList(link, netlink.FAMILY_V4)
	if err != nil { // a part of the list is no evidence
		return nil
	}
	for _, address := range addresses {
		found = append(found, address.IPNet.String())
	}
	return found
}

func (v *Verifier) bridgeAdvice(name string) string {
	if uplink := v.uplinkOf(name); uplink != "" {
		return "correct the config, and keep the bridge, which carries the host's " + uplink
	}
	return "delete the bridge"
}

// uplinkOf names a port of the bridge that is not a pod's. It lists every link, so it is for a fault only.
func uplinkOf(name string) (uplink string) {
	bridge, err := netlink.LinkByName(name)
	if err != nil {
		return ""
	}
	ports, _ := netlink.LinkList()
	for _, port := range ports {
		if port.Attrs().MasterIndex == bridge.Attrs().Index && port.Type() != "veth" {
			uplink = port.Attrs().Name
		}
	}
	return uplink
}
