package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

// Host is one machine of the lab. It is powered off and removed when its test ends.
type Host struct {
	T    T
	Name string
	IP   string
	Net  *Netns

	lab        *Lab
	dir, port  string
	supervisor *Process
	init       atomic.Int64 // the host's PID 1, as this machine numbers it
}

// Boot starts a new host that has containerd and kubelet, and has joined nothing.
func (l *Lab) Boot(name string) *Host {
	l.T.Helper()
	h := l.BootBare(name)
	h.InstallKubelet()
	return h
}

// BootBare starts a new host without kubelet.
func (l *Lab) BootBare(name string) *Host {
	l.T.Helper()
	h := l.newHost(name)
	h.PowerOn()
	if os.Getenv("LAB_CONTAINERD") == "2" {
		h.UseContainerd2()
	}
	h.LoadImages("pause")
	return h
}

func (l *Lab) newHost(name string) *Host {
	t, n := l.T, 10+l.booted.Add(1)
	if n >= firstEtcdOctet {
		t.Fatalf("the lab is out of addresses")
	}
	h := &Host{
		T: t, Name: name, IP: fmt.Sprintf("10.77.0.%d", n), Net: newNetns(t),
		lab: l, dir: filepath.Join(l.dir, "hosts", fmt.Sprint(name, ".", n)), port: fmt.Sprint("host", n),
	}
	for _, dir := range []string{"disk/upper/etc", "disk/containerd", "disk/kubelet", "work", "root"} {
		must(t, os.MkdirAll(filepath.Join(h.dir, dir), 0o755))
	}
	hosts := "127.0.0.1 localhost\n" + VIP + " " + VIPName + "\n"
	must(t, os.WriteFile(filepath.Join(h.dir, "disk/upper/etc/hosts"), []byte(hosts), 0o644))
	l.Switch.ip(t, "link add "+h.port+" type veth peer name eth0 netns "+h.Net.path(), "link set "+h.port+" master br0")
	h.Net.ip(t, "addr add "+h.IP+"/24 dev eth0", fmt.Sprintf("addr add fd77::%d/64 dev eth0 nodad", n),
		"link set eth0 up", "route add default via "+Gateway)
	// By default, a host with a stray VIP on another device would answer ARP for it, and take it from every other host.
	run(t, h.Net.Command("sh", "-ec", "cd /proc/sys/net/ipv4; echo 1 >ip_forward; echo 1 >conf/eth0/arp_ignore; echo 2 >conf/eth0/arp_announce"))
	t.Cleanup(func() {
		h.PowerOff()
		l.Switch.ip(t, "link del "+h.port)
		must(t, os.RemoveAll(h.dir))
	})
	return h
}

// Clone boots a second machine from a copy of this one's disk, with a machine ID of its own.
// The original must be off.
func (h *Host) Clone(name string) *Host {
	clone := h.lab.newHost(name)
	run(h.T, exec.Command("cp", "-a", filepath.Join(h.dir, "disk"), clone.dir))
	must(h.T, os.WriteFile(filepath.Join(clone.dir, "disk/upper/etc/machine-id"), nil, 0o644))
	clone.PowerOn()
	return clone
}

