package doctor

import (
	"cmp"
	"slices"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
	"nodegate/internal/lazy"
	"nodegate/internal/node"
)

// judgeNode reads what kubelet and the controllers have written on a Node that exists.
func (j *judge) judgeNode() {
	switch c := j.checks.Get(check.Node); {
	case c.Reason == check.NodeMissing && j.node == nil && j.kubelet.state.value.Age > settled && len(j.Renamed.MachineID) == 0:
		j.put(c.Advise("If the Node was deleted by mistake, run `systemctl restart kubelet`, and it returns."))
	case j.node != nil:
		j.checks = j.checks.With(j.underPressure(), j.withoutAddress(), j.uninitialized(), j.notReady())
		if j.node.Spec.Unschedulable && node.CordonOf(j.node) != gate.OwnCordon {
			j.add(check.Warn(check.NodeCordoned, "Node %s is cordoned, so it gets no new pods", j.NodeName))
		}
	}
}

func (j *judge) underPressure() check.Check {
	for _, kind := range []string{"DiskPressure", "MemoryPressure", "PIDPressure"} {
		if c := j.node.Condition(kind); c.IsTrue() {
			return check.Fail(check.NodeUnderPressure, "Node %s has %s, so it evicts pods and takes no new ones: %s", j.NodeName, kind, j.quote(c.Message))
		}
	}
	return check.Check{}
}

var addressFailure = lazy.Regexp(`^Failed to set some node status fields`)

// withoutAddress leaves a Node's addresses to the cloud controller, if there is a cloud controller.
func (j *judge) withoutAddress() check.Check {
	hasAddress := slices.ContainsFunc(j.node.Status.Addresses, func(a kube.NodeAddress) bool { return a.Type != "Hostname" })
	failure := j.recent().find(addressFailure())
	lasts := j.now.Sub(failure.Time) < 15*time.Second // kubelet sets addresses every 10 s, and keeps the old addresses on failure
	if !lasts && (hasAddress || j.ExternalCloud || j.node.Status.NodeInfo.BootID == "") {
		return check.Check{}
	}
	return check.Fail(check.NodeHasNoAddress, "kubelet finds no address for Node %s: %s", j.NodeName, j.quote(cmp.Or(failure.Err, "it does not say why")))
}

// initialization is longer than a controller that is running takes to find a new Node.
const initialization = 30 * time.Second

func (j *judge) uninitialized() check.Check {
	report := check.Fail
	if j.now.Sub(j.node.Metadata.CreationTimestamp.Time) < initialization {
		report = check.Warn
	}
	for _, taint := range j.node.Spec.Taints {
		switch taint.Key {
		case "node.cloudprovider.kubernetes.io/uninitialized":
			return report(check.NodeUninitialized, "no cloud controller has initialized Node %s, so it keeps the taint %s", j.NodeName, taint.Key).
				Advise("Start the cloud controller, or see in its log why it does not find this machine. If there is to be none, remove kubelet's --cloud-provider, and run `kubectl taint node %s %s-`.", j.NodeName, taint.Key)
		case "node.cluster.x-k8s.io/uninitialized":
			return report(check.NodeUninitialized, "Cluster API has not matched Node %s to a Machine, so it keeps the taint %s", j.NodeName, taint.Key)
		}
	}
	return check.Check{}
}

// startupTaint matches the taints that are meant to go once a node is fit for work. Any other taint is the operator's
// choice.
var startupTaint = lazy.Regexp(`agent-not-ready$|^readiness\.k8s\.io/|^node\.kubernetes\.io/out-of-service$|^karpenter\.sh/unregistered$`)

// notReady is for a cause that no other check has found.
func (j *judge) notReady() check.Check {
	if slices.ContainsFunc(j.checks, check.Check.Blocks) {
		return check.Check{}
	}
	if c := j.node.Condition(kube.NetworkUnavailable); c.IsTrue() && c.Reason != check.NetworkHeld {
		return check.Fail(check.NodeNotReady, "another party keeps Node %s NetworkUnavailable (%s)", j.NodeName, j.quote(c.Reason+" "+c.Message)).
			Advise("Check the CNI's pod or the cloud's route controller, whichever that reason names. If it is gone for good, run `%s`.", check.Advice(node.LiftCommand(j.NodeName)))
	}
	for _, taint := range j.node.Spec.Taints {
		if startupTaint().MatchString(taint.Key) && taint.Effect != "PreferNoSchedule" && j.now.Sub(j.node.Metadata.CreationTimestamp.Time) > initialization {
			return check.Fail(check.NodeUninitialized, "Node %s has the taint %s, which keeps pods off it", j.NodeName, taint.Key).
				Advise("Check the pod or controller that removes that taint. If there is none, run `kubectl taint node %s %s-`.", j.NodeName, taint.Key)
		}
	}
	if c := j.node.Condition(kube.NodeReady); !c.IsTrue() {
		return check.Fail(check.NodeNotReady, "Node %s is not Ready: %s", j.NodeName, j.quote(cmp.Or(c.Message, "kubelet has not reported")))
	}
	return check.Check{}
}
