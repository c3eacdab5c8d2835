package check

// EtcdEndpoints is whether the apiserver's list of etcd endpoints matches the members.
const EtcdEndpoints Name = "etcd-endpoints"

// The reasons of the etcd-endpoints check.
const (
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
