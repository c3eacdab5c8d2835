package node

import (
	"encoding/json"
	"testing"

	"nodegate/internal/gate"
	"nodegate/internal/kube"
)

func TestWhoseCordonItIs(t *testing.T) {
	const note, cordoned = `"annotations":{"nodegate/cordoned":"why"}`, `"spec":{"unschedulable":true}`
	setBy := func(manager string) string {
		return `"managedFields":[{"manager":"kubelet","fieldsV1":{"f:spec":{"f:providerID":{}}}},{"manager":"` + manager + `","fieldsV1":{"f:spec":{"f:unschedulable":{}}}}]`
	}
	for text, want := range map[string]gate.CordonState{
		`{}`:                 gate.NoCordon,
		`{` + cordoned + `}`: gate.OthersCordon,
		`{"metadata":{` + setBy("nodegate") + `},` + cordoned + `}`:                                                   gate.OthersCordon,
		`{"metadata":{` + note + `,` + setBy("nodegate") + `},` + cordoned + `}`:                                      gate.OwnCordon,
		`{"spec":{"taints":[{"key":"node.kubernetes.io/out-of-service"}]}}`:                                           gate.OthersCordon,
		`{"metadata":{` + note + `}}`:                                                                                 gate.CordonTakenOver,
		`{"metadata":{` + note + `,` + setBy("kubectl") + `},` + cordoned + `}`:                                       gate.CordonTakenOver,
		`{"metadata":{` + note + `,"deletionTimestamp":"2026-01-01T00:00:00Z"},` + cordoned + `}`:                     gate.CordonTakenOver,
		`{"metadata":{` + note + `},"spec":{"unschedulable":true,"taints":[{"key":"karpenter.sh/disrupted"}]}}`:       gate.CordonTakenOver,
		`{"metadata":{` + note + `},"spec":{"unschedulable":true,"taints":[{"key":"node.kubernetes.io/not-ready"}]}}`: gate.OwnCordon,
	} {
		var node kube.Node
		if err := json.Unmarshal([]byte(text), &node); err != nil || CordonOf(&node) != want {
			t.Errorf("%s: %d, %v; want %d", text, CordonOf(&node), err, want)
		}
	}
}
