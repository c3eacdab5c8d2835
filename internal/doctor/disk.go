package doctor

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"nodegate/internal/check"
	"nodegate/internal/lazy"
)

var writeFailed = lazy.Regexp(`(/[^\s:"\\]+): (read-only file system|no space left on device)`)

// podsMount matches where kubelet and the runtime mount volumes and images. Their owners may want them read-only.
var podsMount = lazy.Regexp(`/pods/[^/]+/(volumes|volume-subpaths|volumeDevices)/[^/]+/[^/]|/plugins/[^/]+/[^/]|/(rootfs|merged)(/|$)`)

// inPodsMount looks only at the end of a path, since kubelet's own directory may have any name.
func (j *judge) inPodsMount(dir string) bool {
	return podsMount().MatchString(strings.TrimPrefix(dir, j.RootDir))
}

// diskFailure is for a write of kubelet's or the runtime's that has failed, and would fail again now.
// A container has its own read-only view of the host, so it cannot tell.
func (j *judge) diskFailure() check.Check {
	ours := []string{j.RootDir, "/var/lib/containerd", "/var/lib/containers", "/var/lib/cni", "/var/log", "/run"}
	for _, l := range slices.Backward(j.recent()) {
		match := writeFailed().FindStringSubmatch(l.Text)
		if match == nil || j.Platform.IsBottlerocket() || !slices.ContainsFunc(ours, func(dir string) bool { return strings.HasPrefix(match[1], dir+"/") }) {
			continue
		}
		dir := filepath.Dir(match[1])
		for dir != "/" && !j.Root.Exists(dir) {
			dir = filepath.Dir(dir)
		}
		if j.inPodsMount(dir) {
			continue
		}
		var disk unix.Statfs_t
		switch fault := check.Fail(check.DiskUnwritable, "pods cannot start, because %s cannot be written: %s", dir, j.quote(match[0])); {
		case errors.Is(unix.Access(j.Root.Path(dir), unix.W_OK), unix.EROFS):
			return fault.Advise("Look in `journalctl -k` for disk errors. If there are none, run `mount -o remount,rw \"$(findmnt -no TARGET -T %s)\"`.", dir)
		case unix.Statfs(j.Root.Path(dir), &disk) == nil && disk.Blocks > 0 && (disk.Bavail == 0 || (disk.Files > 0 && disk.Ffree == 0)):
			return fault.Advise("Free space or inodes on the file system that `df %s` shows.", dir)
		}
	}
	return check.Check{}
}
