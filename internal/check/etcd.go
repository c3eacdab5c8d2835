package check

// Etcd is whether a control plane's unstacked etcd is stable.
const Etcd Name = "etcd"

// The reasons of the etcd check.
const (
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
