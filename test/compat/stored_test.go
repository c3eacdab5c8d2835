package compat

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/providerid/provider"
	"nodegate/internal/providerid/record"
	"nodegate/internal/state"
)

// storedDir has the files that the released agent wrote in each phase, in a directory named after that phase.
const storedDir = "testdata/stored"

// keptWhole checks that what was read from a file has every field and value that the file has.
func keptWhole[T any](t *testing.T, file string, read T) {
	t.Helper()
	var stored struct{ Data any }
	var again any
	content, _ := json.Marshal(read)
	decodeFile(t, file, &stored)
	if err := json.Unmarshal(content, &again); err != nil || stored.Data == nil || !reflect.DeepEqual(stored.Data, again) {
		t.Errorf("%s has\n%v\nand opens as\n%v", file, stored.Data, again)
	}
}

func decodeFile[T any](t *testing.T, file string, into *T) {
	t.Helper()
	content, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(content, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestReleasedStateAndHistoryOpenWhole(t *testing.T) {
	for _, phase := range gate.Phases {
		dir := filepath.Join(storedDir, string(phase))
		store := state.Open(dir, t.TempDir())
		keptWhole(t, dir+"/state.json", store.Load())
		keptWhole(t, dir+"/history.json", store.History())

		// During an upgrade, today's commands read the live file of a process that is still the released one.
		var live struct{ Data state.Live }
		decodeFile(t, dir+"/daemon.json", &live)
		if live.Data.Status.Phase != phase || live.Data.PID == 0 || (phase == gate.HoldingRegistration && !live.Data.Window.Latest.OK) {
			t.Errorf("%s/daemon.json opens as %+v", dir, live.Data)
		}
	}
}

func TestReleasedRecordsStillBelongToTheirHosts(t *testing.T) {
	for phase, file := range map[gate.Phase]string{
		gate.HoldingScheduling: "provider-id.json", gate.Released: "provider-id.json", gate.Idle: "provider-id.previous.json",
	} {
		dir := filepath.Join(storedDir, string(phase))
		var want struct{ ProviderID, NodeName string }
		decodeFile(t, filepath.Join(dir, file), &want)
		got, err := record.Disk(dir).Load()
		if phase == gate.Idle {
			got = record.Disk(dir).Previous()
		}

		host := hostfs.Root(t.TempDir())
		if err := os.CopyFS(host.Path("/etc"), os.DirFS(dir)); err != nil { // for its machine-id
			t.Fatal(err)
		}
		machine := provider.ThisMachine(host)
		if err != nil || got.ProviderID != want.ProviderID || got.Machine.ID != machine.ID || !got.For(want.NodeName, machine) {
			t.Errorf("%s/%s opens as %+v, %v", dir, file, got, err)
		}
		derived, err := provider.Settings{Name: provider.BYOH}.Resolve(t.Context(), provider.Host{Root: host, NodeName: want.NodeName})
		if derived != want.ProviderID {
			t.Errorf("after a reset, this host would get %s in place of %s: %v", derived, want.ProviderID, err)
		}
	}
}