// PowerOn boots from the host's disk, with a new boot ID.
func (h *Host) PowerOn() {
	t := h.T
	t.Helper()
	args := []string{"sh", filepath.Join(h.lab.dir, "files/confine.sh"), h.dir, h.Net.path(), h.Name, h.port}
	if CgroupVersion() == "v2" {
		args = append([]string{"systemd-run", "--quiet", "--scope", "--collect", "--property=Delegate=yes"}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "LAB_RELEASE="+h.lab.release, "LAB_SHARED="+h.lab.Shared(""),
		"LAB_LAYERS="+filepath.Join(h.lab.dir, "files/host")+":"+h.lab.rootfs)
	console := filepath.Join(h.dir, "console.log")
	h.lab.Switch.ip(t, "link set "+h.port+" up")
	h.supervisor = Spawn(t, cmd, console)
	t.Cleanup(func() {
		h.logJournalOnFailure()
		h.PowerOff()
	})
	Eventually(t, h.Name+" boots", func() bool {
		if h.supervisor.Exited() {
			t.Fatalf("%s did not boot:\n%s", h.Name, value(os.ReadFile(console))(t))
		}
		child, _ := exec.Command("pgrep", "-x", "systemd", "-P", strconv.Itoa(cmd.Process.Pid)).Output()
		pid, err := strconv.ParseInt(strings.TrimSpace(string(child)), 10, 64)
		h.init.Store(pid)
		// A held kubelet keeps the target from being reached.
		return err == nil && h.OK("systemctl is-active multi-user.target || { systemctl is-active containerd && grep -q HoldingRegistration /run/nodegate/waiter.json; }")
	})
}

// PowerOff kills every process of the host at once and takes it off the network.
// The page cache survives, so this says nothing about unsynced data.
func (h *Host) PowerOff() {
	pid := h.init.Swap(0)
	if pid == 0 {
		return
	}
	h.lab.Switch.ip(h.T, "link set "+h.port+" down")
	_ = syscall.Kill(int(pid), syscall.SIGKILL)
	<-h.supervisor.done
	removeCgroups(filepath.Join(h.dir, "cgroups"))
	// The network namespace outlives the boot, but a VIP and pod networks would not.
	_ = h.Net.Command("ip", "addr", "del", VIP+"/32", "dev", "eth0").Run()
	_ = h.Net.Command("ip", "link", "del", "cni0").Run()
}

// Reboot is a power cut and a new boot.
func (h *Host) Reboot() {
	h.T.Helper()
	h.PowerOff()
	h.PowerOn()
}

// Command prepares a shell script to run on the host as root.
func (h *Host) Command(script string) *exec.Cmd {
	return exec.Command("nsenter", "-t", fmt.Sprint(h.init.Load()), "-a",
		"env", "-i", "HOME=/root", "PATH=/usr/local/bin:/usr/sbin:/usr/bin", "sh", "-ec", script)
}

// Run runs a script that must succeed, and returns its output.
func (h *Host) Run(script string) string {
	h.T.Helper()
	return run(h.T, h.Command(script))
}

// Try runs a script that may fail.
func (h *Host) Try(script string) (string, error) {
	out, err := h.Command(script).CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

// OK reports whether a script succeeds.
func (h *Host) OK(script string) bool { return h.Command(script).Run() == nil }

// Path is the local path of one of the running host's files.
func (h *Host) Path(name string) string {
	return fmt.Sprintf("/proc/%d/root%s", h.init.Load(), name)
}

// Write creates or replaces a file on the host.
func (h *Host) Write(name, content string) {
	h.T.Helper()
	must(h.T, os.MkdirAll(filepath.Dir(h.Path(name)), 0o755))
	must(h.T, os.WriteFile(h.Path(name), []byte(content), 0o644))
}

// Has reports whether a file exists on the host.
func (h *Host) Has(name string) bool {
	_, err := os.Lstat(h.Path(name))
	return err == nil
}

// Journal is what a unit has logged.
func (h *Host) Journal(unit string) string { return h.Run("journalctl -q -o cat -u " + unit) }

// InstallKubelet installs and starts kubelet, which then fails until kubeadm configures it.
func (h *Host) InstallKubelet() {
	h.T.Helper()
	h.Run("dpkg --force-confold -i /shared/kubelet.deb; systemctl daemon-reload; systemctl enable --now kubelet")
}

// LoadImages imports images of the lab's release into containerd.
func (h *Host) LoadImages(names ...string) {
	h.T.Helper()
	for _, name := range names {
		h.Run("ctr -n k8s.io images import /lab/images/" + name + ".tar")
	}
}

// KubeletPID is "0" while kubelet is not running.
func (h *Host) KubeletPID() string { return h.Run("systemctl show -P MainPID kubelet") }

// KubeletArgs waits until kubelet runs, and returns its command line.
func (h *Host) KubeletArgs() (args string) {
	h.T.Helper()
	Eventually(h.T, "kubelet runs", func() bool {
		args, _ = h.Try(`tr '\0' ' ' </proc/$(systemctl show -P MainPID kubelet)/cmdline`)
		return strings.HasPrefix(args, "/usr/bin/kubelet ")
	})
	return args
}

func (h *Host) logJournalOnFailure() {
	if h.T.Failed() && h.init.Load() != 0 {
		out, _ := h.Try(`nodegate status || true; journalctl -q -o short-precise | grep -E "(INFO|WARN|ERROR) nodegate|nodegate:" | tail -n 25 | cut -c8-260
			journalctl -q -o short-precise -n 6 -u kubelet | cut -c8-260
			grep -hsv level=info /var/log/pods/default_cni-*/main/*.log | tail -n 10 | cut -c41-800`)
		h.T.Logf("--- %s ---\n%s", h.Name, out)
	}
}
