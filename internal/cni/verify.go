// Package cni observes the container runtime, and finds out whether a pod would get its network.
package cni

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/invoke"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/hostfs"
)

// Target is what to verify. Values are comparable.
type Target struct {
	Root hostfs.Root
	// Chroot runs plugins inside Root.
	Chroot bool
	Socket string
	Config config.CNI
	// A CNI daemon's file from before StaleBefore is a leftover. A config from before JoinedAt may be one; that is zero if unknown.
	StaleBefore, JoinedAt time.Time
	// PodCIDRs are the Node's, separated by spaces.
	PodCIDRs string
}

// Report is one verification.
type Report struct {
	Runtime, CNI, Leftovers check.Check
	// Snapshot is of the configs that the report is about.
	Snapshot string
	ConfDir  string
	BinDirs  []string
	// RunsPods is as in Runtime.
	RunsPods bool

	lacking need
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
	dirs      Runtime // as last told, so that a restarting runtime does not move them
}

type pluginVersions struct {
	stamp     string
	supported []string
}

// NewVerifier returns a verifier.
func NewVerifier(target Target, ask AskFunc) *Verifier {
	return &Verifier{
		Target: target, ask: ask, versions: map[string]pluginVersions{},
		runner: &runner{root: target.Root, chroot: target.Chroot},
	}
}

