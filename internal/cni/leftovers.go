package cni

import (
	"bytes"
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/containernetworking/cni/libcni"
	"github.com/vishvananda/netlink"

	"nodegate/internal/check"
)

// findLeftovers finds signs of an earlier tenant. None proves that a pod would fail, so none holds.
func (v *Verifier) findLeftovers(file string, list *libcni.NetworkConfigList) check.Check {
	if list.Name == "containerd-net" {
		return check.Warn(check.CNISampleNetwork, "%s is containerd's sample network", file)
	}
	for _, plugin := range list.Plugins {
		if s := settingsOf(plugin); s.Type == "bridge" || s.Type == "flannel" {
			bridge := cmp.Or(s.Bridge, "cni0")
			if stale := v.staleAddress(bridgeAddresses(bridge), list.Bytes); stale.IsValid() {
				return check.Warn(check.CNIBridgeStale, "bridge %s has %s, outside this Node's pod CIDR %s", bridge, stale, v.PodCIDRs)
			}
		}
	}
	if v.olderThan(file, v.JoinedAt) {
		return check.Warn(check.CNIConfigOld, "%s is older than this join", file)
	}
	return check.Pass(check.CNILeftovers, "no sign of an earlier network")
}

// staleAddress finds an address that neither the Node's pod CIDRs nor the config accounts for.
func (v *Verifier) staleAddress(addresses []netip.Prefix, config []byte) netip.Prefix {
	cidrs := strings.Fields(v.PodCIDRs)
	for _, address := range addresses {
		inside := slices.ContainsFunc(cidrs, func(text string) bool {
			cidr, err := netip.ParsePrefix(text)
			return err == nil && cidr.Contains(address.Addr())
		})
		if len(cidrs) > 0 && !inside && address.Addr().IsGlobalUnicast() && !bytes.Contains(config, []byte(address.Masked().String())) {
			return address
		}
	}
	return netip.Prefix{}
}

func bridgeAddresses(name string) []netip.Prefix {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return nil
	}
	addresses, _ := netlink.AddrList(link, netlink.FAMILY_ALL) // an interrupted dump only delays a warning
	var prefixes []netip.Prefix
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.IPNet.String()); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}
