package providerid

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodegate/internal/check"
	"nodegate/internal/kube"
	"nodegate/internal/providerid/provider"
	"nodegate/internal/providerid/record"
	"nodegate/test/fixture"
)

func resolver(t *testing.T, machine string) Resolver {
	root := fixture.Tree(t, map[string]string{"/etc/machine-id": strings.Repeat(machine, 32)})
	return Resolver{Root: root, Settings: provider.Settings{Name: provider.BYOH}, Facts: Facts{NodeName: "n"}, Join: "first"}
}

func commit(t *testing.T, c Resolver, store record.Store) string {
	t.Helper()
	r, err := store.Commit(c.Resolve(t.Context(), store).Record)
	if err != nil {
		t.Fatal(err)
	}
	return r.ProviderID
}

func nodeWith(id string) *kube.Node {
	var node kube.Node
	node.Spec.ProviderID = id
	return &node
}

func TestNodeThatAnotherMachineKeepsAliveIsAConflict(t *testing.T) {
	c := resolver(t, "a")
	fixture.Write(t, c.Root, "/proc/sys/kernel/random/boot_id", "ours\n")
	own := c.Resolve(t.Context(), record.Disk(t.TempDir()))
	for _, id := range []string{own.Record.ProviderID, "byoh://n/x7k2p9", ""} {
		for _, boot := range []string{"ours", "theirs"} {
			for _, ready := range []metav1.ConditionStatus{"True", "False", "Unknown"} {
				existing := nodeWith(id)
				existing.Status.NodeInfo.BootID, existing.Status.Conditions = boot, []kube.NodeCondition{{Type: kube.NodeReady, Status: ready}}
				if got := c.Against(own, existing).Check; got.Blocks() != (boot == "theirs" && ready != "Unknown") {
					t.Errorf("with the ID %q, the boot ID %s and Ready=%s: %s", id, boot, ready, got)
				}
			}
		}
	}
}

func TestOperatorsID(t *testing.T) {
	for id, ok := range map[string]bool{
		"azure:///subscriptions/1/resourceGroups/edge(prod)/providers/Microsoft.Compute/virtualMachines/n": true,
		"ibm://account///cluster/worker": true, "ocid1.instance.oc1.phx.abc": true, "hcloud://12": true, "acme://a%2Fb?rack=1&slot=2": true,
		"openstack://region_one/9f": true, "acme://user@site,7": true, "k3s://none": true, "byoh://n/x": true,
		"vsphere://NA": false, "metal://NA/rack1/7": true, "metal3://__omit_place_holder__8f2c": false,
		"metal://dc1/EXCHANGEMEDIA01": true, "metal://dc1/CHANGEME": false, "metal://REPLACE_ME_1/a": false, "proxmox://iid-datasource-none": false,
		"proxmox://CI_MISSING_JINJA_VAR/instance_id": false, "aws:///{{ zone }}/i-1": false, "acme://{name}": false, "acme://%H": false,
		"acme://%!s(MISSING)": false, "acme://<nil>": false, "acme://None": false, "acme://__ID__": false, "acme://@ID@": false,
		"acme://`hostname`": false, "acme://CHANGEME": false, "'acme://7'": false, "acme://7\r": false, "byoh://w9/abc123": false,
		"aws:///None/i-0123456789abcdef0": false, "hcloud://nil": false, "acme://(null)": false, "null": false, "acme://%d": false, "acme://$1": false,
		"acme://[[id]]": false, "--v=2": false, "aws:///us-east-1a/i-": false, "BYOH://n/x": false, "byoh:/n/x": false,
		"hyperv://{4C8E6A3C-1111-2222-3333-444455556666}": true, "azure:///subscriptions/1/resourceGroups/münchen/vm": true, "redfish://[fd00::1]/1": true,
	} {
		c := resolver(t, "a")
		if audited := c.Audit(record.Disk(t.TempDir()), &id).Check; audited.OK != ok {
			t.Errorf("on the Node, %q: %s", id, audited)
		}
		c.GivenID = id
		if got := c.Resolve(t.Context(), record.Disk(t.TempDir())).Check; got.OK != ok || (!ok && got.Reason != check.IDMalformed) {
			t.Errorf("%q: %s", id, got)
		}
	}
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
		got := c.Against(own, nodeWith(nodeID))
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
		if got, known := clone.Recorded(store); got != "" || !known {
			t.Errorf("%s: the joined copy's kubelet is given %s", settings.Name, got)
		}
		for range 2 { // before a reset, and after
			if resolved := clone.Against(clone.Resolve(t.Context(), store), nodeWith(id)); resolved.Check.OK || resolved.Record.ProviderID == id {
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

func TestAuditComparesTheIDThatKubeletRunsWith(t *testing.T) {
	c, store := resolver(t, "a"), record.Disk(t.TempDir())
	id := commit(t, c, store)
	for _, nodeID := range []*string{&id, nil} {
		for running, want := range map[string]check.Reason{"": check.OK, id: check.OK, "acme://new": check.IDMismatch} {
			c.RunningID = running
			got := c.Audit(store, nodeID).Check
			if got.Reason != want || !strings.Contains(got.Message, running) || !strings.Contains(got.Message, id) {
				t.Errorf("kubelet runs with %q: %v", running, got)
			}
		}
	}
}
