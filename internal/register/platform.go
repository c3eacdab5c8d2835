// Package register gives a Node its providerID. Its sub-packages act on kubelet, one for each platform, and on the Node.
package register

import (
	"context"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/health"
	"nodegate/internal/kube"
)

// Platform is how kubelet is configured and held on one kind of host.
type Platform interface {
	// Observe reads the host afresh, in bounded time. It changes nothing that kubelet reads.
	Observe(ctx context.Context, c config.Config) Host
	// Prepare is the slow part of a start. kubelet is still held after it, and the hold may go on. It may be repeated.
	Prepare(ctx context.Context, host Host, grant Grant) error
	// Start lets kubelet go on; on a joining host, only after Prepare. It may be repeated.
	Start(ctx context.Context, host Host, grant Grant) error
	// Abort gives up on a join whose hold has failed.
	Abort(host Host) error
}

// Grant is what kubelet is started with.
type Grant struct {
	// ProviderID is empty when there is none to add to what kubelet already has.
	ProviderID   string
	Unregistered bool
	// Last says that the agent is being removed, so nothing of it may be started.
	Last bool
}

// Host is one reading of a host.
type Host struct {
	Situation gate.Situation
	// Join is the same for as long as one join lasts, and differs for the next.
	Join string
	// Gatekeeper and Unregistered are as in gate.Input.
	Gatekeeper, Unregistered bool
	// Kubelet says whether kubelet's settings could be read, and whether it can be held.
	Kubelet check.Check

	// NodeName is empty while kubelet's settings cannot be read.
	NodeName string
	// GivenID is a providerID that kubelet has without the agent.
	GivenID       string
	ExternalCloud bool
	// VolatileMachineID says that the machine ID may be new at each boot, and so cannot tell a host from its copy.
	VolatileMachineID bool

	// Cluster is the endpoint to probe; never one that this kubelet has yet to start.
	Cluster kube.Endpoint
	// MayServe says that a static pod here may hold that endpoint's address before the host has joined.
	MayServe bool
	// NoEndpoint may say why there is none.
	NoEndpoint check.Check
	// API is where kubelet itself talks, with its client certificate; zero if that cannot be used.
	API kube.Endpoint
	// NodeVisible is false where API will never be set.
	NodeVisible bool
	Etcd        health.EtcdTarget
	// AddsEtcdMember says that kubeadm will add this host to etcd whether or not kubelet starts.
	AddsEtcdMember bool

	// Runtime is the CRI socket. Where there is none to look at, NoRuntime may say why.
	Runtime   string
	NoRuntime check.Check

	// Watch lists the files whose change calls for another reading.
	Watch []string
}

// Ahead is the endpoint that the config names, for use before kubelet has one. It carries no credential,
// so nothing is given away to a server that could not be verified.
func Ahead(c config.APIServer, env map[string]string) kube.Endpoint {
	if c.Endpoint == "" {
		return kube.Endpoint{}
	}
	return kube.Endpoint{URL: c.Endpoint, CA: c.CA, Insecure: c.CA == "", Proxy: kube.ProxyFor(c.Endpoint, env)}
}
