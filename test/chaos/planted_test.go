package chaos

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodegate/test/lab"
)

func at(seconds int64) time.Time { return time.Unix(seconds, 0) }

func version(seen int64, mark corev1.ConditionStatus) lab.NodeEvent {
	e := lab.NodeEvent{Seen: at(seen)}
	e.Object.Labels = map[string]string{theirs: "yes"}
	e.Object.Spec = corev1.NodeSpec{ProviderID: "byoh://n/1", Taints: []corev1.Taint{{Key: theirs}}}
	e.Object.Status.Conditions = []corev1.NodeCondition{{Type: unavailable, Status: mark}, {Type: theirs}}
	return e
}

func goodTrace() trace {
	return trace{
		promisedID: "byoh://n/1", recordedID: "byoh://n/1", mended: at(30),
		starts:   []start{{asked: at(1), letGo: at(14)}, {asked: at(20), letGo: at(20), joined: true}},
		outages:  []span{{"drop", at(5), at(10)}, {"hang", at(19), at(22)}},
		versions: []lab.NodeEvent{version(15, ""), version(16, "True"), version(31, "False")},
	}
}

func TestCheckerFindsPlantedViolations(t *testing.T) {
	excused := goodTrace()
	excused.boundEarly, excused.blind = true, []span{{killDaemon, at(14), at(16)}}
	if found := append(goodTrace().violations(), excused.violations()...); len(found) > 0 {
		t.Fatal(found)
	}
	for want, plant := range map[string]func(*trace){
		`1: the ID was to be "byoh://n/1", and has been ["" `: func(tr *trace) { tr.versions[0].Object.Spec.ProviderID = "" },
		`"byoh://n/2"`: func(tr *trace) {
			tr.audit = []lab.AuditEvent{{Verb: "create", RequestObject: []byte(`{"metadata":{"name":"n"},"spec":{"providerID":"byoh://n/2"}}`)}}
		},
		"2: released 2s after":           func(tr *trace) { tr.starts[0].letGo = at(12) },
		"2: released -2s after":          func(tr *trace) { tr.starts[0].letGo = at(8) },
		"2: the scheduling hold ended":   func(tr *trace) { tr.mended = at(40) },
		"2: a pod was bound":             func(tr *trace) { tr.boundEarly, tr.blind = true, []span{{killDaemon, at(20), at(22)}} },
		"3: a joined kubelet waited":     func(tr *trace) { tr.starts[1].letGo = at(25) },
		"4: the host never joined":       func(tr *trace) { tr.versions = nil },
		"4: the Node is still marked":    func(tr *trace) { tr.versions = tr.versions[:2] },
		"4: the Node was marked 2 times": func(tr *trace) { tr.versions = append(tr.versions, version(32, "True"), version(33, "False")) },
		"5: another party's":             func(tr *trace) { tr.versions[2].Object.Spec.Taints = nil },
		"5: the agent made a patch of":   func(tr *trace) { tr.audit = []lab.AuditEvent{{Verb: "patch", UserAgent: "nodegate"}} },
		"6: a secret":                    func(tr *trace) { tr.output = "bearer " + lab.Token },
	} {
		tr := goodTrace()
		plant(&tr)
		if found := tr.violations(); len(found) != 1 || !strings.Contains(found[0], want) {
			t.Errorf("want %s, found %q", want, found)
		}
	}
}
