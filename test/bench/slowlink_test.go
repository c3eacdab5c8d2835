//go:build long

package bench

import (
	"fmt"
	"testing"
	"time"

	"nodegate/test/lab"
)

func slow(b *testing.B, c *lab.Cluster, _ *lab.Host) {
	const joins, limit = 5, 30 * time.Second
	for i, link := range []lab.Link{{RoundTrip: 600 * time.Millisecond}, {RoundTrip: 300 * time.Millisecond, Loss: 0.05}} {
		w := c.Boot(fmt.Sprint("slow", i))
		w.InstallAgent()
		w.SlowLink(link)
		var held series
		for range joins {
			c.Join(w)
			held = append(held, preStart(w))
			w.Run("systemctl stop kubelet; kubeadm reset --force --skip-phases=preflight")
			c.DeleteNode(w.Name)
		}
		figure(b, fmt.Sprintf("Added to a join at a %s round trip with %.0f%% loss each way", link.RoundTrip, 100*link.Loss), held.String(),
			"the window plus 15s", held.quantile(1) <= limit, "the default config; systemd's times from the start of kubelet's unit to that of its process")
	}
}
