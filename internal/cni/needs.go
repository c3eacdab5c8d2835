package cni

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"nodegate/internal/fetch"
	"nodegate/internal/hostfs"
)

// need says what a plugin still lacks in order to serve a pod, or "" if nothing. It is cheap enough to poll.
type need func(context.Context) string

// needsOf follows each plugin's ADD. It is empty for a plugin that needs nothing, or is unknown.
func (v *Verifier) needsOf(s pluginSettings, file string) (needs []need) {
	switch s.Type {
	case "cilium-cni":
		needs = []need{v.answers("Cilium's agent", ciliumSocket), v.ciliumHasRestored}
	case "antrea":
		needs = []need{v.answers("Antrea's agent", "/var/run/antrea/cni.sock")}
	case "aws-cni": // newer releases serve on the socket, and older releases on the port
		needs = []need{v.answers("the AWS ipamd", "/var/run/aws-node/ipamd.sock", "127.0.0.1:50051")}
	case "flannel":
		needs = []need{v.written(s.Type, "flanneld", s.subnetFile(), "FLANNEL_IPMASQ=", "; it needs a pod CIDR on the Node")}
	case "calico":
		if !s.NodenameOptional {
			needs = []need{v.written(s.Type, "calico-node", cmp.Or(s.NodenameFile, "/var/lib/calico/nodename"), "", "")}
		}
		needs = append(needs, v.exists("Calico's kubeconfig", s.Kubernetes.Kubeconfig))
	case "multus":
		needs = []need{v.exists("Multus's kubeconfig", s.Kubeconfig), v.exists("Multus's readiness indicator", s.ReadinessIndicatorFile)}
		if filepath.Base(filepath.Dir(s.Kubeconfig)) == "multus.d" {
			needs = append(needs, v.ofThisJoin("Multus's pod", s.Kubeconfig))
		}
	case "bridge":
		// kube-router's own config, in which an earlier Node's range may still stand.
		if s.Bridge == "kube-bridge" && s.Name == "kubernetes" && !v.runsAsService("kube-router", "kube-router") {
			needs = []need{v.ofThisJoin("kube-router", file)}
		}
	case "multus-shim":
		needs = []need{v.answers("Multus's daemon", filepath.Join(cmp.Or(s.DaemonSocketDir, "/run/multus"), "multus.sock"))}
	}
	if s.ipam() == "dhcp" {
		needs = append(needs, v.answers("the DHCP daemon", cmp.Or(s.IPAM.DaemonSocket, "/run/cni/dhcp.sock")))
	}
	return needs
}

const daemonTimeout = time.Second

func (v *Verifier) dial(ctx context.Context, address string) (net.Conn, error) {
	network := "tcp"
	if filepath.IsAbs(address) {
		network, address = "unix", v.Root.Path(address)
	}
	return (&net.Dialer{Timeout: daemonTimeout}).DialContext(ctx, network, address)
}

// answers needs a connection to one of the addresses. A socket's file alone may be a leftover.
func (v *Verifier) answers(who string, addresses ...string) need {
	return func(ctx context.Context) string {
		for _, address := range addresses {
			if conn, err := v.dial(ctx, address); err == nil {
				_ = conn.Close()
				return ""
			} else if v.excuses(err) {
				return ""
			}
		}
		return fmt.Sprintf("%s does not answer at %s", who, strings.Join(addresses, " or "))
	}
}

const ciliumSocket = "/var/run/cilium/cilium.sock"

// ciliumHasRestored makes the plugin's first request. Any other failure than a 503 may be a change in that API.
func (v *Verifier) ciliumHasRestored(ctx context.Context) string {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return v.dial(ctx, ciliumSocket) }
	if code, _ := fetch.Status(ctx, &http.Transport{DialContext: dial}, "http://localhost/v1/config", daemonTimeout); code == http.StatusServiceUnavailable {
		return "Cilium's agent is still starting: it answers 503 at " + ciliumSocket
	}
	return ""
}

// exists needs nothing if no file is named.
func (v *Verifier) exists(what, file string) need {
	return func(context.Context) string {
		if _, err := v.Root.Stat(file); file != "" && err != nil && !v.excuses(err) {
			return fmt.Sprintf("%s, %s, is missing", what, file)
		}
		return ""
	}
}

// written needs a file that a daemon writes at each start, complete with its last key.
func (v *Verifier) written(plugin, who, file, lastKey, hint string) need {
	// Once for each verification, not at each poll. A daemon that starts in between writes the file anew.
	onHost := sync.OnceValue(func() bool { return v.runsAsService(plugin, who) })
	return func(context.Context) string {
		content, err := v.Root.Line(file)
		if v.excuses(err) {
			return ""
		}
		if err != nil || content == "" || !strings.Contains(content, lastKey) {
			return fmt.Sprintf("%s has not written %s%s", who, file, hint)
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
	return len(units) > 0 || slices.ContainsFunc(v.Root.Processes(daemon), func(process hostfs.Process) bool {
		cgroups, _ := process.Cgroups()
		inPod := func(c procfs.Cgroup) bool { return strings.Contains(c.Path, "kubepods") }
		return len(cgroups) > 0 && !slices.ContainsFunc(cgroups, inPod)
	})
}

// ofThisJoin needs a file that was not made for an earlier Node.
func (v *Verifier) ofThisJoin(who, file string) need {
	return func(context.Context) string {
		if v.olderThan(file, v.JoinedAt) && v.olderThan(file, v.StaleBefore) {
			return fmt.Sprintf("%s is from before this join, and %s has not written it again", file, who)
		}
		return ""
	}
}

// fileClockSlack allows for file times, which come from a coarser clock than the agent's.
const fileClockSlack = 50 * time.Millisecond

func (v *Verifier) olderThan(file string, moment time.Time) bool {
	info, err := v.Root.Stat(file)
	return err == nil && info.ModTime().Add(fileClockSlack).Before(moment)
}
