package chaos

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

const window = 3 * time.Second

// The disruptions, which are over at once.
const (
	killWait         = "kill wait"
	killDaemon       = "kill the daemon"
	restartRuntime   = "restart containerd"
	restartKubelet   = "restart kubelet"
	restartAPIServer = "restart the apiserver"
	moveVIP          = "move the VIP"
	churn            = "churn links"
	powerOff         = "power off"
	stopDaemon       = "stop the daemon"
	upgrade          = "upgrade the package"
	// clearCondition is what a CNI's daemon does once it is up, whichever config is in use.
	clearCondition = "a CNI clears the condition"
	// hangDaemon freezes it until systemd's watchdog acts.
	hangDaemon = "hang the daemon"
)

// These disruptions last for the length of their step.
const (
	freezeDaemon = "freeze the daemon"
	fillDisk     = "fill the disk"
	rename       = "rename the host"
)

var (
	networkOutages = []string{"drop", "hang", "reset", "refuse"}
	apiOutages     = []string{"429", "500"}
	// Those that affect the whole cluster are rarer, since the joins beside this one feel them too.
	disruptions = append(slices.Repeat([]string{
		killWait, killDaemon, restartRuntime, restartKubelet, churn, powerOff, stopDaemon, upgrade, clearCondition, freezeDaemon, fillDisk, rename,
	}, 4), moveVIP, moveVIP, hangDaemon, hangDaemon, restartAPIServer)
)

// step is an outage, a disruption, or a disruption in the middle of an outage.
type step struct {
	rest, length       time.Duration
	outage, disruption string
}

// plan is all that a seed decides.
type plan struct {
	// fronted joins go through a proxy, which fails requests and loses the replies to writes.
	fronted bool
	// slowCNI is a config whose daemon comes late. Otherwise there is a leftover one.
	slowCNI bool
	// layout is one of lab.Layouts, and link is the zero value for a fast one.
	layout string
	link   lab.Link
	// smallDisk gives the agent's directory a file system that can be filled. It is a tmpfs, so that host is never powered off.
	smallDisk bool
	// The steps run from kubelet's start, from the Node's creation, from the moment when CNI works, under the cordon,
	// and from the moment when the operator's check passes.
	held, registered, working, proving, proved []step
}

func newPlan(seed int) plan {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	p := plan{fronted: random.IntN(3) == 0, slowCNI: random.IntN(2) == 0, smallDisk: random.IntN(3) == 0, layout: "deb"}
	if layouts := slices.Sorted(maps.Keys(lab.Layouts)); random.IntN(2) == 0 {
		p.layout = layouts[random.IntN(len(layouts))]
	}
	// TCP's retries hide an outage that ends before a probe's timeout, which grows on a slow link. The daemon's first probe into it may come 1 s late.
	shortest := 3200 * time.Millisecond
	if random.IntN(6) == 0 {
		p.link, shortest = lab.Link{RoundTrip: time.Duration(100+random.IntN(200)) * time.Millisecond, Loss: 0.02 * float64(random.IntN(2))}, 8*time.Second
	}
	outages := networkOutages
	if p.fronted {
		outages = apiOutages
	}
	upTo := func(d time.Duration) time.Duration {
		return time.Duration(random.Int64N(int64(d))).Round(10 * time.Millisecond)
	}
	steps := func(n int, longestRest time.Duration, never ...string) (steps []step) {
		possible := slices.DeleteFunc(slices.Clone(disruptions), func(d string) bool {
			return slices.Contains(never, d) || (d == powerOff && p.smallDisk) || (d == fillDisk && !p.smallDisk)
		})
		for range n {
			s, kind := step{rest: upTo(longestRest), length: shortest + upTo(time.Second)}, random.IntN(3)
			if kind != 1 {
				s.disruption = possible[random.IntN(len(possible))]
			}
			if kind != 0 || (s.disruption == rename && slices.Contains(never, clearCondition)) { // a join that ended under the new name would be another Node's
				s.outage = outages[random.IntN(len(outages))]
			}
			steps = append(steps, s)
		}
		return steps
	}
	// Some rests outlast the window, so that faults also fall between the release and the Node's creation.
	p.held = steps(1+random.IntN(3), window+time.Second, clearCondition)
	p.registered = steps(random.IntN(4), time.Second)
	p.working = steps(random.IntN(2), 50*time.Millisecond)
	p.proving = steps(random.IntN(2), time.Second)
	p.proved = steps(random.IntN(2), time.Second)
	return p
}

func (p plan) String() string {
	text := fmt.Sprintf("fronted: %v; slow CNI: %v; unit: %s; round trip: %s; loss: %v", p.fronted, p.slowCNI, p.layout, p.link.RoundTrip, p.link.Loss)
	for i, steps := range [][]step{p.held, p.registered, p.working, p.proving, p.proved} {
		text += "\n" + []string{"from kubelet's start:", "from the Node's creation:", "once CNI works:", "under the cordon:", "once the check passes:"}[i]
		for _, s := range steps {
			text += fmt.Sprintf(" +%s [%s]", s.rest, strings.Trim(s.outage+", "+s.disruption, ", "))
		}
	}
	return text
}

func TestSeedDecidesThePlan(t *testing.T) {
	if !reflect.DeepEqual(newPlan(7), newPlan(7)) || newPlan(7).String() == newPlan(8).String() {
		t.Fatalf("seed 7 gives\n%s\nand then\n%s\nand seed 8 gives\n%s", newPlan(7), newPlan(7), newPlan(8))
	}
}
