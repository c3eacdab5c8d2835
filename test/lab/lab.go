// Package lab runs real Kubernetes hosts on one Linux machine, without Docker or a registry.
//
// Each host is systemd as PID 1 in namespaces of its own, with containerd, kubelet and kubeadm. The
// hosts share a bridge in a private network namespace, so no packet leaves the lab. The namespaces
// have no names and every process dies with the one that started the lab, so a crash or Ctrl-C leaves
// only files and empty cgroups, which the next run removes.
package lab

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Lab is one network of hosts. Only one runs at a time; a second waits for the first.
type Lab struct {
	T       T
	Version string // of Kubernetes
	// Switch is the namespace of the bridge, from which the tests reach the hosts.
	Switch *Netns

	dir, rootfs, release string
	octets               octets
}

// Unavailable says why the lab cannot run here, or "" if it can.
func Unavailable() string {
	if os.Geteuid() != 0 {
		return "the lab needs root"
	}
	for _, tool := range []string{"mmdebstrap", "unshare", "nsenter", "ip", "pgrep", "dpkg-deb"} {
		if _, err := exec.LookPath(tool); err != nil {
			return tool + " is not installed; `make setup` installs it"
		}
	}
	return ""
}

// Start builds what is not cached yet and brings up an empty network.
func Start(t T) *Lab {
	t.Helper()
	if why := Unavailable(); why != "" {
		t.Fatalf("%s", why)
	}
	lock := value(os.Create(filepath.Join(cacheDir(t), "lock")))(t)
	t.Cleanup(func() { _ = lock.Close() })
	if unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		t.Logf("waiting for another lab to end")
		must(t, unix.Flock(int(lock.Fd()), unix.LOCK_EX))
	}

	l := &Lab{
		T:       t,
		Version: cmp.Or(os.Getenv("LAB_KUBE_VERSION"), defaultVersion),
		dir:     filepath.Join(cacheDir(t), "run"),
		rootfs:  rootFS(t, "rootfs"),
		octets:  newOctets(),
	}
	l.release = release(t, l.Version, l.rootfs)
	l.sweep()
	t.Cleanup(l.sweep)

	must(t, os.CopyFS(l.dir, files))
	must(t, os.MkdirAll(l.Shared(""), 0o755))
	goBuild(t, ".", "./test/standin", l.Shared("standin"))
	l.packageKubelet()

	l.Switch = newNetns(t)
	l.Switch.ip(t, "link add br0 address 02:77:00:00:00:01 type bridge", "addr add "+Gateway+"/24 dev br0",
		"addr add fd77::1/64 dev br0 nodad", "link set br0 up")
	return l
}

// Shared is the local path of a file that every host sees under /shared.
func (l *Lab) Shared(name string) string { return filepath.Join(l.dir, "shared", name) }

// Minor is the minor version of Kubernetes.
func (l *Lab) Minor() int { return value(strconv.Atoi(strings.Split(l.Version, ".")[1]))(l.T) }

// CgroupVersion names the hierarchy that hosts get, which is the machine's.
func CgroupVersion() string {
	if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err == nil {
		return "v2"
	}
	return "v1"
}

// packageKubelet makes kubelet a package, so that it can come and go as it does under BYOH.
func (l *Lab) packageKubelet() {
	tree := filepath.Join(l.dir, "files/kubelet")
	must(l.T, os.MkdirAll(filepath.Join(tree, "usr/bin"), 0o755))
	for _, binary := range []string{"kubelet", "kubeadm", "kubectl"} {
		must(l.T, os.Symlink("/lab/bin/"+binary, filepath.Join(tree, "usr/bin", binary)))
	}
	run(l.T, exec.Command("dpkg-deb", "--nocheck", "--build", tree, l.Shared("kubelet.deb")))
}

// sweep removes what this run, or one that crashed, has left.
func (l *Lab) sweep() {
	lists, _ := filepath.Glob(filepath.Join(l.dir, "hosts/*/cgroups"))
	for _, list := range lists {
		removeCgroups(list)
	}
	must(l.T, os.RemoveAll(l.dir))
}

func removeCgroups(list string) {
	content, _ := os.ReadFile(list) // absent if the host never booted
	for group := range strings.FieldsSeq(string(content)) {
		var dirs []string
		_ = filepath.WalkDir(group, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
		for _, dir := range slices.Backward(dirs) {
			_ = os.Remove(dir)
		}
	}
}
