// Package bottlerocket is the platform of Bottlerocket, where the agent runs in a container and acts through the settings API.
package bottlerocket

import (
	"os"
	"path/filepath"

	"nodegate/internal/hostfs"
)

// Mode is the kind of container that the agent runs in.
type Mode string

// The modes, named as the directories that Bottlerocket mounts for them.
const (
	// HostContainer runs beside a standalone kubelet, and keeps running.
	HostContainer Mode = "host-containers"
	// BootstrapContainer runs before containerd and kubelet, which wait for it to exit.
	BootstrapContainer Mode = "bootstrap-containers"
)

// Container is where the agent finds itself.
type Container struct {
	Mode Mode
	// Storage outlives reboots, and holds the user data.
	Storage string
	Socket  string
	// Host is the host's file system; empty in a host container that is not superpowered.
	Host hostfs.Root
}

// Detect looks for Bottlerocket's mounts under the container's own root.
func Detect(root string) (Container, bool) {
	for _, mode := range []Mode{BootstrapContainer, HostContainer} {
		c := Container{Mode: mode, Storage: filepath.Join(root, ".bottlerocket", string(mode), "current"), Socket: filepath.Join(root, "run/api.sock")}
		if _, err := os.Stat(c.Storage); err != nil {
			continue
		}
		if host := hostfs.Root(filepath.Join(root, ".bottlerocket/rootfs")); host.Exists("/etc") {
			c.Host = host
		}
		return c, true
	}
	return Container{}, false
}

// UserData is the path of the container's decoded user data, which is the agent's config.
func (c Container) UserData() string { return filepath.Join(c.Storage, "user-data") }
