// Package cni observes the container runtime, and finds out whether a pod would get its network.
package cni

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/containernetworking/cni/libcni"

	"nodegate/internal/check"
	"nodegate/internal/cni/latch"
	"nodegate/internal/config"
	"nodegate/internal/hostfs"
)

// Target is what to verify. Values are comparable.
type Target struct {
	Root hostfs.Root
	// InContainer runs no plugin. On Bottlerocket pods can write them, so the runtime confines them, and the agent could not.
	InContainer bool
	Socket      string
	Config      config.CNI
	// A CNI daemon's file from before StaleBefore is a leftover. A config from before JoinedAt may be a leftover. JoinedAt
	// is zero if it is unknown.
	StaleBefore, JoinedAt time.Time
	// NoPodCIDR says that the Node has been read, and has none.
	NoPodCIDR bool
}

// Report is one verification.
type Report struct {
	Runtime, CNI, Leftovers check.Check
	// Snapshot is of the configs that the report is about.
	Snapshot string
	ConfDir  string
	BinDirs  []string
	// RunsPods is as in Runtime.
	RunsPods    bool
	RuntimeName string
	// TakesLatch says that the latch would work here, and do no harm. IgnoresLatch says that it does not work.
	TakesLatch, IgnoresLatch bool

	// Network is the zero value unless the config in use parses.
	Network NetworkInUse
	// SandboxImage is as in Runtime.
	SandboxImage string

	latched bool
	lacking need
}

// NetworkInUse is the config that the runtime has picked. Values are comparable.
type NetworkInUse struct {
	File    string
	Written time.Time
	// Old says that the file is from before the join.
	Old bool
	// Ranges are host-local's, with spaces between them. They are left out if cni.expect names the network, and so vouches for them.
	Ranges string
}

func (v *Verifier) inUse(file string, list *libcni.NetworkConfigList) NetworkInUse {
	n := NetworkInUse{File: file, Old: v.olderThan(file, v.JoinedAt)}
	if info, err := v.Root.Stat(file); err == nil {
		n.Written = info.ModTime()
	}
	if s := settingsOf(list.Plugins[0]); s.ipam() == "host-local" && v.Config.Expect != list.Name {
		for _, r := range s.ranges() {
			n.Ranges = strings.TrimSpace(n.Ranges + " " + r.Subnet)
		}
	}
	return n
}

// Verifier verifies one target. It is not for concurrent use.
type Verifier struct {
	Target
	ask    AskFunc
	runner *runner
	// versions saves running a plugin that has not changed.
	versions map[string]pluginVersions
	// unchecked is the latest thing that this verification was not permitted to see.
	unchecked error
	// unknown lists the plugins whose needs this verification could not check.
	unknown     []string
	addressesOf func(link string) []string
	uplinkOf    func(bridge string) string
	dirs        Runtime // as last told, so that a restarting runtime does not move them
}

// NewVerifier returns a verifier.
func NewVerifier(target Target, ask AskFunc) *Verifier {
	return &Verifier{
		Target: target, ask: ask, addressesOf: ipv4Addresses, uplinkOf: uplinkOf, versions: map[string]pluginVersions{},
		runner: &runner{root: target.Root},
	}
}

