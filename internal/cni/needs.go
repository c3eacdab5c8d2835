package cni

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/containernetworking/cni/libcni"
)

// need says what a plugin still lacks in order to serve a pod, or "" if nothing. It is cheap enough to poll.
type need func(context.Context) string

// pluginSettings are the keys of the known plugins that bear on what they need.
type pluginSettings struct {
	Type, Bridge string
	IPAM         struct {
		Type         string
		DaemonSocket string `json:"daemonSocketPath"`
	}
	Delegate         struct{ Type string }
	SubnetFile       string
	NodenameFile     string `json:"nodename_file"`
	NodenameOptional bool   `json:"nodename_file_optional"`
	DaemonSocketDir  string
}

func settingsOf(plugin *libcni.PluginConfig) pluginSettings {
	var s pluginSettings
	_ = json.Unmarshal(plugin.Bytes, &s) // another plugin may use one of these keys with another type
	return s
}

// callsIPAM lists the plugins that are known to run ipam.type as a program. Others, such as Azure's, serve it themselves.
var callsIPAM = []string{"bridge", "ptp", "macvlan", "ipvlan", "vlan", "host-device", "tap", "dummy", "calico"}

// binaries lists the plugin and those that it calls.
func (s pluginSettings) binaries() []string {
	switch {
	case s.Type == "flannel":
		return []string{s.Type, cmp.Or(s.Delegate.Type, "bridge"), cmp.Or(s.IPAM.Type, "host-local")}
	case s.IPAM.Type != "" && slices.Contains(callsIPAM, s.Type):
		return []string{s.Type, s.IPAM.Type}
	}
	return []string{s.Type}
}

// needOf follows each plugin's ADD. It is nil for a plugin that needs nothing, or is unknown.
func (v *Verifier) needOf(s pluginSettings) need {
	switch {
	case s.Type == "cilium-cni":
		return v.answers("Cilium's agent", "/var/run/cilium/cilium.sock")
	case s.Type == "aws-cni":
		// Newer releases serve on the socket, and older ones on the port.
		return v.answers("the AWS ipamd", "/var/run/aws-node/ipamd.sock", "127.0.0.1:50051")
	case s.Type == "multus-shim":
		return v.answers("Multus's daemon", filepath.Join(cmp.Or(s.DaemonSocketDir, "/run/multus"), "multus.sock"))
	case s.Type == "calico" && !s.NodenameOptional:
		return v.written(s.Type, "calico-node", cmp.Or(s.NodenameFile, "/var/lib/calico/nodename"), "")
	case s.Type == "flannel":
		return v.written(s.Type, "flanneld", cmp.Or(s.SubnetFile, "/run/flannel/subnet.env"), "FLANNEL_IPMASQ=")
	case s.IPAM.Type == "dhcp":
		return v.answers("the DHCP daemon", cmp.Or(s.IPAM.DaemonSocket, "/run/cni/dhcp.sock"))
	}
	return nil
}

// answers needs a connection to one of the addresses. A socket's file alone may be a leftover.
func (v *Verifier) answers(who string, addresses ...string) need {
	return func(ctx context.Context) string {
		for _, address := range addresses {
			network := "tcp"
			if filepath.IsAbs(address) {
				network, address = "unix", v.Root.Path(address)
			}
			if conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, network, address); err == nil {
				_ = conn.Close()
				return ""
			} else if v.excuses(err) {
				return ""
			}
		}
		return fmt.Sprintf("%s does not answer at %s", who, strings.Join(addresses, " or "))
	}
}

// fileClockSlack allows for file times, which come from a coarser clock than the agent's.
const fileClockSlack = 50 * time.Millisecond

// written needs a file that a daemon writes at each start, complete with its last key.
func (v *Verifier) written(plugin, who, file, lastKey string) need {
	// Once for each verification, not at each poll. A daemon that starts in between writes the file anew.
	onHost := sync.OnceValue(func() bool { return v.runsAsService(plugin, who) })
	return func(context.Context) string {
		content, err := v.Root.Line(file)
		if v.excuses(err) {
			return ""
		}
		if err != nil || content == "" || !strings.Contains(content, lastKey) {
			return fmt.Sprintf("%s has not written %s", who, file)
		}
		if v.olderThan(file, v.StaleBefore) && !onHost() {
			return fmt.Sprintf("%s is from before this join or boot, and %s has not written it again", file, who)
		}
		return ""
	}
}

// runsAsService reports whether a plugin's daemon is a running service of the host, which has no cause to write its file again at a join.
func (v *Verifier) runsAsService(plugin, daemon string) bool {
	units, _ := filepath.Glob(v.Root.Path("/run/systemd/units") + "/invocation:*" + plugin + "*.service")
	processes, _ := os.ReadDir(v.Root.Path("/proc"))
	return len(units) > 0 || slices.ContainsFunc(processes, func(process os.DirEntry) bool {
		dir := v.Root.Path("/proc") + "/" + process.Name()
		if name, _ := os.ReadFile(dir + "/comm"); string(name) != daemon+"\n" {
			return false
		}
		cgroup, err := os.ReadFile(dir + "/cgroup")
		return err == nil && !strings.Contains(string(cgroup), "kubepods")
	})
}

func (v *Verifier) olderThan(file string, moment time.Time) bool {
	info, err := v.Root.Stat(file)
	return err == nil && info.ModTime().Add(fileClockSlack).Before(moment)
}
