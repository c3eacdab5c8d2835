// Package register describes a host, and how its kubelet is started. Its sub-packages are the platforms.
package register

import (
	"context"
	"errors"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/hostfs"
	"nodegate/internal/kube"
	"nodegate/internal/node"
	"nodegate/internal/providerid"
	"nodegate/internal/providerid/provider"
)

// Reader looks at a host, and writes nothing.
type Reader interface {
	// Observe reads the host afresh, in bounded time.
	Observe(ctx context.Context, c config.Config) Host
	// Describe adds to the latest Observe.
	Describe() Details
}

// Starter acts on kubelet.
type Starter interface {
	// Prepare is the slow part of a start. kubelet is still held after it, and the hold may go on. It may be repeated.
	Prepare(ctx context.Context, host Host, args KubeletArgs) error
	// Start lets kubelet go on; on a joining host, only after Prepare. It may be repeated.
	Start(ctx context.Context, host Host, args KubeletArgs) error
}

// ErrCancelled is why a join is given up for good.
var ErrCancelled = errors.New("the join was cancelled")

// ErrOneStartOnly is Start's result where kubelet may go on, but its providerID could not be made to last.
var ErrOneStartOnly = errors.New("kubelet has its providerID for this start only")

// KubeletArgs is what kubelet is started with.
type KubeletArgs struct {
	// ProviderID is empty when there is none to add to what kubelet already has.
	ProviderID string
	// KeepID leaves kubelet with whichever ID it was last given, because the record cannot say.
	KeepID       bool
	Unregistered bool
	// Uninstalling says that the agent is being removed, so nothing of it may be started.
	Uninstalling bool
}

// Host is one reading of a host.
type Host struct {
	gate.Host
	providerid.Facts
	Platform check.Platform
	// Kubelet says whether kubelet's settings could be read, and whether it can be held.
	Kubelet check.Check
	// Renamed is set if the host's name is no longer the Node's. It tells a renamed host from a clone.
	Renamed node.Machine

	// Cluster is the endpoint to probe; never a control plane's own apiserver, which has yet to start.
	Cluster kube.Endpoint
	// MayOwnVIP says that a static pod here may hold that endpoint's address before the host has joined.
	MayOwnVIP bool
	// NoEndpoint may say why there is none.
	NoEndpoint check.Check
	// API is where kubelet itself talks, with its client certificate; zero if that cannot be used.
	API kube.Endpoint
	// Etcd is unstacked etcd. Where that cannot be probed, NoEtcd may say why.
	Etcd   health.EtcdTarget
	NoEtcd check.Check

	// Runtime is the CRI socket. Where there is none to look at, NoRuntime may say why.
	Runtime   string
	NoRuntime check.Check

	// StaticPods is where kubelet looks for static pods, and PluginRegistry where it looks for the sockets of CSI drivers.
	// PodsDir has a directory for each of its pods. Each is empty if there is none, or if it is out of sight.
	StaticPods, PluginRegistry, PodsDir string

	// Markers are files that later readings go by, as they should be after this reading.
	Markers []hostfs.Marker
	// Lost says why this process can never read the host again.
	Lost error

	// Watch lists the files whose change calls for another reading.
	Watch []string
}

// Resolver describes the host for the providerID rules.
func (h Host) Resolver(root hostfs.Root, settings provider.Settings) providerid.Resolver {
	return providerid.Resolver{Facts: h.Facts, Root: root, Settings: settings, Join: h.Join}
}

// CheckExpiry is the zero value unless kubelet's client certificate, which is in that file, has expired.
func CheckExpiry(api kube.Endpoint, file string) check.Check {
	leaf := api.Leaf()
	if leaf == nil || time.Now().Before(leaf.NotAfter) {
		return check.Check{}
	}
	return check.Fail(check.KubeletCertificateExpired, "kubelet's client certificate in %s expired at %s, and this host's clock says %s",
		file, leaf.NotAfter.UTC().Format(time.RFC3339), time.Now().UTC().Format(time.DateOnly))
}

// PreJoinEndpoint is the endpoint that the config names, for use before kubelet has one. It carries no credential,
// so nothing is given away to a server that could not be verified.
func PreJoinEndpoint(c config.APIServer, env map[string]string) kube.Endpoint {
	if c.Endpoint == "" {
		return kube.Endpoint{}
	}
	return kube.Endpoint{URL: c.Endpoint, CA: c.CA, Insecure: c.CA == "", Proxy: kube.ProxyFor(c.Endpoint, env)}
}
