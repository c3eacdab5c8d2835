package check

import (
	"maps"
	"slices"
)

// Reason is a stable code for a finding. Each has an entry in docs/reasons.md.
type Reason string

// Reasons that any check can have.
const (
	OK         Reason = "OK"
	NotChecked Reason = "NotChecked"
)

// Reasons that belong to one check.
const (
	ConfigInvalid Reason = "ConfigInvalid"

	KubeconfigUnreadable     Reason = "KubeconfigUnreadable"
	KubeletUnitUnsupported   Reason = "KubeletUnitUnsupported"
	GateNotInstalled         Reason = "GateNotInstalled"
	ReleaseFailed            Reason = "ReleaseFailed"
	SettingsUnavailable      Reason = "SettingsUnavailable"
	NotStandalone            Reason = "NotStandalone"
	StandaloneAfterJoin      Reason = "StandaloneAfterJoin"
	StandaloneOwnedElsewhere Reason = "StandaloneOwnedElsewhere"

	EtcdUnreachable       Reason = "EtcdUnreachable"
	EtcdUnhealthy         Reason = "EtcdUnhealthy"
	EtcdMembershipChanged Reason = "EtcdMembershipChanged"
	EtcdSettling          Reason = "EtcdSettling"

	NoRoute           Reason = "NoRoute"
	DNSFailure        Reason = "DNSFailure"
	ConnectionRefused Reason = "ConnectionRefused"
	Timeout           Reason = "Timeout"
	ConnectionReset   Reason = "ConnectionReset"
	ProxyFailure      Reason = "ProxyFailure"
	WrongCA           Reason = "WrongCA"
	WrongName         Reason = "WrongName"
	ClockSkew         Reason = "ClockSkew"
	Unauthorized      Reason = "Unauthorized"
	Forbidden         Reason = "Forbidden"
	ReadyzFailing     Reason = "ReadyzFailing"
	BadResponse       Reason = "BadResponse"
	VIPOnThisHost     Reason = "VIPOnThisHost"
	PathChanged       Reason = "PathChanged"
	SamplingGap       Reason = "SamplingGap"
	Settling          Reason = "Settling"
	EndpointUnknown   Reason = "EndpointUnknown"

	IDSourceUnavailable Reason = "IDSourceUnavailable"
	IDMalformed         Reason = "IDMalformed"
	IDConflict          Reason = "IDConflict"
	IDFromOtherHost     Reason = "IDFromOtherHost"
	IDRecordFailed      Reason = "IDRecordFailed"
	IDAdopted           Reason = "IDAdopted"
	IDUnexpectedFormat  Reason = "IDUnexpectedFormat"
	IDMismatch          Reason = "IDMismatch"
	NodeHasNoID         Reason = "NodeHasNoID"

	RuntimeUnavailable Reason = "RuntimeUnavailable"
	RuntimeNotVisible  Reason = "RuntimeNotVisible"

	NodeUnreachable  Reason = "NodeUnreachable"
	NodeAccessDenied Reason = "NodeAccessDenied"
	NodeMissing      Reason = "NodeMissing"
	NodeNotVisible   Reason = "NodeNotVisible"

	CNIConfigMissing      Reason = "CNIConfigMissing"
	CNIConfigInvalid      Reason = "CNIConfigInvalid"
	CNIUnexpectedNetwork  Reason = "CNIUnexpectedNetwork"
	CNIPluginMissing      Reason = "CNIPluginMissing"
	CNIPluginBroken       Reason = "CNIPluginBroken"
	CNIVersionUnsupported Reason = "CNIVersionUnsupported"
	CNIDaemonNotReady     Reason = "CNIDaemonNotReady"
	CNIStatusFailing      Reason = "CNIStatusFailing"
	CNIHealthFailing      Reason = "CNIHealthFailing"
	CNINotLoaded          Reason = "CNINotLoaded"

	EtcdEndpointsOutdated Reason = "EtcdEndpointsOutdated"
	EtcdMembersUnknown    Reason = "EtcdMembersUnknown"

	CNIConfigOld     Reason = "CNIConfigOld"
	CNISampleNetwork Reason = "CNISampleNetwork"
	CNIBridgeStale   Reason = "CNIBridgeStale"

	AgentDown          Reason = "AgentDown"
	StateUnavailable   Reason = "StateUnavailable"
	MetricsUnavailable Reason = "MetricsUnavailable"
)

