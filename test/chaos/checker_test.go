// Package chaos makes real joins under seeded faults, and checks the invariants on what each join leaves behind.
// The plan, the faults and the checker are separate. Only the runs need the lab, and the build tag "long".
package chaos

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodegate/test/lab"
)

const (
	unavailable = "NetworkUnavailable"
	// theirs names the label, taint and condition that belong to another party.
	theirs = "theirs"
	// clearedByCNI is the reason with which another party sets the condition to False.
	clearedByCNI = "FlannelIsUp"
	// lag is the longest that a busy host takes from a decision to kubelet's start.
	lag = time.Second
	// slack is how long a hold may outlast its window on a host that shares two cores with a whole cluster.
	slack = 10 * time.Second
	// kubeletRetries is the longest that kubelet waits before it tries a pod again.
	kubeletRetries = 15 * time.Second
)

type span struct {
	what     string
	from, to time.Time
}

// start is one run of kubelet's unit. A drop-in ahead of the agent's logs asked, and a wrapper around kubelet logs the rest.
type start struct {
	asked, started time.Time
	joined         bool
	args           string
}

// trace is what is known of one join. Nothing in it is the agent's own account, but for the IDs that it printed.
type trace struct {
	promisedID, recordedID string
	starts                 []start
	// endpointKnown is when kubelet's bootstrap kubeconfig was written. No window can have begun before that.
	endpointKnown time.Time
	// During outages the endpoint was not stable, and during cutOff the agent could not write to the Node.
	// disruptions are the other faults. A power-off lasts until the host has booted.
	outages, cutOff, disruptions []span
	versions                     []lab.NodeEvent
	audit                        []lab.AuditEvent
	// unlatched is when the latch was first seen to be gone, and leftBehind what is there of it at the end.
	// checkFixed is when the operator's check began to pass.
	cniFixed, unlatched, checkFixed time.Time
	boundEarly                      bool
	output, leftBehind              string
}

// violations names each invariant that the join broke, by its number in docs/how-it-works.md.
func (tr trace) violations() (found []string) {
	report := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	if len(tr.versions) == 0 || released(tr.starts).IsZero() {
		return []string{"4: the host never joined"}
	}
	tr.checkID(report)
	tr.checkRegistrationHold(report)
	tr.checkJoinedStarts(report)
	tr.checkSchedulingHold(report)
	tr.checkLatch(report)
	tr.checkCordon(report)
	tr.checkOthers(report)
	if strings.Contains(tr.output, lab.Token) || strings.Contains(tr.output, "PRIVATE KEY") {
		report("6: a secret is in the output")
	}
	return found
}

type reporter func(format string, args ...any)

func (tr trace) checkID(report reporter) {
	ids := []string{tr.recordedID}
	for _, version := range tr.versions {
		ids = append(ids, version.Object.Spec.ProviderID)
	}
	for _, e := range tr.audit {
		var node corev1.Node
		if e.Verb == "create" && json.Unmarshal(e.RequestObject, &node) == nil && node.Name != "" {
			ids = append(ids, node.Spec.ProviderID)
		}
	}
	slices.Sort(ids)
	if ids = slices.Compact(ids); len(ids) > 1 || ids[0] != tr.promisedID || !strings.HasPrefix(ids[0], "byoh://") {
		report("1: the ID was to be %q, and has been %q", tr.promisedID, ids)
	}
}

func (tr trace) checkRegistrationHold(report reporter) {
	for _, s := range tr.starts {
		if s.joined || s.started.IsZero() {
			continue
		}
		if known := s.started.Sub(tr.endpointKnown); known < window {
			report("2: released %s after the endpoint was first known", known)
		}
		for _, o := range tr.outages {
			if s.started.After(o.from.Add(lag)) && s.started.Before(o.to.Add(window)) {
				report("2: released %s after the end of: %s", s.started.Sub(o.to), o.what)
			}
		}
	}
	if quiet := tr.longestWithoutFault(tr.starts[0].asked, released(tr.starts)); quiet > window+slack {
		report("4: the registration hold went on for %s with no fault", quiet)
	}
}

// checkJoinedStarts accepts only the host's own power-off or boot, or another restart, as the cause of a late or missing start.
func (tr trace) checkJoinedStarts(report reporter) {
	for _, s := range tr.starts {
		interruptedBy := func(what string) bool {
			return slices.ContainsFunc(tr.disruptions, func(d span) bool {
				return d.what == what && d.from.Before(s.asked.Add(lag)) && d.to.After(s.asked)
			})
		}
		switch waited := s.started.Sub(s.asked); {
		case !s.started.IsZero() && !slices.Contains(strings.Fields(s.args), "--provider-id="+tr.promisedID):
			report("1: kubelet was started without its ID: %s", s.args)
		case !s.started.IsZero() && !slices.Contains(strings.Fields(s.args), lab.OperatorFlag):
			report("5: kubelet was started without the operator's flag: %s", s.args)
		case s.joined && s.started.IsZero() && !interruptedBy(powerOff) && !interruptedBy(restartKubelet):
			report("3: a joined kubelet was never started")
		case s.joined && (waited >= window || (waited >= lag && !interruptedBy(powerOff))):
			report("3: a joined kubelet waited %s", waited)
		}
	}
	if last := tr.starts[len(tr.starts)-1]; last.started.IsZero() {
		report("3: kubelet's last start never ended")
	}
}