// Verify looks at everything once.
func (v *Verifier) Verify(ctx context.Context) Report {
	runtime, err := v.ask(ctx, v.Root.Path(v.Socket))
	if runtime.Name == "cri-o" {
		runtime.readCRIOConfig(v.Root)
	}
	if err == nil && !runtime.StatusHangs {
		v.dirs = runtime
	}
	r := Report{ConfDir: v.confDir(), BinDirs: v.binDirs(), RunsPods: runtime.RunsPods, SandboxImage: v.dirs.SandboxImage}
	r.Snapshot = Snapshot(v.Root, r.ConfDir)
	if notPermitted(err) {
		r.Runtime = check.Warn(check.RuntimeNotVisible, "the runtime at %s cannot be asked, so neither it nor CNI is checked: %v", v.Socket, err)
		return r
	}
	if err != nil {
		r.Runtime = check.Fail(check.RuntimeUnavailable, "the runtime at %s does not answer: %v", v.Socket, err)
		r.CNI = check.Unknown(check.CNI, "the runtime does not answer")
		return r
	}
	r.Runtime, r.RuntimeName = check.Pass(check.Runtime, "%s answers at %s", runtime.Name, v.Socket), runtime.Name
	r.latched = v.Root.Exists(filepath.Join(r.ConfDir, latch.Name))
	r.IgnoresLatch = runtime.Name != "containerd" || (r.latched && runtime.NetworkReady)
	// If containerd cannot load a config, it writes a config from its template, which would end up beside the operator's
	// config.
	r.TakesLatch = runtime.Name == "containerd" && (!runtime.HasTemplate || r.Snapshot == "")

	v.unchecked, v.unknown = nil, nil
	file, list, fault := v.pick(ctx, runtime, r)
	r.CNI = fault
	switch {
	case runtime.StatusHangs:
		r.CNI = check.Check{}
		if list != nil {
			r.CNI = v.blameStatus(ctx, runtime, file, list, r.BinDirs)
		}
		if !r.CNI.Applies() {
			r.Runtime = check.Fail(check.RuntimeUnavailable, "%s at %s does not answer a request for its status", runtime.Name, v.Socket)
			r.CNI = check.Unknown(check.CNI, "the runtime does not answer")
		}
	case list != nil && !fault.Applies():
		r.CNI, r.lacking = v.serves(ctx, runtime, file, list, r)
	case !fault.Applies() && !runtime.NetworkReady && !r.latched:
		r.CNI = check.Fail(check.CNINotLoaded, "%s has loaded no config: %s", runtime.Name, runtime.whyNotReady())
	}
	if runtime.MoreNetworks == 0 { // otherwise the fault may be another file's
		r.CNI = v.adviseOnFile(r.CNI, file, list, r)
	}
	if list != nil {
		r.Network, r.Leftovers = v.inUse(file, list), v.findLeftovers(file, r.CNI)
		// The DHCP daemon writes no config, so its DaemonSet may never have had to tolerate a Node that is not ready.
		r.TakesLatch = r.TakesLatch && (settingsOf(list.Plugins[0]).ipam() != "dhcp" || r.CNI.Reason != check.CNIDaemonNotReady)
	}
	if !r.CNI.Blocks() && v.unchecked != nil {
		r.CNI = check.Warn(check.CNINotVisible, "no fault was found, but a part of the CNI could not be checked: %v", v.unchecked)
	}
	return r
}

// excuses notes an error that is no evidence about a pod.
func (v *Verifier) excuses(err error) bool {
	if notPermitted(err) {
		v.unchecked = err
	}
	return notPermitted(err)
}

func (v *Verifier) confDir() string { return cmp.Or(v.Config.ConfDir, v.dirs.ConfDir, DefaultConfDir) }

func (v *Verifier) binDirs() []string {
	switch {
	case v.Config.BinDir != "":
		return filepath.SplitList(v.Config.BinDir)
	case len(v.dirs.BinDirs) > 0:
		return v.dirs.BinDirs
	}
	return []string{"/opt/cni/bin", "/usr/libexec/cni"}
}

// pick finds the config that the runtime would use, and checks its binaries. containerd takes the
// first file, whatever state it is in. CRI-O and cri-dockerd take the first that parses and has its plugins, and CRI-O
// only of the name that it is told.
func (v *Verifier) pick(ctx context.Context, runtime Runtime, r Report) (string, *libcni.NetworkConfigList, check.Check) {
	if _, err := os.ReadDir(v.Root.Path(r.ConfDir)); v.excuses(err) {
		return "", nil, check.Check{}
	}
	var first check.Check
	wanted := runtime.DefaultNetwork
	for _, file := range configFiles(v.Root, r.ConfDir) {
		var fault check.Check
		list, err := parse(v.Root, file, v.dirs.IgnoresCNIVersions)
		if v.excuses(err) {
			return file, nil, check.Check{}
		} else if err == nil && wanted != "" && list.Name != wanted {
			continue
		} else if err != nil {
			fault = check.Fail(check.CNIConfigInvalid, "%s does not load: %v", file, err)
		} else {
			fault = v.checkBinaries(ctx, file, list.CNIVersion, describe(list).Plugins, r.BinDirs)
		}
		if !fault.Applies() || (runtime.Name != "cri-o" && runtime.Name != "docker") {
			return file, list, fault
		}
		first = cmp.Or(first, fault)
	}
	if wanted != "" && !first.Applies() {
		return "", nil, check.Fail(check.CNIConfigMissing, "%s holds no config of the network %q, which is CRI-O's cni_default_network", r.ConfDir, wanted)
	}
	return "", nil, cmp.Or(first, check.Fail(check.CNIConfigMissing, "%s holds no CNI config", r.ConfDir))
}

// needPoll is how often a daemon's socket or file is tried while a hold waits for it.
const needPoll = 40 * time.Millisecond

// Await returns after limit, or as soon as the daemon that the report found lacking is there.
// It reports whether a signal on changed cut it short.
func (r Report) Await(ctx context.Context, limit time.Duration, changed <-chan struct{}) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var poll <-chan time.Time
	if r.lacking != nil {
		poll = time.Tick(needPoll)
	}
	for {
		select {
		case <-ctx.Done():
			return false
		case <-changed:
			return true
		case <-poll:
			if r.lacking(ctx) == "" {
				return false
			}
		}
	}
}
