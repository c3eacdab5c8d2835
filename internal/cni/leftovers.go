package cni

import (
	"bytes"
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/containernetworking/cni/libcni"
	"github.com/vishvananda/netlink"

	"nodegate/internal/check"
)

// findLeftovers warns of what the cni check has proved to be a leftover, or else of what may be one.
func (v *Verifier) findLeftovers(file string, fault check.Check) check.Check {
	switch {
	case fault.Reason.Check() == check.CNILeftovers:
		return check.Warn(fault.Reason, "%s", fault.Message)
	case v.olderThan(file, v.JoinedAt):
		return check.Warn(check.CNIConfigOld, "%s is older than this join", file)
	}
	return check.Pass(check.CNILeftovers, "no sign of an earlier network")
}

// provenLeftover fails the cni check with a reason of the cni-leftovers check.
func provenLeftover(reason check.Reason, format string, args ...any) check.Check {
	fault := check.Fail(reason, format, args...)
	fault.Name = check.CNI
	return fault
}

// sampleOwner names the program that has left a network for its own containers. A runtime's sample counts
// only with its stock range, because some clusters start from that file and give each node a range of its own.
func sampleOwner(list *libcni.NetworkConfigList) string {
	s := settingsOf(list.Plugins[0])
	has := func(subnet string) bool {
		return slices.ContainsFunc(s.ranges(), func(r addressRange) bool { return r.Subnet == subnet })
	}
	switch {
	case strings.HasPrefix(s.Bridge, "cni-podman"), list.Name == "podman":
		return "podman"
	case s.Bridge == "nerdctl0", bytes.Contains(list.Bytes, []byte(`"nerdctlID"`)):
		return "nerdctl"
	case list.Name == "containerd-net" && has("10.88.0.0/16"):
		return "containerd"
	case list.Name == "crio" && has("10.85.0.0/16"):
		return "CRI-O"
	}
	return ""
}

var flannelSubnet = regexp.MustCompile(`(?m)^FLANNEL_SUBNET=(\S+)`)

// staleBridge follows the bridge plugin, which fails every pod if its bridge has an IPv4 address other than the gateway's.
func (v *Verifier) staleBridge(file string, s pluginSettings) check.Check {
	bridge, ranges := s.bridgeSettings, s.ranges()
	switch {
	case s.Type == "flannel" && cmp.Or(s.Delegate.Type, "bridge") == "bridge":
		env, _ := v.Root.Read(s.subnetFile())
		bridge, ranges = s.Delegate.bridgeSettings, nil
		bridge.IsGateway = cmp.Or(bridge.IsGateway, new(true))
		if match := flannelSubnet.FindSubmatch(env); match != nil {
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
	// host-local gives a pod an address from each set. kube-router adds a set when the Node's pod CIDR has changed.
	if sets := slices.DeleteFunc(slices.Clone(s.IPAM.Ranges), func(set []addressRange) bool { return len(gateways(set)) == 0 }); len(sets) > 1 {
		return provenLeftover(check.CNIBridgeStale, "%s gives bridge %s both %s and %s, and it takes only one: remove the old range, then ip link del %[2]s",
			file, name, gateways(sets[0])[0], gateways(sets[1])[0])
	}
	has := v.addressesOf(name)
	if len(has) == 0 || slices.ContainsFunc(has, func(address string) bool { return slices.Contains(wanted, address) }) {
		return check.Check{}
	}
	return provenLeftover(check.CNIBridgeStale, "bridge %s has %s, and %s needs it to have %s: ip link del %[1]s", name, has[0], file, wanted[0])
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
