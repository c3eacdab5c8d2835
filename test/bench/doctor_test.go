//go:build long

package bench

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

// BenchmarkDoctor has a node whose 250 pods all fail, and keep kubelet's log full.
func BenchmarkDoctor(b *testing.B) {
	const pods, runs, limit = 250, 5, 15 * time.Second
	c := lab.NewCluster(b)
	w := c.Boot("full")
	w.InstallAgent("apiserver: {stableFor: 1s}")
	w.InstallCNI()
	c.Join(w)
	w.AwaitPhase("Released")
	w.Run(`sed -i /resolvConf/d /var/lib/kubelet/config.yaml; printf 'maxPods: 260\nresolvConf: /run/absent\n' >>/var/lib/kubelet/config.yaml; systemctl restart kubelet`)
	lab.Eventually(b, "the Node takes the pods", func() bool { return c.Node(w.Name).Status.Allocatable.Pods().Value() > pods })
	for i := range pods {
		c.Must(http.MethodPost, "/api/v1/namespaces/default/pods", fmt.Sprintf(
			"{metadata: {name: pod-%d}, spec: {nodeName: %s, automountServiceAccountToken: false, containers: [{name: main, image: %q}]}}", i, w.Name, lab.PodImage))
	}
	lab.Eventually(b, "each pod has failed often", func() bool { return strings.Count(w.Journal("kubelet"), "Error syncing pod") > 6*pods })
	var slowest time.Duration
	for range runs {
		began := time.Now()
		out, _ := w.Try("nodegate doctor")
		slowest = max(slowest, time.Since(began))
		if !strings.Contains(out, fmt.Sprintf("(and %d more like it)", pods-1)) {
			b.Fatalf("doctor does not list every pod:\n%s", out)
		}
	}
	c.AwaitCondition(w.Name, "NodegateCNIReady", "False")
	b.Logf("doctor took at most %s in %d runs, with %s lines of log; the daemon's peak is %s", slowest.Round(10*time.Millisecond), runs,
		w.Run("journalctl -q -u kubelet | wc -l"), w.Run("grep VmHWM /proc/$(systemctl show -P MainPID nodegate)/status"))
	if slowest > limit {
		b.Errorf("that is more than %s", limit)
	}
}
