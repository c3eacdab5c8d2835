package cni

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/version"

	"nodegate/internal/check"
	"nodegate/internal/fetch"
)

// This file verifies the networks that the runtime would use.

// blameTimeout is short, since the runtime has already waited for the same answer. With runtimeTimeout, it has to
// end before doctor's limit.
const blameTimeout = 2 * time.Second

// serves checks all that the runtime does not check for itself before it reports NetworkReady.
func (v *Verifier) serves(ctx context.Context, runtime Runtime, file string, list *libcni.NetworkConfigList, r Report) (check.Check, need) {
	if v.Config.Expect != "" && list.Name != v.Config.Expect {
		return check.Fail(check.CNIUnexpectedNetwork, "%s is the network %q, not %q", file, list.Name, v.Config.Expect), nil
	}
	if fault, lacking := v.checkPlugins(ctx, file, list, r.BinDirs, 0); fault.Applies() {
		return fault, lacking
	}
	if fault := missingIPAM(file, list); fault.Applies() {
		return fault, nil
	}
	if runtime.CallsLoopback {
		if fault := v.checkBinaries(ctx, runtime.Name, "0.3.1", []string{"loopback"}, r.BinDirs); fault.Applies() {
			return fault, nil
		}
	}
	if fault, lacking := v.checkMoreNetworks(ctx, runtime, r); fault.Applies() {
		return fault, lacking
	}
	if err := v.status(ctx, list, r.BinDirs); err != nil && !v.excuses(err) {
		return check.Fail(check.CNIStatusFailing, "STATUS fails for %s: %v", file, err), nil
	}
	if url := v.Config.HealthURL; url != "" {
		if err := fetch.Healthy(ctx, v.Root, url, v.Config.HealthCAFile, pluginTimeout); err != nil {
			return check.Fail(check.CNIHealthFailing, "cni.healthURL: %v", err), nil
		}
	}
	if r.latched {
		return check.Fail(check.CNILatched, "%s has passed its checks, and only the latch keeps %s from loading it", file, runtime.Name), nil
	}
	if fault := loaded(runtime, file, list); fault.Applies() {
		return fault, nil
	}
	if len(v.unknown) > 0 {
		return check.Pass(check.CNI, "the network %q in %s is loaded, and its plugins are there; what else %s needs is not known",
			list.Name, file, strings.Join(v.unknown, " or ")), nil
	}
	return check.Pass(check.CNI, "the network %q in %s is loaded, and its plugins have what they need", list.Name, file), nil
}

// status is left to containerd 2 where the agent runs no plugin.
func (v *Verifier) status(ctx context.Context, list *libcni.NetworkConfigList, dirs []string) error {
	if v.InContainer {
		return nil
	}
	return libcni.NewCNIConfig(dirs, v.runner).GetStatusNetworkList(ctx, list)
}

// checkMoreNetworks is for a max_conf_num other than 1. A pod fails if any of its networks does.
func (v *Verifier) checkMoreNetworks(ctx context.Context, runtime Runtime, r Report) (check.Check, need) {
	files := configFiles(v.Root, r.ConfDir)
	for i, file := range files[:min(len(files), 1+runtime.MoreNetworks)] {
		if i == 0 {
			continue
		}
		list, err := parse(v.Root, file, runtime.IgnoresCNIVersions)
		if v.excuses(err) {
			continue
		} else if err != nil {
			return check.Fail(check.CNIConfigInvalid, "%s, which max_conf_num also attaches, does not load: %v", file, err), nil
		}
		// The cluster need not be able to route a second network.
		if fault, lacking := v.checkPlugins(ctx, file, list, r.BinDirs, 0); fault.Applies() && fault.Reason != check.CNISampleNetwork {
			return fault, lacking
		}
	}
	return check.Check{}, nil
}

// checkPlugins finds the first thing that a network's plugins, or their delegates, lack in order to serve a pod.
func (v *Verifier) checkPlugins(ctx context.Context, file string, list *libcni.NetworkConfigList, dirs []string, depth int) (check.Check, need) {
	if owner := sampleOwner(list); owner != "" && v.Config.Expect == "" {
		return provenLeftover(check.CNISampleNetwork, "%s is %s's own network, %q, whose addresses the cluster cannot route", file, owner, list.Name), nil
	}
	for _, plugin := range list.Plugins {
		s := settingsOf(plugin)
		if fault := v.checkBinaries(ctx, file, list.CNIVersion, s.binaries(), dirs); fault.Applies() {
			return fault, nil
		}
		v.unknown = append(v.unknown, slices.DeleteFunc(s.binaries(), func(name string) bool { return slices.Contains(known, name) })...)
		for _, need := range v.needsOf(s, file) {
			if lack := need(ctx); lack != "" {
				return check.Fail(check.CNIDaemonNotReady, "%s is there, but %s", file, lack), need
			}
		}
		if fault := cmp.Or(v.missingRange(file, s), v.staleBridge(file, s)); fault.Applies() {
			return fault, nil
		}
		if depth == maxDelegation {
			continue
		}
		delegates, err := v.delegatesOf(s)
		if err != nil && !v.excuses(err) {
			return check.Fail(check.CNIConfigInvalid, "the delegate of %s does not load: %v", file, err), nil
		} else if err != nil {
			continue
		}
		for _, delegate := range delegates {
			if fault, lacking := v.checkPlugins(ctx, "the delegate of "+file, delegate, append(filepath.SplitList(s.BinDir), dirs...), depth+1); fault.Applies() {
				return fault, lacking
			}
		}
	}
	return check.Check{}, nil
}

// blameStatus names the plugin that the runtime waits for. It is zero if the runtime has no cause to wait for a plugin.
func (v *Verifier) blameStatus(ctx context.Context, runtime Runtime, file string, list *libcni.NetworkConfigList, dirs []string) check.Check {
	if hasStatus, _ := version.GreaterThanOrEqualTo(list.CNIVersion, "1.1.0"); !hasStatus {
		return check.Check{}
	}
	ctx, cancel := context.WithTimeout(ctx, blameTimeout)
	defer cancel()
	if err := v.status(ctx, list, dirs); err != nil {
		return check.Fail(check.CNIStatusFailing, "%s's Status hangs, because it waits for the STATUS of %s: %v", runtime.Name, file, err)
	}
	return check.Check{}
}

// loaded checks that the runtime uses this very config. containerd misses a config that is moved or linked into place.
func loaded(runtime Runtime, file string, list *libcni.NetworkConfigList) check.Check {
	if !runtime.NetworkReady {
		return check.Fail(check.CNINotLoaded, "%s has not loaded %s: %s", runtime.Name, file, runtime.whyNotReady())
	}
	want := describe(list)
	for _, network := range runtime.Loaded {
		if network.Name == "cni-loopback" {
			continue
		}
		if network.Name == want.Name && slices.Equal(network.Plugins[:min(len(network.Plugins), len(want.Plugins))], want.Plugins) {
			return check.Check{}
		}
		return check.Fail(check.CNINotLoaded, "%s still uses the network %q, and has not loaded %s", runtime.Name, network.Name, file)
	}
	return check.Check{}
}

func describe(list *libcni.NetworkConfigList) Network {
	network := Network{Name: list.Name}
	for _, plugin := range list.Plugins {
		network.Plugins = append(network.Plugins, plugin.Network.Type)
	}
	return network
}
