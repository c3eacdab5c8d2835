//go:build long

package e2e

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"nodegate/test/lab"
)

// TestNoPodIsBoundEarly makes 300 joins, each with a pod waiting and a broken config that appears at a random moment.
// Every other config looks right, so that only the trial finds it out. A sixth of the joins have the daemon frozen,
// and a sixth have the agent cut off from the apiserver.
func TestNoPodIsBoundEarly(t *testing.T) {
	const joinsEach = 25
	var before, after atomic.Int32
	t.Cleanup(func() {
		t.Logf("the config came before the Node in %d joins, and after it in %d", before.Load(), after.Load())
	})
	scenarios := map[string]scenario{}
	for i := range 12 {
		daemon := []string{"frozen", "cut-off", "up", "up", "up", "up"}[i%6]
		scenarios[fmt.Sprint(daemon, "-", i)] = func(t *testing.T, c *lab.Cluster, w *lab.Host) {
			w.InstallAgent(tinyWindow)
			c.CreatePod(w.Name)
			var options lab.JoinOptions
			if daemon == "cut-off" {
				options = cutOffAgent(c, w)
			}
			signal := func(name string) {
				if daemon == "frozen" {
					withAgent(func() { w.Run("systemctl kill --kill-who=main -s " + name + " nodegate") })
				}
			}
			span := 5 * time.Second
			for n := range joinsEach {
				if n > 0 {
					w.Run("rm /etc/cni/net.d/10-old.conflist")
					w.Reset()
					c.DeleteNode(w.Name)
				}
				signal("STOP")
				began, join := time.Now(), c.StartJoin(w, options)
				time.Sleep(rand.N(span))
				if w.Write("/etc/cni/net.d/10-old.conflist", []string{lab.LeftoverCNI, lab.HugeMTU}[n%2]); c.Node(w.Name) == nil {
					before.Add(1)
				} else {
					after.Add(1)
				}
				join.Succeeds()
				lab.Prevents(t, 2*time.Second, "a pod is bound to a node whose CNI does not work", func() bool { return c.Pod(w.Name).Spec.NodeName != "" })
				history := c.History(w.Name)
				for _, event := range history {
					if event.Type == "ADDED" && event.Seen.After(began) {
						span = 2 * event.Seen.Sub(began) // so that about half of the configs come after the Node
					}
				}
				signal("CONT")
			}
			w.InstallCNI()
			c.AwaitPodBound(w.Name)
			nothingOfTheSecondStageIsLeft(t, c, w)
		}
	}
	runScenarios(t, newCluster(t), scenarios)
}
