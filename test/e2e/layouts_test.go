package e2e

import (
	"testing"

	"nodegate/test/lab"
)

const dropIns, flagsFile = lab.DropIns, lab.FlagsFile

// slowBinary makes the agent take 4 s to start, as on a small device at boot.
func slowBinary(w *lab.Host) (undo func()) {
	withAgent(func() {
		w.Run(`mv /usr/bin/nodegate /root/; printf '#!/bin/sh\nsleep 4; exec /root/nodegate "$@"\n' >/usr/bin/nodegate; chmod +x /usr/bin/nodegate`)
	})
	return func() { withAgent(func() { w.Run("mv /root/nodegate /usr/bin/") }) }
}

// comesBackAs deletes the Node, starts kubelet again, and returns the ID and the pod capacity that the Node comes back with.
func comesBackAs(t *testing.T, c *lab.Cluster, w *lab.Host, start func()) (id string, pods int64) {
	t.Helper()
	c.DeleteNode(w.Name)
	start()
	lab.Eventually(t, "the Node returns", func() bool { return c.Node(w.Name) != nil })
	node := c.Node(w.Name)
	return node.Spec.ProviderID, node.Status.Capacity.Pods().Value()
}

func TestUnitLayouts(t *testing.T) {
	scenarios := map[string]scenario{}
	for name, l := range lab.Layouts {
		scenarios[name] = func(t *testing.T, c *lab.Cluster, w *lab.Host) {
			l.Apply(w)
			w.InstallAgent(tinyWindow)
			c.Join(w)
			first := c.FirstEvent(w.Name).Object
			equal(t, "the pod capacity at the join", first.Status.Capacity.Pods().Value(), 77)
			id := registeredWithID(t, c, w.Name)
			keeps := func(when string, start func()) {
				t.Helper()
				if got, pods := comesBackAs(t, c, w, start); got != id || pods != 77 {
					t.Fatalf("after %s the Node has the ID %q and room for %d pods", when, got, pods)
				}
			}
			restart := func() { w.Run("systemctl restart kubelet") }

			keeps("a restart", restart)
			undo := slowBinary(w)
			keeps("a slow boot", w.Reboot)
			undo()
			w.Reset()
			equal(t, "the files that have the ID after a reset", w.Run("grep -rls "+id+" /var/lib/kubelet /etc /run/nodegate/kubelet.env || true"), "")
			keeps("another join", func() { c.Join(w) })
			if s, _ := w.Doctor(); s.Because("KubeletUnitUnsupported").Name != "" || s.ProviderID != id {
				t.Fatalf("doctor says %+v", s)
			}

			w.Run("dpkg --purge nodegate")
			if got, pods := comesBackAs(t, c, w, restart); (got != id && got != "") || pods != 77 {
				t.Fatalf("after the removal the Node has the ID %q and room for %d pods", got, pods)
			}
		}
	}
	runScenarios(t, sharedCluster(t), scenarios)
}