var catalogue = map[Reason]struct {
	check  Name
	remedy string
}{
	ConfigInvalid: {Config, "Correct the key that the message names, and confirm with `nodegate validate`."},

	KubeconfigUnreadable:     {Kubelet, "Wait for kubeadm to finish writing. If it lasts, run `kubeadm reset` and join again."},
	KubeletUnitUnsupported:   {Kubelet, "Make kubelet's ExecStart use $KUBELET_KUBEADM_ARGS or $KUBELET_EXTRA_ARGS, as kubeadm's unit does."},
	GateNotInstalled:         {Kubelet, "Run `systemctl daemon-reload`. If it lasts, look in `systemctl cat kubelet` for a drop-in that resets ExecStartPre."},
	ReleaseFailed:            {Kubelet, "Mend what the message names; the agent keeps trying."},
	SettingsUnavailable:      {Kubelet, "Check that /run/api.sock is mounted and that Bottlerocket's apiserver runs."},
	NotStandalone:            {Kubelet, "Set settings.kubernetes.standalone-mode = true in the user data of new machines, or use the bootstrap container."},
	StandaloneAfterJoin:      {Kubelet, "Unless that is meant, run `apiclient set kubernetes.standalone-mode=false`."},
	StandaloneOwnedElsewhere: {Kubelet, "Use the bootstrap container on EKS Anywhere."},

	EtcdUnreachable:       {Etcd, "Check that etcd runs, that this host can reach its client port, and that the apiserver's etcd certificates are right."},
	EtcdUnhealthy:         {Etcd, "Repair or remove that etcd member, or let its upgrade finish."},
	EtcdMembershipChanged: {Etcd, "Let the etcd roll-out finish."},
	EtcdSettling:          {Etcd, "Nothing: the hold ends when the window is full."},

	NoRoute:           {Endpoint, "Check this host's link, address and routes, and that some control plane holds the VIP."},
	DNSFailure:        {Endpoint, "Check the name's DNS record, /etc/resolv.conf and /etc/hosts."},
	ConnectionRefused: {Endpoint, "Start the apiserver or balancer on the host that holds the address, or remove the firewall rule that rejects the port."},
	Timeout:           {Endpoint, "Look for a firewall that drops packets, a VIP in failover, or an overloaded apiserver. On a slow link, raise apiserver.probeTimeout."},
	ConnectionReset:   {Endpoint, "Look for a VIP that moves, a restarting apiserver or balancer, or a firewall that resets connections."},
	ProxyFailure:      {Endpoint, "Check the proxy, or add the endpoint to NO_PROXY in kubelet's environment."},
	WrongCA:           {Endpoint, "Check that the address belongs to this cluster, and that the CA in kubelet's kubeconfig is this cluster's."},
	WrongName:         {Endpoint, "Use a name that the certificate lists, or add this one to the apiserver's certSANs."},
	ClockSkew:         {Endpoint, "Set this host's clock (`timedatectl`). If it is right, renew the certificate (`kubeadm certs renew`)."},
	Unauthorized:      {Endpoint, "The token or certificate has expired or is unknown. Create the token again (`kubeadm token create`), or reset and join with a new one."},
	Forbidden:         {Endpoint, "Let kubelet's credential GET /readyz, as the system:public-info-viewer role does by default."},
	ReadyzFailing:     {Endpoint, "Mend the named checks on the control plane; `kubectl get --raw '/readyz?verbose'` shows them."},
	BadResponse:       {Endpoint, "Check that the address and port are the apiserver's, and that it is not shedding load."},
	VIPOnThisHost:     {Endpoint, "Remove the leftover address: `ip addr del ADDRESS dev INTERFACE`, as in the message."},
	PathChanged:       {Endpoint, "Nothing, unless it repeats: then look for a flapping link or for two hosts that claim the VIP."},
	SamplingGap:       {Endpoint, "Nothing, unless it repeats: then look for what pauses or starves this host."},
	Settling:          {Endpoint, "Nothing: the hold ends when the window is full. `nodegate release` ends it now."},
	EndpointUnknown:   {Endpoint, "Set apiserver.endpoint and apiserver.ca, so that there is something to wait for."},

	IDSourceUnavailable: {ProviderID, "Mend the source that the message names; the hold ends when it answers."},
	IDMalformed:         {ProviderID, "Correct the ID at the source that the message names."},
	IDConflict:          {ProviderID, "If the old Node is no longer in use, delete it (`kubectl delete node NAME`) and the join goes on. Otherwise give this host another name."},
	IDFromOtherHost:     {ProviderID, "On a copy of another machine, run `kubeadm reset` and give it a name and an ID of its own. If this is the same machine, delete the agent's provider-id*.json files."},
	IDRecordFailed:      {ProviderID, "Make the agent's state directory writable. If the record is damaged, delete the file that the message names."},
	IDAdopted:           {ProviderID, "Nothing."},
	IDUnexpectedFormat:  {ProviderID, "Nothing, if that ID is meant. Otherwise remove it from kubelet's settings before the next join."},
	IDMismatch:          {ProviderID, "To keep the other ID, delete the agent's provider-id.json. To keep the recorded one, give kubelet no other, drain and delete the Node, and restart kubelet."},
	NodeHasNoID:         {ProviderID, "To give it one, drain and delete the Node, run `kubeadm reset`, and join again."},

	RuntimeUnavailable: {Runtime, "Start the container runtime (`systemctl start containerd`), and check that its CRI plugin is enabled."},
	RuntimeNotVisible:  {Runtime, "Set superpowered = true on the host container to check the runtime and CNI."},

	NodeUnreachable:  {Node, "Check kubelet's log and the apiserver that its kubeconfig names; the agent keeps trying."},
	NodeAccessDenied: {Node, "Check that kubelet's certificate is valid and names this Node, and that the Node authorizer is on."},
	NodeMissing:      {Node, "If kubelet has only just started, wait. Otherwise read its log; a deleted Node returns when kubelet restarts."},
	NodeNotVisible:   {Node, "Nothing. A scheduling hold, conditions and Events need kubelet's client certificate."},

	CNIConfigMissing:      {CNI, "Install a CNI, or find out why its DaemonSet has not written a config on this node."},
	CNIConfigInvalid:      {CNI, "Correct or remove that file."},
	CNIUnexpectedNetwork:  {CNI, "Remove that config if it is a leftover, or correct cni.expect."},
	CNIPluginMissing:      {CNI, "Remove that config if it is a leftover, or install the plugin."},
	CNIPluginBroken:       {CNI, "Reinstall that plugin, for this architecture."},
	CNIVersionUnsupported: {CNI, "Upgrade the plugin, or lower cniVersion in that config."},
	CNIDaemonNotReady:     {CNI, "Check the CNI's pod on this node. If that CNI is no longer used, remove its config."},
	CNIStatusFailing:      {CNI, "Check the CNI's pod on this node; the message is the plugin's own."},
	CNIHealthFailing:      {CNI, "Check the service behind cni.healthURL."},
	CNINotLoaded:          {CNI, "Restart the runtime (`systemctl restart containerd`). If it lasts, its log says why it does not load the config."},

	EtcdEndpointsOutdated: {EtcdEndpoints, "Let etcd settle before control planes roll. Expect this machine to be replaced, or update its --etcd-servers."},
	EtcdMembersUnknown:    {EtcdEndpoints, "Turn on etcd's gRPC gateway (--enable-grpc-gateway), so that membership changes can be seen."},

	CNIConfigOld:     {CNILeftovers, "Remove it if it is a leftover, or set cni.moveLeftovers."},
	CNISampleNetwork: {CNILeftovers, "Remove that file: pods on it cannot reach other nodes."},
	CNIBridgeStale:   {CNILeftovers, "Delete the bridge (`ip link del NAME`) while no pod uses it."},

	AgentDown:          {Agent, "Run `systemctl start nodegate`; `journalctl -u nodegate` says why it stopped."},
	StateUnavailable:   {Agent, "Free some space in the agent's state directory, or make it writable."},
	MetricsUnavailable: {Agent, "Free the port, or correct metrics.address or metrics.webConfigFile; the agent keeps trying."},
}

// Pending reports whether the reason stands for evidence still being gathered.
func (r Reason) Pending() bool { return r == NotChecked || r == Settling || r == EtcdSettling }

// Past reports whether the reason stands for a change that is over, though the window has yet to fill again.
func (r Reason) Past() bool {
	return r == PathChanged || r == SamplingGap || r == EtcdMembershipChanged
}

// Check names the check that the reason belongs to.
func (r Reason) Check() Name { return catalogue[r].check }

// Reasons lists the reasons that belong to a check.
func Reasons(name Name) []Reason {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(catalogue)), func(r Reason) bool { return r.Check() != name })
}
