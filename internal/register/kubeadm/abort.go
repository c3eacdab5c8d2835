package kubeadm

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"nodegate/internal/register"
)

// Abort implements register.Platform.
//
// kubeadm takes a failed start of kubelet for a warning. On most joins it then fails by itself, waiting for kubelet.
// With stacked etcd and a local kubeconfig, it first adds an etcd learner that can never start. `kubeadm reset` does
// not remove that learner, and etcd allows only one, so no other control plane could join. That kubeadm is ended here.
func (p *PreStart) Abort(h register.Host) error {
	if !h.AddsEtcdMember {
		return nil
	}
	for _, pid := range p.waitingJoins() {
		if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
			return err
		}
		// kubeadm removes this when a join fails. With it, kubelet's next start would register half a control plane.
		if err := os.Remove(p.Root.Path(p.kubelet.flag("bootstrap-kubeconfig", defaultBootstrap))); !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}

// waitingJoins finds each `kubeadm join` that is blocked in its `systemctl restart kubelet`.
func (p *Platform) waitingJoins() []int {
	runs := func(pid, program, argument string) bool {
		name, _ := p.Root.Line("/proc/" + pid + "/comm")
		command, _ := p.Root.Line("/proc/" + pid + "/cmdline")
		return name == program && slices.Contains(strings.Split(command, "\x00"), argument)
	}
	var joins []int
	entries, _ := os.ReadDir(p.Root.Path("/proc"))
	for _, entry := range entries {
		if !runs(entry.Name(), "systemctl", "kubelet") {
			continue
		}
		stat, _ := p.Root.Line("/proc/" + entry.Name() + "/stat") // pid (name) state parent ...
		if fields := strings.Fields(stat); len(fields) > 3 && runs(fields[3], "kubeadm", "join") {
			if pid, err := strconv.Atoi(fields[3]); err == nil {
				joins = append(joins, pid)
			}
		}
	}
	return joins
}
