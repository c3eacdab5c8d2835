//go:build long

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

// BenchmarkIdle has a worker that Cluster API has joined, with the daemon that saw it through that.
// The management cluster is the workload cluster, at another address and with another user.
func BenchmarkIdle(b *testing.B) {
	const period = 10 * time.Minute
	if why := lab.Unavailable(); why != "" {
		b.Skip(why)
	}
	c := lab.NewCluster(b)
	m := c.Manage("https://" + c.First.IP + ":6443")
	w := m.BootPooled("idle", lab.PoolOptions{})
	w.InstallPackage()
	m.Claim(w, "idle", lab.MachineOptions{})
	m.AwaitRunning("idle")
	w.InstallCNI()
	m.AwaitReport(w, "Released", "OK")
	time.Sleep(80 * time.Second) // the connections of the hold have closed by then
	// Besides the agent, kubelet and BYOH's host agent talk to an apiserver, on connections that last.
	w.Run(`others=$(ss -tnpH dport = :6443 | awk '!/"nodegate"/ { sub(/.*:/, "", $4); printf "%s,", $4 }')
		nft "table inet count {
			counter agent {}
			chain in { type filter hook input priority 0; tcp sport 6443 tcp dport != { $others } counter name agent; }
			chain out { type filter hook output priority 0; tcp dport 6443 tcp sport != { $others } counter name agent; }
		}"`)
	proc := w.Path("/proc/" + w.Run("systemctl show -P MainPID nodegate"))
	cpu := func() (total time.Duration) {
		threads, _ := filepath.Glob(proc + "/task/*/schedstat")
		for _, thread := range threads {
			content, _ := os.ReadFile(thread)
			nanos, _ := strconv.ParseInt(strings.Fields(string(content))[0], 10, 64)
			total += time.Duration(nanos)
		}
		return total
	}
	began, before := time.Now(), cpu()
	var resident float64
	for range period / (30 * time.Second) {
		time.Sleep(30 * time.Second)
		resident = w.Metric("process_resident_memory_bytes") / (1 << 20)
	}
	share := 100 * float64(cpu()-before) / float64(time.Since(began))
	bytes, err := strconv.ParseFloat(w.Run(`nft list counter inet count agent | awk '/bytes/ { print $4 }'`), 64)
	if err != nil {
		b.Fatal(err)
	}

	const method = "a released worker with Cluster API on, for ten minutes, scraped every 30 s; "
	figure(b, "Resident memory when released", fmt.Sprintf("%.1f MiB (%s)", resident, strings.Join(strings.Fields(w.Run("grep -E '^(Rss[AF]|VmHWM)' /proc/"+filepath.Base(proc)+"/status")), " ")),
		"25 MiB, aiming at 18", resident > 0 && resident <= 25, method+"process_resident_memory_bytes at the last scrape. VmHWM is the peak since the daemon's start")
	figure(b, "Idle CPU", fmt.Sprintf("%.3f%% of a core", share), "0.1%", share <= 0.1, method+"the run time of all its threads")

	perMinute := bytes / 1000 / period.Minutes()
	figure(b, "Idle traffic with both clusters", fmt.Sprintf("%.1f kB a minute", perMinute), "30 kB a minute", perMinute > 0 && perMinute <= 30,
		method+"IP bytes in both directions on port 6443, less the connections of kubelet and the host agent")

	audit := c.First.Audit()
	for cluster, user := range map[string]string{"workload": "system:node:" + w.Name, "management": "byoh:host:" + w.Name} {
		requests, writes, watches := load(audit, user, began)
		rate := float64(requests) / period.Minutes()
		heartbeats := map[string]int{"management": int(period / (5 * time.Minute))}[cluster]
		figure(b, "Idle load on the "+cluster+" cluster", fmt.Sprintf("%.1f requests a minute, %d writes, %d open watch", rate, writes, watches),
			fmt.Sprintf("4 a minute, %d writes, one watch", heartbeats), rate <= 4 && writes <= heartbeats && watches == 1, method+"the apiserver's audit log")
	}
}

// load counts what the agent has asked as that user since a time, and the watches that it has open.
func load(audit []lab.AuditEvent, user string, since time.Time) (requests, writes, watches int) {
	for _, e := range audit {
		if e.UserAgent != "nodegate" || e.User.Username != user {
			continue
		}
		if e.Verb == "watch" && e.Stage != "ResponseStarted" {
			watches--
			continue
		} else if e.Verb == "watch" {
			watches++
		}
		if e.RequestReceivedTimestamp.After(since) {
			if requests++; e.Writes() {
				writes++
			}
		}
	}
	return requests, writes, watches
}
