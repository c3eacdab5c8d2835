// Package chaos makes real joins under seeded faults, and checks the invariants on what each join leaves behind.
// The plan, the faults and the checker are separate. Only the runs need the lab, and the build tag "long".
package chaos

import (
	"encoding/json"
	"fmt"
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
	// lag is the longest that a busy host takes from a decision to kubelet's start.
	lag = time.Second
)

type span struct {
	what     string
	from, to time.Time
}

// start is one run of kubelet's unit, as the lab's own drop-ins on either side of the agent's saw it.
type start struct {
	asked, letGo time.Time
	joined       bool
}

// trace is what is known of one join. Nothing in it is the agent's own account, but for the IDs that it printed.
type trace struct {
	promisedID, recordedID string
	starts                 []start
	// During outages the endpoint was not stable. During blind spans the agent could not write to the Node.
	outages, blind []span
	versions       []lab.NodeEvent
	audit          []lab.AuditEvent
	mended         time.Time
	boundEarly     bool
	output         string
}

// violations names each invariant that the join broke, by its number in docs/how-it-works.md.
func (tr trace) violations() (found []string) {
	report := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	if len(tr.versions) == 0 || released(tr.starts).IsZero() {
		return []string{"4: the host never joined"}
	}
	tr.checkID(report)
	tr.checkStarts(report)
	tr.checkMark(report)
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

func (tr trace) checkStarts(report reporter) {
	for _, s := range tr.starts {
		if s.joined && s.letGo.Sub(s.asked) >= window {
			report("3: a joined kubelet waited %s", s.letGo.Sub(s.asked))
		}
		for _, o := range tr.outages {
			if !s.joined && s.letGo.After(o.from.Add(lag)) && s.letGo.Before(o.to.Add(window)) {
				report("2: released %s after the end of: %s", s.letGo.Sub(o.to), o.what)
			}
		}
	}
}

func (tr trace) checkMark(report reporter) {
	var marks int
	var was bool
	for _, version := range tr.versions {
		is := marked(&version.Object)
		if is && !was {
			marks++
		}
		if was && !is && version.Seen.Before(tr.mended) {
			report("2: the scheduling hold ended before CNI worked")
		}
		was = is
	}
	switch {
	case was:
		report("4: the Node is still marked")
	case marks != 1:
		report("4: the Node was marked %d times", marks)
	case tr.boundEarly && !tr.blindAtBirth():
		report("2: a pod was bound before CNI worked")
	}
}

// blindAtBirth reports whether a fault kept the agent from marking the Node in time. A condition cannot prevent that.
func (tr trace) blindAtBirth() bool {
	first := slices.IndexFunc(tr.versions, func(e lab.NodeEvent) bool { return marked(&e.Object) })
	return first >= 0 && slices.ContainsFunc(tr.blind, func(s span) bool {
		return s.to.After(tr.versions[0].Seen) && s.from.Before(tr.versions[first].Seen)
	})
}

func (tr trace) checkOthers(report reporter) {
	last := tr.versions[len(tr.versions)-1].Object
	if last.Labels[theirs] == "" || lab.ConditionOf(&last, theirs).Type == "" ||
		!slices.ContainsFunc(last.Spec.Taints, func(t corev1.Taint) bool { return t.Key == theirs }) {
		report("5: another party's label, taint or condition is gone")
	}
	for _, e := range tr.audit {
		if e.UserAgent == "nodegate" && e.Verb != "get" && e.Verb != "watch" && e.ObjectRef.Subresource != "status" {
			report("5: the agent made a %s of the Node itself", e.Verb)
		}
	}
}

// released is when kubelet was first let go; zero if it has not been.
func released(starts []start) time.Time {
	for _, s := range starts {
		if !s.letGo.IsZero() {
			return s.letGo
		}
	}
	return time.Time{}
}

func marked(node *corev1.Node) bool {
	return lab.ConditionOf(node, unavailable).Status == corev1.ConditionTrue
}
