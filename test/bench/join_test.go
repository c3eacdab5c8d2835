//go:build long

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

// TestFleetJoin counts what a join asks of the apiserver, with and without the second stage. The trial needs a real kubelet,
// so these are real joins, one after another. One host of each of the first two kinds stays on, to show the load at rest.
func TestFleetJoin(t *testing.T) {
	const joins, mostAdded = 3, 30
	c := lab.NewCluster(t)
	var medians []int
	var resting []*lab.Host
	var restBegan time.Time
	for i, variant := range []struct{ name, config string }{
		{"no second stage", noTrial},
		{"the trial", ""},
		{"the trial and a check of a DaemonSet's pod", "checks: {storage: {pod: {namespace: kube-system, selector: app=storage}}}"},
	} {
		var totals []int
		restBegan = time.Now()
		for n := range joins {
			w := c.Boot(fmt.Sprint("join-", i, "-", n))
			w.InstallAgent(ahead(c), variant.config)
			c.PlainDaemonSet("storage", w.Name, false, "busybox touch /ready")
			began := time.Now()
			c.Join(w)
			time.Sleep(5 * time.Second)
			w.InstallCNI()
			w.AwaitPhase("Released")
			time.Sleep(10 * time.Second) // for the Events, and for kubelet to delete the mirror pod
			counts, total := joinRequests(c.First.Audit(), w.Name, began)
			t.Logf("%s: %d requests: %v", variant.name, total, counts)
			totals = append(totals, total)
			if n == 0 && i < 2 {
				resting = append(resting, w)
			} else {
				w.PowerOff()
			}
		}
		slices.Sort(totals)
		medians = append(medians, totals[joins/2])
		t.Logf("%s: a median of %d requests, which is %d more than with no second stage", variant.name, medians[i], medians[i]-medians[0])
		if added := medians[i] - medians[0]; i > 0 && (added <= 0 || added > mostAdded) {
			t.Errorf("%s adds %d requests to a join; want 1 to %d", variant.name, added, mostAdded)
		}
	}

	const rest = 2 * time.Minute
	time.Sleep(rest - time.Since(restBegan))
	audit := c.First.Audit()
	plain, _, _ := load(audit, "system:node:"+resting[0].Name, restBegan)
	requests, writes, watches := load(audit, "system:node:"+resting[1].Name, restBegan)
	t.Logf("at rest for %s: %d requests, %d writes and %d open watch after a trial; %d requests after a join with no second stage",
		time.Since(restBegan).Round(time.Second), requests, writes, watches, plain)
	if requests > plain+1 || writes > 0 || watches != 1 { // one probe may fall on either side of the period's end
		t.Error("the second stage has added to the load at rest")
	}
}

// joinRequests counts the agent's requests for objects, and kubelet's about the trial's pod. A watch counts once.
func joinRequests(audit []lab.AuditEvent, node string, since time.Time) (counts map[string]int, total int) {
	counts = map[string]int{}
	for _, e := range audit {
		ours := e.UserAgent == "nodegate" || strings.HasPrefix(e.ObjectRef.Name, "nodegate-trial-")
		if ours && e.User.Username == "system:node:"+node && e.ObjectRef.Resource != "" && e.RequestReceivedTimestamp.After(since) &&
			(e.Verb != "watch" || e.Stage == "ResponseStarted") {
			program, _, _ := strings.Cut(e.UserAgent, "/")
			counts[strings.TrimSuffix(fmt.Sprintf("%s %s %s/%s", program, e.Verb, e.ObjectRef.Resource, e.ObjectRef.Subresource), "/")]++
			total++
		}
	}
	return counts, total
}