// Verify looks at everything once.
func (v *Verifier) Verify(ctx context.Context) Report {
	runtime, err := v.ask(ctx, v.Root.Path(v.Socket))
	if err == nil {
		v.dirs = runtime
	}
	r := Report{ConfDir: cmp.Or(v.Config.ConfDir, v.dirs.ConfDir, DefaultConfDir), BinDirs: v.binDirs(), RunsPods: runtime.RunsPods}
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
	r.Runtime = check.Pass(check.Runtime, "%s answers at %s", runtime.Name, v.Socket)

	v.unchecked = nil
	file, list, fault := v.pick(ctx, runtime, r)
	if list != nil {
		r.Leftovers = v.findLeftovers(file, list)
	}
	switch r.CNI = fault; {
	case list != nil && !fault.Applies():
		r.CNI, r.lacking = v.serves(ctx, runtime, file, list, r.BinDirs)
	case !fault.Applies() && !runtime.NetworkReady:
		r.CNI = check.Fail(check.CNINotLoaded, "%s has loaded no config: %s", runtime.Name, runtime.NetworkMessage)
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
// first file, whatever state it is in. CRI-O takes the first that parses and has its plugins.
func (v *Verifier) pick(ctx context.Context, runtime Runtime, r Report) (string, *libcni.NetworkConfigList, check.Check) {
	if _, err := os.ReadDir(v.Root.Path(r.ConfDir)); v.excuses(err) {
		return "", nil, check.Check{}
	}
	var first check.Check
	for _, file := range configFiles(v.Root, r.ConfDir) {
		var fault check.Check
		list, err := parse(v.Root, file)
		if v.excuses(err) {
			return file, nil, check.Check{}
		} else if err != nil {
			fault = check.Fail(check.CNIConfigInvalid, "%s does not load: %v", file, err)
		} else {
			fault = v.checkBinaries(ctx, file, list.CNIVersion, describe(list).Plugins, r.BinDirs)
		}
		if !fault.Applies() || runtime.Name != "cri-o" {
			return file, list, fault
		}
		first = cmp.Or(first, fault)
	}
	return "", nil, cmp.Or(first, check.Fail(check.CNIConfigMissing, "%s holds no CNI config", r.ConfDir))
}

// serves checks all that the runtime does not check for itself before it reports NetworkReady.
func (v *Verifier) serves(ctx context.Context, runtime Runtime, file string, list *libcni.NetworkConfigList, dirs []string) (check.Check, need) {
	if v.Config.Expect != "" && list.Name != v.Config.Expect {
		return check.Fail(check.CNIUnexpectedNetwork, "%s is the network %q, not %q", file, list.Name, v.Config.Expect), nil
	}
	for _, plugin := range list.Plugins {
		s := settingsOf(plugin)
		if fault := v.checkBinaries(ctx, file, list.CNIVersion, s.binaries(), dirs); fault.Applies() {
			return fault, nil
		}
		if need := v.needOf(s); need != nil {
			if lack := need(ctx); lack != "" {
				return check.Fail(check.CNIDaemonNotReady, "%s is there, but %s", file, lack), need
			}
		}
	}
	err := libcni.NewCNIConfig(dirs, v.runner).GetStatusNetworkList(ctx, list)
	if err != nil && !v.excuses(err) {
		return check.Fail(check.CNIStatusFailing, "STATUS fails for %s: %v", file, err), nil
	}
	if fault := v.loaded(ctx, runtime, file, list, dirs); fault.Applies() {
		return fault, nil
	}
	if err := v.healthy(ctx); err != nil {
		return check.Fail(check.CNIHealthFailing, "cni.healthURL: %v", err), nil
	}
	return check.Pass(check.CNI, "the network %q in %s works", list.Name, file), nil
}

// loaded checks that the runtime uses this very config. containerd misses one that is moved or linked into place.
func (v *Verifier) loaded(ctx context.Context, runtime Runtime, file string, list *libcni.NetworkConfigList, dirs []string) check.Check {
	if !runtime.NetworkReady {
		return check.Fail(check.CNINotLoaded, "%s has not loaded %s: %s", runtime.Name, file, runtime.NetworkMessage)
	}
	want := describe(list)
	for _, network := range runtime.Loaded {
		switch {
		case network.Name == "cni-loopback":
			if fault := v.checkBinaries(ctx, runtime.Name, "0.3.1", network.Plugins, dirs); fault.Applies() {
				return fault
			}
		case network.Name == want.Name && slices.Equal(network.Plugins[:min(len(network.Plugins), len(want.Plugins))], want.Plugins):
			return check.Check{}
		default:
			return check.Fail(check.CNINotLoaded, "%s still uses the network %q, and has not loaded %s", runtime.Name, network.Name, file)
		}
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

func (v *Verifier) checkBinaries(ctx context.Context, user, version string, names, dirs []string) check.Check {
	version = cmp.Or(version, "0.1.0")
	for _, name := range names {
		path, err := v.runner.FindInPath(name, dirs)
		if v.excuses(err) {
			continue
		} else if err != nil {
			return check.Fail(check.CNIPluginMissing, "%s needs a plugin that is missing: %v", user, err)
		}
		known, now := v.versions[path], stamp(v.Root, path)
		if known.stamp != now {
			info, err := invoke.GetVersionInfo(ctx, path, v.runner)
			if file, statErr := v.Root.Stat(path); statErr == nil && file.Mode()&0o111 != 0 && (notPermitted(err) || chose(err)) {
				v.unchecked = fmt.Errorf("%s: %w", path, err)
				continue
			} else if err != nil {
				return check.Fail(check.CNIPluginBroken, "%s, which %s needs, does not run: %v", path, user, err)
			}
			known = pluginVersions{stamp: now, supported: info.SupportedVersions()}
			v.versions[path] = known
		}
		if !slices.Contains(known.supported, version) {
			return check.Fail(check.CNIVersionUnsupported, "%s asks for CNI %s, and %s supports %s",
				user, version, path, strings.Join(known.supported, ", "))
		}
	}
	return check.Check{}
}

func (v *Verifier) healthy(ctx context.Context) error {
	if v.Config.HealthURL == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, pluginTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, v.Config.HealthURL, nil)
	if err != nil {
		return errors.New("not a URL")
	}
	resp, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(req)
	if err != nil {
		return cmp.Or(errors.Unwrap(err), err) // the outer error quotes the URL, which may hold a token
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("answered %d", resp.StatusCode)
	}
	return nil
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
