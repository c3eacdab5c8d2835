package cni

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/containernetworking/cni/libcni"
)

// pluginSettings are the keys of the known plugins that bear on what they need.
type pluginSettings struct {
	Type, Name string
	bridgeSettings
	IPAM struct {
		Type         string
		DaemonSocket string `json:"daemonSocketPath"`
		addressRange
		Ranges [][]addressRange
	}
	Capabilities  struct{ IPRanges bool }
	RuntimeConfig struct{ IPRanges [][]addressRange }

	// Flannel's.
	SubnetFile string
	Delegate   struct {
		Type string
		bridgeSettings
	}

	// Calico's.
	NodenameFile     string `json:"nodename_file"`
	NodenameOptional bool   `json:"nodename_file_optional"`
	Kubernetes       struct{ Kubeconfig string }

	// Multus's.
	Kubeconfig, DaemonSocketDir, BinDir    string
	ClusterNetwork, ReadinessIndicatorFile string
	Delegates                              []json.RawMessage
}

type bridgeSettings struct {
	Bridge                         string
	IsGateway                      *bool
	IsDefaultGateway, ForceAddress bool
	VLAN                           int
}

type addressRange struct{ Subnet, Gateway string }

func settingsOf(plugin *libcni.PluginConfig) pluginSettings {
	var s pluginSettings
	_ = json.Unmarshal(plugin.Bytes, &s) // another plugin may use one of these keys with another type
	return s
}

var (
	// callsIPAM lists the plugins that are known to run ipam.type as a program. Others, such as Azure's, serve it themselves.
	callsIPAM = []string{"bridge", "ptp", "macvlan", "ipvlan", "vlan", "host-device", "tap", "dummy", "calico"}
	// givesNoAddress lists the plugins that only add to what another has set up.
	givesNoAddress = []string{"portmap", "bandwidth", "tuning", "firewall", "sbr", "vrf", "loopback"}
	// known lists the programs whose needs are checked, or that have none.
	known = append([]string{
		"bridge", "ptp", "flannel", "cilium-cni", "antrea", "aws-cni", "egress-cni", "multus", "multus-shim",
		"calico", "calico-ipam", "host-local", "static", "dhcp",
	}, givesNoAddress...)
)

func (s pluginSettings) ipam() string {
	if slices.Contains(callsIPAM, s.Type) {
		return s.IPAM.Type
	}
	return ""
}

// binaries lists the plugin and the plugins that it calls.
func (s pluginSettings) binaries() []string {
	switch {
	case s.Type == "flannel":
		return []string{s.Type, cmp.Or(s.Delegate.Type, "bridge"), cmp.Or(s.IPAM.Type, "host-local")}
	case s.ipam() != "":
		return []string{s.Type, s.ipam()}
	}
	return []string{s.Type}
}

// rangeSets lists host-local's sets of ranges, in each form that a config can give them. A pod gets one address from each
// set.
func (s pluginSettings) rangeSets() [][]addressRange {
	return slices.Concat(s.RuntimeConfig.IPRanges, [][]addressRange{{s.IPAM.addressRange}}, s.IPAM.Ranges)
}

func (s pluginSettings) ranges() []addressRange {
	return slices.DeleteFunc(slices.Concat(s.rangeSets()...), func(r addressRange) bool { return r.Subnet == "" })
}

func (s pluginSettings) subnetFile() string { return cmp.Or(s.SubnetFile, "/run/flannel/subnet.env") }
