package doctor

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"nodegate/internal/check"
	"nodegate/internal/lazy"
)

var (
	sandboxCause = lazy.Regexp(`(?s)CreatePodSandboxError: "Failed to .*? for pod \\"[^"]*": (.*?)"?$`)
	// podsOwnFault is something that the pod has asked for, and that other pods do not need.
	podsOwnFault   = lazy.Regexp(`no runtime for|/proc/sys/|network-attachment-definition|failed to construct FQDN|user group .* without user|(?i)user ?namespace|userns|seccomp profile|apparmor profile not found`)
	networkFailure = lazy.Regexp(`failed to setup network|failed to create pod network`)
	pauseImage     = lazy.Regexp(`sandbox image \\*"([\w./:@-]+)`)
	missingFile    = lazy.Regexp(`^open (/\S+): no such file`)
	rangeUsedUp    = lazy.Regexp(`no IP addresses available in range set: ([\da-f.:]+)-([\da-f.:]+)`)
)

// sandboxFailure prefers a fault of the whole node to a fault of a single pod.
func (j *judge) sandboxFailure(failures []podFailure) check.Check {
	ready := j.cri.value.readySandboxes()
	var found []check.Check
	for _, f := range failures {
		match := sandboxCause().FindStringSubmatch(f.Err)
		if match == nil || slices.ContainsFunc(ready, func(s *cri.PodSandbox) bool { return s.GetMetadata().GetUid() == f.PodUID }) {
			continue
		}
		why, report := match[1], check.Fail
		inNetwork := networkFailure().MatchString(why)
		// A pod on the host's network starts without CNI, so it says nothing about a failure there.
		othersStart := !inNetwork && slices.ContainsFunc(ready, func(s *cri.PodSandbox) bool { return time.Unix(0, s.GetCreatedAt()).After(f.since) })
		switch {
		case inNetwork && j.checks.Get(check.CNI).Blocks():
			continue // that check has the cause
		case othersStart || podsOwnFault().MatchString(why):
			report = check.Warn
		}
		found = append(found, j.adviseOnSandbox(report(check.SandboxFailing, "pod %s gets no sandbox: %s", f.Pod, j.quote(why)), why))
	}
	// The control plane's pods come first, because the others may fail for want of the apiserver.
	slices.SortStableFunc(found, func(a, b check.Check) int {
		return len(controlPlanePod().FindString(b.Message)) - len(controlPlanePod().FindString(a.Message))
	})
	return check.NewSet(found...).Get(check.Pods)
}

func (j *judge) adviseOnSandbox(c check.Check, why string) check.Check {
	if image := pauseImage().FindStringSubmatch(why); image != nil {
		const lasting = "Let this host pull %s, or name an image that it can pull as the sandbox image in " + containerdConfig + "."
		if at := j.cri.value.pauseImages; len(at) > 0 {
			return c.Advise(lasting+" For now, run `ctr -n k8s.io images tag %s %[1]s`.", image[1], at[0])
		}
		return c.Advise(lasting, image[1])
	}
	if file := missingFile().FindStringSubmatch(why); file != nil && j.ConfigFile != "" {
		if config, _ := j.Root.Read(j.ConfigFile); strings.Contains(string(config), "\nresolvConf: "+file[1]) && j.Root.Exists("/etc/resolv.conf") {
			return c.Advise("Start the resolver that writes that file, or run `sed -i 's|^resolvConf:.*|resolvConf: /etc/resolv.conf|' %s && systemctl restart kubelet`.", j.ConfigFile)
		}
	}
	if ends := rangeUsedUp().FindStringSubmatch(why); ends != nil {
		return j.adviseOnAddresses(c, ends[1], ends[2])
	}
	return c
}

// adviseOnAddresses names the reservations of host-local whose sandbox the runtime does not have.
func (j *judge) adviseOnAddresses(c check.Check, first, last string) check.Check {
	const networks, most = "/var/lib/cni/networks", 24
	from, _ := netip.ParseAddr(first) // an address that does not parse matches no file
	to, _ := netip.ParseAddr(last)
	dirs, _ := os.ReadDir(j.Root.Path(networks))
	for _, network := range dirs {
		dir := filepath.Join(networks, network.Name())
		files, _ := os.ReadDir(j.Root.Path(dir))
		var leaked []string
		for _, file := range files {
			address, err := netip.ParseAddr(file.Name())
			info, statErr := file.Info()
			if err != nil || statErr != nil || address.Less(from) || to.Less(address) || j.now.Sub(info.ModTime()) < retryWithin {
				continue // a new lease may belong to a sandbox that is not listed yet
			}
			owner, _ := j.Root.Line(filepath.Join(dir, file.Name()))
			if !slices.ContainsFunc(j.cri.value.sandboxes, func(s *cri.PodSandbox) bool { return strings.HasPrefix(owner, s.GetId()) }) {
				leaked = append(leaked, check.Quote(file.Name()))
			}
		}
		if len(leaked) > 0 {
			shown := leaked[:min(len(leaked), most)]
			return c.Advise("%d addresses are still reserved for sandboxes that are gone. To free %d of them, run `cd %s && rm %s`.", len(leaked), len(shown), dir, check.Advice(strings.Join(shown, " ")))
		}
	}
	return c.Advise("Give this Node a larger range, or lower maxPods in kubelet's config to the size of this one.")
}
