package lab

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Host is one machine of the lab. It is powered off and removed when its test ends.
type Host struct {
	T    T
	Name string
	IP   string

	lab       *Lab
	dir, port string
	machine   machine
	on        bool
}

// machine is what a host runs on: a container or a virtual machine.
type machine interface {
	// start returns once commands can be run, and kill cuts the power.
	start()
	kill()
	command(script string) *exec.Cmd
	write(name, content string)
	has(name string) bool
	// copyTo gives another host a machine of the same kind, with a copy of this one's disk.
	copyTo(clone *Host)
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
	newContainer(h)
	h.firstBoot()
	return h
}

func (h *Host) firstBoot() {
	h.PowerOn()
	if h.lab.wantsContainerd2() {
		h.UseContainerd2()
	}
	h.LoadImages("pause")
}

func (l *Lab) newHost(name string) *Host {
	t, n := l.T, l.octets.take(l.T)
	h := &Host{
		T: t, Name: name, IP: fmt.Sprint(subnet, n),
		lab: l, dir: filepath.Join(l.dir, "hosts", fmt.Sprint(name, ".", n)), port: fmt.Sprint("host", n),
	}
	must(t, os.MkdirAll(h.dir, 0o755))
	t.Cleanup(func() { must(t, os.RemoveAll(h.dir)) })
	return h
}

// mac follows from the address, so that a host which takes over an address is not hidden by its neighbours' caches.
func (h *Host) mac() string { return fmt.Sprintf("02:77:00:00:01:%02x", net.ParseIP(h.IP).To4()[3]) }

// Clone boots a second machine from a copy of this one's disk. The original must be off.
// A container's clone gets a machine ID of its own. A virtual machine's keeps it, and differs in its DMI.
func (h *Host) Clone(name string) *Host {
	clone := h.lab.newHost(name)
	h.machine.copyTo(clone)
	clone.PowerOn()
	return clone
}

// PowerOn boots from the host's disk, with a new boot ID.
func (h *Host) PowerOn() {
	h.T.Helper()
	h.lab.Switch.ip(h.T, "link set "+h.port+" up")
	h.machine.start()
	h.on = true
	h.T.Cleanup(func() {
		h.logJournalOnFailure()
		h.PowerOff()
	})
	Eventually(h.T, h.Name+" boots", func() bool { // a held kubelet keeps the target from being reached
		return h.OK("systemctl is-active multi-user.target || { systemctl is-active containerd && grep -q HoldingRegistration /run/nodegate/waiter.json; }")
	})
}

// PowerOff ends every process of the host at once, and takes it off the network. Only a virtual machine also loses its page cache.
func (h *Host) PowerOff() {
	if h.on {
		h.on = false
		h.lab.Switch.ip(h.T, "link set "+h.port+" down")
		h.machine.kill()
	}
}

// Reboot is a power cut and a new boot.
func (h *Host) Reboot() {
	h.T.Helper()
	h.PowerOff()
	h.PowerOn()
}

// Command prepares a shell script to run on the host as root.
func (h *Host) Command(script string) *exec.Cmd { return h.machine.command(script) }

var rootShell = []string{"env", "-i", "HOME=/root", "PATH=/usr/local/bin:/usr/sbin:/usr/bin", "sh", "-ec"}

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

// Write creates or replaces a file on the host.
func (h *Host) Write(name, content string) {
	h.T.Helper()
	h.machine.write(name, content)
}

// Has reports whether a file exists on the host.
func (h *Host) Has(name string) bool { return h.machine.has(name) }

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
	if h.T.Failed() && h.on {
		out, _ := h.Try(`nodegate status || true; journalctl -q -o short-precise | grep -E "(INFO|WARN|ERROR) nodegate|nodegate:" | tail -n 25 | cut -c8-260
			journalctl -q -o short-precise -n 6 -u kubelet | cut -c8-260
			journalctl -q -o short-precise -u kubelet | grep nodegate-trial | head -n 12 | cut -c8-420
			grep -hsv level=info /var/log/pods/default_cni-*/main/*.log | tail -n 10 | cut -c41-800`)
		h.T.Logf("--- %s ---\n%s", h.Name, out)
	}
}
