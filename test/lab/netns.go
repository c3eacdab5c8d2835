package lab

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Addresses on the lab's bridge.
const (
	subnet  = "10.77.0."
	Gateway = subnet + "1"
	VIP     = subnet + "250"
	VIP6    = "fd77::250"
	// VIPName is in every host's /etc/hosts and in the apiserver's certificate.
	VIPName = "api.lab.invalid"
)

// octets are the ends of the hosts' addresses that are free. The one that has been free for longest is taken first.
type octets chan int

func newOctets() octets {
	free := make(octets, firstEtcdOctet)
	for n := 11; n < firstEtcdOctet; n++ {
		free <- n
	}
	return free
}

// take lends one until the test ends.
func (free octets) take(t T) (n int) {
	select {
	case n = <-free:
		t.Cleanup(func() { free <- n })
	default:
		t.Fatalf("the lab is out of addresses")
	}
	return n
}

// Netns is a network namespace that lives only as long as this process holds it.
type Netns struct{ file *os.File }

func newNetns(t T) *Netns {
	n := &Netns{}
	must(t, onOwnThread(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		n.file, err = os.Open("/proc/thread-self/ns/net")
		return err
	}))
	t.Cleanup(func() { _ = n.file.Close() })
	n.ip(t, "link set lo up")
	return n
}

func (n *Netns) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.file.Fd()) }

// Command runs a program of this machine in the namespace.
func (n *Netns) Command(args ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--net=" + n.path()}, args...)...)
}

func (n *Netns) ip(t T, commands ...string) {
	t.Helper()
	cmd := n.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	run(t, cmd)
}

func (n *Netns) do(f func() error) error {
	return onOwnThread(func() error {
		if err := unix.Setns(int(n.file.Fd()), unix.CLONE_NEWNET); err != nil {
			return err
		}
		return f()
	})
}

// Dial connects from inside the namespace. address must be an IP and a port.
func (n *Netns) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = n.do(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Listen opens a TCP port inside the namespace.
func (n *Netns) Listen(t T, address string) (listener net.Listener) {
	must(t, n.do(func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	}))
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// The main thread outlives any goroutine that locks it, so it must never enter a namespace.
func init() { runtime.LockOSThread() }

// onOwnThread runs f on a thread that ends with it, and takes any change of namespace along.
func onOwnThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- f()
	}()
	return <-done
}

// Process is a child that the kernel kills when this process dies, however it dies.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// Spawn starts cmd, with its output appended to log, and ends it with the test.
func Spawn(t T, cmd *exec.Cmd, log string) *Process {
	t.Helper()
	out := value(os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644))(t)
	defer out.Close()
	cmd.Stdout, cmd.Stderr = out, out
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setsid: true}
	p := &Process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The death signal follows the thread that forked, so that thread must stay.
		runtime.LockOSThread()
		defer close(p.done)
		started <- cmd.Start()
		_ = cmd.Wait()
	}()
	must(t, <-started)
	t.Cleanup(p.Kill)
	return p
}

// Kill ends the process and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}
