package check

// Endpoint is whether the apiserver endpoint is stable.
const (
	Endpoint Name = "endpoint"

	NoRoute               Reason = "NoRoute"
	DNSFailure            Reason = "DNSFailure"
	ConnectionRefused     Reason = "ConnectionRefused"
	Timeout               Reason = "Timeout"
	ConnectionReset       Reason = "ConnectionReset"
	ProxyFailure          Reason = "ProxyFailure"
	WrongCA               Reason = "WrongCA"
	WrongName             Reason = "WrongName"
	ClockSkew             Reason = "ClockSkew"
	Unauthorized          Reason = "Unauthorized"
	Forbidden             Reason = "Forbidden"
	ReadyzFailing         Reason = "ReadyzFailing"
	BadResponse           Reason = "BadResponse"
	VIPOnThisHost         Reason = "VIPOnThisHost"
	PathChanged           Reason = "PathChanged"
	SamplingGap           Reason = "SamplingGap"
	Settling              Reason = "Settling"
	EndpointUnknown       Reason = "EndpointUnknown"
	CredentialUnavailable Reason = "CredentialUnavailable"
)

var endpointCheck = Definition{
	Name: Endpoint, Required: ForClusterJoin | ForUnregisteredKubelet, History: HistoryOfProbes, ProbedWith: Endpoint,
	explains: func(cause, effect Check) bool {
		return effect.Name == Node || (cause.Reason == ClockSkew && effect.Reason == KubeletCertificateExpired)
	},
	reasons: map[Reason]reasonDefinition{
		NoRoute:               {remedy: "Check this host's link, address and routes, and that some control plane holds the VIP."},
		DNSFailure:            {remedy: "Check the name's DNS record, /etc/resolv.conf and /etc/hosts."},
		ConnectionRefused:     {remedy: "Start the apiserver or balancer on the host that holds the address, or remove the firewall rule that rejects the port. If that rule limits new connections, raise apiserver.probeInterval."},
		Timeout:               {remedy: "Look for a firewall that drops packets, a VIP in failover, or an overloaded apiserver. If a firewall limits new connections, raise apiserver.probeInterval."},
		ConnectionReset:       {remedy: "Look for a VIP that moves, a restarting apiserver or balancer, or a firewall that resets connections."},
		ProxyFailure:          {remedy: "Check the proxy, or add the endpoint to NO_PROXY in kubelet's environment."},
		WrongCA:               {remedy: "Check that the address belongs to this cluster, and that the CA in kubelet's kubeconfig is this cluster's."},
		WrongName:             {remedy: "Use a name that the certificate lists, or add this one to the apiserver's certSANs."},
		ClockSkew:             {remedy: "Set this host's clock (`timedatectl`). If it is right, renew the certificate (`kubeadm certs renew`)."},
		Unauthorized:          {remedy: "The token or certificate has expired or is unknown. Create the token again (`kubeadm token create`), or reset and join with a new one."},
		Forbidden:             {remedy: "Let kubelet's credential GET /readyz, as the system:public-info-viewer role does by default."},
		ReadyzFailing:         {remedy: "Fix the named checks on the control plane; `kubectl get --raw '/readyz?verbose'` shows them."},
		BadResponse:           {remedy: "Check that the address and port are the apiserver's, and that it is not shedding load."},
		VIPOnThisHost:         {remedy: "Remove the leftover address: `ip addr del ADDRESS dev INTERFACE`, as in the message."},
		PathChanged:           {remedy: "Nothing, unless it repeats: then look for a flapping link or for two hosts that claim the VIP.", kind: past},
		SamplingGap:           {remedy: "Nothing, unless it repeats: then look for what pauses or starves this host.", kind: past},
		Settling:              {remedy: "Nothing: the hold ends when the window is full. `nodegate release` ends it now.", kind: pending},
		EndpointUnknown:       {remedy: "Set apiserver.endpoint and apiserver.ca, so that there is something to wait for.", kind: unseen},
		CredentialUnavailable: {remedy: "Nothing, if kubelet works. Otherwise run the plugin by hand, as root, to see why it fails.", kind: unseen},
	},
}
