// Package bottlerocket is the platform of Bottlerocket, where the agent runs in a container and acts through the settings API.
package bottlerocket

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"nodegate/internal/clock"
	"nodegate/internal/config"
	"nodegate/internal/hostfs"
)

// Mode is the kind of container that the agent runs in.
type Mode string

// The modes. The first two are named as the directories that Bottlerocket mounts for them.
const (
	// HostContainer runs beside a standalone kubelet, and keeps running.
	HostContainer Mode = "host-containers"
	// BootstrapContainer runs before containerd and kubelet, which wait for it to exit.
	BootstrapContainer Mode = "bootstrap-containers"
	// EKSAnywhere is that product's kubeadm-bootstrap host container, in which the agent holds one call of apiclient.
	EKSAnywhere Mode = "kubeadm-bootstrap"
)

const apiSocket = "/run/api.sock"

// Container is where the agent finds itself.
type Container struct {
	Mode Mode
	// Storage outlives reboots. Config is the agent's config file, which is the container's user data where that is its own.
	Storage, Config string
	// Own is the container's file system. Host is the host's; empty in a host container that is not superpowered.
	Own, Host hostfs.Root
	// Socket is the settings API's, as mounted in the container.
	Socket string
}

// Detect looks for Bottlerocket's mounts under the container's own root.
func Detect(root hostfs.Root) (Container, bool) {
	for _, mode := range []Mode{BootstrapContainer, HostContainer} {
		storage := filepath.Join("/.bottlerocket", string(mode), "current")
		if !root.Exists(storage) {
			continue
		}
		c := Container{Mode: mode, Storage: root.Path(storage), Config: root.Path(storage + "/user-data"), Own: root, Socket: root.Path(apiSocket)}
		if host := hostfs.Root(root.Path("/.bottlerocket/rootfs")); host.Exists("/etc") {
			c.Host = host
		}
		if root.Exists(config.EKSABin) {
			c.Mode, c.Storage, c.Config = EKSAnywhere, filepath.Join(c.Storage, "nodegate"), root.Path(config.EKSAPath)
		}
		return c, true
	}
	return Container{}, false
}

// socketIsDead reports whether the API has restarted. The socket is mounted as a single file, so the container keeps the old socket.
func (c Container) socketIsDead() bool {
	info, err := os.Stat(c.Socket)
	return err == nil && info.Sys().(*syscall.Stat_t).Nlink == 0
}

// LiveSocket is Socket, or the host's own once that is dead.
func (c Container) LiveSocket() string {
	if c.Host != "" && c.socketIsDead() {
		return c.Host.Path(apiSocket)
	}
	return c.Socket
}

// AwaitAPI waits, for at most limit, for a settings API that is restarting.
func (c Container) AwaitAPI(ctx context.Context, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for waiting := true; waiting; waiting = clock.Sleep(ctx, 100*time.Millisecond) {
		if conn, err := new(net.Dialer).DialContext(ctx, "unix", c.LiveSocket()); err == nil {
			_ = conn.Close()
			return
		}
	}
}
