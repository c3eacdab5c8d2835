package check

import "slices"

// Table defines every check, causes before their effects. The gate, the status, the metrics, the history
// and the Node's conditions all read it, so none of them has a list of its own.
var Table = []Definition{
	clusterAPICheck,
	configCheck,
	kubeletCheck,
	etcdCheck,
	endpointCheck,
	providerIDCheck,
	runtimeCheck,
	joinCheck,
	nodeCheck,
	podsCheck,
	cniCheck,
	latchCheck,
	etcdEndpointsCheck,
	cniLeftoversCheck,
	agentCheck,
}

// Definition is all that the agent knows about a check, apart from how to make it.
type Definition struct {
	Name     Name
	Required Requirement
	History  History
	// ProbedWith names the server whose probes give this check its result, if any do.
	ProbedWith Name
	// Condition is the type of the Node condition that shows the check; empty if none does.
	Condition string

	// explains reports whether a fault of this check accounts for another check's failure, which is then not shown as a cause.
	explains func(cause, effect Check) bool
	reasons  map[Reason]reasonDefinition
}

// Requirement says which holds wait for a check. A check without one is only reported.
type Requirement uint

// The requirements, which can be combined.
const (
	// ForEveryJoin holds registration, even on the first control plane.
	ForEveryJoin Requirement = 1 << iota
	// ForClusterJoin holds registration where there is a cluster already.
	ForClusterJoin
	// ForHostCNI is ForClusterJoin, but only with `cni.source: host`.
	ForHostCNI
	// ForUnregisteredKubelet holds a first control plane whose kubelet runs with registration turned off.
	ForUnregisteredKubelet
	// ForScheduling holds pods.
	ForScheduling
	// AlwaysEnforced is overridden by neither the deadline nor `nodegate release`, because a wrong providerID cannot be undone.
	AlwaysEnforced
)

// History says how a check's failures reach the history.
type History int

// The kinds of history.
const (
	NoHistory History = iota
	// HistoryOfChanges has an entry for each reason that the check goes through.
	HistoryOfChanges
	// HistoryOfProbes has one entry for each outage, timed by the probes.
	HistoryOfProbes
)

// Names lists the checks in the table's order.
func Names() []Name {
	names := make([]Name, len(Table))
	for i, definition := range Table {
		names[i] = definition.Name
	}
	return names
}

func (n Name) position() int {
	return slices.IndexFunc(Table, func(d Definition) bool { return d.Name == n })
}

// Definition is the zero value for a name that is not in the table, such as one that a later version has stored.
func (n Name) Definition() Definition {
	if i := n.position(); i >= 0 {
		return Table[i]
	}
	return Definition{}
}
