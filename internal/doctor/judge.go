package doctor

import (
	"cmp"
	"slices"

	"nodegate/internal/check"
	"nodegate/internal/kube"
	"nodegate/internal/telemetry"
)

// judge adds the evidence to the checks that the agent always makes.
type judge struct {
	*Evidence
	checks check.Set
	// node is nil unless it has been read.
	node *kube.Node
	gaps []telemetry.Gap

	symptoms []telemetry.Symptom
	// symptomOf has the place among the symptoms of each cause of a stuck pod.
	symptomOf map[string]int
	// endpointAwaitsPod says that the pods check fails for a pod that may be what serves the endpoint.
	endpointAwaitsPod bool
}

// Verdict is the checks with what the evidence adds to them, what was not checked, and what was seen to be wrong.
type Verdict struct {
	Checks   check.Set
	Gaps     []telemetry.Gap
	Symptoms []telemetry.Symptom
	// endpointFollows says that a fault of the endpoint may only follow from a fault of this host.
	endpointFollows bool
}

// Judge takes no time. node is nil unless it has been read.
func (e *Evidence) Judge(checks check.Set, node *kube.Node) Verdict {
	j := &judge{Evidence: e, checks: checks, node: node, symptomOf: map[string]int{}}
	for _, step := range []func(){j.judgeEndpoint, j.judgeRuntime, j.judgeKubeadm, j.judgeKubelet, j.judgePods, j.judgeNode, j.listGaps} {
		step()
	}
	servedHere := (e.ControlPlane || e.localEndpoint) && !e.Held
	return Verdict{
		Checks: j.checks, Gaps: j.gaps, Symptoms: append(j.symptoms, e.repeated...),
		endpointFollows: servedHere && (j.endpointAwaitsPod || j.checks.Get(check.Runtime).Faulty()),
	}
}

// put replaces a check's result.
func (j *judge) put(c check.Check) { j.checks = j.checks.Without(c.Name).With(c) }

// add keeps the worse of the two results.
func (j *judge) add(c check.Check) { j.checks = j.checks.With(c) }

func (j *judge) skip(what, why string) {
	j.gaps = append(j.gaps, telemetry.Gap{What: what, Why: j.quote(why)})
}

// listGaps covers the checks that have no result, or whose warning says that they could not be made.
func (j *judge) listGaps() {
	notJoined := "this host has not joined a cluster"
	if j.IsNode() {
		notJoined = "kubelet's settings do not say enough"
	}
	for _, name := range []check.Name{check.Endpoint, check.ProviderID, check.Runtime, check.Node, check.Pods, check.CNI} {
		switch c := j.checks.Get(name); {
		case slices.ContainsFunc(j.gaps, func(g telemetry.Gap) bool { return g.What == string(name) }):
			continue
		case c.Reason == check.NotChecked || (c.Warning && c.Reason.Unseen()):
			j.skip(string(name), c.Message)
		case !c.Applies():
			j.skip(string(name), cmp.Or(j.NoRuntime.Message, notJoined))
		}
	}
}

// Order puts first the faults that keep down what serves the endpoint on this host: its own apiserver, or its balancer.
func (v Verdict) Order(causes []check.Check) []check.Check {
	rank := func(c check.Check) int {
		switch {
		case !c.Faulty():
			return 2
		case v.endpointFollows && (c.Name == check.Endpoint || c.Name == check.Node):
			return 1
		}
		return 0
	}
	return slices.SortedStableFunc(slices.Values(causes), func(a, b check.Check) int { return rank(a) - rank(b) })
}
