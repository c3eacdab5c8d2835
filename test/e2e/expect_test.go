package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

// This file has the assertions that scenarios of several tests make.

func contains(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

func equal[V comparable](t *testing.T, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

// registeredWithID waits for the Node, whose very first version must carry a BYOH ID.
func registeredWithID(t *testing.T, c *lab.Cluster, name string) string {
	t.Helper()
	first := c.FirstEvent(name)
	id := first.Object.Spec.ProviderID
	if first.Type != "ADDED" || !regexp.MustCompile(`^byoh://`+name+`/[0-9a-f]{16}$`).MatchString(id) {
		lab.Symptom(t, "the first event of Node %s is %s, with providerID %q", name, first.Type, id)
	}
	return id
}

// kubeletHasID checks the running kubelet's flag. Without it, a Node that is deleted comes back with no ID.
func kubeletHasID(t *testing.T, w *lab.Host, id string) {
	t.Helper()
	if args := w.KubeletArgs(); !strings.Contains(args+" ", " --provider-id="+id+" ") {
		lab.Symptom(t, "kubelet runs without the ID %s: %s", id, args)
	}
}

// kubeletHasNoID is for a Node whose ID is another party's, and so not for the agent to hand on.
func kubeletHasNoID(t *testing.T, w *lab.Host) {
	t.Helper()
	if args := w.KubeletArgs(); strings.Contains(args, "--provider-id") {
		t.Fatalf("kubelet has been handed an ID: %s", args)
	}
}

// keptOffTheOldNode checks that no kubelet takes over a Node that CreateNode has made.
func keptOffTheOldNode(t *testing.T, c *lab.Cluster, name string) {
	t.Helper()
	lab.Prevents(t, 6*time.Second, "kubelet has taken over another machine's Node", func() bool { return c.Node(name).Status.NodeInfo.BootID != "" })
}

func neverUnavailable(t *testing.T, c *lab.Cluster, node string) {
	t.Helper()
	for _, event := range c.History(node) {
		if lab.ConditionOf(&event.Object, unavailable).Status == yes {
			t.Fatalf("Node %s has been %s", node, unavailable)
		}
	}
}

func neverCordoned(t *testing.T, c *lab.Cluster, node string) {
	t.Helper()
	for _, version := range c.History(node) {
		if lab.CordonedByAgent(&version.Object) {
			t.Fatalf("Node %s has been cordoned", node)
		}
	}
}

// passedItsChecks rules out a release by the deadline.
func passedItsChecks(t *testing.T, w *lab.Host) lab.Entry {
	t.Helper()
	var hold lab.Entry
	lab.Eventually(t, "the hold has passed its checks", func() bool {
		hold = w.Status().Latest("RegistrationHoldPassed")
		return hold.Reason != ""
	})
	return hold
}

func holdEndedAs(t *testing.T, w *lab.Host, outcome string) {
	t.Helper()
	lab.Eventually(t, "the scheduling hold has ended as "+outcome, func() bool { return w.Status().Latest("SchedulingHold"+outcome).Reason != "" })
}

func nothingOfTheSecondStageIsLeft(t *testing.T, c *lab.Cluster, w *lab.Host) {
	t.Helper()
	lab.Eventually(t, "the cordon and the manifest are gone", func() bool { return c.SecondStageLeft(w) == "" })
}

func doctorExits(t *testing.T, w *lab.Host, want int) {
	t.Helper()
	if s, code := w.Doctor(); code != want {
		t.Fatalf("doctor exits with %d, want %d: %+v", code, want, s.Checks)
	}
}

func doctorFindsNothing(t *testing.T, w *lab.Host) {
	t.Helper()
	lab.Eventually(t, "doctor exits with 0", func() bool {
		_, code := w.Doctor()
		return code == 0
	})
}
