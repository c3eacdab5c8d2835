package cni

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containernetworking/cni/libcni"

	"nodegate/internal/check"
)

// findLeftovers warns of a leftover that the cni check has proved, or else of a config that may be a leftover.
func (v *Verifier) findLeftovers(file string, fault check.Check) check.Check {
	switch {
	case fault.Reason.Check() == check.CNILeftovers:
		return check.Warn(fault.Reason, "%s", fault.Message)
	case v.olderThan(file, v.JoinedAt):
		return check.Warn(check.CNIConfigOld, "%s is older than this join", file)
	}
	return check.Pass(check.CNILeftovers, "no sign of an earlier network")
}

// adviseOnFile adds the command to a remedy that may be to remove the config, if the fault is that file's and nothing uses it.
// A container has no shell to run the command in.
func (v *Verifier) adviseOnFile(fault check.Check, file string, list *libcni.NetworkConfigList, r Report) check.Check {
	mayBeLeftover := []check.Reason{check.CNIConfigInvalid, check.CNIPluginMissing, check.CNISampleNetwork, check.CNIUnexpectedNetwork}
	asShown := check.Fail(fault.Reason, "%s", file).Message
	if file == "" || v.InContainer || !slices.Contains(mayBeLeftover, fault.Reason) || !strings.HasPrefix(fault.Message, asShown) {
		return fault
	}
	// A power cut leaves such records too, so they count only where pods can be using them, or in another program's network.
	inUse := list != nil && v.hasContainers(list.Name) && ((r.RunsPods && !r.latched) || fault.Reason == check.CNISampleNetwork)
	if fault.Reason == check.CNIPluginMissing && (inUse || (len(configFiles(v.Root, r.ConfDir)) == 1 && v.belongsToJoin(file, list.Name))) {
		return fault.Advise("Restore that plugin, as by installing the CNI plugins again or restarting the CNI's pod on this node. Keep the config, which is this node's network.")
	}
	if inUse {
		return fault
	}
	return fault.Advise("%s To set that file aside, run `mv %s %s`.", check.Advice(fault.Remedy), file, asideName(v.Root, file))
}

// belongsToJoin reports whether a config has been written since the join, or host-local has given out an address for it since.
func (v *Verifier) belongsToJoin(file, network string) bool {
	leases := filepath.Join("/var/lib/cni/networks", network)
	return !v.olderThan(file, v.JoinedAt) || (v.Root.Exists(leases) && !v.olderThan(leases, v.JoinedAt))
}

// hasContainers reports whether a runtime's cache of results, or host-local's leases, show a container in that network.
func (v *Verifier) hasContainers(network string) bool {
	results, _ := os.ReadDir(v.Root.Path("/var/lib/cni/results")) // both are absent until the first container
	leases, _ := os.ReadDir(v.Root.Path(filepath.Join("/var/lib/cni/networks", network)))
	return slices.ContainsFunc(results, func(entry os.DirEntry) bool { return strings.HasPrefix(entry.Name(), network+"-") }) ||
		slices.ContainsFunc(leases, func(entry os.DirEntry) bool { return net.ParseIP(entry.Name()) != nil })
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
