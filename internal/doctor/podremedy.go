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

// This file has the rules that add a remedy to a pod's error. The error is shown with or without one.

var (
	pauseImage    = lazy.Regexp(`sandbox image \\*"([\w./:@-]+)`)
	missingFile   = lazy.Regexp(`^open (/\S+): no such file`)
	rangeUsedUp   = lazy.Regexp(`no IP addresses available in range set: ([\da-f.:]+)-([\da-f.:]+)`)
	privateMount  = lazy.Regexp(`mounted on "([^"]+)" but it is not a shared`)
	teardownFails = lazy.Regexp(`failed to destroy network`)
)

func (j *judge) adviseOnPod(c check.Check, why string) check.Check {
	if c.Reason.Pending() {
		return c
	}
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
		return j.adviseOnLeases(c, ends[1], ends[2])
	}
	if mount := privateMount().FindStringSubmatch(why); mount != nil {
		return c.Advise("Run `mount --make-shared %s`, and have the host do so at each boot; kubelet keeps trying.", mount[1])
	}
	if teardownFails().MatchString(why) {
		return j.adviseOnResults(c)
	}
	return c
}

// adviseOnResults names the files of the runtime's cache of CNI results that have lost their content.
func (j *judge) adviseOnResults(c check.Check) check.Check {
	const results = "/var/lib/cni/results"
	var empty []string
	files, _ := os.ReadDir(j.Root.Path(results)) // it is absent until the first pod
	for _, file := range files {
		if info, err := file.Info(); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
			empty = append(empty, file.Name())
		}
	}
	if len(empty) == 0 {
		return c
	}
	return c.Advise("%s has empty files (%d), as after a power cut: %s. Run `find %[1]s -type f -empty -delete`; kubelet keeps trying.",
		results, len(empty), strings.Join(empty[:min(len(empty), 3)], ", "))
}

// sandboxSetUp is far longer than a runtime takes from leasing a sandbox's address to listing that sandbox.
const sandboxSetUp = 30 * time.Second

// adviseOnLeases names the leases of host-local whose sandbox the runtime does not have.
func (j *judge) adviseOnLeases(c check.Check, first, last string) check.Check {
	const networks = "/var/lib/cni/networks"
	from, _ := netip.ParseAddr(first) // an address that does not parse matches no file
	to, _ := netip.ParseAddr(last)
	dirs, _ := os.ReadDir(j.Root.Path(networks))
	var tooNew bool
	for _, network := range dirs {
		dir, cutoff := filepath.Join(networks, network.Name()), j.now.Add(-sandboxSetUp).Truncate(time.Second)
		files, _ := os.ReadDir(j.Root.Path(dir))
		var leaked []netip.Addr
		var inUse []string
		for _, file := range files {
			address, err := netip.ParseAddr(file.Name())
			info, statErr := file.Info()
			if err != nil || statErr != nil {
				continue
			}
			owner, _ := j.Root.Line(filepath.Join(dir, file.Name()))
			switch hasSandbox := slices.ContainsFunc(j.cri.value.sandboxes, func(s *cri.PodSandbox) bool { return strings.HasPrefix(owner, s.GetId()) }); {
			case hasSandbox:
				inUse = append(inUse, owner[:min(len(owner), 4)]) // a leaked lease that begins the same way merely stays
			case address.Less(from) || to.Less(address):
				continue
			case info.ModTime().After(cutoff):
				tooNew = true
			default:
				leaked = append(leaked, address)
			}
		}
		if len(leaked) > 0 {
			return freeLeases(c, dir, leaked, inUse, cutoff)
		}
	}
	if tooNew {
		return c.Advise("Some of the leases in %s have no sandbox yet. Run `nodegate doctor` again in %s, which shows whether they have leaked.", networks, sandboxSetUp)
	}
	return c.Advise("Give this Node a larger range, or lower maxPods in kubelet's config to the size of this one.")
}

// freeLeases gives a command that spares the leases in use and every later one, so that it is safe to run late, or twice.
func freeLeases(c check.Check, dir string, leaked []netip.Addr, inUse []string, cutoff time.Time) check.Check {
	named := check.Advicef("%d leases in %s, from %s to %s, belong to sandboxes that are gone.",
		len(leaked), dir, slices.MinFunc(leaked, netip.Addr.Compare), slices.MaxFunc(leaked, netip.Addr.Compare))
	var spare string
	if len(inUse) > 0 {
		spare = " ! -exec grep -qE " + check.Quote("^("+strings.Join(inUse, "|")+")") + " {} ';'"
	}
	// The first remedy stays if the command is too long to be shown.
	c = c.Advise("%s Delete each file there that names a sandbox which `crictl pods -q` does not list.", named)
	return c.Advise("%s To free them, run `find %s -name '*[.:]*[.:]*' ! -newermt @%d%s -delete`.", named, dir, cutoff.Unix(), check.Advice(spare))
}
