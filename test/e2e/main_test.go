// Package e2e holds the end-to-end scenarios. A test that disturbs its cluster has a lab of its own. The others share one, and run last.
package e2e

import (
	"fmt"
	"os"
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
