package kubeadm

import (
	"errors"
	"os"
	"slices"
	"strings"

	"nodegate/internal/hostfs"
	"nodegate/internal/register"
)

// Abort implements register.Platform.
//
// kubeadm takes a failed start of kubelet for a warning, and waits for kubelet for 4 more minutes. With stacked etcd and
// a local kubeconfig, it first adds an etcd learner that can never start. `kubeadm reset` does not remove that learner,
// and etcd allows only one, so no other control plane could join.
func (p *PreStart) Abort(why error) error {
	waiting := waitingKubeadms(p.Root)
	for _, kubeadm := range waiting {
		kubeadm.tell("nodegate: ending kubeadm: " + why.Error())
		if err := kubeadm.end(); err != nil {
			return err
		}
	}
	if len(waiting) == 0 && !errors.Is(why, register.ErrCancelled) {
		return nil // systemd starts kubelet again, and that start is held afresh
	}
	// kubeadm removes this when a join fails. With it, kubelet's next start would register half a node.
	if err := os.Remove(p.Root.Path(p.kubelet.flag("bootstrap-kubeconfig", defaultBootstrap))); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// waitingKubeadms finds each `kubeadm join` or `kubeadm init` that is blocked in its `systemctl restart kubelet`.
func waitingKubeadms(root hostfs.Root) (waiting []process) {
	for _, systemctl := range processes(root, "systemctl") {
		if parent := systemctl.parent(); slices.Contains(systemctl.args(), "kubelet") && parent.joins() {
			waiting = append(waiting, parent)
		}
	}
	return waiting
}

// Bootstrap implements byoh.Kubeadm. Cluster API's bootstrap data keeps kubeadm's config in /run/kubeadm.
type Bootstrap struct{ Root hostfs.Root }

// PID implements byoh.Kubeadm.
func (b Bootstrap) PID() int {
	for _, p := range processes(b.Root, "kubeadm") {
		if p.joins() && strings.Contains(strings.Join(p.args(), " "), "/run/kubeadm/") {
			return p.pid
		}
	}
	return 0
}

// End implements byoh.Kubeadm.
func (b Bootstrap) End(pid int) error {
	if kubeadm := (process{b.Root, pid}); kubeadm.joins() {
		return kubeadm.end()
	}
	return nil
}
