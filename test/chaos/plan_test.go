package chaos

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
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
)

var (
	networkOutages = []string{"drop", "hang", "reset", "refuse"}
	apiOutages     = []string{"429", "500"}
	// Those that affect the whole cluster are rarer, since the joins beside this one feel them too.
	disruptions = append(slices.Repeat([]string{killWait, killDaemon, restartRuntime, restartKubelet, churn, powerOff}, 4),
		moveVIP, moveVIP, restartAPIServer)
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
	// The steps run from kubelet's start, from the Node's creation, and from the moment when CNI works.
	held, registered, working []step
}

func newPlan(seed int) plan {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	p := plan{fronted: random.IntN(3) == 0, slowCNI: random.IntN(2) == 0}
	outages := networkOutages
	if p.fronted {
		outages = apiOutages
	}
	upTo := func(d time.Duration) time.Duration {
		return time.Duration(random.Int64N(int64(d))).Round(10 * time.Millisecond)
	}
	steps := func(n int, longestRest time.Duration) (steps []step) {
		for range n {
			s, kind := step{rest: upTo(longestRest)}, random.IntN(3)
			if kind != 0 { // longer than the probe's timeout, or TCP's retries could hide it
				s.outage, s.length = outages[random.IntN(len(outages))], 2200*time.Millisecond+upTo(time.Second)
			}
			if kind != 1 {
				s.disruption = disruptions[random.IntN(len(disruptions))]
			}
			steps = append(steps, s)
		}
		return steps
	}
	// Some rests outlast the window, so that faults also fall between the release and the Node's creation.
	p.held = steps(1+random.IntN(3), window+time.Second)
	p.registered = steps(random.IntN(3), time.Second)
	p.working = steps(random.IntN(2), 50*time.Millisecond)
	return p
}

func (p plan) String() string {
	text := fmt.Sprintf("fronted: %v; slow CNI: %v", p.fronted, p.slowCNI)
	for i, steps := range [][]step{p.held, p.registered, p.working} {
		text += "\n" + []string{"from kubelet's start:", "from the Node's creation:", "once CNI works:"}[i]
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
