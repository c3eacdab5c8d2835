package providerid

import (
	"strings"
	"testing"

	"nodegate/internal/check"
	"nodegate/internal/providerid/provider"
	"nodegate/internal/providerid/record"
	"nodegate/test/fixture"
)

func TestOnlyAnIDThatTheAgentGaveIsHandedOn(t *testing.T) {
	for stored, handed := range map[record.Record]bool{
		{ProviderID: "acme://1", Source: "static", Join: "j"}:      true,
		{ProviderID: "byoh://n/1", Source: sourceNode, Join: "j"}:  true,
		{ProviderID: "byoh://n/1", Source: sourceNode}:             false,
		{ProviderID: "acme://1", Source: sourceNode, Join: "j"}:    false,
		{ProviderID: "acme://1", Source: sourceKubelet, Join: "j"}: false,
	} {
		r, store := Resolver{Facts: Facts{NodeName: "n"}, Root: fixture.Tree(t, nil)}, record.Disk(t.TempDir())
		stored.NodeName = "n"
		if _, err := store.Commit(stored); err != nil {
			t.Fatal(err)
		}
		if id, known := r.Recorded(store); (id != "") != handed || !known {
			t.Errorf("%+v: kubelet gets %q", stored, id)
		}
		// Another party may replace an ID of its own, but not the agent's.
		if got := r.Audit(store, new("acme://2")); (got.Check.Reason == check.IDMismatch) != handed {
			t.Errorf("%+v: %s", stored, got.Check)
		}
	}
}

func TestIDStaysTheAgentsWhenItsRecordIsLost(t *testing.T) {
	r := Resolver{Facts: Facts{NodeName: "n", HandedID: "acme://1"}, Root: fixture.Tree(t, nil), Settings: provider.Settings{Name: provider.None}}
	if got := r.Audit(record.Disk(t.TempDir()), new("acme://1")).Record; !gave(got) {
		t.Errorf("%+v", got)
	}
}

func TestMetal3sOldFormIsWarnedOf(t *testing.T) {
	r := Resolver{Facts: Facts{NodeName: "n"}, Root: fixture.Tree(t, nil), Settings: provider.Settings{Name: "metal3", Value: "metal3://421a2b3c-4d5e-6f70-8192-a3b4c5d6e7f8"}}
	if got := r.Resolve(t.Context(), record.Disk(t.TempDir())).Check; !got.Warning || !strings.Contains(got.Message, "v1.14") {
		t.Error(got)
	}
}

func TestFileThatHoldsNoIDIsNotQuoted(t *testing.T) {
	r := Resolver{Facts: Facts{NodeName: "n"}, Root: fixture.Tree(t, map[string]string{"/id": "SECRET"}), Settings: provider.Settings{Name: "static", File: "/id"}}
	if got := r.Resolve(t.Context(), record.Disk(t.TempDir())).Check; got.Reason != check.IDMalformed || strings.Contains(got.Message, "SECRET") {
		t.Error(got)
	}
}
