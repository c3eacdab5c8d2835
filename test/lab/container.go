package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

// container is systemd as PID 1 in namespaces of its own.
type container struct {
	host       *Host
	net        *Netns
	supervisor *Process
	init       atomic.Int64 // the host's PID 1, as this machine numbers it
}

const hostsFile = "127.0.0.1 localhost\n" + VIP + " " + VIPName + "\n"

func newContainer(h *Host) {
	t, c := h.T, &container{host: h, net: newNetns(h.T)}
	h.machine = c
	for _, dir := range []string{"disk/upper/etc", "disk/containerd", "disk/kubelet", "work", "root"} {
		must(t, os.MkdirAll(filepath.Join(h.dir, dir), 0o755))
	}
	must(t, os.WriteFile(filepath.Join(h.dir, "disk/upper/etc/hosts"), []byte(hostsFile), 0o644))
	h.lab.Switch.ip(t, "link add "+h.port+" type veth peer name eth0 address "+h.mac()+" netns "+c.net.path(), "link set "+h.port+" master br0")
	t.Cleanup(func() { h.lab.Switch.ip(t, "link del "+h.port) })
	c.net.ip(t, "addr add "+h.IP+"/24 dev eth0", "addr add fd77::"+strings.TrimPrefix(h.IP, subnet)+"/64 dev eth0 nodad",
		"link set eth0 up", "route add default via "+Gateway)
	// By default, a host with a stray VIP on another device would answer ARP for it, and take it from every other host.
	run(t, c.net.Command("sh", "-ec", "cd /proc/sys/net/ipv4; echo 1 >ip_forward; echo 1 >conf/eth0/arp_ignore; echo 2 >conf/eth0/arp_announce"))
}

func (c *container) copyTo(clone *Host) {
	newContainer(clone)
	run(clone.T, exec.Command("cp", "-a", filepath.Join(c.host.dir, "disk"), clone.dir))
	must(clone.T, os.WriteFile(filepath.Join(clone.dir, "disk/upper/etc/machine-id"), nil, 0o644))
}

func (c *container) start() {
	h, t := c.host, c.host.T
	args := []string{"sh", filepath.Join(h.lab.dir, "files/confine.sh"), h.dir, c.net.path(), h.Name, h.port}
	if CgroupVersion() == "v2" {
		args = append([]string{"systemd-run", "--quiet", "--scope", "--collect", "--property=Delegate=yes"}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "LAB_RELEASE="+h.lab.release, "LAB_SHARED="+h.lab.Shared(""),
		"LAB_LAYERS="+filepath.Join(h.lab.dir, "files/host")+":"+h.lab.rootfs)
	console := filepath.Join(h.dir, "console.log")
	c.supervisor = Spawn(t, cmd, console)
	Eventually(t, h.Name+" has its systemd", func() bool {
		if c.supervisor.Exited() {
			t.Fatalf("%s did not boot:\n%s", h.Name, value(os.ReadFile(console))(t))
		}
		child, _ := exec.Command("pgrep", "-x", "systemd", "-P", strconv.Itoa(cmd.Process.Pid)).Output()
		pid, err := strconv.ParseInt(strings.TrimSpace(string(child)), 10, 64)
		c.init.Store(pid)
		return err == nil
	})
}

func (c *container) kill() {
	_ = syscall.Kill(int(c.init.Swap(0)), syscall.SIGKILL)
	<-c.supervisor.done
	removeCgroups(filepath.Join(c.host.dir, "cgroups"))
	// The network namespace outlives the boot, but a VIP and pod networks would not.
	_ = c.net.Command("ip", "addr", "del", VIP+"/32", "dev", "eth0").Run()
	_ = c.net.Command("ip", "link", "del", "cni0").Run()
}

func (c *container) command(script string) *exec.Cmd {
	return exec.Command("nsenter", slices.Concat([]string{"-t", fmt.Sprint(c.init.Load()), "-a"}, rootShell, []string{script})...)
}

// Path is the local path of one of a running host's files. A virtual machine's have none.
func (h *Host) Path(name string) string {
	return fmt.Sprintf("/proc/%d/root%s", h.machine.(*container).init.Load(), name)
}

func (c *container) write(name, content string) {
	h := c.host
	h.T.Helper()
	must(h.T, os.MkdirAll(filepath.Dir(h.Path(name)), 0o755))
	must(h.T, os.WriteFile(h.Path(name), []byte(content), 0o644))
}

func (c *container) has(name string) bool {
	_, err := os.Lstat(c.host.Path(name))
	return err == nil
}
