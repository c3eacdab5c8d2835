package lab

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// virtualMachine is a qemu guest with Debian 13. It has a kernel, a page cache, DMI and a clock of its own, and cgroup v2.
// It is emulated, so that it runs anywhere, and about as fast as a small edge device.
type virtualMachine struct {
	host         *Host
	kernel, uuid string
	// clockAt is what the hardware clock says at each boot; empty for the true time.
	clockAt     string
	qemu, login *Process
}

// BootVM is Boot for a virtual machine. Its /lab and /shared are copies, so it has only the artifacts that exist by now.
func (l *Lab) BootVM(name string) *Host {
	t, h := l.T, l.newHost(name)
	t.Helper()
	rootfs := rootFS(t, "vm-rootfs")
	if l.wantsContainerd2() {
		l.Tool("containerd")
		l.Tool("containerd-shim-runc-v2")
	}
	newVM(h, filepath.Join(rootfs, "boot/vmlinuz"))
	// dpkg has to sync as it does on a real host. kubelet and the runtime use systemd's cgroups, as is usual with cgroup v2.
	const makeDisk = `cd "$0"; ssh-keygen -q -t ed25519 -N '' -f key
		cp -al "$1" tree; cp -r --remove-destination "$2"/files/host/. tree; rm tree/etc/dpkg/dpkg.cfg.d/lab tree/etc/hosts -f
		mkdir -p tree/lab/bin tree/lab/images tree/root/.ssh
		cp -l "$3"/bin/kubelet "$3"/bin/kubeadm tree/lab/bin; cp -l "$3"/images/pause.tar tree/lab/images; cp -al "$2"/shared tree
		cp key.pub tree/root/.ssh/authorized_keys; printf %s "$4" >tree/etc/hosts
		cat >>tree/etc/containerd/config.toml <<-END
		[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
		runtime_type = "io.containerd.runc.v2"
		options = {SystemdCgroup = true}
		END
		echo KUBELET_EXTRA_ARGS=--cgroup-driver=systemd >tree/etc/default/kubelet
		mke2fs -q -t ext4 -E lazy_itable_init=0 -d tree disk 4G; rm -r tree`
	run(t, exec.Command("sh", "-ec", makeDisk, h.dir, rootfs, l.dir, l.release, hostsFile))
	h.firstBoot()
	h.InstallKubelet()
	return h
}

func newVM(h *Host, kernel string) {
	uuid := strings.TrimSpace(string(value(os.ReadFile("/proc/sys/kernel/random/uuid"))(h.T)))
	h.machine = &virtualMachine{host: h, kernel: kernel, uuid: uuid}
	h.lab.Switch.ip(h.T, "tuntap add "+h.port+" mode tap", "link set "+h.port+" master br0")
	h.T.Cleanup(func() { h.lab.Switch.ip(h.T, "link del "+h.port) })
}

// UUID is the one in a virtual machine's DMI. Its serial number is the one that vSphere would give it.
func (h *Host) UUID() string { return h.machine.(*virtualMachine).uuid }

// SetHardwareClock makes a virtual machine's later boots begin at that time.
func (h *Host) SetHardwareClock(at time.Time) {
	h.machine.(*virtualMachine).clockAt = at.UTC().Format("2006-01-02T15:04:05")
}

func (vm *virtualMachine) copyTo(clone *Host) {
	newVM(clone, vm.kernel)
	run(clone.T, exec.Command("cp", "--sparse=always", vm.file("disk"), vm.file("key"), clone.dir))
}

func (vm *virtualMachine) file(name string) string { return filepath.Join(vm.host.dir, name) }

func (vm *virtualMachine) start() {
	h, t := vm.host, vm.host.T
	bytes := regexp.MustCompile("..").FindAllString(strings.ReplaceAll(vm.uuid, "-", ""), -1)
	serial := "VMware-" + strings.Join(bytes[:8], " ") + "-" + strings.Join(bytes[8:], " ")
	// With cache=unsafe, a write that has reached the disk stays, as on a drive without a cache. What the guest has not written is lost.
	vm.qemu = Spawn(t, h.lab.Switch.Command("qemu-system-x86_64", "-accel", "tcg", "-machine", "q35", "-m", "2G", "-nodefaults", "-display", "none", "-serial", "stdio",
		"-smbios", "type=1,uuid="+vm.uuid+",serial="+serial, "-rtc", "base="+cmp.Or(vm.clockAt, "utc"),
		"-drive", "if=none,id=disk,format=raw,cache=unsafe,file="+vm.file("disk"), "-device", "nvme,serial=lab,drive=disk",
		"-netdev", "tap,id=net,script=no,downscript=no,ifname="+h.port, "-device", "virtio-net-pci,romfile=,netdev=net,mac="+h.mac(),
		"-kernel", vm.kernel, "-append", "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet mitigations=off cryptomgr.notests systemd.hostname="+h.Name+
			" systemd.setenv=LAB_IP="+h.IP+" systemd.setenv=LAB_GATEWAY="+Gateway), vm.file("console.log"))

	// Every command goes over this one connection, because a login takes the guest a second.
	must(t, os.RemoveAll(vm.file("ssh")))
	vm.login = nil
	Eventually(t, h.Name+" takes a login", func() bool {
		if vm.qemu.Exited() {
			t.Fatalf("%s did not boot:\n%s", h.Name, value(os.ReadFile(vm.file("console.log")))(t))
		}
		if vm.login == nil || vm.login.Exited() {
			vm.login = Spawn(t, h.lab.Switch.Command(vm.ssh("-M", "-N", "-i", vm.file("key"), "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null")...), vm.file("ssh.log"))
		}
		_, err := os.Stat(vm.file("ssh"))
		return err == nil
	})
}

func (vm *virtualMachine) ssh(options ...string) []string {
	return append(append([]string{"ssh", "-F", "none", "-q", "-oBatchMode=yes", "-S", vm.file("ssh")}, options...), "root@"+vm.host.IP)
}

func (vm *virtualMachine) kill() {
	vm.qemu.Kill()
	vm.login.Kill()
}

func (vm *virtualMachine) command(script string) *exec.Cmd {
	// Without the open connection ssh would make one of its own, from outside the lab.
	args := append(vm.ssh("-oProxyCommand=false"), "exec "+strings.Join(rootShell, " ")+" '"+strings.ReplaceAll(script, "'", `'\''`)+"'")
	return exec.Command(args[0], args[1:]...)
}

func (vm *virtualMachine) write(name, content string) {
	vm.host.T.Helper()
	cmd := vm.command("mkdir -p " + filepath.Dir(name) + "; cat >" + name)
	cmd.Stdin = strings.NewReader(content)
	run(vm.host.T, cmd)
}

func (vm *virtualMachine) has(name string) bool { return vm.host.OK("test -e " + name) }
