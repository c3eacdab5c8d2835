package check

// Etcd is whether a control plane's unstacked etcd is stable.
const (
	Etcd Name = "etcd"

	EtcdUnreachable       Reason = "EtcdUnreachable"
	EtcdUnhealthy         Reason = "EtcdUnhealthy"
	EtcdMembershipChanged Reason = "EtcdMembershipChanged"
	EtcdSettling          Reason = "EtcdSettling"
	EtcdNotVisible        Reason = "EtcdNotVisible"
)

var etcdCheck = Definition{
	Name: Etcd, Required: ForClusterJoin, History: HistoryOfProbes, ProbedWith: Etcd,
	explains: func(_, effect Check) bool { return effect.Reason == ReadyzFailing || effect.Name == Node },
	reasons: map[Reason]reasonDefinition{
		EtcdUnreachable:       {remedy: "Check that etcd runs, that this host can reach its client port, and that the apiserver's etcd certificates are right."},
		EtcdUnhealthy:         {remedy: "Repair or remove that etcd member, or let its upgrade finish."},
		EtcdMembershipChanged: {remedy: "Let the etcd roll-out finish.", kind: past},
		EtcdSettling:          {remedy: "Nothing: the hold ends when the window is full.", kind: pending},
		EtcdNotVisible:        {remedy: "Nothing, if etcd is stacked. Otherwise make the container superpowered, and put the files that the message names in place before it starts.", kind: unseen},
	},
}

// EtcdEndpoints is whether the apiserver's list of etcd endpoints matches the members.
const (
	EtcdEndpoints Name = "etcd-endpoints"

	EtcdEndpointsOutdated Reason = "EtcdEndpointsOutdated"
	EtcdMembersUnknown    Reason = "EtcdMembersUnknown"
)

var etcdEndpointsCheck = Definition{
	Name: EtcdEndpoints, History: HistoryOfChanges, ProbedWith: Etcd, Condition: "NodegateEtcdEndpointsCurrent",
	reasons: map[Reason]reasonDefinition{
		EtcdEndpointsOutdated: {remedy: "Let etcd settle before control planes roll. Expect this machine to be replaced, or update its --etcd-servers.", condition: conditionFalse},
		EtcdMembersUnknown:    {remedy: "Turn on etcd's gRPC gateway (--enable-grpc-gateway), so that membership changes can be seen.", condition: conditionUnchanged},
	},
}
