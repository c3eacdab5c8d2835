package check

import "slices"

// Builtin defines the checks that every host may have, causes before their effects.
// Any other check's results carry its definition with them: see Definition.Result.
var Builtin = []Definition{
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
	trialCheck,
	latchCheck,
	cordonCheck,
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
}

// Result makes c a result of this check. The gate, the status, the metrics, the history and the Node's conditions
// all go by a result's definition, so a check needs no entry in Builtin.
func (d *Definition) Result(c Check) Check {
	c.Name, c.definition = d.Name, d
	return c
}

// Definition returns the definition of the check that gave this result.
func (c Check) Definition() Definition {
	if c.definition != nil {
		return *c.definition
	}
	return c.Name.Definition()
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
	// ForSecondStage holds workloads at a join, while DaemonSets run.
	ForSecondStage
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

// Names lists the built-in checks.
func Names() []Name {
	names := make([]Name, len(Builtin))
	for i, definition := range Builtin {
		names[i] = definition.Name
	}
	return names
}

// position is len(Builtin) for a check that is not built in.
func (n Name) position() int {
	if i := slices.IndexFunc(Builtin, func(d Definition) bool { return d.Name == n }); i >= 0 {
		return i
	}
	return len(Builtin)
}

// Definition is the zero value for a check that is not built in.
func (n Name) Definition() Definition {
	if i := n.position(); i < len(Builtin) {
		return Builtin[i]
	}
	return Definition{}
}
