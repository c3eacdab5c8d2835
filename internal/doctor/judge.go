package doctor

import (
	"cmp"
	"slices"
	"strings"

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
}

// Judge returns the checks with what the evidence adds to them, and lists what was not checked.
func (e *Evidence) Judge(checks check.Set, node *kube.Node) (check.Set, []telemetry.Gap) {
	j := &judge{Evidence: e, checks: checks, node: node}
	for _, step := range []func(){j.judgeEndpoint, j.judgeRuntime, j.judgeKubeadm, j.judgeKubelet, j.judgePods, j.judgeNode, j.listGaps} {
		step()
	}
	return j.checks, j.gaps
}

// put replaces a check's result.
func (j *judge) put(c check.Check) {
	j.checks = slices.DeleteFunc(slices.Clone(j.checks), func(old check.Check) bool { return old.Name == c.Name }).With(c)
}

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

// Order puts first the faults that keep this host's own apiserver down, since the endpoint may have no other apiserver
// behind it.
func (e *Evidence) Order(causes []check.Check) []check.Check {
	rank := func(c check.Check) int {
		switch {
		case !c.Faulty():
			return 2
		case e.ControlPlane && !e.Held && (c.Name == check.Endpoint || c.Name == check.Node) && slices.ContainsFunc(causes, keepsAPIServerDown):
			return 1
		}
		return 0
	}
	return slices.SortedStableFunc(slices.Values(causes), func(a, b check.Check) int { return rank(a) - rank(b) })
}

func keepsAPIServerDown(c check.Check) bool {
	// The controller manager and the scheduler exit when they lose the apiserver, so their exits are an effect of its
	// outage and not the cause.
	servesAPI := controlPlanePod().MatchString(c.Message) || strings.HasPrefix(c.Message, "kubelet refuses")
	if c.Reason == check.PodFailing && (strings.Contains(c.Message, "kube-controller-manager") || strings.Contains(c.Message, "kube-scheduler")) {
		return false
	}
	return c.Faulty() && (c.Name == check.Runtime || c.Reason == check.CgroupDriverMismatch || c.Reason == check.DiskUnwritable || (c.Name == check.Pods && servesAPI))
}
