// Package e2e holds the end-to-end scenarios. Each top-level test has a lab of its own, and its subtests share it.
package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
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

// story is a scenario with one new host, which has its name.
type story func(t *testing.T, c *lab.Cluster, w *lab.Host)

// tell runs stories side by side in one cluster.
func tell(t *testing.T, c *lab.Cluster, stories map[string]story) {
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := c.For(t)
			story(t, c, c.Boot(name))
		})
	}
}

// bornWithID waits for the Node, whose very first version must carry a BYOH ID.
func bornWithID(t *testing.T, c *lab.Cluster, name string) string {
	t.Helper()
	birth := c.Birth(name)
	id := birth.Object.Spec.ProviderID
	if birth.Type != "ADDED" || !regexp.MustCompile(`^byoh://`+name+`/[0-9a-f]{16}$`).MatchString(id) {
		t.Fatalf("the first event of Node %s is %s, with providerID %q", name, birth.Type, id)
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

func stopDaemon(w *lab.Host) { w.Run("systemctl mask --now nodegate") }

func neverMarked(t *testing.T, c *lab.Cluster, node string) {
	t.Helper()
	for _, event := range c.History(node) {
		if lab.ConditionOf(&event.Object, unavailable).Status == yes {
			t.Fatalf("Node %s was marked %s", node, unavailable)
		}
	}
}
