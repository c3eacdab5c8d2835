// Package e2e holds the end-to-end scenarios. A test that disturbs its cluster has a lab of its own. The others share one, and run last.
package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodegate/test/lab"
)

const (
	window      = 3 * time.Second
	shortWindow = "apiserver: {stableFor: 3s}"
	tinyWindow  = "apiserver: {stableFor: 1s}"
	// longWindow keeps a hold in place until the scenario ends it.
	longWindow = "apiserver: {stableFor: 4m}"

	unavailable = "NetworkUnavailable"
	yes, no     = corev1.ConditionTrue, corev1.ConditionFalse
)

func TestMain(m *testing.M) {
	code := m.Run()
	if why := lab.Unavailable(); why != "" {
		fmt.Println("SKIPPED: the end-to-end scenarios, because", why)
	} else {
		fmt.Println("The lab ran with cgroup", lab.CgroupVersion())
	}
	os.Exit(code)
}

func needLab(t *testing.T) {
	t.Helper()
	if why := lab.Unavailable(); why != "" && os.Getenv("CI") != "" {
		t.Fatal(why)
	} else if why != "" {
		t.Skip(why)
	}
}

func newLab(t *testing.T) *lab.Lab {
	t.Helper()
	needLab(t)
	return lab.Start(t)
}

func newCluster(t *testing.T) *lab.Cluster {
	t.Helper()
	needLab(t)
	return lab.NewCluster(t)
}

var shared struct {
	sync.Mutex
	cluster *lab.Cluster
	users   sync.WaitGroup
}

// sharedCluster is for scenarios that disturb only their own hosts. Their names have to differ across all such tests.
func sharedCluster(t *testing.T) *lab.Cluster {
	t.Helper()
	needLab(t)
	shared.users.Add(1)
	done := sync.OnceFunc(shared.users.Done)
	t.Cleanup(done)
	t.Parallel()
	shared.Lock()
	defer shared.Unlock()
	if shared.cluster == nil {
		shared.cluster = lab.NewCluster(t)
		t.Cleanup(func() { // the cluster ends with this test, which therefore waits for the others
			done()
			shared.users.Wait()
			shared.cluster = nil
		})
	}
	return shared.cluster.For(t)
}

// scenario is a test with one new host, which has the test's name.
type scenario func(t *testing.T, c *lab.Cluster, w *lab.Host)

// runScenarios runs scenarios side by side in one cluster.
func runScenarios(t *testing.T, c *lab.Cluster, scenarios map[string]scenario) {
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := c.For(t)
			scenario(t, c, c.Boot(name))
		})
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

// broken makes a join meet a fault from kubelet's start on.
func broken(w *lab.Host, f lab.Fault) lab.JoinOptions {
	return lab.JoinOptions{AtKubeletStart: func() { w.Break(f) }}
}

// rejoin resets a host and joins it again, with its old Node deleted.
func rejoin(c *lab.Cluster, w *lab.Host) {
	w.Reset()
	c.DeleteNode(w.Name)
	c.Join(w)
}

func stopDaemon(w *lab.Host) { withAgent(func() { w.Run("systemctl mask --now nodegate") }) }

// withAgent runs steps that act on the agent or ask it. The control leaves them out, and goes on to its symptom.
func withAgent(steps func()) {
	if !lab.WithoutAgent {
		steps()
	}
}

// noBetterAlone ends the control of a scenario whose symptom the agent can only report. The symptom has to show.
func noBetterAlone(t *testing.T, shows bool, symptom string) {
	t.Helper()
	if lab.WithoutAgent && shows {
		lab.Symptom(t, "%s", symptom)
	}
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