// longestWithoutFault is the longest stretch between two times in which no fault was under way.
func (tr trace) longestWithoutFault(from, to time.Time) (longest time.Duration) {
	faults := slices.Concat(tr.outages, tr.cutOff, tr.disruptions, []span{{from: to, to: to}})
	slices.SortFunc(faults, func(a, b span) int { return a.from.Compare(b.from) })
	for _, fault := range faults {
		if fault.from.After(to) {
			break
		}
		longest = max(longest, fault.from.Sub(from))
		if fault.to.After(from) {
			from = fault.to
		}
	}
	return longest
}

// checkSchedulingHold has the condition set once. What a CNI writes there stands until the host's next boot.
func (tr trace) checkSchedulingHold(report reporter) {
	var was, everSet bool
	var cleared time.Time
	for _, version := range tr.versions {
		is, byCNI := held(&version.Object), lab.ConditionOf(&version.Object, unavailable).Reason == clearedByCNI
		rebooted := slices.ContainsFunc(tr.disruptions, func(d span) bool { return d.what == powerOff && d.from.After(cleared) && d.from.Before(version.Seen) })
		switch quiet := tr.longestWithoutFault(tr.cniFixed, version.Seen); {
		case byCNI && cleared.IsZero():
			cleared = version.Seen
		case is && !was && !cleared.IsZero() && !rebooted:
			report("5: the agent wrote over a CNI's condition")
		case is && !was && everSet && cleared.IsZero():
			report("4: the Node became NetworkUnavailable again")
		case was && !is && version.Seen.Before(tr.cniFixed):
			report("2: the scheduling hold ended before CNI worked")
		case was && !is && quiet > slack:
			report("4: the scheduling hold went on for %s with CNI working and no fault", quiet)
		}
		if was, everSet = is, everSet || is || byCNI; is {
			cleared = time.Time{}
		}
	}
	cordonedInstead := slices.ContainsFunc(tr.versions, func(v lab.NodeEvent) bool { return v.Seen.Before(tr.cniFixed) && lab.CordonedByAgent(&v.Object) })
	switch {
	case was:
		report("4: the Node is still NetworkUnavailable")
	case !everSet && !cordonedInstead:
		report("2: the Node never became NetworkUnavailable")
	case tr.boundEarly:
		report("2: a pod was bound before the node had proved itself")
	}
}

// checkCordon allows the trial a retry of kubelet's, since a fault may have met the trial's pod.
func (tr trace) checkCordon(report reporter) {
	var was, everSet bool
	for _, version := range tr.versions {
		is := lab.CordonedByAgent(&version.Object)
		switch quiet := tr.longestWithoutFault(tr.checkFixed, version.Seen); {
		case is && !was && everSet:
			report("4: the Node was cordoned again")
		case was && !is && version.Seen.Before(tr.checkFixed):
			report("2: the cordon went before the check passed")
		case was && !is && quiet > slack+kubeletRetries:
			report("4: the cordon stayed for %s with no fault", quiet)
		}
		was, everSet = is, everSet || is
	}
}

func (tr trace) checkLatch(report reporter) {
	if slices.ContainsFunc(tr.versions, func(v lab.NodeEvent) bool {
		return v.Seen.Before(tr.cniFixed) && lab.ConditionOf(&v.Object, "Ready").Status == corev1.ConditionTrue && !lab.CordonedByAgent(&v.Object)
	}) {
		report("2: the Node was Ready and not cordoned before CNI worked")
	}
	if quiet := tr.longestWithoutFault(tr.cniFixed, tr.unlatched); quiet > slack {
		report("4: the latch stayed for %s with CNI working and no fault", quiet)
	}
	if tr.leftBehind != "" {
		report("4: the hold has left %s", tr.leftBehind)
	}
}

var onlyCordons = regexp.MustCompile(`^\{"metadata":\{"resourceVersion":"\d+","annotations":\{"nodegate/cordoned":(null|"[^"]*")\}\}(,"spec":\{"unschedulable":\w+\})?\}$`)

func (tr trace) checkOthers(report reporter) {
	last := tr.versions[len(tr.versions)-1].Object
	if last.Labels[theirs] == "" || lab.ConditionOf(&last, theirs).Type == "" ||
		!slices.ContainsFunc(last.Spec.Taints, func(t corev1.Taint) bool { return t.Key == theirs }) {
		report("5: another party's label, taint or condition is gone")
	}
	for _, e := range tr.audit {
		// If a connection ends before a patch's body has arrived, the apiserver records an error and no body.
		cutShort := e.Verb == "patch" && len(e.RequestObject) == 0 && e.ResponseStatus.Code == http.StatusInternalServerError
		if e.UserAgent == "nodegate" && e.Writes() && e.ObjectRef.Subresource != "status" && !cutShort && !onlyCordons.Match(e.RequestObject) {
			report("5: the agent made a %s of the Node itself", e.Verb)
		}
	}
}

// released is when kubelet was first started; zero if it has not been.
func released(starts []start) time.Time {
	for _, s := range starts {
		if !s.started.IsZero() {
			return s.started
		}
	}
	return time.Time{}
}

func held(node *corev1.Node) bool {
	return lab.ConditionOf(node, unavailable).Status == corev1.ConditionTrue
}
