//go:build long

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

// tenChecks run at their default interval. The URL is kubelet's own.
const tenChecks = `checks:
  clock:    {timeSynced: true, holds: nothing}
  run:      {mount: /run}
  proc:     {mount: /proc}
  cri:      {unit: containerd}
  journal:  {unit: systemd-journald}
  hosts:    {file: /etc/hosts}
  passwd:   {file: /etc/passwd}
  healthz:  {url: "http://127.0.0.1:10248/healthz"}
  script:   {command: [/bin/true]}
  cpu:      {resource: cpu}`

// daemon is the directory of a host's daemon under /proc.
type daemon string

func daemonOf(w *lab.Host) daemon {
	return daemon(w.Path("/proc/" + w.Run("systemctl show -P MainPID nodegate")))
}

func (d daemon) cpu() (total time.Duration) {
	threads, _ := filepath.Glob(string(d) + "/task/*/schedstat")
	for _, thread := range threads {
		content, _ := os.ReadFile(thread)
		nanos, _ := strconv.ParseInt(strings.Fields(string(content))[0], 10, 64)
		total += time.Duration(nanos)
	}
	return total
}

// memory is in MiB.
func (d daemon) memory(b *testing.B, field string) float64 {
	status, err := os.ReadFile(string(d) + "/status")
	_, rest, _ := strings.Cut(string(status), field+":")
	var kiB float64
	if _, scanErr := fmt.Sscan(rest, &kiB); scanErr != nil {
		b.Fatal(err, scanErr)
	}
	return kiB / 1024
}

// BenchmarkIdle has two workers that Cluster API has joined, each with the daemon that saw it through that.
// The management cluster is the workload cluster, at another address and with another user.
func BenchmarkIdle(b *testing.B) {
	const period, scrape = 10 * time.Minute, 30 * time.Second
	c := lab.NewCluster(b)
	m := c.Manage("https://" + c.First.IP + ":6443")
	w, checked := m.BootPooled("idle", lab.PoolOptions{}), m.BootPooled("checked", lab.PoolOptions{})
	hosts := []*lab.Host{w, checked}
	checked.Write("/etc/nodegate/config.d/checks.yaml", tenChecks)
	for _, h := range hosts {
		h.InstallPackage()
		m.Claim(h, h.Name, lab.MachineOptions{})
		m.AwaitRunning(h.Name)
		h.InstallCNI()
		lab.Eventually(b, h.Name+" is released", func() bool { return strings.HasPrefix(m.Ready(h).Message, "Released") })
	}
	time.Sleep(80 * time.Second) // the connections of the hold have closed by then
	// Besides the agent, kubelet and BYOH's host agent talk to an apiserver, on connections that last.
	w.Run(`others=$(ss -tnpH dport = :6443 | awk '!/"nodegate"/ { sub(/.*:/, "", $4); printf "%s,", $4 }')
		nft "table inet count {
			counter agent {}
			chain in { type filter hook input priority 0; tcp sport 6443 tcp dport != { $others } counter name agent; }
			chain out { type filter hook output priority 0; tcp dport 6443 tcp sport != { $others } counter name agent; }
		}"`)
	daemons := []daemon{daemonOf(w), daemonOf(checked)}
	began, before := time.Now(), []time.Duration{daemons[0].cpu(), daemons[1].cpu()}
	own := make([][]float64, len(hosts))
	for range period / scrape {
		time.Sleep(scrape)
		for i, h := range hosts {
			if h.Metric(`nodegate_phase{phase="Released"}`) != 1 {
				b.Fatalf("%s is not released, or cannot be scraped", h.Name)
			}
			own[i] = append(own[i], daemons[i].memory(b, "RssAnon"))
		}
	}
	bytes, err := strconv.ParseFloat(w.Run(`nft list counter inet count agent | awk '/bytes/ { print $4 }'`), 64)
	if err != nil {
		b.Fatal(err)
	}

	const method = "a released worker with Cluster API on, for ten minutes, scraped every 30 s; "
	for i, with := range []string{"", ", with ten checks"} {
		d, hasTargets := daemons[i], i == 0
		weigh := func(name, result, target string, reached bool, how string) {
			if !hasTargets {
				target, reached = "none", true
			}
			figure(b, name+with, result, target, reached, method+how)
		}
		last, resident := own[i][len(own[i])-1], d.memory(b, "VmRSS")
		share := 100 * float64(d.cpu()-before[i]) / float64(time.Since(began))
		weigh("Memory of its own", fmt.Sprintf("%.2f MiB (from %.2f to %.2f at each scrape)", last, slices.Min(own[i]), slices.Max(own[i])),
			"6 MiB", last <= 6, "RssAnon just after the last scrape")
		weigh("Resident memory", fmt.Sprintf("%.1f MiB (at most %.1f since its start)", resident, d.memory(b, "VmHWM")), "27 MiB", resident <= 27, "VmRSS and VmHWM")
		weigh("Idle CPU", fmt.Sprintf("%.3f%% of a core", share), "0.1%", share <= 0.1, "the run time of all its threads")
	}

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
