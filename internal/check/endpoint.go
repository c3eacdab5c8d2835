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
	NoRoute = Endpoint.reason("NoRoute",
		"There is no route to the endpoint, or no host answers for its address.",
		"Check this host's link, address and routes, and that some control plane holds the VIP.")
	DNSFailure = Endpoint.reason("DNSFailure",
		"The endpoint's name does not resolve.",
		"Check the name's DNS record, /etc/resolv.conf and /etc/hosts.")
	ConnectionRefused = Endpoint.reason("ConnectionRefused",
		"The port is closed.",
		"Start the apiserver or balancer on the host that holds the address, or remove the firewall rule that rejects the port.")
	Timeout = Endpoint.reason("Timeout",
		"No answer came in the time allowed.",
		"Look for a firewall that drops packets, a VIP in failover, or an overloaded apiserver.")
	ConnectionReset = Endpoint.reason("ConnectionReset",
		"A connection was cut.",
		"Look for a VIP that moves, a restarting apiserver or balancer, or a firewall that resets connections.")
	ProxyFailure = Endpoint.reason("ProxyFailure",
		"kubelet's proxy is down, or refuses the connection.",
		"Check the proxy, or add the endpoint to NO_PROXY in kubelet's environment.")
	WrongCA = Endpoint.reason("WrongCA",
		"The server's certificate is from another CA.",
		"Check that the address belongs to this cluster, and that the CA in kubelet's kubeconfig is this cluster's.")
	WrongName = Endpoint.reason("WrongName",
		"The server's certificate does not list this address.",
		"Use a name that the certificate lists, or add this one to the apiserver's certSANs.")
	ClockSkew = Endpoint.reason("ClockSkew",
		"By this host's clock, a certificate has expired or is not valid yet.",
		"Set this host's clock (`timedatectl`). If it is right, renew the certificate (`kubeadm certs renew`).")
	Unauthorized = Endpoint.reason("Unauthorized",
		"The answer was 401.",
		"The token or certificate has expired or is unknown. Create the token again (`kubeadm token create`), or put a new one in kubelet's bootstrap kubeconfig.")
	Forbidden = Endpoint.reason("Forbidden",
		"The answer was 403. With a credential this is a warning: the endpoint answers, but does not say whether it is ready.",
		"Let kubelet's credential GET /readyz, as the system:public-info-viewer role does by default.")
	ReadyzFailing = Endpoint.reason("ReadyzFailing",
		"The apiserver answers, and is not ready. The message names the failed checks.",
		"Fix the named checks on the control plane; `kubectl get --raw '/readyz?verbose'` shows them.")
	BadResponse = Endpoint.reason("BadResponse",
		"The answer was 429, or not an apiserver's. Under the cluster's certificate, a 404 or a proxy's own 200 only warns. Any other answer also only warns, if it is from a proxy that passes `/api` on.",
		"Check that the address and port are the apiserver's, and that it is not shedding load.")
	VIPOnThisHost = Endpoint.reason("VIPOnThisHost",
		"The endpoint's address is on this host's own interface. If the host does not need it, the remedy is the command that removes it.",
		"Keep that address, which this host needs. Correct the endpoint in the join's settings, or give the cluster a VIP that no host has as its own address.")
	PodRangeOverlap = Endpoint.reason("PodRangeOverlap",
		"The endpoint does not answer, and the route to it leads into a bridge that has only pods or containers on it.",
		"If the endpoint is a container on this host, start it. Otherwise give that network a range that has no host's address in it, in the CNI's config or the cluster's pod subnet. Then drain the node and reboot it.")
	PathChanged = Endpoint.reason("PathChanged",
		"The carrier, source address, route or the VIP's MAC address changed within the window.",
		"Nothing, unless it repeats: then look for a flapping link or for two hosts that claim the VIP.", past)
	SamplingGap = Endpoint.reason("SamplingGap",
		"No sample was taken for a while, so that time is unproven.",
		"Nothing, unless it repeats: then look for what pauses or starves this host.", past)
	Settling = Endpoint.reason("Settling",
		"The endpoint is healthy, and the window is filling.",
		"Nothing: the hold ends when the window is full. `nodegate release` ends it now.", pending)
	EndpointUnknown = Endpoint.reason("EndpointUnknown",
		"Nothing names an endpoint.",
		"Set apiserver.endpoint and apiserver.ca, so that there is something to wait for.", unseen)
	CredentialUnavailable = Endpoint.reason("CredentialUnavailable",
		"The endpoint answers, but kubelet's exec plugin gives the agent no credential with which to ask whether it is ready.",
		"Nothing, if kubelet works. Otherwise run the plugin by hand, as root, to see why it fails.", unseen)
)
