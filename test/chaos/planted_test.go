package chaos

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodegate/test/lab"
)

func at(seconds int64) time.Time { return time.Unix(seconds, 0) }

func version(seen int64, status corev1.ConditionStatus) lab.NodeEvent {
	e := lab.NodeEvent{Seen: at(seen)}
	e.Object.Labels = map[string]string{theirs: "yes"}
	e.Object.Spec = corev1.NodeSpec{ProviderID: "byoh://n/1", Taints: []corev1.Taint{{Key: theirs}}}
	e.Object.Status.Conditions = []corev1.NodeCondition{{Type: unavailable, Status: status}, {Type: theirs}}
	return e
}

func cleared(seen int64) lab.NodeEvent {
	e := version(seen, "False")
	e.Object.Status.Conditions[0].Reason = clearedByCNI
	return e
}

func cordoned(e lab.NodeEvent) lab.NodeEvent {
	e.Object.Spec.Unschedulable, e.Object.Annotations = true, map[string]string{lab.CordonAnnotation: "why"}
	return e
}

func goodTrace() trace {
	const flag = "--provider-id=byoh://n/1 " + lab.OperatorFlag
	return trace{
		promisedID: "byoh://n/1", recordedID: "byoh://n/1", endpointKnown: at(0), cniFixed: at(30), unlatched: at(31), checkFixed: at(30),
		starts:   []start{{asked: at(1), started: at(14), args: flag}, {asked: at(20), started: at(20), joined: true, args: flag}},
		outages:  []span{{"drop", at(5), at(10)}, {"hang", at(19), at(22)}},
		versions: []lab.NodeEvent{version(15, ""), version(16, "True"), version(31, "False")},
	}
}

func TestCheckerFindsPlantedViolations(t *testing.T) {
	interrupted := goodTrace()
	interrupted.starts = slices.Insert(interrupted.starts, 1, start{asked: at(18), joined: true})
	interrupted.disruptions = []span{{restartKubelet, at(18), at(19)}}
	interrupted.versions = slices.Insert(interrupted.versions, 2, cleared(17), version(24, "True"))
	interrupted.disruptions = append(interrupted.disruptions, span{powerOff, at(22), at(23)})
	if found := slices.Concat(goodTrace().violations(), interrupted.violations()); len(found) > 0 {
		t.Fatal(found)
	}
	for want, plant := range map[string]func(*trace){
		`1: the ID was to be "byoh://n/1", and has been ["" `: func(tr *trace) { tr.versions[0].Object.Spec.ProviderID = "" },
		`"byoh://n/2"`: func(tr *trace) {
			tr.audit = []lab.AuditEvent{{Verb: "create", RequestObject: []byte(`{"metadata":{"name":"n"},"spec":{"providerID":"byoh://n/2"}}`)}}
		},
		"2: released 2s after":              func(tr *trace) { tr.starts[0].started = at(12) },
		"2: released -2s after":             func(tr *trace) { tr.starts[0].started = at(8) },
		"2: released 2s after the endpoint": func(tr *trace) { tr.outages, tr.starts[0].started = nil, at(2) },
		"4: the registration hold went on":  func(tr *trace) { tr.outages, tr.starts[0].started = nil, at(15) },
		"4: the scheduling hold went on":    func(tr *trace) { tr.versions[2].Seen = at(45) },
		"3: a joined kubelet waited 1s":     func(tr *trace) { tr.starts[1].started = at(21) },
		"3: a joined kubelet was never":     func(tr *trace) { tr.starts = slices.Insert(tr.starts, 1, start{asked: at(18), joined: true}) },
		"3: kubelet's last start": func(tr *trace) {
			tr.starts[1].started, tr.disruptions = time.Time{}, []span{{restartKubelet, at(20), at(21)}}
		},
		"1: kubelet was started without":          func(tr *trace) { tr.starts[1].args = "--v=2" },
		"2: the scheduling hold ended":            func(tr *trace) { tr.cniFixed = at(40) },
		"2: a pod was bound":                      func(tr *trace) { tr.boundEarly, tr.cutOff = true, []span{{killDaemon, at(14), at(16)}} },
		"3: a joined kubelet waited 5s":           func(tr *trace) { tr.starts[1].started = at(25) },
		"4: the host never joined":                func(tr *trace) { tr.versions = nil },
		"4: the Node is still NetworkUnavailable": func(tr *trace) { tr.versions = tr.versions[:2] },
		"2: the Node never became":                func(tr *trace) { tr.versions = tr.versions[:1] },
		"5: the agent wrote over":                 func(tr *trace) { tr.versions = slices.Insert(tr.versions, 2, cleared(17), version(24, "True")) },
		"5: kubelet was started without the":      func(tr *trace) { tr.starts[1].args = "--provider-id=byoh://n/1" },
		"4: the latch stayed for 15s":             func(tr *trace) { tr.unlatched = at(45) },
		"4: the hold has left":                    func(tr *trace) { tr.leftBehind = "latch.env" },
		"2: the Node was Ready": func(tr *trace) {
			tr.versions[1].Object.Status.Conditions[1] = corev1.NodeCondition{Type: "Ready", Status: "True"}
		},
		"4: the Node became NetworkUnavailable again": func(tr *trace) { tr.versions = append(tr.versions, version(32, "True"), version(33, "False")) },
		"2: the cordon went before":                   func(tr *trace) { tr.versions[1], tr.checkFixed = cordoned(tr.versions[1]), at(40) },
		"4: the cordon stayed for 30s": func(tr *trace) {
			tr.versions = append(tr.versions, cordoned(version(32, "False")), version(60, "False"))
		},
		"4: the Node was cordoned again": func(tr *trace) {
			tr.versions[1] = cordoned(tr.versions[1])
			tr.versions = append(tr.versions, cordoned(version(32, "False")))
		},
		"5: another party's":           func(tr *trace) { tr.versions[2].Object.Spec.Taints = nil },
		"5: the agent made a patch of": func(tr *trace) { tr.audit = []lab.AuditEvent{{Verb: "patch", UserAgent: "nodegate"}} },
		"5: the agent made a patch of the Node": func(tr *trace) {
			tr.audit = []lab.AuditEvent{{Verb: "patch", UserAgent: "nodegate", RequestObject: []byte(`{"spec":{"taints":null}}`)}}
			tr.audit[0].ResponseStatus.Code = 500
		},
		"6: a secret": func(tr *trace) { tr.output = "bearer " + lab.Token },
	} {
		tr := goodTrace()
		plant(&tr)
		if found := tr.violations(); len(found) != 1 || !strings.Contains(found[0], want) {
			t.Errorf("want %s, found %q", want, found)
		}
	}
}
