package chaos

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

// timeline is the trace in order of time. A replay repeats the schedule but not the timing, so a violation prints this.
func (tr trace) timeline() string {
	var lines []string
	add := func(at time.Time, format string, args ...any) {
		if !at.IsZero() {
			lines = append(lines, at.UTC().Format("2006-01-02T15:04:05.000 ")+fmt.Sprintf(format, args...))
		}
	}
	for kind, spans := range map[string][]span{"outage": tr.outages, "cut off": tr.cutOff, "disruption": tr.disruptions} {
		for _, s := range spans {
			if len(tr.starts) > 0 && s.to.After(tr.starts[0].asked) && s.from.Before(tr.cniFixed) {
				add(s.from, "%s begins: %s", kind, s.what)
				add(s.to, "%s ends: %s", kind, s.what)
			}
		}
	}
	for _, s := range tr.starts {
		add(s.asked, "kubelet's unit starts")
		add(s.started, "kubelet starts")
	}
	for _, v := range tr.versions {
		var taints []string
		for _, taint := range v.Object.Spec.Taints {
			taints = append(taints, taint.ToString())
		}
		add(v.Seen, "Node: Ready=%s held=%v %v", lab.ConditionOf(&v.Object, "Ready").Status, held(&v.Object), taints)
	}
	for _, e := range tr.audit {
		if e.UserAgent == "nodegate" {
			add(e.RequestReceivedTimestamp, "the agent's %s: %d", e.Verb, e.ResponseStatus.Code)
		}
	}
	add(tr.cniFixed, "CNI is fixed")
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestTimelineIsInOrder(t *testing.T) {
	text := goodTrace().timeline()
	for _, want := range []string{"01.000 kubelet's unit starts", "10.000 outage ends: drop", "14.000 kubelet starts", "16.000 Node: Ready= held=true", "CNI is fixed"} {
		var found bool
		if _, text, found = strings.Cut(text, want); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", want, goodTrace().timeline())
		}
	}
}
