//go:build long

package chaos

import (
	"flag"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

var soakLength = flag.Duration("soak", 20*time.Minute, "the length of the soak")

// gauges have some slack each, for what is in flight at a scrape.
var gauges = map[string]float64{
	"process_resident_memory_bytes": 1 << 20, "go_memstats_heap_alloc_bytes": 512 << 10, "process_open_fds": 2, "go_goroutines": 4,
}

// soak keeps one daemon released and one in a registration hold, where it samples at its fastest.
func (a *testbed) soak(t *testing.T) {
	c := a.For(t)
	joined, held := c.Boot("soak-released"), c.Boot("soak-held")
	joined.InstallAgent("apiserver: {stableFor: 1s}")
	joined.InstallCNI()
	a.startJoin(joined, func() {}).Succeeds()
	held.InstallAgent("apiserver: {stableFor: 1h}", "hold: {timeout: 24h}")
	a.startJoin(held, func() {})
	held.AwaitPhase("HoldingRegistration")

	hosts, samples := []*lab.Host{joined, held}, map[string][]float64{}
	scrapeFor := func(seconds int) {
		for range seconds {
			time.Sleep(time.Second)
			for _, w := range hosts {
				_, body := w.Scrape("/metrics")
				for line := range strings.Lines(body) {
					name, number, _ := strings.Cut(strings.TrimSpace(line), " ")
					if v, err := strconv.ParseFloat(number, 64); err == nil && (gauges[name] > 0 || name == "process_start_time_seconds") {
						samples[w.Name+" "+name] = append(samples[w.Name+" "+name], v)
					}
				}
			}
		}
	}
	for round, end := 0, time.Now().Add(*soakLength); time.Now().Before(end); round++ {
		for _, w := range hosts {
			w.Break(networkFaults[networkOutages[round%len(networkOutages)]])
			w.Write("/etc/cni/net.d/0-broken.conflist", lab.LeftoverCNI)
			w.Run([]string{churnLinks, "systemctl restart containerd", "touch " + lab.ConfigPath}[round%3])
		}
		scrapeFor(10)
		for _, w := range hosts {
			w.Heal()
			w.Run("rm /etc/cni/net.d/0-broken.conflist")
		}
		scrapeFor(10)
	}

	for _, w := range hosts {
		if starts := samples[w.Name+" process_start_time_seconds"]; len(starts) < 4 || slices.Max(starts)-slices.Min(starts) > 1 {
			t.Fatalf("%s: the daemon has restarted, or was not scraped", w.Name)
		}
		for name, slack := range gauges {
			// The first quarter is warm-up.
			all := samples[w.Name+" "+name]
			quarter := len(all) / 4
			early, late := median(all[quarter:2*quarter]), median(all[3*quarter:])
			t.Logf("%s %s: median %.0f in the second quarter, %.0f in the last; highest %.0f of %d scrapes", w.Name, name, early, late, slices.Max(all), len(all))
			if late > early+slack {
				t.Errorf("%s: %s grows", w.Name, name)
			}
		}
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
