package doctor

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"nodegate/internal/check"
	"nodegate/internal/lazy"
	"nodegate/internal/stuck"
)

var setsDriver = lazy.Regexp(`(?m)^\s*SystemdCgroup\s*=`)

// driverMismatch needs no pod to have failed, unless kubelet may have taken the runtime's driver in place of its own.
func (j *judge) driverMismatch() check.Check {
	theirs, ours := j.cri.value.cgroupDriver, j.CgroupDriver
	shown := slices.ContainsFunc(j.stuck, func(p stuck.Pod) bool { return strings.Contains(p.Why, "expected cgroupsPath") })
	if theirs == "" || ours == "" || theirs == ours || (j.cri.value.tellsKubelet && !shown) {
		return check.Check{}
	}
	report, effect := check.Fail, "so no pod starts"
	switch {
	case ours == "systemd" && j.Root.Exists("/sys/fs/cgroup/cgroup.controllers"):
		effect = "so on cgroup v2 pods are stopped and started again and again"
	case ours == "systemd":
		report, effect = check.Warn, "so pods escape their limits"
	}
	c := report(check.CgroupDriverMismatch, "kubelet uses the cgroup driver %s, and the runtime uses %s, %s", ours, theirs, effect)
	imported, _ := fs.Glob(os.DirFS(string(j.Root)), "etc/containerd/*/*.toml") // the pattern is valid
	for _, file := range append(imported, containerdConfig) {
		if config, _ := j.Root.Read(filepath.Join("/", file)); setsDriver().Match(config) && j.runtime.name == "containerd.service" {
			return c.Advise("Drain the node, and run `sed -i 's/SystemdCgroup *=.*/SystemdCgroup = %t/' %s && systemctl restart containerd`.", ours == "systemd", filepath.Join("/", file))
		}
	}
	return c
}
