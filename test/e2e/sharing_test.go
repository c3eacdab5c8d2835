package e2e

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"nodegate/test/lab"
)

// These scenarios of TestHolds are about other writers of the Node.

func whatACNIWritesStays(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.LeaveCNIConfig()
	c.CreatePod(w.Name)
	c.Join(w)
	c.AwaitSchedulingHold(w.Name)

	c.Must("PATCH", "/api/v1/nodes/"+w.Name+"/status", calicoIsUp())
	w.Run("systemctl restart nodegate")
	c.PodStaysUnbound(w.Name)
	equal(t, "the phase", w.Status().Phase, "HoldingScheduling")
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
	w.AwaitPhase("Released")
	equal(t, "the condition's reason", c.Condition(w.Name, unavailable).Reason, "CalicoIsUp")
}

// joinOvertaken joins with a leftover CNI config. Just before each of the agent's writes, another party patches the Node's status.
func joinOvertaken(c *lab.Cluster, w *lab.Host, patch func() string) (writes *atomic.Int32) {
	writes = new(atomic.Int32)
	front := c.Front(func(rw http.ResponseWriter, r *http.Request, apiserver http.Handler) {
		if r.Method == http.MethodPatch && r.UserAgent() == "nodegate" {
			c.Call("PATCH", "/api/v1/nodes/"+w.Name+"/status", patch())
			defer writes.Add(1)
		}
		apiserver.ServeHTTP(rw, r)
	})
	w.InstallAgent(tinyWindow)
	w.LeaveCNIConfig()
	c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() { w.BootstrapThrough(front) }}).Succeeds()
	return writes
}

func conditionIsSetOnANodeThatKeepsChanging(_ *testing.T, c *lab.Cluster, w *lab.Host) {
	joinOvertaken(c, w, func() string { return fmt.Sprintf(`{metadata: {annotations: {busy: "%d"}}}`, time.Now().UnixNano()) })
	c.AwaitSchedulingHold(w.Name)
	w.PowerOff() // its other conditions would be tried for ever
}

func conditionGivesWayToACNIThatWritesFirst(t *testing.T, c *lab.Cluster, w *lab.Host) {
	var once sync.Once
	writes := joinOvertaken(c, w, func() (patch string) {
		patch = "{}"
		once.Do(func() { patch = calicoIsUp() })
		return patch
	})
	registeredWithID(t, c, w.Name)
	lab.Eventually(t, "the agent has tried to set the condition", func() bool { return writes.Load() > 0 })
	lab.Throughout(t, 2*time.Second, "the CNI's condition stays", func() bool { return c.Condition(w.Name, unavailable).Reason == "CalicoIsUp" })
}

func calicoIsUp() string {
	now := time.Now().UTC().Format(time.RFC3339)
	return `{status: {conditions: [{type: NetworkUnavailable, status: "False", reason: CalicoIsUp, lastHeartbeatTime: "` + now + `"}]}}`
}
