package identity

import (
	"strings"
	"testing"

	"nodegate/internal/check"
	"nodegate/internal/register/provider"
	"nodegate/internal/register/record"
	"nodegate/test/fixture"
)

func resolver(t *testing.T, machine string) Resolver {
	root := fixture.Tree(t, map[string]string{"/etc/machine-id": strings.Repeat(machine, 32)})
	return Resolver{Root: root, Settings: provider.Settings{Name: provider.BYOH}, NodeName: "n", Join: "first"}
}

func commit(t *testing.T, c Resolver, store record.Store) string {
	t.Helper()
	r, err := store.Commit(c.Resolve(t.Context(), store).Record)
	if err != nil {
		t.Fatal(err)
	}
	return r.ProviderID
}

func TestExistingNode(t *testing.T) {
	c := resolver(t, "a")
	own := c.Resolve(t.Context(), record.Disk(t.TempDir()))
	ours := own.Record.ProviderID
	for nodeID, want := range map[string]struct {
		reason check.Reason
		id     string
	}{
		ours: {check.OK, ours}, "": {check.NodeHasNoID, ours}, "byoh://n/x7k2p9": {check.IDAdopted, "byoh://n/x7k2p9"},
		"byoh://nn/x7k2p9": {check.IDConflict, ours}, "byoh://n/a b": {check.IDConflict, ours}, "aws:///z/i-1": {check.IDConflict, ours},
	} {
		got := c.Against(own, nodeID)
		if got.Check.Reason != want.reason || got.Record.ProviderID != want.id || got.Check.OK == (want.reason == check.IDConflict) {
			t.Errorf("against %q: %+v", nodeID, got)
		}
	}
}

func TestRecordStandsUntilTheNextJoin(t *testing.T) {
	c, store := resolver(t, "a"), record.Disk(t.TempDir())
	id := commit(t, c, store)
	c.Settings = provider.Settings{Name: "static", Value: "acme://new"}
	if got := commit(t, c, store); got != id {
		t.Errorf("a change of config changed the ID to %s", got)
	}
	if c.Join = "second"; commit(t, c, store) != "acme://new" {
		t.Error("the next join kept the old ID")
	}
}

func TestCopyNeverTakesTheOriginalsID(t *testing.T) {
	for _, settings := range []provider.Settings{{Name: provider.BYOH}, {Name: "static", Value: "acme://7"}} {
		original, clone, store := resolver(t, "a"), resolver(t, "b"), record.Disk(t.TempDir())
		original.Settings, clone.Settings = settings, settings
		id := commit(t, original, store)
		if got := clone.Recorded(store); got != "" {
			t.Errorf("%s: the joined copy's kubelet is given %s", settings.Name, got)
		}
		for range 2 { // before a reset, and after
			if resolved := clone.Against(clone.Resolve(t.Context(), store), id); resolved.Check.OK || resolved.Record.ProviderID == id {
				t.Errorf("%s: %+v", settings.Name, resolved)
			}
			_ = store.Retire()
		}
	}
}

func TestBYOHGivesWayToACloudController(t *testing.T) {
	c := resolver(t, "a")
	c.ExternalCloud = true
	if resolved := c.Resolve(t.Context(), record.Disk(t.TempDir())); !resolved.Check.OK || resolved.Record.ProviderID != "" {
		t.Fatalf("%+v", resolved)
	}
}

func TestAuditReportsAMismatchAndKeepsTheRecord(t *testing.T) {
	c, store := resolver(t, "a"), record.Disk(t.TempDir())
	id := commit(t, c, store)
	if resolved := c.Audit(store, new("byoh://n/other")); resolved.Check.Reason != check.IDMismatch || resolved.Record.ProviderID != id {
		t.Fatalf("%+v", resolved)
	}
}

func TestIDGivenAfterTheRecordIsRefused(t *testing.T) {
	c, store := resolver(t, "a"), record.Disk(t.TempDir())
	recorded := commit(t, c, store)
	for given, ok := range map[string]bool{recorded: true, "acme://other": false} {
		if c.GivenID = given; c.Resolve(t.Context(), store).Check.OK != ok {
			t.Errorf("given %s: %v", given, c.Resolve(t.Context(), store).Check)
		}
	}
}

func TestMachineIDOfEachBootIsNoSignOfACopy(t *testing.T) {
	before, after, store := resolver(t, "a"), resolver(t, "b"), record.Disk(t.TempDir())
	before.VolatileMachineID, after.VolatileMachineID = true, true
	if id := commit(t, before, store); !after.Audit(store, &id).Check.OK {
		t.Fatal(after.Audit(store, &id).Check)
	}
}
