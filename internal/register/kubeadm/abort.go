package kubeadm

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"nodegate/internal/hostfs"
	"nodegate/internal/register"
)

// Abort gives up on a join whose hold has failed.
//
// kubeadm takes a failed start of kubelet for a warning, and waits for kubelet for 4 more minutes. With stacked etcd and
// a local kubeconfig, it first adds an etcd learner that can never start. `kubeadm reset` does not remove that learner,
// and etcd allows only one, so no other control plane could join.
func (p *PreStart) Abort(why error) error {
	waiting := waitingKubeadms(p.Root)
	for _, kubeadm := range waiting {
		tell(p.Root, kubeadm.PID, "nodegate: ending kubeadm: "+why.Error())
		if err := end(kubeadm); err != nil {
			return err
		}
	}
	if len(waiting) == 0 && !errors.Is(why, register.ErrCancelled) {
		return nil // systemd starts kubelet again, and that start is held afresh
	}
	// kubeadm removes the bootstrap kubeconfig when a join fails. If it stayed, kubelet's next start would register a node
	// whose join is incomplete.
	if err := os.Remove(p.Root.Path(p.kubelet.flag("bootstrap-kubeconfig", defaultBootstrap))); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// waitingKubeadms finds each `kubeadm join` or `kubeadm init` that is blocked in its `systemctl restart kubelet`.
func waitingKubeadms(root hostfs.Root) (waiting []hostfs.Process) {
	for _, systemctl := range root.Processes("systemctl") {
		stat, _ := systemctl.Stat() // a process that has ended has no parent
		if parent := root.Process(stat.PPID); slices.Contains(systemctl.Args(), "kubelet") && joins(parent) {
			waiting = append(waiting, parent)
		}
	}
	return waiting
}

// Bootstrap implements byoh.Kubeadm. Cluster API's bootstrap data keeps kubeadm's config in /run/kubeadm.
type Bootstrap struct{ Root hostfs.Root }

// PID implements byoh.Kubeadm.
func (b Bootstrap) PID() int {
	for _, p := range b.Root.Processes("kubeadm") {
		if joins(p) && strings.Contains(strings.Join(p.Args(), " "), "/run/kubeadm/") {
			return p.PID
		}
	}
	return 0
}

// End implements byoh.Kubeadm.
func (b Bootstrap) End(pid int) error {
	if kubeadm := b.Root.Process(pid); joins(kubeadm) {
		return end(kubeadm)
	}
	return nil
}

func joins(p hostfs.Process) bool {
	name, _ := p.Comm()
	args := p.Args()
	return name == "kubeadm" && (slices.Contains(args, "join") || slices.Contains(args, "init")) && !p.Nested()
}

// tell writes to a process's standard error, for an operator who has run it by hand.
// If standard error is the journal's socket, it cannot be opened, but the journal has the line anyway.
func tell(root hostfs.Root, pid int, line string) {
	path := fmt.Sprintf("%s/%d/fd/2", root.Path("/proc"), pid) // only the kernel can follow this link
	if stderr, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0); err == nil {
		_ = stderr.SetWriteDeadline(time.Now().Add(100 * time.Millisecond)) // only a pipe that is full can block
		fmt.Fprintln(stderr, line)
		_ = stderr.Close()
	}
}

func end(p hostfs.Process) error {
	if err := syscall.Kill(p.PID, syscall.SIGTERM); !errors.Is(err, syscall.ESRCH) {
		return err
	}
	return nil
}
