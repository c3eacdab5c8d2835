package check

// Endpoint is whether the apiserver endpoint is stable.
const Endpoint Name = "endpoint"

var endpointCheck = Definition{
	Name: Endpoint, Required: ForClusterJoin | ForUnregisteredKubelet, History: HistoryOfProbes, ProbedWith: Endpoint,
	explains: func(cause, effect Check) bool {
		return effect.Name == Node || (cause.Reason == ClockSkew && effect.Reason == KubeletCertificateExpired)
	},
}

// The reasons of Endpoint.
var (
	NoRoute               = Endpoint.reason("NoRoute", "Check this host's link, address and routes, and that some control plane holds the VIP.")
	DNSFailure            = Endpoint.reason("DNSFailure", "Check the name's DNS record, /etc/resolv.conf and /etc/hosts.")
	ConnectionRefused     = Endpoint.reason("ConnectionRefused", "Start the apiserver or balancer on the host that holds the address, or remove the firewall rule that rejects the port.")
	Timeout               = Endpoint.reason("Timeout", "Look for a firewall that drops packets, a VIP in failover, or an overloaded apiserver.")
	ConnectionReset       = Endpoint.reason("ConnectionReset", "Look for a VIP that moves, a restarting apiserver or balancer, or a firewall that resets connections.")
	ProxyFailure          = Endpoint.reason("ProxyFailure", "Check the proxy, or add the endpoint to NO_PROXY in kubelet's environment.")
	WrongCA               = Endpoint.reason("WrongCA", "Check that the address belongs to this cluster, and that the CA in kubelet's kubeconfig is this cluster's.")
	WrongName             = Endpoint.reason("WrongName", "Use a name that the certificate lists, or add this one to the apiserver's certSANs.")
	ClockSkew             = Endpoint.reason("ClockSkew", "Set this host's clock (`timedatectl`). If it is right, renew the certificate (`kubeadm certs renew`).")
	Unauthorized          = Endpoint.reason("Unauthorized", "The token or certificate has expired or is unknown. Create the token again (`kubeadm token create`), or put a new one in kubelet's bootstrap kubeconfig.")
	Forbidden             = Endpoint.reason("Forbidden", "Let kubelet's credential GET /readyz, as the system:public-info-viewer role does by default.")
	ReadyzFailing         = Endpoint.reason("ReadyzFailing", "Fix the named checks on the control plane; `kubectl get --raw '/readyz?verbose'` shows them.")
	BadResponse           = Endpoint.reason("BadResponse", "Check that the address and port are the apiserver's, and that it is not shedding load.")
	VIPOnThisHost         = Endpoint.reason("VIPOnThisHost", "Keep that address, which this host needs. Correct the endpoint in the join's settings, or give the cluster a VIP that no host has as its own address.")
	PodRangeOverlap       = Endpoint.reason("PodRangeOverlap", "If the endpoint is a container on this host, start it. Otherwise give that network a range that has no host's address in it, in the CNI's config or the cluster's pod subnet. Then drain the node and reboot it.")
	PathChanged           = Endpoint.reason("PathChanged", "Nothing, unless it repeats: then look for a flapping link or for two hosts that claim the VIP.", past)
	SamplingGap           = Endpoint.reason("SamplingGap", "Nothing, unless it repeats: then look for what pauses or starves this host.", past)
	Settling              = Endpoint.reason("Settling", "Nothing: the hold ends when the window is full. `nodegate release` ends it now.", pending)
	EndpointUnknown       = Endpoint.reason("EndpointUnknown", "Set apiserver.endpoint and apiserver.ca, so that there is something to wait for.", unseen)
	CredentialUnavailable = Endpoint.reason("CredentialUnavailable", "Nothing, if kubelet works. Otherwise run the plugin by hand, as root, to see why it fails.", unseen)
)
