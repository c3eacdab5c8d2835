package check

// Etcd is whether a control plane's unstacked etcd is stable.
const Etcd Name = "etcd"

var etcdCheck = Definition{
	Name: Etcd, Required: ForClusterJoin, History: HistoryOfProbes, ProbedWith: Etcd,
	explains: func(_, effect Check) bool { return effect.Reason == ReadyzFailing || effect.Name == Node },
}

// The reasons of Etcd.
var (
	EtcdUnreachable = Etcd.reason("EtcdUnreachable",
		"An etcd endpoint does not answer.",
		"Check that etcd runs, that this host can reach its client port, and that the apiserver's etcd certificates are right.")
	EtcdUnhealthy = Etcd.reason("EtcdUnhealthy",
		"An etcd member answers, and is not healthy.",
		"Repair or remove that etcd member, or let its upgrade finish.")
	EtcdMembershipChanged = Etcd.reason("EtcdMembershipChanged",
		"A member was added, removed or promoted within the window.",
		"Let the etcd roll-out finish.", past)
	EtcdSettling = Etcd.reason("EtcdSettling",
		"etcd is healthy, and the window is filling.",
		"Nothing: the hold ends when the window is full.", pending)
	EtcdNotVisible = Etcd.reason("EtcdNotVisible",
		"On Bottlerocket, the apiserver's manifest or etcd's certificates cannot be read, so etcd is not waited for.",
		"Nothing, if etcd is stacked. Otherwise make the container superpowered, and put the files that the message names in place before it starts.", unseen)
)

// EtcdEndpoints is whether the apiserver's list of etcd endpoints matches the members.
const EtcdEndpoints Name = "etcd-endpoints"

var etcdEndpointsCheck = Definition{Name: EtcdEndpoints, History: HistoryOfChanges, ProbedWith: Etcd, Condition: "NodegateEtcdEndpointsCurrent"}

// The reasons of EtcdEndpoints.
var (
	EtcdEndpointsOutdated = EtcdEndpoints.reason("EtcdEndpointsOutdated",
		"The apiserver's `--etcd-servers` does not match etcd's members.",
		"Let etcd settle before control planes roll. Expect this machine to be replaced, or update its --etcd-servers.", conditionFalse)
	EtcdMembersUnknown = EtcdEndpoints.reason("EtcdMembersUnknown",
		"etcd does not list its members over HTTP.",
		"Turn on etcd's gRPC gateway (--enable-grpc-gateway), so that membership changes can be seen.", conditionUnchanged)
)
