package cni

import (
	"net"
	"slices"
	"strings"

	"github.com/containernetworking/cni/libcni"

	"nodegate/internal/check"
)

// This file checks that a network has an address to give. A runtime fails every pod that gets none.

// missingIPAM finds a network such as the 99-loopback.conf of many guides, or a bridge without ipam.
func missingIPAM(file string, list *libcni.NetworkConfigList) check.Check {
	for _, plugin := range list.Plugins {
		if s := settingsOf(plugin); s.ipam() != "" || s.Type == "calico" || !slices.Contains(slices.Concat(callsIPAM, givesNoAddress), s.Type) {
			return check.Check{}
		}
	}
	return check.Fail(check.CNIRangeMissing, "%s gives a pod no address: it has only %s, with no range", file, strings.Join(describe(list).Plugins, " and "))
}

// missingRange follows host-local. containerd never passes it ipRanges, and Calico puts the Node's range for usePodCidr.
func (v *Verifier) missingRange(file string, s pluginSettings) check.Check {
	if s.ipam() != "host-local" {
		return check.Check{}
	}
	if len(s.ranges()) == 0 && (!s.Capabilities.IPRanges || v.dirs.Name == "containerd") {
		return check.Fail(check.CNIRangeMissing, "%s gives host-local no range: it has neither ipam.subnet nor ipam.ranges", file)
	}
	for _, r := range s.ranges() {
		fromNode := s.Type == "calico" && strings.HasPrefix(strings.ToLower(r.Subnet), "usepodcidr")
		switch ip, subnet, err := net.ParseCIDR(r.Subnet); {
		case fromNode && v.NoPodCIDR:
			return check.Fail(check.CNIRangeMissing, "%s takes host-local's range from the Node, which has no pod CIDR", file)
		case fromNode:
			continue // Calico fills in the Node's pod CIDR
		case err != nil:
			return check.Fail(check.CNIRangeMissing, "%s gives host-local the range %q, which is not a CIDR", file, r.Subnet)
		case !ip.Equal(subnet.IP):
			return check.Fail(check.CNIRangeMissing, "%s gives host-local the range %s, which it takes only as %s", file, r.Subnet, subnet)
		}
	}
	return check.Check{}
}
